# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The cron_tfjob module."""

from __future__ import annotations

from dataclasses import replace

from ..._errors import KubetrainError
from ..._kube.client import Client, connect
from ..._task import Operation, Result, Task
from ..backend import SUSPENDED, Job, JobKind
from ..converge import Outcome, converge, converge_absent
from ..intent import Intent, job_name
from ..job_task import changes
from ..lookup import find_job, requested_backend
from ..options import locate_job_files
from ..status import Observation
from ..tfjob.definition import definition_secrets, with_definition
from ..tfjob.intent import TFJOB_RULES, tfjob_advice
from ..wait import WaitOptions
from .editing import guard_catch_up, remove_unused_files
from .end_timer import converge_timer
from .intent import CRON_OPTIONS, cron_intent, has_ended
from .native import NativeCron
from .operator import OperatorCron
from .waiting import wait_for_run

CRON_TFJOB = JobKind(NativeCron(), OperatorCron())


def cron_tfjob(task: Task) -> Result:
    task = replace(task, params=with_definition(task))
    options = WaitOptions.from_params(task.params)
    with connect(task) as client:
        if task.params["state"] == "absent":
            return {**changes(task, converge_absent(task, client, CRON_TFJOB, job_name(task.params))), "job": None}
        intent = cron_intent(task.params, client.namespace)
        _advise(task, intent)
        outcome = _converge(task, client, intent)
        assert outcome.job is not None
        result = changes(task, outcome)
        try:
            return {**result, **_observe(task, client, outcome.job, options)}
        except KubetrainError as error:
            raise KubetrainError(str(error), **result, **error.details) from None


def _advise(task: Task, intent: Intent) -> None:
    for warning in tfjob_advice(intent):
        task.warn(warning)
    if has_ended(intent.policy):
        task.warn(f"The end_time of {intent.name}, {intent.policy['end_time']}, has passed, so it starts no runs.")
    if task.params["rerun"] != "never":
        task.warn("rerun does not apply to a cron, which trains at every tick. For retries, set backoff_limit.")


def _converge(task: Task, client: Client, intent: Intent) -> Outcome:
    existing = find_job(client, CRON_TFJOB, intent.name, requested_backend(task.params))
    if existing and existing.is_ours and not existing.being_deleted:
        guard_catch_up(task, intent, existing)
    outcome = converge(task, client, CRON_TFJOB, intent)
    assert outcome.job is not None
    if outcome.action == "patched" and outcome.before and not task.check_mode:
        remove_unused_files(client, outcome.before, outcome.job)
    if outcome.job.backend is CRON_TFJOB.native:
        written = converge_timer(client, intent, outcome.job, task.check_mode, task.warn)
        if written and outcome.action == "none":
            return replace(outcome, action="patched", restored=written)
    return outcome


def _observe(task: Task, client: Client, job: Job, options: WaitOptions) -> Result:
    report = None
    if task.params["wait"] and not task.check_mode:
        report = wait_for_run(client, job, options, task.progress)
        job = replace(job, anchor=client.get(job.backend.resource, job.namespace, job.name) or job.anchor)
    result = {"job": {**Observation(job).as_result(), **job.backend.describe_runs(client, job, 0)}}
    if result["job"]["next_runs"] == [] and job.state.phase != SUSPENDED:
        task.warn(f"{job} has no further tick before its end_time.")
    if report:
        result["run"] = report.seen.as_result()
        if report.failure:
            raise KubetrainError(f"{report.message()}\nThe schedule of {job} goes on.", **result)
    return result


OPERATION = Operation(CRON_OPTIONS, cron_tfjob, TFJOB_RULES, definition_secrets, locate_job_files)
