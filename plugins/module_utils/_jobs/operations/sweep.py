# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""`sweep`: one job for each point, and the best of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..._core import values
from ..._core.errors import InputError, KubetrainError
from ..._core.scores import Objective
from ..._core.secrets import secrets_in
from ..._core.task import Locate, Operation, Params, Result, Task
from ..._core.text import printable
from ..._kube.client import connect
from ..._kube.connection import CONNECTION_OPTIONS
from ..._kube.namespaces import NAMESPACE_OPTIONS, prepare_namespace
from ..._kube.resources import dig
from ..importers.definition import definition_secrets
from ..kinds import PLAIN_KINDS
from ..model.job import Job, JobKind
from ..model.options import WAIT_OPTIONS, locate_job_files
from ..model.placement import Placement
from ..model.record import anchor_metadata
from ..model.state import FAILED, PENDING, SUCCEEDED
from ..observe.logs import last_lines
from ..observe.status import Observation
from ..observe.wait import WaitOptions
from ..reconcile.advice import advice
from ..reconcile.converge import Converger
from ..reconcile.lookup import AUTO, requested_backend
from ..reconcile.plan import Action
from ..sweeps.points import read_points
from ..sweeps.runner import Sweep
from ..sweeps.trials import Trial, best_of, left_out, read_trials
from .job import job_operation, with_definition

_SWEEPS_OWN = ("name", "namespace", "state", *CONNECTION_OPTIONS, *NAMESPACE_OPTIONS, *WAIT_OPTIONS)


def run(task: Task) -> Result:
    params, options = task.params, WaitOptions.from_params(task.params)
    name, state = values.service_name(params["name"].strip(), "name"), params["state"]
    limit = None if params["max_parallel"] is None else values.whole_number(params["max_parallel"], "max_parallel", 1)
    objective = Objective.read(params["metric"], params["goal"]) if params["metric"] or params["goal"] else None
    by_name = state == "absent" or (state == "suspended" and not (params["job"] or params["grid"] or params["points"]))
    kind = PLAIN_KINDS["batch_job"] if by_name else _kind(params)
    points, job = ({}, {}) if by_name else (read_points(params, name), _job_options(task, kind))
    with connect(task) as client:
        client.limit_requests(options.timeout)
        trials = read_trials(kind, job, client.namespace, name, points) if points else []
        for warning in chain(*((*kind.framework.advice(each.intent), *advice(each.intent)) for each in trials[:1])):
            task.warn(warning)
        requested = requested_backend(kind, job) if trials else AUTO
        converger = Converger(
            client, kind, requested, task.check_mode, options.timeout, task.progress, job.get("formerly"), task.forecast
        )
        sweep = Sweep(converger, name, trials, limit)
        try:
            if trials and prepare_namespace(client, params["create_namespace"], task.check_mode) and task.check_mode:
                for trial in trials:
                    trial.act(Action.CREATED)
            else:
                _converge(task, sweep, options)
        except KubetrainError as error:
            result = _result(task, sweep, objective, options)
            details = {**result, **error.details, "changed": result["changed"] or error.details.get("changed", False)}
            raise KubetrainError(str(error), **details) from None
    return _judged(task, sweep, _result(task, sweep, objective, options), objective)


def _converge(task: Task, sweep: Sweep, options: WaitOptions) -> None:
    state, waits = task.params["state"], task.params["wait"]
    sweep.read()
    if state == "absent":
        sweep.remove_dropped()
        return
    if not (sweep.trials or sweep.dropped):
        raise KubetrainError(f"{sweep} has no jobs, so it cannot be suspended. Check the name, or give its options.")
    # A real run that waits would get to every point.
    sweep.converge(all_at_once=state == "suspended" or (task.check_mode and waits))
    if state == "suspended":
        sweep.suspend_dropped()
    if waits and not task.check_mode:
        sweep.wait(replace(options, until="suspended") if state == "suspended" else options)


def _kind(params: Params) -> JobKind:
    name = (params["kind"] or "").strip().removeprefix("kubetrain.core.")
    if not (name and params["job"]):
        raise InputError("kind and job are required: the name of a job module, and that module's options.")
    return PLAIN_KINDS[values.choice(name, "kind", tuple(PLAIN_KINDS))]


def _job_options(task: Task, kind: JobKind) -> Params:
    """As the job's own module would get them."""
    given, operation = task.params["job"], job_operation(kind.name)
    for option in (option for option in _SWEEPS_OWN if given.get(option) is not None):
        raise InputError(f"job.{option} is the sweep's to say. Move it there, or remove it.")
    own = {"name": task.params["name"].strip(), "state": task.params["state"]}
    validation = ArgumentSpecValidator(operation.argument_spec, **operation.rules).validate({**given, **own})
    if validation.error_messages:
        raise InputError(f"job: {kind.name} does not take these options: {validation.errors.msg}")
    return with_definition(kind, replace(task, params=validation.validated_parameters)).params


