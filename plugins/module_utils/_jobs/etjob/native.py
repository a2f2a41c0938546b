# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""An elastic job without an operator: a launcher Job, a StatefulSet of workers, and discovery by DNS."""

from __future__ import annotations

from ..._errors import InputError
from ..._kube.client import Client
from ..._kube.helper_pods import UNPRIVILEGED_USER, merge_template, program_source
from ..._kube.resources import JOB, SERVICE, STATEFUL_SET, Object, dig, true_condition, without_empty
from ..._programs import elastic_pod as program
from ..backend import Draft, Job, Warn
from ..code_sync import with_pinned_commit
from ..intent import Intent
from ..names import OWNER_UID_LABEL, ROLE_LABEL
from ..native import NativeBackend, anchor_job, indexed_job_spec
from ..pod_builder import main_container, variable
from ..pods import is_active
from ..supervision import Fit, fitting, missing_account, role_workload, supervisor_job_spec, unchanged
from . import horovod
from .backend import AWAIT_CONTAINER, ElasticBackend
from .intent import LAUNCHER, WORKER

#: A StatefulSet labels its pods with its name and an 11-character suffix.
MAX_NAME = 63 - 11 - len(f"-{WORKER}")
_PROGRAM = "elastic_pod.py"
_RUN = ["python3", "-IS", f"{program.SHARED}/{_PROGRAM}"]
_PASSWD = f"root:x:0:0::/root:/bin/sh\ntrainer:x:{UNPRIVILEGED_USER}:{UNPRIVILEGED_USER}::/tmp:/bin/sh\n"


class NativeETJob(NativeBackend, ElasticBackend):
    def draft(self, client: Client, intent: Intent, run_name: str, warn: Warn) -> Draft:
        if "command" in intent.roles[WORKER] and _PROGRAM not in str(intent.roles[WORKER]):
            warn(
                f"The launcher can reach a worker only if worker.command ends with `exec {' '.join(_RUN)} serve`,"
                " which starts sshd with the job's key and port."
            )
        draft = render(intent, run_name, fitting(client, intent, warn))
        return Draft(draft.anchor, missing_account(client, intent), draft.workloads)

    def companions(self, intent: Intent) -> list[Object]:
        ssh_config = horovod.ssh_client_config(
            intent, f"Port {program.SSH_PORT}", f"IdentityFile {program.PRIVATE}/id_rsa"
        )
        files = {
            _PROGRAM: program_source(program),
            "ssh_config": ssh_config,
            "passwd": _PASSWD,
            WORKER: str(intent.roles[WORKER]["replicas"]),
        }
        discovery = " ".join([*_RUN, "discover", _workers_host(intent), str(horovod.slots(intent))])
        # A headless Service lists only the pods that are ready.
        spec = {"clusterIP": "None", "selector": _worker_labels(intent)}
        return [
            *horovod.ssh_secrets(intent),
            horovod.shared_config_map(intent, discovery, files),
            SERVICE.manifest({"name": _service_name(intent)}, spec=spec),
        ]

    def converge_workloads(self, client: Client, intent: Intent, job: Job, check_mode: bool) -> bool:
        """The supervisor resizes the workers. Suspension does not rely on it, as it may be down."""
        if not intent.live.suspended:
            return False
        listed = client.list(STATEFUL_SET, job.namespace, f"{OWNER_UID_LABEL}={job.uid}").items
        running = [workers for workers in listed if workers["spec"]["replicas"]]
        changed = super().converge_workloads(client, intent, job, check_mode)
        for workers in [] if check_mode else running:
            client.patch(STATEFUL_SET, job.namespace, workers["metadata"]["name"], {"spec": {"replicas": 0}})
        return changed or bool(running)

    def is_at_size(self, job: Job, pods: list[Object]) -> bool:
        workers = [pod for pod in pods if self.pod_place(pod)[0] == WORKER and is_active(pod)]
        staying = [
            pod for pod in workers if true_condition(pod, "Ready") and "deletionTimestamp" not in pod["metadata"]
        ]
        return len(workers) == len(staying) == self.size(job)


