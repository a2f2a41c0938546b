"""Real PyTorch on two pods."""

import json
import re

import pytest
from support.cluster import eventually
from support.interruptions import evict

pytestmark = pytest.mark.xdist_group("pytorch")


def slow(*values, id):
    return pytest.param(*values, id=id, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("command", "procs"),
    [
        slow(["torchrun", "one_world.py", "ddp"], 2, id="torchrun"),
        pytest.param(["python", "one_world.py", "ddp"], 1, id="python"),
        slow("torchrun one_world.py accelerate", 1, id="accelerate"),
        slow("python one_world.py accelerate", 1, id="accelerate-alone"),
        slow("torchrun one_world.py lightning", 1, id="lightning"),
        slow("python one_world.py lightning", 2, id="lightning-alone"),
        slow("torchrun one_world.py transformers", 1, id="transformers"),
    ],
)
def test_every_process_sees_one_world(tasks, real_torch, command, procs):
    job = tasks.ok("torchjob", **real_torch, command=command, procs_per_node=procs, wait=True)["job"]

    reports = [json.loads(line) for line in re.findall(r"REPORT (.*)", "\n".join(job["logs"].values()))]
    assert sorted((each["rank"], each["world"]) for each in reports) == [(n, 2 * procs) for n in range(2 * procs)]
    assert {each["slope"] for each in reports} == {job["outputs"]["slope"]}
    assert job["outputs"]["slope"] == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("command", ["torchrun", slow("python", id="python")])
def test_a_failure_shows_the_traceback_of_the_rank_that_raised(tasks, real_torch, command):
    options = {**real_torch, "command": [command, "rank_one_raises.py"]}

    message = tasks.fails("torchjob", **options, wait=True)["msg"]

    assert "rank 1 raised KeyError" in message
    assert "in read_batch" in message and "no column named stars" in message
    assert "Connection" not in message
    assert "no column named stars" in tasks.fails("torchjob", **options)["msg"]


@pytest.mark.parametrize(
    ("command", "seconds"),
    [
        pytest.param(["torchrun", "saves_on_sigterm.py"], 2, id="torchrun"),
        slow("torchrun --shutdown-timeout 1 saves_on_sigterm.py | tee /tmp/log", 35, id="long"),
        slow("accelerate launch -m torch.distributed.run saves_on_sigterm.py", 8, id="accelerate"),
    ],
)
def test_an_evicted_rank_saves_beside_its_data_loader(tasks, namespace, real_torch, command, seconds):
    namespace.claim("runs")
    options = {**real_torch, "command": command, "nodes": 1, "procs_per_node": 2, "env": {"SAVE": seconds}}
    options |= {"output": {"claim": "runs"}, "grace_period": 120, "on_interruption": "resume", "wait": True}
    (pod,) = tasks.ok("torchjob", **options, wait_for="running")["job"]["pods"]
    eventually(lambda: namespace.logs(pod["name"]).count("training") == 2, "both ranks to train")

    evict(namespace, pod["name"])

    assert "checkpoint found: True" in "".join(tasks.ok("torchjob", **options)["job"]["logs"].values())
