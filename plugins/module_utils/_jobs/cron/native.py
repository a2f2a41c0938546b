# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A cron as a CronJob of the native anchor, so that the concurrency policy acts on whole training jobs."""

from __future__ import annotations

from datetime import timedelta

from ..._errors import InputError
from ..._kube.client import Client
from ..._kube.resources import CRON_JOB, Object, without_empty
from ..backend import Draft, Job, Warn
from ..intent import Intent
from ..names import CRON_LABEL, KIND_LABEL
from ..record import anchor_metadata
from ..supervision import fitting, missing_account
from ..tfjob.native import NativeTFJob
from .backend import CronBackend, run_metadata
from .end_timer import end_timer, needs_timer
from .intent import has_ended, run_intent, schedule_of


class NativeCron(CronBackend):
    name = "native"
    resource = CRON_JOB
    run_backend: NativeTFJob = NativeTFJob()
    template_path = ("jobTemplate",)
    run_label = CRON_LABEL

    def draft(self, client: Client, intent: Intent, run_name: str, warn: Warn) -> Draft:
        interval = schedule_of(intent.policy).interval
        if interval and interval < timedelta(minutes=1):
            raise InputError("schedule: a CronJob starts at most one run a minute. Use @every 1m or more.")
        run = self.run_backend.draft(client, run_intent(intent), None, warn)
        timers = [end_timer(intent, fitting(client, intent, warn))] if needs_timer(intent) else []
        accounts = run.prerequisites or (missing_account(client, intent) if timers else [])
        return Draft(self.manifest(intent, run.anchor["spec"]), accounts, [*run.workloads, *timers])

    def manifest(self, intent: Intent, run_spec: Object) -> Object:
        template = {"metadata": run_metadata(intent), "spec": run_spec}
        spec = {**without_empty(self.timing(intent)), "jobTemplate": template}
        return CRON_JOB.manifest(anchor_metadata(intent, None), spec=spec)

    def timing(self, intent: Intent) -> Object:
        policy = intent.policy
        return {
            "schedule": policy["schedule"],
            # Left out, it would be whatever zone the controller's host happens to have.
            "timeZone": policy.get("time_zone", "UTC"),
            "concurrencyPolicy": policy["concurrency_policy"],
            "successfulJobsHistoryLimit": policy["history_limit"],
            "failedJobsHistoryLimit": policy["history_limit"],
            "startingDeadlineSeconds": policy.get("starting_deadline_seconds"),
            "suspend": intent.live.suspended or has_ended(policy),
        }

    def settings(self, job: Job) -> Object:
        spec = job.anchor["spec"]
        return {
            "schedule": spec["schedule"],
            "time_zone": spec.get("timeZone"),
            "concurrency_policy": spec.get("concurrencyPolicy"),
            "history_limit": spec.get("successfulJobsHistoryLimit"),
            "end_time": job.record.identity.get("end_time") if job.record else None,
        }

    def companions(self, intent: Intent) -> list[Object]:
        return self.run_backend.companions(intent)

    def listing_labels(self) -> str:
        return f"{KIND_LABEL}={self.kind}"
