"""The life of a pet detector. The molecule scenario `pets` covers the first two runs with a parameter server."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.awx_account import AWX, awx_credential
from support.cluster import eventually
from support.tasks import COLLECTION

CHIEF = "kubetrain.io/job=pets,kubetrain.io/role=chief"


def draw_sample(seed):
    script = COLLECTION / "demo/pets_sample.py"
    subprocess.run([sys.executable, script, "sample", "--count=40", f"--seed={seed}"], check=True)


def metrics():
    return json.loads(Path("results/pets/metrics.json").read_text())


def edit_trainer(old, new):
    trainer = Path("trainer/train.py")
    assert old in trainer.read_text()
    trainer.write_text(trainer.read_text().replace(old, new))


@pytest.fixture
def pets(playbook):
    shutil.copytree(COLLECTION / "playbooks/files/pets", "trainer")
    draw_sample(seed=1)
    return playbook("train_pets", "pets", trainer="trainer", data="sample", steps=10, parameter_servers=0, workers=0)


@pytest.fixture
def own_pets(pets):
    """With a trainer of the user's own, which needs no TensorFlow."""
    trainer = Path(__file__).with_name("own_trainer")
    pets.variables |= {"trainer": str(trainer), "base_image": os.environ["KUBETRAIN_BASE_IMAGE"]}
    return pets


@pytest.fixture
def claim_contents(tasks, tmp_path):
    def fetch():
        folder = tmp_path / os.urandom(4).hex()
        tasks.ok("pvc_fetch", name="pets-pvc", path=".", dest=str(folder))
        files = (path for path in folder.rglob("*") if path.is_file() and "/." not in str(path))
        return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}

    return fetch


@pytest.mark.slow
def test_a_killed_playbook_attaches_and_each_change_trains_once(pets, namespace, pods_started):
    killed = pets.start()
    eventually(lambda: killed.poll() is not None or namespace.live_pods(CHIEF), "the chief", timeout=400)
    assert killed.poll() is None, killed.stdout.read()
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    uid = namespace.get("job", "pets")["metadata"]["uid"]

    assert pets.changes() == 1  # the fetch
    assert namespace.get("job", "pets")["metadata"]["uid"] == uid
    first = metrics()

    edit_trainer('"steps": step', '"edited": True, "steps": step')
    pets.changes()
    edited = metrics()
    assert (edited["edited"], edited["resumed_from_step"]) == (True, 0)

    draw_sample(seed=2)
    pets.changes()
    assert "Building" not in pets.output
    new_data = metrics()
    assert new_data["resumed_from_step"] == 0
    assert new_data["baseline_iou"] != edited["baseline_iou"]
    assert len({run["run"] for run in (first, edited, new_data)}) == 3

    pods = pods_started()
    assert pets.changes() == 0
    assert "Building" not in pets.output
    assert pods_started() == pods


@pytest.mark.slow
def test_mistakes_are_explained_and_lose_nothing(pets, claim_contents):
    pets.changes()
    before = claim_contents()
    assert any("/events/events.out.tfevents" in name for name in before)
    assert any("/checkpoints/" in name for name in before)

    sources = [{"src": os.path.abspath("sample/images.tar.gz"), "extract": True, "checksum": "sha256:" + "0" * 64}]
    assert "checksum" in pets.failure(sources=sources).rpartition("TASK [")[2]
    assert "nowhere/images.tar.gz" in pets.failure(data="nowhere").rpartition("TASK [")[2]
    assert "must lie below pets_mount_path" in pets.failure(train_dir="/elsewhere")
    edit_trainer("    report = Report(pipeline)\n", "    raise RuntimeError('the trainer has a bug')\n")
    assert "RuntimeError: the trainer has a bug" in pets.failure(backoff_limit=0).rpartition("FAILED!")[2]

    assert claim_contents() == before


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_real_pictures_train_past_the_baseline_although_the_chief_is_lost(pets, namespace, reference_folder):
    data = str(reference_folder("KUBETRAIN_PETS_DATA"))
    running = pets.start(data=data, steps=300, parameter_servers=1, workers=2)

    def checkpointed():
        return running.poll() is not None or "Step 100 " in namespace.kubectl("logs", "-l", CHIEF, check=False)

    eventually(checkpointed, "a checkpoint", timeout=600, interval=1)
    namespace.kubectl("delete", "pod", "-l", CHIEF, "--grace-period=1")
    output, _ = running.communicate()

    assert running.returncode == 0, output
    assert metrics()["resumed_from_step"] >= 100
    assert metrics()["iou"] >= metrics()["baseline_iou"] + 0.08


