# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A cron has no outcome, so its wait is for one run: the newest in progress, or else the next."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

from ..._errors import KubetrainError
from ..._kube.client import Client
from ..._kube.resources import dig
from ..._kube.watch import Watcher
from ..backend import SUSPENDED, Job
from ..wait import HEARTBEAT_SECONDS, Report, WaitOptions, wait_for_jobs
from .backend import CronBackend, is_overdue
from .schedule import read_schedule


def wait_for_run(client: Client, job: Job, options: WaitOptions, progress: Callable[[str], None]) -> Report | None:
    """None where no run is in progress and none will come."""
    began = time.monotonic()
    run = _next_run(client, job, options.timeout, progress)
    if run is None:
        return None
    remaining = options.timeout and max(options.timeout - int(time.monotonic() - began), 1)
    (report,) = wait_for_jobs(client, [run], replace(options, timeout=remaining), progress)
    return report


def _is_due(job: Job) -> bool:
    assert isinstance(job.backend, CronBackend)
    settings = job.backend.settings(job)
    schedule = read_schedule(settings["schedule"], settings["time_zone"])
    return is_overdue(job, schedule, job.anchor["spec"].get("startingDeadlineSeconds"))


def _next_run(client: Client, job: Job, timeout: int | None, progress: Callable[[str], None]) -> Job | None:
    backend, began = job.backend, time.monotonic()
    assert isinstance(backend, CronBackend)
    with Watcher(client) as watcher:
        crons = watcher.view(backend.resource, job.namespace, fields=f"metadata.name={job.name}")
        view = watcher.view(backend.run_backend.resource, job.namespace, backend.run_selector(job))
        past = {run.uid for run in backend.own_runs(job, view.items) if run.state.finished or run.being_deleted}
        while True:
            runs = [run for run in backend.own_runs(job, view.items) if run.uid not in past]
            if runs:
                return runs[-1]
            anchor = crons.by_uid(job.uid)
            if anchor is None:
                raise KubetrainError(f"{job} was deleted while the task waited for a run.")
            job = Job(backend, anchor)
            upcoming = backend.next_runs(job)
            if job.state.phase == SUSPENDED or (
                upcoming == [] and not dig(anchor, "status", "active") and not _is_due(job)
            ):
                return None
            due = f"Its next is due at {upcoming[0]}." if upcoming else "Its last is due now."
            remaining = began + timeout - time.monotonic() if timeout else HEARTBEAT_SECONDS
            if remaining <= 0:
                raise KubetrainError(
                    f"{job} started no run within wait_timeout ({timeout} s). {due} It stays in place."
                )
            progress(f"{job}: waiting for a run. {due}")
            watcher.wait(min(remaining, HEARTBEAT_SECONDS))
