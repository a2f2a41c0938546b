# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""`etjob_scale`: sets the size of an elastic job that exists, and nothing else about it."""

from __future__ import annotations

import json
from dataclasses import replace

from ..._errors import ApiError, KubetrainError
from ..._kube.client import Client, connect
from ..._kube.connection import CONNECTION_OPTIONS
from ..._task import Operation, Result, Task
from ..backend import SUSPENDED, Job
from ..intent import job_name
from ..lookup import find_job
from ..names import LIVE_ANNOTATION
from ..options import WAIT_OPTIONS
from ..pods import list_pods
from ..record import read_annotation, require_known_format
from ..status import Observation
from ..wait import Report, WaitOptions, finished_report, wait_for_jobs
from . import scalers
from .backend import ElasticBackend
from .intent import KIND, WORKER
from .kind import ETJOB


def etjob_scale(task: Task) -> Result:
    workers = task.params["workers"]
    options = WaitOptions.from_params({**task.params, "wait_for": "running", "start_timeout": None})
    with connect(task) as client:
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
    for _attempt in range(scalers.ATTEMPTS):
        job = _resizable_job(task, client)
        before = _backend(job).size(job)
        try:
            if job.backend is ETJOB.operator:
                changed |= scalers.resize(client, job, workers, task.check_mode)
                job = find_job(client, ETJOB, job.name, "operator") or job
            else:
                changed |= before != workers
            return before, _record_size(client, job, workers, task.check_mode), changed
        except scalers.BusyError:
            if not task.params["wait"]:
                raise
            if task.check_mode:
                return before, job, True
            scalers.await_turn(client, job, options.timeout, task.progress)
        except ApiError as error:
            if error.status != 409:
                raise
    raise KubetrainError(f"{job} keeps being changed by others. Try again.", changed=changed)


def _resizable_job(task: Task, client: Client) -> Job:
    name = job_name(task.params)
    job = find_job(client, ETJOB, name)
    if job is None or job.being_deleted:
        raise KubetrainError(
            f"{KIND} {client.namespace}/{name} does not exist. Check the name, or create it with etjob."
        )
    if not job.is_ours and job.backend is ETJOB.native:
        raise KubetrainError(
            f"Job {job.namespace}/{name} was not made by etjob, so it cannot be resized. Check the name."
        )
    if not job.is_ours and not task.params["force"]:
        raise KubetrainError(
            f"{job} was made outside this collection and was left alone. Set force: true to resize it."
        )
    require_known_format(job.anchor)
    if job.state.finished:
        raise KubetrainError(
            f"{job} has finished ({job.state.phase}), so there is nothing to resize. etjob's rerun trains again."
        )
    _backend(job).limits(job).require(task.params["workers"], str(job))
    return job


def _record_size(client: Client, job: Job, workers: int, check_mode: bool) -> Job:
    """On the native backend this write is the resize: the supervisor follows the record."""
    if job.record is None or job.record.live.replicas.get(WORKER) == workers:
        return job
    live = {**(read_annotation(job.anchor, LIVE_ANNOTATION) or {}), "replicas": {WORKER: workers}}
    version = job.anchor["metadata"]["resourceVersion"]
    patch = {"metadata": {"resourceVersion": version, "annotations": {LIVE_ANNOTATION: json.dumps(live)}}}
    return replace(job, anchor=client.patch(job.backend.resource, job.namespace, job.name, patch, dry_run=check_mode))


def _observe(task: Task, client: Client, job: Job, options: WaitOptions) -> Report:
    workers = task.params["workers"]
    if task.check_mode or not task.params["wait"] or job.state.phase == SUSPENDED:
        return Report(Observation(job, list_pods(client, [job])[job.uid]))
    if job.backend is ETJOB.operator:
        job = scalers.await_size(client, job, workers, options.timeout, task.progress)
        report = finished_report(Observation(job, list_pods(client, [job])[job.uid]))
    else:
        (report,) = wait_for_jobs(client, [job], options, task.progress)
    size = _backend(job).size(report.seen.job)
    if size != workers and not report.failure and not report.seen.state.finished:
        return replace(report, failure=f"{job} was resized to {size} workers by someone else while the task waited.")
    return report


def _backend(job: Job) -> ElasticBackend:
    assert isinstance(job.backend, ElasticBackend)
    return job.backend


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
