# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Pod templates: variables, and the merge that lets users override any pod."""

from __future__ import annotations

import copy
import re
from typing import Any

from .._kube.resources import Object, dig

_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "imagePullSecrets"), "name"),
    "volumeMounts": "mountPath",
    "ports": "containerPort",
}
_POD_FIELDS = {"metadata", "spec"}
_GPUS = re.compile(
    r"(?:[^/]+/)?(?:(?:nvidia-|[pv])?gpus?(?:[-._](?!v?mem|core|percent|ratio|util)[^/]+)?|mig-[^/]+)"
    r"|gpu\.intel\.com/(?:i915|xe)"
)


def literal(value: str) -> str:
    """A command, argument or variable that Kubernetes will deliver unchanged instead of expanding `$(NAME)` in it."""
    return value.replace("$", "$$")


def variable(name: str, value: str) -> Object:
    """A variable in which Kubernetes expands `$(EARLIER)`. Pass users' text through `literal` first."""
    return {"name": name, "value": value}


def secret_variables(container: Object) -> list[Object]:
    return [entry for entry in container.get("env") or [] if dig(entry, "valueFrom", "secretKeyRef")]


def field_variable(name: str, path: str) -> Object:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def main_container(pod: Object) -> Object:
    container: Object = pod["spec"]["containers"][0]
    return container


def counts_gpus(resource: str) -> bool:
    """Whether an amount of this resource is a number of devices, and not of their memory or cores."""
    return bool(_GPUS.fullmatch(resource))


def template_gpus(template: Object | None) -> int:
    limits = [dig(container, "resources", "limits") or {} for container in dig(template, "spec", "containers") or []]
    amounts = [str(amount) for each in limits for name, amount in each.items() if counts_gpus(name)]
    return sum(int(amount) for amount in amounts if amount.isdigit())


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
    items = [old for old in base if isinstance(old, dict)] if isinstance(base, list) else []
    places = {str(old.get(key)): at for at, old in reversed(list(enumerate(items)))}
    for item in override:
        nameless = field == "containers" and key not in item
        index = 0 if nameless else places.setdefault(str(item.get(key)), len(items))
        if index == len(items):
            items.append(merge_template({}, item))
        else:
            # A variable or a volume has exactly one source, so the override's replaces the old one.
            items[index] = merge_template({} if field in ("env", "volumes") else items[index], item)
    return items
