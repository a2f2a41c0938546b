# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The objects around an anchor: made after it, owned by it, and put back when they go missing."""

from __future__ import annotations

from dataclasses import dataclass

from ..._core.errors import KubetrainError
from ..._kube.client import Client
from ..._kube.resources import Object, dig, resource_of
from ..._pods.templates import merge_template
from ..._pods.volumes import config_maps
from ..._programs.common.names import JOB_LABEL, KIND_LABEL
from ..model.tensorboard import tensorboard_objects
from ..model.workload import Workload


@dataclass(frozen=True)
class Owner:
    """Whose objects a plan may reuse or replace."""

    kind: str
    name: str
    formerly: str | None = None

    def title(self, namespace: str) -> str:
        return f"{self.kind} {namespace}/{self.name}"

    @property
    def kinds(self) -> list[str]:
        return [self.kind, self.formerly] if self.formerly else [self.kind]


def wanted_companions(workload: Workload, finished: bool = False) -> list[Object]:
    """A finished job needs only its TensorBoard."""
    intent = workload.intent
    for_training = [] if finished else [*config_maps(intent.name, intent.mounts), *workload.companions]
    tensorboard = tensorboard_objects(intent, workload.placement.run_name)
    metadata = {"namespace": intent.namespace, "labels": intent.own_labels}
    return [merge_template(item, {"metadata": metadata}) for item in (*for_training, *tensorboard)]


def title(manifest: Object) -> str:
    return f"{manifest['kind']}/{manifest['metadata']['name']}"


def holder_of_name(client: Client, owner: Owner, manifest: Object) -> Object | None:
    """The object that holds this manifest's name. Raises unless it belongs to a job of the same kind and name."""
    resource, name = resource_of(manifest), manifest["metadata"]["name"]
    found = client.get(resource, client.namespace, name)
    need = f"{owner.title(client.namespace)} needs a {resource.kind} named {name}"
    if found and dig(found, "metadata", "labels", JOB_LABEL) != owner.name:
        raise KubetrainError(f"{need}, and one exists that belongs to something else. Give the job another name.")
    kind = dig(found, "metadata", "labels", KIND_LABEL) or owner.kind
    if kind not in owner.kinds:
        raise KubetrainError(f"{need}, which the {kind} of the same name has. Give one of them another name.")
    return found
