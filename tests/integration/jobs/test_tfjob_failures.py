"""A wait ends with the pod, the cause and the next step."""

import os

import pytest
from support.cluster import eventually
from support.jobs import HOLD

NEVER_REACHED = 240
EAT_MEMORY = [
    "python3",
    "-c",
    "import os, time; time.sleep(600 * (os.environ['KUBETRAIN_INDEX'] == '0')); b'x' * 2**30",
]


@pytest.mark.ansible
def test_a_failing_line_fails_the_job_with_its_log(tfjob):
    result = tfjob.fails(command="echo loading\nls /no/such/data\necho carried on", wait=True)

    (pod,) = result["job"]["pods"]
    assert f"pod {pod['name']} ended with exit code 2" in result["msg"]
    assert "/no/such/data" in result["msg"]
    assert "carried on" not in result["job"]["logs"][pod["name"]]
    assert "Read its log" in result["msg"]


def test_the_worker_that_ran_out_of_memory_is_named(tfjob):
    result = tfjob.fails(command=EAT_MEMORY, memory="48Mi", worker={"replicas": 2}, wait=True)

    (killed,) = (pod for pod in result["job"]["pods"] if pod["phase"] == "Failed")
    assert (killed["role"], killed["index"], killed["exit_code"], killed["reason"]) == ("worker", 1, 137, "OOMKilled")
    assert f"pod {killed['name']} ran out of memory" in result["msg"]
    assert "Raise memory" in result["msg"]


@pytest.mark.parametrize(
    ("options", "cause", "next_step"),
    [
        ({"image": os.environ.get("KUBETRAIN_REGISTRY", "") + "/none:1"}, "cannot pull image", "image_pull_secrets"),
        ({"secrets": {"gcp": "/secret"}}, "needs Secret gcp, which does not exist", "Create it"),
        ({"secret_env": {"T": {"secret": "hub", "key": "t"}}}, "needs Secret hub, which does not exist", "Create it"),
        ({"data": {"pets": "/data"}}, "needs PersistentVolumeClaim pets, which does not exist", "pvc_data"),
    ],
    ids=["image", "mounted Secret", "variable's Secret", "claim"],
)
def test_a_pod_that_can_never_start_ends_the_wait(tfjob, options, cause, next_step):
    result = tfjob.fails(wait=True, wait_timeout=NEVER_REACHED, **options)

    assert f"cannot start: pod {result['job']['pods'][0]['name']} {cause}" in result["msg"]
    assert next_step in result["msg"]
    assert "image" in options or "does not exist" in result["warnings"][0]
    assert tfjob.anchor


def test_a_secret_made_since_the_last_failure_lets_the_job_go_on(tfjob):
    options = {"command": "cat /secret/key", "secrets": {"late": "/secret"}, "wait": True}
    tfjob.fails(**options)
    tfjob.namespace.kubectl("create", "secret", "generic", "late", "--from-literal=key=here")

    assert list(tfjob.ok(**options)["job"]["logs"].values()) == ["here"]


def test_a_command_that_does_not_exist_is_named(tfjob):
    assert "no-such-program" in tfjob.fails(command=["no-such-program"], wait=True)["job"]["message"]


def test_a_pod_that_waits_its_turn_ends_only_with_start_timeout(tfjob):
    tfjob.ok(gpus=64)
    result = tfjob.fails(gpus=64, wait=True, start_timeout=8)

    assert "did not start within start_timeout" in result["msg"]
    assert f"pod {result['job']['pods'][0]['name']} is waiting to be scheduled" in result["msg"]
    assert "It needs 64 nvidia.com/gpu on one node" in result["msg"]
    assert (result["job"]["phase"], result["job"]["reason"]) == ("Pending", "Unschedulable")


def test_a_full_quota_is_waited_out(tfjob):
    tfjob.namespace.kubectl("create", "quota", "none", "--hard=pods=0")
    tfjob.namespace.kubectl("wait", "quota/none", "--for=jsonpath={.status.hard.pods}=0")

    result = tfjob.fails(wait=True, start_timeout=5)
    assert "start_timeout" in result["msg"]
    assert result["job"]["reason"] == "QuotaExceeded"


