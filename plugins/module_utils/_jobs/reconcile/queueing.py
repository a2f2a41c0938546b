# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Moves, holds and releases a job that has a queue.

Kueue owns the `suspend` of an anchor that it holds, and freezes its labels once it runs. A supervised job's queue is
that of its pods, which the supervisor moves while they wait.
"""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..._core.errors import InputError, KubetrainError
from ..._kube.client import Client
from ..._kube.resources import POD, Object, dig, resource_of
from ..._pods.queues import QueueEntry, entry_resource, read_entries
from ..._programs.common.names import (
    GROUP_LABEL,
    OWNER_UID_LABEL,
    PARKING_QUEUE,
    PRIORITY_LABEL,
    QUEUE_LABEL,
    RUNNER_LABEL,
)
from ..._programs.common.pod_group import Queueing
from ..backends.native.layout import is_elastic
from ..model.backend import Adjustment
from ..model.intent import Intent, Live
from ..model.job import Job
from ..model.placement import Placement
from ..model.state import SUSPENDED
from ..model.writes import Patch, Write
from .choice import holding_queue, in_parts, unhonoured
from .pod_groups import queueing_for, supervisors_queue

_OPTIONS = {QUEUE_LABEL: "queue", PRIORITY_LABEL: "queue_priority"}
_DEFAULT_QUEUE = "default"
#: How long a job that was made just now may take to get its entry.
_ENTRY_WAITS = (0.2, 0.3, 0.5, 1, 2)


@dataclass(frozen=True)
class Standing:
    #: As far as Kueue lets it apply.
    intent: Intent[Any]
    placement: Placement = field(default_factory=Placement)
    #: The record says "suspended" for as long as we hold the job, so these come before and after its patch.
    releasing: Sequence[Write] = ()
    holding: Sequence[Write] = ()
    warnings: Sequence[str] = ()


def standing(client: Client, intent: Intent[Any], job: Job) -> Standing:
    if job.kind.runs or not (job.queue or intent.queue):
        return Standing(intent)
    if not (intent.queue or job.queueing or job.queue == PARKING_QUEUE or entry_resource(client)):
        return Standing(intent)  # Without Kueue, nothing keeps the label from going.
    if job.state.finished:
        kept = _keeping(intent, job, *_OPTIONS)
        return _with_group(kept, job.queueing, job.anchor_queue) if job.queueing else kept
    if job.queueing:
        return _grouped(client, intent, job, job.queueing)
    if job.is_supervised and intent.queue and (joining := _joining_as_a_group(client, intent, job, intent.queue)):
        return joining
    if job.queue not in (None, PARKING_QUEUE):
        return _held(client, intent, job) if intent.live.suspended else _queued(client, intent, job)
    if _is_stopped(job) and not intent.live.suspended:
        # Kueue must edit the pods to start them, which a Job allows only until it has a start time.
        if not dig(job.anchor, "status", "startTime"):
            return _joining(client, intent, job)
        if intent.live.queue:
            raise InputError(
                f"queue: {job} has run outside any queue, and Kueue could not start it again. Resume it without queue,"
                " or remove it with state: absent and make it anew."
            )
    if job.queue:
        return _labelled(_as_kueue_allows(intent, job, PRIORITY_LABEL), PARKING_QUEUE)
    late = f"{job} has started outside any queue. It joins {intent.queue} only once it is made anew."
    return replace(_keeping(intent, job, *_OPTIONS), warnings=[late] * (not intent.live.suspended))


def halting(client: Client, job: Job) -> Adjustment:
    """What suspends the job by its name, in a queue or not."""
    plain = job.backend.adjuster.halt(client, job)
    if job.kind.runs or job.anchor_queue in (None, PARKING_QUEUE):
        return plain
    if entry := _entry_to_hold(client, job):
        return Adjustment(writes=_setting_active(entry, False))
    return replace(plain, patch={**plain.patch, "metadata": {"labels": {QUEUE_LABEL: PARKING_QUEUE}}})


def _grouped(client: Client, intent: Intent[Any], job: Job, queueing: Queueing) -> Standing:
    allowed, relabelling, warnings = _as_kueue_allows(intent, job, *_OPTIONS), [], []
    priority = allowed.placement.anchor_labels(allowed.intent).get(PRIORITY_LABEL)
    if priority != queueing.labels.get(PRIORITY_LABEL) and not _is_waiting(job):
        if client.allowed("patch", POD, job.namespace):
            relabelling = _setting_priority(client, job, priority)
        else:
            allowed = _keeping(intent, job, PRIORITY_LABEL, *allowed.placement.queue_labels)
            warnings = [f"To change the priority of {job} while it runs, ask for the right to patch pods."]
    labels = allowed.placement.anchor_labels(allowed.intent)
    wanted = replace(queueing, labels={**queueing.labels, **{key: labels[key] for key in _OPTIONS if key in labels}})
    has_yet_to_queue = _is_stopped(job) and not (intent.live.suspended or (job.ledger and job.ledger.group))
    if has_yet_to_queue and not intent.queue:
        if supervisors_queue(client, queueing) != _DEFAULT_QUEUE:
            return _unlabelled(Standing(intent), job)
        allowed, wanted = Standing(intent), replace(wanted, labels={**wanted.labels, QUEUE_LABEL: _DEFAULT_QUEUE})
    kept = replace(allowed, releasing=relabelling, warnings=[*_kept(intent, allowed, job), *warnings])
    return _with_supervisor(client, kept, job, wanted)


def _joining_as_a_group(client: Client, intent: Intent[Any], job: Job, queue: str) -> Standing | None:
    """For a supervised job that is in no queue. None where its pods cannot be a group."""
    knows_groups = RUNNER_LABEL in json.dumps(job.anchor["spec"])  # The supervisors of 1.1 and before do not.
    if job.queue not in (None, PARKING_QUEUE) or not knows_groups or is_elastic(intent) or not entry_resource(client):
        return None
    if not _is_stopped(job):
        late = f"{job} has started outside any queue. It joins {queue} once it is suspended and resumed."
        return replace(_keeping(intent, job, *_OPTIONS), warnings=[late])
    queueing = queueing_for(client, intent, queue)
    return _with_supervisor(client, Standing(intent), job, queueing) if queueing else None


def _with_supervisor(client: Client, allowed: Standing, job: Job, queueing: Queueing) -> Standing:
    """Where Kueue holds the supervisor too, only its Workload can suspend the job."""
    own, is_suspended = job.anchor_queue, allowed.intent.live.suspended
    if own is None:
        return _with_group(allowed, queueing, None)
    if own != PARKING_QUEUE and (is_suspended or (job.record and job.record.live.suspended)):
        if entry := _entry_to_hold(client, job):
            writes = _setting_active(entry, not is_suspended)
            allowed = replace(allowed, holding=writes) if is_suspended else replace(allowed, releasing=writes)
        elif is_suspended:
            own = PARKING_QUEUE
    if _is_stopped(job) and not is_suspended:
        own = supervisors_queue(client, queueing)
    grouped = _with_group(allowed, queueing, own)
    if own is None:
        return _unlabelled(grouped, job)
    return grouped if own == PARKING_QUEUE else _steered(grouped)


def _with_group(allowed: Standing, queueing: Queueing, anchor_queue: str | None) -> Standing:
    labels = {**dict.fromkeys((*queueing.labels, PRIORITY_LABEL)), QUEUE_LABEL: anchor_queue}
    return replace(allowed, placement=Placement(queueing=queueing, queue_labels=labels))


def _setting_priority(client: Client, job: Job, priority: str | None) -> list[Write]:
    """Kueue takes a group's priority from any one of its pods."""
    pods = client.list(POD, job.namespace, f"{OWNER_UID_LABEL}={job.uid},{GROUP_LABEL}").items
    patch = {"metadata": {"labels": {PRIORITY_LABEL: priority}}}
    return [Patch(POD, pod["metadata"]["name"], patch, tried=False, optional=True) for pod in pods]


