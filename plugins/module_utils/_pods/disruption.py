# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What keeps a training pod on its node, and what takes it off a lost one."""

from __future__ import annotations

from .._kube.resources import Object

AUTOSCALER_ANNOTATIONS = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}
_LOSS_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def leaving_lost_nodes(pod: Object, seconds: int, insist: bool = False) -> Object:
    """Unless it insists, a toleration that names one of these taints stays as it is."""
    others = [item for item in pod["spec"].get("tolerations", []) if not (insist and item.get("key") in _LOSS_TAINTS)]
    keys = [key for key in _LOSS_TAINTS if all(item.get("key") != key for item in others)]
    ours = [{"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds} for key in keys]
    # The first that matches counts, and a later one may tolerate everything for ever.
    return {**pod, "spec": {**pod["spec"], "tolerations": [*ours, *others]}}
