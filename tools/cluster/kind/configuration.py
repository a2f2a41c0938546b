"""The names and the configuration of the kind cluster."""

from __future__ import annotations

import json
import os
from typing import Any

from .. import paths, timings
from ..provider import Cluster

NAME = f"kubetrain-{paths.short_id(paths.CACHE)[:6]}"
REGISTRY = f"{NAME}-registry"
#: On the machine. Several nodes share it.
VOLUMES = paths.STATE / "volumes"
#: On the machine. Every node reads it, to find the registry.
REGISTRY_HOSTS = paths.STATE / "registry-hosts"

_NODE_REGISTRY_HOSTS = "/etc/containerd/certs.d"
_AUDIT_POLICY = "/etc/kubernetes/policies/audit-policy.yaml"
_NODE_LOGS = "/var/log/kubernetes"
# With an election, each restart of the API server would end the controllers too.
_CONTROLLER = {"leader-elect": "false", "kube-api-qps": "500", "kube-api-burst": "1000"}


def named_node_image() -> str:
    return os.environ.get("KUBETRAIN_KIND_IMAGE", "").strip()


def node_names(cluster: Cluster) -> list[str]:
    workers = [f"{NAME}-worker{number if number > 1 else ''}" for number in range(1, cluster.nodes)]
    return [f"{NAME}-control-plane", *workers]


def write_files(cluster: Cluster) -> None:
    # On a node, localhost is the node: send that name to the registry's container. As a mere mirror, it would leave
    # containerd to try localhost for an image that it lacks, and to report that connection as the fault.
    hosts = REGISTRY_HOSTS / cluster.registry / "hosts.toml"
    hosts.parent.mkdir(parents=True)
    address = f'"http://{REGISTRY}:5000"'
    hosts.write_text(f"server = {address}\n[host.{address}]\n")  # containerd 1.6 ignores a file without a host.
    (paths.STATE / "audit-policy.yaml").write_bytes((paths.PACKAGE / "audit-policy.yaml").read_bytes())
    VOLUMES.mkdir()
    # The API server would create the log readable by root only.
    paths.AUDIT_LOG.touch()


def for_kind(cluster: Cluster) -> dict[str, Any]:
    everywhere = [{"hostPath": str(REGISTRY_HOSTS), "containerPath": _NODE_REGISTRY_HOSTS, "readOnly": True}]
    if cluster.nodes > 1:
        everywhere.append({"hostPath": str(VOLUMES), "containerPath": paths.SHARED_VOLUMES})
    audit = [
        {"hostPath": str(paths.STATE / "audit-policy.yaml"), "containerPath": _AUDIT_POLICY, "readOnly": True},
        {"hostPath": str(paths.LOGS), "containerPath": _NODE_LOGS},
    ]
    workers = [{"role": "worker", "extraMounts": everywhere}] * (cluster.nodes - 1)
    return {
        "kind": "Cluster",
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "networking": {"apiServerPort": cluster.api_port},
        "containerdConfigPatches": [
            f'[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "{_NODE_REGISTRY_HOSTS}"\n'
        ],
        "kubeadmConfigPatches": [json.dumps(patch) for patch in _kubeadm_patches(timings.of(cluster))],
        "nodes": [{"role": "control-plane", "extraMounts": [*everywhere, *audit]}, *workers],
    }


def _kubeadm_patches(timing: timings.Timings) -> list[dict[str, Any]]:
    control_plane = {
        "kind": "ClusterConfiguration",
        "apiServer": {
            "extraArgs": {
                "enable-admission-plugins": "NodeRestriction,PodNodeSelector",
                "audit-policy-file": _AUDIT_POLICY,
                "audit-log-path": f"{_NODE_LOGS}/{paths.AUDIT_LOG.name}",
                "audit-log-maxsize": "4000",
                **timing.api_server,
            },
            "extraVolumes": [
                {"name": "audit-policy", "hostPath": _AUDIT_POLICY, "mountPath": _AUDIT_POLICY, "readOnly": True},
                {"name": "audit-log", "hostPath": _NODE_LOGS, "mountPath": _NODE_LOGS},
            ],
        },
        "controllerManager": {"extraArgs": {**_CONTROLLER, **timing.controller_manager}},
        "scheduler": {"extraArgs": _CONTROLLER},
        "etcd": {"local": {"extraArgs": {"unsafe-no-fsync": "true"}}},
    }
    kubelet = {
        "kind": "KubeletConfiguration",
        "maxPods": 250,
        "kubeAPIQPS": 500,
        "kubeAPIBurst": 1000,
        "registryPullQPS": 0,
        "serializeImagePulls": False,
        "nodeLeaseDurationSeconds": timing.lease_seconds,
    }
    return [control_plane, kubelet]
