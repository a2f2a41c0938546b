# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a job's task does once the job is in place: it waits if it is asked to, and reports."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial
from typing import Any

from ..._core.errors import KubetrainError
from ..._core.secrets import secrets_in
from ..._core.task import Result, Task
from ..._kube.client import Client
from ..._programs.common.verdict import INTERRUPTED, UNCONFIRMED
from ..model.intent import Intent
from ..model.state import FAILED
from ..observe.logs import job_secrets
from ..observe.looking import observe
from ..observe.status import Observation
from ..observe.volumes import with_claims
from ..observe.wait import Report, WaitOptions, wait_for_jobs
from ..reconcile.account import forget_refusals, has_own_account, is_without_account
from ..reconcile.converge import Converged, Converger
from ..reconcile.ending import conclude
from ..reconcile.giving_back import free_gpus
from ..reconcile.nudging import Nudger
from ..reconcile.plan import Action
from ..reconcile.quota import never_fits
from ..reconcile.removal import force_delete_stranded
from ..runs.run import Run
from ..runs.store import find_run, record_run


def report_job(
    task: Task, converger: Converger, intent: Intent[Any] | None, outcome: Converged, options: WaitOptions
) -> Result:
    """Without an `intent`, the job was suspended by name."""
    assert outcome.job is not None
    for secret in job_secrets(outcome.job) if intent is None else ():
        task.hide(secret)
    report, done = _follow(task, converger, intent, outcome, options)
    for warning in report.seen.warnings:
        task.warn(warning)
    result: Result = {"job": recorded_result(task, converger.client, report.seen)}
    if done and outcome.action is Action.NONE:
        result |= {"changed": True, "action": done.value}
    if report.obstacle and intent:
        said, freed = free_gpus(converger, intent, report.seen, report.obstacle)
        report = replace(report, failure=f"{report.failure}{said}")
        if freed:
            result |= {"changed": True, **({"action": Action.PATCHED.value} if outcome.action is Action.NONE else {})}
    # Whoever only stops a job is not asking how it went.
    if report.failure and (intent or not report.seen.state.finished):
        raise KubetrainError(report.message() + _way_on(result["job"], report.seen.state.reason), **result)
    return result


def report_recalled(run: Run, options: WaitOptions) -> Result:
    """For a task that an earlier run answers."""
    job = run.with_lines(options.log_lines)
    if run.succeeded:
        return {"job": job}
    log = next((f"\nLast lines of {pod}:\n{text.rstrip()}" for pod, text in job["logs"].items() if text.strip()), "")
    failure = f"{job['kind']} {job['namespace']}/{job['name']} failed in its run {run.run_name}: {job['message']}"
    raise KubetrainError(failure + log + _way_on(job, job["reason"]), job=job)


def recorded_result(task: Task, client: Client, seen: Observation) -> Result:
    """The job's result. With `output`, its run is recorded on the way."""
    job, result = seen.job, seen.as_result()
    if not (job.output and job.uid and job.run_name):
        return result
    try:
        run = find_run(client, job) if task.check_mode else record_run(client, seen)
    except KubetrainError as error:
        task.warn(f"The run of {job} is not recorded yet. Run the task again before the job is deleted. {error}")
        return result
    return run.completing(result) if run else result


def _way_on(job: Result, reason: str) -> str:
    if job["phase"] != FAILED:
        return ""
    if reason in (INTERRUPTED, UNCONFIRMED):
        return "\nTo carry the run on, set rerun: resume."
    if job["output"]:
        return "\nIt resumes in its folder with other resources or rerun: failed, and starts anew with rerun: always."
    return "\nIt resumes with other resources or rerun: resume, and starts anew with another recipe or rerun: failed."


def _follow(
    task: Task, converger: Converger, intent: Intent[Any] | None, outcome: Converged, options: WaitOptions
) -> tuple[Report, Action | None]:
    """Observes the run through its interruptions. Returns the last report, and what it did on the way."""
    began, whole, done, has_asked_again = time.monotonic(), options, None, False
    while True:
        try:
            report = _observe(task, converger.client, intent, outcome, options)
        except KubetrainError as error:
            raise KubetrainError(f"{error} The job itself is not affected.") from None
        seen, lacks_account = report.seen, is_without_account(report)
        conclude(converger, seen, set(secrets_in(intent.identity)) if intent else ())
        goes_on = intent and (lacks_account or (intent.resumes and seen.is_resumable))
        if not (intent and goes_on) or intent.live.suspended or task.check_mode:
            return report, done
        task.progress(f"{seen.job}: {seen.explanation[1]}{' Resuming.' * (not lacks_account)}")
        outcome = converger.resumed(intent)
        # Another job's task may have put the shared account back since this supervisor was refused.
        asks_again = lacks_account and (outcome.restored or not (has_asked_again or has_own_account(intent)))
        if outcome.job is None or (outcome.job.uid == seen.job.uid and not asks_again):
            return report, done
        if asks_again:
            has_asked_again = True
            forget_refusals(converger.client, outcome.job)
        done = outcome.action if outcome.action in (Action.RESUMED, Action.PATCHED) else done
        options = whole.after(time.monotonic() - began)


def _observe(
    task: Task, client: Client, intent: Intent[Any] | None, outcome: Converged, options: WaitOptions
) -> Report:
    job = outcome.job
    assert job is not None
    options = (
        options
        if task.check_mode
        else replace(options, force_delete=partial(force_delete_stranded, client), nudge=Nudger(client))
    )
    options = replace(options, never_fits=partial(never_fits, client, intent)) if intent else options
    if not (job.state.phase == FAILED or (task.params["wait"] and (job.state.finished or not task.check_mode))):
        is_new = outcome.action in (Action.CREATED, Action.REPLACED, Action.RESUMED)
        seen = Observation(job) if is_new else observe(client, [job])[job.uid]
        if seen.state.phase != FAILED:
            options.nudge(seen)
            return Report(with_claims(client, seen, {}))
    if intent and not job.state.finished:
        workload = job.kind.framework.workload(intent)
        job = job.backend.adjuster.settle(client, workload, job, options.timeout, task.progress)
    options = replace(options, until="suspended") if task.params["state"] == "suspended" else options
    (report,) = wait_for_jobs(client, [job], options, task.progress)
    return report
