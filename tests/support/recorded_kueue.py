"""Stands in for Kueue with what the real one was recorded to do: its webhook in a proxy, and its Workloads by hand."""

import json

from support.crds import set_status
from support.kueue import QUEUE_LABEL
from support.recordings import recording

_API = "kueue.x-k8s.io/v1beta2"


class RecordedKueue:
    def __init__(self, namespace, proxy):
        self.namespace, self.default_queue = namespace, None
        proxy.rewrite = self._webhook

    def add_queue(self, name):
        self.namespace.create(
            {"apiVersion": _API, "kind": "LocalQueue", "metadata": {"name": name}, "spec": {"clusterQueue": "all"}}
        )
        self.default_queue = name if name == "default" else self.default_queue

    def replay(self, job, scenario, step):
        """Gives the job, and its Workload, their state at the recorded step whose name starts so."""
        steps = recording(f"workload-kueue/{scenario}")["steps"]
        workload = next(each["workload"] for each in steps if each["step"].startswith(step))
        if not self.workload:
            metadata = {"name": "entry", "labels": {"kueue.x-k8s.io/job-uid": job["uid"]}}
            pod_set = {"name": "main", "template": {"spec": {"containers": [{"name": "main"}]}}}
            spec = {"podSets": [pod_set]}
            self.namespace.create({"apiVersion": _API, "kind": "Workload", "metadata": metadata, "spec": spec})
        status = {key: value for key, value in workload["status"].items() if key != "admission"}
        set_status(self.namespace, "workload", "entry", status)
        is_admitted = any((each["type"], each["status"]) == ("Admitted", "True") for each in status["conditions"])
        kind = "jobset" if job["backend"] == "jobset" else "job"
        self.namespace.patch(kind, job["name"], {"spec": {"suspend": not is_admitted}})

    @property
    def workload(self):
        return self.namespace.get("workload", "entry")

    def _webhook(self, request, body):
        """It knows no TFJobs, and leaves pods alone, so a native job is queued as a plain Job."""
        if request.method != "POST" or not request.path.partition("?")[0].endswith(("/jobs", "/jobsets")):
            return body
        job = json.loads(body)
        if queue := job["metadata"]["labels"].get(QUEUE_LABEL, self.default_queue):
            job["metadata"]["labels"][QUEUE_LABEL], job["spec"]["suspend"] = queue, True
        return json.dumps(job).encode()
