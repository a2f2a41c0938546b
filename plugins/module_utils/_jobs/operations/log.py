# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""`job_log`: shows or follows the log of one pod of a job."""

from __future__ import annotations

from ..._core import values
from ..._core.errors import KubetrainError
from ..._core.task import Operation, Result, Task
from ..._kube.client import Client, connect, ignoring
from ..._kube.connection import CONNECTION_OPTIONS
from ..._programs.common.names import JOB_LABEL
from ..kinds import KINDS
from ..listing import Selection, list_jobs
from ..model.job import Job
from ..observe.logs import job_secrets, last_lines
from ..observe.looking import look_at
from ..observe.one_log import Rank, follow_log
from ..runs.store import list_runs
from ..schedule.status import runs_of


def run(task: Task) -> Result:
    params = task.params
    name, role = values.object_name(params["name"], "name"), (params["role"] or "").strip().lower() or None
    rank = values.whole_number(params["rank"], "rank")
    lines = values.whole_number(params["lines"], "lines", 1, 10_000)
    timeout = values.whole_number(params["wait_timeout"] or 0, "wait_timeout") or None
    with connect(task) as client:
        job = _find(client, name, params["kind"])
        if job is None:
            return _from_record(client, name, role, rank, lines)
        for secret in job_secrets(job):
            task.hide(secret)
        place = Rank.chosen(job, role, rank)
        follows = params["follow"] and not (task.check_mode or job.state.finished)
        if follows:
            job = follow_log(client, job, place, lines, timeout, task.progress)
        seen = look_at(client, job)
        pod = place.pod_in(seen)
        pod_name = pod["metadata"]["name"] if pod else None
        log = client.log_tail(job.namespace, str(pod_name), job.main_container(pod), lines) if pod else None
        kept = job.verdict.logs.get(str(pod_name)) if job.verdict else None
        if log is None and kept is None:
            if job.output and job.state.finished:
                return _from_record(client, job.labels[JOB_LABEL], place.role, place.index, lines, job.run_name)
            task.warn(
                f"{place.role} {place.index} of {job} has no log: it is {seen.state.phase}. {seen.explanation[1]}"
            )
    return _result(pod_name, last_lines(log or kept or "", lines), seen.state.phase, follows)


def _find(client: Client, name: str, kind: str | None) -> Job | None:
    """For a schedule, its latest run."""
    found = list_jobs(client, Selection(client.namespace, [name], kind=KINDS.get(kind or "")))
    if len(found) > 1:
        raise KubetrainError(f"{' and '.join(map(str, found))} have the same name. Say which with kind.")
    runs = [run for job in found for run in (runs_of(client, job) if job.kind.runs else [job])]
    return runs[-1] if runs else None


def _from_record(client: Client, name: str, role: str | None, rank: int, lines: int, run: str | None = None) -> Result:
    runs = []
    with ignoring(403):
        runs = list_runs(client, client.namespace, f"{JOB_LABEL}={name[:63]}")
    runs = [each for each in runs if run in (None, each.run_name)]
    if not runs:
        raise KubetrainError(f"Namespace {client.namespace} has no job {name}, nor a run of it. Check the name.")
    result = runs[-1].without_job().result
    pods = {pod["name"]: pod for pod in result["pods"]}
    for pod, log in result["logs"].items():  # The one that matters most is first.
        place = pods.get(pod, {})
        if (role is None and not rank) or (role in (None, place.get("role")) and place.get("index") == rank):
            return _result(pod, last_lines(log, lines), result["phase"], False)
    raise KubetrainError(f"The pods of {name} are gone, and its record has no log of that one.")


def _result(pod: str | None, log: str, phase: str, followed: bool) -> Result:
    return {"pod": pod, "logs": {pod: log} if pod else {}, "phase": phase, "followed": followed}


OPERATION = Operation(
    argument_spec={
        **CONNECTION_OPTIONS,
        "name": {"type": "str", "required": True},
        "namespace": {"type": "str"},
        "kind": {"type": "str", "choices": list(KINDS)},
        "role": {"type": "str"},
        "rank": {"type": "int", "default": 0},
        "lines": {"type": "int", "default": 100},
        "follow": {"type": "bool", "default": False},
        "wait_timeout": {"type": "int"},
    },
    run=run,
)
