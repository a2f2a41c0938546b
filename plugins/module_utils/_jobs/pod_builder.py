# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one pod builder: a role's settings become a pod template, for every job kind and backend."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._errors import InputError
from .._kube.helper_pods import NO_SIDECAR_ANNOTATIONS, NO_SIDECAR_LABELS, merge_template
from .._kube.resources import Object, dig, without_empty
from .._kube.values import literal
from .code_sync import code_sync
from .intent import Intent
from .names import ROLE_LABEL
from .pod_settings import GPU_RESOURCE
from .volumes import mounted

RDMA_RESOURCE = "rdma/hca"


def variable(name: str, value: str) -> Object:
    """A variable in which Kubernetes expands `$(EARLIER)`. Pass users' text through `literal` first."""
    return {"name": name, "value": value}


def field_variable(name: str, path: str) -> Object:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def build_pod(intent: Intent, role: str, env: Sequence[Object] = (), extra: Object | None = None) -> Object:
    """The role's pod template, whose first container is the main one.

    Later layers win: the template of a definition, the options, the backend's `extra`, then `pod_template`.
    `env` holds the backend's variables; they come first, so that the user's can replace them.
    """
    settings, container = intent.roles[role], intent.container
    pod: Object = {
        "metadata": _default_metadata(intent),
        "spec": {"containers": [{"name": container, "env": list(env)}]},
    }
    pod = merge_template(pod, settings.get("template", {}))
    layers = (_from_options(settings, pod), mounted(intent), code_sync(intent, settings, pod), extra)
    for layer in (*layers, settings.get("pod_template")):
        pod = merge_template(pod, layer or {})
    _require_images(pod, role, container)
    _adapt_to_devices(pod["spec"], settings.get("gpu_resource", GPU_RESOURCE))
    return dict(merge_template(pod, {"metadata": {"labels": {**intent.own_labels, ROLE_LABEL: role}}}))


def main_container(pod: Object) -> Object:
    container: Object = pod["spec"]["containers"][0]
    return container


def _default_metadata(intent: Intent) -> Object:
    # Kueue would queue pods that carry its labels a second time.
    labels = {key: value for key, value in intent.live.labels.items() if not key.startswith("kueue.x-k8s.io/")}
    return {
        "labels": {**NO_SIDECAR_LABELS, **labels},
        "annotations": {**NO_SIDECAR_ANNOTATIONS, **intent.live.annotations},
    }


def _from_options(settings: Object, base: Object) -> Object:
    env = [variable(name, literal(value)) for name, value in settings.get("env", {}).items()]
    env += [
        {"name": name, "valueFrom": {"secretKeyRef": {"name": source["secret"], "key": source["key"]}}}
        for name, source in settings.get("secret_env", {}).items()
    ]
    container = {
        "image": settings.get("image"),
        "imagePullPolicy": settings.get("image_pull_policy"),
        "workingDir": settings.get("working_dir"),
        "env": env,
        "resources": _resources(settings),
        "securityContext": {"capabilities": {"add": ["IPC_LOCK"]}} if settings.get("rdma") else None,
        **_invocation(settings, main_container(base)),
    }
    spec = {
        "nodeSelector": settings.get("node_selector"),
        "tolerations": settings.get("tolerations"),
        "priorityClassName": settings.get("priority_class"),
        "serviceAccountName": settings.get("service_account"),
        "runtimeClassName": settings.get("runtime_class"),
        "imagePullSecrets": [{"name": name} for name in settings.get("image_pull_secrets", [])],
    }
    if "shm_size" in settings:
        container["volumeMounts"] = [{"name": "shm", "mountPath": "/dev/shm"}]
        spec["volumes"] = [{"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": settings["shm_size"]}}]
    # An empty list, which only a role from a definition keeps, takes the definition's away.
    container = without_empty(container) | ({"args": None} if settings.get("args") == [] else {})
    spec = without_empty(spec) | ({"tolerations": None} if settings.get("tolerations") == [] else {})
    return {
        "metadata": {part: settings.get(part, {}) for part in ("labels", "annotations")},
        "spec": {**spec, "containers": [container]},
    }


def _invocation(settings: Object, base: Object) -> Object:
    command, args = settings.get("command", []), [literal(word) for word in settings.get("args", [])]
    if isinstance(command, str):
        has_args = settings.get("args", base.get("args"))
        command = ["/bin/sh", "-e", "-c", _taking_arguments(command) if has_args else command, "sh"]
    return {"command": [literal(word) for word in command], "args": args}


def _taking_arguments(script: str) -> str:
    """Arguments go to the end of a plain command. In any other script they could miss the trainer unnoticed."""
    unquoted = re.sub(r"'[^']*'", "", script)
    if re.search(r"\$\{?[@*1-9]", unquoted):
        return script
    if re.search(r"[\n;|&#<>]", re.sub(r'"[^"]*"|&&|\\\n', "", unquoted)):
        raise InputError('command: this script would not pass on args. Write "$@" where they belong, or use a list.')
    return f'{script} "$@"'


def _resources(settings: Object) -> Object:
    amounts: Object = {key: settings[key] for key in ("cpu", "memory") if key in settings}
    if "gpus" in settings:
        amounts[settings.get("gpu_resource", GPU_RESOURCE)] = str(settings["gpus"]) if settings["gpus"] else None
    if settings.get("rdma"):
        amounts[RDMA_RESOURCE] = "1"
    return {"requests": amounts, "limits": dict(amounts)} if amounts else {}


def _require_images(pod: Object, role: str, main: str) -> None:
    for container in dig(pod, "spec", "containers") or [{}]:
        name = container.get("name", main)
        if not container.get("image") and name == main:
            raise InputError(f"image is required: set it on the job or on {role}.")
        if not container.get("image"):
            raise InputError(f"pod_template: container {name} of {role} has no image. The main one is named {main}.")


def _adapt_to_devices(spec: Object, gpu_resource: str) -> None:
    container = spec["containers"][0]
    limits = dig(container, "resources", "limits") or {}
    devices = {name for name, amount in limits.items() if "/" in name and name != RDMA_RESOURCE and amount != "0"}
    if devices & {gpu_resource, GPU_RESOURCE}:
        tolerated = {toleration.get("key") for toleration in spec.get("tolerations", [])}
        for key in sorted({gpu_resource, GPU_RESOURCE} - tolerated):
            spec.setdefault("tolerations", []).append({"key": key, "operator": "Exists", "effect": "NoSchedule"})
    elif not devices and not spec.get("resourceClaims"):
        # CUDA images ask for every GPU of their node unless told otherwise.
        env = container.setdefault("env", [])
        if all(entry.get("name") != "NVIDIA_VISIBLE_DEVICES" for entry in env):
            env.append(variable("NVIDIA_VISIBLE_DEVICES", "void"))
