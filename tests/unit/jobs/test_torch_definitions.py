"""PyTorchJob files as people write them."""

import os
import re
import subprocess

import pytest
import yaml
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError
from ansible_collections.kubetrain.core.plugins.module_utils._pods.builder import build_pod
from ansible_collections.kubetrain.core.plugins.module_utils._pods.runner import with_runner
from support.intents import intent_from, render, workload_of
from support.pods import as_started

HOST = "mnist-worker-0.mnist-peers.ml.svc"


def role(replicas=None, **container):
    main = {"name": "pytorch", "image": "mnist:1", "command": ["torchrun", "mnist.py"], **container}
    return {"replicas": replicas, "template": {"spec": {"containers": [main]}}}


def manifest(roles=None, **spec):
    spec["pytorchReplicaSpecs"] = roles or {"Master": role(1), "Worker": role(2)}
    return {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "mnist"}, "spec": spec}


def read(definition, warn=lambda _warning: None, **options):
    return intent_from({"definition": definition, **options}, warn, "torchjob")


def started(intent, index=0, group=-1):
    pod = build_pod(workload_of(intent).groups[group].pod)
    return as_started(with_runner(pod), PATH=os.environ["PATH"], KUBETRAIN_INDEX=index, KUBETRAIN_RUN_NAME="run")


def test_a_master_like_its_workers_is_the_first_of_them():
    intent = read(manifest())

    assert {name: (each.replicas, each.pod.restart_policy) for name, each in intent.roles.items()} == {
        "worker": (3, "OnFailure")
    }
    assert read(manifest({"Worker": role(3)})).identity == intent.identity
    assert read(manifest({"Master": role(), "Worker": role(0)})).pod_count == 1
    assert read(manifest(), nodes=5, image="mnist:2").pod_count == 5


def test_an_untidy_file_is_the_same_job():
    clean = manifest(nprocPerNode="2", runPolicy={"backoffLimit": 3})
    untidy = manifest({"master": role("1"), "WORKER": role("2")}, nprocPerNode=2, backoffLimit="3", elasticPolicy=None)
    text = "\ufeff---\n" + yaml.safe_dump({**untidy, "status": {}}) + "---\n"

    assert read(text.replace("\n", "\r\n")).identity == read(clean).identity


@pytest.mark.parametrize(("workers", "index"), [(1, 0), (3, 0), (3, 2)])
def test_workers_are_ranked_after_a_master_that_differs(workers, index):
    command = ["sh", "-c", 'echo "$0 $1" $RANK $PET_NODE_RANK $KUBETRAIN_INDEX $WORLD_SIZE', "a b", "r$(RANK)-$(RANK)"]
    intent = read(manifest({"Master": role(1, image="big:1"), "Worker": role(workers, command=command)}))
    words, env = started(intent, index)

    printed, rank = subprocess.check_output(words, env=env, text=True), index + 1

    assert printed == f"a b r{rank}-{rank} {rank} {rank} {rank} {workers + 1}\n"
    assert (started(intent, group=0)[1]["RANK"], env["MASTER_ADDR"]) == ("0", "mnist-master-0.mnist-peers.ml.svc")
    assert render(intent, "operator").anchor["spec"]["pytorchReplicaSpecs"].keys() == {"Master", "Worker"}


def test_a_worker_without_python_says_that_it_has_no_rank(tmp_path):
    intent = read(manifest({"Master": role(1, image="big:1"), "Worker": role(2, command=["/bin/sh", "-c", "true"])}))
    words, env = started(intent)
    words[2] = words[2].replace("/opt/conda", str(tmp_path))

    done = subprocess.run(words, env={**env, "PATH": str(tmp_path)}, cwd=tmp_path, capture_output=True, check=False)

    assert (done.returncode, b"rank needs Python" in done.stderr) == (127, True)


