"""What a PyTorch pod is told, what is refused, and whose failure came first."""

import os
import re
import subprocess

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.frameworks.torch import Torch
from ansible_collections.kubetrain.core.plugins.module_utils._pods.builder import build_pod
from ansible_collections.kubetrain.core.plugins.module_utils._pods.runner import with_runner
from support.intents import intent_from, intent_of, render, workload_of
from support.pods import as_started

TORCHRUN = {"command": ["torchrun", "train.py"]}
ELASTIC = {**TORCHRUN, "min_nodes": 1, "max_nodes": 4}


def pod(backend="native", **options):
    (group,) = workload_of(intent_of("torchjob", **options), backend).groups
    return build_pod(group.pod)


def env(index=0, backend="native", **options):
    return as_started(pod(backend, **options), KUBETRAIN_INDEX=index, KUBETRAIN_RUN_NAME="run")[1]


def test_a_node_knows_its_place_for_torchrun_and_for_plain_python():
    told, host = env(2, nodes=3), "pets-worker-0.pets-peers.ml.svc"

    assert {told[name] for name in ("RANK", "NODE_RANK", "PET_NODE_RANK")} == {"2"}
    assert (told["MASTER_ADDR"], told["PET_MASTER_ADDR"], told["MASTER_PORT"]) == (host, host, "23456")
    assert (told["WORLD_SIZE"], told["PET_NNODES"], told["LOCAL_RANK"]) == ("3", "3", "0")


def test_one_node_needs_no_service():
    assert (env()["MASTER_ADDR"], workload_of(intent_of("torchjob")).companions) == ("localhost", [])


@pytest.mark.parametrize(
    ("options", "procs", "on_cpus"),
    [
        ({}, 1, True),
        ({"procs_per_node": "3"}, 3, True),
        ({"gpus": 8}, 8, False),
        ({"gpus": 8, "procs_per_node": 2}, 2, False),
        ({"gpus": 4, "gpu_resource": "amd.com/gpu"}, 4, False),
        ({"pod_template": {"containers": [{"resources": {"limits": {"nvidia.com/gpu": 2}}}]}}, 2, False),
        ({"pod_template": {"resourceClaims": [{"name": "gpu"}]}}, 1, False),
    ],
)
def test_the_processes_follow_the_gpus(options, procs, on_cpus):
    told = env(nodes=2, **options)

    assert (told["PET_NPROC_PER_NODE"], told["WORLD_SIZE"]) == (str(procs), str(2 * procs))
    assert ("LOCAL_RANK" in told, "ACCELERATE_USE_CPU" in told) == (procs == 1, on_cpus)


def test_the_users_variables_win_and_torchrun_waits_out_the_grace_period():
    told = env(env={"PET_MAX_RESTARTS": 9}, grace_period=120, **ELASTIC)

    assert (told["PET_MAX_RESTARTS"], told["TORCH_ELASTIC_SHUTDOWN_TIMEOUT"]) == ("9", "120")


@pytest.mark.parametrize(
    ("options", "volume"),
    [
        ({}, {"emptyDir": {"medium": "Memory"}}),
        ({"shm_size": "1Gi"}, {"emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}}),
        ({"data": {"fast": "/dev/shm"}}, {"persistentVolumeClaim": {"claimName": "fast"}}),
    ],
)
def test_there_is_one_volume_of_shared_memory(options, volume):
    spec = pod(**options)["spec"]

    assert [mount["mountPath"] for mount in spec["containers"][0]["volumeMounts"]] == ["/dev/shm"]
    assert [{key: each[key] for key in each.keys() - {"name"}} for each in spec["volumes"]] == [volume]


@pytest.mark.parametrize(("index", "hosts"), [(0, "1"), (1, "0"), (10, "0")])
def test_only_the_first_elastic_node_hosts_the_rendezvous(index, hosts):
    built = pod(**{**ELASTIC, "command": "printenv PET_RDZV_CONF PET_NNODES"})
    words, told = as_started(
        with_runner(built), PATH=os.environ["PATH"], KUBETRAIN_INDEX=index, KUBETRAIN_RUN_NAME="run"
    )

    printed = subprocess.check_output(words, env=told, text=True).split()

    assert (printed[0].split(",")[0], printed[1]) == (f"is_host={hosts}", "1:4")


@pytest.mark.parametrize(("command", "first"), [(["torchrun"], "python3"), (["uv", "run", "torchrun"], "/bin/sh")])
def test_an_elastic_job_needs_a_shell_only_where_no_python_is_known(command, first):
    assert with_runner(pod(**{**ELASTIC, "command": command}))["spec"]["containers"][0]["command"][0] == first


@pytest.mark.parametrize("command", [None, ["/app/train"]])
def test_an_elastic_job_without_a_runner_is_warned_of(command):
    (warning,) = workload_of(intent_of("torchjob", min_nodes=1, max_nodes=2, command=command)).warnings

    assert "Give command" in warning


def test_only_an_elastic_jobs_size_is_live():
    def identity(**options):
        return intent_of("torchjob", **options).identity

    assert identity(nodes=1, **ELASTIC) == identity(nodes=3, **ELASTIC) == identity(**ELASTIC)
    assert identity(nodes=1) == identity() != identity(nodes=2)
    assert identity(gpus=2) == identity(gpus=2, procs_per_node=2)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"nodes": 0}, "nodes"),
        ({"nodes": 2001}, "2000"),
        ({"procs_per_node": 0}, "procs_per_node"),
        ({"gpus": 2, "procs_per_node": 3}, "3 is above gpus (2)"),
        ({"min_nodes": 2}, "go together"),
        ({"max_nodes": 2}, "go together"),
        ({"min_nodes": 0, "max_nodes": 2}, "min_nodes"),
        ({"min_nodes": 3, "max_nodes": 2}, "3 is above max_nodes (2)"),
        ({"min_nodes": 2, "max_nodes": 3, "nodes": 1}, "below min_nodes"),
        ({"min_nodes": 2, "max_nodes": 3, "nodes": 4}, "above max_nodes"),
        ({"restart_policy": "Always"}, "could never finish"),
        ({"image": None}, "image is required"),
    ],
)
def test_bad_input_is_refused(options, says):
    with pytest.raises(InputError, match=re.escape(says)):
        intent_of("torchjob", **options)


