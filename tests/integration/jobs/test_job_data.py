"""The data and the keys that a job is given."""

import base64
import json

import pytest
from support.jobs import carried_pod


def load(tasks, content, dest="set"):
    return tasks.ok("pvc_data", name="shared", size="1Gi", sources=[{"content": content, "dest": dest}])["digest"]


def test_a_job_starts_only_on_the_data_that_its_task_names(tfjob):
    first, second = load(tfjob.tasks, "a"), load(tfjob.tasks, "b")

    def options(digest):
        return {"chief": {"data": [{"claim": "shared", "path": "/data", "digest": digest}]}, "command": "cat /data/set"}

    assert f"its data is {first}, and claim shared holds other data" in tfjob.fails(**options(first))["msg"]
    assert tfjob.anchor is None
    assert [*tfjob.ok(**options(second), wait=True)["job"]["logs"].values()] == ["b"]
    assert not tfjob.ok(**options(first))["changed"]


@pytest.mark.in_process
def test_a_suspended_job_is_not_resumed_on_other_data(tfjob):
    tfjob.namespace.claim("shared")
    tfjob.ok(state="suspended")
    data = [{"claim": "shared", "digest": "0" * 64}]

    assert "Unless an earlier task loads it" in tfjob.ok(data=data, check=True)["warnings"][0]
    assert "claim shared has no receipt of it" in tfjob.fails(data=data)["msg"]
    assert tfjob.anchor["spec"]["suspend"]


def test_a_key_that_someone_else_stored_is_overwritten_only_by_force(tfjob):
    def stored():
        return json.loads(base64.b64decode(tfjob.namespace.get("secret", "user-gcp-sa")["data"]["user-gcp-sa.json"]))

    def options(key):
        return {"state": "suspended", "gcs_credentials": {"content": {"id": key}}}

    tfjob.namespace.kubectl(
        "create", "secret", "generic", "user-gcp-sa", '--from-literal=user-gcp-sa.json={"id": "theirs"}'
    )

    assert "set force: true to overwrite it" in tfjob.fails(**options("first-key"))["msg"]
    assert (stored(), tfjob.anchor) == ({"id": "theirs"}, None)
    tfjob.ok(**options("first-key"), force=True)
    tfjob.ok(**options("second-key"))
    assert stored() == {"id": "second-key"}


@pytest.mark.slow
def test_tensorboard_waits_for_a_trainer_and_then_gives_way_to_the_next(tfjob, image):
    def board():
        (pod,) = tfjob.pods("tensorboard")
        return pod

    tfjob.namespace.claim("logs")
    idle = {"containers": [{"name": "tensorboard", "command": ["sleep", "600"]}]}
    options = {"data": {"logs": "/logs"}, "tensorboard": True, "tensorboard_image": image, "helper_pod": idle}
    tfjob.fails(**options, gpus=64, wait=True, start_timeout=10)
    assert "pod affinity" in str(board()["status"]["conditions"]) and "nodeName" not in board()["spec"]

    tfjob.end(tfjob.running(**options, replace="always"), "worker")
    tfjob.namespace.kubectl("wait", "pod", "-l", "kubetrain.io/role=tensorboard", "--for=condition=PodScheduled")
    tfjob.await_condition("Complete")
    holder = board()["metadata"]["uid"]

    tfjob.running(name="next", data={"logs": "/logs"})
    assert holder not in [
        pod["metadata"]["uid"] for pod in tfjob.pods("tensorboard") if "deletionTimestamp" not in pod["metadata"]
    ]


@pytest.mark.in_process
def test_pods_that_share_a_claim_of_one_node_prefer_that_node(tfjob):
    tfjob.namespace.claim("logs")

    (warning,) = tfjob.ok(data={"logs": "/logs"}, worker={"replicas": 2}, state="suspended")["warnings"]

    pod = carried_pod(tfjob.anchor["spec"])
    (term,) = pod["spec"]["affinity"]["podAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    (rule,) = term["podAffinityTerm"]["labelSelector"]["matchExpressions"]
    assert pod["metadata"]["labels"][rule["key"]] in rule["values"]
    assert "2 pods of train mount it: they prefer one node" in warning
