import os

import pytest
from ansible_collections.kubetrain.core.tools.cluster.provider import Cluster
from support.cluster import Namespace, eventually
from support.fault_proxy import FaultProxy
from support.forked_ansible import start_fork_server
from support.jobs import TFJob
from support.nodes import Nodes
from support.tasks import Tasks


@pytest.fixture(scope="session", autouse=True)
def image():
    """A small image with sh and python3. It is set only for the test cluster, so no test can touch another."""
    if "KUBETRAIN_TEST_IMAGE" not in os.environ:
        pytest.exit("These tests need the test cluster: run `make cluster`, then `. .sandbox/env`.", 1)
    # Other tests install the operators' CRDs meanwhile, and no operator runs here.
    os.environ["KUBETRAIN_BACKEND"] = "native"
    start_fork_server()
    return os.environ["KUBETRAIN_TEST_IMAGE"]


@pytest.fixture
def namespace():
    with Namespace(f"test-{os.urandom(4).hex()}") as namespace:
        yield namespace


@pytest.fixture
def task_path(request):
    """How a test runs modules: through Ansible, by the path that KUBETRAIN_TEST_PATH names, unless it is in_process."""
    if request.node.get_closest_marker("in_process"):
        return "direct"
    return os.environ.get("KUBETRAIN_TEST_PATH") or "controller"


@pytest.fixture
def tasks(request, namespace, tmp_path, task_path):
    """Runs modules in the test's namespace. The test's parameter may name the path."""
    return Tasks(tmp_path, getattr(request, "param", task_path), {"namespace": namespace.name})


@pytest.fixture
def tfjob(tasks, namespace, image):
    return TFJob(tasks, namespace, image)


@pytest.fixture
def nodes(request, namespace):
    """For tests marked `nodes`. Every node is back afterwards."""
    if Cluster.current().nodes < 3:
        pytest.skip("needs three nodes: run `make test-nodes`")
    nodes = Nodes(namespace, is_shared=bool(request.node.get_closest_marker("calm")))
    yield nodes
    nodes.bring_all_back()


@pytest.fixture
def proxy():
    proxy = FaultProxy()
    yield proxy
    proxy.close()
