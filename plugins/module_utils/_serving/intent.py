# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options of `model_server`, validated and normalised."""

from __future__ import annotations

import json
import posixpath
import re
from dataclasses import dataclass
from decimal import Decimal

from .._core import values
from .._core.errors import InputError
from .._core.records import as_record
from .._core.scores import Objective, finite_number
from .._core.task import Params
from .._jobs.model.options import POD_OPTIONS
from .._jobs.model.sealing import sealed
from .._kube.resources import Object, without_empty
from .._pods.settings import PodSettings, pod_settings, user_labels
from .record import Model

#: That of TensorFlow Serving's REST interface.
DEFAULT_PORT = 8501
DEFAULT_READY_SECONDS = 15
MAX_REPLICAS = 1000
#: Kubernetes wants less than the 600 s of a Deployment's progress deadline.
MAX_READY_SECONDS = 590
MAX_METRICS_BYTES = 16_000
ROLE = "server"


@dataclass(frozen=True)
class Condition:
    objective: Objective
    least_gain: Decimal


@dataclass(frozen=True)
class ServerIntent:
    name: str
    namespace: str
    #: None for whichever is served.
    model: Model | None
    metrics: Object | None
    condition: Condition | None
    #: None where the task gives no Pod option, and so only asks or scales.
    pod: PodSettings | None
    port: int
    ready_path: str | None
    labels: dict[str, str]
    replicas: int | None
    #: For how long a new pod must stay ready before it replaces one that serves.
    min_ready_seconds: int
    loader_image: str | None

    @property
    def model_dir(self) -> str:
        """TensorFlow Serving's image reads the numbered folders of /models/$MODEL_NAME."""
        return f"/models/{self.name}/1"

    @property
    def settings(self) -> Object:
        """All that shapes the pods but the model."""
        own = {"port": self.port, "ready_path": self.ready_path, "labels": self.labels}
        return {**(as_record(self.pod) or {}), **without_empty(own)}

    def __str__(self) -> str:
        return f"model_server {self.namespace}/{self.name}"


def read_server(params: Params, namespace: str) -> ServerIntent:
    model, replicas = _model(params["model"]), params["replicas"]
    if not model and (params["promote_if"] or params["metrics"] is not None):
        raise InputError("model is required with metrics or promote_if.")
    shaping = (*POD_OPTIONS, "port", "ready_path", "labels")
    described = model is not None or any(params[option] is not None for option in shaping)
    ready_seconds = DEFAULT_READY_SECONDS if params["min_ready_seconds"] is None else params["min_ready_seconds"]
    return ServerIntent(
        name=values.service_name(params["name"].strip(), "name"),
        namespace=namespace,
        model=model,
        metrics=_metrics(params["metrics"]),
        condition=_condition(params["promote_if"]),
        pod=_pod(params) if described else None,
        port=DEFAULT_PORT if params["port"] is None else values.whole_number(params["port"], "port", 1, 65535),
        ready_path=_ready_path(params["ready_path"]),
        labels=user_labels(params["labels"], "labels"),
        replicas=None if replicas is None else values.whole_number(replicas, "replicas", 1, MAX_REPLICAS),
        min_ready_seconds=values.whole_number(ready_seconds, "min_ready_seconds", 1, MAX_READY_SECONDS),
        loader_image=params["loader_image"],
    )


def _model(given: Params | None) -> Model | None:
    if given is None:
        return None
    if not (given["claim"] and (given["path"] or "").strip()):
        raise InputError("model needs claim and path, as a job's output has them. For the claim's root, write path: /.")
    path = posixpath.normpath(given["path"].strip().lstrip("/"))
    if ".." in path.split("/") or "\0" in path:
        raise InputError(f"model.path: {given['path']!r} must be a folder inside the claim, from its root.")
    return Model(values.object_name(given["claim"], "model.claim"), "" if path == "." else path)


def _metrics(given: Object | None) -> Object | None:
    text = json.dumps(given)
    if len(text) > MAX_METRICS_BYTES:
        raise InputError(f"metrics: they exceed {MAX_METRICS_BYTES:,} bytes. Give only those that matter.")
    metrics: Object | None = sealed(json.loads(text, parse_constant=lambda _not_finite: None))
    return metrics


def _condition(given: Params | None) -> Condition | None:
    if not given:
        return None
    least = Decimal() if given["by"] in (None, "") else finite_number(given["by"])
    if least is None or least < 0:
        raise InputError(f"promote_if.by: {given['by']!r} is not a number of at least 0. It is a gain, whatever goal.")
    return Condition(Objective.read(given["metric"], given["goal"], "promote_if."), least)


def _pod(params: Params) -> PodSettings:
    if (params["restart_policy"] or "always").strip().lower() != "always":
        raise InputError("restart_policy: a server is always restarted. Leave it out.")
    pod = pod_settings({**params, "restart_policy": None}, {}, ROLE)
    if not (pod.image or pod.pod_template):
        raise InputError("image is required, also to change the model or any other option of the pods.")
    return pod


def _ready_path(given: str | None) -> str | None:
    path = (given or "").strip()
    if re.search(r"\s|^\w+://", path):
        raise InputError(f"ready_path: {given!r} is not the path of a URL. Write one such as /health.")
    return f"/{path.lstrip('/')}" if path else None
