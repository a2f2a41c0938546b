# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A supervised job is in a queue as one of Kueue's pod groups. What the modules and the supervisor store of that."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from .names import GROUP_LABEL, QUEUE_GATE, QUEUE_LABEL, QUEUEING_ANNOTATION
from .objects import Object, is_active, is_deleted, true_condition


@dataclass(frozen=True)
class Queueing:
    """What the task asks for. The fields' names are stored in clusters: never rename one."""

    #: Those of the job's labels that are Kueue's, such as its queue and its priority class.
    labels: dict[str, str]
    #: The template of the pod that keeps the group in being while the training pods are replaced.
    keeper: Object

    @classmethod
    def of(cls, anchor: Object) -> Queueing | None:
        stored = (anchor["metadata"].get("annotations") or {}).get(QUEUEING_ANNOTATION)
        return cls(**json.loads(stored)) if stored else None

    @property
    def queue(self) -> str:
        return self.labels[QUEUE_LABEL]

    @property
    def annotation(self) -> dict[str, str]:
        return {QUEUEING_ANNOTATION: json.dumps(asdict(self), sort_keys=True, separators=(",", ":"))}


@dataclass(frozen=True)
class PodGroup:
    """What the supervisor has formed. The fields' names are stored in clusters: never rename one."""

    #: Kueue gives its Workload the same.
    name: str
    queue: str
    #: How many pods of each role it has room for.
    slots: dict[str, int]
    #: How many groups the job had before, and the attempt that it was formed in.
    number: int = 0
    attempt: int = 0
    #: Whether its first keeper has been seen.
    has_begun: bool = False
    #: While the keeper is replaced: the UID of a pod that must last until the new one is there.
    bridge: str | None = None
    #: When it was admitted; None while it waits.
    admitted: str | None = None
    #: Whether Kueue would start no further pod in it.
    is_closed: bool = False

    @property
    def size(self) -> int:
        return sum(self.slots.values()) + 1


def group_of(obj: Object) -> str | None:
    name: str | None = (obj["metadata"].get("labels") or {}).get(GROUP_LABEL)
    return name


def is_gated(pod: Object) -> bool:
    """Whether it waits for Kueue."""
    return not is_deleted(pod) and any(gate["name"] == QUEUE_GATE for gate in pod["spec"].get("schedulingGates", []))


def stopped_by_kueue(pod: Object) -> Object | None:
    """The condition that Kueue sets before it deletes a pod."""
    return true_condition(pod, "TerminationTarget")


def is_waiting(group: PodGroup, pods: Sequence[Object]) -> bool:
    """Whether all its pods are there and wait, or Kueue is stopping the job's pods. A keeper alone holds nothing up."""
    gated = [pod for pod in pods if group.slots and group_of(pod) == group.name and is_gated(pod)]
    return len(gated) >= group.size or any(is_active(pod) and stopped_by_kueue(pod) for pod in pods)
