# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The objects around an anchor: made after it, owned by it, and put back when they go missing."""

from __future__ import annotations

import base64
import json
from contextlib import suppress

from .._errors import KubetrainError
from .._kube.admission import admit
from .._kube.client import Client, ignoring
from .._kube.helper_pods import merge_template
from .._kube.resources import DEPLOYMENT, SECRET, SERVICE, Object, dig, resource_of
from .backend import Backend, Job, Warn
from .intent import Intent
from .names import JOB_LABEL, KIND_LABEL, OWNER_UID_LABEL
from .tensorboard import tensorboard_name, tensorboard_objects
from .volumes import config_maps, gcs_secret


def wanted_companions(backend: Backend, intent: Intent, finished: bool = False) -> list[Object]:
    """A finished job needs only its TensorBoard."""
    for_training = [] if finished else [*config_maps(intent), *backend.companions(intent)]
    metadata = {"namespace": intent.namespace, "labels": intent.own_labels}
    return [merge_template(item, {"metadata": metadata}) for item in (*for_training, *tensorboard_objects(intent))]


def require_free_name(client: Client, intent: Intent, manifest: Object) -> Object | None:
    """The object that holds this manifest's name, provided that it belongs to a job of the same name."""
    resource, name = resource_of(manifest), manifest["metadata"]["name"]
    found = client.get(resource, intent.namespace, name)
    if found and dig(found, "metadata", "labels", JOB_LABEL) != intent.name:
        raise KubetrainError(
            f"{intent.kind} {intent.namespace}/{intent.name} needs a {resource.kind} named {name}, and one exists"
            " that belongs to something else. Give the job another name."
        )
    holder = dig(found, "metadata", "labels", KIND_LABEL) or intent.kind
    if holder != intent.kind:
        raise KubetrainError(
            f"{intent.kind} {intent.namespace}/{intent.name} needs a {resource.kind} named {name}, which the {holder}"
            " of the same name has. Give one of them another name."
        )
    return found


def fitted(client: Client, manifest: Object, warn: Warn) -> Object:
    """The companion with its pods, if it has any, fitted to the namespace."""
    template = dig(manifest, "spec", "template")
    if not template:
        return manifest
    template = admit(client, template, manifest["metadata"]["name"], warn, helper=True)
    return {**manifest, "spec": {**manifest["spec"], "template": template}}


def ensure_companions(
    client: Client, intent: Intent, job: Job, companions: list[Object], check_mode: bool, warn: Warn
) -> list[str]:
    """Creates those that the job lacks, and returns their names."""
    made = []
    for manifest in companions:
        resource = resource_of(manifest)
        found = require_free_name(client, intent, manifest)
        if found and job.uid in [owner["uid"] for owner in found["metadata"].get("ownerReferences", [])]:
            continue
        made.append(f"{resource.kind}/{manifest['metadata']['name']}")
        if check_mode:
            continue
        if found:  # An earlier run's, which the garbage collector has yet to reach, unless this run is the earlier one.
            if dig(client.get(job.backend.resource, job.namespace, job.name), "metadata", "uid") != job.uid:
                break
            client.delete(resource, found, "Background")
        owned: Object = {"metadata": {"ownerReferences": [job.backend.resource.owner_reference(job.anchor)]}}
        if dig(manifest, "spec", "template"):
            owned["spec"] = {"template": {"metadata": {"labels": {OWNER_UID_LABEL: job.uid}}}}
        with ignoring(409):  # Another playbook has just made it.
            client.create(resource, merge_template(fitted(client, manifest, warn), owned))
    return made


def remove_tensorboard(client: Client, job: Job) -> None:
    for resource in (DEPLOYMENT, SERVICE):
        found = client.get(resource, job.namespace, tensorboard_name(job.name))
        if found and dig(found, "metadata", "labels", JOB_LABEL) == job.name:
            client.delete(resource, found, "Background")


def ensure_gcs_secret(client: Client, intent: Intent, check_mode: bool) -> list[str]:
    """Stores `gcs_credentials.content`, leaving the Secret's other keys alone. A new key never retrains."""
    secret = gcs_secret(intent)
    if secret is None:
        return []
    name, (key,) = secret["metadata"]["name"], secret["data"]
    found = client.get(SECRET, intent.namespace, name)
    with suppress(ValueError):
        if json.loads(base64.b64decode(dig(found, "data", key) or "")) == json.loads(intent.gcs_key or b""):
            return []
    if found:
        client.patch(SECRET, intent.namespace, name, {"data": secret["data"]}, dry_run=check_mode)
    else:
        with ignoring(409):
            client.create(SECRET, secret, dry_run=check_mode)
    return [f"Secret/{name}"]
