# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""All that a plan needs to know of the cluster. It reads and tries, and writes nothing."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..._core.records import as_record
from ..._core.threads import side_by_side
from ..._kube.client import Client
from ..._kube.resources import DEPLOYMENT, POD, SECRET, SERVICE, Object, Resource, dig
from ..._pods.single_node import VIEWER, user_label
from ..._pods.volumes import gcs_secret
from ..._programs.common.ledger import Ledger
from ..._programs.common.names import CONTROLLER_UID_LABEL
from ..._programs.common.objects import is_active, owner_uids
from ..._programs.common.sources import Sources
from ..model.backend import Adjustment, Backend, Rendered
from ..model.inputs import Inputs
from ..model.intent import Intent
from ..model.job import Job, JobKind
from ..model.options import INTERRUPTION_OPTIONS
from ..model.placement import Placement
from ..model.sealing import sealed
from ..model.tensorboard import tensorboard_name
from ..model.workload import Workload
from ..model.writes import Create, Write
from .account import NoAccountError, missing_account, role_upgrade
from .advice import advice_on_claims, advice_on_secrets
from .choice import choose
from .companions import Owner, holder_of_name, wanted_companions
from .fitting import Fitting
from .inputs import inputs_to_record, resumed_sources
from .queueing import Standing, standing
from .resumption import Bookmark, Resumption, used_bookmark


@dataclass(frozen=True)
class Draft:
    """A job as this cluster would take it."""

    rendered: Rendered
    #: Objects that jobs share, where they are missing.
    prerequisites: Sequence[Write] = ()
    warnings: Sequence[str] = ()
    #: The claims of its training pods that serve one node at a time.
    single_node_claims: Sequence[str] = ()
    #: The backend in this cluster's dialect, if the namespace took every pod as it was.
    unaltered_on: Backend | None = None


@dataclass(frozen=True)
class NewJob:
    """What was found for a job that is to be made."""

    kind: JobKind
    backend: Backend
    workload: Workload
    draft: Draft
    #: What holds its name now.
    previous: Job | None = None
    #: The Secret of `gcs_credentials`, as the cluster has it.
    key_secret: Object | None = None
    #: Pods that only look at its claims, and would keep them from its trainers.
    viewers: Sequence[Object] = ()
    bookmark: Bookmark = field(default_factory=Bookmark)
    #: The run that it carries on.
    resumption: Resumption | None = None


@dataclass(frozen=True)
class KeptJob:
    """What was found for a job that stays."""

    job: Job
    workload: Workload
    adjustment: Adjustment
    standing: Standing
    missing_companions: Sequence[Object] = ()
    #: The objects of a TensorBoard whose settings have changed, and a bookmark that has served.
    outdated: Sequence[tuple[Resource, Object]] = ()
    #: Where the adjustment renders the anchor anew.
    draft: Draft | None = None
    key_secret: Object | None = None
    #: The supervisor's, if it has gone missing.
    account: Sequence[Create] = ()


def owner_of(intent: Intent[Any]) -> Owner:
    return Owner(intent.kind, intent.name, intent.formerly)


def new_run_name(intent: Intent[Any]) -> str | None:
    return (
        None
        if intent.timing
        else f"{intent.name}-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(2).hex()}"
    )


def discover_new(
    client: Client,
    kind: JobKind,
    requested: str,
    intent: Intent[Any],
    inputs: Inputs,
    previous: Job | None,
    resumption: Resumption | None,
) -> NewJob:
    bookmark = Bookmark() if intent.timing else Bookmark.find(client, intent.name)
    if (previous is None or previous.being_deleted) and not intent.output:
        resumption = bookmark.resumption(intent, inputs)
    inputs = inputs_to_record(client, intent, inputs)
    placement = Placement(new_run_name(intent), Ledger(sources=Sources(inputs.images)), inputs)
    if resumption:
        ledger = replace(resumption.ledger, sources=resumed_sources(client, intent, resumption.ledger.sources, inputs))
        placement = Placement(resumption.run_name, ledger, resumption.inputs.completed(inputs))
    backend, workload, draft = _draft(client, kind, requested, intent, placement, previous)
    viewers = _viewers(client, intent, draft.single_node_claims)
    return NewJob(kind, backend, workload, draft, previous, _key_secret(client, intent), viewers, bookmark, resumption)