def _held(client: Client, intent: Intent[Any], job: Job) -> Standing:
    entry = _entry_to_hold(client, job)
    if entry is None:
        return _labelled(_as_kueue_allows(intent, job, PRIORITY_LABEL), PARKING_QUEUE)
    allowed = _steered(_as_kueue_allows(intent, job, *_OPTIONS))
    return replace(allowed, holding=_setting_active(entry, False), warnings=_kept(intent, allowed, job))


def _queued(client: Client, intent: Intent[Any], job: Job) -> Standing:
    """A Workload that somebody else has deactivated stays so."""
    entry = _entry_to_hold(client, job) if job.record and job.record.live.suspended else None
    allowed = _as_kueue_allows(intent, job, *_OPTIONS)
    warnings = [*_kept(intent, allowed, job), *[in_parts(job.name, job.queue)] * job.is_supervised]
    return replace(_steered(allowed), releasing=_setting_active(entry, True) if entry else [], warnings=warnings)


def _kept(intent: Intent[Any], allowed: Standing, job: Job) -> list[str]:
    return [
        f"{job} keeps {option}: {job.labels.get(label, 'none')}. Kueue lets it change only while the job waits or is"
        " suspended, and never lets it go."
        for label, option in _OPTIONS.items()
        if label in allowed.placement.queue_labels
        and (intent.live.labels.get(label) or job.labels[label] != _DEFAULT_QUEUE)
    ]


