"""Installed as a user installs it, with no checkout and no test tool in reach, the collection trains."""

import json
import subprocess
import sys

import pytest
from ansible_collections.kubetrain.core.tools.cluster import ensure_image, hub
from support.package import User, build_package, git_url
from support.tasks import COLLECTION

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500), pytest.mark.xdist_group("installed")]


@pytest.fixture(params=[build_package, git_url])
def train(request, namespace, tmp_path):
    """Runs a playbook on the generated sample, twice, and returns its metrics."""
    user = User(tmp_path)
    subprocess.run([sys.executable, COLLECTION / "demo" / "pets_sample.py", tmp_path / "data"], check=True)
    user.run("ansible-galaxy", "collection", "install", request.param(tmp_path))
    assert not (user.collection / "tests").exists()

    def run(playbook, prefix, **variables):
        variables |= {"namespace": namespace.name, "data": str(tmp_path / "data")}
        prefixed = json.dumps({f"{prefix}_{name}": value for name, value in variables.items()})
        command = ("ansible-playbook", f"kubetrain.core.{playbook}", "--extra-vars", prefixed)
        user.run(*command)
        assert "changed=0" in user.run(*command)
        return json.loads((tmp_path / "results" / prefix / "metrics.json").read_text())

    return run


def test_train_pets_runs_from_an_installed_collection(train):
    assert 0 < train("train_pets", "pets", base_image=ensure_image("tensorflow"), steps=40)["iou"] <= 1


def test_finetune_pets_runs_from_an_installed_collection(train, namespace):
    model = {"base_image": ensure_image("torch"), "hub_endpoint": hub.serve(namespace.name)}

    metrics = train("finetune_pets", "finetune", **model, epochs=1, job={"env": {"OMP_NUM_THREADS": 1}})

    assert (metrics["accuracy"] > 0.5, metrics["processes"]) == (True, 2)
