# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which backend runs a job, and whether Kueue would admit it there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..._core.errors import ApiError, InputError
from ..._kube.client import Client, ignoring, is_transient
from ..._pods.admission import temporary_name
from ..._pods.queues import entry_resource, kueue_resource
from ..._pods.templates import merge_template
from ..._programs.common.names import PARKING_QUEUE, PRIORITY_LABEL, QUEUE_LABEL
from ..backends.native.backend import Native
from ..backends.native.layout import finishes_unevenly, is_elastic
from ..model.backend import Backend
from ..model.intent import Intent
from ..model.job import Job, JobKind
from ..model.placement import Placement
from ..model.state import QUEUED
from .lookup import AUTO, usable_backends
from .pod_groups import queueing_for, supervisors_queue


@dataclass(frozen=True)
class Choice:
    backend: Backend
    #: With what the cluster has shown of its queue.
    placement: Placement
    warnings: Sequence[str] = ()


def choose(
    client: Client, kind: JobKind, requested: str, intent: Intent[Any], placement: Placement, previous: Job | None
) -> Choice:
    """The first backend that can honour every option. A job's own comes before the others."""
    has_kueue = entry_resource(client) is not None
    tried, able = [], {}
    for backend in usable_backends(client, kind, requested, previous, placement.without_account):
        tried.append(backend)
        placed = _grouped(client, kind, backend, intent, placement) if has_kueue else placement
        if not _refusal(kind, backend, intent, placed):
            able[backend] = placed
            if not has_kueue or placed.queueing:
                break
    if not able:
        return Choice(min(tried, key=lambda backend: bool(backend.needs)), placement)  # It will say what it cannot do.
    first, queued = next(iter(able)), placement
    if has_kueue and not intent.queue:
        # Kueue always knows Jobs.
        default = holding_queue(client, kind, min(able, key=lambda backend: bool(backend.needs)), intent, placement)
        queued = replace(placement, default_queue=default)
        able = {backend: _grouped(client, kind, backend, intent, queued) for backend in able}
    if not queued.queue(intent):
        return Choice(first, placement)
    for backend, placed in able.items() if has_kueue else ():
        if placed.queueing:
            return Choice(backend, placed, [*_missing(client, intent), *_unkept(intent)])
        if not _refusal(kind, backend, intent, placed) and holding_queue(client, kind, backend, intent, placed):
            return Choice(backend, _parked_if_suspended(intent, placed), [*_missing(client, intent), *_unkept(intent)])
    warning = unhonoured(client, kind, first, intent) if intent.queue else in_parts(intent.name, queued.default_queue)
    return Choice(first, _parked_if_suspended(intent, placement), [warning])


def _grouped(client: Client, kind: JobKind, backend: Backend, intent: Intent[Any], placement: Placement) -> Placement:
    """With a pod group, for a supervised job of a fixed size in a queue."""
    queue = placement.queue(intent)
    if not queue or not isinstance(backend.of_runs, Native) or placement.without_account or is_elastic(intent):
        return placement
    if finishes_unevenly(kind.framework.workload(intent)):
        return placement
    queueing = queueing_for(client, intent, queue)
    own = queueing and (placement.default_queue or supervisors_queue(client, queueing))
    # Kueue names a default queue by itself.
    grouped = replace(
        placement, queueing=queueing, queue_labels={QUEUE_LABEL: queue} if own and own == intent.queue else {}
    )
    return _parked_if_suspended(intent, grouped) if own else grouped


def holding_queue(
    client: Client, kind: JobKind, backend: Backend, intent: Intent[Any], placement: Placement
) -> str | None:
    """Learnt from a dry run: Kueue suspends what it will manage, and names a namespace's default queue."""
    intent = replace(intent, timing=None, live=replace(intent.live, suspended=False))
    kind, backend = kind.runs or kind, backend.of_runs
    workload = kind.connected(intent, backend, replace(placement, run_name=intent.name, queue_labels={}))
    anchor = backend.as_installed(client).render(workload, lambda _role, template: template).anchor
    trial = merge_template(anchor, {"metadata": {"name": temporary_name(intent.name)}})
    try:
        job = Job(kind, backend, client.create(backend.resource, trial, dry_run=True))
    except ApiError as error:
        if is_transient(error):
            raise
        return workload.queue if backend.is_queued_by_default else None  # The dry run explains a refusal that lasts.
    return job.queue if job.state.reason == QUEUED else None


def unhonoured(client: Client, kind: JobKind, backend: Backend, intent: Intent[Any]) -> str:
    """The warning for a queue that is given as a label. The option is refused."""
    if entry_resource(client) is None:
        cause, remedy, others = "the cluster has no Kueue", "Install Kueue", ""
    else:
        anchors = f"{backend.of_runs.resource.kind}s"
        cause = f"Kueue does not manage {anchors} in namespace {intent.namespace}"
        remedy = f"Have Kueue manage {anchors} there"
        others = "" if backend.of_runs.is_queued_by_default else "".join(_other_backends(client, kind, intent))
    text = f"Nothing would honour queue {intent.queue}, and {intent.name} would start at once: {cause}."
    if intent.live.queue:
        raise InputError(f"queue: {text} {remedy}, or remove queue.{others}")
    return f"{text} {remedy}, or remove the label.{others}"


def _other_backends(client: Client, kind: JobKind, intent: Intent[Any]) -> Iterator[str]:
    usable = list(usable_backends(client, kind, AUTO, None))
    for backend in (each for each in kind.backends if each.of_runs.is_queued_by_default):
        if refusal := _refusal(kind, backend, intent, _grouped(client, kind, backend, intent, Placement())):
            yield f" Backend {backend.name} refuses it: {refusal}"
        else:
            lacks = "" if backend in usable else f", with {backend.resource.kind} installed and the right to use it"
            yield f" It can be made anew with backend: {backend.name}{lacks}."


def _refusal(kind: JobKind, backend: Backend, intent: Intent[Any], placement: Placement) -> InputError | None:
    try:
        list(backend.review(kind.connected(intent, backend, placement)))
    except InputError as refusal:
        return refusal
    return None


def _parked_if_suspended(intent: Intent[Any], placement: Placement) -> Placement:
    """Kueue could admit a new job before its Workload can be deactivated."""
    is_held = intent.live.suspended and not intent.timing
    return replace(placement, queue_labels={QUEUE_LABEL: PARKING_QUEUE}) if is_held else placement


def _missing(client: Client, intent: Intent[Any]) -> Iterator[str]:
    """No refusal: a later task may make it."""
    wanted = (
        ("LocalQueue", "localqueues", intent.namespace, intent.queue),
        ("WorkloadPriorityClass", "workloadpriorityclasses", None, intent.live.labels.get(PRIORITY_LABEL)),
    )
    for kind, plural, namespace, name in wanted:
        resource = kueue_resource(client, kind, plural)
        with ignoring(403):
            if name and resource and client.get(resource, namespace, name) is None:
                yield f"{kind} {name} does not exist, so {intent.name} cannot start until it does."


def _unkept(intent: Intent[Any]) -> Iterator[str]:
    if intent.live.on_interruption == "fail":
        yield f"Kueue admits {intent.name} again after a preemption, in spite of on_interruption: fail."


def in_parts(name: str, queue: str | None) -> str:
    return (
        f"The namespace's queue {queue} admits the parts of {name} one by one, so some may hold quota while others"
        " wait, and a resize stops a role until all of it fits. `kubectl get workloads` shows which part waits."
    )
