"""Runs a case against the pretend API server, and notes its writes without what differs from run to run."""

from __future__ import annotations

import importlib
import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

from .cases import FILES, Case
from .pretend_api import Object, PretendApi

FOLDER = Path(__file__).resolve().parents[2] / "tests" / "unit" / "manifests"
# By name, so that PYTHONPATH can put another release in this one's place.
_PLUGINS = "ansible_collections.kubetrain.core.plugins"
_RUN_NAME = re.compile(r"-\d{8}-\d{6}-[0-9a-f]{4}")
#: How a module's source, a bundle, the runner's starter and its fallback begin.
_PROGRAM = ("# GNU General Public License", "import sys\n", "# kubetrain")


def record(module: str, case: Case) -> list[Object]:
    """Each step's outcome, followed by its writes."""
    in_process = importlib.import_module(f"{_PLUGINS}.plugin_utils._in_process")
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("KUBETRAIN_", "K8S_AUTH_"))}
    entries: list[Object] = []
    options: Object = {}
    with (
        PretendApi(case.flavour) as api,
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, clean, clear=True),
        in_process.task_surroundings({}, folder),
    ):
        for name, content in FILES.items():
            Path(name).write_bytes(content)
        for step in case.steps:
            options |= {**step, "host": f"http://127.0.0.1:{api.server_port}", "api_key": "unused", "namespace": "ml"}
            if status := options.pop("status", None):
                next(item for item in api.objects.values() if _is_anchor(item))["status"] = status
            action = importlib.import_module(f"{_PLUGINS}.action.{options.pop('module', module)}")
            operation = action.ActionModule.operation
            known = (
                options if "module" not in step else {k: options[k] for k in options.keys() & operation.argument_spec}
            )
            result = in_process.run_in_process(operation, in_process.plain(known), False, True, lambda _line: None)
            entries += [_outcome(result), *api.writes]
            api.writes.clear()
    return [json.loads(_RUN_NAME.sub("-RUN", json.dumps(_steady(entry)))) for entry in entries]


def _is_anchor(item: Object) -> bool:
    return "kubetrain.io/intent" in item["metadata"].get("annotations", {})


def _outcome(result: Object) -> Object:
    job = {key: value for key, value in (result.get("job") or {}).items() if key != "next_runs"}
    return {**result, "job": job, "warnings": sorted(result.get("warnings", []))}


def _steady(value: Any, key: str = "") -> Any:
    """Without new keys, and without the text of the programs that run in pods."""
    if isinstance(value, dict):
        return {name: _steady(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_steady(item) for item in value]
    if isinstance(value, str) and value.startswith('{"apiVersion"'):
        return _steady(json.loads(value))  # A role, as its supervisor carries it.
    if isinstance(value, str) and value.startswith(_PROGRAM):
        return "PROGRAM"
    return "KEY" if key.startswith("id_rsa") else value


def dump(recorded: dict[str, list[Object]]) -> str:
    """JSON with one line for each write, so that a diff shows which have changed."""
    cases = (
        f"{json.dumps(name)}: [\n" + ",\n".join(json.dumps(entry, sort_keys=True) for entry in entries) + "\n]"
        for name, entries in recorded.items()
    )
    return "{\n" + ",\n".join(cases) + "\n}\n"
