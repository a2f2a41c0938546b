# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The module of any kind of job: its options, and its whole run. Converge, wait, report."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from ..._core.errors import KubetrainError
from ..._core.secrets import secrets_in
from ..._core.task import Operation, Result, Task
from ..._kube.client import connect
from ..._kube.connection import CONNECTION_OPTIONS
from ..._kube.namespaces import NAMESPACE_OPTIONS
from ..importers.definition import definition_secrets, has_definition, load_documents
from ..kinds import KINDS
from ..model.intent import Intent
from ..model.job import JobKind
from ..model.options import DEFINITION_OPTIONS, JOB_OPTIONS, QUEUE_OPTIONS, WAIT_OPTIONS, locate_job_files
from ..model.reading import job_name, read_intent
from ..observe.wait import WaitOptions
from ..reconcile.advice import advice
from ..reconcile.converge import Converged, Converger
from ..reconcile.lookup import AUTO, BACKEND_NAMES, find_job, requested_backend
from ..reconcile.quota import unless_over_quota
from ..schedule.recording import record_ticks
from ..schedule.timing import SCHEDULE_OPTIONS, read_timing
from .changes import describe_changes
from .report import report_job, report_recalled
from .schedule import report_schedule, schedule_advice

_NAMING_OPTIONS = ("name", "namespace", "state", "backend", "replace", "rerun", "force", "formerly")


def job_operation(name: str) -> Operation:
    kind = KINDS[name]
    backends = {AUTO, *(backend.name for backend in kind.backends)}
    options = {
        **CONNECTION_OPTIONS,
        **JOB_OPTIONS,
        **NAMESPACE_OPTIONS,
        "backend": {"type": "str", "choices": [name for name in BACKEND_NAMES if name in backends]},
        **(QUEUE_OPTIONS if kind.queues else {}),
        **kind.framework.options,
        **(DEFINITION_OPTIONS if kind.importer else {}),
        **(SCHEDULE_OPTIONS if kind.runs else {}),
        **({"formerly": {"type": "str", "choices": [kind.predecessor.name]}} if kind.predecessor else {}),
    }
    rules = {"mutually_exclusive": [tuple(DEFINITION_OPTIONS)]} if kind.importer else {}
    return Operation(options, partial(_run, kind), rules, definition_secrets, locate_job_files)


def _run(kind: JobKind, task: Task) -> Result:
    task = with_definition(kind, task)
    params, options = task.params, WaitOptions.from_params(task.params)
    with connect(task) as client:
        requested = requested_backend(kind, params)
        converger = Converger(
            client,
            kind,
            requested,
            task.check_mode,
            options.timeout,
            task.progress,
            params.get("formerly"),
            task.forecast,
        )
        client.limit_requests(options.timeout)
        # First, since an edit or a deletion may take the schedule's runs along.
        if kind.runs and not task.check_mode and (schedule := find_job(client, kind, job_name(params), requested)):
            with unless_over_quota(lambda why: task.warn(f"Not every run of {schedule} could be recorded: {why}.")):
                record_ticks(client, schedule, unfinished=params["state"] == "absent")
        if params["state"] == "absent":
            outcome = converger.absent(job_name(params), params["force"])
            for warning in outcome.warnings:
                task.warn(warning)
            return {**describe_changes(outcome, task.diff_mode), "job": None}
        intent, outcome = _converge(kind, task, converger)
        job, result = outcome.job, describe_changes(outcome, task.diff_mode)
        for warning in outcome.warnings:
            task.warn(warning)
        if job and params["backend"] not in (None, AUTO, job.backend.name):
            task.warn(f"{job} stays on the {job.backend.name} backend, where it was made.")
        try:
            if outcome.recalled:
                return {**result, **report_recalled(outcome.recalled, options)}
            assert job is not None
            if kind.runs:
                return {**result, **report_schedule(task, client, job, options)}
            return {**result, **report_job(task, converger, intent, outcome, options)}
        except KubetrainError as error:
            raise KubetrainError(str(error), **{**result, **error.details}) from None


def _converge(kind: JobKind, task: Task, converger: Converger) -> tuple[Intent[Any] | None, Converged]:
    """The intent is None for a task that only names the job which it suspends."""
    params = task.params
    plain = {*CONNECTION_OPTIONS, *WAIT_OPTIONS, *NAMESPACE_OPTIONS, *_NAMING_OPTIONS}
    defaults = {name: spec.get("default") for name, spec in job_operation(kind.name).argument_spec.items()}
    described = any(params.get(name) != default for name, default in defaults.items() if name not in plain)
    if params["state"] == "suspended" and not described:
        return None, converger.suspended(job_name(params), params["force"])
    intent = read_intent(kind, params, converger.client.namespace, read_timing(params) if kind.runs else None)
    for warning in chain(kind.framework.advice(intent), schedule_advice(intent), advice(intent)):
        task.warn(warning)
    return intent, converger.present(intent, params["create_namespace"])


def with_definition(kind: JobKind, task: Task) -> Task:
    if not (kind.importer and has_definition(task.params)):
        return task
    documents = load_documents(task.params)
    for secret in secrets_in(documents):
        task.hide(secret)
    params, warnings = kind.importer(documents, task.params)
    for warning in warnings:
        task.warn(warning)
    return replace(task, params=params)