def test_a_timeout_shows_each_role_and_leaves_the_job_running(tfjob):
    roles = {"chief": {}, "worker": {"command": ["true"]}}
    tfjob.running(**roles)

    result = tfjob.fails(wait=True, wait_timeout=4, **roles)
    assert "chief: 1 Running; worker: 1 Succeeded" in result["msg"]
    assert "Its chief decides success" in result["msg"]
    assert len(tfjob.pods("chief")) == 1


@pytest.mark.parametrize("policy", ["OnFailure", "ExitCode"])
def test_restarts_are_bounded_counted_and_explained(tfjob, policy):
    result = tfjob.fails(command="echo dying; sleep 2; exit 137", restart_policy=policy, backoff_limit=1, wait=True)

    last = result["job"]["pods"][-1]
    assert (last["restarts"], last["exit_code"]) == (1, 137)
    assert "exit code 137" in result["msg"]
    assert "dying" in result["msg"]
    later = tfjob.fails(command="echo dying; sleep 2; exit 137", restart_policy=policy, backoff_limit=1)
    assert "exit code 137" in later["msg"]


def test_exit_code_policy_does_not_retry_a_permanent_error(tfjob):
    assert len(tfjob.fails(command="exit 1", restart_policy="ExitCode", wait=True)["job"]["pods"]) == 1


def test_cleaning_all_pods_keeps_the_cause_and_the_log(tfjob):
    options = {"command": "echo the cause; exit 5", "clean_pod_policy": "All"}
    first = tfjob.fails(wait=True, **options)
    tfjob.await_condition("Failed")
    assert not tfjob.namespace.list("pods", "kubetrain.io/role=worker")

    assert "exit code 5" in first["msg"]
    assert "the cause" in first["msg"]
    assert tfjob.fails(**options)["msg"] == first["msg"]


def test_a_failure_whose_pod_is_gone_says_so(tfjob, as_editor):
    job = tfjob.running(backoff_limit=0)
    tfjob.namespace.kubectl("delete", "pod", job["pods"][0]["name"])
    tfjob.await_condition("Failed")

    assert "is gone, and its log with it" in tfjob.fails(backoff_limit=0)["msg"]


def test_a_supervisor_image_that_cannot_be_pulled_is_named(tfjob):
    missing = os.environ["KUBETRAIN_REGISTRY"] + "/no-python:1"
    result = tfjob.fails(chief={}, ps={}, supervisor_image=missing, wait=True, wait_timeout=NEVER_REACHED)

    # The trainers start beside the supervisor, so the job may or may not have started by then.
    assert f"cannot pull image {missing}" in result["msg"] and "Set supervisor_image" in result["msg"]


def test_a_sidecar_that_is_stopped_at_the_end_is_not_blamed(tfjob, image):
    sidecar = {"name": "proxy", "image": image, "restartPolicy": "Always", "command": ["sh", "-c", HOLD]}
    options = {"command": "echo the cause; exit 1", "pod_template": {"initContainers": [sidecar]}}
    message = tfjob.fails(wait=True, clean_pod_policy="All", **options)["msg"]

    assert "exit code 1 in container tensorflow" in message
    assert "the cause" in message


def test_a_supervisor_that_keeps_crashing_ends_the_wait(tfjob):
    broken = {"containers": [{"name": "supervisor", "command": ["sh", "-c", "echo no ssl module; exit 1"]}]}
    message = tfjob.fails(chief={}, ps={}, helper_pod=broken, wait=True, wait_timeout=NEVER_REACHED)["msg"]

    assert "its supervisor keeps failing" in message
    assert "no ssl module" in message


def test_a_role_that_a_quota_holds_back_is_reported_and_starts_later(tfjob):
    tfjob.namespace.kubectl("create", "quota", "two", "--hard=count/jobs.batch=2")
    tfjob.namespace.kubectl("wait", "quota/two", "--for=jsonpath={.status.used}")
    eventually(lambda: tfjob.ok(chief={}, ps={})["job"]["reason"] == "QuotaExceeded", "the quota to be reported")

    tfjob.namespace.kubectl("delete", "quota", "two")
    assert tfjob.running(chief={}, ps={})["reason"] == ""
