# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A schedule as a KubeDL Cron that holds another operator's job."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ..._core.errors import InputError
from ..._kube.client import Client
from ..._kube.resources import Object, Resource, dig, without_empty
from ..backends.operators import arena_labels, with_default_labels
from ..model.backend import Backend, Fit, Rendered
from ..model.intent import Intent, Timing
from ..model.job import Job, JobKind
from ..model.record import anchor_metadata
from ..model.workload import Workload
from .backend import Scheduler
from .editing import Editor
from .timing import kept_by_controller, timing_of

CRON = Resource("apps.kubedl.io/v1alpha1", "Cron", "crons")
#: On a run and its pods, this is how Arena finds the one from the other.
_MADE_BY_CRON = {"createdBy": "Cron"}


class CronOperator(Scheduler):
    resource = CRON
    adjuster = Editor()
    template_path = ("template", "workload")
    run_label = "kubedl.io/cron-name"
    keeps_end_time = True

    def __init__(self, run_kind: JobKind, run_backend: Backend) -> None:
        super().__init__(run_kind, run_backend)
        self.needs = (CRON, *run_backend.needs)

    def as_installed(self, client: Client) -> CronOperator:
        return CronOperator(self.run_kind, self.run_backend.as_installed(client))

    def is_of_its_kind(self, anchor: Object) -> bool:
        template = dig(anchor, "spec", "template") or {}
        return (dig(template, "workload", "kind") or template.get("kind")) == self.run_backend.resource.kind

    def review(self, workload: Workload) -> Iterator[str]:
        if timing_of(workload.intent).starting_deadline_seconds is not None:
            raise InputError(
                "The cron operator cannot honour starting_deadline_seconds. Remove it, or use backend: native."
            )
        yield from super().review(workload)

    def render(self, workload: Workload, fit: Fit) -> Rendered:
        intent = workload.intent
        # It has no name: with one of its own it would run once only.
        run = self.render_run(workload, lambda role, pod: fit(role, with_default_labels(pod, _MADE_BY_CRON))).anchor
        run = with_default_labels(run, _MADE_BY_CRON)
        # One controller reads the type here, another in the workload.
        template = {"apiVersion": run["apiVersion"], "kind": run["kind"], "workload": run}
        spec = {**without_empty(self.timing_fields(intent)), "template": template}
        metadata = anchor_metadata(intent, workload.placement, arena_labels(self.run_kind.name, intent.name))
        return Rendered(CRON.manifest(metadata, spec=spec), unchecked_run=run)

    def timing_fields(self, intent: Intent[Any]) -> Object:
        timing = timing_of(intent)
        return {
            "schedule": (f"CRON_TZ={timing.time_zone} " if timing.time_zone else "") + timing.schedule,
            "concurrencyPolicy": timing.concurrency_policy,
            "historyLimit": kept_by_controller(intent),
            "deadline": timing.end_time,
            "suspend": intent.live.suspended,
        }

    def timing(self, job: Job) -> Timing:
        spec = job.anchor["spec"]
        zoned = re.fullmatch(r"(?:CRON_)?TZ=(\S+) +(.*)", spec["schedule"])
        return Timing(
            schedule=zoned[2] if zoned else spec["schedule"],
            time_zone=zoned[1] if zoned else None,
            concurrency_policy=spec.get("concurrencyPolicy", "Allow"),
            history_limit=spec.get("historyLimit"),
            end_time=spec.get("deadline"),
        )
