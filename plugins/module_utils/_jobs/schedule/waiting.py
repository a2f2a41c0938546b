# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A schedule has no outcome, so its wait is for one run: the newest in progress, or else the next."""

from __future__ import annotations

import time
from dataclasses import replace

from ..._core.errors import KubetrainError
from ..._core.task import Progress
from ..._kube.client import Client
from ..._kube.resources import dig
from ..._kube.watch import Watcher
from ..model.job import Job
from ..model.state import SUSPENDED
from ..observe.status import Observation
from ..observe.wait import Report, WaitOptions, wait_for_jobs
from .backend import is_overdue, scheduler_of
from .expressions import read_schedule
from .status import next_runs


def wait_for_run(client: Client, job: Job, options: WaitOptions, progress: Progress) -> Report | None:
    """None where no run is in progress and none will come."""
    began = time.monotonic()
    run = _next_run(client, job, options, progress)
    if run is None:
        return None
    (report,) = wait_for_jobs(client, [run], options.after(time.monotonic() - began), progress)
    return report


def _is_due(job: Job) -> bool:
    timing = scheduler_of(job).timing(job)
    return is_overdue(job, read_schedule(timing.schedule, timing.time_zone), timing.starting_deadline_seconds)


def _next_run(client: Client, job: Job, options: WaitOptions, progress: Progress) -> Job | None:
    scheduler, timeout = scheduler_of(job), options.timeout
    with client.waiting(timeout), Watcher(client) as watcher:
        schedules = watcher.view(scheduler.resource, job.namespace, fields=f"metadata.name={job.name}")
        view = watcher.view(scheduler.run_backend.resource, job.namespace, scheduler.run_selector(job))
        past = {run.uid for run in scheduler.own_runs(job, view.items) if run.state.finished or run.being_deleted}
        for _waited in watcher.looks(timeout):
            every_run = scheduler.own_runs(job, view.items)
            for run in every_run:  # Until Kubernetes has ended a run that has its verdict, it may start no other.
                options.nudge(Observation(run))
            if runs := [run for run in every_run if run.uid not in past]:
                return runs[-1]
            anchor = schedules.by_uid(job.uid)
            if anchor is None:
                raise KubetrainError(f"{job} was deleted while the task waited for a run.")
            job = replace(job, anchor=anchor)
            upcoming = next_runs(job)
            exhausted = upcoming == [] and not dig(anchor, "status", "active")
            if job.state.phase == SUSPENDED or (exhausted and not _is_due(job)):
                return None
            due = f"Its next is due at {upcoming[0]}." if upcoming else "Its last is due now."
            progress(f"{job}: waiting for a run. {due}")
    raise KubetrainError(f"{job} started no run within wait_timeout ({timeout} s). {due} It stays in place.")
