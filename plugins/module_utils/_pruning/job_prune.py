# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The `job_prune` operation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from .._core.errors import InputError, KubetrainError
from .._core.task import Operation, Result, Task
from .._data.loader_pod import LOADER_OPTIONS
from .._jobs.kinds import KINDS
from .._jobs.listing import SELECTION_OPTIONS, ListedRun, Selection, list_jobs
from .._jobs.schedule.recording import record_ticks
from .._kube.client import Client, connect, ignoring
from .._kube.connection import CONNECTION_OPTIONS
from .._kube.resources import Object
from .candidates import Spared, find_candidates
from .choice import Policy
from .removal import Pruning

_LISTED = ("name", "namespace", "kind", "run_name", "phase", "completion_time", "gpu_hours", "output")


def run(task: Task) -> Result:
    policy = Policy.from_params(task.params)
    with connect(task) as client:
        selection = Selection.from_params(task.params, client.namespace)
        if selection.names is None and not selection.selectors:
            raise InputError("names or label_selectors is required. For every job, select by kubetrain.io/job.")
        if task.check_mode:
            found = find_candidates(client, selection, policy)
            return _result(task, found.doomed, found.spared)
        pruning = Pruning(client, task, selection, policy)
        try:
            _record_schedules(client, selection)
            pruning.run(find_candidates(client, selection, policy))
        except KubetrainError as error:
            raise KubetrainError(f"{error} The next run of this task carries on.", **_done(task, pruning)) from None
    return _done(task, pruning)


def _done(task: Task, pruning: Pruning) -> Result:
    return {**_result(task, pruning.removed, pruning.spared.values()), "changed": pruning.has_begun}


def _record_schedules(client: Client, selection: Selection) -> None:
    kinds = [kind for kind in KINDS.values() if kind.runs and selection.kind in (None, kind, kind.runs)]
    for kind in kinds:
        with ignoring(403):  # An account that may not list schedules has none.
            for schedule in list_jobs(client, replace(selection, kind=kind)):
                record_ticks(client, schedule, trims=False, unfinished=True)


def _listed(entry: ListedRun) -> Object:
    result = entry.result
    return {key: result[key] for key in _LISTED}


def _result(task: Task, removed: Sequence[ListedRun], spared: Iterable[Spared]) -> Result:
    listed = [_listed(entry) for entry in sorted(removed, key=lambda entry: entry.age, reverse=True)]
    result: Result = {"changed": bool(listed), "removed": listed, "spared": []}
    for each in sorted(spared, key=lambda each: each.entry.age, reverse=True):
        result["spared"].append({**_listed(each.entry), "reason": each.reason})
        if each.is_notable:
            task.warn(f"The run {each.entry.result['run_name']} was spared: {each.reason}.")
    if task.diff_mode and listed:
        result["diff"] = {"before": "".join(_line(each, task.params["delete_outputs"]) for each in listed), "after": ""}
    return result


def _line(listed: Object, with_folder: bool) -> str:
    output = listed["output"] if with_folder else None
    folder = f", and its folder {output['claim']}:{output['path']}" if output else ""
    return f"{listed['kind']} {listed['name']}: run {listed['run_name']} ({listed['phase']}){folder}\n"


OPERATION = Operation(
    argument_spec={
        **CONNECTION_OPTIONS,
        **SELECTION_OPTIONS,
        **LOADER_OPTIONS,
        "keep_last": {"type": "int", "default": 1},
        "older_than": {"type": "raw"},
        "delete_outputs": {"type": "bool", "default": False},
    },
    run=run,
)
