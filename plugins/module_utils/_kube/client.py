# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one API client: retries and error translation happen here and nowhere else."""

from __future__ import annotations

import copy
import gzip
import json
import math
import os
import socket
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from .._core.errors import ApiError, KubetrainError, UnreachableError
from .._core.task import Params, Task
from .._core.text import printable
from .._programs.common.logs import extended
from .connection import connection_settings, load_connection
from .pool import open_pool, shared_pool
from .resources import POD, Object, Resource, dig

with suppress(ImportError):  # load_connection reports the missing library.
    import urllib3

CONNECT_TIMEOUT = 10
READ_TIMEOUT = 70
RETRY_DELAYS = (0.1, 0.3, 1, 2, 4)
PAGE_SIZE = 500
#: How long a wait outlasts an API server that does not answer.
OUTAGE_SECONDS = 600
#: However short a task's timeout, a request gets this long; so do all the last reads of a wait that has run out.
GRACE_SECONDS = 10
FIELD_MANAGER = "kubetrain"
_TRANSIENT = (429, 500, 502, 503, 504)
_WRITE_OPTIONS = {"fieldManager": FIELD_MANAGER, "fieldValidation": "Strict"}
_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
_VERBS = {"GET": "read", "POST": "create", "PATCH": "update", "DELETE": "delete"}


@dataclass(frozen=True)
class ObjectList:
    items: list[Object]
    version: str


@contextmanager
def connect(task: Task) -> Iterator[Client]:
    """A client for the task's connection options."""
    settings = connection_settings(task.params)
    for secret in filter(None, (settings["api_key"], settings["password"])):
        task.hide(secret)
    # Forked Ansible workers skip exit handlers, so the library's own clean-up would leave private keys behind.
    with tempfile.TemporaryDirectory(prefix="kubetrain-") as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Unverified HTTPS request")  # Only when the user has asked for it.
        yield Client(settings, task.params.get("namespace"), scratch)


