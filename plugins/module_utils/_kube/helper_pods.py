# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Defaults for the pods that the collection adds by itself, and the merge that lets users override any pod."""

from __future__ import annotations

import copy
import inspect
import os
from types import ModuleType
from typing import Any

from .resources import Object
from .values import literal

PYTHON_IMAGE = "docker.io/library/python:3.13.7-slim-bookworm"
#: An injected proxy delays a pod's first connections and keeps a finished Job from ending.
NO_SIDECAR_LABELS = {"sidecar.istio.io/inject": "false"}
NO_SIDECAR_ANNOTATIONS = {"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled"}
UNPRIVILEGED_USER = 65532

_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "imagePullSecrets"), "name"),
    "volumeMounts": "mountPath",
    "ports": "containerPort",
}
_POD_FIELDS = {"metadata", "spec"}


def helper_image(option: str | None, variable: str, default: str) -> str:
    return (option or "").strip() or os.environ.get(variable, "").strip() or default


def restricted_context(user: int | None = UNPRIVILEGED_USER) -> Object:
    """A container's security context for the `restricted` level. Pass None where the platform assigns the user."""
    return {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
        **({} if user is None else {"runAsUser": user}),
    }


def helper_container(name: str, image: str, command: list[str], memory: str = "128Mi", **fields: Any) -> Object:
    """A small container that meets the `restricted` level. Its command is delivered literally."""
    return {
        "name": name,
        "image": image,
        "command": [literal(word) for word in command],
        "resources": {"requests": {"cpu": "20m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": memory}},
        "securityContext": restricted_context(),
        **fields,
    }


def program_source(program: ModuleType) -> str:
    """The text of a program in `_programs`. Importing the program is what ships it with a module."""
    return inspect.getsource(program)


def as_pod_template(override: Object | None) -> Object:
    """An override as a pod template; a bare pod spec is taken as its `spec`."""
    if not override:
        return {}
    return override if override.keys() & _POD_FIELDS else {"spec": override}


def merge_template(base: Any, override: Any, field: str = "") -> Any:
    """`override` laid over `base`: dictionaries by key, containers and their like by name, and null removes.

    A container without a name stands for the first one.
    """
    if isinstance(override, dict):
        merged = dict(base) if isinstance(base, dict) else {}
        for key, value in override.items():
            if value is None:
                merged.pop(key, None)
            else:
                merged[key] = merge_template(merged.get(key), value, key)
        return merged
    key = _MERGE_KEYS.get(field)
    if not (key and isinstance(override, list) and all(isinstance(item, dict) for item in override)):
        return copy.deepcopy(override)
    items = list(base or [])
    for item in override:
        nameless = field == "containers" and key not in item
        index = next((at for at, old in enumerate(items) if nameless or old.get(key) == item.get(key)), None)
        if index is None:
            items.append(merge_template({}, item))
        else:
            # A variable or a volume has exactly one source, so the override's replaces the old one.
            items[index] = merge_template({} if field in ("env", "volumes") else items[index], item)
    return items
