"""What a test can do to nodes and to the pods on them."""

import json
import os

from ansible_collections.kubetrain.core.tools.cluster import nodes

from support.api import api
from support.cluster import eventually

HOSTNAME = "kubernetes.io/hostname"


class Nodes:
    """The three nodes of a lane, to which the namespace's pods are confined. `second` and `third` can be lost."""

    def __init__(self, namespace, lane=0, is_shared=False):
        self.namespace, self._is_shared = namespace, is_shared
        self.first, self.second, self.third = members = nodes.names()[3 * lane : 3 * lane + 3]
        for node in members:
            namespace.patch("node", node, {"metadata": {"labels": {"lane": str(lane)}}})
        confined = {"scheduler.alpha.kubernetes.io/node-selector": f"lane={lane}"}
        namespace.patch("namespace", namespace.name, {"metadata": {"annotations": confined}})
        trial = {"metadata": {"name": "trial"}, "spec": {"containers": [{"name": "main", "image": "none"}]}}
        eventually(lambda: '"lane"' in api().request("POST", namespace.path("pods"), trial, dryRun="All"), "the lane")
        self._disturbed = set()
        self._pools = set()

    def drain(self, node):
        self._disturb(nodes.drain, node)

    def cut_off(self, node):
        self._disturb(nodes.cut_off, node)

    def pull_plug(self, node):
        self._disturb(nodes.pull_plug, node)

    def bring_back(self, node):
        nodes.bring_back(node)
        self._disturbed.discard(node)

    def bring_all_back(self):
        for node in sorted(self._disturbed):
            self.bring_back(node)
        for label in self._pools:
            for node in self.namespace.names("nodes", label):
                self.namespace.patch("node", node, {"metadata": {"labels": {label: None}}})

    def pool(self, name, *members):
        """A node selector for these nodes. Called again with others, it gives a pod's successor somewhere to go."""
        label = f"{self.namespace.name}/{name}"
        self._pools.add(label)
        for node in members:
            self.namespace.patch("node", node, {"metadata": {"labels": {label: "true"}}})
        return {label: "true"}

    def wait_until_lost(self, node):
        def is_lost():
            conditions = self.namespace.get("node", node)["status"]["conditions"]
            return all((each["type"], each["status"]) != ("Ready", "True") for each in conditions)

        eventually(is_lost, f"{node} to count as lost")

    def preempt(self, name):
        """Has the scheduler take this pod alone away for a more important one. Returns once it has begun to."""
        victim, mark = self.namespace.get("pod", name), os.urandom(4).hex()
        self.namespace.patch("pod", name, {"metadata": {"labels": {"victim": mark}}})
        apart = {"labelSelector": {"matchLabels": {"victim": mark}}, "topologyKey": HOSTNAME}
        spec = {
            "containers": [{"name": "main", "image": os.environ["KUBETRAIN_TEST_IMAGE"], "command": ["true"]}],
            "restartPolicy": "Never",
            "priorityClassName": "system-cluster-critical",
            "tolerations": [{"operator": "Exists"}],
            "nodeSelector": on(victim["spec"]["nodeName"]),
            "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
        }
        self.namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"rival-{mark}"}, "spec": spec})

        def preempted():
            about = f"reason=Preempted,involvedObject.uid={victim['metadata']['uid']}"
            return json.loads(api().request("GET", self.namespace.path("events"), fieldSelector=about))["items"]

        eventually(preempted, f"{name} to be preempted")

    def _disturb(self, verb, node):
        assert not self._is_shared, "a test that is marked calm runs beside others, and may not disturb a node"
        self._disturbed.add(node)
        verb(node)


def on(node):
    """A node selector."""
    return {HOSTNAME: node}


def apart(name):
    """A pod template that gives each worker of a job a node of its own."""
    others = {"matchLabels": {"kubetrain.io/job": name, "kubetrain.io/role": "worker"}}
    rule = {"labelSelector": others, "topologyKey": HOSTNAME}
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [rule]}}}


def nodes_used(namespace):
    """The nodes that each pod's name has been on, deleted pods included."""
    used = {}
    for event in namespace.list("events"):
        if event["reason"] == "Scheduled":
            used.setdefault(event["involvedObject"]["name"], set()).add(event["message"].rpartition(" ")[2])
    return used