def render(intent: Intent, run_name: str, fit: Fit = unchanged) -> Draft:
    if "attach_mode" in intent.policy:
        raise InputError("The native backend cannot honour attach_mode: kubexec. Remove it, or use backend: operator.")
    if len(intent.name) > MAX_NAME:
        raise InputError(f"name: {intent.name!r} is too long for a StatefulSet of workers. Use at most {MAX_NAME}.")
    pods = {role: _with_known_user(intent, fit(role, _pod(intent, role, run_name))) for role in (LAUNCHER, WORKER)}
    workers = {
        "replicas": intent.roles[WORKER]["replicas"],
        "serviceName": _service_name(intent),
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": _worker_labels(intent)},
        "template": pods[WORKER],
    }
    workloads = {
        LAUNCHER: role_workload(intent, LAUNCHER, JOB, indexed_job_spec(intent, LAUNCHER, pods[LAUNCHER])),
        WORKER: role_workload(intent, WORKER, STATEFUL_SET, workers),
    }
    shared = {
        "config_map": horovod.shared_name(intent.name),
        "commit_from": LAUNCHER if dig(intent.mounts, "sync", "mode") == "git" else None,
    }
    spec = supervisor_job_spec(intent, workloads, {LAUNCHER: "first"}, fit, without_empty(shared))
    return Draft(anchor_job(intent, run_name, spec), workloads=list(workloads.values()))


def _pod(intent: Intent, role: str, run_name: str) -> Object:
    def shared(key: str, **fields: bool) -> Object:
        return {"configMapKeyRef": {"name": horovod.shared_name(intent.name), "key": key, **fields}}

    mounts: list[Object] = [
        {"name": horovod.SHARED_VOLUME, "mountPath": program.SHARED, "readOnly": True},
        {"name": "kubetrain-ssh", "mountPath": program.KEYS, "readOnly": True},
        {"name": "kubetrain-private", "mountPath": program.PRIVATE},
    ]
    files = {**dict.fromkeys(horovod.DISCOVERY_PATHS, horovod.DISCOVERY_KEY), "/etc/ssh/ssh_config": "ssh_config"}
    container: Object = {"volumeMounts": mounts + horovod.shared_files(intent, files if role == LAUNCHER else {})}
    if role == WORKER and "command" not in intent.roles[WORKER]:
        container["command"] = [*_RUN, "serve"]
        # A startup probe, because sshd logs each probe, and a busy worker must not drop out of discovery.
        port = {"port": program.SSH_PORT}
        container["startupProbe"] = {"tcpSocket": port, "periodSeconds": 1, "failureThreshold": 300}
    volumes = [
        horovod.shared_volume(intent),
        {"name": "kubetrain-ssh", "secret": {"secretName": horovod.ssh_secret_name(intent)}},
        {"name": "kubetrain-private", "emptyDir": {"medium": "Memory", "sizeLimit": "16Mi"}},
    ]
    # Read when a container starts, so that a launcher that starts after a resize asks for the present size.
    workers = {"name": "workers", "valueFrom": shared(WORKER)}
    pod = horovod.elastic_pod(
        intent, role, run_name, workers, {"spec": {"containers": [container], "volumes": volumes}}
    )
    pod = with_pinned_commit(pod, shared("commit", optional=True))
    if role == WORKER:
        return pod
    return dict(merge_template(pod, {"spec": {"initContainers": [_await_container(intent, pod, mounts)]}}))


def _await_container(intent: Intent, pod: Object, mounts: list[Object]) -> Object:
    """It has the launcher's image and user, since it also leaves a copy of the key that only this user can read."""
    launcher = main_container(pod)
    return {
        "name": AWAIT_CONTAINER,
        **{
            key: launcher[key]
            for key in ("image", "imagePullPolicy", "resources", "securityContext")
            if key in launcher
        },
        "command": [*_RUN, "await-workers", _workers_host(intent)],
        "env": [variable("NVIDIA_VISIBLE_DEVICES", "void")],
        "volumeMounts": list(mounts),
    }


def _with_known_user(intent: Intent, pod: Object) -> Object:
    """ssh runs only as a user that it can look up, and no image knows the one that a restricted namespace gets."""
    if dig(pod, "spec", "securityContext", "runAsUser") != UNPRIVILEGED_USER:
        return pod
    mount = {"volumeMounts": horovod.shared_files(intent, {"/etc/passwd": "passwd"})}
    waiting = [item for item in pod["spec"].get("initContainers", []) if item["name"] == AWAIT_CONTAINER]
    layer = {"containers": [mount], "initContainers": [{"name": AWAIT_CONTAINER, **mount}] * len(waiting)}
    return dict(merge_template(pod, {"spec": without_empty(layer)}))


def _worker_labels(intent: Intent) -> dict[str, str]:
    return {**intent.own_labels, ROLE_LABEL: WORKER}


def _service_name(intent: Intent) -> str:
    return f"{intent.name}-workers"


def _workers_host(intent: Intent) -> str:
    return f"{_service_name(intent)}.{intent.namespace}.svc"
