import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.cluster import eventually
from support.web_pod import WebPod


class Mounter:
    """A pod that mounts a claim as an ordinary user, as a trainer would."""

    def __init__(self, namespace, image, claim, labels=None, sub_path="", user=1234):
        self.namespace, self.name = namespace, f"trainer-{os.urandom(2).hex()}"
        container = {"name": "main", "image": image, "command": ["sleep", "infinity"], "workingDir": "/data"}
        container["volumeMounts"] = [{"name": "data", "mountPath": "/data", "subPath": sub_path}]
        container["securityContext"] = {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"] * bool(user)},
        }
        spec = {
            "containers": [container],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}],
            "securityContext": {
                "runAsUser": user,
                "runAsNonRoot": user != 0,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "terminationGracePeriodSeconds": 1,
        }
        metadata = {"name": self.name, "labels": labels or {}}
        namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        eventually(lambda: namespace.get("pod", self.name)["status"]["phase"] == "Running", "the trainer")

    def sh(self, script):
        return self.namespace.sh(self.name, script)

    def files(self):
        """Each file's SHA-256."""
        lines = self.sh("find . -name .kubetrain -prune -o -type f -exec sha256sum {} +").splitlines()
        return {line[68:]: f"sha256:{line[:64]}" for line in lines}


@pytest.fixture
def web(namespace, image):
    return WebPod(namespace, image)


@pytest.fixture
def trainer(namespace, image):
    return lambda claim="data", **options: Mounter(namespace, image, claim, **options)


@pytest.fixture
def viewer(trainer):
    """A pod to look at the claim with. Like TensorBoard, it does not stand in the way of a swap."""
    return lambda claim="data": trainer(claim, labels={"kubetrain.io/role": "tensorboard"})


@pytest.fixture
def background():
    pool = ThreadPoolExecutor(8)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    """Fetches are noted in the test's folder. The test cluster's own cache is named by KUBETRAIN_CACHE."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
