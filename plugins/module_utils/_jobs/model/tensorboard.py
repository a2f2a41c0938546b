# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A job's TensorBoard: a Deployment and a Service that go when the job goes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..._kube.resources import DEPLOYMENT, SERVICE, Object
from ..._pods.builder import build_pod
from ..._pods.helper_pods import helper_container, helper_image
from ..._pods.mounts import Mounts
from ..._pods.templates import merge_template
from ..._pods.volumes import mounted, mounted_claims
from ..._programs.common.names import JOB_LABEL, ROLE_LABEL, TENSORBOARD_ROLE
from .helper_template import helper_template
from .intent import Intent, TensorBoard

TENSORBOARD_IMAGE = "docker.io/tensorflow/tensorflow:2.19.0"
PORT = 6006


def tensorboard_name(job: str) -> str:
    return f"{job}-tensorboard"


def tensorboard_objects(intent: Intent[Any], run_name: str | None) -> list[Object]:
    settings = intent.live.tensorboard
    if not settings:
        return []
    container = helper_container(
        "tensorboard",
        helper_image(settings.image, "KUBETRAIN_TENSORBOARD_IMAGE", TENSORBOARD_IMAGE),
        ["tensorboard", f"--logdir={settings.log_dir}", "--host=0.0.0.0", f"--port={PORT}"],
        "2Gi",
        env=[{"name": "HOME", "value": "/tmp"}, {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}],
        ports=[{"name": "http", "containerPort": PORT}],
        readinessProbe={"tcpSocket": {"port": PORT}, "periodSeconds": 3},
    )
    mounts = mounted(intent.name, log_mounts(intent, run_name))
    for mount in mounts["spec"]["containers"][0].get("volumeMounts", []):
        mount["readOnly"] = True
    # A ReadWriteOnce claim can be shared only on one node.
    near = {"labelSelector": {"matchLabels": {JOB_LABEL: intent.name}}, "topologyKey": "kubernetes.io/hostname"}
    affinity = {
        "podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": near}]}
    }
    spec = {"containers": [container], "affinity": affinity, "automountServiceAccountToken": False}
    pod = helper_template(intent, TENSORBOARD_ROLE, merge_template({"spec": spec}, mounts)["spec"], grace_seconds=1)
    name, selector = tensorboard_name(intent.name), {**intent.own_labels, ROLE_LABEL: TENSORBOARD_ROLE}
    deployment = {"replicas": 1, "selector": {"matchLabels": selector}, "template": pod}
    return [
        DEPLOYMENT.manifest({"name": name}, spec=deployment),
        SERVICE.manifest({"name": name}, spec={"selector": selector, "ports": [{"name": "http", "port": PORT}]}),
    ]


def logs_are_shared(settings: TensorBoard, intent: Intent[Any]) -> bool:
    """Whether TensorBoard's pod can see what the training pods write to `log_dir`."""
    return "://" in settings.log_dir or bool(log_mounts(intent).paths)


def describe_tensorboard(namespace: str, job: str, settings: TensorBoard | None) -> Object | None:
    if not settings:
        return None
    name = tensorboard_name(job)
    return {
        "service": name,
        "port": PORT,
        "log_dir": settings.log_dir,
        "url": f"http://{name}.{namespace}.svc:{PORT}",
        "port_forward": f"kubectl --namespace {namespace} port-forward service/{name} {PORT}",
    }


def log_mounts(intent: Intent[Any], run_name: str | None = None) -> Mounts:
    """What the job's TensorBoard mounts, if it has one."""
    if not intent.live.tensorboard:
        return Mounts()
    log_dir, mounts = intent.live.tensorboard.log_dir.rstrip("/") + "/", intent.all_mounts(run_name)

    def hold_logs(paths: Iterable[str]) -> bool:
        return any(log_dir.startswith(f"{path}/") or f"{path}/".startswith(log_dir) for path in paths)

    claims = mounts.data
    if not hold_logs([*mounts.data, *mounts.data_dirs]):
        pods = (build_pod(intent.blueprint(role)) for role in intent.roles)
        claims = {path: mount for pod in pods for path, mount in mounted_claims(pod).items() if hold_logs([path])}
    return Mounts(
        data=claims if hold_logs(claims) else {},
        data_dirs=mounts.data_dirs if hold_logs(mounts.data_dirs) else {},
        gcs_credentials=mounts.gcs_credentials,
    )
