# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The ledger of a run's attempts, kept on its anchor. Whoever resumes the run knows only this."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

from .causes import BLOCKED, CRASHED, SUSPENDED, Loss
from .names import ATTEMPTS_ANNOTATION
from .objects import Object, indexes_in
from .pod_group import PodGroup
from .sources import Sources
from .times import seconds_between

FORMAT_VERSION = 1
LISTED_ATTEMPTS = 100
#: A run ends when this many attempts in a row are interrupted before their pod's program begins, or in a way
#: that would recur.
MOST_STALLS = 10


@dataclass(frozen=True)
class Attempt:
    """The fields' names are stored in clusters, and shown in results: never rename one."""

    number: int
    start_time: str | None = None
    end_time: str | None = None
    #: Why it ended short of the run's end, and where.
    cause: str | None = None
    pod: str | None = None
    node: str | None = None


@dataclass(frozen=True)
class Ledger:
    """The fields' names are stored in clusters: never rename one."""

    #: Of the present attempt, and when its pods were asked for.
    number: int = 0
    start_time: str | None = None
    #: The last attempts that have ended.
    ended: list[Attempt] = field(default_factory=list)
    #: What has been spent of backoff_limit.
    crashes: int = 0
    stalls: int = 0
    #: The GPUs that pods have held since `metered`, and the sum up to then.
    gpus: int = 0
    metered: str | None = None
    gpu_seconds: int = 0
    sources: Sources = field(default_factory=Sources)
    #: The rest is a supervisor's. Pods of an attempt below the floor, the job's or their own replica's, are stale.
    floor: int = 0
    seat_floors: dict[str, int] = field(default_factory=dict)
    #: Whether every role has been created since the floor last rose.
    staffed: bool = False
    #: No pod is created before this.
    due: str | None = None
    #: The crashes of each replica that the job can do without.
    seat_crashes: dict[str, int] = field(default_factory=dict)
    #: The UIDs of lost pods that are counted already, where their own controller replaces them.
    counted: list[str] = field(default_factory=list)
    #: When a role whose pods take part in each other's work last changed its size.
    resized: str | None = None
    #: By role, the indexes that were seen to finish and that their Job cannot vouch for, such as `0-2,5`.
    done: dict[str, str] = field(default_factory=dict)
    #: For a job in a queue, the group that its new pods join.
    group: PodGroup | None = None

    @classmethod
    def of(cls, holder: Object) -> Ledger | None:
        """None for a job that keeps none, as those of release 1.0."""
        try:
            stored = json.loads(holder["metadata"]["annotations"][ATTEMPTS_ANNOTATION])
            stored["ended"] = [Attempt(**attempt) for attempt in stored.get("ended", [])]
            sources = stored.get("sources", {}).items()
            stored["sources"] = Sources(**{key: value for key, value in sources if key in Sources.__dataclass_fields__})
            stored["group"] = PodGroup(**stored["group"]) if stored.get("group") else None
            return cls(**{key: value for key, value in stored.items() if key in cls.__dataclass_fields__})
        except (AttributeError, KeyError, TypeError, ValueError):
            return None

    @property
    def annotation(self) -> dict[str, str]:
        blank = asdict(Ledger())
        stored = {key: value for key, value in asdict(self).items() if value != blank[key]}
        return {ATTEMPTS_ANNOTATION: json.dumps({"version": FORMAT_VERSION, **stored}, separators=(",", ":"))}

    @property
    def last_loss(self) -> Loss | None:
        last = self.ended[-1] if self.ended else None
        return Loss(last.cause, last.pod, last.node, last.end_time) if last and last.cause else None

    @property
    def attempts(self) -> list[Attempt]:
        return [*self.ended, *([Attempt(self.number, self.start_time)] if self.start_time else [])]

    def is_done(self, role: str, index: int) -> bool:
        return index in self._done_indexes.get(role, ())

    @cached_property
    def _done_indexes(self) -> dict[str, set[int]]:
        return {role: indexes_in(intervals) for role, intervals in self.done.items()}

    def closing(self, loss: Loss | None, end_time: str | None) -> Ledger:
        """With the present attempt ended, and the next not yet begun."""
        attempt = Attempt(self.number, self.start_time, end_time, *(loss[:3] if loss else ()))
        ended = [*self.ended, attempt][-LISTED_ATTEMPTS:]
        stalled = loss and (loss.recurring or not loss.ran) and loss.cause not in (CRASHED, SUSPENDED, BLOCKED)
        stalls = self.stalls + 1 if stalled else 0
        return replace(self, number=self.number + 1, start_time=None, ended=ended, stalls=stalls)

    def restarting_all(self) -> Ledger:
        fresh: Object = {"seat_floors": {}, "seat_crashes": {}, "counted": [], "done": {}}
        return replace(self, floor=self.number, staffed=False, resized=None, **fresh)

    def carried_on(self, afresh: bool = False) -> Ledger:
        """For the next job of the same run. Afresh, it has all its retries again."""
        crashes, stalls = (0, 0) if afresh else (self.crashes, self.stalls)
        kept = Ledger(self.number, None, self.ended, crashes, stalls, gpu_seconds=self.gpu_seconds, floor=self.number)
        return replace(kept, sources=self.sources)

    def holding(self, gpus: int, now: str) -> Ledger:
        if gpus == self.gpus:
            return self
        return replace(self, gpus=gpus, metered=now, gpu_seconds=self.gpu_seconds_until(now))

    def gpu_seconds_until(self, now: str) -> int:
        return self.gpu_seconds + self.gpus * max(seconds_between(self.metered or now, now), 0)
