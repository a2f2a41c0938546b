"""The cluster's GPUs compute nothing and its TensorFlow is for CPUs, which is just the fault to be found."""

import json

import pytest

pytestmark = pytest.mark.slow


def test_a_gpu_that_tensorflow_does_not_see_stops_the_playbook_before_it_trains(playbook, namespace):
    summarizer = playbook("train_issue_summarizer", "summarizer", input_bucket="issues", gpus=1)
    namespace.kubectl("create", "secret", "generic", "user-gcp-sa", "--from-literal=user-gcp-sa.json={}")

    message = summarizer.failure(backoff_limit=0).rpartition("FAILED!")[2]

    assert "sees none and would train on the CPU" in message
    assert "summarizer_base_image=docker.io/tensorflow/tensorflow:2.17.0-gpu" in message
    assert namespace.anchors() == ["issue-summarizer-gpu-check"]


def test_the_check_gets_the_only_gpu_from_a_job_that_is_being_replaced_and_runs_once(
    playbook, namespace, image, pods_started
):
    namespace.kubectl("create", "quota", "gpus", "--hard=requests.nvidia.com/gpu=1")
    namespace.kubectl("create", "secret", "generic", "user-gcp-sa", "--from-literal=user-gcp-sa.json={}")
    job = {"command": "trap exit TERM; sleep 600 & wait", "wait_for": "running", "wait_timeout": 200}
    summarizer = playbook("train_issue_summarizer", "summarizer", input_bucket="issues", image=image, gpus=1, job=job)
    defaults = ["-e", json.dumps({"kubetrain_module_defaults": {"namespace": summarizer.variables.pop("namespace")}})]
    summarizer.changes(*defaults, gpu_check=False)
    assert namespace.anchors() == ["issue-summarizer"]

    summarizer.changes(*defaults, run_key="second", replace="always")

    assert namespace.get("job", "issue-summarizer-gpu-check")["status"]["succeeded"] == 1
    pods = pods_started()
    assert summarizer.changes(*defaults, run_key="second", replace="always") == 0
    assert pods_started() == pods


def test_an_elastic_job_is_checked_too(playbook, namespace, image):
    playbook("train_elastic", "elastic", image=image, gpus=1, workers=1, job={"wait": False}).changes()

    assert namespace.get("job", "elastic-training-gpu-check")["status"]["succeeded"] == 1
