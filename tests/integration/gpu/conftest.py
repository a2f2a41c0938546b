import os

import pytest
from gpu_host.fixtures import fleet  # noqa: F401
from gpu_host.pretend_node import PretendNode


@pytest.fixture
def add_node():
    nodes = []

    def add(host=None):
        nodes.append(PretendNode(f"zz-gpu-{os.urandom(4).hex()}", host))
        return nodes[-1].start()

    yield add
    for node in nodes:
        node.delete()


@pytest.fixture
def node(add_node):
    return add_node()


@pytest.fixture
def add_pod(namespace, image):
    """Puts a pod on a pretend node. It never runs, and goes as soon as it is evicted."""

    def add(node, name, labels=None, gpus=0, owned=True):
        container = {"name": "main", "image": image, "resources": {"limits": {"nvidia.com/gpu": gpus}}}
        metadata = {"name": name, "labels": labels or {}}
        if owned:
            owner = namespace.get("configmap", "kube-root-ca.crt") or namespace.get("serviceaccount", "default")
            reference = {key: owner[key] for key in ("apiVersion", "kind")}
            metadata["ownerReferences"] = [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]
        spec = {"nodeName": node.name, "terminationGracePeriodSeconds": 0, "containers": [container]}
        namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

    return add
