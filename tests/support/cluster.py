"""A namespace of the test cluster. What tests do often goes straight to the API, since kubectl is slow to start."""

import copy
import json
import os
import subprocess
import time
from pathlib import Path

from support.api import api


def eventually(probe, what, timeout=180, interval=0.3):
    """The first truthy value of `probe()`."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(interval)
    return value


class Namespace:
    def __init__(self, name):
        self.name = name

    def __enter__(self):
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}})
        eventually(lambda: self.get("serviceaccount", "default"), "the default account", interval=0.02)
        return self

    def __exit__(self, *_):
        """Removes what runs or holds storage. Deleting the namespace would cost the API server a hundred requests."""
        at_once = {"propagationPolicy": "Background", "gracePeriodSeconds": 0}
        for resource in api().resources("cronjobs,jobs,deployments,statefulsets,daemonsets,pods,services,pvc"):
            api().request("DELETE", resource.path(self.name), at_once)

    def kubeconfig(self, folder, namespace=None):
        """The administrator's, under a context that names this namespace or another."""
        config = copy.deepcopy(api().kubeconfig)
        config["contexts"][0]["context"]["namespace"] = namespace or self.name
        (path := Path(folder) / "kubeconfig").write_text(json.dumps(config))
        return str(path)

    def kubectl(self, *arguments, stdin=None, check=True):
        command = ["kubectl", "-n", self.name, *map(str, arguments)]
        # A third of a short call goes into collecting garbage and waking threads.
        env = {**os.environ, "GOGC": "1000", "GOMAXPROCS": "1"}
        done = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0 or not check, f"kubectl {' '.join(map(str, arguments))}: {done.stderr}"
        return done.stdout

    def path(self, kind, *names):
        (resource,) = api().resources(kind)
        return resource.path(self.name, *names)

    def get(self, kind, name):
        text = api().request("GET", self.path(kind, name), allow=[404])
        return text and _shown(json.loads(text))

    def list(self, kinds, selector=""):
        return [
            _shown({"apiVersion": resource.api_version, "kind": resource.kind, **item})
            for resource in api().resources(kinds)
            for item in json.loads(api().request("GET", resource.path(self.name), labelSelector=selector))["items"]
        ]

    def names(self, kinds, selector=""):
        return sorted(item["metadata"]["name"] for item in self.list(kinds, selector))

    def anchors(self):
        """The Jobs' names, without those of their roles."""
        return self.names("jobs", "!kubetrain.io/owner-uid")

    def create(self, manifest):
        text = api().request("POST", self.path(manifest["kind"]), manifest, fieldValidation="Strict")
        return _shown(json.loads(text))

    def patch(self, kind, name, patch, *subresource):
        api().request("PATCH", self.path(kind, name, *subresource), patch)

    def delete(self, kind, name, allow=()):
        """Does not wait until it has gone."""
        return api().request("DELETE", self.path(kind, name), {"propagationPolicy": "Background"}, allow=allow)

    def await_ready(self, pod):
        def is_ready():
            conditions = self.get("pod", pod)["status"].get("conditions", [])
            return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

        eventually(is_ready, f"pod {pod} to be ready")

    def sh(self, pod, script, container="", check=True):
        """What the script prints in the pod. It ends at its first failure."""
        output, errors, succeeded = api().execute(
            self.path("pod", pod, "exec"), container=container, command=["sh", "-ec", script]
        )
        assert succeeded or not check, f"{script}: {errors}"
        return output

    def logs(self, pod):
        """Empty until there are any."""
        return api().request("GET", self.path("pod", pod, "log"), allow=[400, 404]) or ""

    def live_pods(self, selector=""):
        """Pods that hold, or are about to hold, resources."""
        return [pod for pod in self.list("pods", selector) if pod["status"]["phase"] in ("Pending", "Running")]

    def claim(self, name, size="1Gi", storage_class=None, mode="ReadWriteOnce"):
        spec = {"accessModes": [mode], "resources": {"requests": {"storage": size}}, "storageClassName": storage_class}
        return self.create(
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}
        )

    def account(self, name, folder, cluster_role="edit", role=None):
        """Connection options of a new service account that holds one role in this namespace."""
        metadata, rbac = {"name": name}, "rbac.authorization.k8s.io"
        granted = {"apiGroup": rbac, "kind": "Role" if role else "ClusterRole", "name": role or cluster_role}
        binding = {"roleRef": granted, "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": self.name}]}
        self.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
        self.create({"apiVersion": f"{rbac}/v1", "kind": "RoleBinding", "metadata": metadata, **binding})
        token = json.loads(api().request("POST", self.path("serviceaccount", name, "token"), {}))["status"]["token"]
        (authority := Path(folder) / "ca.crt").write_text(api().authority)
        return {"host": api().url, "api_key": token, "ca_cert": str(authority)}


def _shown(item):
    """As kubectl shows it."""
    item["metadata"].pop("managedFields", None)
    return item