def test_the_operators_name_for_the_first_pod_becomes_its_real_one():
    env = [{"name": "MASTER_ADDR", "value": "mnist-master-0"}, {"name": "AT", "value": "tcp://mnist-master-0.ml:1"}]
    each = {"args": ["--master_addr=mnist-master-0", "my-mnist-master-0", "mnist-worker-1"], "env": env}
    warnings = []

    words, told = started(read(manifest({"Master": role(1, **each), "Worker": role(2, **each)}), warnings.append))

    assert words[-3:] == [f"--master_addr={HOST}", "my-mnist-master-0", "mnist-worker-1"]
    assert (told["MASTER_ADDR"], told["AT"]) == (HOST, f"tcp://{HOST}:1")
    assert ["mnist-worker-1" in warning for warning in warnings] == [True]


@pytest.mark.parametrize(("written", "world"), [(None, "2"), ("auto", "2"), ("8", "16")])
def test_the_world_size_is_what_the_operator_would_say(written, world):
    workers = {"Worker": role(2, resources={"limits": {"nvidia.com/gpu": 8}})}

    told = started(read(manifest(workers, nprocPerNode=written)))[1]

    assert (told["WORLD_SIZE"], told["PET_NPROC_PER_NODE"]) == (world, "8")


def test_an_elastic_policy_is_carried_over_and_what_is_not_is_named():
    policy = {"minReplicas": 1, "maxReplicas": "4", "maxRestarts": 100, "rdzvBackend": "c10d", "nProcPerNode": 2}
    policy |= {"rdzvConf": [{"key": "join_timeout", "value": 30}], "metrics": [{}], "rdzvHost": "etcd"}
    warnings = []
    intent = read(manifest({"Worker": role(2)}, elasticPolicy=policy), warnings.append)

    told = started(intent)[1]

    assert [told[f"PET_{name}"] for name in ("NNODES", "MAX_RESTARTS", "NPROC_PER_NODE")] == ["1:4", "100", "2"]
    assert (told["PET_RDZV_CONF"].endswith(",join_timeout=30"), intent.live.replicas) == (True, {"worker": 2})
    assert [warning.split()[0].rpartition(".")[2] for warning in warnings] == ["rdzvHost", "metrics"]
    assert render(intent, "operator").anchor["spec"]["elasticPolicy"] == {"minReplicas": 1, "maxReplicas": 4}


@pytest.mark.parametrize(
    ("definition", "says"),
    [
        ({**manifest(), "kind": "TFJob"}, "give it to kubetrain.core.tfjob"),
        ({**manifest(), "kind": "CronJob"}, "kubetrain.core.cron_torchjob"),
        ({"run": {"kind": "tfjob"}}, "holds no PyTorchJob"),
        (manifest({"Master": role(2)}), "Master.replicas"),
        (manifest({"Chief": role(1)}), "Chief"),
        (manifest({"Worker": role(0)}), "has no pod"),
        (manifest({"Worker": role(1, name="main")}), "must be named pytorch"),
        (manifest(nprocPerNode="many"), "nprocPerNode"),
        (manifest(nprocPerNode=2, elasticPolicy={"nProcPerNode": 3}), "differ"),
        (manifest(elasticPolicy={"minReplica": 1}), "minReplicas"),
        (manifest(elasticPolicy={"minReplicas": 1, "maxReplicas": 2}), "above max_nodes"),
        (manifest({"Master": role(image="a"), "Worker": role()}, elasticPolicy={}), "must be alike"),
        (manifest({"Master": role(), "Worker": role(2, command=None)}), "Give command"),
        (manifest(successPolicy="AllWorkers"), "successPolicy"),
    ],
)
def test_a_file_that_cannot_be_honoured_is_refused(definition, says):
    with pytest.raises(InputError, match=re.escape(says)):
        render(read(definition))


def test_tfjob_sends_the_file_here():
    with pytest.raises(InputError, match=re.escape("give it to kubetrain.core.torchjob")):
        intent_from({"definition": manifest()})
