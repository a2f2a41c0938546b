# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What an anchor says of its job."""

from __future__ import annotations

from dataclasses import dataclass

from .intent import Limits
from .workload import Decides

PENDING, RUNNING, SUSPENDED, SUCCEEDED, FAILED = "Pending", "Running", "Suspended", "Succeeded", "Failed"
#: The reason of a job that waits for Kueue.
QUEUED = "Queued"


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
    #: True while its controller waits for pods that have failed, and will not replace them.
    stuck: bool = False
    #: Which pods of the deciding role its controller waits for. With None, any one's success ends the job.
    decides: Decides | None = Decides.FIRST
    #: The roles that it waits for. Of any but the deciding one, it needs every pod.
    awaited: tuple[str, ...] = ()
    #: How many crashed pods a failure would have left beyond the last. None where the controller may keep none.
    kept_crashes: int | None = None
    #: How often its controller has made all pods anew.
    restarts: int = 0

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