@pytest.mark.parametrize(
    ("options", "warns"),
    [
        ({"command": "python train.py", "gpus": 2}, True),
        ({"command": ["python3", "train.py"], "min_nodes": 1, "max_nodes": 2}, True),
        ({"command": "python train.py", "gpus": 1}, False),
        ({"command": ["python", "-m", "torch.distributed.run", "train.py"], "gpus": 2}, False),
        ({**TORCHRUN, "gpus": 2}, False),
    ],
)
def test_plain_python_is_warned_of_where_it_would_wait_for_ever(options, warns):
    warnings = []
    intent_from({"name": "pets", "image": "train:1", **options}, warnings.append, "torchjob")

    assert ["torchrun" in warning for warning in warnings] == [True] * warns


def test_under_the_operator_every_node_is_a_worker_so_that_all_must_succeed():
    spec = render(intent_of("torchjob", nodes=3, gpus=2), "operator").anchor["spec"]

    assert {role: each["replicas"] for role, each in spec["pytorchReplicaSpecs"].items()} == {"Worker": 3}
    assert (spec["nprocPerNode"], "elasticPolicy" in spec) == ("2", False)
    assert env(1, "operator", nodes=3)["MASTER_ADDR"] == "pets-worker-0"


def traceback(error, prefix=""):
    lines = ["Traceback (most recent call last):", '  File "/train.py", line 9, in <module>', "    step()"]
    return "".join(f"{prefix}{line}\n" for line in [*lines, *error.splitlines()])


CLOSED = "RuntimeError: [/src/gloo/transport/tcp/pair.cc:547] Connection closed by peer [10.0.0.7]:4321"
NCCL = "torch.distributed.DistBackendError: NCCL error\nncclRemoteError: A call failed, possibly due to a network error"
LAUNCHER = traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ") + "=====\ntrain.py FAILED\n"


@pytest.mark.parametrize(
    ("log", "summary"),
    [
        (traceback("ValueError: bad", "[rank1]: ") + LAUNCHER, "rank 1 raised ValueError"),
        (traceback(CLOSED, "[rank2]: ") + traceback("KeyError: 'x'", "[rank13]: "), "rank 13 raised KeyError"),
        (" 40%|####  |" + traceback("MemoryError", "[rank0]: "), "rank 0 raised MemoryError"),
        (traceback("ImportError: no numpy") + LAUNCHER, "its program raised ImportError"),
        (
            traceback("ConnectionResetError: Connection reset by peer", "[rank1]: "),
            "rank 1 raised ConnectionResetError",
        ),
        (traceback(CLOSED, "[rank0]: ") + LAUNCHER, "echo"),
        (traceback(NCCL, "[rank0]: "), "echo"),
        (traceback("OSError: logged") + traceback(CLOSED, "[rank0]: "), "echo"),
        (traceback("torch.distributed.elastic.rendezvous.api.RendezvousClosedError"), "echo"),
        (LAUNCHER, None),
        ("Traceback (most recent call last):\n", None),
    ],
)
def test_a_log_tells_a_fault_of_its_own_from_a_peers(log, summary):
    fault = Torch().fault_in(log)

    assert (fault and ("echo" if fault.is_echo else fault.summary)) == summary


def test_the_excerpt_is_one_ranks_traceback_where_two_are_mixed():
    logs = traceback("ValueError: bad\nshard 7", "[rank1]: "), traceback(f"{CLOSED}\n", "[rank0]: ") + "other\n"
    mixed = "\n".join(line for pair in zip(*map(str.splitlines, logs), strict=True) for line in pair)

    assert Torch().fault_in(mixed).excerpt == traceback("ValueError: bad\nshard 7").strip()
