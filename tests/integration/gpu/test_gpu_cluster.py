"""The cluster half of the gpu_node role, on Node objects of the tests' own."""

import json
import threading

import pytest
from support.cluster import eventually

# The RuntimeClass, a ClusterPolicy and the one drained node are cluster-wide.
pytestmark = pytest.mark.xdist_group("gpu-nodes")

GPU_TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}


@pytest.fixture
def setup(tasks, namespace, image):
    yield lambda node, **options: tasks.run(
        "gpu_node_setup", **{"name": node.name, "device_plugin_image": image, **options}
    )
    namespace.kubectl("delete", "runtimeclass", "nvidia", "--ignore-not-found")


@pytest.fixture
def cluster_policy(namespace):
    names = {"kind": "ClusterPolicy", "plural": "clusterpolicies"}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    spec = {"group": "nvidia.com", "scope": "Cluster", "names": names, "versions": versions}
    name = "clusterpolicies.nvidia.com"
    kind = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    namespace.create({**kind, "metadata": {"name": name}, "spec": spec})
    eventually(lambda: '"Established"' in json.dumps(namespace.get("crd", name)), "the CRD")
    # The policy is cluster-wide and would reach other tests' nodes, so it leaves them the driver and toolkit.
    policy = {"driver": {"enabled": False}, "toolkit": {"enabled": False}}
    manifest = {"apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy", "metadata": {"name": "main"}, "spec": policy}
    path = "/apis/nvidia.com/v1/clusterpolicies"
    yield lambda: namespace.kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(manifest))
    namespace.kubectl("delete", "crd", name)


def own_taints(node):
    return [each for each in node.get()["spec"].get("taints", []) if not each["key"].startswith("node.kubernetes.io/")]


@pytest.mark.ansible
def test_setup_in_check_mode_for_real_and_again(setup, node, namespace):
    namespace.kubectl("taint", "node", node.name, "team=ml:NoSchedule")

    planned = setup(node, check=True, diff=True)
    assert planned["changed"]
    assert GPU_TAINT in planned["diff"]["after"]["taints"]
    assert namespace.names("daemonsets") == []
    assert GPU_TAINT not in own_taints(node)

    assert setup(node)["changes"] == planned["changes"]
    assert not setup(node, check=True)["changed"]
    assert not setup(node)["changed"]
    assert own_taints(node) == [{"key": "team", "value": "ml", "effect": "NoSchedule"}, GPU_TAINT]
    assert namespace.get("runtimeclass", "nvidia")["handler"] == "nvidia"
    eventually(lambda: len(namespace.names("pods")) == 1, "one plugin pod, for this node alone")


def test_setup_removes_only_what_it_added_and_mends_its_plugin(setup, node, namespace):
    namespace.kubectl("label", "node", node.name, "rack=7")
    setup(node, labels={"pool": "a", "fast": True}, image_pull_secrets=["registry"])
    assert node.get()["metadata"]["labels"]["fast"] == "true"

    result = setup(node, labels={"pool": "b"}, taint=False)

    labels = node.get()["metadata"]["labels"]
    assert (labels["pool"], labels["rack"], labels.get("fast")) == ("b", "7", None)
    assert own_taints(node) == []
    assert f"updated DaemonSet {namespace.name}/kubetrain-device-plugin-x1" in result["changes"]


def test_nodes_can_be_sliced_differently_and_an_unused_plugin_goes(setup, add_node, namespace):
    first, second = add_node(), add_node()
    setup(first)
    setup(second)

    setup(first, time_slices="4")
    assert namespace.names("daemonsets") == ["kubetrain-device-plugin-x1", "kubetrain-device-plugin-x4"]
    assert json.loads(namespace.get("configmap", "kubetrain-device-plugin-x4")["data"]["config.yaml"]) == {
        "version": "v1",
        "sharing": {"timeSlicing": {"resources": [{"name": "nvidia.com/gpu", "replicas": 4}]}},
    }

    setup(second, time_slices=4)
    assert namespace.names("daemonsets") == ["kubetrain-device-plugin-x4"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"time_slices": 0}, "time_slices"),
        ({"labels": {"pool": "a b"}}, "not a valid value for pool"),
        ({"name": "zz-gpu-absent"}, "no node named zz-gpu-absent"),
        ({"time_slices": 2, "device_plugin": False}, "cannot be time-sliced"),
    ],
)
def test_bad_input_writes_nothing(setup, node, namespace, options, cause):
    assert cause in setup(node, **options)["msg"]
    assert namespace.get("runtimeclass", "nvidia") is None
    assert own_taints(node) == []


def test_the_plugin_stands_aside_when_the_operator_arrives(setup, tasks, node, namespace, cluster_policy):
    assert setup(node)["device_plugin"] == "kubetrain"
    cluster_policy()

    assert setup(node)["device_plugin"] == "the GPU Operator"
    assert namespace.names("daemonsets") == []
    assert tasks.ok("gpu_node_info", name=node.name)["node"]["operator_components"] == ["device_plugin"]

    namespace.kubectl("label", "node", node.name, "nvidia.com/gpu.deploy.operands=false")
    assert setup(node)["device_plugin"] == "kubetrain"


