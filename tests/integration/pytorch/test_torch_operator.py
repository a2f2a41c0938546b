"""torchjob against the real PyTorchJob CRD, replaying what the real operator did."""

import json

import pytest
from support.cluster import eventually
from support.crds import PYTORCHJOB, installed, set_status
from support.recordings import recorded_statuses, recording

pytestmark = [pytest.mark.xdist_group("pytorchjob-crd"), pytest.mark.in_process]

OPERATOR = {"backend": "operator"}
#: The phase at each recorded step that holds a status.
PHASES = {
    "master-workers": ["Running", "Succeeded"],
    "minimal": ["Pending", "Succeeded"],
    "workers-only": ["Running", "Running"],
    "worker-failed": ["Failed"],
    "restart-onfailure-backoff": ["Failed"],
    "evict-master-exit-0": ["Running", "Failed"],
    "elastic-evicted": ["Running", "Running"],
}


@pytest.fixture(scope="module", autouse=True)
def crd():
    with installed(PYTORCHJOB):
        yield


@pytest.fixture
def options(image):
    return {"name": "train", "image": image, "command": ["torchrun", "train.py"]}


def test_auto_is_native_unless_an_option_needs_the_operator(tasks, options):
    def backend(**more):
        return tasks.ok("torchjob", **options, **more, backend="auto", check=True)["job"]["backend"]

    assert (backend(), backend(scheduling_policy={"min_available": 1})) == ("native", "operator")


def test_an_elastic_job_is_stored_resized_suspended_and_deleted(tasks, namespace, options):
    options |= {"min_nodes": 1, "max_nodes": 3, "gpus": 2, **OPERATOR}
    made = tasks.ok("torchjob", **options, nodes=2)
    assert "any one of its pods has succeeded" in " ".join(made["warnings"])

    edited = tasks.ok("torchjob", **options, nodes=3, state="suspended")

    spec = namespace.get("pytorchjob", "train")["spec"]
    assert (edited["action"], edited["job"]["uid"]) == ("patched", made["job"]["uid"])
    assert (spec["pytorchReplicaSpecs"]["Worker"]["replicas"], spec["runPolicy"]["suspend"]) == (3, True)
    assert (spec["elasticPolicy"], spec["nprocPerNode"]) == ({"minReplicas": 1, "maxReplicas": 3}, "2")
    assert [(job["kind"], job["gpus"]) for job in tasks.ok("job_info", kind="torchjob")["jobs"]] == [("torchjob", 6)]
    assert tasks.ok("torchjob", name="train", state="absent")["action"] == "deleted"
    assert namespace.names("pytorchjobs") == []


def test_pods_made_as_the_operator_makes_them_find_each_other(tasks, namespace, options):
    script = "until getent hosts $MASTER_ADDR >/dev/null; do sleep 0.3; done; echo $RANK of $WORLD_SIZE; sleep 60"
    tasks.ok("torchjob", **{**options, "command": script}, nodes=2, grace_period=1, **OPERATOR)
    template = namespace.get("pytorchjob", "train")["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]

    for index in (0, 1):
        name, own = f"train-worker-{index}", {"training.kubeflow.org/replica-index": str(index)}
        metadata = {"name": name, "labels": {**template["metadata"]["labels"], **own}}
        namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})
        service = {"clusterIP": "None", "selector": own}
        namespace.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": service})

    for index in (0, 1):
        log = eventually(lambda: namespace.logs(f"train-worker-{index}"), "a log")  # noqa: B023
        assert log == f"{index} of 2\n"


def test_the_recorded_statuses_give_the_right_phases(tasks, namespace):
    for scenario, phases in PHASES.items():
        recorded = f"pytorchjob-training-operator/{scenario}"
        definition = json.dumps(recording(recorded)["submitted"]).replace("<image>", "debian")
        brought = {"definition": definition, "name": scenario, **OPERATOR}
        tasks.ok("torchjob", **brought)
        seen = []
        for status in recorded_statuses(recorded):
            set_status(namespace, "pytorchjob", scenario, status)
            result = tasks.run("torchjob", **brought)
            assert (result["changed"], result["failed"]) == (False, result["job"]["phase"] == "Failed")
            seen.append(result["job"]["phase"])
        assert seen == phases, scenario


def test_anothers_job_is_listed_and_left_alone(tasks, namespace, options):
    recorded = "pytorchjob-training-operator/master-workers"
    name = namespace.create(recording(recorded)["submitted"])["metadata"]["name"]
    set_status(namespace, "pytorchjob", name, recorded_statuses(recorded)[0])

    assert [(job["kind"], job["phase"]) for job in tasks.ok("job_info")["jobs"]] == [("torchjob", "Running")]
    assert "outside this collection" in tasks.fails("torchjob", **{**options, "name": name})["msg"]
