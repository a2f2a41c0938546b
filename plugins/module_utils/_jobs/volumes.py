# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The Mounts options as volumes, and the objects that hold their content."""

from __future__ import annotations

import base64
import hashlib
import json

from .._kube.resources import CONFIG_MAP, SECRET, Object, without_empty
from .._kube.values import literal
from .intent import Intent

GCS_FOLDER = "/secret/gcp-credentials"


def mounted(intent: Intent, options: tuple[str, ...] = ("data", "data_dirs", "secrets", "config_files")) -> Object:
    """A pod template layer that mounts these options' sources, and the GCS credentials, in the main container."""
    volumes: dict[str, Object] = {}
    mounts, env = [], []

    def mount(kind: str, source: Object, path: str, **fields: object) -> None:
        # One volume for each source: a pod that lists a claim twice never starts.
        name = f"{kind}-{_digest(source)}"
        volumes[name] = {"name": name, **source}
        mounts.append(without_empty({"name": name, "mountPath": path, **fields}))

    chosen = {option: intent.mounts.get(option, {}) for option in options}
    for path, data in chosen.get("data", {}).items():
        source = {"persistentVolumeClaim": {"claimName": data["claim"]}}
        mount("data", source, path, subPath=data.get("sub_path"), readOnly=data.get("read_only"))
    for path, host_path in chosen.get("data_dirs", {}).items():
        mount("host", {"hostPath": {"path": host_path}}, path)
    for path, secret in chosen.get("secrets", {}).items():
        mount("secret", {"secret": {"secretName": secret}}, path, readOnly=True)
    for path in chosen.get("config_files", {}):
        # Mounting each file by itself leaves the rest of its folder visible.
        files = {"configMap": {"name": _config_name(intent), "defaultMode": 0o555}}
        mount("files", files, path, subPath=_file_key(path), readOnly=True)
    credentials = intent.mounts.get("gcs_credentials")
    if credentials:
        mount("secret", {"secret": {"secretName": credentials["secret"]}}, GCS_FOLDER, readOnly=True)
        env.append({"name": "GOOGLE_APPLICATION_CREDENTIALS", "value": literal(f"{GCS_FOLDER}/{credentials['key']}")})
    container = without_empty({"volumeMounts": mounts, "env": env})
    return {"spec": without_empty({"containers": [container], "volumes": list(volumes.values())})}


def config_maps(intent: Intent) -> list[Object]:
    """The ConfigMap of the job's config files, if it has any."""
    if not intent.files:
        return []
    text, binary = {}, {}
    for path, data in intent.files.items():
        try:
            text[_file_key(path)] = data.decode()
        except UnicodeDecodeError:
            binary[_file_key(path)] = base64.b64encode(data).decode()
    content = without_empty({"data": text, "binaryData": binary})
    return [CONFIG_MAP.manifest({"name": _config_name(intent)}, immutable=True, **content)]


def gcs_secret(intent: Intent) -> Object | None:
    """The Secret to keep for `gcs_credentials.content`. Jobs share it, so none owns it."""
    if intent.gcs_key is None:
        return None
    credentials = intent.mounts["gcs_credentials"]
    data = {credentials["key"]: base64.b64encode(intent.gcs_key).decode()}
    return SECRET.manifest({"name": credentials["secret"], "namespace": intent.namespace}, data=data)


def _config_name(intent: Intent) -> str:
    """Named by content, so that no pod can mount the files of an earlier run."""
    return f"{intent.name}-files-{_digest(intent.mounts['config_files'])}"


def _file_key(path: str) -> str:
    return f"file-{_digest(path)}"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]
