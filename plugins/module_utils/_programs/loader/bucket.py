# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Downloads gs:// and s3:// objects and prefixes with rclone, which checks each object against the store's MD5."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import re
import subprocess
import tempfile
from typing import Any

from .credentials import lacks_keys
from .problem import Problem, require_room
from .progress import Progress
from .receipt import Order
from .tree import Manifest, digest_of, parents

_FLAGS = ("--config=", "--use-json-log", "--retries=2", "--low-level-retries=3", "--contimeout=20s", "--timeout=60s")
_NOT_FOUND_CODES = (3, 4)
# An object's exact time costs S3 a request each; the upload time comes with the listing.
_DESCRIBE = ("lsjson", "--no-mimetype", "--use-server-modtime", "--hash")
_KMS_HEADER = re.compile(r"^x-amz-server-side-encryption: *aws:kms", re.I | re.M)
#: rclone lists the names . and .. with wide dots.
_NO_PATH = re.compile(r"//|(^|/)[.\uff0e]{1,2}(/|$)")


def _literal(path: str) -> str:
    """As a pattern of rclone's filters."""
    return "/" + re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)


def _first(secret: dict[str, str], *keys: str) -> str:
    return next((secret[key] for key in keys if secret.get(key)), "")


def _s3_settings(order: Order, secret: dict[str, str]) -> dict[str, str]:
    key_id = _first(secret, "aws_access_key_id", "access_key_id", "accesskey")
    key = _first(secret, "aws_secret_access_key", "secret_access_key", "secretkey")
    if secret and not (key_id and key) and not order.pod_identity and set(secret) != {"ca.crt"}:
        raise lacks_keys(order.secret, secret, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    endpoint = order.endpoint or _first(secret, "aws_endpoint_url", "aws_s3_endpoint")
    return {
        "type": "s3",
        "provider": "Other" if endpoint else "AWS",
        "endpoint": endpoint,
        "region": order.region or _first(secret, "aws_region", "aws_default_region"),
        "access_key_id": key_id,
        "secret_access_key": key,
        "session_token": _first(secret, "aws_session_token"),
    }


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def _gs_settings(order: Order, secret: dict[str, str]) -> dict[str, str]:
    keys = [value for value in secret.values() if _is_json_object(value)]
    if secret.keys() - {"ca.crt"} and len(keys) != 1:
        raise lacks_keys(order.secret, secret, "exactly one that holds a service account's key file, as valid JSON")
    endpoint = order.endpoint.rstrip("/").removesuffix("/storage/v1")
    return {
        "type": "google cloud storage",
        "endpoint": endpoint and f"{endpoint}/storage/v1/",
        "service_account_credentials": keys[0] if keys else "",
        "anonymous": "" if keys or order.pod_identity else "true",
    }


def rclone_environment(order: Order, secret: dict[str, str]) -> dict[str, str]:
    """Credentials go in the environment, where a process listing does not show them."""
    settings = (_s3_settings if order.kind == "s3" else _gs_settings)(order, secret)
    settings["env_auth"] = "true" if order.pod_identity else "false"
    return {f"RCLONE_CONFIG_STORE_{name.upper()}": value for name, value in settings.items() if value}


class BucketSource:
    def __init__(self, order: Order, secret: dict[str, str], progress: Progress, scratch: str) -> None:
        self._order = order
        self._secret = secret
        self._progress = progress
        self._scratch = scratch
        self._environment = {**os.environ, "HOME": scratch, **rclone_environment(order, secret)}
        self._remote = "store:" + order.url.partition("://")[2]
        self._bucket, _slash, self._key = self._remote.partition("/")
        #: The prefix, where `_remote` is its whole bucket.
        self._below = ""
        progress.begin(f"listing {order.origin}")
        self._saw_kms = False
        self._mismatched = ""
        self._objects_due: set[str] = set()
        found = None if self._remote.endswith("/") else json.loads(self._rclone(*_DESCRIBE, "--stat", self._remote))
        self.is_prefix = not found or bool(found["IsDir"])
        self._objects: list[Any] = self._list_prefix() if self.is_prefix else [found]
        if found and not self.is_prefix and not (found["Size"] or order.checksum or order.extract):
            with contextlib.suppress(Problem):  # Many tools mark a folder with an empty object of its name.
                self._objects = self._list_prefix() or self._objects
                self.is_prefix = self._objects != [found]
        if found and not self.is_prefix and not found.get("Hashes"):
            # Its time is then its version, which receipts hold as exactly as a listing gives it.
            with contextlib.suppress(Problem):  # The right to get an object does not include listing its folder.
                self._objects = self._list(self._remote) or self._objects
        if not self._objects:
            self._require_plain_url()
            raise Problem("there is no such object, and none under that prefix. Check the URL.")
        if self.is_prefix and (order.checksum or order.extract):
            raise Problem("it is a prefix, but checksum and extract need a single object.")

    def current_version(self) -> str:
        marks = ((item["Path"], item["Size"], item.get("Hashes") or item["ModTime"]) for item in self._objects)
        return digest_of(sorted(marks, key=lambda mark: mark[0]))

    def download(self, target: str) -> str:
        """Returns where the objects are. Those that an interrupted run finished are not fetched again."""
        self._require_plain_url()
        markers = self._folder_markers() if self.is_prefix else set()
        self._objects_due = {item["Path"] for item in self._objects} - markers
        total = sum(max(item["Size"], 0) for item in self._objects)
        present = sum(
            os.path.getsize(os.path.join(top, name)) for top, _sub, names in os.walk(target) for name in names
        )
        require_room(os.path.dirname(target), total - present, "downloading it")
        self._progress.begin(f"downloading {self._order.origin}", total)
        rules = [f"- {_literal(self._below + path)}" for path in sorted(markers)]
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=self._scratch) as file:
            file.write("\n".join([*rules, *([f"+ {_literal(self._below)}**", "- **"] if self._below else [])]))
            file.flush()
            filters = ["--delete-excluded", f"--filter-from={file.name}"] if rules or self._below else []
            self._copy(target, filters, self._is_under_kms(self._objects[0]["Path"]))
        return os.path.join(target, self._below).rstrip("/")

    def require_all(self, arrived: Manifest) -> None:
        """rclone skips in silence what it cannot name. It also rewrites some names, so the files are counted."""
        if sum(entry.is_file for entry in arrived.values()) < len(self._objects_due):
            raise self._no_file(min(self._objects_due - arrived.keys()), "did not arrive. Run again; if it stays so,")

    def _require_plain_url(self) -> None:
        if _NO_PATH.search(f"/{self._key}"):
            raise Problem(f"rclone would read {self._key!r} as another key. Remove any //, . and .. from the URL.")

    def _folder_markers(self) -> set[str]:
        """The empty objects that are named like a folder. Refuses any other that can be no file."""
        folders = {folder for item in self._objects for folder in parents(item["Path"])}
        markers = {item["Path"] for item in self._objects if item["Path"] in folders and not item["Size"]}
        for path in sorted({item["Path"] for item in self._objects} - markers):
            if path in folders or path.endswith("/") or _NO_PATH.search(path):
                raise self._no_file(path, "has a name that no file can have here. To load the rest,")
        return markers

    def _no_file(self, path: str, what: str) -> Problem:
        key = f"{self._key.rstrip('/')}/" * bool(self._key) + path.replace("\uff0e", ".")
        return Problem(f"the object {key!r} {what} rename or remove it, or load a narrower prefix.")

    def _list(self, remote: str, *options: str) -> list[Any]:
        return list(json.loads(self._rclone(*_DESCRIBE, "--files-only", *options, remote)))

    def _list_prefix(self) -> list[Any]:
        prefix = self._key.rstrip("/")
        remote, below = f"{self._remote.rstrip('/')}/", ""
        found = self._list(remote, "--recursive")
        if self._order.kind == "gs" and [item["Path"] for item in found] == [prefix.rpartition("/")[2]]:
            # Here rclone ignores the slash and takes an object of the prefix's name, so start from the bucket.
            remote, below = self._bucket, f"{prefix}/"
            found = self._list(remote, "--recursive", f"--include={_literal(below)}**")
        if found:
            self._remote, self._below = remote, below
        return [{**item, "Path": item["Path"].removeprefix(below)} for item in found]

    def _copy(self, target: str, filters: list[str], kms: bool) -> None:
        options = [*filters, "--inplace", "--stats=1s", "--stats-log-level=NOTICE", "--multi-thread-streams=0"]
        options += ["--s3-server-side-encryption=aws:kms"] if kms else []
        try:
            self._rclone("sync" if self.is_prefix else "copyto", *options, self._remote, target)
        except Problem:
            if kms or not self._mismatched or not self._is_under_kms(self._mismatched):
                raise
            self._copy(target, filters, kms=True)

    def _is_under_kms(self, path: str) -> bool:
        """The ETag of such an object looks like an MD5 and is none. rclone must be told, and only a header says so."""
        if self._order.kind == "s3":
            remote = f"{self._remote.rstrip('/')}/{path}" if self.is_prefix else self._remote
            with contextlib.suppress(Problem):
                self._rclone("lsjson", "--stat", "-vv", "--dump=headers", remote)
        return self._saw_kms

    def _rclone(self, *arguments: str) -> bytes:
        with tempfile.TemporaryFile(dir=self._scratch) as output, tempfile.NamedTemporaryFile(dir=self._scratch) as ca:
            command = [os.path.join(self._scratch, "rclone"), *_FLAGS, *arguments]
            if "ca.crt" in self._secret:
                ca.write(self._secret["ca.crt"].encode())
                ca.flush()
                command.append(f"--ca-cert={ca.name}")
            complaint = ""
            with subprocess.Popen(
                command, env=self._environment, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE
            ) as process:
                for line in process.stderr or ():
                    complaint = self._read_log(line) or complaint
            if process.returncode:
                raise self._failure(process.returncode, complaint)
            output.seek(0)
            return output.read()

    def _read_log(self, line: bytes) -> str:
        try:
            event: Any = json.loads(line)
            if "stats" in event:
                self._progress.done = event["stats"]["bytes"]
                return ""
            message = str(event["msg"]).strip()
            self._saw_kms = self._saw_kms or bool(_KMS_HEADER.search(message))
            if "corrupted on transfer" in message:
                self._mismatched = event.get("object") or self._mismatched
            return message
        except (ValueError, KeyError, TypeError):
            return line.decode(errors="replace").strip()

    def _failure(self, code: int, complaint: str) -> Exception:
        if "no space left" in complaint.lower():
            return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if code in _NOT_FOUND_CODES:
            return Problem("there is no such bucket or object. Check the URL.")
        for value in self._secret.values():
            if len(value) > 3:
                complaint = complaint.replace(value, "********")
        advice = f"Secret {self._order.secret}" if self._order.secret else "whether it needs a secret or pod_identity"
        return Problem(f"rclone failed (exit {code}): {complaint[:600]}. Check the URL, the endpoint and {advice}.")
