# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The Mounts options as volumes, and the objects that hold their content."""

from __future__ import annotations

import base64
import hashlib
import json
import posixpath

from .._kube.resources import CONFIG_MAP, SECRET, Object, dig, without_empty
from .claim_mounts import ClaimMount
from .helper_pods import all_containers
from .mounts import Mounts
from .templates import literal, main_container

GCS_FOLDER = "/secret/gcp-credentials"


def mounted(job: str, mounts: Mounts) -> Object:
    """A pod template layer that mounts all but the synced code in the main container."""
    volumes: dict[str, Object] = {}
    entries, env = [], []

    def mount(kind: str, source: Object, path: str, **fields: object) -> None:
        # One volume for each source: a pod that lists a claim twice never starts.
        name = f"{kind}-{_digest(source)}"
        volumes[name] = {"name": name, **source}
        entries.append(without_empty({"name": name, "mountPath": path, **fields}))

    for path, data in mounts.data.items():
        source = {"persistentVolumeClaim": {"claimName": data.claim}}
        mount("data", source, path, subPath=data.sub_path, readOnly=data.read_only or None)
    for path, host_path in mounts.data_dirs.items():
        mount("host", {"hostPath": {"path": host_path}}, path)
    for path, secret in mounts.secrets.items():
        mount("secret", {"secret": {"secretName": secret}}, path, readOnly=True)
    for path in mounts.config_files:
        # Mounting each file by itself leaves the rest of its folder visible.
        files = {"configMap": {"name": config_map_name(job, mounts), "defaultMode": 0o555}}
        mount("files", files, path, subPath=_file_key(path), readOnly=True)
    credentials = mounts.gcs_credentials
    if credentials:
        mount("secret", {"secret": {"secretName": credentials.secret}}, GCS_FOLDER, readOnly=True)
        env.append({"name": "GOOGLE_APPLICATION_CREDENTIALS", "value": literal(f"{GCS_FOLDER}/{credentials.key}")})
    container = without_empty({"volumeMounts": entries, "env": env})
    return {"spec": without_empty({"containers": [container], "volumes": list(volumes.values())})}


def mounted_claims(pod: Object) -> dict[str, ClaimMount]:
    """The claims of a pod's main container by path, those from a user's template too."""
    volumes = pod["spec"].get("volumes") or []
    claims = {volume.get("name"): dig(volume, "persistentVolumeClaim", "claimName") for volume in volumes}
    return {
        entry["mountPath"].rstrip("/"): ClaimMount(claims[entry.get("name")], entry.get("subPath"))
        for entry in main_container(pod).get("volumeMounts") or []
        # What subPathExpr names differs from pod to pod.
        if claims.get(entry.get("name")) and isinstance(entry.get("mountPath"), str) and "subPathExpr" not in entry
    }


def claim_mounts_of(pod: Object) -> list[ClaimMount]:
    """Of all its containers, but for those whose folder differs from pod to pod."""
    sources = {volume.get("name"): volume.get("persistentVolumeClaim") for volume in pod["spec"].get("volumes") or []}
    return [
        ClaimMount(
            str(source.get("claimName")),
            posixpath.normpath(f"/{entry.get('subPath') or ''}").lstrip("/") or None,
            bool(entry.get("readOnly") or source.get("readOnly")),
        )
        for container in all_containers(pod)
        for entry in container.get("volumeMounts") or []
        if isinstance(source := sources.get(entry.get("name")), dict) and "subPathExpr" not in entry
    ]


def overlap(first: str, second: str) -> bool:
    """Whether one folder of a claim holds the other. The empty one is the whole claim."""
    shorter, longer = sorted((first, second), key=len)
    return not shorter or f"{longer}/".startswith(f"{shorter}/")


def config_maps(job: str, mounts: Mounts) -> list[Object]:
    """The ConfigMap of the job's config files, if it has any."""
    if not mounts.file_contents:
        return []
    text, binary = {}, {}
    for path, data in mounts.file_contents.items():
        try:
            text[_file_key(path)] = data.decode()
        except UnicodeDecodeError:
            binary[_file_key(path)] = base64.b64encode(data).decode()
    content = without_empty({"data": text, "binaryData": binary})
    return [CONFIG_MAP.manifest({"name": config_map_name(job, mounts)}, immutable=True, **content)]


def gcs_secret(namespace: str, mounts: Mounts) -> Object | None:
    """The Secret to keep for `gcs_credentials.content`. Jobs share it, so none owns it."""
    if mounts.gcs_key is None or mounts.gcs_credentials is None:
        return None
    data = {mounts.gcs_credentials.key: base64.b64encode(mounts.gcs_key).decode()}
    return SECRET.manifest({"name": mounts.gcs_credentials.secret, "namespace": namespace}, data=data)


def config_map_name(job: str, mounts: Mounts) -> str:
    """Named by content, so that no pod can mount the files of an earlier run."""
    return f"{job}-files-{_digest(mounts.config_files)}"


def _file_key(path: str) -> str:
    return f"file-{_digest(path)}"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]
