# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Manifests for NVIDIA's device plugin. Private and pure.

Each degree of time-slicing has its own DaemonSet, and a node label picks one. So nodes can differ, and changing one
node restarts no other node's plugin.
"""

from __future__ import annotations

import json

from .._kube.resources import CONFIG_MAP, Object, Resource
from .nodes import GPU

DAEMON_SET = Resource("apps/v1", "DaemonSet", "daemonsets")
RUNTIME_CLASS = Resource("node.k8s.io/v1", "RuntimeClass", "runtimeclasses")
DEFAULT_IMAGE = "nvcr.io/nvidia/k8s-device-plugin:v0.20.0"
PRESENT = "nvidia.com/gpu.present"
SHARES = "kubetrain.io/gpu-shares"
PLUGIN_LABELS = {"app.kubernetes.io/name": "nvidia-device-plugin", "app.kubernetes.io/managed-by": "kubetrain"}
_SOCKETS = "/var/lib/kubelet/device-plugins"


def runtime_class() -> Object:
    return RUNTIME_CLASS.manifest({"name": "nvidia"}, handler="nvidia")


def _metadata(namespace: str, shares: int) -> Object:
    labels = {**PLUGIN_LABELS, SHARES: str(shares)}
    return {"name": f"kubetrain-device-plugin-x{shares}", "namespace": namespace, "labels": labels}


def config_map(namespace: str, shares: int) -> Object:
    config: Object = {"version": "v1"}
    if shares > 1:
        config["sharing"] = {"timeSlicing": {"resources": [{"name": GPU, "replicas": shares}]}}
    return CONFIG_MAP.manifest(_metadata(namespace, shares), data={"config.yaml": json.dumps(config)})


def daemon_set(namespace: str, shares: int, image: str, pull_secrets: list[str]) -> Object:
    metadata = _metadata(namespace, shares)
    container = {
        "name": "device-plugin",
        "image": image,
        "env": [{"name": "CONFIG_FILE", "value": "/config/config.yaml"}],
        "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [
            {"name": "sockets", "mountPath": _SOCKETS},
            {"name": "config", "mountPath": "/config", "readOnly": True},
        ],
    }
    # When a node changes DaemonSet, its new plugin waits until the old one has let go of the socket.
    alone = {"labelSelector": {"matchLabels": PLUGIN_LABELS}, "topologyKey": "kubernetes.io/hostname"}
    pod = {
        "nodeSelector": {SHARES: str(shares)},
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [alone]}},
        "tolerations": [{"operator": "Exists", "effect": "NoSchedule"}],
        "priorityClassName": "system-node-critical",
        "runtimeClassName": "nvidia",
        "automountServiceAccountToken": False,
        "imagePullSecrets": [{"name": name} for name in pull_secrets],
        "containers": [container],
        "volumes": [
            {"name": "sockets", "hostPath": {"path": _SOCKETS}},
            {"name": "config", "configMap": {"name": metadata["name"]}},
        ],
    }
    template = {"metadata": {"labels": metadata["labels"]}, "spec": pod}
    return DAEMON_SET.manifest(metadata, spec={"selector": {"matchLabels": metadata["labels"]}, "template": template})
