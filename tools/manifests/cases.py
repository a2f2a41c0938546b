"""The tasks that are recorded. A case is a first task, and later ones that each change some options of the last."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .pretend_api import Flavour, Object

#: Local files that the options name.
FILES = {"train.cfg": b"rate = 0.1\n", "weights.bin": b"\xff\x00"}

NATIVE, OPERATOR, ARENA = Flavour(), Flavour(operators=True), Flavour(operators=True, arena=True)
_CLUSTERS = {
    "native": NATIVE,
    "restricted": Flavour(security="restricted"),
    "openshift": Flavour(security="openshift"),
    "operator": OPERATOR,
    "arena": ARENA,
}


@dataclass(frozen=True)
class Case:
    name: str
    flavour: Flavour
    #: `module` names another module for one step, and `status` sets the anchor's before it.
    steps: tuple[Object, ...]


_POD = {
    "image_pull_policy": "always",
    "image_pull_secrets": ["b", "a"],
    "command": "cd /app && train --rate $RATE",
    "args": ["--name", "$(NAME)", 7],
    "working_dir": "/app/",
    "env": {"RATE": 0.1, "FAST": True, "HF_TOKEN": "hunter2-hunter2", "KUBETRAIN_INDEX": "mine"},
    "secret_env": {"KEY": {"secret": "keys"}},
    "cpu": 1.5,
    "memory": "8GB",
    "gpus": 2,
    "shm_size": "1024Mi",
    "rdma": True,
    "node_selector": {"pool": "gpu"},
    "tolerations": ["spot=yes:NoExecute"],
    "priority_class": "high",
    "pod_template": {"containers": [{"env": [{"name": "LAST", "value": 1}]}, {"name": "side", "image": "side:1"}]},
}
_MOUNTS = {
    "data": [{"claim": "pets", "path": "/data"}, {"claim": "pets", "path": "/ro", "sub_path": "a", "read_only": True}],
    "data_dirs": {"/mnt/fast": "/scratch"},
    "config_files": {"train.cfg": "/etc/", "weights.bin": "/w.bin"},
    "secrets": {"certs": "/certs"},
    "gcs_credentials": {"content": {"private_key": "very-private"}},
    "sync": {"source": "https://git.example/team/app.git", "ref": "v1", "secret": "git"},
}
_HELPERS = {
    "tensorboard": True,
    "tensorboard_image": "board:1",
    "log_dir": "/data/logs",
    "supervisor_image": "python:9",
    "helper_pod": {"nodeSelector": {"pool": "cpu"}, "containers": [{"env": [{"name": "PROXY", "value": "p"}]}]},
}
_NOTES = {"labels": {"team": "vision"}, "annotations": {"owner": "ml"}, "run_key": {"data": 1}}
_LIMITS = {
    "restart_policy": "OnFailure",
    "backoff_limit": 2,
    "active_deadline_seconds": 3600,
    "ttl_seconds_after_finished": 600,
}
EVERYTHING: Object = {**_POD, **_MOUNTS, **_HELPERS, **_NOTES}
_QUEUE = {"labels": {"kueue.x-k8s.io/queue-name": "gpus"}}
_RSYNC = {"sync": {"mode": "rsync", "source": "rsync://files/app/"}}
_PORT = {"containers": [{"ports": [{"name": "tfjob-port", "containerPort": "3333"}]}]}
_OWN_ROLE = {"gpus": 0, "env": {"KEY": "plain"}, "labels": {"a": "b"}, "annotations": {"c": "d"}, "pod_template": _PORT}
_TRAINER = {"name": "tensorflow", "image": "mnist:1", "args": ["-v"], "resources": {"limits": {"nvidia.com/gpu": 1}}}
_REPLICA = {"template": {"spec": {"containers": [_TRAINER], "tolerations": [{"key": "k"}], "subdomain": "own"}}}


def _manifest(version: str, **spec: object) -> Object:
    return {"definition": {"apiVersion": f"kubeflow.org/{version}", "kind": "TFJob", "spec": spec}}


_TENSORFLOW: dict[str, Object] = {
    "plain": {},
    "everything": {**EVERYTHING, **_LIMITS, "chief": _OWN_ROLE, "worker": {"replicas": 2}, "ps": {}},
    "all roles": {"master": {}, "worker": {}, "ps": {"restart_policy": "Always"}, "evaluator": {}, **_RSYNC},
    "workers": {"worker": {"replicas": 3}, "restart_policy": "OnFailure", "service_account": "trainer"},
    "all workers": {"worker": {"replicas": 2}, "success_policy": "AllWorkers", "restart_policy": "ExitCode"},
    "chief and all workers": {"chief": {}, "worker": {}, "success_policy": "AllWorkers", "backoff_limit": 1},
    "dynamic": {"chief": {}, "worker": {"replicas": 2}, "enable_dynamic_worker": True},
    "clean all": {"clean_pod_policy": "all", "supervisor_service_account": "mine", "command": ["train"]},
    "clean none": {"clean_pod_policy": "None", "gpus": 1, "gpu_resource": "amd.com/gpu", "runtime_class": "amd"},
    "clean none with ps": {"clean_pod_policy": "None", "worker": {}, "ps": {}, "tensorboard": True},
    "suspended": {"state": "suspended", "data": {"pets": "/data"}},
    "queued": _QUEUE,
    "queued roles": {**_QUEUE, "chief": {}, "ps": {}},
    "gang": {"scheduling_policy": {"min_available": 2, "queue": "q", "min_resources": {"cpu": 0.5}}},
    "v1 overridden": {
        **_manifest("v1", tfReplicaSpecs={"Worker": _REPLICA}, runPolicy={"activeDeadlineSeconds": 60}),
        "gpus": 0,
        "args": [],
        "tolerations": [],
        "pod_template": {"spec": {"activeDeadlineSeconds": None}},
    },
    "v1 managed": _manifest("v1", tfReplicaSpecs={"Chief": _REPLICA}, runPolicy={"managedBy": "example.com/other"}),
    "v1alpha1": _manifest("v1alpha1", replicaSpecs=[{**_REPLICA, "tfPort": 2000}], tfImage="old:1"),
    "polyaxon": {"definition": {"run": {"kind": "tfjob", "worker": {"container": {"image": "p:1"}}}, "tags": ["a"]}},
}
_ELASTIC: dict[str, Object] = {
    "plain": {"command": "horovodrun -np $((workers * gpus)) train"},
    "everything": {**EVERYTHING, "backoff_limit": 2, "workers": 3, "min_workers": 2, "max_workers": 8},
    "limits": {**_LIMITS, "state": "suspended", "clean_pod_policy": "None", "service_account": "trainer"},
    "own roles": {
        "launcher": {"restart_policy": "OnFailure", "cpu": 1, "image": "launcher:1"},
        "worker": {"replicas": 2, "command": "serve", "restart_policy": "Never", "gpus": 4},
        "gpu_resource": "amd.com/gpu",
        "ssh_secret": "my-ssh",
        "data_dirs": {"/dev/shm": "/dev/shm"},
        **_RSYNC,
    },
    "own files": {"config_files": {"train.cfg": "/usr/local/bin/discover_hosts.sh", "weights.bin": "/etc/passwd"}},
    "kubexec": {"attach_mode": "kubexec", "clean_pod_policy": "All"},
    "exit code": {"restart_policy": "ExitCode"},
    "queued": _QUEUE,
}
_TIMING = {"time_zone": "asia/tokyo", "concurrency_policy": "forbid", "history_limit": 0, "end_time": "2099-01-01"}
_SCHEDULED: dict[str, Object] = {
    **{name: _TENSORFLOW[name] for name in ("plain", "dynamic", "suspended", "queued", "gang", "v1 overridden")},
    "everything": {**_TENSORFLOW["everything"], **_TIMING},
    "deadline": {"starting_deadline_seconds": 60, "rerun": "always"},
    "ended": {"end_time": "2020-01-01T00:00:00Z"},
    "too often": {"schedule": "@every 10s"},
}

_FINISHED = {"conditions": [{"type": kind, "status": "True"} for kind in ("Complete", "Succeeded")]}
_LIVE_EDITS: tuple[Object, ...] = (
    {"labels": {"team": "speech", "tier": "1"}, "annotations": {"owner": "ml"}},
    {"labels": {"tier": "1"}, "tensorboard": True, "log_dir": "gs://logs"},
    {"tensorboard": False, "state": "suspended"},
    {"state": "present", "gcs_credentials": {"content": {"key": "second-key"}}},
)
_KEY = {"gcs_credentials": {"content": {"key": "first-key"}}}
_LIVES: dict[str, tuple[Object, ...]] = {
    "tfjob": (
        {**_KEY, "enable_dynamic_worker": True, "worker": {}},
        *_LIVE_EDITS,
        {"worker": {"replicas": 3}},
        {"image": "train:2"},
        {"status": _FINISHED},
        {"state": "absent"},
    ),
    "etjob": (
        {**_KEY, "workers": 2, "max_workers": 9},
        {"module": "etjob_scale", "workers": 4, "status": {"phase": "Running"}},
        {"workers": None},
        *_LIVE_EDITS,
        {"state": "absent"},
    ),
    "cron_tfjob": (
        {**_KEY, "config_files": {"train.cfg": "/a"}, "end_time": "2099-01-01"},
        *_LIVE_EDITS,
        {"config_files": {"train.cfg": "/b"}, "schedule": "@weekly"},
        {"config_files": {"train.cfg": "/c"}, "end_time": "2098-01-01"},
        {"end_time": None},
        {"state": "absent"},
    ),
}
_MODULES = {"tfjob": _TENSORFLOW, "etjob": _ELASTIC, "cron_tfjob": _SCHEDULED}
MODULES = tuple(_MODULES)


def _backend(flavour: Flavour) -> Object:
    return {"backend": "operator"} if flavour.operators else {}


def cases(module: str) -> Iterator[Case]:
    base = {"name": "pets", "image": "train:1", **({"schedule": "0 2 * * *"} if module == "cron_tfjob" else {})}
    for name, options in _MODULES[module].items():
        for cluster, flavour in _CLUSTERS.items():
            if (name in ("everything", "own files") or not flavour.security) and (module, flavour) != ("etjob", ARENA):
                yield Case(f"{name} on {cluster}", flavour, ({**base, **_backend(flavour), **options},))
    first, *later = _LIVES[module]
    for cluster in ("native", "operator"):
        yield Case(f"a life on {cluster}", _CLUSTERS[cluster], ({**base, "backend": cluster, **first}, *later))
