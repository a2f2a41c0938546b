"""Installed as a user installs it, with no checkout and no test tool in reach, the collection trains."""

import json
import subprocess
import sys

import pytest
from ansible_collections.kubetrain.core.tools.cluster import ensure_image, hub
from support.archives import read_files
from support.package import User, build_package, git_url
from support.tasks import COLLECTION

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]


def installed(source, folder):
    folder.mkdir(exist_ok=True)
    user = User(folder)
    user.run("ansible-galaxy", "collection", "install", source(folder))
    assert not (user.collection / "tests").exists()
    return user


def test_the_package_and_a_git_url_install_the_same_files(tmp_path):
    package, git = (
        read_files(installed(source, tmp_path / source.__name__).collection) for source in (build_package, git_url)
    )

    for listing in ("FILES.json", "MANIFEST.json"):  # They hold the order in which the files were found.
        del package[listing], git[listing]
    assert package == git


@pytest.fixture
def train(request, namespace, tmp_path):
    """Runs a playbook on the generated sample, twice, and returns its metrics."""
    user = installed(request.param, tmp_path)
    subprocess.run([sys.executable, COLLECTION / "demo" / "pets_sample.py", tmp_path / "data"], check=True)

    def run(playbook, prefix, **variables):
        variables |= {"namespace": namespace.name, "data": str(tmp_path / "data")}
        prefixed = json.dumps({f"{prefix}_{name}": value for name, value in variables.items()})
        command = ("ansible-playbook", f"kubetrain.core.{playbook}", "--extra-vars", prefixed)
        user.run(*command)
        assert "changed=0" in user.run(*command)
        return json.loads((tmp_path / "results" / prefix / "metrics.json").read_text())

    return run


@pytest.mark.parametrize("train", [build_package], indirect=True)
def test_train_pets_runs_from_an_installed_collection(train):
    assert 0 < train("train_pets", "pets", base_image=ensure_image("tensorflow"), steps=40)["iou"] <= 1


@pytest.mark.parametrize("train", [git_url], indirect=True)
def test_finetune_pets_runs_from_an_installed_collection(train, namespace):
    model = {"base_image": ensure_image("torch"), "hub_endpoint": hub.serve(namespace.name)}

    metrics = train("finetune_pets", "finetune", **model, epochs=1, job={"env": {"OMP_NUM_THREADS": 1}})

    assert (metrics["accuracy"] > 0.5, metrics["processes"]) == (True, 2)
