"""Looks at the test cluster through kubectl, independently of the collection's own client."""

import json
import os
import subprocess
import time
from pathlib import Path


def eventually(probe, what, timeout=180, interval=0.4):
    """The first truthy value of `probe()`."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(interval)
    return value


class Namespace:
    def __init__(self, name):
        self.name = name

    def kubectl(self, *arguments, stdin=None, check=True):
        command = ["kubectl", "-n", self.name, *map(str, arguments)]
        # A fifth of a short call goes into collecting garbage.
        env = {**os.environ, "GOGC": "1000"}
        done = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0 or not check, f"kubectl {' '.join(map(str, arguments))}: {done.stderr}"
        return done.stdout

    def get(self, kind, name):
        return json.loads(self.kubectl("get", kind, name, "--ignore-not-found", "-o", "json") or "null")

    def list(self, kind, selector=""):
        return json.loads(self.kubectl("get", kind, "-l", selector, "-o", "json"))["items"]

    def names(self, kind, selector=""):
        return sorted(item["metadata"]["name"] for item in self.list(kind, selector))

    def create(self, manifest):
        return json.loads(self.kubectl("create", "-f", "-", "-o", "json", stdin=json.dumps(manifest)))

    def patch(self, kind, name, patch, *arguments):
        self.kubectl("patch", kind, name, "--type=merge", "-p", json.dumps(patch), *arguments)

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
        self.kubectl("create", "serviceaccount", name)
        granted = f"--role={role}" if role else f"--clusterrole={cluster_role}"
        self.kubectl("create", "rolebinding", name, granted, f"--serviceaccount={self.name}:{name}")
        authority = Path(folder) / "ca.crt"
        authority.write_text(self.get("configmap", "kube-root-ca.crt")["data"]["ca.crt"])
        host = self.kubectl("config", "view", "--minify", "-o", "jsonpath={.clusters[0].cluster.server}")
        return {"host": host, "api_key": self.kubectl("create", "token", name).strip(), "ca_cert": str(authority)}
