# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The `model_server` operation."""

from __future__ import annotations

from dataclasses import asdict

from .._core import values
from .._core.errors import KubetrainError
from .._core.task import Operation, Result, Task
from .._core.text import printable
from .._core.yaml_text import as_yaml
from .._jobs.model.options import POD_OPTIONS
from .._jobs.model.sealing import unsealed
from .._kube.client import connect
from .._kube.connection import CONNECTION_OPTIONS
from .._kube.resources import without_empty
from .intent import read_server
from .record import Release, Serving
from .server import Server


def run(task: Task) -> Result:
    params, is_absent = task.params, task.params["state"] == "absent"
    timeout = values.whole_number(params["wait_timeout"], "wait_timeout") or None
    lines = values.whole_number(params["log_lines"], "log_lines", maximum=10_000)
    with connect(task) as client:
        client.limit_requests(timeout)
        intent = read_server(
            {**dict.fromkeys(params), "name": params["name"]} if is_absent else params, client.namespace
        )
        server = Server(client, intent, task.check_mode, timeout, lines, task.progress)
        try:
            (server.absent if is_absent else server.present)()
        except KubetrainError as error:
            raise KubetrainError(str(error), **_result(task, server) | {"message": ""}) from None
    return _result(task, server)


def _result(task: Task, server: Server) -> Result:
    for warning in dict.fromkeys(server.warnings):
        task.warn(warning)
    intent, before, after = server.intent, (server.before or Serving()).served, server.after.served
    previous = server.after.previous
    result: Result = {
        "changed": server.changed,
        "promoted": after is not None and after.was_offered_as(intent.model) and _is_other_model(before, after),
        "url": after and f"http://{intent.name}.{intent.namespace}.svc:{after.settings['port']}",
        "model": after and asdict(after.model),
        "metrics": after and unsealed(after.metrics, task.params["metrics"]),
        "previous": previous and asdict(previous.model),
        "withdrawn": [asdict(model) for model in server.after.withdrawn],
        "ready_replicas": server.ready,
        "message": _message(server),
    }
    if task.diff_mode and server.changed:
        old, new = _shown(before), _shown(after)
        headers = dict.fromkeys(("before_header", "after_header"), str(intent))
        result["diff"] = {**headers, "before": old, "after": new + "brought back in line\n" * (old == new)}
    return result


def _is_other_model(before: Release | None, after: Release) -> bool:
    return before is None or not after.was_offered_as(before.model) or before.has_other_files(after.files)


def _message(server: Server) -> str:
    served, compared = server.after.served, server.message
    if served is None:
        return compared
    if served.replicas == 0:
        return f"{compared} Nothing answers: the server of {served.model} is scaled to 0. Set replicas.".lstrip()
    if not server.ready and not (server.check_mode and server.changed):
        return f"{compared} Nothing answers: the server of {served.model} has no ready pod.".lstrip()
    return compared or f"{served.model} is served."


def _shown(release: Release | None) -> str:
    if release is None:
        return ""
    own = {"model": asdict(release.model), "metrics": release.metrics, "replicas": release.replicas}
    return printable(as_yaml({**release.settings, **without_empty(own)}))


OPERATION = Operation(
    argument_spec={
        **CONNECTION_OPTIONS,
        **POD_OPTIONS,
        "name": {"type": "str", "required": True},
        "namespace": {"type": "str"},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "model": {"type": "dict", "options": {"claim": {"type": "str"}, "path": {"type": "str"}}},
        "metrics": {"type": "dict"},
        "promote_if": {
            "type": "dict",
            "options": {"metric": {"type": "str"}, "goal": {"type": "str"}, "by": {"type": "raw"}},
        },
        "port": {"type": "int"},
        "ready_path": {"type": "str"},
        "replicas": {"type": "int"},
        "labels": {"type": "dict"},
        "min_ready_seconds": {"type": "int"},
        "loader_image": {"type": "str"},
        "wait_timeout": {"type": "int", "default": 600},
        "log_lines": {"type": "int", "default": 50},
    },
    run=run,
)
