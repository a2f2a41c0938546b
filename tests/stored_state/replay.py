"""Runs a task in check mode on a pretend cluster that holds what a release stored."""

import json
import os
import tempfile
from pathlib import Path
from unittest import mock

from ansible_collections.kubetrain.core.plugins.plugin_utils._in_process import task_surroundings
from ansible_collections.kubetrain.core.tools.manifests.cases import FILES
from ansible_collections.kubetrain.core.tools.manifests.pretend_api import Flavour, PretendApi
from support.tasks import Tasks

RELEASES = Path(__file__).with_name("releases")
NAMESPACE = "stored"
#: Wording, and what depends on the clock.
_PASSING = {"msg", "message", "warnings", "next_runs"}


def write_files(folder):
    for name, content in FILES.items():
        Path(folder, name).write_bytes(content)


def replay(objects, module, options):
    """`objects` are by their paths in the API."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("KUBETRAIN_", "K8S_AUTH_"))}
    with (
        PretendApi(Flavour()) as api,
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, clean, clear=True),
        task_surroundings({"XDG_CACHE_HOME": folder}, folder),
    ):
        write_files(folder)
        api.objects = json.loads(json.dumps(objects))
        connection = {"host": f"http://127.0.0.1:{api.server_port}", "api_key": "unused", "namespace": NAMESPACE}
        return _lasting(Tasks(Path(folder), defaults=connection).run(module, check=True, **options))


def _lasting(value):
    if isinstance(value, list):
        return list(map(_lasting, value))
    if not isinstance(value, dict):
        return value
    passing = _PASSING | (set() if value.get("completion_time") else {"gpu_hours"})
    return {key: _lasting(item) for key, item in value.items() if key not in passing}
