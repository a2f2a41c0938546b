# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one pod builder: a blueprint becomes a pod template, for every job kind and backend."""

from __future__ import annotations

import re

from .._core.errors import InputError
from .._kube.resources import Object, dig, without_empty
from .._programs.common.names import ROLE_LABEL
from .blueprint import PodBlueprint
from .code_sync import code_sync
from .disruption import AUTOSCALER_ANNOTATIONS, leaving_lost_nodes
from .helper_pods import NO_SIDECAR_ANNOTATIONS, NO_SIDECAR_LABELS
from .runner import shell_command
from .settings import GPU_RESOURCE, PodSettings
from .templates import literal, main_container, merge_template, variable
from .volumes import mounted

RDMA_RESOURCE = "rdma/hca"


def build_pod(blueprint: PodBlueprint) -> Object:
    """The role's pod template, whose first container is the main one.

    Later layers win: the blueprint's `env`, the template of a definition, the options, the blueprint's `layers`, then
    `pod_template`.
    """
    settings = blueprint.settings
    pod: Object = {
        "metadata": _default_metadata(blueprint),
        "spec": {"containers": [{"name": blueprint.container, "env": list(blueprint.env)}]},
    }
    pod = merge_template(pod, settings.template)
    layers = (
        _from_options(settings, pod),
        mounted(blueprint.job, blueprint.mounts),
        code_sync(blueprint, pod),
        *blueprint.layers,
    )
    grace = (
        {} if blueprint.grace_period is None else {"spec": {"terminationGracePeriodSeconds": blueprint.grace_period}}
    )
    for layer in (*layers, grace, settings.pod_template):
        pod = merge_template(pod, layer)
    _require_images(pod, blueprint.role, blueprint.container)
    _adapt_to_devices(pod["spec"], settings.gpu_resource)
    if blueprint.node_loss_timeout is not None:
        pod = leaving_lost_nodes(pod, blueprint.node_loss_timeout, insist=True)
    if blueprint.last_init_container:
        pod = merge_template(pod, {"spec": {"initContainers": [blueprint.last_init_container]}})
    return dict(merge_template(pod, {"metadata": {"labels": {**blueprint.own_labels, ROLE_LABEL: blueprint.role}}}))


def _default_metadata(blueprint: PodBlueprint) -> Object:
    if not blueprint.runs_to_an_end:
        return {"labels": blueprint.labels, "annotations": blueprint.annotations}
    # Kueue would queue pods that carry its labels a second time.
    labels = {key: value for key, value in blueprint.labels.items() if not key.startswith("kueue.x-k8s.io/")}
    annotations = {**NO_SIDECAR_ANNOTATIONS, **AUTOSCALER_ANNOTATIONS, **blueprint.annotations}
    return {"labels": {**NO_SIDECAR_LABELS, **labels}, "annotations": annotations}


def _from_options(settings: PodSettings, base: Object) -> Object:
    env = [variable(name, literal(value)) for name, value in settings.env.items()]
    env += [
        {"name": name, "valueFrom": {"secretKeyRef": {"name": source.secret, "key": source.key}}}
        for name, source in settings.secret_env.items()
    ]
    container = {
        "image": settings.image,
        "imagePullPolicy": settings.image_pull_policy,
        "workingDir": settings.working_dir,
        "env": env,
        "resources": _resources(settings),
        "securityContext": {"capabilities": {"add": ["IPC_LOCK"]}} if settings.rdma else None,
        **_invocation(settings, main_container(base)),
    }
    spec: Object = {
        "nodeSelector": settings.node_selector,
        "tolerations": settings.tolerations,
        "priorityClassName": settings.priority_class,
        "serviceAccountName": settings.service_account,
        "runtimeClassName": settings.runtime_class,
        "imagePullSecrets": [{"name": name} for name in settings.image_pull_secrets],
    }
    if settings.shm_size:
        container["volumeMounts"] = [{"name": "shm", "mountPath": "/dev/shm"}]
        spec["volumes"] = [{"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": settings.shm_size}}]
    container = without_empty(container) | ({"args": None} if settings.args == [] else {})
    spec = without_empty(spec) | ({"tolerations": None} if settings.tolerations == [] else {})
    return {
        "metadata": {"labels": settings.labels, "annotations": settings.annotations},
        "spec": {**spec, "containers": [container]},
    }


def _invocation(settings: PodSettings, base: Object) -> Object:
    command, args = settings.command or [], [literal(word) for word in settings.args or []]
    if isinstance(command, str):
        has_args = base.get("args") if settings.args is None else settings.args
        command = shell_command(_taking_arguments(command) if has_args else command)
    return {"command": [literal(word) for word in command], "args": args}


def _taking_arguments(script: str) -> str:
    """Arguments go to the end of a plain command. In any other script they could miss the trainer unnoticed."""
    unquoted = re.sub(r"'[^']*'", "", script)
    if re.search(r"\$\{?[@*1-9]", unquoted):
        return script
    if re.search(r"[\n;|&#<>]", re.sub(r'"[^"]*"|&&|\\\n', "", unquoted)):
        raise InputError('command: this script would not pass on args. Write "$@" where they belong, or use a list.')
    return f'{script} "$@"'


def _resources(settings: PodSettings) -> Object:
    amounts = without_empty({"cpu": settings.cpu, "memory": settings.memory})
    if settings.gpus is not None:
        amounts[settings.gpu_resource] = str(settings.gpus) if settings.gpus else None
    if settings.rdma:
        amounts[RDMA_RESOURCE] = "1"
    return {"requests": amounts, "limits": dict(amounts)} if amounts else {}


def _require_images(pod: Object, role: str, main: str) -> None:
    for container in dig(pod, "spec", "containers") or [{}]:
        name = container.get("name", main)
        if not container.get("image") and name == main:
            raise InputError(f"image is required: set it on the job or on {role}.")
        if not container.get("image"):
            raise InputError(f"pod_template: container {name} of {role} has no image. The main one is named {main}.")


def has_devices(spec: Object) -> bool:
    return bool(_devices(spec) or spec.get("resourceClaims"))


def _devices(spec: Object) -> set[str]:
    limits = dig(spec["containers"][0], "resources", "limits") or {}
    return {name for name, amount in limits.items() if "/" in name and name != RDMA_RESOURCE and amount != "0"}


def _adapt_to_devices(spec: Object, gpu_resource: str) -> None:
    if _devices(spec) & {gpu_resource, GPU_RESOURCE}:
        tolerated = {toleration.get("key") for toleration in spec.get("tolerations", [])}
        for key in sorted({gpu_resource, GPU_RESOURCE} - tolerated):
            spec.setdefault("tolerations", []).append({"key": key, "operator": "Exists", "effect": "NoSchedule"})
    elif not has_devices(spec):
        # CUDA images ask for every GPU of their node unless told otherwise.
        env = spec["containers"][0].setdefault("env", [])
        if all(entry.get("name") != "NVIDIA_VISIBLE_DEVICES" for entry in env):
            env.append(variable("NVIDIA_VISIBLE_DEVICES", "void"))
