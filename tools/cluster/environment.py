"""Writes the shell files in .sandbox/ that point a terminal at the tools and at the cluster."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from . import paths, tools
from .provider import Cluster
from .providers import provider_of
from .recipe import Recipe, recipe_names

TOOLS_FILE = paths.SANDBOX / "tools"
CLUSTER_FILE = paths.SANDBOX / "env"

# They would win over KUBECONFIG, and send a test to the user's own cluster.
_FORGET_CREDENTIALS = r"unset KUBERNETES_SERVICE_HOST $(env | sed -n 's/^\(K8S_AUTH_[A-Z0-9_]*\)=.*/\1/p')"
#: Jobs look up moving tags, such as that of `busybox`. Nothing can listen on port 0, so that fails at once.
NO_OUTSIDE_REGISTRY = {"KUBETRAIN_REGISTRY_PROXY": "http://127.0.0.1:0"}


def write_tools_file() -> None:
    _write(TOOLS_FILE, _tool_lines())


def write_cluster_file(cluster: Cluster) -> None:
    variables = {
        "KUBECONFIG": paths.KUBECONFIG,
        "KUBETRAIN_AUDIT_LOG": paths.AUDIT_LOG,
        "KUBETRAIN_REGISTRY": cluster.registry,
        **{name: recipe.reference(cluster) for recipe in map(Recipe, recipe_names()) for name in recipe.variables},
        **provider_of(cluster).builder().environment(),
    }
    _write(CLUSTER_FILE, [*_tool_lines(), _FORGET_CREDENTIALS, *_exports(variables)])


def _tool_lines() -> list[str]:
    # Outside the checkout, so that no tool walks in a circle.
    collections = paths.CACHE / "checkouts" / paths.short_id(paths.CHECKOUT)
    tools.symlink(collections / "ansible_collections" / "kubetrain" / "core", paths.CHECKOUT)
    shared = paths.CHECKOUT.parent / "shared"
    crds = shared / "reference" / "crds"
    folders = {
        "KUBETRAIN_CRDS": crds if crds.is_dir() else paths.CRDS,
        "KUBETRAIN_PETS_DATA": shared / "data" / "pets-sample",
    }
    return [
        f'export PATH={shlex.quote(str(paths.VENV / "bin"))}:{shlex.quote(str(paths.BIN))}:"$PATH"',
        *_exports({"KUBETRAIN_CACHE": paths.CACHE, "ANSIBLE_COLLECTIONS_PATH": collections, "PYTHONPATH": collections}),
        # Or every process would compile the collection and the tests anew.
        "unset PYTHONDONTWRITEBYTECODE",
        *_exports({"MYPY_CACHE_DIR": paths.CACHE / "mypy"}),
        *_exports(NO_OUTSIDE_REGISTRY),
        # ansible-core 2.19 draws this warning from new releases of cryptography, at every start.
        *_exports({"PYTHONWARNINGS": "ignore:DSA is deprecated"}),
        *(f'[ -n "${{{name}:-}}" ] || export {name}={shlex.quote(str(path))}' for name, path in folders.items()),
    ]


def _exports(variables: Mapping[str, object]) -> list[str]:
    return [f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()]


def _write(path: Path, lines: list[str]) -> None:
    path.parent.mkdir(exist_ok=True)
    fresh = path.with_name(f".{path.name}.{os.getpid()}")
    fresh.write_text("\n".join(lines) + "\n")
    fresh.replace(path)
