# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Puts a supervised job before the judge: the replica of each index of each role, from its Jobs and pods. Pure."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from ..common.causes import CRASHED, SUSPENDED, Loss, finished_at, has_finished_its_work, loss_of
from ..common.objects import Object, attempt_of, index_of, indexes_in, is_deleted, is_halted, owner_uids, true_condition
from ..judge.fate import with_fate
from ..judge.model import Replica
from .model import Assignment, Snapshot, role_of, size_of


def role_workloads(seen: Snapshot) -> dict[str, Object]:
    """The present Job or StatefulSet of each role that has one."""
    return {role_of(workload): workload for workload in _fresh(seen) if index_of(workload) is None}


def read_replicas(job: Assignment, seen: Snapshot) -> list[Replica]:
    """Of the roles that are Jobs. A StatefulSet fills its own."""
    of_roles = role_workloads(seen)
    singles = {(role_of(workload), index_of(workload)): workload for workload in _fresh(seen)}
    pods: dict[tuple[str, int | None], list[Object]] = defaultdict(list)
    for pod in (*seen.noticed, *seen.pods):
        pods[role_of(pod), index_of(pod)] += [] if seen.is_stale(pod) else [pod]
    replicas = []
    for role in (role for role, manifest in job.roles.items() if manifest["kind"] == "Job"):
        shared, needs = of_roles.get(role), job.deciders.get(role)
        status = shared["status"] if shared else {}
        completed, failed = (indexes_in(status.get(key)) for key in ("completedIndexes", "failedIndexes"))
        for index in range(seen.size(job, role)):
            holder, counts = singles.get((role, index)), (False, False)
            if holder:
                counts = bool(holder["status"].get("succeeded")), bool(holder["status"].get("failed"))
            elif shared and _covers(shared, index) and f"{role}-{index}" not in seen.ledger.seat_floors:
                holder, counts = shared, (index in completed, index in failed)
            is_surplus = shared and holder is shared and index >= size_of(shared)  # Its pod goes for a resize.
            decides = needs == "all" or (needs == "first" and index == 0)
            own = pods[role, index] if holder and not is_surplus else []
            replicas.append(_judged(Replica(role, index, job.rules[role], decides, holder, own), *counts, seen))
    return replicas


def is_accounted_for(job: Assignment, seen: Snapshot, pod: Object) -> bool:
    """Whether a pod that the watch has noticed is in the ledger, or went for a resize."""
    role, index, workload = role_of(pod), index_of(pod) or 0, role_workloads(seen).get(role_of(pod))
    is_its_own = workload and workload["metadata"]["uid"] in owner_uids(pod)
    size = size_of(workload) if workload and is_its_own else seen.size(job, role)
    is_done = index > 0 and seen.ledger.is_done(role, index)  # A role's first pod has the outputs.
    return seen.is_stale(pod) or pod["metadata"]["uid"] in seen.ledger.counted or index >= size or is_done


def lost_servers(job: Assignment, seen: Snapshot) -> dict[str, Loss]:
    """The StatefulSets' pods that were taken away and are not counted yet, by UID."""
    sizes = {
        role: min(size_of(workload), seen.size(job, role))
        for role, workload in role_workloads(seen).items()
        if workload["kind"] == "StatefulSet"
    }
    lost = {}
    for pod in (*seen.pods, *seen.noticed):
        wanted = (index_of(pod) or 0) < sizes.get(role_of(pod), 0) and attempt_of(pod) >= seen.ledger.floor
        if wanted and is_deleted(pod) and pod["metadata"]["uid"] not in seen.ledger.counted and (loss := loss_of(pod)):
            lost[pod["metadata"]["uid"]] = loss
    return lost


def _fresh(seen: Snapshot) -> list[Object]:
    return [workload for workload in seen.workloads if not seen.is_stale(workload) and not is_deleted(workload)]


def _covers(shared: Object, index: int) -> bool:
    """A Job that has ended or is stopped cannot grow."""
    return index < size_of(shared) or not (is_halted(shared) or _ending(shared))


def _ending(workload: Object) -> Object:
    return true_condition(workload, "SuccessCriteriaMet", "Complete", "FailureTarget", "Failed") or {}


def _judged(replica: Replica, completed: bool, failed: bool, seen: Snapshot) -> Replica:
    holder = replica.holder
    if seen.ledger.is_done(replica.role, replica.index):
        done_at = next(map(finished_at, filter(has_finished_its_work, replica.pods)), None)
        return replace(with_fate(replica), is_done=True, done_at=done_at, loss=None)
    if holder is None:
        return replica
    ending = _ending(holder)
    # When a Job fails, its other pods may have been done for long.
    is_dated = not completed or ending.get("type") in ("SuccessCriteriaMet", "Complete")
    replica = with_fate(replica, completed, failed, ending.get("lastTransitionTime") if is_dated else None)
    if (seen.is_suspended or is_halted(holder)) and not replica.is_done:
        since = true_condition(holder, "Suspended") or {}
        is_crash = replica.loss and replica.loss.cause == CRASHED
        return replica if is_crash else replace(replica, loss=Loss(SUSPENDED, time=since.get("lastTransitionTime")))
    return replica
