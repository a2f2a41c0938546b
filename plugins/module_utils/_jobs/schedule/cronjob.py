# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A schedule as a CronJob of the native anchor, so that the concurrency policy acts on whole training jobs."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from ..._core.errors import InputError
from ..._kube.resources import CRON_JOB, Object, without_empty
from ..._programs.common.names import CRON_LABEL
from ..model.backend import Fit, Rendered
from ..model.intent import Intent, Timing
from ..model.job import Job
from ..model.record import anchor_metadata
from ..model.workload import Workload
from .backend import Scheduler
from .editing import Editor
from .end_timer import end_timers
from .timing import has_ended, kept_by_controller, schedule_of, timing_of


class CronJobs(Scheduler):
    resource = CRON_JOB
    adjuster = Editor()
    shares_resource = True
    template_path = ("jobTemplate",)
    run_label = CRON_LABEL
    keeps_end_time = False

    def review(self, workload: Workload) -> Iterator[str]:
        interval = schedule_of(timing_of(workload.intent)).interval
        if interval and interval < timedelta(minutes=1):
            raise InputError("schedule: a CronJob starts at most one run a minute. Use @every 1m or more.")
        yield from super().review(workload)

    def render(self, workload: Workload, fit: Fit) -> Rendered:
        intent, run = workload.intent, self.render_run(workload, fit)
        template = {part: run.anchor[part] for part in ("metadata", "spec")}
        spec = {**without_empty(self.timing_fields(intent)), "jobTemplate": template}
        anchor, timers = CRON_JOB.manifest(anchor_metadata(intent, workload.placement), spec=spec), end_timers(intent)
        return Rendered(anchor, run.needs_account or bool(timers), run.later, owned=timers)

    def timing_fields(self, intent: Intent[Any]) -> Object:
        timing = timing_of(intent)
        return {
            "schedule": timing.schedule,
            # Left out, it would be whatever zone the controller's host happens to have.
            "timeZone": timing.time_zone or "UTC",
            "concurrencyPolicy": timing.concurrency_policy,
            "successfulJobsHistoryLimit": kept_by_controller(intent),
            "failedJobsHistoryLimit": kept_by_controller(intent),
            "startingDeadlineSeconds": timing.starting_deadline_seconds,
            "suspend": intent.live.suspended or has_ended(timing),
        }

    def timing(self, job: Job) -> Timing:
        spec = job.anchor["spec"]
        return Timing(
            schedule=spec["schedule"],
            time_zone=spec.get("timeZone"),
            concurrency_policy=spec.get("concurrencyPolicy"),
            history_limit=spec.get("successfulJobsHistoryLimit"),
            end_time=job.record.identity.get("end_time") if job.record else None,
            starting_deadline_seconds=spec.get("startingDeadlineSeconds"),
        )
