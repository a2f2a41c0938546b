# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Everything that one role's pod is built from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .._kube.resources import Object
from .mounts import Mounts
from .settings import PodSettings


@dataclass(frozen=True)
class Helpers:
    """How the collection's own pods and containers run. No part of what a job is."""

    supervisor_image: str | None = None
    supervisor_service_account: str | None = None
    sync_image: str | None = None
    pod: Object = field(default_factory=dict)


@dataclass(frozen=True)
class PodBlueprint:
    job: str
    role: str
    #: The name of the main container.
    container: str
    settings: PodSettings
    mounts: Mounts
    helpers: Helpers
    #: The labels by which the job finds its pods. Nothing overrides them.
    own_labels: dict[str, str]
    #: The job's, under those of the role.
    labels: dict[str, str]
    annotations: dict[str, str]
    #: The framework's and the backend's variables. They come first, so that the user's can replace them.
    env: Sequence[Object] = ()
    #: The framework's and the backend's parts of the pod template.
    layers: Sequence[Object] = ()
    #: Runs after all of the user's init containers.
    last_init_container: Object | None = None
    grace_period: int | None = None
    node_loss_timeout: int | None = None
    #: A server may be moved by an autoscaler, and may have a mesh's sidecar.
    runs_to_an_end: bool = True

    def adding(self, env: Sequence[Object] = (), layer: Object | None = None) -> PodBlueprint:
        """These variables go before those that it has, which may then refer to them."""
        return replace(self, env=[*env, *self.env], layers=[*self.layers, layer or {}])
