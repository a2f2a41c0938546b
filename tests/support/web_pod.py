"""The web server of the tests, in a pod."""

import json
import threading
from pathlib import Path

from support import web_server
from support.cluster import eventually
from support.object_stores import ServerPod


class WebPod(ServerPod):
    def __init__(self, namespace, image):
        super().__init__(
            namespace, "web", image, 8080, ["python3", "-c", Path(web_server.__file__).read_text(), "8080"]
        )
        eventually(lambda: self.http_get("log"), "the web server")

    def publish(self, name, data, **rules):
        self.http_put(name, data)
        self.behave(name, **rules)
        return f"{self.endpoint}/{name}"

    def behave(self, name, **rules):
        self.http_put(f"{name}?rules", json.dumps(rules).encode())

    @property
    def log(self):
        return json.loads(self.http_get("log"))

    def await_stall(self):
        eventually(lambda: any(entry["name"] == "stalled" for entry in self.log), "the download to stall")


class SharedWeb:
    """Files at one URL for this machine, which has no route to pods, and for a loader that has `helper_pod`."""

    def __init__(self, pod):
        self._pod, self._local = pod, web_server.WebServer()
        self.helper_pod = {"containers": [{"name": "loader", "env": [{"name": "http_proxy", "value": pod.endpoint}]}]}

    def __enter__(self):
        threading.Thread(target=self._local.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_error):
        self._local.shutdown()
        self._local.server_close()

    def publish(self, name, data):
        self._pod.publish(name, data)
        self._local.files[name] = data
        return f"http://127.0.0.1:{self._local.server_port}/{name}"
