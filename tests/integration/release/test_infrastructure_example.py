"""examples/infrastructure/, copied out of an installed package and run as its README says."""

import base64
import json
import re
import shutil

import pytest
from ansible_collections.kubetrain.core.tools.cluster import ensure_image
from support.package import User, build_package, git_url
from support.web_pod import WebPod

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]

ASK = """import sys, urllib.request as u
print(u.urlopen(u.Request(sys.argv[1], b'{"area": 100}', {"Content-Type": "application/json"})).read().decode())"""


@pytest.fixture
def repository(tmp_path, namespace, monkeypatch):
    """Runs a playbook of the copy, and returns how many tasks changed something."""
    user = User(tmp_path)
    user.run("ansible-galaxy", "collection", "install", build_package(tmp_path))
    shutil.copytree(user.collection / "examples" / "infrastructure", tmp_path, dirs_exist_ok=True)
    own = {"cluster": {"namespace": namespace.name}, "registry": user.env["KUBETRAIN_REGISTRY"]}
    own["base_image"] = ensure_image("tensorflow")

    def play(name, *arguments, inventory="dev", **variables):
        given = ("--inventory", f"inventories/{inventory}", "--extra-vars", json.dumps(own | variables))
        play.output = user.run("ansible-playbook", f"{name}.yml", *given, *arguments)
        return int(re.findall(r" changed=(\d+)", play.output)[-1])

    play.user = user
    return play


def test_dev_from_training_to_tearing_down(repository, namespace, tasks):
    def served():
        return tasks.ok("model_server", name="houses")

    assert repository("train", "--check") > 0
    for name in ("train", "promote", "sweep", "nightly"):
        assert (repository(name) > 0, repository(name)) == (True, 0), name
    first = served()
    assert repository("promote") == 1
    assert (served()["metrics"]["loss"] < first["metrics"]["loss"], served()["previous"]) == (True, first["model"])
    answer = namespace.kubectl("exec", "deployment/houses", "--", "python3", "-c", ASK, f"{first['url']}/predict")
    assert json.loads(answer)["price"] == pytest.approx(380, abs=10)

    namespace.kubectl("create", "job", "houses-nightly-1", "--from=cronjob/houses-nightly")
    tasks.ok("job_info", name="houses-nightly-1", wait=True, wait_timeout=200, fail_on="any")
    withdrawn = served()
    assert (repository("rollback"), repository("rollback")) == (1, 0)
    assert (repository("promote"), served()["model"]) == (0, first["model"])
    assert (len(tasks.ok("job_info", history=True)["runs"]), repository("prune")) == (5, 0)
    assert (repository("prune", keep_runs=0), len(tasks.ok("job_info", history=True)["runs"])) == (1, 2)

    repository("sweep", sweep_rates=[0.05])
    assert (repository("promote"), served()["previous"]) == (1, first["model"])
    assert withdrawn["metrics"]["loss"] < served()["metrics"]["loss"] < first["metrics"]["loss"]

    repository("teardown")
    assert namespace.names("jobs,cronjobs,deployments,pvc") == ["houses-data", "houses-runs"]
    assert (repository("teardown", delete_data=True), repository("teardown", delete_data=True)) == (2, 0)
    assert namespace.names("pvc,configmaps,services") == ["kube-root-ca.crt"]


def test_prod_installs_from_git_and_downloads_with_the_vaults_password(repository, namespace, image, tmp_path):
    requirements = tmp_path / "requirements.yml"
    address = git_url(tmp_path).removeprefix("git+")
    requirements.write_text(re.sub(r"https://\S+", address, requirements.read_text()).replace("main", "HEAD"))
    shutil.rmtree(repository.user.collection)
    repository.user.run("ansible-galaxy", "collection", "install", "--requirements-file", "requirements.yml")
    web, login = WebPod(namespace, image), base64.b64encode(b"trainer:not-a-real-password").decode()
    web.publish("houses.csv", (tmp_path / "data/houses.csv").read_bytes(), authorization=f"Basic {login}")
    (tmp_path / "password").write_text("change-me")

    repository("train", "--vault-password-file=password", "--diff", "-vv", inventory="prod", data_server=web.endpoint)

    assert '"phase": "Succeeded"' in repository.output
    assert "not-a-real-password" not in repository.output + namespace.kubectl("get", "all,pvc,cm", "-o", "json")
