"""The test cluster's API, as its administrator and independently of the collection's own client."""

import base64
import functools
import json
import os
import ssl
import tempfile
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import urllib3
import websocket
import yaml

_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str
    is_namespaced: bool

    def path(self, namespace, *names):
        root = "/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"
        return "/".join([root, *["namespaces", namespace] * self.is_namespaced, self.plural, *names])


class Api:
    def __init__(self, kubeconfig):
        self.kubeconfig = yaml.safe_load(kubeconfig.read_text())
        cluster, user = self.kubeconfig["clusters"][0]["cluster"], self.kubeconfig["users"][0]["user"]
        self.url, self.authority = cluster["server"], base64.b64decode(cluster["certificate-authority-data"]).decode()
        self.tls = ssl.create_default_context(cadata=self.authority)
        self.tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        with tempfile.NamedTemporaryFile() as identity:
            identity.write(b"".join(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key")))
            identity.flush()
            self.tls.load_cert_chain(identity.name)
        # A restart of the API server leaves dead connections in the pool.
        retries = urllib3.Retry(total=10, allowed_methods=None)
        self.pool = urllib3.connection_from_url(self.url, ssl_context=self.tls, maxsize=8, retries=retries)
        self._resources = {}

    def request(self, method, path, body=None, headers=None, allow=(), **query):
        """The answer's text, or None for a status in `allow`."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        text, address = None if body is None else json.dumps(body), f"{path}?{urlencode(query)}"
        response = self.pool.request(
            method, address, body=text, headers={"Content-Type": content_type, **(headers or {})}
        )
        assert response.status < 300 or response.status in allow, f"{method} {path}: {response.data.decode()}"
        return response.data.decode() if response.status < 300 else None

    def execute(self, path, **query):
        """A command's output, its errors, and whether it succeeded."""
        address = f"wss{self.url.removeprefix('https')}{path}?{urlencode({**query, 'stdout': 1, 'stderr': 1}, True)}"
        settings = {"sslopt": {"context": self.tls}, "subprotocols": ["v4.channel.k8s.io"], "http_no_proxy": ["*"]}
        channels = defaultdict(bytes)
        try:
            with closing(websocket.create_connection(address, **settings)) as stream:
                while frame := stream.recv():
                    channels[frame[0]] += frame[1:]
        except websocket.WebSocketException as error:
            channels[2] += str(error).encode()
        return channels[1].decode(), (channels[2] + channels[3]).decode(), b'"status":"Success"' in channels[3]

    def resources(self, names):
        """By the names that kubectl takes, with commas between them."""
        names = names.lower().split(",")
        if not self._resources.keys() >= set(names):
            self._resources = self._discover()
        return [resource for name in names for resource in self._resources[name]]

    def _discover(self):
        found = {}
        for root in ("/api", "/apis"):
            for group in json.loads(self.request("GET", root, headers={"Accept": _DISCOVERY}))["items"]:
                name, version = group["metadata"].get("name", ""), group["versions"][0]
                for each in version.get("resources", []):
                    api_version, plural = f"{name}/{version['version']}".lstrip("/"), each["resource"]
                    kind = each["responseKind"]["kind"]
                    resource = Resource(api_version, kind, plural, each["scope"] == "Namespaced")
                    for alias in (plural, f"{plural}.{name}", kind.lower(), *each.get("shortNames", [])):
                        found.setdefault(alias, [resource])
                    for category in each.get("categories", []):
                        found.setdefault(category, []).append(resource)
        return found


@functools.cache
def api():
    """Not by KUBECONFIG, which tests change."""
    return Api(Path(os.environ["KUBETRAIN_CACHE"]) / "cluster" / "kubeconfig")
