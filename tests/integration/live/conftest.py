"""These tests need programs that run on the cluster. One that lacks a program is skipped, and says which."""

import os
import subprocess
from functools import cache

import pytest
from support.awx_account import AWX
from support.interruptions import Fleet
from support.kueue import Queue

CRD_OF = {
    "kueue": "workloads.kueue.x-k8s.io",
    "jobset": "jobsets.jobset.x-k8s.io",
    "training-operator": "pytorchjobs.kubeflow.org",
    "et-operator": "trainingjobs.kai.alibabacloud.com",
    "cron-operator": "crons.apps.kubedl.io",
}


@cache
def _is_installed(program):
    return subprocess.run(["kubectl", "get", "crd", CRD_OF[program]], capture_output=True, check=False).returncode == 0


@pytest.fixture(autouse=True)
def _programs(request, image, monkeypatch):
    monkeypatch.delenv("KUBETRAIN_BACKEND", raising=False)
    needed = {program for marker in request.node.iter_markers("live") for program in marker.args}
    if lacking := {program for program in needed if not _is_installed(program)}:
        is_promised = lacking & set(os.environ.get("KUBETRAIN_LIVE_PROGRAMS", "").split())
        (pytest.fail if is_promised else pytest.skip)(f"the cluster has no {' and no '.join(sorted(lacking))}")


@pytest.fixture
def namespace(namespace):
    """The operators would go on with what they manage in it."""
    yield namespace
    namespace.delete("namespace", namespace.name)


@pytest.fixture
def fleet(tasks, namespace, image):
    return Fleet(tasks, namespace, image).open()


@pytest.fixture
def queue(namespace, image):
    queue = Queue(namespace, image)
    yield queue
    queue.close()


@pytest.fixture
def as_awx(tasks, namespace, tmp_path):
    """From now on, tasks have only the Roles of the AWX guide."""
    for name in ("role.yml", "data-role.yml"):
        namespace.kubectl("apply", "-f", AWX / name)
    tasks.defaults |= namespace.account("awx", tmp_path, role="awx-training")
    account = f"--serviceaccount={namespace.name}:awx"
    namespace.kubectl("create", "rolebinding", "awx-data", "--role=awx-training-data", account)