@pytest.mark.slow
def test_check_mode_writes_nothing_and_a_ready_image_is_not_built(pets, tasks, namespace):
    assert pets.changes("--check") > 0
    assert namespace.names("pvc") == namespace.names("jobs") == []

    repository, base = f"{os.environ['KUBETRAIN_REGISTRY']}/ready", {"BASE_IMAGE": pets.variables["base_image"]}
    ready = tasks.ok("container_image", repository=repository, context="trainer", build_args=base)["reference"]
    moved = {"mount_path": "/mnt", "train_dir": "/mnt/a/b", "pipeline_config_path": "/mnt/c/d.ini", "claim": "other"}
    pets.variables |= {"image": ready, "trainer": "nowhere", "gpus": "1", "gpu_check": False, **moved}
    pets.changes()

    assert metrics()["steps"] == 10
    assert pets.changes("--check") == 0


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_it_runs_unchanged_in_a_strict_namespace_under_the_guides_roles(playbook, namespace, pods_started):
    limits = {
        "type": "Container",
        "min": {"cpu": "50m", "memory": "64Mi"},
        "defaultRequest": {"cpu": "500m", "memory": "1Gi"},
        "default": {"cpu": "1", "memory": "2Gi"},
        "maxLimitRequestRatio": {"cpu": "2", "memory": "2"},
    }
    namespace.create(
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": {"limits": [limits]}}
    )
    namespace.kubectl(
        "create", "quota", "q", "--hard=requests.cpu=2,limits.cpu=4,requests.memory=4Gi,limits.memory=8Gi"
    )
    namespace.kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    credential = awx_credential(namespace, Path.cwd())
    namespace.kubectl("apply", "-f", AWX / "data-role.yml")
    draw_sample(seed=1)
    pets = playbook("train_pets", "pets", data="sample", steps=10)

    pets.changes(env={**credential, "KUBECONFIG": os.devnull})

    assert "without privileges as user 65532" in " ".join(pets.output.split())
    assert metrics()["steps"] == 10
    pods = pods_started()
    assert pets.changes(env={**credential, "KUBECONFIG": os.devnull}) == 0
    assert pods_started() == pods


@pytest.mark.slow
def test_options_reach_the_pods_of_every_step_under_a_quota_without_defaults(own_pets, namespace):
    namespace.kubectl("create", "quota", "q", "--hard=limits.cpu=4,limits.memory=8Gi")
    policy = {"cpu": 1, "memory": "2Gi", "tolerations": ["team=vision"]}
    chief = {"pod_template": {"containers": [{"env": [{"name": "MINE", "value": "1"}]}]}}
    helper = {"tolerations": [{"key": "team", "value": "vision"}]}
    watch = ["kubectl", "-n", namespace.name, "get", "pods", "--watch", "--no-headers", "-o"]
    columns = "custom-columns=NAME:.metadata.name,TOLERATES:.spec.tolerations[*].key"

    with subprocess.Popen([*watch, columns], stdout=subprocess.PIPE, text=True) as watcher:
        try:
            own_pets.changes(job={**policy, "chief": chief}, prepare=policy, helper_pod=helper)
        finally:
            watcher.terminate()
        tolerated = dict(line.split() for line in watcher.stdout)

    assert metrics()["steps"] == 10
    assert len(tolerated) >= 4  # to load, prepare, train and fetch
    assert [pod for pod, keys in tolerated.items() if "team" not in keys.split(",")] == []


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_an_upgrade_builds_prepares_trains_and_fetches_nothing_again(
    release, own_pets, namespace, pods_started, own_registry
):
    pets = own_pets
    pets.variables["registry"] = own_registry
    assert pets.changes(env=release.environment) > 0
    assert namespace.get("job", "pets-pvc-prepare")["metadata"]["labels"]["kubetrain.io/kind"] == release.prepare_kind
    trained, pods = metrics(), pods_started()

    assert pets.changes() == 0
    assert "Building" not in pets.output
    assert (metrics(), pods_started()) == (trained, pods)
