# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What both backends of a cron share: its anchor holds a template, and each run is a job of the tfjob backends."""

from __future__ import annotations

from abc import abstractmethod
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice, takewhile

from ..._errors import KubetrainError
from ..._kube.client import Client, ignoring
from ..._kube.resources import Object, dig
from ..backend import PENDING, RUNNING, SUSPENDED, Backend, Job, State
from ..intent import Intent
from ..logs import collect_logs
from ..names import CRON_LABEL, KIND_LABEL
from ..pods import list_pods, owner_uids
from ..record import anchor_metadata, changes
from ..status import Observation
from .intent import KIND, end_of, has_ended, run_intent
from .schedule import Schedule, format_time, now, read_schedule, read_time

NEXT_RUNS = 5


class CronBackend(Backend):
    kind = KIND
    finishes = False
    run_backend: Backend
    #: Where the anchor's spec holds a run's manifest.
    template_path: tuple[str, ...]
    #: The label by which runs name their cron.
    run_label: str

    @abstractmethod
    def timing(self, intent: Intent) -> Object:
        """The anchor's spec without its template. None stands for a field that must be absent."""

    @abstractmethod
    def settings(self, job: Job) -> Object:
        """The schedule options as the anchor has them, whoever made it."""

    def template(self, job: Job) -> Job:
        """A run as the cron would make it now."""
        manifest = dig(job.anchor["spec"], *self.template_path) or {}
        return Job(self.run_backend, {**manifest, "metadata": manifest.get("metadata") or {}})

    def is_outdated(self, intent: Intent, job: Job) -> bool:
        recorded = self.template(job).record
        if job.record is None or recorded is None:
            return True
        return bool(changes(job.record.identity, intent.identity)) or recorded.live != run_intent(intent).live

    def live_patch(self, client: Client, intent: Intent, job: Job) -> Object:
        actual = {"suspend": False, **job.anchor["spec"]}
        return {key: value for key, value in self.timing(intent).items() if actual.get(key) != value}

    def state(self, anchor: Object, pods: list[Object]) -> State:
        active = len(dig(anchor, "status", "active") or [])
        in_progress = f"{active} {'run is' if active == 1 else 'runs are'} in progress."
        aside = f" {in_progress}" if active else ""
        settings = self.settings(Job(self, anchor))
        if has_ended(settings):
            return State(SUSPENDED, "Ended", f"its end_time, {settings['end_time']}, has passed.{aside}")
        if anchor["spec"].get("suspend"):
            return State(SUSPENDED, "Suspended", f"it starts no runs. Set state: present to resume it.{aside}")
        if active:
            return State(RUNNING, message=in_progress)
        return State(PENDING, "Scheduled", "it waits for its next run.")

    def deciding_role(self, job: Job) -> str:
        return self.run_backend.deciding_role(self.template(job))

    def role_sizes(self, job: Job) -> dict[str, Object]:
        return self.run_backend.role_sizes(self.template(job))

    def run_selector(self, job: Job) -> str:
        return f"{self.run_label}={job.name}"

    def own_runs(self, job: Job, anchors: list[Object]) -> list[Job]:
        """Oldest first."""
        runs = [Job(self.run_backend, anchor) for anchor in anchors if job.uid in owner_uids(anchor)]
        return sorted(runs, key=lambda run: (run.anchor["metadata"]["creationTimestamp"], run.name))

    def runs(self, client: Client, job: Job) -> list[Job]:
        with ignoring(403, 404):
            return self.own_runs(
                job, client.list(self.run_backend.resource, job.namespace, self.run_selector(job)).items
            )
        return []

    def next_runs(self, job: Job) -> list[str] | None:
        """None where the schedule cannot be read: another's invalid one, or without the library."""
        settings = self.settings(job)
        with suppress(KubetrainError):
            schedule, end = read_schedule(settings["schedule"], settings["time_zone"]), end_of(settings)
            ticks = () if job.state.phase == SUSPENDED else schedule.times_after(now(), last_tick(job))
            return [
                format_time(tick) for tick in takewhile(lambda tick: not end or tick < end, islice(ticks, NEXT_RUNS))
            ]
        return None

    def describe(self, job: Job) -> Object:
        last = dig(job.anchor, "status", "lastScheduleTime")
        return {**self.settings(job), "last_schedule_time": last, "next_runs": self.next_runs(job)}

    def describe_runs(self, client: Client, job: Job, log_lines: int) -> Object:
        runs = self.runs(client, job)
        pods = list_pods(client, runs)
        observed = [Observation(run, pods[run.uid]) for run in runs]
        return {"runs": [replace(seen, logs=collect_logs(client, seen, log_lines)).as_result() for seen in observed]}


def run_metadata(intent: Intent, labels: dict[str, str] | None = None) -> Object:
    """A run is listed as a tfjob, but its record names cron_tfjob, so the tfjob module leaves it alone."""
    metadata = anchor_metadata(run_intent(intent), None, labels)
    return {
        "labels": {**metadata["labels"], KIND_LABEL: "tfjob", CRON_LABEL: intent.name},
        "annotations": metadata["annotations"],
    }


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
