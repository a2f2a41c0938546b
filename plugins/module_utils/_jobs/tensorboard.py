# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A job's TensorBoard: a Deployment and a Service that go when the job goes."""

from __future__ import annotations

from .._kube.helper_pods import helper_container, helper_image, merge_template
from .._kube.resources import DEPLOYMENT, SERVICE, Object
from .helper_template import helper_template
from .intent import Intent
from .names import JOB_LABEL, ROLE_LABEL, TENSORBOARD_ROLE
from .volumes import mounted

TENSORBOARD_IMAGE = "docker.io/tensorflow/tensorflow:2.19.0"
PORT = 6006


def tensorboard_name(job: str) -> str:
    return f"{job}-tensorboard"


def tensorboard_objects(intent: Intent) -> list[Object]:
    settings = intent.live.tensorboard
    if not settings:
        return []
    container = helper_container(
        "tensorboard",
        helper_image(settings.get("image"), "KUBETRAIN_TENSORBOARD_IMAGE", TENSORBOARD_IMAGE),
        ["tensorboard", f"--logdir={settings['log_dir']}", "--host=0.0.0.0", f"--port={PORT}"],
        "2Gi",
        env=[{"name": "HOME", "value": "/tmp"}, {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}],
        ports=[{"name": "http", "containerPort": PORT}],
        readinessProbe={"tcpSocket": {"port": PORT}, "periodSeconds": 3},
    )
    mounts = mounted(intent, tuple(option for option in ("data", "data_dirs") if _holds_logs(intent, option)))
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


def logs_are_shared(intent: Intent) -> bool:
    """Whether TensorBoard's pod can see what the training pods write to `log_dir`."""
    return (
        "://" in intent.live.tensorboard["log_dir"] or _holds_logs(intent, "data") or _holds_logs(intent, "data_dirs")
    )


def describe_tensorboard(namespace: str, job: str, settings: dict[str, str]) -> Object | None:
    if not settings:
        return None
    name = tensorboard_name(job)
    return {
        "service": name,
        "port": PORT,
        "log_dir": settings["log_dir"],
        "url": f"http://{name}.{namespace}.svc:{PORT}",
        "port_forward": f"kubectl --namespace {namespace} port-forward service/{name} {PORT}",
    }


def _holds_logs(intent: Intent, option: str) -> bool:
    log_dir = intent.live.tensorboard["log_dir"].rstrip("/") + "/"
    paths = [f"{path}/" for path in intent.mounts.get(option, {})]
    return any(log_dir.startswith(path) or path.startswith(log_dir) for path in paths)
