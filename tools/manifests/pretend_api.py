"""An API server that only stores objects and notes each write, so that a recording needs no cluster."""

from __future__ import annotations

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

Object = dict[str, Any]

_OPERATORS = {
    "/apis/kubeflow.org/v1": "tfjobs",
    "/apis/kai.alibabacloud.com/v1alpha1": "trainingjobs",
    "/apis/apps.kubedl.io/v1alpha1": "crons",
}


@dataclass(frozen=True)
class Flavour:
    """What sets one cluster apart from another."""

    operators: bool = False
    #: Whether its TFJob is Arena's, which has no runPolicy.
    arena: bool = False
    #: `restricted`, `openshift`, or empty.
    security: str = ""


class PretendApi(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, flavour: Flavour) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.flavour = flavour
        self.objects: dict[str, Object] = {}
        self.writes: list[Object] = []
        self.created = 0
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_exception: object) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, method: str, path: str, query: dict[str, str], body: Object) -> tuple[int, Object]:
        if "watch" in query:
            return 503, {}
        if path.endswith("selfsubjectaccessreviews"):
            return 201, {"status": {"allowed": True}}
        if path in _OPERATORS and self.flavour.operators:
            return 200, {"resources": [{"name": _OPERATORS[path]}]}
        if path.startswith("/apis/") and path.count("/") <= 3 and (plurals := self._stored_below(path)):
            return 200, {"resources": [{"name": plural} for plural in plurals]}
        if path == "/apis/security.openshift.io/v1":
            return (200, {"resources": []}) if self.flavour.security == "openshift" else (404, {})
        if path.startswith("/openapi/"):
            spec: Object = {"properties": {} if self.flavour.arena else {"runPolicy": {}}}
            return 200, {"components": {"schemas": {"org.kubeflow.v1.TFJob": {"properties": {"spec": spec}}}}}
        if method == "POST":
            return self._create(path, body, "dryRun" in query)
        if path.rpartition("/namespaces/")[2].count("/") == 1:
            return 200, {"items": self._matching(path, query), "metadata": {"resourceVersion": "1"}}
        if path not in self.objects:
            return 404, {"message": "not found"}
        found = merged(self.objects[path], body) if method == "PATCH" else self.objects[path]
        if method != "GET" and "dryRun" not in query:
            self.writes.append({"method": method, "path": path, "body": body})
            self.objects[path] = found
            if method == "DELETE":
                self._collect(found["metadata"]["uid"])
        return 200, found

    def _create(self, path: str, body: Object, dry_run: bool) -> tuple[int, Object]:
        address = f"{path}/{body['metadata']['name']}"
        if address in self.objects:
            return 409, {"message": "already exists"}
        refusal = self._refusal(body["spec"]) if body["kind"] == "Pod" else None
        if refusal:
            return 403, {"message": refusal}
        # In the future, so that no schedule has missed a tick.
        stamps: Object = {
            "uid": f"uid-{self.created}",
            "resourceVersion": "1",
            "creationTimestamp": "2090-01-01T00:00:00Z",
        }
        if body["kind"] == "Secret":
            fields: Object = {"f:data": {f"f:{key}": {} for key in body["data"]}}
            stamps["managedFields"] = [{"manager": "kubetrain", "fieldsV1": fields}]
        stored = merged(body, {"metadata": stamps})
        if not dry_run:
            self.created += 1
            self.writes.append({"method": "POST", "path": path, "body": body})
            self.objects[address] = stored
        return 201, stored

    def _refusal(self, pod: Object) -> str | None:
        containers = [*pod["containers"], *pod.get("initContainers", [])]
        contexts = [holder.get("securityContext", {}) for holder in containers]
        if self.flavour.security == "restricted" and any("allowPrivilegeEscalation" not in item for item in contexts):
            return 'violates PodSecurity "restricted:latest"'
        if self.flavour.security == "openshift" and any("runAsUser" in item for item in contexts):
            return "unable to validate against any security context constraint"
        return None

    def _stored_below(self, api: str) -> set[str]:
        return {address.split("/")[-2] for address in self.objects if address.startswith(f"{api}/")}

    def _matching(self, path: str, query: dict[str, str]) -> list[Object]:
        terms = re.findall(r"(?:[^,(]|\(.*?\))+", query.get("labelSelector", ""))
        return [
            item
            for address, item in list(self.objects.items())
            if address.rpartition("/")[0] == path
            and all(_selects(term, item["metadata"].get("labels", {})) for term in terms)
        ]

    def _collect(self, uid: str) -> None:
        def goes(metadata: Object) -> bool:
            return uid in [holder["uid"] for holder in (metadata, *metadata.get("ownerReferences", []))]

        self.objects = {address: item for address, item in self.objects.items() if not goes(item["metadata"])}


def _selects(term: str, labels: dict[str, str]) -> bool:
    """One term of a label selector."""
    key, *values = (word for word in re.findall(r"[\w./-]+", term) if word not in ("in", "notin"))
    is_met = labels.get(key) in values if values else key in labels
    return is_met != ("!" in term or " notin " in term)


def merged(base: Any, patch: Any) -> Any:
    """The result of a JSON merge patch."""
    if not isinstance(patch, dict):
        return patch
    result = dict(base) if isinstance(base, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


class _Handler(BaseHTTPRequestHandler):
    server: PretendApi

    def serve(self) -> None:
        address = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        status, answer = self.server.answer(self.command, address.path, dict(parse_qsl(address.query)), body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def log_message(self, *_arguments: Any) -> None:
        pass