def discover_kept(client: Client, intent: Intent[Any], job: Job, doubts_account: bool = False) -> KeptJob:
    in_queue = standing(client, as_far_as_it_applies(intent, job), job)
    intent, placement = in_queue.intent, replace(in_queue.placement, run_name=job.run_name)
    workload, finished, adjustment = (
        job.kind.connected(intent, job.backend, placement),
        job.state.finished,
        Adjustment(),
    )
    if not finished:
        reading = job.backend.adjuster.read(client, workload, job)
        job, adjustment = reading.job, job.backend.adjuster.plan(workload, reading)
    draft = None
    if adjustment.render_anew:
        _backend, workload, draft = _draft(client, job.kind, job.backend.name, intent, placement, job)
    outdated = _outdated_tensorboard(client, intent, job)
    if bookmark := used_bookmark(client, job):
        outdated.append((SERVICE, bookmark))
    has_failed_itself = job.is_supervised and not finished and (doubts_account or dig(job.anchor, "status", "failed"))
    account = missing_account(client, intent) if has_failed_itself else []
    outdated += [(POD, pod) for pod in _ended_supervisors(client, job)] if account else []
    leaving = [found["metadata"]["uid"] for _resource, found in outdated]
    missing = []
    for manifest in wanted_companions(workload, finished):
        found = holder_of_name(client, owner_of(intent), manifest)
        if not found or job.uid not in owner_uids(found) or found["metadata"]["uid"] in leaving:
            missing.append(manifest)
    return KeptJob(job, workload, adjustment, in_queue, missing, outdated, draft, _key_secret(client, intent), account)


def as_far_as_it_applies(intent: Intent[Any], job: Job) -> Intent[Any]:
    """A finished job has nothing left to suspend or resize, and a role that the task gives no size keeps its own."""
    if job.record is None:
        return intent
    recorded = job.record.live
    if job.state.finished:
        moot = {name: getattr(recorded, name) for name in ("suspended", "replicas", *INTERRUPTION_OPTIONS)}
        return replace(intent, live=replace(intent.live, **moot))
    unsized = {name for name, role in intent.roles.items() if role.unsized}
    kept = {role: size for role, size in recorded.replicas.items() if role in unsized}
    return replace(intent, live=replace(intent.live, replicas={**intent.live.replicas, **kept}))


def _draft(
    client: Client, kind: JobKind, requested: str, intent: Intent[Any], placement: Placement, previous: Job | None
) -> tuple[Backend, Workload, Draft]:
    fitting = Fitting(client)

    def fit(role: str, template: Object) -> Object:
        if role in intent.roles:
            return fitting.fit_trainer(template, f"{intent} ({role})", intent.size(role))
        return fitting.fit(template, f"{intent} ({role})", helper=True)

    with side_by_side() as pool:
        lacking = pool.submit(missing_account, client, intent)  # Most jobs need it, and it takes as long as the rest.
        choice = choose(client, kind, requested, intent, placement, previous)
        backend = choice.backend
        workload, installed = kind.connected(intent, backend, choice.placement), backend.as_installed(client)
        warnings = [*choice.warnings, *workload.warnings, *installed.review(workload)]
        rendered = installed.render(workload, fit)
    try:
        account = lacking.result() if rendered.needs_account else []
    except NoAccountError:
        if placement.without_account:
            raise
        return _draft(client, kind, requested, intent, replace(placement, without_account=True), previous)
    prerequisites: list[Write] = [*account, *role_upgrade(client, intent, rendered.later)]
    warnings += [*fitting.warnings, *advice_on_claims(intent, fitting), *advice_on_secrets(client, intent)]
    # Its pods could take the places in a quota that supervisors need to give them back.
    rendered = replace(rendered, starts_early=False) if fitting.is_over_quota else rendered
    return (
        backend,
        workload,
        Draft(rendered, prerequisites, warnings, sorted(fitting.sharers), None if fitting.has_altered else installed),
    )


def _ended_supervisors(client: Client, job: Job) -> list[Object]:
    """They would go on saying that the account is missing."""
    pods = client.list(POD, job.namespace, f"{CONTROLLER_UID_LABEL}={job.uid}").items
    return [pod for pod in pods if not is_active(pod)]


def _viewers(client: Client, intent: Intent[Any], claims: Sequence[str]) -> list[Object]:
    """The TensorBoards that hold one of these claims on a node where no trainer uses it any more."""
    viewers = []
    for claim in [] if intent.timing or intent.live.suspended else claims:
        users = list(filter(is_active, client.list(POD, intent.namespace, user_label(claim)).items))
        if all(pod["metadata"]["labels"][user_label(claim)] == VIEWER for pod in users):
            viewers += [pod for pod in users if pod["spec"].get("nodeName")]
    return viewers


def _key_secret(client: Client, intent: Intent[Any]) -> Object | None:
    secret = gcs_secret(intent.namespace, intent.mounts)
    return secret and client.get(SECRET, intent.namespace, secret["metadata"]["name"])


def _outdated_tensorboard(client: Client, intent: Intent[Any], job: Job) -> list[tuple[Resource, Object]]:
    if job.record is None:
        return []
    recorded = as_record(job.record.live.tensorboard)
    # An earlier release took less for a secret, and recorded it as it was.
    if sealed(as_record(intent.live.tensorboard)) in (recorded, sealed(recorded)):
        return []
    found = {item: client.get(item, job.namespace, tensorboard_name(job.name)) for item in (DEPLOYMENT, SERVICE)}
    return [(item, obj) for item, obj in found.items() if obj and job.uid in owner_uids(obj)]
