# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where the module of a schedule differs from that of a job: its advice, and what it waits for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..._core.errors import KubetrainError
from ..._core.task import Result, Task
from ..._kube.client import Client
from ..model.intent import Intent
from ..model.job import Job
from ..model.state import SUSPENDED
from ..observe.status import Observation
from ..observe.wait import WaitOptions
from ..reconcile.nudging import Nudger
from ..schedule.status import describe_schedule, runs_of
from ..schedule.timing import has_ended
from ..schedule.waiting import wait_for_run
from .report import recorded_result


def schedule_advice(intent: Intent[Any]) -> Iterator[str]:
    if intent.timing and has_ended(intent.timing):
        yield f"The end_time of {intent.name}, {intent.timing.end_time}, has passed, so it starts no runs."
    if intent.timing and intent.rerun_policy.rerun != "never":
        yield "rerun does not apply to a cron, which trains at every tick. For retries, set backoff_limit."


def report_schedule(task: Task, client: Client, job: Job, options: WaitOptions) -> Result:
    report, options = None, options if task.check_mode else replace(options, nudge=Nudger(client))
    if task.params["wait"] and not task.check_mode:
        report = wait_for_run(client, job, options, task.progress)
        job = replace(job, anchor=client.get(job.backend.resource, job.namespace, job.name) or job.anchor)
    runs = runs_of(client, job)
    for run in runs:
        options.nudge(Observation(run))
    result = {"job": {**Observation(job).as_result(), **describe_schedule(client, job, runs, 0)}}
    if result["job"]["next_runs"] == [] and job.state.phase != SUSPENDED:
        task.warn(f"{job} has no further tick before its end_time.")
    if report:
        for warning in report.seen.warnings:
            task.warn(warning)
        result["run"] = recorded_result(task, client, report.seen)
        if report.failure:
            raise KubetrainError(f"{report.message()}\nThe schedule of {job} goes on.", **result)
    return result
