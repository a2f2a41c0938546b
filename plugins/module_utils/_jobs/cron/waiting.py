# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A cron has no outcome, so its wait is for one run: the newest in progress, or else the next."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

from ..._errors import KubetrainError
from ..._kube.client import Client
from ..._kube.watch import Watcher
from ..backend import SUSPENDED, Job
from ..wait import HEARTBEAT_SECONDS, Report, WaitOptions, wait_for_jobs
from .backend import CronBackend


def wait_for_run(client: Client, job: Job, options: WaitOptions, progress: Callable[[str], None]) -> Report | None:
    """None where no run is in progress and none will come."""
    began = time.monotonic()
    run = _next_run(client, job, options.timeout, progress)
    if run is None:
        return None
    remaining = options.timeout and max(options.timeout - int(time.monotonic() - began), 1)
    (report,) = wait_for_jobs(client, [run], replace(options, timeout=remaining), progress)
    return report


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
            if job.state.phase == SUSPENDED:
                return None
            upcoming = backend.next_runs(job)
            due = f"Its next is due at {upcoming[0]}." if upcoming else "It has no further tick before its end_time."
            remaining = began + timeout - time.monotonic() if timeout else HEARTBEAT_SECONDS
            if remaining <= 0:
                raise KubetrainError(
                    f"{job} started no run within wait_timeout ({timeout} s). {due} It stays in place."
                )
            progress(f"{job}: waiting for a run. {due}")
            watcher.wait(min(remaining, HEARTBEAT_SECONDS))
