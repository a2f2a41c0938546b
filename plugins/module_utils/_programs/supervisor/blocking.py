# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""An attempt that cannot start whole gives back what it holds, and tries again later. Pure.

Under a quota, several jobs may each get a part of their pods and wait for the rest for ever.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile

from ..common.causes import BLOCKED, Loss
from ..common.ledger import Ledger
from ..common.names import ROLE_LABEL, SUPERVISOR_ROLE, TOGETHER
from ..common.objects import Object, is_active, is_halted
from ..common.times import later
from ..judge.model import Replica
from .model import Assignment, Snapshot

#: A Job makes its pods without a pause, unless they are refused.
REFUSED_SECONDS = 15
#: A later task of the playbook may still make a missing Secret, or push the image.
BROKEN_SECONDS = 120
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 10, 300
_BROKEN = ("CreateContainerConfigError", "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")


def lacks_pods(replicas: Sequence[Replica]) -> bool:
    return any(map(_lacks_a_pod, replicas))


def is_refused(seen: Snapshot, replicas: Sequence[Replica]) -> bool:
    """Whether the Job controller has tried in vain to make a pod that the others need."""
    if any(replica.is_done for replica in replicas):  # Its work is not thrown away.
        return False
    tries = [(replica.holder or {}).get("status", {}).get("startTime") for replica in _needed(replicas, _lacks_a_pod)]
    made = [pod["metadata"]["creationTimestamp"] for pod in seen.fresh_pods]
    return any(tries) and seen.now > later(max(*filter(None, tries), *made, ""), REFUSED_SECONDS)


def obstacle(seen: Snapshot, replicas: Sequence[Replica]) -> Loss | None:
    """What keeps the pods that hold resources from ever training."""
    if not any(map(is_active, seen.fresh_pods)) or any(replica.is_done for replica in replicas):
        return None
    if is_refused(seen, replicas):
        return Loss(BLOCKED, time=seen.now)
    for replica in _needed(replicas, lambda replica: replica.decides and any(map(_is_broken, replica.pods))):
        pod = replica.pods[-1]
        if seen.now > later(pod["status"].get("startTime") or seen.now, BROKEN_SECONDS):
            return Loss(BLOCKED, pod["metadata"]["name"], pod["spec"].get("nodeName"), seen.now)
    return None


def giving_back(job: Assignment, seen: Snapshot, loss: Loss) -> Ledger:
    """Each job pauses for another time, so that one of them finds the quota free."""
    in_a_row = len(list(takewhile(lambda attempt: attempt.cause == BLOCKED, reversed(seen.ledger.ended))))
    share = 0.5 + zlib.crc32(f"{job.uid}{seen.ledger.number}".encode()) % 1000 / 1000
    pause = share * min(FIRST_PAUSE_SECONDS << in_a_row, LONGEST_PAUSE_SECONDS)
    return replace(seen.ledger.closing(loss, seen.now).restarting_all(), due=later(seen.now, pause))


def is_in_the_way(own: Object, others: Sequence[Object]) -> bool:
    """Whether the namespace runs nothing but supervisors, and an older one may need this one's place in the quota."""
    active = list(filter(is_active, others))
    only_supervisors = all(pod["metadata"]["labels"][ROLE_LABEL] == SUPERVISOR_ROLE for pod in active)
    return only_supervisors and any(_age(pod) < _age(own) for pod in active)


def _age(pod: Object) -> tuple[str, str]:
    return pod["metadata"]["creationTimestamp"], pod["metadata"]["name"]


def _needed(replicas: Sequence[Replica], fails: Callable[[Replica], bool]) -> list[Replica]:
    """Of the replicas that fail so, those that the others cannot do without."""
    failing = list(filter(fails, replicas))
    are_all = len(failing) == len(replicas)
    return [replica for replica in failing if are_all or replica.is_host or replica.policy.restarts == TOGETHER]


def _lacks_a_pod(replica: Replica) -> bool:
    return bool(replica.holder and not (replica.pods or replica.is_done or replica.loss or is_halted(replica.holder)))


def _is_broken(pod: Object) -> bool:
    statuses = (*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", []))
    return any(status["state"].get("waiting", {}).get("reason") in _BROKEN for status in statuses)
