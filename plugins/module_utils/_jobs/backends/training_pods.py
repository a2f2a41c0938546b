# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The last step from a role to its pods, on every backend."""

from __future__ import annotations

from ..._kube.resources import Object
from ..._pods.runner import has_runner, with_runner
from ..._pods.templates import main_container, merge_template
from ..._programs.common.names import CONTAINER_LABEL, RUNNER_LABEL
from ..._programs.common.sources import pinned
from ..model.placement import Placement


def training_pod(template: Object) -> Object:
    """With the runner where it can have one, and with the labels by which the judge reads it."""
    pod = with_runner(template)
    labels = {CONTAINER_LABEL: main_container(pod)["name"], RUNNER_LABEL: str(has_runner(pod)).lower()}
    return dict(merge_template(pod, {"metadata": {"labels": labels}}))


def with_pins(template: Object, placement: Placement) -> Object:
    """For a job without a supervisor. Nothing could take a pin back, so it gets only digests that a registry has."""
    sources = placement.ledger.sources
    return pinned(
        template, {name: pin for name, pin in sources.pins.items() if name in sources.expected}, sources.commit
    )