def test_there_is_never_a_second_device_plugin(setup, node, namespace, image):
    labels = {"app": "theirs"}
    pod = {
        "nodeSelector": {"kubernetes.io/hostname": node.name, "nvidia.com/gpu.present": "true"},
        "containers": [{"name": "nvidia-device-plugin-ctr", "image": image}],
    }
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    namespace.create({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "theirs"}, "spec": spec})

    assert setup(node)["device_plugin"] == f"{namespace.name}/theirs"
    assert namespace.names("daemonsets") == ["theirs"]


def test_a_wait_ends_when_the_gpus_appear_or_says_how_many_there_are(tasks, node):
    failure = tasks.fails("gpu_node_info", name=node.name, wait_for_gpus=2, wait_timeout=0)
    assert "offers 1 of 2 GPUs" in failure["msg"]

    node.gpus = 2
    threading.Timer(0.5, node.report).start()

    assert tasks.ok("gpu_node_info", name=node.name, wait_for_gpus=2, wait_timeout=120)["node"]["gpus"] == 2


def test_a_wait_fails_at_once_for_an_image_that_cannot_be_pulled(tasks, node, namespace, add_pod):
    labels = {"app.kubernetes.io/name": "nvidia-device-plugin", "app.kubernetes.io/managed-by": "kubetrain"}
    add_pod(node, "plugin", labels)
    waiting = {"reason": "ErrImagePull", "message": "manifest unknown: not found"}
    status = {"name": "main", "image": "x", "imageID": "", "ready": False, "restartCount": 0}
    statuses = [{**status, "state": {"waiting": waiting}}]
    namespace.patch("pod", "plugin", {"status": {"containerStatuses": statuses}}, "status")

    failure = tasks.fails("gpu_node_info", name=node.name, wait_for_gpus=2, wait_timeout=3600)

    assert "manifest unknown" in failure["msg"]
    assert "gpu_node_device_plugin_image" in failure["msg"]


@pytest.mark.parametrize("tasks", ["controller", pytest.param("module", marks=pytest.mark.slow)], indirect=True)
def test_drain_and_restore(tasks, node, namespace, add_pod):
    add_pod(node, "web")

    assert tasks.ok("gpu_node_drain", name=node.name, check=True)["evicted"] == [f"{namespace.name}/web"]
    assert (node.is_cordoned(), namespace.names("pods")) == (False, ["web"])
    assert tasks.ok("gpu_node_drain", name=node.name)["changed"]
    assert (node.is_cordoned(), namespace.names("pods")) == (True, [])
    assert not tasks.ok("gpu_node_drain", name=node.name)["changed"]

    stale = tasks.fails("gpu_node_drain", name=node.name, state="restored", boot_id="second", wait_timeout=0)
    assert "stays cordoned" in stale["msg"]
    assert tasks.ok("gpu_node_drain", name=node.name, state="restored", boot_id="first")["changed"]
    assert not node.is_cordoned()


@pytest.mark.parametrize(
    ("pod", "permission"),
    [
        ({"gpus": 1}, "interrupt_training"),
        ({"labels": {"kubetrain.io/job": "pets"}}, "interrupt_training"),
        ({"owned": False}, "force"),
    ],
)
def test_a_pod_that_would_be_lost_is_evicted_only_when_told(tasks, node, namespace, add_pod, pod, permission):
    add_pod(node, "precious", **pod)

    failure = tasks.fails("gpu_node_drain", name=node.name)

    assert f"{namespace.name}/precious" in failure["msg"]
    assert permission in failure["msg"]
    assert (node.is_cordoned(), namespace.names("pods")) == (False, ["precious"])
    tasks.ok("gpu_node_drain", name=node.name, **{permission: True})
    assert namespace.names("pods") == []


def test_a_disruption_budget_holds_and_the_cordon_is_taken_back(tasks, node, namespace, add_pod):
    add_pod(node, "database", {"app": "database"})
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    namespace.patch("pod", "database", {"status": ready}, "status")
    namespace.kubectl("create", "poddisruptionbudget", "keep", "--selector=app=database", "--min-available=1")

    failure = tasks.fails("gpu_node_drain", name=node.name, wait_timeout=1)

    assert "disruption budget" in failure["msg"]
    assert (node.is_cordoned(), namespace.names("pods")) == (False, ["database"])


def test_one_node_is_drained_at_a_time_and_anothers_cordon_stays(tasks, add_node, namespace):
    first, second = add_node(), add_node()
    namespace.kubectl("cordon", second.name)
    tasks.ok("gpu_node_drain", name=first.name)

    assert f"node {first.name} still is" in tasks.fails("gpu_node_drain", name=second.name)["msg"]

    tasks.ok("gpu_node_drain", name=first.name, state="restored")
    tasks.ok("gpu_node_drain", name=second.name)
    tasks.ok("gpu_node_drain", name=second.name, state="restored")
    assert (first.is_cordoned(), second.is_cordoned()) == (False, True)
