# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: on which node the loader runs. Pure.

A claim that serves one node can be reached only where it is in use, and its first pod decides where its disk is made.
"""

from __future__ import annotations

from .._core.errors import KubetrainError
from .._core.task import Params
from .._kube.resources import Object, without_empty
from .._pods.node_choice import near, on_node_of
from .._pods.settings import pod_settings
from .._pods.single_node import volume_of
from .claim import title
from .holders import Users


def asked_placement(params: Params) -> Object:
    """The options that the job modules have too, as fields of a pod spec."""
    settings = pod_settings({option: params.get(option) for option in ("node_selector", "tolerations")}, {}, "loader")
    return without_empty({"nodeSelector": settings.node_selector, "tolerations": settings.tolerations})


def placed(spec: Object, claim: Object, purpose: str, users: Users) -> Object:
    """The loader's pod spec, on the claim's node if it has one, else near the jobs that wait for it."""
    modes = set(claim["spec"]["accessModes"])
    live = [holder for holder in users.pods if holder.is_live and holder.loader_purpose != purpose]
    # A pod that has a node and is not running may itself be waiting for the disk.
    seated = sorted((h for h in live if h.pod["spec"].get("nodeName")), key=lambda holder: holder.phase != "Running")
    if "ReadWriteOncePod" in modes and (others := [holder for holder in seated if not holder.is_loader]):
        raise KubetrainError(
            f"The {title(claim)} is ReadWriteOncePod and {Users(others)} holds it. Wait for it to end."
        )
    if modes & {"ReadWriteMany", "ReadOnlyMany"}:
        return spec
    if seated:
        return on_node_of(spec, seated[0].pod["spec"])
    waiting = [holder.pod["spec"] for holder in live if holder.reads_data]
    return near(spec, waiting or [each for job in users.jobs for each in job.pod_specs])


def scheduling_advice(claim: Object) -> str:
    """For a loader that no node takes."""
    volume = claim["spec"].get("volumeName")
    if not volume:
        return "Check that the claim can be bound, and the loader's node_selector and tolerations."
    return (
        f"The claim has {volume_of(claim)}. It may be tied to one node or"
        f" zone (see kubectl describe pv {volume}). Check that a node there is up and has room, and that the loader's"
        " node_selector and tolerations allow it."
    )
