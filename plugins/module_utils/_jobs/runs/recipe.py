# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A run's recipe: its intent, less what cannot change its result. Pure."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from ..._core.credentials import MASK, is_credential_in_secret
from ..._core.secrets import places_in, texts_in
from ..._kube.resources import Object, dig, without_empty
from ..model.sealing import Difference, changes, credentials_blanked, is_sealed, sealed, unsealed

_OF_THE_JOB = (
    *("backoff_limit", "active_deadline_seconds", "ttl_seconds_after_finished", "clean_pod_policy"),
    *("scheduling_policy", "operator_fields", "gcs_credentials", "ssh_secret"),
)
_OF_A_ROLE = (
    *("cpu", "memory", "shm_size", "rdma", "node_selector", "tolerations", "priority_class", "restart_policy"),
    "image_pull_secrets",
)
#: The same settings, where a pod template or a definition gives them.
_OF_A_POD = (
    *("affinity", "nodeName", "nodeSelector", "tolerations", "topologySpreadConstraints", "schedulerName"),
    *("schedulingGates", "priorityClassName", "priority", "preemptionPolicy", "resources", "overhead"),
    *("restartPolicy", "activeDeadlineSeconds", "terminationGracePeriodSeconds", "imagePullSecrets"),
)
#: Any other resource may be a GPU.
_ROOM = re.compile(r"cpu|memory|ephemeral-storage|hugepages-.*|rdma/.*|vpc\.amazonaws\.com/efa")
#: Labels and annotations for schedulers and autoscalers.
_PLACEMENT = re.compile(
    r"(?:kueue\.x-k8s\.io|scheduling\.(?:x-)?k8s\.io|cluster-autoscaler\.kubernetes\.io|karpenter\.sh)/.*"
)
_SHARED_MEMORY = "/dev/shm"


def recipe_of(identity: Object) -> Object:
    """Safe to show. Records hold the whole identity, so what a recipe leaves out can change between releases."""
    return _recipe(credentials_blanked(sealed(identity)))


def has_recipe(recorded: Object, wanted: Object) -> bool:
    return not recipe_changes(recorded, wanted)


def recipe_changes(recorded: Object, wanted: Object) -> list[Difference]:
    """What would train again. `recorded` is a sealed identity of any release, and `wanted` a clear one."""
    old, new = credentials_blanked(unsealed(recorded, wanted)), credentials_blanked(wanted)
    return changes(_recipe(_rotated(old, _credential_names(new))), _recipe(new))


def _credential_names(identity: Object) -> set[str]:
    in_secrets = (name for role in identity["roles"].values() for name in role.get("secret_env", ()))
    given = (name for _field, name, text in texts_in(identity) if name and text == MASK)
    return {*given, *filter(is_credential_in_secret, in_secrets)}


def _rotated(value: Any, names: Collection[str], field: str = "") -> Any:
    """A bare digest does not say what it is of. Under a variable or flag that has a credential now, it was of one."""
    if not isinstance(value, (dict, list)):
        return value
    items = {
        key: MASK if name in names and is_sealed(item) else _rotated(item, names, inner)
        for key, inner, name, item in places_in(value, field)
    }
    return items if isinstance(value, dict) else list(items.values())


def _recipe(identity: Object) -> Object:
    """Of an identity whose credentials are blanked."""
    roles = {name: _role(settings) for name, settings in identity["roles"].items()}
    sync = _without(identity.get("sync") or {}, ["secret"])
    return {**_replacing(_without(identity, _OF_THE_JOB), sync=sync), "roles": roles}


def _role(settings: Object) -> Object:
    env, in_secrets = (settings.get(key) or {} for key in ("env", "secret_env"))
    return _replacing(
        _unplaced(_without(settings, _OF_A_ROLE)),
        env={name: value for name, value in env.items() if value != MASK},
        secret_env={name: source for name, source in in_secrets.items() if not is_credential_in_secret(name)},
        **{key: _template(settings.get(key) or {}) for key in ("template", "pod_template")},
    )


def _template(template: Object) -> Object:
    spec = _without(template.get("spec") or {}, _OF_A_POD)
    groups = {group: spec.get(group) or [] for group in ("containers", "initContainers")}
    mounts = [mount for group in groups.values() for each in group for mount in each.get("volumeMounts") or []]
    for_memory = [mount.get("name") for mount in mounts if mount.get("mountPath") == _SHARED_MEMORY]
    for group, containers in groups.items():
        # One that is left with only its name was there to say how large it is.
        spec[group] = [each for each in map(_container, containers) if each.keys() - {"name"}]
    volumes = spec.get("volumes") or []
    spec["volumes"] = [_volume(each) for each in volumes if not ("emptyDir" in each and each.get("name") in for_memory)]
    return without_empty({"metadata": _unplaced(template.get("metadata") or {}), "spec": without_empty(spec)})


def _container(container: Object) -> Object:
    resources = {
        part: _not_matching(amounts, _ROOM) if isinstance(amounts, dict) else amounts
        for part, amounts in (container.get("resources") or {}).items()
    }
    return _replacing(
        container,
        resources=without_empty(resources),
        env=[entry for entry in container.get("env") or [] if not _is_credential(entry)],
        volumeMounts=[each for each in container.get("volumeMounts") or [] if each.get("mountPath") != _SHARED_MEMORY],
    )


def _is_credential(entry: Object) -> bool:
    is_in_secret = dig(entry, "valueFrom", "secretKeyRef") is not None
    return is_credential_in_secret(str(entry.get("name"))) if is_in_secret else entry.get("value") == MASK


def _volume(volume: Object) -> Object:
    scratch: Any = volume.get("emptyDir")
    return {**volume, "emptyDir": _without(scratch, ["sizeLimit"])} if isinstance(scratch, dict) else volume


def _unplaced(fields: Object) -> Object:
    parts = {part: _not_matching(fields.get(part) or {}, _PLACEMENT) for part in ("labels", "annotations")}
    return _replacing(fields, **parts)


def _replacing(fields: Object, **parts: Any) -> Object:
    """A part that is empty is left out."""
    return {**_without(fields, parts), **without_empty(parts)}


def _without(fields: Object, keys: Collection[str]) -> Object:
    return {key: value for key, value in fields.items() if key not in keys}


def _not_matching(fields: Object, keys: re.Pattern[str]) -> Object:
    return {key: value for key, value in fields.items() if not keys.fullmatch(key)}
