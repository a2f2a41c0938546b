# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A run's recipe: its intent, less what cannot change its result. Pure."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..._kube.resources import Object, without_empty
from ..model.sealing import Change, changes

_OF_THE_JOB = (
    *("backoff_limit", "active_deadline_seconds", "ttl_seconds_after_finished", "clean_pod_policy"),
    "scheduling_policy",
)
_OF_A_ROLE = ("cpu", "memory", "shm_size", "node_selector", "tolerations", "priority_class", "restart_policy")
#: The same settings, where a pod template or a definition gives them.
_OF_A_POD = (
    *("affinity", "nodeName", "nodeSelector", "tolerations", "topologySpreadConstraints", "schedulerName"),
    *("priorityClassName", "restartPolicy", "activeDeadlineSeconds", "terminationGracePeriodSeconds"),
)
_ROOM = ("cpu", "memory", "ephemeral-storage")


def recipe_of(identity: Object) -> Object:
    """Records hold the whole identity, so what a recipe leaves out can change between releases."""
    roles = {name: _role(settings) for name, settings in identity["roles"].items()}
    return {**_without(identity, _OF_THE_JOB), "roles": roles}


def has_recipe(recorded: Object, wanted: Object) -> bool:
    return not recipe_changes(recorded, wanted)


def recipe_changes(recorded: Object, wanted: Object) -> list[Change]:
    """What would train again. `recorded` is a sealed identity of any release, and `wanted` a clear one."""
    return changes(recipe_of(recorded), recipe_of(wanted))


def _role(settings: Object) -> Object:
    templates = {key: _template(settings.get(key) or {}) for key in ("template", "pod_template")}
    return {**_without(settings, (*_OF_A_ROLE, *templates)), **without_empty(templates)}


def _template(template: Object) -> Object:
    spec = _without(template.get("spec") or {}, _OF_A_POD)
    for group in ("containers", "initContainers"):
        # One that is left with only its name was there to say how large it is.
        spec[group] = [each for each in map(_container, spec.get(group) or []) if each.keys() - {"name"}]
    spec["volumes"] = list(map(_volume, spec.get("volumes") or []))
    return without_empty({**template, "spec": without_empty(spec)})


def _container(container: Object) -> Object:
    resources = {
        part: _without(amounts, _ROOM) if isinstance(amounts, dict) else amounts
        for part, amounts in (container.get("resources") or {}).items()
    }
    return {**_without(container, ["resources"]), **without_empty({"resources": without_empty(resources)})}


def _volume(volume: Object) -> Object:
    scratch: Any = volume.get("emptyDir")
    return {**volume, "emptyDir": _without(scratch, ["sizeLimit"])} if isinstance(scratch, dict) else volume


def _without(fields: Object, keys: Collection[str]) -> Object:
    return {key: value for key, value in fields.items() if key not in keys}
