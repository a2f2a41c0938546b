# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The pod templates of the helpers that run beside a job."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import Any

from ..._kube.resources import Object, without_empty
from ..._pods.builder import build_pod
from ..._pods.helper_pods import NO_SIDECAR_ANNOTATIONS, NO_SIDECAR_LABELS, PYTHON_IMAGE, helper_container, helper_image
from ..._pods.programs import bundled
from ..._pods.templates import field_variable, merge_template
from ..._programs.common.names import ROLE_LABEL, SUPERVISOR_ACCOUNT, SUPERVISOR_ROLE, SYNC_CONTAINER, TENSORBOARD_ROLE
from .intent import Intent

HELPER_CONTAINERS = {SUPERVISOR_ROLE, TENSORBOARD_ROLE, SYNC_CONTAINER}


def helper_template(intent: Intent[Any], role: str, spec: Object, grace_seconds: int) -> Object:
    """It may go wherever the job's first role may, and pull what that role can. `helper_pod` is merged last."""
    trainer = build_pod(intent.blueprint(next(iter(intent.roles))))["spec"]
    inherited = {key: trainer.get(key) for key in ("tolerations", "imagePullSecrets", "priorityClassName")}
    labels = {**intent.own_labels, ROLE_LABEL: role}
    pod = {
        "metadata": {"labels": dict(NO_SIDECAR_LABELS), "annotations": dict(NO_SIDECAR_ANNOTATIONS)},
        "spec": {**without_empty(inherited), "terminationGracePeriodSeconds": grace_seconds, **spec},
    }
    pod = merge_template(pod, intent.helpers.pod)
    # One override serves every helper, so entries for the others' containers are not this pod's.
    others = HELPER_CONTAINERS - {role}
    pod["spec"]["containers"] = [item for item in pod["spec"]["containers"] if item["name"] not in others]
    return dict(merge_template(pod, {"metadata": {"labels": labels}}))


def program_pod(
    intent: Intent[Any], program: ModuleType, memory: str, arguments: Sequence[str] = (), env: Sequence[Object] = ()
) -> Object:
    """The spec of a pod that runs a program of `_programs` with the supervisor's image and account."""
    image = helper_image(intent.helpers.supervisor_image, "KUBETRAIN_SUPERVISOR_IMAGE", PYTHON_IMAGE)
    command = ["python3", "-c", bundled(program), *arguments]
    env = [field_variable("KUBETRAIN_NAMESPACE", "metadata.namespace"), *env]
    return {
        "serviceAccountName": intent.helpers.supervisor_service_account or SUPERVISOR_ACCOUNT,
        "automountServiceAccountToken": True,
        "containers": [helper_container(SUPERVISOR_ROLE, image, command, memory, env=env)],
    }
