import os

import pytest
from ansible_collections.kubetrain.core.tools.cluster.provider import Cluster
from support.cluster import Namespace
from support.fault_proxy import FaultProxy
from support.forked_ansible import start_fork_server
from support.jobs import TFJob
from support.nodes import Nodes
from support.runs import Lab
from support.tasks import Tasks


def lane_of(test):
    """A cluster has a lane for each three of its nodes. Those of a smaller one serve several lanes' tests in turn."""
    return test.get_closest_marker("nodes").kwargs.get("lane", 0) % max(Cluster.current().nodes // 3, 1)


def is_long(test):
    return bool(
        test.get_closest_marker("early") or test.get_closest_marker("timeout") or "release" in test.fixturenames
    )


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the groups.
def pytest_collection_modifyitems(items):
    items.sort(key=is_long, reverse=True)  # One that began last would run on alone.
    for test in items:
        if test.get_closest_marker("nodes") and not test.get_closest_marker("calm") and Cluster.recorded():
            test.add_marker(pytest.mark.xdist_group(f"lane-{lane_of(test)}"))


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
    """How a test runs modules: see docs/testing.md."""
    if request.node.get_closest_marker("in_process"):
        return "direct"
    return os.environ.get("KUBETRAIN_TEST_PATH") or (
        "controller" if request.node.get_closest_marker("ansible") else "direct"
    )


@pytest.fixture
def tasks(request, namespace, tmp_path, task_path):
    """Runs modules in the test's namespace. The test's parameter may name the path."""
    return Tasks(tmp_path, getattr(request, "param", task_path), {"namespace": namespace.name})


@pytest.fixture
def tfjob(tasks, namespace, image):
    return TFJob(tasks, namespace, image)


@pytest.fixture
def as_editor(request, tasks, namespace, tmp_path):
    """From now on, tasks have only the stock `edit` role, so their jobs are plain Jobs without a supervisor."""
    tasks.defaults |= namespace.account("editor", tmp_path)
    if "proxy" in request.fixturenames:
        request.getfixturevalue("proxy").user = f"system:serviceaccount:{namespace.name}:editor"


@pytest.fixture
def lab(request, tasks, namespace, image):
    """The test's parameter may name the storage class of a ReadWriteOnce claim."""
    disk = getattr(request, "param", None)
    namespace.claim("runs", storage_class=disk or "shared", mode="ReadWriteOnce" if disk else "ReadWriteMany")
    return Lab(tasks, namespace, image)


@pytest.fixture
def nodes(request, namespace):
    """For tests marked `nodes`. Every node is back afterwards."""
    if Cluster.current().nodes < 3:
        pytest.skip("needs three nodes: run `make test-nodes`")
    nodes = Nodes(namespace, lane_of(request.node), is_shared=bool(request.node.get_closest_marker("calm")))
    yield nodes
    nodes.bring_all_back()


@pytest.fixture
def proxy():
    proxy = FaultProxy()
    yield proxy
    proxy.close()
