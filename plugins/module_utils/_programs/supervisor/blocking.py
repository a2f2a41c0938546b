# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""An attempt that cannot start whole gives back what it holds, and tries again later. Pure.

Under a quota, several jobs may each get a part of their pods and wait for the rest for ever. A supervisor may read
neither quotas nor events, so it goes by what the Job controller and the kubelets report. Slowness never counts.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from ..common.causes import BLOCKED, Loss
from ..common.names import SUPERVISOR_ROLE, TOGETHER
from ..common.nudging import is_behind
from ..common.objects import Object, is_active, is_deleted, owner_uids
from ..common.times import later, seconds_between
from ..judge.model import Replica
from .model import Assignment, Decision, Snapshot, role_of

#: A Job that has reported its start has asked for all its pods, so those that it then lacks were refused.
REFUSED_SECONDS = 15
#: But it asks for only so many at a time, and a busy controller may take long to come back to it.
PODS_AT_A_TIME, BUSY_SECONDS = 500, 600
#: A later task of the playbook may still make a missing Secret, or push the image.
BROKEN_SECONDS = 120
#: A quota may have room soon. What is broken waits for a person.
FIRST_PAUSE_SECONDS, FIRST_PAUSE_IF_BROKEN, LONGEST_PAUSE_SECONDS = 10, 60, 300
#: How long a supervisor whose pods are refused keeps its place while other jobs train.
STAY_SECONDS = 1800
_NEVER_STARTS = ("InvalidImageName", "ErrImageNeverPull")
_MAY_START = ("CreateContainerConfigError", "ErrImagePull", "ImagePullBackOff")
#: A kubelet gives those reasons for faults that pass, too, and keeps them all through a slow second pull.
_LASTING = re.compile(
    r"not found|couldn't find key|runAsNonRoot|manifest unknown|access denied|[Uu]nauthorized|Forbidden"
)
_LONGEST_CAUSE = 500


def refusal_deadline(seen: Snapshot, replicas: Sequence[Replica]) -> str | None:
    """Where the job lacks a pod that the others need, the time after which that counts as refused."""
    holders = [replica.holder["status"] for replica in _needed(replicas, _lacks_a_pod) if replica.holder]
    if not holders:
        return None
    made = (pod["metadata"]["creationTimestamp"] for pod in seen.fresh_pods)
    last = max(*(status["startTime"] for status in holders), *made, "")
    is_between_batches = all(status.get("active") and not status["active"] % PODS_AT_A_TIME for status in holders)
    return later(last, BUSY_SECONDS if is_between_batches else REFUSED_SECONDS)


def unblocking(job: Assignment, seen: Snapshot, replicas: Sequence[Replica]) -> Decision | None:
    """Ends the attempt if its pods hold resources with which they can never train."""
    if not any(map(is_active, seen.fresh_pods)):
        return None
    if seen.now > (refusal_deadline(seen, replicas) or "~"):
        return replace(giving_back(job, seen), is_refused=True)
    for replica in _needed(replicas, lambda replica: replica.decides and any(map(_fault, replica.pods[-1:]))):
        pod = replica.pods[-1]
        if seen.now > later(pod["status"].get("startTime") or seen.now, BROKEN_SECONDS):
            return giving_back(job, seen, pod)
    return None


def giving_back(job: Assignment, seen: Snapshot, broken: Object | None = None) -> Decision:
    """Each job pauses for another time, so that one of them finds the quota free."""
    in_a_row = len(list(takewhile(lambda attempt: attempt.cause == BLOCKED, reversed(seen.ledger.ended))))
    share = 0.5 + zlib.crc32(f"{job.uid}{seen.ledger.number}".encode()) % 1000 / 1000
    pause = share * min((FIRST_PAUSE_IF_BROKEN if broken else FIRST_PAUSE_SECONDS) << in_a_row, LONGEST_PAUSE_SECONDS)
    loss, cause = Loss(BLOCKED, time=seen.now), "Kubernetes refused to create it, as under a full ResourceQuota"
    if broken:
        loss, cause = loss._replace(pod=broken["metadata"]["name"], node=broken["spec"].get("nodeName")), _fault(broken)
    ledger = seen.ledger.closing(loss, seen.now).restarting_all().holding(0, seen.now)
    return Decision(ledger=replace(ledger, due=later(seen.now, pause)), obstacle=cause[:_LONGEST_CAUSE])


def is_in_the_way(job: Assignment, own: Object, pods: Iterable[Object], now: str) -> bool:
    """Whether an older supervisor waits too, and may need this one's place in a quota. `pods` are those of all jobs."""
    training: set[str] = set()
    older: list[set[str]] = []
    for pod in (pod for pod in pods if is_active(pod) and not is_deleted(pod) and job.uid not in owner_uids(pod)):
        if role_of(pod) != SUPERVISOR_ROLE:
            training |= owner_uids(pod)
        elif _age(pod) < _age(own):
            older.append(owner_uids(pod))
    # A job that trains will end and make room. But it may have nothing to do with the others, and never end.
    is_patient = training and seconds_between(_age(own)[0], now) <= STAY_SECONDS
    return not is_patient and any(map(training.isdisjoint, older))


def next_look_around(own: Object, now: str) -> str:
    """Listing every job's pods is costly, so the longer a supervisor has waited, the more seldom it does."""
    return later(now, min(seconds_between(_age(own)[0], now), BUSY_SECONDS))


def _age(pod: Object) -> tuple[str, str]:
    return pod["metadata"]["creationTimestamp"], pod["metadata"]["name"]


def _needed(replicas: Sequence[Replica], fails: Callable[[Replica], bool]) -> list[Replica]:
    """Of the replicas that fail so, those that the others cannot do without. Finished work is not thrown away."""
    failing = [] if any(replica.is_done for replica in replicas) else list(filter(fails, replicas))
    are_all = len(failing) == len(replicas)
    return [replica for replica in failing if are_all or replica.is_host or replica.policy.restarts == TOGETHER]


def _lacks_a_pod(replica: Replica) -> bool:
    """By its controller's own count, too."""
    holder = replica.holder
    if holder is None or replica.pods or replica.loss or holder["spec"].get("suspend"):
        return False
    return "startTime" in holder["status"] and is_behind(holder)


def _fault(pod: Object) -> str:
    """What will keep a container from starting until someone mends it; empty for none."""
    for status in (*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])):
        reason, message = (status["state"].get("waiting", {}).get(key, "") for key in ("reason", "message"))
        if reason in _NEVER_STARTS or (reason in _MAY_START and _LASTING.search(message)):
            return str(message or reason)
    return ""
