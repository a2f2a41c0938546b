"""torchjob on the native backend, with pods that run a shell."""

import pytest
from support.cluster import eventually
from support.interruptions import causes, evict
from support.jobs import HOLD

SAVING = 'sleep $((RANK * LATE)); echo "{\\"rank\\": $RANK}" | tee /dev/termination-log'


@pytest.fixture
def options(image):
    return {"name": "train", "image": image}


@pytest.mark.parametrize("late", [4, pytest.param(65, marks=pytest.mark.slow)])
@pytest.mark.ansible
def test_a_rank_that_ends_after_rank_0_is_waited_for(tasks, options, late):
    options |= {"nodes": 2, "command": SAVING, "env": {"LATE": late}, "wait": True}

    job = tasks.ok("torchjob", **options)["job"]

    assert (job["kind"], job["nodes"], job["outputs"]) == ("torchjob", 2, {"rank": 0})
    assert sorted(job["logs"].values()) == ['{"rank": 0}\n', '{"rank": 1}\n']
    assert not tasks.ok("torchjob", **options)["changed"]


def running(namespace):
    pods = namespace.live_pods("kubetrain.io/role=worker")
    return sorted(pod["metadata"]["name"] for pod in pods if "deletionTimestamp" not in pod["metadata"])


def test_an_elastic_job_is_resized_in_place_and_restarts_whole_only_for_its_host(tasks, namespace, options):
    options |= {"min_nodes": 1, "max_nodes": 3, "command": HOLD, "wait": True, "wait_for": "running"}
    first = tasks.ok("torchjob", **options)["job"]
    (host,) = running(namespace)

    grown = tasks.ok("torchjob", **options, nodes=2)
    assert (grown["action"], grown["job"]["uid"], grown["job"]["nodes"]) == ("patched", first["uid"], 2)
    assert "max_nodes" in tasks.fails("torchjob", **options, nodes=4)["msg"]
    (other,) = set(running(namespace)) - {host}

    evict(namespace, other)
    (successor,) = eventually(lambda: set(running(namespace)) - {host, other}, "the worker's successor")
    assert running(namespace) == [host, successor]

    evict(namespace, host)
    eventually(lambda: len(set(running(namespace)) - {host, successor}) == 2, "both to restart")
    kept = tasks.ok("torchjob", **options)
    assert (kept["changed"], kept["job"]["nodes"], causes(kept["job"])) == (False, 2, ["Evicted", "Evicted", None])


def test_a_file_with_a_master_of_its_own_gives_each_node_its_rank(tasks, options, image):
    def role(replicas, word):
        script = f"echo {word} $0 $RANK $WORLD_SIZE"
        script = f"until getent hosts $MASTER_ADDR >/dev/null; do sleep 0.3; done; {script}; sleep 3"
        container = {"name": "pytorch", "image": image, "command": ["sh", "-c", script, "--node_rank=$(RANK)"]}
        return {"replicas": replicas, "restartPolicy": "OnFailure", "template": {"spec": {"containers": [container]}}}

    spec = {"pytorchReplicaSpecs": {"Master": role(1, "master"), "Worker": role(2, "worker")}}
    definition = {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "mnist"}, "spec": spec}

    job = tasks.ok("torchjob", definition=definition, wait=True)["job"]

    assert sorted(job["logs"].values()) == [
        "master --node_rank=0 0 3\n",
        "worker --node_rank=1 1 3\n",
        "worker --node_rank=2 2 3\n",
    ]
    assert "PyTorchJob" in tasks.fails("tfjob", definition=definition)["msg"]
