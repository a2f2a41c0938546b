"""The cluster's GPUs compute nothing and its TensorFlow is for CPUs, which is just the fault to be found."""

import json
from pathlib import Path

import pytest
from support.releases import from_1_0_alone

pytestmark = pytest.mark.slow


def test_a_gpu_that_tensorflow_does_not_see_stops_the_playbook_before_it_trains(playbook, namespace):
    summarizer = playbook("train_issue_summarizer", "summarizer", input_bucket="issues", gpus=1)
    namespace.kubectl("create", "secret", "generic", "user-gcp-sa", "--from-literal=user-gcp-sa.json={}")

    message = summarizer.failure(backoff_limit=0).rpartition("FAILED!")[2]

    assert "sees none and would train on the CPU" in message
    assert "summarizer_base_image=docker.io/tensorflow/tensorflow:2.17.0-gpu" in message
    assert namespace.names("jobs") == ["issue-summarizer-gpu-check"]


def test_the_check_gets_the_only_gpu_from_a_job_that_is_being_replaced_and_runs_once(
    playbook, namespace, image, pods_started
):
    namespace.kubectl("create", "quota", "gpus", "--hard=requests.nvidia.com/gpu=1")
    namespace.kubectl("create", "secret", "generic", "user-gcp-sa", "--from-literal=user-gcp-sa.json={}")
    job = {"command": "trap exit TERM; sleep 600 & wait", "wait_for": "running", "wait_timeout": 200}
    summarizer = playbook("train_issue_summarizer", "summarizer", input_bucket="issues", image=image, gpus=1, job=job)
    defaults = ["-e", json.dumps({"kubetrain_module_defaults": {"namespace": summarizer.variables.pop("namespace")}})]
    summarizer.changes(*defaults, gpu_check=False)
    assert namespace.names("jobs") == ["issue-summarizer"]

    summarizer.changes(*defaults, run_key="second", replace="always")

    assert namespace.get("job", "issue-summarizer-gpu-check")["status"]["succeeded"] == 1
    pods = pods_started()
    assert summarizer.changes(*defaults, run_key="second", replace="always") == 0
    assert pods_started() == pods


def test_an_elastic_job_is_checked_too(playbook, namespace, image):
    playbook("train_elastic", "elastic", image=image, gpus=1, workers=1, job={"wait": False}).changes()

    assert namespace.get("job", "elastic-training-gpu-check")["status"]["succeeded"] == 1


@from_1_0_alone
@pytest.mark.timeout(1200)
def test_an_earlier_releases_gpu_job_keeps_its_image_until_it_would_train_again(
    release, playbook, namespace, image, own_registry
):
    summarizer = playbook(
        "train_issue_summarizer", "summarizer", gpus=1, epochs=1, sample_size=20, registry=own_registry
    )
    summarizer.changes(env=release.environment)
    uid = namespace.get("job", "issue-summarizer")["metadata"]["uid"]
    former = summarizer.variables.pop("base_image")
    # The test's images stand for the two on Docker Hub.
    bases = ["-e", json.dumps({"__tensorflow_former_gpu_image": former, "__tensorflow_gpu_image": image})]

    assert summarizer.changes(*bases) == 0
    assert "which cannot use a GPU" in summarizer.output
    assert "sees none" in summarizer.failure(*bases, run_key="again").rpartition("FAILED!")[2]
    assert namespace.get("job", "issue-summarizer")["metadata"]["uid"] == uid

    summarizer.variables |= {"input_bucket": "issues", "trainer": ".", "job": {"command": "true"}}
    namespace.kubectl("create", "secret", "generic", "user-gcp-sa", "--from-literal=user-gcp-sa.json={}")
    Path("Containerfile").write_text("ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nWORKDIR /issues\n")
    summarizer.changes(*bases, base_image=image)

    assert summarizer.changes(*bases) == 0
    assert "which cannot use a GPU" not in summarizer.output
