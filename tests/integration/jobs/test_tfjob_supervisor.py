"""With no playbook watching, the native backend stops what must stop and repeats nothing."""

import json

from support.cluster import eventually

ROLES = {"chief": {}, "ps": {}, "worker": {}}


def kill_supervisor(tfjob):
    (pod,) = tfjob.pods("supervisor")
    tfjob.namespace.kubectl("delete", "pod", pod["metadata"]["name"], "--grace-period=1")


def pod_names(pods):
    return sorted(pod["metadata"]["name"] for pod in pods)


def test_killing_the_supervisor_neither_stops_nor_repeats_the_training(tfjob):
    job = tfjob.running(**ROLES)
    before = pod_names(tfjob.training_pods())
    kill_supervisor(tfjob)
    eventually(lambda: [pod for pod in tfjob.pods("supervisor") if pod["status"]["phase"] == "Running"], "a successor")
    assert pod_names(tfjob.training_pods()) == before

    tfjob.end(job, "chief")
    tfjob.await_condition("Complete")
    assert not tfjob.namespace.live_pods()
    ended = tfjob.ok(wait=True, **ROLES)["job"]
    assert {pod["role"]: pod["phase"] for pod in ended["pods"]} == {
        "chief": "Succeeded",
        "ps": "Stopped",
        "worker": "Stopped",
    }
    assert sorted(ended["logs"]) == before


def test_a_supervisor_restarted_after_its_clean_up_does_not_train_again(tfjob):
    stubborn = {"command": "sleep 600", "pod_template": {"spec": {"terminationGracePeriodSeconds": 8}}}
    options = {"chief": {}, "ps": stubborn, "clean_pod_policy": "All"}
    tfjob.end(tfjob.running(**options), "chief")
    eventually(lambda: tfjob.namespace.names("jobs") == ["train"], "the roles to be deleted")
    kill_supervisor(tfjob)

    tfjob.await_condition("Complete")
    assert tfjob.namespace.names("jobs") == ["train"]
    assert tfjob.ok(**options)["job"]["phase"] == "Succeeded"


def test_one_failed_role_stops_the_others(tfjob):
    job = tfjob.running(**ROLES)
    tfjob.end(job, "ps", code=9)
    tfjob.await_condition("Failed")

    assert not tfjob.namespace.live_pods()
    assert "pod train-ps-0" in tfjob.fails(**ROLES)["msg"]


def test_the_deadline_stops_every_role(tfjob):
    options = {"chief": {}, "ps": {}, "active_deadline_seconds": 12, "clean_pod_policy": "None"}
    assert "keep running" in tfjob.ok(**options)["warnings"][0]
    tfjob.await_condition("Failed")

    tfjob.await_no_training()
    assert "ran past active_deadline_seconds" in tfjob.fails(**options)["msg"]


def test_suspending_and_deleting_with_kubectl_stop_every_role(tfjob):
    tfjob.running(**ROLES)
    tfjob.namespace.patch("job", "train", {"spec": {"suspend": True}})
    tfjob.await_no_training()

    assert len(tfjob.running(**ROLES)["pods"]) == 3
    tfjob.namespace.kubectl("delete", "job", "train")
    eventually(lambda: not tfjob.namespace.list("jobs,pods,services"), "everything to go")


def test_the_module_suspends_the_roles_while_the_supervisor_is_down(tfjob):
    tfjob.running(**ROLES)
    tfjob.namespace.kubectl("delete", "rolebinding", "kubetrain-supervisor")

    tfjob.ok(state="suspended", wait=True, **ROLES)
    assert not tfjob.training_pods()


def test_a_deleted_role_fails_the_job_instead_of_training_again(tfjob):
    tfjob.running(**ROLES)
    tfjob.namespace.kubectl("delete", "job", "train-chief")

    assert "train-chief was deleted" in tfjob.fails(wait=True, **ROLES)["msg"]
    tfjob.await_no_training()


def test_worker_0_decides_unless_all_must(tfjob):
    first = {"name": "first", "worker": {"replicas": 2}}
    tfjob.end(tfjob.running(**first), "worker")
    assert tfjob.ok(wait=True, **first)["job"]["phase"] == "Succeeded"
    tfjob.await_no_training()

    everyone = {"worker": {"replicas": 2}, "ps": {}, "success_policy": "AllWorkers"}
    job = tfjob.running(**everyone)
    tfjob.end(job, "worker")
    assert "worker: 1 Succeeded, 1 Running" in tfjob.fails(wait=True, wait_timeout=6, **everyone)["msg"]
    tfjob.end(job, "worker", index=1)
    assert tfjob.ok(wait=True, **everyone)["job"]["phase"] == "Succeeded"


def test_dynamic_workers_resize_in_place_and_may_fail(tfjob):
    def sized(workers):
        return {"enable_dynamic_worker": True, "chief": {}, "worker": {"replicas": workers}}

    uid = tfjob.running(**sized(1))["uid"]
    assert tfjob.ok(**sized(3))["action"] == "patched"
    job = tfjob.running(**sized(3))
    config = json.loads(tfjob.namespace.kubectl("exec", job["pods"][-1]["name"], "--", "printenv", "TF_CONFIG"))
    assert list(config["cluster"]["worker"]) == ["2"]

    tfjob.ok(**sized(2))
    eventually(lambda: len(tfjob.pods("worker")) == 2, "a worker to go")
    tfjob.end(job, "worker", code=1, index=1)
    eventually(lambda: tfjob.namespace.get("job", "train-worker")["status"].get("failedIndexes"), "the failure")
    assert tfjob.ok(**sized(2))["job"]["phase"] == "Running"
    tfjob.end(job, "chief", code=4)
    ended = tfjob.fails(wait=True, **sized(2))
    assert (ended["job"]["uid"], "exit code 4" in ended["msg"]) == (uid, True)
