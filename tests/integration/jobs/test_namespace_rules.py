"""Namespaces with LimitRanges and quotas, and ones that do not exist yet."""

import os

import pytest
from support.cluster import Namespace, eventually

ROLES = {"chief": {}, "ps": {}, "cpu": "100m", "memory": "64Mi", "command": "true"}


def limit_range(namespace, **limits):
    spec = {"limits": [{"type": "Container", **limits}]}
    namespace.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "rules"}, "spec": spec})


def quota(namespace, hard):
    namespace.kubectl("create", "quota", "compute", f"--hard={hard}")
    eventually(lambda: namespace.get("quota", "compute")["status"].get("used"), "the quota")


def test_the_supervisor_fits_a_limit_range_and_leaves_the_quota_to_the_job(tfjob):
    ratios = {"cpu": "4", "memory": "2"}
    limit_range(tfjob.namespace, min={"cpu": "50m", "memory": "64Mi"}, max={"cpu": "2"}, maxLimitRequestRatio=ratios)
    quota(tfjob.namespace, "limits.cpu=1")

    assert tfjob.ok(**ROLES, wait=True, start_timeout=120)["job"]["phase"] == "Succeeded"


@pytest.mark.in_process
def test_helpers_leave_room_under_a_quota_of_limits(tfjob):
    quota(tfjob.namespace, "limits.cpu=1,limits.memory=1Gi")

    tfjob.ok(
        **ROLES, state="suspended", tensorboard=True, log_dir="gs://logs", sync={"source": "https://git.example/a"}
    )

    supervisor = tfjob.anchor["spec"]["template"]["spec"]["containers"][0]
    board = tfjob.namespace.get("deployment", "train-tensorboard")["spec"]["template"]["spec"]["containers"][0]
    assert supervisor["resources"]["limits"] == {"cpu": "200m", "memory": "256Mi"}
    assert board["resources"]["limits"] == {"cpu": "300m", "memory": "512Mi"}
    assert '"limits":{"cpu":"100m","memory":"512Mi"}' in supervisor["env"][-1]["value"]


@pytest.mark.in_process
def test_a_training_pod_is_never_resized_behind_the_users_back(tfjob):
    limit_range(tfjob.namespace, min={"cpu": "200m"})

    message = tfjob.refused(**ROLES)

    assert "minimum cpu usage per Container is 200m" in message and "Set cpu and memory" in message


@pytest.fixture
def missing():
    namespace = Namespace(f"test-{os.urandom(4).hex()}")
    yield namespace
    namespace.kubectl("delete", "namespace", namespace.name, "--wait=false", "--ignore-not-found")


def test_a_missing_namespace_is_named_previewed_and_made(tfjob, missing):
    options = {"namespace": missing.name, "state": "suspended", **ROLES}
    assert f"Namespace {missing.name} does not exist" in tfjob.fails(**options)["msg"]

    options["create_namespace"] = True
    assert "image is required" in tfjob.fails(**options, image=None)["msg"]
    previewed = tfjob.ok(**options, check=True, diff=True)
    assert missing.get("namespace", missing.name) is None

    made = tfjob.ok(**options, diff=True)
    assert (made["action"], made["diff"], missing.anchors()) == (previewed["action"], previewed["diff"], ["train"])
