# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The pod template of a helper that runs beside a job."""

from __future__ import annotations

from .._kube.helper_pods import NO_SIDECAR_ANNOTATIONS, NO_SIDECAR_LABELS, merge_template
from .._kube.resources import Object, without_empty
from .intent import Intent
from .names import ROLE_LABEL
from .pod_builder import build_pod

HELPER_CONTAINERS = {"supervisor", "tensorboard", "sync"}


def helper_template(intent: Intent, role: str, spec: Object, grace_seconds: int) -> Object:
    """It may go wherever the job's first role may, and pull what that role can. `helper_pod` is merged last."""
    trainer = build_pod(intent, next(iter(intent.roles)))["spec"]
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