class Client:
    """Speaks to the API server in plain dictionaries. Safe to share between threads."""

    def __init__(self, settings: Params, namespace: str | None, scratch: str) -> None:
        self._settings = settings
        self._scratch = scratch
        self._lock = threading.Lock()
        self._served: dict[str, bool] = {}
        self._longest_request, self._deadline, self._patience = math.inf, math.inf, 0.0
        self.reload_credentials()
        #: The task's namespace, else the kubeconfig context's, else `default`.
        self.namespace: str = (namespace or "").strip() or self._connection.namespace

    def reload_credentials(self) -> None:
        with self._lock:
            self._connection = load_connection(self._settings, self._scratch)
            self.configuration = self._connection.configuration
            self._pool = shared_pool(self.configuration)

    def within(self, namespace: str) -> Client:
        """For another namespace, on the same connections."""
        other = copy.copy(self)
        other.namespace = namespace
        return other

    def limit_requests(self, seconds: float | None) -> None:
        """No request, with its retries, takes longer than the task's timeout."""
        self._longest_request = max(seconds or math.inf, GRACE_SECONDS)

    @contextmanager
    def waiting(self, timeout: float | None) -> Iterator[None]:
        """For as long as a wait lasts, its requests outlast an outage, but not its timeout."""
        before = self._deadline, self._patience
        self._deadline = min(self._deadline, time.monotonic() + (timeout or math.inf) + GRACE_SECONDS)
        self._patience = OUTAGE_SECONDS
        try:
            yield
        finally:
            self._deadline, self._patience = before

    def separate_pool(self) -> Any:
        """For a request that takes its connection over."""
        return open_pool(self.configuration)

    def identity_headers(self) -> list[tuple[str, str]]:
        """Authorization and impersonation headers; a list because groups repeat a name."""
        with self._lock:
            return self._connection.identity_headers()

    def get(self, resource: Resource, namespace: str | None, name: str) -> Object | None:
        """The object, or None where it or its whole API is absent."""
        with ignoring(404):
            return self.request("GET", resource.path(namespace, name))
        return None

    def exists(self, resource: Resource, namespace: str | None, name: str) -> bool:
        """Asks for the row of a table, so a Secret's content is not sent. Even its metadata may hold a copy."""
        with ignoring(404):
            self.open("GET", resource.path(namespace, name), {"includeObject": "None"}, stream=False, accept=_TABLE)
            return True
        return False

    def list(self, resource: Resource, namespace: str | None, labels: str = "", fields: str = "") -> ObjectList:
        """Every matching object, read in pages."""
        items: list[Object] = []
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": PAGE_SIZE, "continue": ""}
        restarts = 0
        while True:
            try:
                page = self.request("GET", resource.path(namespace), query)
            except ApiError as error:
                restarts += 1
                if error.status != 410 or restarts > 3:
                    raise
                items, query["continue"] = [], ""
                continue
            items += page.get("items") or []
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return ObjectList(items, page["metadata"]["resourceVersion"])

    def create(self, resource: Resource, manifest: Object, dry_run: bool = False) -> Object:
        """Creates the object under strict validation. A 409 means that someone else holds the name."""
        metadata = manifest["metadata"]
        query = {**_WRITE_OPTIONS, "dryRun": "All" if dry_run else ""}
        try:
            return self.request("POST", resource.path(metadata.get("namespace")), query, manifest)
        except _ConflictAfterRetry:
            # The first attempt may have landed although its answer was lost.
            found = self.get(resource, metadata.get("namespace"), metadata["name"])
            if found and all(
                (metadata.get(part) or {}).items() <= (found["metadata"].get(part) or {}).items()
                for part in ("labels", "annotations")
            ):
                return found
            raise

    def patch(
        self,
        resource: Resource,
        namespace: str | None,
        name: str,
        patch: Object,
        dry_run: bool = False,
        retries: int = len(RETRY_DELAYS),
    ) -> Object:
        """Applies a JSON merge patch. Put `metadata.uid` or `metadata.resourceVersion` in it as a precondition."""
        query = {**_WRITE_OPTIONS, "dryRun": "All" if dry_run else ""}
        return self.request("PATCH", resource.path(namespace, name), query, patch, retries)

    def delete(self, resource: Resource, obj: Object, propagation: str = "Foreground", force: bool = False) -> None:
        """Deletes exactly this object if it has a UID, never a later one. One that is already gone is no error."""
        metadata = obj["metadata"]
        options: Object = {"propagationPolicy": propagation, **({"gracePeriodSeconds": 0} if force else {})}
        if "uid" in metadata:
            options["preconditions"] = {"uid": metadata["uid"]}
        with ignoring(404, 409):
            self.request("DELETE", resource.path(metadata.get("namespace"), metadata["name"]), body=options)

    def allowed(self, verb: str, resource: Resource, namespace: str | None) -> bool:
        """Whether the user may do this. Every user may ask."""
        asked = {"verb": verb, "group": resource.group, "resource": resource.plural, "namespace": namespace or ""}
        review = {"spec": {"resourceAttributes": asked}}
        answer = self.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", body=review)
        return bool(dig(answer, "status", "allowed"))

    def serves(self, api_version: str) -> bool:
        """Whether the cluster has this API group. Every user may ask."""
        if api_version not in self._served:
            self._served[api_version] = False
            with ignoring(403, 404):
                self._served[api_version] = bool(self.request("GET", f"/apis/{api_version}"))
        return self._served[api_version]

    def log_tail(self, namespace: str, pod: str, container: str, lines: int, previous: bool = False) -> str | None:
        """The last lines of a log, bounded and fit for a terminal; None where it cannot be read."""
        query = {"container": container, "tailLines": lines, "previous": "true" if previous else ""}
        tail = b""
        try:
            for chunk in chunks(self.open("GET", f"{POD.path(namespace, pod)}/log", query, retries=1)):
                tail = extended(tail, chunk)
        except KubetrainError:
            return None
        gone = tail.startswith((b"unable to retrieve container logs", b"failed to try resolving symlinks"))
        return None if gone else printable(tail.decode(errors="replace"))

    def request(
        self,
        method: str,
        path: str,
        query: Object | None = None,
        body: Object | None = None,
        retries: int = len(RETRY_DELAYS),
    ) -> Object:
        """One JSON request, with retries."""
        response = self.open(method, path, query, body, stream=False, retries=retries)
        data = gzip.decompress(response.data) if response.headers.get("Content-Encoding") == "gzip" else response.data
        try:
            answer: Object = json.loads(data)
        except ValueError:
            raise KubetrainError(f"{self.configuration.host} is not a Kubernetes API server. Check host.") from None
        return answer

    def open(
        self,
        method: str,
        path: str,
        query: Object | None = None,
        body: Object | None = None,
        *,
        stream: bool = True,
        read_timeout: float | None = READ_TIMEOUT,
        retries: int = len(RETRY_DELAYS),
        accept: str = "application/json, */*",
    ) -> Any:
        """The urllib3 response to a request that succeeded. Read a streamed one with `chunks`."""
        given = {key: value for key, value in (query or {}).items() if value not in (None, "")}
        target = f"{path}?{urlencode(given, doseq=True)}" if given else path
        delays, reloads, uncertain = list(RETRY_DELAYS[:retries]), 2, False
        began = time.monotonic()
        give_up = min(began + self._longest_request, self._deadline)
        # A caller that asks for fewer retries can do without the answer, or has patience of its own.
        persist_until = began + self._patience * (retries == len(RETRY_DELAYS))
        while True:
            try:
                left = max(give_up - time.monotonic(), 1)
                response = self._send(method, target, body, accept, stream, read_timeout, left)
                if response.status < 300:
                    return response
                failure: KubetrainError = _refusal(method, path, body, response, uncertain)
            except (urllib3.exceptions.HTTPError, OSError) as error:
                failure, response = _unreachable(self.configuration.host, error), None
            if response is not None and response.status == 401 and reloads:
                reloads -= 1
                self.reload_credentials()
                continue
            asked = response.headers.get("Retry-After", "") if response is not None else ""
            pause = max(delays[0] if delays else RETRY_DELAYS[-2], min(int(asked), 30) if asked.isdigit() else 0)
            persists = time.monotonic() < persist_until
            if not is_transient(failure) or not (delays or persists) or time.monotonic() + pause >= give_up:
                raise failure
            uncertain, delays = True, delays[1:]
            time.sleep(pause)

    def _send(
        self,
        method: str,
        target: str,
        body: Object | None,
        accept: str,
        stream: bool,
        read_timeout: float | None,
        left: float,
    ) -> Any:
        # A stream that follows something has a timeout for silence, and may last.
        silence = min(read_timeout, left) if read_timeout == READ_TIMEOUT else read_timeout
        headers = urllib3._collections.HTTPHeaderDict(self.identity_headers())
        headers["User-Agent"], headers["Accept"] = "kubetrain.core", accept
        if not stream:
            headers["Accept-Encoding"] = "gzip"
        if body is not None:
            headers["Content-Type"] = "application/merge-patch+json" if method == "PATCH" else "application/json"
        return self._pool.urlopen(
            method,
            self.configuration.host + target,
            body=None if body is None else json.dumps(body).encode(),
            headers=headers,
            timeout=urllib3.Timeout(connect=min(CONNECT_TIMEOUT, left), read=silence),
            preload_content=not stream,
            decode_content=False,
            retries=False,
            redirect=False,
        )


