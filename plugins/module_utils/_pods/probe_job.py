# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The pod that looks at a claim's folders, and the Job that removes it if the task cannot. Pure."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence

from .._core.values import parse_quantity
from .._kube.resources import JOB, Object, dig, without_empty
from .._programs import folder_probe
from .._programs.common.names import PREFIX
from . import helper_pods
from .node_choice import near, on_node_of
from .programs import bundled
from .security import user_of
from .templates import main_container

CONTAINER = "probe"
#: No link on a claim leads here by chance.
_MOUNT = "/kubetrain-probed-claim"
#: Like a loader's, the pod is no reader of the claim's data.
_LABELS = {f"{PREFIX}loader": "probe", **helper_pods.NO_SIDECAR_LABELS}
#: With these, a controller or a queue would take the pod for one of the other kind.
_FOREIGN_LABELS = (PREFIX, "kueue.x-k8s.io/", "batch.kubernetes.io/", "jobset.sigs.k8s.io/", "training.kubeflow.org/")
#: GKE mounts a bucket only for a pod that has these.
_MOUNT_ANNOTATIONS = "gke-gcsfuse/"
_INHERITED = ("serviceAccountName", "imagePullSecrets", "priorityClassName", "securityContext", "tolerations")
_KEPT_SECONDS = 30
_RESOURCES = {"requests": {"cpu": "20m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}}


def probe_template(claim: str, paths: Collection[str], contents: bool, like: Object, image: str | None) -> Object:
    """It has the user, the account and the labels of `like`, and so may see and do what that pod may."""
    request = json.dumps({"paths": sorted(paths), "contents": contents})
    container = helper_pods.helper_container(
        CONTAINER,
        helper_pods.helper_image(image, "KUBETRAIN_LOADER_IMAGE", helper_pods.PYTHON_IMAGE),
        ["python3", "-Sc", bundled(folder_probe), _MOUNT, request],
        resources=_resources(like),
        volumeMounts=[{"name": "claim", "mountPath": _MOUNT, "readOnly": True}],
        securityContext=_security_context(like),
        terminationMessagePolicy="FallbackToLogsOnError",
    )
    spec = {
        **{key: like["spec"].get(key) for key in _INHERITED},
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        # A Service that selects the borrowed labels must send it nothing.
        "readinessGates": [{"conditionType": f"{PREFIX}never"}],
        "containers": [container],
        # Read-only here too, or fsGroup would change the files' group.
        "volumes": [{"name": "claim", "persistentVolumeClaim": {"claimName": claim, "readOnly": True}}],
    }
    labels, notes = (dig(like, "metadata", part) or {} for part in ("labels", "annotations"))
    labels = {key: value for key, value in labels.items() if not key.startswith(_FOREIGN_LABELS)}
    notes = {key: value for key, value in notes.items() if key.startswith(_MOUNT_ANNOTATIONS)}
    metadata = {"labels": labels | _LABELS, "annotations": notes | helper_pods.NO_SIDECAR_ANNOTATIONS}
    return {"metadata": metadata, "spec": without_empty(spec)}


def _resources(like: Object) -> Object:
    """No more than `like` asks for, so that a quota with room for that pod has room for this one."""
    asked = main_container(like).get("resources") or {}
    limits = asked.get("limits") or {}
    ceilings = {"limits": limits, "requests": {**_RESOURCES["requests"], **limits, **(asked.get("requests") or {})}}
    return {
        part: {
            name: min(amount, str(ceilings[part][name]), key=lambda text: parse_quantity(text, "resources"))
            for name, amount in amounts.items()
            if name in ceilings[part]
        }
        for part, amounts in _RESOURCES.items()
    }


def _security_context(like: Object) -> Object:
    own = main_container(like).get("securityContext") or {}
    context = {key: value for key, value in own.items() if key not in ("privileged", "procMount", "capabilities")}
    if dropped := dig(own, "capabilities", "drop"):
        context["capabilities"] = {"drop": dropped}
    # The other pod's image names its user, and the probe's would run as root.
    if user_of(like) is None and own.get("runAsNonRoot", dig(like, "spec", "securityContext", "runAsNonRoot")):
        context["runAsUser"] = helper_pods.UNPRIVILEGED_USER
    return {**context, "allowPrivilegeEscalation": False}


def placed(template: Object, like: Object, claim: Object, holders: Sequence[Object]) -> Object:
    """`holders` are the pods that tie the claim to a node, the surest first."""
    spec, wanted = template["spec"], like["spec"]
    if holders:
        return {**template, "spec": on_node_of(spec, holders[0]["spec"])}
    if claim["spec"].get("volumeName"):  # It need not wait for a GPU node.
        return {**template, "spec": near(spec, [wanted])}
    # The first pod decides where the disk is made.
    affinity = without_empty({"nodeAffinity": dig(wanted, "affinity", "nodeAffinity")})
    return {
        **template,
        "spec": spec | without_empty({"nodeSelector": wanted.get("nodeSelector"), "affinity": affinity}),
    }


def probe_job(name: str, namespace: str, template: Object, seconds: int) -> Object:
    spec = {
        "backoffLimit": 0,
        "activeDeadlineSeconds": seconds + _KEPT_SECONDS,
        "ttlSecondsAfterFinished": _KEPT_SECONDS,
        "template": template,
    }
    return JOB.manifest({"name": name, "namespace": namespace, "labels": template["metadata"]["labels"]}, spec=spec)
