"""A queue of its own for each test under a live Kueue, and a watch on what its pods ask for."""

import json
import subprocess
import threading
from contextlib import contextmanager

from support.cluster import eventually

QUEUE_LABEL, PRIORITY_LABEL = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/priority-class"
GROUP_LABEL = "kueue.x-k8s.io/pod-group-name"
_API = "kueue.x-k8s.io/v1beta2"


class Queue:
    """Its flavor, ClusterQueue and urgent priority class have the namespace's name. Only CPU is scarce."""

    def __init__(self, namespace, image):
        self.namespace, self.image, self.urgent = namespace, image, namespace.name
        self.idle = f"{namespace.name}-idle"

    def open(self, name, millicores, by_topology=False):
        own, self.name, self.millicores = self.namespace.name, name, millicores
        quotas = {"cpu": f"{millicores}m", "memory": "1Ti", "ephemeral-storage": "1Ti"}
        flavor = {"name": own, "resources": [{"name": key, "nominalQuota": value} for key, value in quotas.items()]}
        spec = {"namespaceSelector": {}, "preemption": {"withinClusterQueue": "LowerPriority"}}
        spec["resourceGroups"] = [{"coveredResources": [*quotas], "flavors": [flavor]}]
        if by_topology:
            self._create("Topology", own, spec={"levels": [{"nodeLabel": "kubernetes.io/hostname"}]})
        placed = {"topologyName": own, "nodeLabels": {"kubernetes.io/os": "linux"}}
        self._create("ResourceFlavor", own, spec=placed if by_topology else {})
        self._create("WorkloadPriorityClass", own, value=1000)
        self._create("WorkloadPriorityClass", self.idle, value=-1)
        self._create("ClusterQueue", own, spec=spec)
        self.add_local_queue(name)
        return self

    def add_local_queue(self, name):
        self._create("LocalQueue", name, spec={"clusterQueue": self.namespace.name})
        self.namespace.kubectl("wait", f"localqueue/{name}", "--for=condition=Active", "--timeout=60s")

    def close(self):
        kinds = "clusterqueue,resourceflavor,topology,workloadpriorityclass"
        self.namespace.kubectl("delete", kinds, self.namespace.name, self.idle, "--ignore-not-found", "--wait=false")

    def ask_for_all(self, name, is_urgent=False):
        """A plain Job that needs the whole quota."""
        container = {"name": name, "image": self.image, "command": ["sleep", "infinity"]}
        container["resources"] = {"requests": {"cpu": f"{self.millicores}m"}}
        pod = {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 0}
        labels = {QUEUE_LABEL: self.name, **({PRIORITY_LABEL: self.urgent} if is_urgent else {})}
        metadata = {"name": name, "labels": labels}
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}}
        self.namespace.create(job)

    def has_let_in(self, name):
        """Whether Kueue has ever admitted that Job."""
        return self.namespace.get("job", name)["metadata"]["generation"] > 1

    def await_turn(self, name, timeout=180):
        eventually(lambda: self.has_let_in(name), f"the turn of {name}", timeout)

    @contextmanager
    def taken(self):
        """Meanwhile an urgent job has the whole quota."""
        self.ask_for_all("rival", is_urgent=True)
        self.await_turn("rival")
        yield
        # Its pod goes first, or Kueue would hand out the quota that it still holds.
        self.namespace.kubectl("delete", "job", "rival", "--cascade=foreground")

    def groups(self):
        """The Workloads of pod groups."""
        return self.namespace.list("workloads", "!kueue.x-k8s.io/job-uid")

    def _create(self, kind, name, **fields):
        self.namespace.create({"apiVersion": _API, "kind": kind, "metadata": {"name": name}, **fields})


@contextmanager
def cpu_asked_for(namespace):
    """Fills a list with the millicores of the pods that may run and are not being deleted, after each change to any."""
    path = f"/api/v1/namespaces/{namespace.name}/pods?watch=true&resourceVersion=0&timeoutSeconds=3600"
    totals, asked = [], {}

    def follow():
        for event in map(json.loads, watch.stdout):
            pod = event["object"]
            asked[pod["metadata"]["uid"]] = 0 if event["type"] == "DELETED" else _millicores(pod)
            totals.append(sum(asked.values()))

    with subprocess.Popen(["kubectl", "get", "--raw", path], stdout=subprocess.PIPE) as watch:
        reader = threading.Thread(target=follow)
        reader.start()
        try:
            yield totals
            assert reader.is_alive(), "the watch ended early"
        finally:
            watch.terminate()
            reader.join()


def _millicores(pod):
    is_over = "deletionTimestamp" in pod["metadata"] or pod["status"]["phase"] in ("Succeeded", "Failed")
    if is_over or pod["spec"].get("schedulingGates"):
        return 0
    requests = [each["resources"].get("requests", {}).get("cpu", "0") for each in pod["spec"]["containers"]]
    return sum(int(cpu[:-1]) if cpu.endswith("m") else 1000 * int(cpu) for cpu in requests)
