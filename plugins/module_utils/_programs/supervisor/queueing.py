# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keeps a job's pods in one of Kueue's pod groups, which is admitted whole and stays so while pods are replaced. Pure.

Kueue ends a group, and frees its quota, as soon as none of its pods is active. So one idle pod, the keeper, stays for
as long as the job goes on. The supervisor may not read Workloads: where it cannot tell from the pods that the group is
still good, it forms another, and the job queues anew.
"""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..common.causes import BLOCKED, SUSPENDED, UNKNOWN, is_unreachable
from ..common.ledger import Ledger
from ..common.names import (
    GROUP_LABEL,
    JOB_LABEL,
    KEEPER_ROLE,
    KUEUE_PREFIX,
    PREFIX,
    PRIORITY_LABEL,
    QUEUE_GATE,
    QUEUE_LABEL,
    ROLE_LABEL,
)
from ..common.objects import Object, has_ended, is_active, is_deleted, is_halted
from ..common.pod_group import PodGroup, Queueing, group_of, is_gated, stopped_by_kueue
from ..common.times import later
from ..common.verdict import FAILED, SUCCEEDED, Outcome
from ..judge.model import Replica
from .calls import deleting
from .model import Assignment, Call, Decision, Snapshot, role_of
from .roles import stamped

#: Kueue stops a group's pods one by one, within this.
STOPPING_SECONDS = 5
#: It lets a new pod of an admitted group through at once, or never.
GATED_SECONDS = 60
#: The supervisor's longest pause between looks.
_UNWATCHED_SECONDS = 30


def is_being_stopped(seen: Snapshot) -> bool:
    """Whether more pods are about to go. One preemption should end one attempt."""
    stopped = [stop for pod in (*seen.fresh_pods, *seen.keepers) if (stop := stopped_by_kueue(pod))]
    is_recent = any(seen.now <= later(stop["lastTransitionTime"], STOPPING_SECONDS) for stop in stopped)
    return is_recent and any(is_active(pod) and not is_deleted(pod) and not is_gated(pod) for pod in _members(seen))


def was_stopped(seen: Snapshot, replicas: Sequence[Replica]) -> bool:
    """Whether Kueue is behind the losses. A job always resumes from that."""
    lost = (pod for replica in replicas if replica.loss for pod in replica.pods)
    return any(map(stopped_by_kueue, (*lost, *seen.keepers)))


def past_deadline(job: Assignment, seen: Snapshot) -> Outcome | None:
    is_past = seen.now > (_deadline(job, seen) or seen.now)
    return Outcome(FAILED, "DeadlineExceeded", "Job was active longer than specified deadline") if is_past else None


def with_group(job: Assignment, seen: Snapshot, replicas: Sequence[Replica]) -> Ledger:
    """The ledger with a group that new pods can join. Record it before making any."""
    ledger, wanted = seen.ledger, seen.queueing
    if wanted is None:
        return replace(ledger, group=None)
    group = ledger.group and _as_it_stands(ledger.group, seen, replicas)
    if group and _takes_all(group, wanted, seen, replicas):
        return replace(ledger, group=group)
    return _regrouped(job, wanted, seen, replicas)


def joined(job: Assignment, seen: Snapshot, decision: Decision) -> Decision:
    """The decision with its new pods in the group, and with a keeper."""
    group, wanted = seen.ledger.group, seen.queueing
    if group is None or wanted is None:
        return decision
    calls = [*_keeping(job, wanted, group, seen), *decision.calls]
    calls = [call._replace(body=_member(call.body, wanted, group)) if call.method == "POST" else call for call in calls]
    is_due = later(seen.now, _UNWATCHED_SECONDS) > (_deadline(job, seen) or "~")
    is_held_up = bool(group.admitted) and any(map(is_gated, seen.fresh_pods))
    return replace(decision, calls=calls, is_waiting=decision.is_waiting or is_due or is_held_up)


def releasing(keepers: Sequence[Object], jobs: Sequence[Object] = ()) -> list[Call]:
    """Ends keepers at once. One that is only told to stop stays on, for the sake of a restart."""
    staying = [pod for pod in keepers if pod["metadata"].get("deletionGracePeriodSeconds") != 0]
    return [
        *(deleting("Job", job) for job in jobs if not is_deleted(job)),
        *(deleting("Pod", pod, 0) for pod in staying),
    ]


def _as_it_stands(group: PodGroup, seen: Snapshot, replicas: Sequence[Replica]) -> PodGroup | None:
    """None where Kueue may have ended it, because at some moment no pod of it was active."""
    keeper = next((pod for pod in seen.keepers if group_of(pod) == group.name and is_active(pod)), None)
    active = {pod["metadata"]["uid"]: pod for pod in _members(seen) if is_active(pod)}
    has_failed = any(group_of(job) == group.name and _is_spent(job) for job in seen.keeper_jobs)
    group = replace(group, is_closed=group.is_closed or _has_lost_a_success(group, seen, replicas))
    if group.bridge and group.bridge not in active:
        return None
    if keeper:
        is_stopped = stopped_by_kueue(keeper) or all(map(is_gated, (keeper, *active.values())))
        admitted = None if is_stopped else group.admitted or (None if is_gated(keeper) else seen.now)
        return replace(group, has_begun=True, bridge=None, admitted=admitted)
    if group.bridge or not (group.has_begun or has_failed):
        return group
    bridge = min(active, key=lambda uid: (not _is_steady(active[uid], seen), uid), default=None)
    return replace(group, bridge=bridge) if bridge and group.has_begun else None


def _has_lost_a_success(group: PodGroup, seen: Snapshot, replicas: Sequence[Replica]) -> bool:
    """Kueue hands out the quota of a pod that has exited 0, and attends to the group no more once that pod is gone.

    It also never finds such a group ready again, and would stop it time after time.
    """
    succeeded = {pod["metadata"]["uid"]: pod for pod in _members(seen) if pod["status"].get("phase") == SUCCEEDED}
    staying = {uid for uid, pod in succeeded.items() if not is_deleted(pod) and not seen.is_stale(pod)}
    known = {*succeeded, *(uid for uid, name in seen.succeeded.items() if name == group.name)}
    last = seen.ledger.last_loss if group.attempt < seen.ledger.number else None
    may_have = last is not None and last.cause == UNKNOWN and not all(each.policy.has_runner for each in replicas)
    return may_have or bool(known - staying) or bool(known and any(map(stopped_by_kueue, seen.keepers)))


def _takes_all(group: PodGroup, wanted: Queueing, seen: Snapshot, replicas: Sequence[Replica]) -> bool:
    """Whether every replica that has yet to start can do so in this group."""
    last = seen.ledger.last_loss if group.attempt < seen.ledger.number else None
    if last and last.cause in (SUSPENDED, BLOCKED):
        return False
    starting = list(filter(_has_yet_to_start, replicas))
    inside = [
        each for each in replicas if _has_yet_to_start(each) or (each.holder and group_of(each.holder) == group.name)
    ]
    if Counter(each.role for each in inside) - Counter(group.slots) or (starting and group.is_closed):
        return False
    gated = [pod for pod in _members(seen) if is_gated(pod) and not seen.is_stale(pod)]
    if group.admitted:
        since = (max(pod["metadata"]["creationTimestamp"], group.admitted) for pod in gated)
        return all(seen.now <= later(time, GATED_SECONDS) for time in since)
    gated += [pod for pod in seen.keepers if group_of(pod) == group.name and is_gated(pod)]
    priorities = {pod["metadata"]["labels"].get(PRIORITY_LABEL) for pod in gated}
    return group.queue == wanted.queue and priorities <= {wanted.labels.get(PRIORITY_LABEL)}


def _regrouped(job: Assignment, wanted: Queueing, seen: Snapshot, replicas: Sequence[Replica]) -> Ledger:
    """Pods that run stay in their group, which ends with them. Those that wait are made again, as no new attempt."""
    ledger, starting = seen.ledger, list(filter(_has_yet_to_start, replicas))
    if waiting := [replica for replica in starting if replica.holder]:
        ledger = replace(ledger, number=ledger.number + 1)
        floors = {**ledger.seat_floors, **{replica.name: ledger.number for replica in waiting}}
        ledger = ledger.restarting_all() if len(starting) == len(replicas) else replace(ledger, seat_floors=floors)
    number = ledger.group.number + 1 if ledger.group else 0
    name = f"{job.name[:45].rstrip('-.')}-{job.uid[:8]}-{number}"
    slots = dict(Counter(replica.role for replica in starting))
    return replace(ledger, group=PodGroup(name, wanted.queue, slots, number, ledger.number))


def _keeping(job: Assignment, wanted: Queueing, group: PodGroup, seen: Snapshot) -> list[Call]:
    """The group has room for one keeper, so the old one goes first."""
    if not seen.keepers and not seen.keeper_jobs:
        is_early = not group.has_begun and seen.now < (seen.ledger.due or "")
        return [] if is_early else [Call("POST", "Job", "", _keeper_job(job, wanted, seen))]
    if any(group_of(each) != group.name for each in (*seen.keepers, *seen.keeper_jobs)):
        return releasing(seen.keepers, seen.keeper_jobs)
    if active := list(filter(is_active, seen.keepers)):
        return releasing([pod for pod in active if is_deleted(pod) and _is_relieved(pod, seen)])
    return releasing(seen.keepers, seen.keeper_jobs) if seen.keepers or any(map(_is_spent, seen.keeper_jobs)) else []


def _is_relieved(keeper: Object, seen: Snapshot) -> bool:
    """Whether the group would outlast a keeper that was told to stop. What took it may be about to take the others."""
    metadata, active = keeper["metadata"], list(filter(is_active, _members(seen)))
    told = later(metadata["deletionTimestamp"], -metadata.get("deletionGracePeriodSeconds", 0))
    steady = [pod for pod in active if _is_steady(pod, seen)]
    is_calm = seen.now > metadata["deletionTimestamp"] and 0 < len(steady) == len(active)
    return is_calm or any(pod["metadata"]["creationTimestamp"] >= told for pod in steady)


def _keeper_job(job: Assignment, wanted: Queueing, seen: Snapshot) -> Object:
    labels = {JOB_LABEL: next(iter(job.roles.values()))["metadata"]["labels"][JOB_LABEL], ROLE_LABEL: KEEPER_ROLE}
    template = copy.deepcopy(wanted.keeper)
    template["metadata"]["labels"].update(labels)
    spec = {"backoffLimit": 0, "template": template}
    manifest = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"labels": labels}, "spec": spec}
    return stamped(manifest, job.name, job.uid, seen.ledger.number, {})


def _member(manifest: Object, wanted: Queueing, group: PodGroup) -> Object:
    """The Job with its pods in the group. Kueue must not take the Job itself."""
    manifest = copy.deepcopy(manifest)
    metadata, template = manifest["metadata"], manifest["spec"]["template"]
    metadata["labels"][GROUP_LABEL] = group.name
    # A default queue passes over a Job that another Job controls.
    metadata["ownerReferences"][0]["controller"] = True
    manifest["spec"].pop("activeDeadlineSeconds", None)  # It would run while the pods wait.
    labels = {**wanted.labels, QUEUE_LABEL: group.queue, GROUP_LABEL: group.name, f"{KUEUE_PREFIX}managed": "true"}
    notes = {
        "pod-group-total-count": str(group.size),
        "role-hash": role_of(manifest),
        # Kueue then counts the pod even below a queued anchor, and gives it no finalizer.
        "pod-suspending-parent": f"{PREFIX}supervisor",
        # The group ends once no pod is active, whatever ended pods are left.
        "retriable-in-group": "false",
    }
    template["metadata"]["labels"].update(labels)
    template["metadata"].setdefault("annotations", {}).update({KUEUE_PREFIX + key: notes[key] for key in notes})
    # Kueue's webhook adds it too. Without that, the pods must wait rather than start outside the quota.
    template["spec"].setdefault("schedulingGates", []).append({"name": QUEUE_GATE})
    return manifest


def _deadline(job: Assignment, seen: Snapshot) -> str | None:
    seconds, group = next(iter(job.roles.values()))["spec"].get("activeDeadlineSeconds"), seen.ledger.group
    is_held = any(not (is_gated(pod) or is_deleted(pod)) for pod in seen.keepers)  # Not so after a suspension.
    return later(group.admitted, seconds) if seconds and group and group.admitted and is_held else None


def _members(seen: Snapshot) -> list[Object]:
    """The training pods of the present group."""
    group = seen.ledger.group
    return [pod for pod in seen.pods if group and group_of(pod) == group.name]


def _has_yet_to_start(replica: Replica) -> bool:
    return not (replica.is_done or replica.loss) and all(map(is_gated, replica.pods))


def _is_steady(pod: Object, seen: Snapshot) -> bool:
    return not (is_deleted(pod) or seen.is_stale(pod) or is_unreachable(pod) or stopped_by_kueue(pod))


def _is_spent(job: Object) -> bool:
    return has_ended(job) or is_halted(job) or bool(job["status"].get("failed"))
