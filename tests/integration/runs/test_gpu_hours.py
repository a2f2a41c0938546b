"""`gpu_hours` beside the time that the pods themselves say that they ran."""

import time

import pytest
from support.cluster import eventually
from support.interruptions import evict

#: It notes when it starts, and then five times a second that it still runs.
CLOCK = """import os, time
path = f"/output/diary-{time.time()}"
began = time.time()
while not os.path.exists("/output/done"):
    with open(path, "a") as diary:
        print(time.time() - began, file=diary)
    time.sleep(0.2)
"""
SECONDS = 30


@pytest.mark.nodes
@pytest.mark.calm
def test_it_agrees_with_the_pods_through_a_suspension_and_an_eviction(nodes, lab):
    job = lab.job(command=["python3", "-c", CLOCK], gpus=1, wait_for="running")

    def run_a_while():
        (pod,) = [pod["name"] for pod in lab.tasks.ok("torchjob", **job)["job"]["pods"] if pod["phase"] == "Running"]
        time.sleep(SECONDS)
        return pod

    run_a_while()
    lab.tasks.ok("torchjob", name="train", state="suspended", wait=True)
    time.sleep(SECONDS / 2)
    evicted = run_a_while()
    evict(lab.namespace, evicted)
    eventually(lambda: not lab.namespace.get("pod", evicted), "the evicted pod to go")
    lab.namespace.kubectl("exec", run_a_while(), "--", "touch", "/output/done", check=False)
    ended = lab.tasks.ok("torchjob", **{**job, "wait_for": "finished"})["job"]

    ran = [float(line) for line in lab.sh("tail -qn1 runs/*/diary-*").split()]
    print(f"gpu_hours: {ended['gpu_hours'] * 3600:.1f} s; the pods: {sum(ran):.1f} s")
    assert len(ran) == 3
    assert ended["gpu_hours"] * 3600 == pytest.approx(sum(ran), rel=0.05)
    assert lab.history()[0]["gpu_hours"] == ended["gpu_hours"]
