"""The plain Job that ours are timed beside, and a watch on the pods of either."""

import json
import subprocess
from contextlib import contextmanager

SCRIPT = "trap 'exit 143' TERM; sleep 6000 & wait"
PODS = 2
#: The test cluster shortens these for every pod that does not name them.
KUBERNETES_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{taint}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for taint in ("not-ready", "unreachable")
]


def plain_job(name, image, place=None):
    pod = {"restartPolicy": "Never", "nodeSelector": place, "tolerations": KUBERNETES_TOLERATIONS}
    pod["containers"] = [{"name": "main", "image": image, "command": ["sh", "-c", SCRIPT]}]
    spec = {"completionMode": "Indexed", "completions": PODS, "parallelism": PODS, "backoffLimit": 100}
    spec["template"] = {"spec": pod}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def selector(job):
    return f"batch.kubernetes.io/job-name={job.removesuffix('-worker')}-worker"


def running(pods):
    return [pod for pod in pods if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]]


@contextmanager
def watching(namespace, job):
    """Yields the job's pods after each change."""

    def states():
        pods = {}
        for event in map(json.loads, watch.stdout):
            pods[event["object"]["metadata"]["uid"]] = event["object"]
            yield pods.values()

    path = f"/api/v1/namespaces/{namespace.name}/pods?watch=true&resourceVersion=0&labelSelector={selector(job)}"
    with subprocess.Popen(["kubectl", "get", "--raw", path], stdout=subprocess.PIPE, text=True) as watch:
        try:
            yield states()
        finally:
            watch.terminate()
