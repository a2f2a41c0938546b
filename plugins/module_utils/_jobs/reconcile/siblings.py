# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plans a job like one that has just been made, without asking the cluster all over again. Pure."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..._kube.resources import Object
from ..._pods.single_node import as_trainer, claims_of
from ..._programs.common.ledger import Ledger
from ..._programs.common.sources import Sources
from ..model.intent import Intent
from .discovery import Draft, NewJob, new_run_name
from .plan import Plan, plan_new


def is_precedent(found: NewJob) -> bool:
    """Whether nothing in its plan depended on more than a sibling shares with it."""
    intent = found.workload.intent
    return found.draft.unaltered_on is not None and not (intent.live.tensorboard or intent.mounts.gcs_key)


def plan_sibling(first: NewJob, intent: Intent[Any]) -> Plan:
    """For an intent that differs from the first's only in its name and variables, and has no job or run yet."""
    installed, placement = first.draft.unaltered_on, replace(first.workload.placement, run_name=new_run_name(intent))
    assert installed is not None

    def fit(role: str, template: Object) -> Object:
        shared = [claim for claim in claims_of(template) if claim in first.draft.single_node_claims]
        return as_trainer(template, shared) if role in intent.roles else template

    ledger = Ledger(sources=Sources(placement.inputs.images))
    workload = first.kind.connected(intent, first.backend, replace(placement, ledger=ledger))
    # Under a quota, the pods of many could take the places that their supervisors need.
    rendered = replace(installed.render(workload, fit), starts_early=False)
    return plan_new(NewJob(first.kind, first.backend, workload, Draft(rendered)))
