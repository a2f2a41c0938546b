"""The rest of the control plane: the garbage collector, StatefulSets, the scheduler, and what follows a lost node."""

from .objects import (
    ORDINAL,
    has_ended,
    index_of,
    is_deleted,
    name_of,
    owner_of,
    reference_to,
    uid_of,
    with_condition,
)
from .store import merged

UNREACHABLE = "node.kubernetes.io/unreachable"
#: For how long a node may be silent before it gets that taint, and for how long pods stay by default then.
SILENCE_SECONDS, TOLERATION_SECONDS = 50, 300


class GarbageCollector:
    def __init__(self, store):
        self.store = store
        store.watchers.append(self._notice)

    def _notice(self, old, new):
        if (new is None and old["kind"] != "Pod") or (old is None and new["kind"] != "Pod"):
            self.store.clock.once_after(0.1, self._collect)

    def _collect(self):
        for kind in self.store.objects:
            for obj in self.store.all(kind):
                owner = owner_of(obj)
                if owner and not is_deleted(obj) and not self.store.get(owner["kind"], owner["name"], owner["uid"]):
                    self.store.delete(kind, name_of(obj))


class StatefulSetController:
    """With `podManagementPolicy: Parallel`. A pod's name is taken until the pod has gone."""

    def __init__(self, store):
        self.store = store
        store.watchers.append(self._notice)

    def _notice(self, old, new):
        obj = new or old
        if "StatefulSet" in (obj["kind"], owner_of(obj).get("kind")):
            self.store.clock.once_after(0.1, self._sync)

    def _sync(self):
        for owner in self.store.all("StatefulSet"):
            size, template = owner["spec"]["replicas"], owner["spec"]["template"]
            for pod in self.store.pods_of(owner):
                if has_ended(pod) or index_of(pod) >= size:
                    self.store.delete("Pod", name_of(pod))
            for index in range(size):
                name = f"{name_of(owner)}-{index}"
                own = {"name": name, "labels": {ORDINAL: str(index)}, "ownerReferences": [reference_to(owner)]}
                if not self.store.get("Pod", name):
                    metadata = merged(template["metadata"], own)
                    self.store.create({"kind": "Pod", "metadata": metadata, "spec": template["spec"]})


class Scheduler:
    """Takes the emptiest node. One that is lost gets pods until it is tainted."""

    def __init__(self, store, nodes):
        self.store, self.nodes = store, nodes
        store.watchers.append(self._notice)

    def _notice(self, old, new):
        if old is None and new["kind"] == "Pod":
            self.store.clock.after(0.1, self._bind, name_of(new), uid_of(new))

    def _bind(self, name, uid):
        pod = self.store.get("Pod", name, uid)
        if pod and not is_deleted(pod):
            taken = [each["spec"].get("nodeName") for each in self.store.all("Pod") if not has_ended(each)]
            node = min((name for name, node in self.nodes.items() if not node.is_tainted), key=taken.count)
            self.store.patch("Pod", name, {"spec": {"nodeName": node}})


class NodeController:
    """With the taint controller and the collector of pods."""

    def __init__(self, store):
        self.store, self.clock = store, store.clock

    def miss(self, node):
        self.clock.after(SILENCE_SECONDS, self._taint, node, node.returns)

    def remove(self, node):
        """A cloud deletes the Node of a machine that is gone. Its pods follow after their quarantine."""
        node.is_tainted = True
        self.clock.after(60, self._collect, node)

    def _taint(self, node, returns):
        if returns != node.returns:
            return
        node.is_tainted = True
        for pod in self._pods_on(node):
            conditions = pod["status"].get("conditions", [])
            if not has_ended(pod) and any(each["type"] == "Ready" for each in conditions):
                conditions = with_condition(conditions, "Ready", False, self.clock.stamp())
                self.store.patch("Pod", name_of(pod), {"status": {"conditions": conditions}})
            limits = (
                each["tolerationSeconds"] for each in pod["spec"].get("tolerations", ()) if each["key"] == UNREACHABLE
            )
            self.clock.after(next(limits, TOLERATION_SECONDS), self._evict, node, returns, name_of(pod), uid_of(pod))

    def _evict(self, node, returns, name, uid):
        pod = self.store.get("Pod", name, uid)
        if pod and returns == node.returns:
            self.store.disrupt(pod, "DeletionByTaintManager")

    def _collect(self, node):
        for pod in self._pods_on(node):
            if has_ended(pod):
                self.store.delete("Pod", name_of(pod))
            else:
                self.store.disrupt(
                    self.store.patch("Pod", name_of(pod), {"status": {"phase": "Failed"}}), "DeletionByPodGC"
                )

    def _pods_on(self, node):
        return [pod for pod in self.store.all("Pod") if pod["spec"].get("nodeName") == node.name]
