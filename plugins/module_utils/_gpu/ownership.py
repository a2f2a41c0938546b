# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds what the NVIDIA GPU Operator, or someone else's device plugin, already does on a node. Private."""

from __future__ import annotations

from .._kube.client import Client, ignoring
from .._kube.resources import Object, Resource, dig
from .device_plugin import DAEMON_SET, PLUGIN_LABELS, PRESENT
from .nodes import full_name, labels_of

CLUSTER_POLICY = Resource("nvidia.com/v1", "ClusterPolicy", "clusterpolicies")
#: Our name for each component, its section of a ClusterPolicy, and the end of its node label.
_COMPONENTS = (
    ("driver", "driver", "driver"),
    ("toolkit", "toolkit", "container-toolkit"),
    ("device_plugin", "devicePlugin", "device-plugin"),
)


def cluster_policy(client: Client) -> Object | None:
    with ignoring(404):
        return next(iter(client.list(CLUSTER_POLICY, None).items), None)
    return None


def operator_components(policy: Object | None, node_labels: dict[str, str]) -> list[str]:
    if node_labels.get("nvidia.com/gpu.deploy.operands") == "false":
        return []
    owned = []
    for name, section, suffix in _COMPONENTS:
        label = node_labels.get(f"nvidia.com/gpu.deploy.{suffix}")
        # The Operator labels a node for every component, enabled or not, and may not have seen this one yet.
        enabled = dig(policy, "spec", section, "enabled") is not False if policy else label == "true"
        if enabled and label in (None, "true"):
            owned.append(name)
    return owned


def other_device_plugin(client: Client, node_labels: dict[str, str]) -> str:
    """The DaemonSet of another NVIDIA device plugin that runs on this node, or will once it is labelled."""
    labels = {**node_labels, PRESENT: "true"}
    for daemon_set in client.list(DAEMON_SET, None).items:
        pod = daemon_set["spec"]["template"]["spec"]
        if (
            not PLUGIN_LABELS.items() <= labels_of(daemon_set).items()
            and any(map(_is_device_plugin, pod["containers"]))
            and (pod.get("nodeSelector") or {}).items() <= labels.items()
        ):
            return full_name(daemon_set)
    return ""


def _is_device_plugin(container: Object) -> bool:
    # The plugin's image also holds feature discovery and the MPS daemon.
    command = " ".join(container.get("command") or [])
    other_program = any(name in command for name in ("gpu-feature-discovery", "mps-control-daemon", "config-manager"))
    names = f"{container['name']} {container.get('image', '')}"
    return "nvidia" in names and "device-plugin" in names and not other_program
