# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A job module's whole run, given its kind and how it reads its intent: converge, wait, report."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from .._errors import ApiError, KubetrainError
from .._kube.client import Client, connect
from .._kube.resources import Object
from .._programs.supervisor import RECORDED_PODS, evidence
from .._secrets import masked, secrets_in
from .._task import Result, Task
from .._text import printable
from .._yaml import as_yaml
from .backend import FAILED, Job, JobKind
from .converge import Outcome, converge, converge_absent
from .intent import Intent, job_name
from .names import VERDICT_ANNOTATION
from .plan import shown
from .pods import list_pods
from .status import Observation
from .wait import Report, WaitOptions, wait_for_jobs

_RECORDED_LOG = 4000


def run_job_task(task: Task, kind: JobKind, read_intent: Callable[[Client], Intent]) -> Result:
    options = WaitOptions.from_params(task.params)
    with connect(task) as client:
        if task.params["state"] == "absent":
            return {**changes(task, converge_absent(task, client, kind, job_name(task.params))), "job": None}
        intent = read_intent(client)
        outcome = converge(task, client, kind, intent)
        result = changes(task, outcome)
        try:
            report = _observe(task, client, intent, outcome, options)
        except KubetrainError as error:
            raise KubetrainError(f"{error} The job itself is not affected.", **result) from None
        result["job"] = report.seen.as_result()
        if report.failure:
            again = "\nTo train again, change the job or set rerun: failed." * (report.seen.state.phase == FAILED)
            raise KubetrainError(report.message() + again, **result)
        return result


def changes(task: Task, outcome: Outcome) -> Result:
    result: Result = {"changed": outcome.action != "none", "action": outcome.action}
    if task.diff_mode and result["changed"]:
        before, after = (_as_shown(job) for job in (outcome.before, outcome.job))
        if outcome.restored:
            after["written"] = outcome.restored
        if before == after:
            after["run"] = "a new one" if outcome.action == "replaced" else "brought back in line"
        header = str(outcome.job or outcome.before)
        texts = [printable(as_yaml(side)) if side else "" for side in (before, after)]
        result["diff"] = {"before_header": header, "after_header": header, "before": texts[0], "after": texts[1]}
    return result


def _as_shown(job: Job | None) -> Object:
    if job is None:
        return {}
    return shown(job.record.identity, job.record.live) if job.record else {"made_by": "someone else"}


def _observe(task: Task, client: Client, intent: Intent, outcome: Outcome, options: WaitOptions) -> Report:
    job = outcome.job
    assert job is not None
    if job.state.phase == FAILED or (task.params["wait"] and (job.state.finished or not task.check_mode)):
        options = replace(options, until="suspended") if intent.live.suspended else options
        if not job.state.finished:
            job = job.backend.await_changes(client, intent, job, options.timeout, task.progress)
        (report,) = wait_for_jobs(client, [job], options, task.progress)
        if not job.state.finished:
            _keep_evidence(client, intent, report.seen)
        return report
    is_new = outcome.action in ("created", "replaced")
    return Report(Observation(job, [] if is_new else list_pods(client, [job])[job.uid]))


def _keep_evidence(client: Client, intent: Intent, seen: Observation) -> None:
    """Where an ending deletes its pods, records what the wait saw, so that later runs report the same."""
    pods = [pod for pod in (*(problem.pod for problem in seen.problems), seen.deciding_pod) if pod]
    lasting = {pod["metadata"]["uid"] for pod in seen.present if "deletionTimestamp" not in pod["metadata"]}
    at_risk = seen.job.backend.loses_logs or any(pod["metadata"]["uid"] not in lasting for pod in pods)
    if not seen.state.finished or seen.verdict or not pods or not at_risk:
        return
    kept = {pod["metadata"]["name"]: evidence(pod) for pod in pods[:RECORDED_PODS]}
    verdict = {
        "version": 1,
        "phase": seen.state.phase,
        "reason": seen.state.reason,
        "message": seen.state.message,
        "time": seen.state.completion_time,
        "pods": list(kept.values()),
        "logs": {name: log for name, log in seen.logs.items() if name in kept},
    }
    verdict = masked(verdict, set(secrets_in(intent.identity)))
    verdict["logs"] = {name: log[-_RECORDED_LOG:] for name, log in verdict["logs"].items()}
    patch = {"metadata": {"uid": seen.job.uid, "annotations": {VERDICT_ANNOTATION: json.dumps(verdict)}}}
    with suppress(ApiError):  # The job may be gone, and the result does not depend on this.
        client.patch(seen.job.backend.resource, seen.job.namespace, seen.job.name, patch)
