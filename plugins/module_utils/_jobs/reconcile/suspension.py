# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Suspends a job of which only the name is known, and keeps the GPU time of the pods that any suspension deletes."""

from __future__ import annotations

import json
from dataclasses import replace

from ..._kube.client import Client
from ..._kube.resources import without_empty
from ..._programs.common.names import LIVE_ANNOTATION
from ..._programs.common.times import now
from ..model.backend import Adjustment
from ..model.job import Job
from ..model.record import read_annotation, require_known_format
from ..model.writes import PatchAnchor, Write
from ..observe.looking import look_at
from .plan import Action, Plan
from .replacing import left_alone


def require_suspendable(job: Job, force: bool) -> None:
    require_known_format(job.anchor)
    if not (job.is_ours or force):
        raise left_alone(job)


def plan_suspension(job: Job, halting: Adjustment) -> Plan:
    """The record follows, so that the next run of the job's own task resumes it."""
    metadata = dict(halting.patch.get("metadata", {}))
    if job.record and not job.record.live.suspended and not job.state.finished:
        live = {**(read_annotation(job.anchor, LIVE_ANNOTATION) or {}), "suspended": True}
        metadata["annotations"] = {LIVE_ANNOTATION: json.dumps(live)}
    patch = without_empty({**halting.patch, "metadata": metadata})
    writes: list[Write] = [*([PatchAnchor(patch, exact=True)] if patch else []), *halting.writes]
    return Plan.for_job(job, Action.PATCHED if writes else Action.NONE, writes)


def metered(client: Client, plan: Plan) -> Plan:
    """For a plan that suspends. A supervisor keeps count by itself."""
    job = plan.before
    if not (plan.writes and job and job.ledger and job.gpus) or job.is_supervised:
        return plan
    if job.state.finished or not job.state.start_time:
        return plan
    ledger = replace(job.ledger, gpu_seconds=look_at(client, job).ledger.gpu_seconds, metered=now())
    patch = {"metadata": {"uid": job.uid, "annotations": ledger.annotation}}
    return replace(plan, writes=[PatchAnchor(patch, exact=True), *plan.writes])