def _joining(client: Client, intent: Intent[Any], job: Job) -> Standing:
    allowed = _as_kueue_allows(intent, job, PRIORITY_LABEL)
    queue = (
        holding_queue(client, job.kind, job.backend, allowed.intent, allowed.placement)
        if entry_resource(client)
        else None
    )
    if queue:
        return _steered(_labelled(allowed, queue))
    if intent.queue:
        return replace(allowed, warnings=[unhonoured(client, job.kind, job.backend, intent)])
    return _unlabelled(allowed, job)


def _unlabelled(allowed: Standing, job: Job) -> Standing:
    """Kueue lets the label go only while the job is suspended."""
    patch: Object = {"metadata": {"uid": job.uid, "labels": {QUEUE_LABEL: None}}}
    return replace(allowed, releasing=[Patch(job.backend.resource, job.name, patch)]) if job.anchor_queue else allowed


def _is_stopped(job: Job) -> bool:
    return job.backend.state(job, ()).phase == SUSPENDED


def _is_waiting(job: Job) -> bool:
    return _is_stopped(job) or bool(job.queueing and not (job.group and job.group.admitted))


def _labelled(allowed: Standing, queue: str) -> Standing:
    labels = {**allowed.placement.queue_labels, QUEUE_LABEL: queue}
    return replace(allowed, placement=replace(allowed.placement, queue_labels=labels))


def _steered(allowed: Standing) -> Standing:
    return replace(allowed, placement=replace(allowed.placement, kueue_steers=True))


def _as_kueue_allows(intent: Intent[Any], job: Job, *labels: str) -> Standing:
    """Neither label may be removed. Of a job that runs, only a priority that it has may change."""

    def is_allowed(label: str) -> bool:
        wanted, actual = intent.live.labels.get(label), job.labels.get(label)
        return wanted == actual or bool(wanted and (_is_waiting(job) or (label == PRIORITY_LABEL and actual)))

    return _keeping(intent, job, *(label for label in labels if not is_allowed(label)))


def _keeping(intent: Intent[Any], job: Job, *labels: str) -> Standing:
    recorded = job.record.live if job.record else Live()
    own = {**intent.live.labels, **{label: recorded.labels.get(label) for label in labels}}
    options = {_OPTIONS[label]: getattr(recorded, _OPTIONS[label]) for label in labels}
    live = replace(intent.live, labels={key: value for key, value in own.items() if value is not None}, **options)
    kept = {label: job.labels.get(label) for label in labels}
    return Standing(replace(intent, live=live), Placement(queue_labels=kept))


def _entry_to_hold(client: Client, job: Job) -> QueueEntry | None:
    for pause in (*_ENTRY_WAITS * _is_stopped(job), 0):
        entry = read_entries(client, [job.uid]).get(job.uid)
        if entry and entry.is_hidden:
            raise KubetrainError(
                f"state: {job} is in queue {job.anchor_queue}, where only its Workload can hold or release it. Ask for"
                " the right to list and patch workloads.kueue.x-k8s.io."
            )
        if entry is None or entry.stored:
            return entry
        time.sleep(pause)
    return None


def _setting_active(entry: QueueEntry, active: bool) -> list[Write]:
    patch = {"metadata": {"uid": entry.stored["metadata"]["uid"]}, "spec": {"active": active}}
    return [] if entry.is_active == active else [Patch(resource_of(entry.stored), entry.name, patch)]
