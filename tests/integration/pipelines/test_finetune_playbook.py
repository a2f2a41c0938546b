"""finetune_pets.yml with a real pretrained model and real pictures."""

import json
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.tools.cluster import hub
from support.nodes import apart, nodes_used

pytestmark = [pytest.mark.nodes(lane=1), pytest.mark.timeout(1800)]


def test_it_tells_the_breeds_apart_on_two_nodes_and_trains_once(
    nodes, playbook, namespace, pods_started, reference_folder
):
    job = {"env": {"OMP_NUM_THREADS": 1}, "pod_template": apart("finetune")}
    variables = {"data": str(reference_folder("KUBETRAIN_PETS_DATA")), "hub_endpoint": hub.serve(namespace.name)}
    finetune = playbook("finetune_pets", "finetune", "torch", job=job, **variables)

    finetune.changes()

    metrics = json.loads(Path("results/finetune/metrics.json").read_text())
    print(metrics)
    assert (metrics["accuracy"] >= 0.85, metrics["processes"]) == (True, 2)
    assert Path("results/finetune/model/model.safetensors").stat().st_size > 80_000_000
    used = [places for pod, places in nodes_used(namespace).items() if pod.startswith("finetune-worker")]
    assert len(used) == len(set().union(*used)) == 2
    before = pods_started()
    assert (finetune.changes(), pods_started()) == (0, before)
