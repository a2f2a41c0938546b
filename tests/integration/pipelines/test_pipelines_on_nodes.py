"""The shipped pipelines with their pods on different nodes, and a disk that serves one node at a time."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.cluster import eventually
from support.nodes import nodes_used, on
from support.tasks import COLLECTION

pytestmark = [pytest.mark.nodes, pytest.mark.timeout(1200)]


def where(namespace, prefix):
    return {node for pod, nodes in nodes_used(namespace).items() if pod.startswith(prefix) for node in nodes}


def ask_tensorboard(namespace, job, path):
    url = f"/api/v1/namespaces/{namespace.name}/services/{job}-tensorboard:6006/proxy/data/{path}"
    return json.loads(namespace.kubectl("get", "--raw", url, check=False) or "null")


def test_pets(nodes, playbook, namespace):
    def job(chief, others):
        placed = {"chief": chief, "ps": others, "worker": nodes.first}
        return {"tensorboard": True, **{role: {"node_selector": on(node)} for role, node in placed.items()}}

    subprocess.run([sys.executable, COLLECTION / "demo/pets_sample.py", "sample", "--count=40"], check=True)
    namespace.claim("pets-pvc", "5Gi", "cloud-disk")
    pets = playbook("train_pets", "pets", data="sample", steps=10, prepare={"node_selector": on(nodes.third)})

    pets.changes(job=job(nodes.second, nodes.third))

    pods = ("prepare", "chief", "ps", "worker", "tensorboard")
    found = [where(namespace, "pets-pvc-prepare-worker" if pod == "prepare" else f"pets-{pod}") for pod in pods]
    assert found == [{nodes.third}, {nodes.second}, {nodes.third}, {nodes.first}, {nodes.second}]
    run = json.loads(Path("results/pets/metrics.json").read_text())["run"]
    eventually(lambda: run in str(ask_tensorboard(namespace, "pets", "runs")), "TensorBoard to show the run")
    assert pets.changes(job=job(nodes.second, nodes.third)) == 0

    # TensorBoard holds the disk where the last chief was.
    pets.changes(job=job(nodes.third, nodes.second), steps=12)

    run = json.loads(Path("results/pets/metrics.json").read_text())["run"]
    assert where(namespace, "pets-chief") == where(namespace, "pets-tensorboard") == {nodes.second, nodes.third}
    eventually(lambda: run in str(ask_tensorboard(namespace, "pets", "runs")), "TensorBoard to show the next run")


def test_issue_summarizer(nodes, playbook, namespace, tasks):
    namespace.claim("data-pvc", "10Gi", "cloud-disk")
    job = {"node_selector": on(nodes.second), "tensorboard": True}
    prepare = {"node_selector": on(nodes.third)}
    summarizer = playbook("train_issue_summarizer", "summarizer", epochs=1, job=job, prepare=prepare)

    summarizer.changes()

    assert where(namespace, "data-pvc-prepare-worker") == {nodes.third}
    assert where(namespace, ("issue-summarizer-worker", "issue-summarizer-tensorboard")) == {nodes.second}
    eventually(lambda: ask_tensorboard(namespace, "issue-summarizer", "logdir") == {"logdir": "/data"}, "TensorBoard")
    assert summarizer.changes() == 0
    tasks.ok("pvc_fetch", name="data-pvc", path="model.keras", dest="model.keras", node_selector=on(nodes.third))
    assert Path("model.keras").stat().st_size > 1000


def test_pets_loses_its_parameter_servers_node_and_finishes_from_a_checkpoint(nodes, playbook, namespace):
    subprocess.run([sys.executable, COLLECTION / "demo/pets_sample.py", "sample", "--count=40"], check=True)
    job = {"node_loss_timeout": 5, "grace_period": 2, "helper_pod": {"nodeSelector": on(nodes.first)}}
    job["chief"] = job["worker"] = {"node_selector": on(nodes.first)}
    job["ps"] = {"node_selector": nodes.pool("doomed", nodes.second)}
    running = playbook("train_pets", "pets", data="sample", steps=300, job=job).start()
    before = "".join(itertools.takewhile(lambda line: "Step 100 of 300" not in line, running.stdout))

    nodes.pull_plug(nodes.second)
    nodes.pool("doomed", nodes.third)

    after, _ = running.communicate()
    assert running.returncode == 0, before + after
    metrics = json.loads(Path("results/pets/metrics.json").read_text())
    assert (metrics["steps"], metrics["resumed_from_step"] >= 100) == (300, True)
    assert f"node {nodes.second}" in after
