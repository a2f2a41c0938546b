"""Object stores that run as pods in a test's namespace."""

import base64
import json
import subprocess
from urllib.parse import quote

from ansible_collections.kubetrain.core.tools.cluster import ensure_image

from .api import api
from .cluster import eventually


class ServerPod:
    """A pod that listens on one port. Pods reach it at `endpoint`; the test reaches it through the API server."""

    def __init__(self, namespace, name, image, port, command):
        self.namespace, self.name, self.port = namespace, name, port
        container = {"name": "server", "image": image, "command": command}
        spec = {"containers": [container], "terminationGracePeriodSeconds": 1}
        namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
        address = eventually(lambda: namespace.get("pod", name)["status"].get("podIP"), f"pod {name}")
        self.endpoint = f"http://{address}:{port}"

    def run(self, *command, stdin=b"", check=True):
        """Whether it succeeded in the pod."""
        inside = ["kubectl", "-n", self.namespace.name, "exec", "-i", self.name, "--", *command]
        done = subprocess.run(inside, input=stdin, capture_output=True, check=False)
        assert done.returncode == 0 or not check, done.stderr
        return done.returncode == 0

    def http_get(self, path):
        """The body, or None after any error."""
        response = api().pool.request("GET", self._proxied(path))
        return response.data if response.status < 300 else None

    def http_put(self, path, body):
        response = api().pool.request("PUT", self._proxied(path), body=body)
        assert response.status < 300, response.data

    def _proxied(self, path):
        return f"/api/v1/namespaces/{self.namespace.name}/pods/{self.name}:{self.port}/proxy/{path}"


class GcsEmulator(ServerPod):
    """Reading a bucket whose name starts with `private-` needs the credentials of `key_file()`."""

    def __init__(self, namespace, buckets):
        super().__init__(namespace, "gcs", ensure_image("gcs-emulator"), 9023, ["python3", "/serve.py", *buckets])
        eventually(lambda: self.http_get(""), "the GCS emulator")

    def put(self, bucket, name, data):
        self.http_put(f"{bucket}/{quote(name)}", data)

    def get(self, bucket, name):
        return self.http_get(f"{bucket}/{quote(name)}")

    def key_file(self):
        """The text of a service account's key file whose token endpoint is this emulator."""
        key = subprocess.run(["openssl", "genrsa", "2048"], capture_output=True, text=True, check=True).stdout
        account = {"type": "service_account", "project_id": "test", "client_email": "trainer@test.invalid"}
        return json.dumps({**account, "private_key_id": "1", "private_key": key, "token_uri": f"{self.endpoint}/token"})


class SeaweedS3(ServerPod):
    """Accepts only `KEYS`."""

    KEY_ID, KEY = "AKIATESTLOADER", "s3-secret-that-must-not-leak"
    KEYS = (("AWS_ACCESS_KEY_ID", KEY_ID), ("AWS_SECRET_ACCESS_KEY", KEY))

    def __init__(self, namespace, bucket):
        credentials = [{"accessKey": self.KEY_ID, "secretKey": self.KEY}]
        identities = json.dumps({"identities": [{"name": "test", "credentials": credentials, "actions": ["Admin"]}]})
        script = (
            'echo "$0" | base64 -d >/s3.json && exec weed server -dir=/tmp -master.telemetry=false '
            "-master.volumeSizeLimitMB=64 -volume.max=20 -s3 -s3.config=/s3.json"
        )
        command = ["sh", "-c", script, base64.b64encode(identities.encode()).decode()]
        super().__init__(namespace, "s3", ensure_image("seaweedfs"), 8333, command)
        self.bucket = bucket
        eventually(lambda: self._rclone("mkdir", "", check=False), "SeaweedFS", interval=1)

    def put(self, name, data):
        self._rclone("rcat", name, stdin=data)

    def remove(self, name):
        self._rclone("deletefile", name)

    def _rclone(self, verb, name, **options):
        settings = f"provider=Other,access_key_id={self.KEY_ID},secret_access_key={self.KEY},endpoint='{self.endpoint}'"
        command = ["rclone", verb, "--retries=1", "--low-level-retries=1", f":s3,{settings}:{self.bucket}/{name}"]
        return self.run(*command, **options)
