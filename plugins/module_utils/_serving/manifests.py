# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A server's Deployment and Service. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from .._kube.resources import DEPLOYMENT, SERVICE, Object, dig
from .._pods.blueprint import Helpers, PodBlueprint
from .._pods.builder import build_pod
from .._pods.claim_mounts import ClaimMount
from .._pods.mounts import Mounts
from .._pods.settings import GPU_RESOURCE
from .._pods.single_node import NODE_LABEL, TRAINER, as_server, user_label
from .._pods.templates import merge_template, variable
from .._programs.common.names import SERVER_LABEL
from .._programs.common.objects import is_active
from .intent import ROLE, ServerIntent
from .record import REVISION_ANNOTATION, Release, Serving

#: A pod that is told to stop answers for this long, until every node has stopped sending to it.
DRAIN_SECONDS = 5
#: A pod counts as available once it has been ready for this long. One that replaces another must last longer.
STEADY_SECONDS = 2
_PORT_NAME = "http"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def pod_template(intent: ServerIntent, release: Release) -> Object:
    assert intent.pod is not None
    folder = intent.model_dir
    paths = {folder: release.model.path, **release.linked}
    data = {place: ClaimMount(release.model.claim, path or None, read_only=True) for place, path in paths.items()}
    probe: Object = {"httpGet": {"path": intent.ready_path}} if intent.ready_path else {"tcpSocket": {}}
    probe = {kind: {**fields, "port": _PORT_NAME} for kind, fields in probe.items()}
    container = {
        "ports": [{"name": _PORT_NAME, "containerPort": intent.port}],
        "readinessProbe": {**probe, "periodSeconds": 2, "timeoutSeconds": 5},
        "lifecycle": {"preStop": {"sleep": {"seconds": DRAIN_SECONDS}}},
    }
    variables = {"MODEL_NAME": intent.name, "KUBETRAIN_MODEL_DIR": folder, "KUBETRAIN_PORT": str(intent.port)}
    blueprint = PodBlueprint(
        job=intent.name,
        role=ROLE,
        container=ROLE,
        settings=intent.pod,
        mounts=Mounts(data=data),
        helpers=Helpers(),
        own_labels={SERVER_LABEL: intent.name},
        labels=intent.labels,
        annotations={},
        env=[variable(name, value) for name, value in variables.items()],
        # Service links would put NAME_PORT=tcp://... where servers look for a number.
        layers=[{"spec": {"containers": [container], "enableServiceLinks": False}}],
        runs_to_an_end=False,
    )
    revision = {"metadata": {"annotations": {REVISION_ANNOTATION: release.revision}}}
    return dict(merge_template(build_pod(blueprint), revision))


def beside_its_disk(template: Object, claim: str, users: Sequence[Object]) -> Object:
    """For a claim that serves one node. `users` are the pods that have mounted it.

    Where it is free, the last trainer's node is best: the next trainer will find the disk within reach.
    """
    placed = [pod for pod in users if pod["spec"].get("nodeName")]
    trainers = [pod for pod in placed if pod["metadata"]["labels"][user_label(claim)] == TRAINER]
    trainer, holder = _latest(trainers), _latest([pod for pod in placed if is_active(pod)] or trainers)
    inherited = [
        item for item in dig(trainer or holder, "spec", "tolerations") or [] if item.get("effect") != "NoExecute"
    ]
    gpu_nodes = {"key": GPU_RESOURCE, "operator": "Exists", "effect": "NoSchedule"}
    tolerations = [*template["spec"].get("tolerations", []), gpu_nodes, *inherited]
    spec: Object = {"tolerations": [item for at, item in enumerate(tolerations) if item not in tolerations[:at]]}
    # It selects no pod, and takes the place of the default that would spread them over the nodes.
    unspread = {"maxSkew": 1, "topologyKey": NODE_LABEL, "whenUnsatisfiable": "ScheduleAnyway"}
    spec["topologySpreadConstraints"] = template["spec"].get("topologySpreadConstraints") or [unspread]
    if holder:
        node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [holder["spec"]["nodeName"]]}]}
        own = dig(template, "spec", "affinity", "nodeAffinity", _PREFERRED) or []
        spec["affinity"] = {"nodeAffinity": {_PREFERRED: [*own, {"weight": 100, "preference": node}]}}
    # A pod that waited on another node would take the disk between two of a trainer's attempts.
    return as_server(merge_template(template, {"spec": spec}), claim, insists=any(map(is_active, trainers)))


def _latest(pods: Sequence[Object]) -> Object | None:
    return max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default=None)


def deployment(intent: ServerIntent, serving: Serving, template: Object, replicas: int) -> Object:
    labels = {SERVER_LABEL: intent.name}
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "minReadySeconds": STEADY_SECONDS,
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "template": template,
    }
    metadata = {"name": intent.name, "namespace": intent.namespace, "labels": labels, "annotations": serving.annotation}
    return DEPLOYMENT.manifest(metadata, spec=spec)


def service(owner: Object, release: Release) -> Object:
    """It finds the port by name, so old and new pods may listen on different ones."""
    metadata = {key: owner["metadata"][key] for key in ("name", "namespace")}
    labels = {SERVER_LABEL: metadata["name"]}
    ports = [{"name": _PORT_NAME, "port": release.settings["port"], "targetPort": _PORT_NAME}]
    metadata |= {"labels": labels, "ownerReferences": [DEPLOYMENT.owner_reference(owner)]}
    return SERVICE.manifest(metadata, spec={"selector": labels, "ports": ports})


def revision_of(template: Object) -> str | None:
    revision: str | None = dig(template, "metadata", "annotations", REVISION_ANNOTATION)
    return revision
