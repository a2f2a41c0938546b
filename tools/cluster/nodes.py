"""What happens to nodes on real clusters. The first node holds the control plane, and cannot be lost."""

from __future__ import annotations

import json

from .provider import Cluster, Provider
from .providers import provider_of
from .shell import ClusterError, kubectl, wait_until

PRETEND_GPUS = 8


def names() -> list[str]:
    return provider_of(Cluster.current()).node_names()


def drain(node: str) -> None:
    """Evict the node's pods, but for the cluster's own, and wait until they are gone."""
    _provider_for(node, may_be_first=True)
    ours = ("--pod-selector=app!=volume-provisioner,k8s-app!=kube-dns", "--ignore-daemonsets")
    kubectl("drain", node, *ours, "--force", "--delete-emptydir-data", "--timeout=300s")


def cut_off(node: str) -> None:
    """The node and its pods run on, and can still write to shared volumes, but no packet gets in or out."""
    _provider_for(node).set_cable(node, connected=False)


def pull_plug(node: str) -> None:
    # The cable first, or the dying sockets would say goodbye.
    cut_off(node)
    _provider_for(node).set_power(node, on=False)


def bring_back(node: str) -> None:
    """Undo any of the above, and return once the node takes pods."""
    provider = _provider_for(node, may_be_first=True)
    if node != names()[0]:
        provider.set_power(node, on=True)
        provider.set_cable(node, connected=True)
        # A short absence leaves the node Ready all along, so ask the kubelet itself.
        health = f"--raw=/api/v1/nodes/{node}/proxy/healthz"
        wait_until(f"the kubelet of {node}", lambda: kubectl("get", health, "--request-timeout=3s"))
    wait_until(f"{node} to be ready", lambda: is_ready(node) and not _is_tainted_as_away(node))
    gpus = {"nvidia.com/gpu": str(PRETEND_GPUS)}
    patch = json.dumps({"status": {"capacity": gpus, "allocatable": gpus}})
    kubectl("patch", "node", node, "--subresource=status", f"--patch={patch}")
    kubectl("label", "node", node, "test.kubetrain.io/kubelet=true")
    kubectl("uncordon", node)


def is_ready(node: str) -> bool:
    return kubectl("get", "node", node, '--output=jsonpath={.status.conditions[?(@.type=="Ready")].status}') == "True"


def _is_tainted_as_away(node: str) -> bool:
    taints = kubectl("get", "node", node, "--output=jsonpath={.spec.taints[*].key}").split()
    return not {"node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"}.isdisjoint(taints)


def _provider_for(node: str, may_be_first: bool = False) -> Provider:
    provider = provider_of(Cluster.current())
    first, *further = provider.node_names()
    if node not in (first, *further):
        raise ClusterError(f"There is no node {node!r}. Choose from: {', '.join([first, *further])}.")
    if node == first and not may_be_first:
        raise ClusterError(f"{node} holds the control plane. Take another node, from `make cluster NODES=3`.")
    return provider