class _ConflictAfterRetry(ApiError):
    pass


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    """Suppresses API errors with these HTTP statuses."""
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


def is_transient(error: Exception) -> bool:
    return isinstance(error, UnreachableError) or (isinstance(error, ApiError) and error.status in _TRANSIENT)


def chunks(response: Any) -> Iterator[bytes]:
    """A streamed response's data, as it arrives."""
    try:
        yield from response.stream(256 * 1024)
    except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
        raise UnreachableError(f"The connection to the API server broke: {error}") from None
    finally:
        response.close()


def interrupt(response: Any) -> None:
    """Ends a streamed response that another thread is blocked on."""
    # By descriptor: after `Connection: close`, the connection no longer knows its socket.
    with suppress(OSError, ValueError, AttributeError), socket.socket(fileno=os.dup(response.fileno())) as duplicate:
        duplicate.shutdown(socket.SHUT_RDWR)


def _unreachable(host: str, error: Exception) -> KubetrainError:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return KubetrainError(f"The certificate of {host} is not trusted ({error}). Set ca_cert to its authority.")
    return UnreachableError(f"Cannot reach the API server at {host}: {error}. Check the address and any proxy.")


def _refusal(method: str, path: str, body: Object | None, response: Any, uncertain: bool) -> ApiError:
    try:
        status = dict(json.loads(response.data))
    except (ValueError, TypeError):
        status = {"message": response.data[:300].decode(errors="replace").strip()}
    said = str(status.get("message") or response.reason)
    causes = dig(status, "details", "causes") if status.get("reason") == "Invalid" else None
    # An Invalid message can quote a whole pod template.
    brief = "; ".join(_shorten(f"{cause.get('field')}: {cause.get('message')}") for cause in (causes or [])[:5])
    subject = f"{body['kind']} {dig(body, 'metadata', 'name')}" if body and "kind" in body else path
    message = f"Cannot {_VERBS[method]} {subject}: {brief or _shorten(said, 1000)} (HTTP {response.status})."
    if response.status == 404 and dig(status, "details", "kind") == "namespaces":
        namespace = dig(status, "details", "name")
        message = f"Namespace {namespace} does not exist. Correct namespace, or set create_namespace: true."
    elif response.status == 401:
        message += " The cluster did not accept the credentials; renew them."
    elif response.status == 403 and " cannot " in said:
        message += " Ask an administrator for this permission."
    kind = _ConflictAfterRetry if response.status == 409 and uncertain else ApiError
    return kind(message, response.status, str(status.get("reason", "")), said)


def _shorten(text: str, limit: int = 400) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} ... {text[-limit // 2 :]}"
