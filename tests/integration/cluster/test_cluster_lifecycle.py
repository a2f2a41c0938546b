"""Starts and stops a second cluster in private namespaces, from a checkout and a cache of its own."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.tools.cluster import ensure_image, paths, private
from ansible_collections.kubetrain.core.tools.cluster.private import cgroups
from support.cluster import eventually

pytestmark = [pytest.mark.lifecycle, pytest.mark.disruptive, pytest.mark.timeout(1200)]


class Checkout:
    def __init__(self, folder, cache):
        self.folder, self.cache = folder, cache
        shutil.copytree(paths.PACKAGE, folder / "tools" / "cluster")
        (folder / "tests").mkdir()
        for file in ("requirements.txt", "tests/requirements.txt"):
            shutil.copy(paths.CHECKOUT / file, folder / file)

    def cluster(self, command, check=True, **variables):
        env = {**os.environ, "KUBETRAIN_CACHE": str(self.cache), "KUBETRAIN_KIND_ENGINE": "private", **variables}
        arguments = [sys.executable, "-m", "tools.cluster", command]
        done = subprocess.run(arguments, cwd=self.folder, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0 or not check, done.stderr
        return done

    def failure(self, **variables):
        done = self.cluster("up", check=False, **variables)
        assert done.returncode == 1, done.stderr
        return done.stderr

    def edit(self, file, old, new):
        path = self.folder / "tools/cluster" / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def node_uid(self):
        script = ". .sandbox/env && kubectl get nodes -o 'jsonpath={.items[0].metadata.uid}'"
        return subprocess.check_output(script, shell=True, cwd=self.folder, text=True)

    def cgroups(self):
        name = cgroups.name(self.cache / "cluster")
        return [folder for folder, _, _ in os.walk("/sys/fs/cgroup") if name in folder]

    def processes(self):
        return {pid for group in self.cgroups() for pid in Path(group, "cgroup.procs").read_text().split()}


def kernel_settings():
    """Those that root can set, less the one that counts processes."""
    files = (path for path in Path("/proc/sys").rglob("*") if path.is_file() and path.stat().st_mode & 0o600 == 0o600)
    found = subprocess.run(["grep", "-sH", "", *files], capture_output=True, text=True, check=False).stdout
    return {line for line in found.splitlines() if "ns_last_pid" not in line}


@pytest.fixture
def checkout(request, tmp_path, monkeypatch):
    if not private.is_possible() or not paths.REGISTRY_STORE.exists():
        pytest.skip("the test cluster runs on your own engine")
    if "kind" in request.fixturenames and request.getfixturevalue("kind") == "kind":
        # Built in the copy, it would be built anew for each test.
        ensure_image("kind-node")
    for name in ("CLUSTER", "NODES", "KUBETRAIN_KIND_IMAGE"):
        monkeypatch.delenv(name, raising=False)
    cache = Path(tempfile.mkdtemp(dir=paths.CACHE))
    for name in ("conda", "debian", paths.VENV.name):
        (cache / name).symlink_to(paths.CACHE / name)
    # A registry replaces its files, and changes none.
    shutil.copytree(
        paths.REGISTRY_STORE, cache / "registry", ignore=shutil.ignore_patterns("_uploads"), copy_function=os.link
    )
    checkout = Checkout(tmp_path / "a checkout", cache)
    yield checkout
    checkout.cluster("down")
    shutil.rmtree(cache)


@pytest.mark.parametrize("kind", ["local", "kind"])
def test_cluster_is_shared_survives_a_kill_and_leaves_nothing(checkout, tmp_path, kind):
    settings = kernel_settings()
    checkout.cluster("up", CLUSTER=kind)
    first = checkout.node_uid()

    other = Checkout(tmp_path / "other", checkout.cache)
    other.cluster("up")
    assert other.node_uid() == first
    assert f"CLUSTER={kind} NODES=1 is running" in other.failure(NODES="2")

    os.kill(int((checkout.cache / "cluster" / "unshare.pid").read_text()), signal.SIGKILL)
    eventually(lambda: other.cluster("status", check=False).returncode, "the node to die")
    other.cluster("up", CLUSTER=kind, NODES="2")
    assert other.node_uid() != first

    processes = other.processes()
    assert len(processes) > 10
    other.cluster("down")
    assert [pid for pid in processes if Path("/proc", pid).exists()] == []
    assert other.cgroups() == []
    assert str(other.cache) not in Path("/proc/mounts").read_text()
    assert not (other.cache / "cluster").exists()
    assert not (other.folder / ".sandbox" / "env").exists()
    assert len(settings) > 100
    assert kernel_settings() == settings


@pytest.mark.parametrize("kind", ["local", "kind"])
def test_an_api_server_that_cannot_start_says_why(checkout, kind):
    checkout.edit("audit-policy.yaml", "level: Metadata", "level: Everything")
    # kubeadm would wait for four minutes.
    checkout.edit("kind/configuration.py", '"apiServer": {', '"apiServer": {"timeoutForControlPlane": "30s",')

    message = checkout.failure(CLUSTER=kind)

    assert re.search(r'Unsupported value: \\*"Everything', message), message
    assert "runtime.goexit" not in message
    assert checkout.cluster("status", check=False).returncode == 1


def test_a_provisioner_that_cannot_start_says_why(checkout):
    checkout.edit("storage.yaml", "provisioner.py", "absent.py")

    assert "can't open file '/storage/absent.py'" in checkout.failure(CLUSTER="local")


def test_a_node_image_that_cannot_be_pulled_is_named(checkout):
    message = checkout.failure(CLUSTER="kind", KUBETRAIN_KIND_IMAGE="localhost:1/absent:1")

    assert "cannot pull localhost:1/absent:1" in message
