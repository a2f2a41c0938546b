# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""`job_info`: lists jobs of every kind, and waits for many at once."""

from __future__ import annotations

from functools import partial

from ..._core.errors import InputError, KubetrainError
from ..._core.masking import Mask
from ..._core.task import Operation, Result, Task
from ..._kube.client import Client, connect
from ..._kube.connection import CONNECTION_OPTIONS
from ..listing import SELECTION_OPTIONS, Selection, list_entries, list_jobs, observe_everywhere
from ..model.job import Job
from ..model.options import WAIT_OPTIONS
from ..observe.logs import job_secrets, with_logs
from ..observe.status import Observation
from ..observe.wait import Report, WaitOptions, finished_report, wait_for_jobs
from ..schedule.status import describe_schedule, runs_of


def job_info(task: Task) -> Result:
    params, options = task.params, WaitOptions.from_params(task.params)
    if params["all_namespaces"] and params["wait"]:
        raise InputError("wait is for one namespace. Leave out all_namespaces, or loop over the namespaces.")
    waits = params["wait"] and not task.check_mode
    with connect(task) as client:
        client.limit_requests(options.timeout)
        selection = Selection.from_params(params, None if params["all_namespaces"] else client.namespace)
        jobs, names = list_jobs(client, selection), selection.names
        for job in jobs if waits or params["logs"] else []:
            for secret in job_secrets(job):
                task.hide(secret)
        missing = sorted(set(names or []) - {job.name for job in jobs})
        if missing and waits:
            raise KubetrainError(f"Cannot wait for {', '.join(missing)}: no such job in namespace {client.namespace}.")
        # A schedule never finishes, so there is nothing to wait for.
        awaited = [job for job in jobs if waits and not job.kind.runs]
        ends_all = partial(_fails_the_task, params["fail_on"])
        waited = wait_for_jobs(client, awaited, options, task.progress, ends_all) if awaited else []
        reports = {report.seen.job.uid: report for report in waited}
        others = [job for job in jobs if job.uid not in reports]
        lines = options.log_lines * params["logs"]
        for seen in observe_everywhere(client, others):
            reports[seen.job.uid] = finished_report(with_logs(client, seen, lines) if params["logs"] else seen)
        for report in waited:
            if report.failure and not (report.timed_out or report.seen.state.finished):
                task.warn(report.failure)  # Its phase does not tell that the wait has given up on it.
        for warning in (warning for report in reports.values() for warning in report.seen.warnings):
            task.warn(warning)
        if not jobs and names != [] and (waits or params["fail_on"] != "never") and not task.check_mode:
            task.warn(f"No job in namespace {client.namespace} matches, so none was judged. Check the selection.")
        schedules = {job.uid: _schedule(client.within(job.namespace), job, lines) for job in jobs if job.kind.runs}
        history = {"runs": _history(client, selection, lines)} if params["history"] else {}
    return _result([reports[job.uid] for job in jobs], schedules, history, params["fail_on"])


def _fails_the_task(fail_on: str, report: Report) -> bool:
    return fail_on == "any" and bool(report.failure)


def _schedule(client: Client, job: Job, log_lines: int) -> Result:
    return describe_schedule(client, job, runs_of(client, job), log_lines)


def _history(client: Client, selection: Selection, log_lines: int) -> list[Result]:
    entries = list_entries(client, selection, log_lines)
    kept = ((entry.run, entry.result["output"]) for entry in entries if entry.run and not entry.run.is_pruned)
    return [{**run.as_history(log_lines), "output": output} for run, output in kept]


def _described(seen: Observation) -> Result:
    """A trainer may report its settings among its outputs."""
    result = seen.as_result()
    outputs = result["outputs"] and Mask(job_secrets(seen.job)).result(result["outputs"], "outputs")
    return {**result, "outputs": outputs}


def _result(reports: list[Report], schedules: dict[str, Result], history: Result, fail_on: str) -> Result:
    jobs = [{**_described(report.seen), **schedules.get(report.seen.job.uid, {})} for report in reports]
    late = [report for report in reports if report.timed_out]
    failed = [report for report in reports if report.failure and not report.timed_out]
    fails = fail_on == "any" or (fail_on == "all" and len(failed) == len(reports))
    blamed = [*(failed if fails else []), *late]
    if blamed:
        more = f"\n{len(blamed) - 5} more are in the result." if len(blamed) > 5 else ""
        raise KubetrainError("\n".join(report.message() for report in blamed[:5]) + more, jobs=jobs, **history)
    return {"jobs": jobs, **history}


OPERATION = Operation(
    argument_spec={
        **CONNECTION_OPTIONS,
        **WAIT_OPTIONS,
        **SELECTION_OPTIONS,
        "all_namespaces": {"type": "bool", "default": False},
        "history": {"type": "bool", "default": False},
        "logs": {"type": "bool", "default": False},
        "fail_on": {"type": "str", "choices": ["never", "any", "all"], "default": "never"},
    },
    run=job_info,
)
