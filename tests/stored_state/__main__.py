"""Records what the checkout stores on the test cluster, as the state of the release that galaxy.yml names."""

import json
import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import yaml
from support import crds
from support.cluster import Namespace, eventually
from support.fault_proxy import FaultProxy
from support.tasks import COLLECTION

from .names import stored_names
from .replay import NAMESPACE, RELEASES, replay, write_files
from .scenes import SCENES, Scene

_KINDS = (
    "jobs,cronjobs,statefulsets,deployments,replicasets,pods,services,configmaps,secrets,pvc,serviceaccounts,roles,"
    "rolebindings,tfjobs,pytorchjobs,trainingjobs,crons,jobsets,workloads,localqueues"
)
_CRDS = (crds.TRAINING_OPERATOR, crds.PYTORCHJOB, crds.CRON_OPERATOR, crds.JOBSET, *crds.ET_OPERATOR, *crds.KUEUE)


def record(play):
    with Namespace(NAMESPACE) as namespace, closing(FaultProxy()) as proxy:
        scene = Scene(namespace, proxy, os.environ["KUBETRAIN_TEST_IMAGE"])
        play(scene)
        found = {namespace.path(item["kind"], item["metadata"]["name"]): item for item in namespace.list(_KINDS)}
        objects = {path: _without_bulk(item) for path, item in found.items() if "kube-root-ca" not in path}
        tasks = [(module, options, replay(objects, module, options)) for module, options in scene.pinned]
        for module, options, result in tasks:
            assert "differences" not in result, result
            real = scene.tasks.run(module, check=True, **options)
            assert all(real.get(key) == result.get(key) for key in ("changed", "failed", "action")), (real, result)
    namespace.delete("namespace", NAMESPACE)
    eventually(lambda: not namespace.get("namespace", NAMESPACE), "the namespace to go")
    return {"tasks": tasks, "objects": objects}


def _without_bulk(value, key=""):
    """Without private keys, and without the source of the programs that run in pods."""
    if isinstance(value, dict):
        return {name: _without_bulk(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_bulk, value))
    is_program = isinstance(value, str) and "# GNU General Public License" in value
    return "" if is_program or key.startswith("id_rsa") else value


def _dump(scene):
    """One line for each task and object."""
    tasks = ",\n".join(map(json.dumps, scene["tasks"]))
    objects = ",\n".join(f"{json.dumps(path)}: {json.dumps(item)}" for path, item in scene["objects"].items())
    return f'{{"tasks": [\n{tasks}\n], "objects": {{\n{objects}\n}}}}\n'


def main():
    folder = RELEASES / yaml.safe_load((COLLECTION / "galaxy.yml").read_text())["version"]
    folder.mkdir(exist_ok=True)
    # What has been recorded stays as it is.
    missing = {path: play for play in SCENES if not (path := folder / f"{play.__name__}.json").exists()}
    if not (keys := folder / "keys.txt").exists():
        keys.write_text("\n".join(stored_names()) + "\n")
    with crds.installed(*_CRDS), tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_files(Path(scratch))
        for path, play in missing.items():
            print(f"Recording {path.relative_to(COLLECTION)}", file=sys.stderr)
            path.write_text(_dump(record(play)))


main()
