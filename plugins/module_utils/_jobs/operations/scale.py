# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""`etjob_scale`: sets the size of an elastic job that exists, and nothing else about it."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace

from ..._core.errors import KubetrainError
from ..._core.task import Operation, Params, Result, Task
from ..._kube.client import Client, connect
from ..._kube.connection import CONNECTION_OPTIONS
from ..._programs.common.names import LIVE_ANNOTATION
from ..backends.elastic_operator import scalers
from ..frameworks.horovod.framework import worker_limits
from ..frameworks.horovod.options import WORKER
from ..kinds import KINDS
from ..model.backend import Adjustment
from ..model.job import Job
from ..model.options import WAIT_OPTIONS
from ..model.reading import job_name
from ..model.record import read_annotation, require_known_format
from ..model.state import SUSPENDED
from ..model.writes import PatchAnchor, Write
from ..observe.looking import observe
from ..observe.wait import Report, WaitOptions, finished_report, wait_for_jobs
from ..reconcile.apply import Application, LostRaceError
from ..reconcile.converge import ATTEMPTS
from ..reconcile.dry_run import try_plan
from ..reconcile.lookup import find_job
from ..reconcile.nudging import Nudger
from ..reconcile.plan import Action, Plan

KIND = KINDS["etjob"]


def etjob_scale(task: Task) -> Result:
    workers = task.params["workers"]
    options = WaitOptions.from_params({**task.params, "wait_for": "running", "start_timeout": None})
    with connect(task) as client:
        client.limit_requests(options.timeout)
        before, job, changed = _converge(task, client, options)
        result: Result = {"changed": changed, "action": "patched" if changed else "none", "previous_workers": before}
        if changed and task.diff_mode:
            sizes = {"before": f"workers: {before}\n", "after": f"workers: {workers}\n"}
            result["diff"] = {"before_header": str(job), "after_header": str(job), **sizes}
        try:
            report = _observe(task, client, job, options)
        except KubetrainError as error:
            raise KubetrainError(str(error), **result) from None
        result["job"] = report.seen.as_result()
        if report.failure:
            raise KubetrainError(report.message(), **result)
        return result


def _converge(task: Task, client: Client, options: WaitOptions) -> tuple[int, Job, bool]:
    """The size before, the job after, and whether anything had to change."""
    workers, changed = task.params["workers"], False
    for _attempt in range(ATTEMPTS):
        job = _resizable_job(client, task.params)
        before, request = _size(job), Adjustment()
        try:
            if _has_operator(job):
                reading = scalers.read(client, job, workers)
                job, request = reading.job, scalers.plan(reading, workers)
        except scalers.BusyError:
            if not task.params["wait"]:
                raise
            if task.check_mode:
                return before, job, True
            scalers.await_turn(client, job, options.timeout, task.progress)
            continue
        claim = [PatchAnchor(request.patch, exact=True)] if request.patch else []
        plan = Plan.for_job(job, Action.PATCHED, [*claim, *request.writes, *_recording_size(job, workers)])
        # With an operator, the record only follows what a request has changed.
        resizing = request.writes if _has_operator(job) else plan.writes
        application = Application(client, plan, None, task.progress)
        with suppress(LostRaceError):
            _plan, predicted = try_plan(client, plan, task.check_mode)
            if task.check_mode:
                return before, predicted or job, bool(resizing)
            try:
                application.run()
            finally:
                changed |= any(write in resizing for write in application.made)
            return before, application.job or job, changed
    raise KubetrainError(f"{job} keeps being changed by others. Try again.", changed=changed)


def _resizable_job(client: Client, params: Params) -> Job:
    name = job_name(params)
    job = find_job(client, KIND, name)
    if job is None or job.being_deleted:
        raise KubetrainError(
            f"etjob {client.namespace}/{name} does not exist. Check the name, or create it with etjob."
        )
    if not job.is_ours and not _has_operator(job):
        raise KubetrainError(
            f"Job {job.namespace}/{name} was not made by etjob, so it cannot be resized. Check the name."
        )
    if not job.is_ours and not params["force"]:
        raise KubetrainError(
            f"{job} was made outside this collection and was left alone. Set force: true to resize it."
        )
    require_known_format(job.anchor)
    if job.state.finished:
        raise KubetrainError(
            f"{job} has finished ({job.state.phase}), so there is nothing to resize. etjob's rerun trains again."
        )
    worker_limits(job.sizes, job.record).require(params["workers"], "workers", str(job))
    return job


def _recording_size(job: Job, workers: int) -> list[Write]:
    """On the native backend this write is the resize: the supervisor follows the record."""
    if job.record is None or job.record.live.replicas.get(WORKER) == workers:
        return []
    live = {**(read_annotation(job.anchor, LIVE_ANNOTATION) or {}), "replicas": {WORKER: workers}}
    return [PatchAnchor({"metadata": {"annotations": {LIVE_ANNOTATION: json.dumps(live)}}}, exact=True)]


def _observe(task: Task, client: Client, job: Job, options: WaitOptions) -> Report:
    workers = task.params["workers"]
    if task.check_mode or not task.params["wait"] or job.state.phase == SUSPENDED:
        return Report(observe(client, [job])[job.uid])
    if _has_operator(job):
        job = scalers.await_size(client, job, workers, options.timeout, task.progress)
        report = finished_report(observe(client, [job])[job.uid])
    else:
        (report,) = wait_for_jobs(client, [job], replace(options, nudge=Nudger(client)), task.progress)
    size = _size(report.seen.job)
    if size != workers and not report.failure and not report.seen.state.finished:
        return replace(report, failure=f"{job} was resized to {size} workers by someone else while the task waited.")
    return report


def _has_operator(job: Job) -> bool:
    return job.backend.resource is scalers.TRAINING_JOB


def _size(job: Job) -> int:
    return job.sizes[WORKER].replicas


OPERATION = Operation(
    argument_spec={
        **CONNECTION_OPTIONS,
        **{option: WAIT_OPTIONS[option] for option in ("wait", "wait_timeout", "log_lines")},
        "name": {"type": "str", "required": True},
        "namespace": {"type": "str"},
        "workers": {"type": "int", "required": True},
        "force": {"type": "bool", "default": False},
    },
    run=etjob_scale,
)
