# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What an anchor says of its job."""

from __future__ import annotations

from dataclasses import dataclass

from .intent import Limits

PENDING, RUNNING, SUSPENDED, SUCCEEDED, FAILED = "Pending", "Running", "Suspended", "Succeeded", "Failed"
#: The reason of a job that waits for Kueue.
QUEUED = "Queued"


@dataclass(frozen=True)
class Retries:
    """How a Job that runs the training pods itself counts their failures."""

    limit: int
    #: Pods that crashed, were taken away, or were deleted when the Job failed.
    spent: int
    #: Whether a container that crashes restarts in its pod, which is counted apart.
    in_place: bool
    #: Whether every pod must succeed, and not only the first.
    all_decide: bool
    #: How often its controller has made all pods anew.
    restarts: int = 0


@dataclass(frozen=True)
class State:
    phase: str
    reason: str = ""
    message: str = ""
    start_time: str | None = None
    completion_time: str | None = None
    #: False while a job that has its outcome is still stopping pods.
    settled: bool = True
    #: True while a resize is incomplete although enough pods have started.
    resizing: bool = False
    retries: Retries | None = None
    #: True while its controller waits for pods that have failed, and will not replace them.
    stuck: bool = False
    #: Whether the first pod to succeed ends the job, whichever that is.
    any_decides: bool = False

    @property
    def finished(self) -> bool:
        return self.phase in (SUCCEEDED, FAILED)


SUSPENDED_STATE = State(SUSPENDED, "Suspended", "it is suspended. Set state: present to resume it.")


@dataclass(frozen=True)
class Size:
    """Of one role."""

    replicas: int
    #: In each pod.
    gpus: int
    #: Where the anchor itself holds them.
    limits: Limits | None = None
