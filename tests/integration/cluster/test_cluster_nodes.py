"""What tests of interruptions rely on a cluster of several nodes for."""

import json
from dataclasses import dataclass

import pytest
from ansible_collections.kubetrain.core.tools.cluster.shell import ClusterError
from support.cluster import Namespace, eventually
from support.nodes import on

pytestmark = pytest.mark.nodes

COUNT = "trap 'echo told >/data/told; exit' TERM; while sleep 0.2; do echo >>/data/$HOSTNAME; done"
SERVE = "exec python3 -m http.server --directory /data 8000"


@dataclass
class Pods:
    namespace: Namespace
    image: str

    def create(self, name, node=None, claim="data", script=SERVE, **fields):
        container = {"name": "main", "image": self.image, "command": ["sh", "-c", script]}
        container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        spec = {"containers": [container], "terminationGracePeriodSeconds": 2, **fields}
        spec |= {"nodeSelector": node and on(node)}
        spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
        metadata = {"name": name, "labels": {"app": name}}
        self.namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

    def start(self, name, *arguments, **fields):
        self.create(name, *arguments, **fields)
        self.namespace.await_ready(name)

    def run(self, name, script):
        return self.namespace.kubectl("exec", name, "--", "sh", "-c", script, check=False).strip()

    def knock(self, name, host):
        """How a connection from this pod ends."""
        code = f"import socket\ntry: socket.create_connection(('{host}', 8000), 2); print('open')\n"
        return self.run(name, f'python3 -c "{code}except OSError as error: print(type(error).__name__)"')

    def address(self, name):
        return self.namespace.get("pod", name)["status"]["podIP"]

    def disruption(self, name):
        conditions = self.namespace.get("pod", name)["status"]["conditions"]
        return next((each["reason"] for each in conditions if each["type"] == "DisruptionTarget"), None)

    def await_event(self, words):
        eventually(lambda: words in json.dumps(self.namespace.list("events")), words)


@pytest.fixture
def pods(nodes, namespace, image):
    namespace.claim("data", storage_class="shared", mode="ReadWriteMany")
    return Pods(namespace, image)


@pytest.mark.calm
def test_pods_on_every_node_share_storage_and_reach_each_other_by_name(nodes, pods, namespace):
    places = {"a": nodes.first, "b": nodes.second, "c": nodes.third}
    for name, node in places.items():
        pods.start(name, node)
        pods.run(name, f"touch /data/{name}")
        namespace.kubectl("expose", "pod", name, "--port=8000")
        assert namespace.get("node", node)["status"]["allocatable"]["nvidia.com/gpu"] == "8"

    for name in places:
        assert pods.run(name, "ls /data").split() == list(places)
        for other in places.keys() - {name}:
            eventually(lambda: pods.knock(name, other) == "open", f"{name} to reach {other}", timeout=30)  # noqa: B023


@pytest.mark.nodes(lane=1)
def test_a_drain_tells_pods_to_stop_and_keeps_new_ones_away(nodes, pods, namespace):
    pods.start("reader", nodes.third)
    pods.start("worker", nodes.second, script=COUNT)

    nodes.drain(nodes.second)

    assert (namespace.get("pod", "worker"), pods.run("reader", "cat /data/told")) == (None, "told")
    pods.create("next", nodes.second)
    pods.await_event("1 node(s) were unschedulable")
    nodes.bring_back(nodes.second)
    namespace.await_ready("next")


@pytest.mark.calm
def test_preemption_takes_only_the_pod_named(nodes, pods, namespace):
    pods.start("neighbour", nodes.second)
    pods.start("worker", nodes.second, terminationGracePeriodSeconds=10)

    nodes.preempt("worker")

    assert (pods.disruption("worker"), pods.disruption("neighbour")) == ("PreemptionByScheduler", None)
    eventually(lambda: namespace.get("pod", "worker") is None, "the pod to go")


@pytest.mark.nodes(lane=1)
def test_an_unplugged_node_stops_in_silence_and_a_cut_off_one_runs_on(nodes, pods, namespace):
    def written():
        return [int(size) for size in pods.run("reader", "sleep 1; stat -c %s /data/unplugged /data/cut-off").split()]

    namespace.claim("own", storage_class="node-disk")
    pods.start("keeper", nodes.second, "own")
    pods.run("keeper", "echo kept >/data/file")
    pods.start("reader", nodes.first)
    lost = {"unplugged": nodes.second, "cut-off": nodes.third}
    for name, node in lost.items():
        pods.start(name, node, script=COUNT)
        assert pods.knock("reader", pods.address(name)) == "ConnectionRefusedError"

    nodes.pull_plug(nodes.second)
    nodes.cut_off(nodes.third)

    for name, node in lost.items():
        assert pods.knock("reader", pods.address(name)) in ("TimeoutError", "OSError")
        nodes.wait_until_lost(node)
        eventually(lambda: pods.disruption(name) == "DeletionByTaintManager", f"the eviction of {name}")  # noqa: B023
        assert namespace.get("pod", name)["status"]["phase"] == "Running"
    before, after = written(), written()
    assert (after[0] == before[0], after[1] > before[1]) == (True, True)
    assert pods.run("reader", "cat /data/told") == ""

    nodes.bring_all_back()

    eventually(lambda: not set(lost) & set(namespace.names("pods")), "the old pods to go")
    assert namespace.get("node", nodes.second)["status"]["allocatable"]["nvidia.com/gpu"] == "8"
    pods.start("heir", claim="own")
    assert namespace.get("pod", "heir")["spec"]["nodeName"] == nodes.second
    assert pods.run("heir", "cat /data/file") == "kept"


@pytest.mark.calm
def test_a_nodes_own_disk_serves_no_other_node(nodes, pods, namespace):
    namespace.claim("own", storage_class="node-disk")
    pods.start("owner", nodes.second, "own")

    pods.create("stranger", nodes.third, "own")

    pods.await_event("didn't match PersistentVolume's node affinity")


@pytest.mark.calm
def test_a_cloud_disk_serves_one_node_at_a_time_and_moves_with_its_data(nodes, pods, namespace):
    namespace.claim("disk", storage_class="cloud-disk")
    pods.start("owner", nodes.second, "disk", securityContext={"runAsUser": 4321})
    assert pods.run("owner", "touch /data/file || ls /data") == "lost+found"
    pods.start("member", nodes.second, "disk", securityContext={"runAsUser": 4321, "fsGroup": 99})
    pods.run("member", "echo kept >/data/file")

    pods.create("heir", nodes.third, "disk")
    pods.await_event("Multi-Attach error")
    namespace.kubectl("delete", "pod", "owner", "member")

    namespace.await_ready("heir")
    assert pods.run("heir", "cat /data/file") == "kept"


@pytest.mark.calm
def test_no_disk_is_made_for_many_nodes(pods, namespace):
    namespace.claim("disk", storage_class="cloud-disk", mode="ReadWriteMany")

    pods.create("user", claim="disk")

    pods.await_event("only ReadWriteOnce is supported")


def test_the_control_plane_cannot_be_lost(nodes):
    with pytest.raises(ClusterError, match="holds the control plane"):
        nodes.pull_plug(nodes.first)
