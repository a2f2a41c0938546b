# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fits a pod's security settings to the `restricted` level, and to OpenShift. Pure."""

from __future__ import annotations

import copy
from collections.abc import Callable

from .._kube.resources import Object, dig
from .helper_pods import UNPRIVILEGED_USER, all_containers, helper_containers, restricted_context
from .single_node import serves_one_node

_PROVISIONER = "volume.kubernetes.io/storage-provisioner"
#: Gives the claim of a name, if it exists and may be read.
FindClaim = Callable[[str], Object | None]


def user_of(template: Object) -> int | None:
    holders = (template["spec"]["containers"][0], template["spec"])
    users = [dig(holder, "securityContext", "runAsUser") for holder in holders]
    return next((user for user in users if user is not None), None)


def hardened(template: Object, choose_user: bool, find_claim: FindClaim) -> Object:
    """Fills in what `restricted` asks for and the template leaves unsaid."""
    fitted = copy.deepcopy(template)
    shared = fitted["spec"].setdefault("securityContext", {})
    if choose_user and user_of(template) is None:
        shared["runAsUser"] = UNPRIVILEGED_USER
        if "fsGroup" not in shared:
            _give_group(fitted, find_claim)
        shared.setdefault("fsGroupChangePolicy", "OnRootMismatch")
    for container in all_containers(fitted):
        missing = {key: value for key, value in restricted_context(None).items() if key not in shared}
        context = container["securityContext"] = {**missing, **container.get("securityContext", {})}
        context["capabilities"].setdefault("drop", ["ALL"])
    return fitted


def _give_group(template: Object, find_claim: FindClaim) -> None:
    """A user other than root needs `fsGroup` to write to a new disk. But the kubelet gives that group every file of
    each volume that is not read-only, which must not reach a share, or data that is only read, of somebody else's.
    """
    spec = template["spec"]
    mounts = [mount for container in all_containers(template) for mount in container.get("volumeMounts") or []]
    written = {mount.get("name") for mount in mounts if not mount.get("readOnly")}
    volumes = {
        volume["name"]: source
        for volume in spec.get("volumes") or []
        if (source := volume.get("persistentVolumeClaim")) and not source.get("readOnly")
    }
    spared = {
        name
        for name, source in volumes.items()
        if (claim := find_claim(source.get("claimName", "")))
        and not _is_made_here(claim)
        and not (name in written and serves_one_node(claim))
    }
    if spared and (spared & written or not written & volumes.keys()):
        spec["securityContext"].setdefault("supplementalGroups", [UNPRIVILEGED_USER])
        return
    spec["securityContext"]["fsGroup"] = UNPRIVILEGED_USER
    for name in spared:
        volumes[name]["readOnly"] = True


def _is_made_here(claim: Object) -> bool:
    """A claim of ours can also be bound to a volume that was there before."""
    is_new = not claim["spec"].get("volumeName") or dig(claim, "metadata", "annotations", _PROVISIONER)
    return bool(is_new) and dig(claim, "metadata", "labels", "app.kubernetes.io/managed-by") == "kubetrain"


def with_assigned_user(template: Object, helper: bool, chosen: tuple[int, ...] | None) -> Object:
    """OpenShift assigns each namespace's ids. The helpers lose these `chosen` ones, or with None any that they have."""
    fitted = copy.deepcopy(template)
    holders = [*helper_containers(fitted, helper), *([fitted["spec"]] if helper else [])]
    for context in (holder.get("securityContext", {}) for holder in holders):
        for key in ("runAsUser", "fsGroup"):
            if chosen is None or context.get(key) in chosen:
                context.pop(key, None)
        if context.get("supplementalGroups") == [UNPRIVILEGED_USER]:
            context.pop("supplementalGroups", None)
    return fitted