def _result(task: Task, sweep: Sweep, objective: Objective | None, options: WaitOptions) -> Result:
    for warning in dict.fromkeys(sweep.warnings):
        task.warn(warning)
    points: list[Result] = [
        {"parameters": trial.point.parameters, "action": trial.action.value, "job": _job(trial, options.log_lines)}
        for trial in sweep.trials
    ]
    done = {f"{trial.intent.name} ({trial.point})": trial.action for trial in sweep.trials} | sweep.other_actions
    lines = [f"{title}: {action.value}\n" for title, action in done.items() if action is not Action.NONE]
    result = {
        "changed": bool(lines),
        "points": points,
        "best": objective and best_of(points, objective),
        "finished": bool(points) and all(point["job"]["phase"] in (SUCCEEDED, FAILED) for point in points),
        "dropped": sorted(sweep.dropped) if sweep.trials else [],
    }
    if task.diff_mode and lines:
        headers = dict.fromkeys(("before_header", "after_header"), str(sweep))
        result["diff"] = {**headers, "before": "", "after": printable("".join(lines))}
    return result


def _job(trial: Trial, log_lines: int) -> Result:
    if trial.seen and not (trial.is_due and trial.seen.state.finished):
        job = trial.run.completing(trial.seen.as_result()) if trial.run else trial.seen.as_result()
        return {**job, "logs": {pod: last_lines(log, log_lines) for pod, log in job["logs"].items() if log_lines}}
    if trial.run and not trial.is_due:
        return trial.run.with_lines(log_lines)
    kind = PLAIN_KINDS[trial.intent.kind]
    anchor = {"metadata": {**anchor_metadata(trial.intent, Placement()), "uid": ""}, "spec": {}}
    unmade = Observation(Job(kind, kind.backend("native"), anchor)).as_result()
    return {**unmade, "backend": None, "phase": PENDING, "reason": "NotStarted", "message": "it waits for its turn."}


def _judged(task: Task, sweep: Sweep, result: Result, objective: Objective | None) -> Result:
    points, remarks = result["points"], list(left_out(result["points"], objective))
    has_winner = result["best"] if objective else any(point["job"]["phase"] == SUCCEEDED for point in points)
    if result["finished"] and not has_winner and task.params["state"] == "present":
        logs = (log for point in points if point["job"]["phase"] == FAILED for log in point["job"]["logs"].values())
        log = next((f"\nLast lines of its log:\n{log.rstrip()}" for log in logs if log.strip()), "")
        raise KubetrainError(f"{sweep} has no point that counts. {' '.join(remarks)}{log}", **result)
    for remark in remarks:
        task.warn(remark)
    if (waiting := sum(trial.is_due for trial in sweep.trials)) and not task.check_mode:
        task.warn(
            f"Only a task starts the points of {sweep} that wait, {waiting} now. Set wait: true, or run it again."
        )
    running = [name for name in result["dropped"] if not sweep.dropped[name].state.finished]
    if running and task.params["state"] == "present":
        task.warn(f"{sweep} no longer has the points of {', '.join(running[:10])}, which were left unfinished.")
    return result


def _secrets(args: Params) -> Iterator[str]:
    job = args.get("job") if isinstance(args.get("job"), dict) else {}
    yield from definition_secrets(job or {})
    key = dig(job, "gcs_credentials", "content")
    yield from (text for text in (key.values() if isinstance(key, dict) else [key]) if isinstance(text, str))
    grid, points = args.get("grid"), args.get("points")
    axes = grid.items() if isinstance(grid, dict) else ()
    envs = [{name: value} for name, axis in axes for value in (axis if isinstance(axis, list) else [axis])]
    yield from secrets_in([{"env": env} for env in (*envs, *(points if isinstance(points, list) else ()))])


def _locate_files(args: Params, locate: Locate) -> Params:
    return {**args, "job": locate_job_files(args["job"], locate)} if isinstance(args.get("job"), dict) else args


OPERATION = Operation(
    argument_spec={
        **CONNECTION_OPTIONS,
        **NAMESPACE_OPTIONS,
        **WAIT_OPTIONS,
        "name": {"type": "str", "required": True},
        "namespace": {"type": "str"},
        "state": {"type": "str", "choices": ["present", "suspended", "absent"], "default": "present"},
        "kind": {"type": "str"},
        "job": {"type": "dict"},
        "grid": {"type": "dict"},
        "points": {"type": "list", "elements": "raw"},
        "metric": {"type": "str"},
        "goal": {"type": "str"},
        "max_parallel": {"type": "int"},
    },
    run=run,
    rules={"mutually_exclusive": [("grid", "points")]},
    secrets=_secrets,
    locate_files=_locate_files,
)
