"""The order of imports that docs/architecture.md describes."""

import ast
import functools
import re
import subprocess
import sys

import pytest
from support.intents import intent_of, workload_of
from support.tasks import COLLECTION

ROOT = COLLECTION / "plugins/module_utils"
FILES = sorted(str(path.relative_to(ROOT).with_suffix("")) for path in ROOT.rglob("*.py"))
#: A layer may import itself and those before it. Folders in one layer may not import each other.
LAYERS = {
    "": [
        ["_programs"],
        ["_core"],
        ["_kube"],
        ["_pods", "_image"],
        ["_jobs"],
        ["_data", "_gpu", "_serving"],
        ["_pruning"],
    ],
    "_jobs/": [
        ["model"],
        ["frameworks", "backends"],
        ["importers"],
        ["observe"],
        ["runs"],
        ["reconcile"],
        ["schedule"],
        ["kinds"],
        ["listing"],
        ["references", "sweeps"],
        ["operations"],
    ],
}


@functools.cache
def tree(file):
    return ast.parse((ROOT / f"{file}.py").read_text())


def files_in(*folders):
    found = [file for file in FILES if file.startswith(folders)]
    assert found
    return found


def imports(file):
    """The files of module_utils that it imports, at any depth and for any purpose."""
    for node in ast.walk(tree(file)):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            assert "ansible_collections" not in ast.unparse(node), f"{file} must import the collection relatively"
        if isinstance(node, ast.ImportFrom) and node.level:
            base = "/".join([*file.split("/")[: -node.level], *filter(None, (node.module or "").split("."))])
            yield from ([base] if base in FILES else (f"{base}/{name.name}" for name in node.names))


def reached(file):
    found, waiting = set(), [file]
    while waiting:
        new = set(imports(waiting.pop())) - found
        found |= new
        waiting += new
    return found


def texts(file):
    return [node.value for node in ast.walk(tree(file)) if isinstance(node, ast.Constant) and type(node.value) is str]


@pytest.mark.parametrize("parent", LAYERS)
def test_a_folder_imports_only_the_layers_before_it(parent):
    rank = {folder: place for place, layer in enumerate(LAYERS[parent]) for folder in layer}

    def folder(file):
        return file.removeprefix(parent).split("/")[0]

    pairs = [(file, other) for file in files_in(parent) for other in imports(file) if other.startswith(parent)]
    crossing = [(file, other) for file, other in pairs if folder(file) != folder(other)]

    assert {folder(file) for file in files_in(parent)} == rank.keys()
    assert crossing
    assert [(file, other) for file, other in crossing if rank[folder(other)] >= rank[folder(file)]] == []


@pytest.mark.parametrize("file", files_in("_jobs/frameworks/"))
def test_no_framework_reaches_the_cluster_or_a_backend(file):
    assert {other for other in reached(file) if other.startswith("_kube/")} <= {"_kube/resources"}
    assert [other for other in reached(file) if "backend" in other] == []


def test_no_backend_names_a_frameworks_variables():
    workloads = [workload_of(intent_of(module)) for module in ("tfjob", "etjob", "batch_job", "torchjob")]
    variables = {item["name"] for workload in workloads for group in workload.groups for item in group.pod.env}
    # Lower-case names are everyday words too, and count only by themselves.
    named = re.compile("|".join(f"^{name}$" if name.islower() else name for name in variables))

    assert {"TF_CONFIG", "minWorkers", "gpus", "PET_NNODES"} <= variables
    files = files_in("_jobs/backends/", "_jobs/schedule/", "_programs/supervisor/")
    assert [(file, text) for file in files for text in texts(file) if named.search(text)] == []


def test_programs_import_the_standard_library_and_each_other_only():
    for file in files_in("_programs/"):
        for node in ast.walk(tree(file)):
            absolute = isinstance(node, ast.ImportFrom) and not node.level
            names = (
                [node.module] if absolute else [item.name for item in node.names] if type(node) is ast.Import else []
            )
            assert {name.split(".")[0] for name in names} <= {*sys.stdlib_module_names, "compression"}, file


def test_only_an_operation_is_handed_the_task():
    below = [file for file in files_in("_jobs/", "_pods/") if not file.startswith("_jobs/operations/")]
    arguments = [(file, node.arg) for file in below for node in ast.walk(tree(file)) if isinstance(node, ast.arg)]

    assert [(file, name) for file, name in arguments if name in ("task", "warn")] == []


def test_one_file_writes_the_verdict():
    def writes(file):
        keys = [key for node in ast.walk(tree(file)) if isinstance(node, ast.Dict) for key in node.keys if key]
        return "VERDICT_ANNOTATION" in map(ast.unparse, keys)

    assert list(filter(writes, FILES)) == ["_programs/common/verdict"]


def test_loading_the_filters_does_not_import_the_kubernetes_client():
    """Ansible loads them all, in each task that uses one."""
    names = [path.stem for path in (COLLECTION / "plugins/filter").glob("*.py")]
    imports = "".join(f"import ansible_collections.kubetrain.core.plugins.filter.{name}\n" for name in names)
    program = f"{imports}import sys; print('kubernetes' in sys.modules)"

    assert names and subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
