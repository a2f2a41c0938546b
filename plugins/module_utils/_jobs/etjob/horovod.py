# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What Horovod finds in a job's pods on either backend: variables, shared memory and an SSH key."""

from __future__ import annotations

import base64
import re
from dataclasses import replace

from ansible.module_utils.basic import missing_required_lib

from ..._errors import KubetrainError
from ..._kube.resources import CONFIG_MAP, SECRET, Object
from ..._kube.values import literal
from ..backend import template_gpus
from ..intent import Intent
from ..pod_builder import build_pod, variable
from .intent import LAUNCHER, WORKER, Limits

try:
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    HAS_CRYPTOGRAPHY = True
except ImportError:
    HAS_CRYPTOGRAPHY = False

#: Where Arena's documentation and et-operator, in this order, put the discovery script.
DISCOVERY_PATHS = ("/usr/local/bin/discover_hosts.sh", "/etc/edl/discover_hosts.sh")
DISCOVERY_KEY = "discover_hosts.sh"
SHARED_VOLUME = "kubetrain-elastic"
SHM_SIZE = "2Gi"

_TIMES_GPUS = re.compile(r"\*\s*\$?\{?gpus\b|\bgpus\}?\s*\*")


def worker_gpus(intent: Intent) -> int:
    return template_gpus(build_pod(intent, WORKER)) or intent.roles[WORKER].get("gpus", 0)


def slots(intent: Intent) -> int:
    return worker_gpus(intent) or 1


def elastic_pod(intent: Intent, role: str, run_name: str, workers: Object, extra: Object) -> Object:
    """The role's pod template. `workers` is the variable of that name, and `extra` the backend's layer."""
    settings, limits = intent.roles[role], Limits.of(intent.policy)
    # Arena's commands count processes as workers * gpus, which on CPUs would ask for none.
    counts_slots = role == LAUNCHER and _TIMES_GPUS.search(str([settings.get("command"), settings.get("args")]))
    env = [
        variable("KUBETRAIN_RUN_NAME", literal(run_name)),
        variable("KUBETRAIN_SLOTS", str(slots(intent))),
        workers,
        variable("gpus", str(slots(intent) if counts_slots else worker_gpus(intent))),
        variable("minWorkers", str(limits.minimum)),
        variable("maxWorkers", str(limits.maximum)),
    ]
    if not any("/dev/shm" in paths for paths in intent.mounts.values()):
        intent = replace(intent, roles={**intent.roles, role: {"shm_size": SHM_SIZE, **settings}})
    return build_pod(intent, role, env, extra)


def shared_name(job: str) -> str:
    return f"{job}-elastic"


def shared_config_map(intent: Intent, discovery_command: str, files: dict[str, str] | None = None) -> Object:
    data = {DISCOVERY_KEY: f"#!/bin/sh\nexec {discovery_command}\n", **(files or {})}
    return CONFIG_MAP.manifest({"name": shared_name(intent.name)}, data=data)


def shared_volume(intent: Intent) -> Object:
    return {"name": SHARED_VOLUME, "configMap": {"name": shared_name(intent.name), "defaultMode": 0o555}}


def shared_files(intent: Intent, keys: dict[str, str]) -> list[Object]:
    """Mounts of the shared ConfigMap's keys, by path. A user's own file at one of these paths wins."""
    return [
        {"name": SHARED_VOLUME, "mountPath": path, "subPath": key, "readOnly": True}
        for path, key in keys.items()
        if path not in intent.mounts.get("config_files", {})
    ]


def ssh_secret_name(intent: Intent) -> str:
    return str(intent.policy.get("ssh_secret", f"{intent.name}-ssh"))


def ssh_client_config(intent: Intent, *settings: str) -> str:
    """It applies to workers' names and to IP addresses: no name of four parts ends in a digit."""
    hosts = [f"{intent.name}-{WORKER}-*", *(f"*.*.*.*{digit}" for digit in range(10)), "*:*"]
    always = ("StrictHostKeyChecking no", "UserKnownHostsFile /dev/null", "ServerAliveInterval 15", "LogLevel ERROR")
    return f"Host {' '.join(hosts)}\n" + "".join(f"  {line}\n" for line in (*always, *settings))


def ssh_secrets(intent: Intent) -> list[Object]:
    """A Secret with a new key, unless the job needs none. Only the first that is stored is ever used."""
    if intent.policy.keys() & {"ssh_secret", "attach_mode"}:
        return []
    if not HAS_CRYPTOGRAPHY:
        raise KubetrainError(missing_required_lib("cryptography", reason="to make the job's SSH key"))
    key, encoding = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding
    # et-operator insists on these names; ssh goes by a key's content.
    files = {
        "id_rsa": key.private_bytes(
            encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        ),
        "id_rsa.pub": key.public_key().public_bytes(encoding.OpenSSH, serialization.PublicFormat.OpenSSH) + b"\n",
        "config": ssh_client_config(intent).encode(),
    }
    data = {name: base64.b64encode(content).decode() for name, content in files.items()}
    return [SECRET.manifest({"name": ssh_secret_name(intent)}, data=data, immutable=True)]
