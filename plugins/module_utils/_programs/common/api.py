# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The API client of the programs that run in pods. It speaks as the pod's service account."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import ssl
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlencode

from .logs import extended
from .objects import Object

ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
NETWORK_ERRORS = (OSError, http.client.HTTPException, ValueError)
PAGE_SIZE = 100
_GROUPS = {
    "ConfigMap": "/api/v1",
    "CronJob": "/apis/batch/v1",
    "Event": "/api/v1",
    "Job": "/apis/batch/v1",
    "Pod": "/api/v1",
    "StatefulSet": "/apis/apps/v1",
}
#: The kubelet answers with these, as if they were the log, when a container has gone.
_NO_LOG = (b"unable to retrieve container logs", b"failed to try resolving symlinks")


class Api:
    def __init__(self, namespace: str) -> None:
        host = os.environ["KUBERNETES_SERVICE_HOST"]
        self._base = f"https://{f'[{host}]' if ':' in host else host}:{os.environ['KUBERNETES_SERVICE_PORT']}"
        self._namespace = namespace
        tls = ssl.create_default_context(cafile=f"{ACCOUNT}/ca.crt")
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Many clusters' authorities predate these checks.
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
        )

    def call(self, method: str, kind: str, name: str = "", body: Object | None = None, **query: str) -> Object:
        """The server's answer; empty where the object is absent."""
        try:
            with self._open(method, kind, name, query, body) as response:
                return dict(json.load(response))
        except urllib.error.HTTPError as error:
            if error.code == 404:
                return {}
            raise

    def each(self, kind: str, labels: str) -> Iterator[Object]:
        """The matching objects, with one page of them in memory at a time."""
        query = {"labelSelector": labels, "limit": str(PAGE_SIZE), "continue": ""}
        while True:
            page = self.call("GET", kind, "", None, **query)
            yield from page["items"]
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    def log_tail(self, pod: str, container: str) -> str:
        """Empty where the log cannot be read."""
        query, tail = {"container": container, "tailLines": "100"}, b""
        with contextlib.suppress(*NETWORK_ERRORS), self._open("GET", "Pod", f"{pod}/log", query, timeout=5) as log:
            for chunk in iter(lambda: log.read(65536), b""):
                tail = extended(tail, chunk)
        return "" if tail.startswith(_NO_LOG) else tail.decode(errors="replace")

    def kubelet_answers(self, pod: Object) -> bool:
        """A request for a log is the one way to a node that a supervisor's rights allow."""
        query = {"container": pod["spec"]["containers"][0]["name"], "tailLines": "1", "limitBytes": "1"}
        try:
            self._open("GET", "Pod", f"{pod['metadata']['name']}/log", query, timeout=5).close()
        except NETWORK_ERRORS as error:
            return getattr(error, "code", 500) < 500
        return True

    def watch(self, kind: str, notice: Callable[[Object], None], **selectors: str) -> None:
        """From now on, another thread calls `notice` with each of these objects that changes."""

        def follow() -> None:
            query = {"watch": "true", "timeoutSeconds": "600", **selectors}
            while True:
                with contextlib.suppress(*NETWORK_ERRORS):
                    for event in map(json.loads, self._open("GET", kind, "", query, timeout=630)):
                        if event["type"] != "ERROR":
                            notice(event["object"])
                time.sleep(1)

        threading.Thread(target=follow, daemon=True).start()

    def _open(
        self, method: str, kind: str, name: str, query: dict[str, str], body: Object | None = None, timeout: int = 20
    ) -> Any:
        with open(f"{ACCOUNT}/token", encoding="utf-8") as token:  # The kubelet rotates it.
            headers = {"Authorization": f"Bearer {token.read().strip()}"}
        headers["Content-Type"] = "application/merge-patch+json" if method == "PATCH" else "application/json"
        path = f"{_GROUPS[kind]}/namespaces/{self._namespace}/{kind.lower()}s/{name}".rstrip("/")
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self._base}{path}?{urlencode(query)}", data, headers, method=method)
        return self._opener.open(request, timeout=timeout)
