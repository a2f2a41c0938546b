"""What a test can do to nodes and to the pods on them."""

import json
import os

from ansible_collections.kubetrain.core.tools.cluster import nodes

from support.cluster import eventually

HOSTNAME = "kubernetes.io/hostname"


class Nodes:
    """`first` holds the control plane; `second` and `third` can be lost."""

    def __init__(self, namespace, is_shared=False):
        self.namespace, self._is_shared = namespace, is_shared
        self.first, self.second, self.third = nodes.names()[:3]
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
            self.namespace.kubectl("label", "nodes", "--all", f"{label}-")

    def pool(self, name, *members):
        """A node selector for these nodes. Called again with others, it gives a pod's successor somewhere to go."""
        label = f"{self.namespace.name}/{name}"
        self._pools.add(label)
        self.namespace.kubectl("label", "nodes", *members, f"{label}=true", "--overwrite")
        return {label: "true"}

    is_ready = staticmethod(nodes.is_ready)
    wait_until_lost = staticmethod(nodes.wait_until_lost)

    def preempt(self, name):
        """Has the scheduler take this pod alone away for a more important one. Returns once it has begun to."""
        victim, mark = self.namespace.get("pod", name), os.urandom(4).hex()
        self.namespace.kubectl("label", "pod", name, f"victim={mark}", "--overwrite")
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
            about = f"--field-selector=reason=Preempted,involvedObject.uid={victim['metadata']['uid']}"
            return json.loads(self.namespace.kubectl("get", "events", about, "--output=json"))["items"]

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
