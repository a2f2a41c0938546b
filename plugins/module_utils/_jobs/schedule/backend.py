# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A schedule's backend: its anchor holds a template, and each run is a job on another backend."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from ..._kube.resources import Object, dig
from ..._programs.common.names import CRON_LABEL, KIND_LABEL
from ..._programs.common.objects import owner_uids
from ..model.backend import Backend, Fit, Rendered
from ..model.intent import Intent, Timing
from ..model.job import Job, JobKind
from ..model.state import PENDING, RUNNING, SUSPENDED, Size, State
from ..model.workload import Network, Workload
from .expressions import Schedule, now, read_time
from .timing import has_ended, run_intent


class Scheduler(Backend):
    #: Where the anchor's spec holds a run's manifest.
    template_path: tuple[str, ...]
    #: The label by which runs name their schedule.
    run_label: str
    #: Whether its controller stops at `end_time` by itself.
    keeps_end_time: bool

    def __init__(self, run_kind: JobKind, run_backend: Backend) -> None:
        self.name, self.run_kind, self.run_backend = run_backend.name, run_kind, run_backend

    @property
    def of_runs(self) -> Backend:
        return self.run_backend

    @abstractmethod
    def timing_fields(self, intent: Intent[Any]) -> Object:
        """The anchor's spec without its template. None stands for a field that must be absent."""

    @abstractmethod
    def timing(self, job: Job) -> Timing:
        """As the anchor has it, whoever made it."""

    def history_limit(self, job: Job) -> int:
        """As its task gave it. With `output`, the controller is told a higher one."""
        return (
            int(job.record.identity["history_limit"]) if job.record and job.output else self.timing(job).history_limit
        )

    def review(self, workload: Workload) -> Iterator[str]:
        yield from self.run_backend.review(_of_a_run(workload))

    def network(self, workload: Workload) -> Network | None:
        return self.run_backend.network(workload)

    def render_run(self, workload: Workload, fit: Fit) -> Rendered:
        """A run is listed under its own kind. Its record names the schedule's, so only that module touches it."""
        run = self.run_backend.render(_of_a_run(workload), fit)
        metadata = run.anchor["metadata"]
        labels = {**metadata["labels"], KIND_LABEL: self.run_kind.name, CRON_LABEL: workload.intent.name}
        return replace(
            run, anchor={**run.anchor, "metadata": {"labels": labels, "annotations": metadata["annotations"]}}
        )

    def state(self, job: Job, pods: Sequence[Object]) -> State:
        active, timing = len(dig(job.anchor, "status", "active") or []), self.timing(job)
        in_progress = f"{active} {'run is' if active == 1 else 'runs are'} in progress."
        aside = f" {in_progress}" if active else ""
        if has_ended(timing):
            return State(SUSPENDED, "Ended", f"its end_time, {timing.end_time}, has passed.{aside}")
        if job.anchor["spec"].get("suspend"):
            return State(SUSPENDED, "Suspended", f"it starts no runs. Set state: present to resume it.{aside}")
        if active:
            return State(RUNNING, message=in_progress)
        return State(PENDING, "Scheduled", "it waits for its next run.")

    def sizes(self, job: Job) -> dict[str, Size]:
        return self.template(job).sizes

    def template(self, job: Job) -> Job:
        """A run as the schedule would make it now."""
        manifest = dig(job.anchor["spec"], *self.template_path) or {}
        return Job(self.run_kind, self.run_backend, {**manifest, "metadata": manifest.get("metadata") or {}})

    def run_selector(self, job: Job) -> str:
        return f"{self.run_label}={job.name}"

    def own_runs(self, job: Job, anchors: list[Object]) -> list[Job]:
        """Oldest first."""
        runs = [Job(self.run_kind, self.run_backend, anchor) for anchor in anchors if job.uid in owner_uids(anchor)]
        return sorted(runs, key=lambda run: (run.anchor["metadata"]["creationTimestamp"], run.name))


def scheduler_of(job: Job) -> Scheduler:
    assert isinstance(job.backend, Scheduler)
    return job.backend


def last_tick(job: Job) -> datetime:
    """Where both controllers start looking for a run that is due."""
    last = dig(job.anchor, "status", "lastScheduleTime") or job.anchor["metadata"].get("creationTimestamp")
    return read_time(last, "lastScheduleTime") if last else now()


def is_overdue(job: Job, schedule: Schedule, deadline_seconds: int | None) -> bool:
    """Whether the controller, given this schedule, would find a missed tick and start a run at once."""
    last, moment = last_tick(job), now()
    earliest = datetime.fromtimestamp(moment.timestamp() - deadline_seconds, last.tzinfo) if deadline_seconds else last
    tick = next(schedule.times_after(max(last, earliest), last), None)
    return tick is not None and tick <= moment


def _of_a_run(workload: Workload) -> Workload:
    return replace(workload, intent=run_intent(workload.intent))
