"""Installs the operators' CRDs on the test cluster for a while. No operator runs: tests replay what real ones did."""

import fcntl
import os
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml

from support.api import api
from support.cluster import Namespace, eventually

TRAINING_OPERATOR = "training-operator-v1.9.4/kubeflow.org_tfjobs.yaml"
ARENA_TFJOB = "arena-v0.15.5/kubeflow.org_tfjobs.yaml"
PYTORCHJOB = "training-operator-v1.9.4/kubeflow.org_pytorchjobs.yaml"
CRON_OPERATOR = "cron-operator-v0.2.2/apps.kubedl.io_crons.yaml"
ARENA_CRON = "arena-v0.15.5/apps.kubedl.io_crons.yaml"
ET_OPERATOR = [f"arena-v0.15.5/kai.alibabacloud.com_{name}.yaml" for name in ("trainingjobs", "scaleouts", "scaleins")]
KUEUE = [f"kueue-v0.19.2/kueue.x-k8s.io_{name}.yaml" for name in ("workloads", "localqueues")]
JOBSET = "jobset-v0.12.0/jobset.x-k8s.io_jobsets.yaml"

_VERSIONS = {"kubeflow.org": "v1", "kueue.x-k8s.io": "v1beta2", "jobset.x-k8s.io": "v1alpha2"}
_KINDS = ("TFJob", "PyTorchJob", "Cron", "TrainingJob", "ScaleOut", "ScaleIn", "Workload", "LocalQueue", "JobSet")
_UPSTREAM = Path(os.environ.get("KUBETRAIN_CRDS", os.devnull))
_CLUSTER = Namespace("default")

needs_upstream_schemas = pytest.mark.skipif(
    not _UPSTREAM.is_dir(), reason="it checks the operators' own schemas; run `make crds`"
)


@contextmanager
def installed(*files, without=()):
    """Keeps these CRDs on the cluster and those in `without` off it. Others who want the same ones wait."""
    with ExitStack() as stack:
        for name in sorted(map(_name, (*files, *without))):
            lock = stack.enter_context(open(Path(os.environ["KUBETRAIN_CACHE"]) / f"{name}.lock", "w"))
            fcntl.flock(lock, fcntl.LOCK_EX)
        _remove([*files, *without])  # A run that was killed leaves its own.
        stack.callback(_remove, files)
        for file in files:
            _CLUSTER.create(_definition(file))
        eventually(lambda: all(map(_is_served, files)), f"{files} to be served")
        yield


def set_status(namespace, kind, name, status):
    patch, headers = (
        [{"op": "add", "path": "/status", "value": status}],
        {"Content-Type": "application/json-patch+json"},
    )
    api().request("PATCH", namespace.path(kind, name, "status"), patch, headers)


def _parts(file):
    group, plural = Path(file).stem.split("_")
    return group, _VERSIONS.get(group, "v1alpha1"), plural


def _name(file):
    group, _, plural = _parts(file)
    return f"{plural}.{group}"


def _remove(files):
    for file in files:
        _CLUSTER.delete("crd", _name(file), allow=[404])
    eventually(lambda: not any(_CLUSTER.get("crd", _name(file)) or _is_served(file) for file in files), "CRDs to go")


def _is_served(file):
    group, version, plural = _parts(file)
    listed = api().request("GET", f"/apis/{group}/{version}", allow=[404]) or ""
    if f'"{plural}"' not in listed:
        return False
    # Only of Kubeflow's kinds does the collection read the schema, which is costly to publish.
    schema = f"/openapi/v3/apis/{group}/{version}"
    return group != "kubeflow.org" or f"/{plural}" in (api().request("GET", schema, allow=[404, 503]) or "")


def _definition(file):
    if _UPSTREAM.is_dir():
        return _without_descriptions(yaml.load((_UPSTREAM / file).read_text(), yaml.CSafeLoader))
    return _stand_in(file)


def _without_descriptions(value):
    """They are most of a schema, and of the time that the API server spends on it."""
    if isinstance(value, list):
        return list(map(_without_descriptions, value))
    if not isinstance(value, dict):
        return value
    kept = (key for key, item in value.items() if key != "description" or not isinstance(item, str))
    return {key: _without_descriptions(value[key]) for key in kept}


def _stand_in(file):
    """A CRD that takes any field. Its `runPolicy` tells the Training Operator's kinds from Arena's."""
    group, version, plural = _parts(file)
    (kind,) = (kind for kind in _KINDS if f"{kind.lower()}s" == plural)
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    spec = {**anything, "properties": {"runPolicy": anything} if file.startswith("training-operator") else {}}
    served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}}
    served["schema"] = {"openAPIV3Schema": {**anything, "properties": {"spec": spec}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": _name(file)},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": kind},
            "versions": [served],
        },
    }
