# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A small job that runs as a training job's GPU pods would: same image, variables, account and nodes."""

from __future__ import annotations

import hashlib
import json

from ..module_utils._core import values
from ..module_utils._core.task import Params
from ..module_utils._jobs.frameworks.horovod.options import CONTAINER as HOROVOD_CONTAINER
from ..module_utils._jobs.frameworks.tensorflow import TensorFlow
from ..module_utils._jobs.frameworks.torch import Torch
from ..module_utils._kube.connection import CONNECTION_OPTIONS
from ..module_utils._pods.templates import as_pod_template
from ._task_options import overlaid

_INHERITED = {
    *CONNECTION_OPTIONS,
    *("namespace", "labels", "annotations", "start_timeout", "wait_timeout"),
    *("image", "image_pull_policy", "image_pull_secrets", "env", "secret_env", "service_account", "pod_template"),
    *("cpu", "memory", "gpu_resource", "runtime_class", "node_selector", "tolerations", "priority_class"),
}
_LONGEST_PLAIN_NAME = 35


def gpu_check(job: Params, program: str, advice: str) -> Params:
    """Options of batch_job, or none if no pod of `job` asks for a GPU."""
    role = _role_with_gpus(job)
    if role is None:
        return {}
    options = {name: value for name, value in overlaid(job, role).items() if name in _INHERITED}
    if options.get("pod_template"):
        options["pod_template"] = _main_container_only(as_pod_template(options["pod_template"]))
    name = values.text(job["name"])
    if len(name) > _LONGEST_PLAIN_NAME:
        name = f"job-{hashlib.sha256(name.encode()).hexdigest()[:10]}"
    placement = json.dumps(
        [options.get(key) for key in ("node_selector", "tolerations", "pod_template")], sort_keys=True
    )
    return {
        **options,
        # Other nodes may have another driver, and placement alone runs no job again.
        "run_key": hashlib.sha256(placement.encode()).hexdigest()[:16],
        "name": f"{name}-gpu-check",
        "command": ["python3", "-c", program, advice],
        "gpus": 1,
        "replace": "always",
        "rerun": "failed",
        # So it takes no supervisor, for which a quota may have no room.
        "on_interruption": "fail",
        "wait": True,
    }


def _role_with_gpus(job: Params) -> Params | None:
    roles = [job[name] for name in ("worker", "chief", "master", "evaluator") if isinstance(job.get(name), dict)]
    for role in roles or [{}]:
        gpus = values.whole_number(role.get("gpus", job.get("gpus")) or 0, "gpus", 0)
        if gpus and values.text(role.get("replicas")) != "0":
            return role
    return None


def _main_container_only(template: Params) -> Params:
    """The main container has another name in a batch job, and a sidecar would keep that job from ending."""
    containers = [
        {key: value for key, value in container.items() if key != "name"}
        for container in template.get("spec", {}).get("containers", [])
        if container.get("name") in (None, TensorFlow.container, Torch.container, HOROVOD_CONTAINER)
    ]
    return {**template, "spec": {**template["spec"], "containers": containers}} if "spec" in template else template
