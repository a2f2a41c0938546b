# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The loader: carries out the controller's requests on the mounted claim, for one controller at a time."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .bucket import BucketSource
from .change import Change, Staged, apply_change, plan_change
from .credentials import read_secret
from .lanes import LaneCut
from .link import Link
from .listing import Listing
from .present import PresentFiles
from .problem import NoRoom, Problem
from .receipt import Order, SourceRecord, dump_receipt
from .removal import remove_folder
from .staging import Stager
from .tree import STATE_FOLDER, content_digest, differing, read_exactly
from .volume import Volume
from .wire import Message

_FULL = (errno.ENOSPC, errno.EDQUOT)


def _lock(path: str) -> None:
    """Held until the process ends, however it ends."""
    fcntl.flock(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_EX)


def _loaded_commit(order: Order, records: list[SourceRecord]) -> str:
    """Mending, or another choice of files, must not follow a branch that has moved."""
    url = order.url.removesuffix("@main")
    same = [r for r in records if r.key == order.key]
    same += [r for r in records if r.dest == order.dest and r.origin.removesuffix("@main") == url]
    return same[0].commit if same else ""


def _require_same(staged: Staged, record: SourceRecord) -> None:
    if staged.order.url and not staged.order.checksum and content_digest(staged.manifest) != record.digest:
        raise Problem("it no longer has the data that verify would mend. Set refresh: changed to load what it has now.")


class Loader:
    def __init__(self, link: Link, scratch: str, root: str, secrets_root: str) -> None:
        self._link = link
        self._progress = link.progress
        self._scratch = scratch
        self._retired = os.path.join(scratch, "retired")
        self._secrets_root = secrets_root
        self._volume = Volume(os.path.realpath(root))
        self._orders: list[Order] = []
        self._staged: list[Staged] = []
        self._change = Change()
        self._listing = Listing(self._volume.root, self._progress.advance)
        self._present = PresentFiles(self._volume.root, self._progress.advance)

    def serve(self) -> None:
        requests: dict[str, Callable[..., Message]] = {
            request.__name__: request
            for request in (
                self.enter,
                self.retire,
                self.is_prefix,
                self.open,
                self.stage,
                self.plan,
                self.commit,
                self.scan,
                self.read,
                self.names,
                self.resolve,
                self.remove,
            )
        }
        while True:
            request = self._link.receive()
            try:
                reply: Message = {"result": requests[request.pop("request")](**request)}
            except (Problem, OSError) as error:
                self._link.close_lanes()
                reply = self._failure(error)
            except LaneCut:
                self._link.close_lanes()
                reply = {"cut": True}
            self._progress.begin("")
            self._link.send(reply)

    def _failure(self, error: Problem | OSError) -> Message:
        if isinstance(error, NoRoom) or getattr(error, "errno", None) in _FULL:
            self._volume.drop_work()
        if isinstance(error, Problem):
            return {"error": str(error)}
        if error.errno in _FULL:
            return {"error": f"the volume is full ({error.strerror}). Make room on it, or raise the claim's size."}
        path = os.path.relpath(error.filename, self._volume.root) if isinstance(error.filename, str) else "."
        if isinstance(error, PermissionError):
            return self._denial(path)
        return {"error": f"{error.strerror or error} at {path!r}. Check the volume."}

    def _denial(self, path: str) -> Message:
        """Names who owns what is in the way: the path, or the nearest folder above it that can be seen."""
        root = self._volume.root
        root_is_closed = bool(self._orders) and not os.access(root, os.W_OK)
        location = root if root_is_closed else os.path.normpath(self._volume.path(path))
        while location != root and not os.path.lexists(location):
            location = os.path.dirname(location)
        owner = os.lstat(location).st_uid
        what = "the claim's root" if location == root else repr(os.path.relpath(location, root))
        return {
            "error": f"permission denied: the loader runs as user {os.getuid()}, and {what} belongs to user {owner}.",
            "denied": {"owner": owner, "is_root_folder": location == root},
        }

    def enter(self) -> Message:
        self._progress.begin("waiting for another task that is using the claim")
        _lock(os.path.join(self._scratch, "lock"))
        return {"retired": os.path.exists(self._retired)}

    def retire(self) -> Message:
        """Turn away whoever waits for the lock: this pod is about to be deleted."""
        with open(self._retired, "w", encoding="ascii"):
            return {}

    def is_prefix(self, order: dict[str, Any]) -> Message:
        """Whether a URL that was taken for one object is to be loaded as a prefix. What is loaded stays where it is."""
        asked = Order(**order)
        if any(map(asked.continues, self._volume.records())):
            return {"is_prefix": False}
        secret = read_secret(self._secrets_root, asked.secret)
        return {"is_prefix": BucketSource(asked, secret, self._progress, self._scratch).is_prefix}

    def open(self, orders: list[dict[str, Any]]) -> Message:
        self._orders = [Order(**order) for order in orders]
        os.makedirs(self._volume.path(STATE_FOLDER), exist_ok=True)
        # The pod's name is the lock. This one covers a deleted pod whose process has not ended yet.
        self._progress.begin("waiting for an earlier loader to end")
        try:
            _lock(self._volume.path(f"{STATE_FOLDER}/lock"))
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                raise
        with self._link.uninterrupted:
            self._volume.recover()
        self._volume.drop_work(keep=[order.key for order in self._orders])
        return {"receipt": dump_receipt(self._volume.records())}

    def stage(self, index: int, verify: bool) -> Message:
        order = self._orders[index]
        record = next((record for record in self._volume.records() if record.key == order.key), None)
        damaged: list[str] = []
        warnings: list[str] = []
        if record and verify:
            self._progress.begin(f"verifying {order.origin}", record.size)
            damaged = list(differing(self._volume.root, self._volume.manifest(record), self._progress.advance))
        if not record or damaged or order.refresh != "never":
            if order.kind == "hf" and order.refresh == "never":
                order = replace(order, revision=_loaded_commit(order, self._volume.records()) or order.revision)
            stager = Stager(order, self._volume, self._link, self._present, self._scratch, self._secrets_root)
            if staged := stager.stage(record if order.refresh == "changed" and not damaged else None, verify):
                if record and order.refresh == "never":
                    _require_same(staged, record)
                self._staged.append(staged)
            warnings = stager.warnings
        return {"damaged": damaged[:20], "warnings": warnings}

    def plan(self, force: bool = False, verify: bool = False) -> Message:
        self._progress.begin("comparing with the claim")
        for source in self._staged:
            self._present.confirm(source)
        self._change = plan_change(self._volume, self._orders, self._staged, self._progress.advance, force, verify)
        return {
            "written": [source.order.key for source in self._change.incoming],
            "receipt": dump_receipt(self._change.records),
            "warnings": self._change.warnings,
        }

    def commit(self, busy_folders: list[str]) -> Message:
        if blocked := [folder for folder in busy_folders if self._change.alters(folder)]:
            return {"blocked": blocked}
        self._progress.begin("putting the data in place")
        if self._change.incoming or set(self._change.records) != set(self._volume.records()):
            with self._link.uninterrupted:
                apply_change(self._volume, self._change)
        self._volume.tidy()
        self._present.save(self._change.records)
        return {"blocked": []}

    def scan(self, path: str) -> Message:
        self._listing = listing = Listing(self._volume.root, self._progress.advance)
        place = listing.resolve(path)
        if place is None:
            raise Problem("it is a link to somewhere outside the claim.")
        self._progress.begin(f"reading {path or 'the claim'}")
        try:
            os.stat(self._volume.path(place))
        except (FileNotFoundError, NotADirectoryError):
            nearest = self._nearest_listing(os.path.normpath(self._volume.path(place)))
            raise Problem(f"there is no such file or folder. {nearest}") from None
        listing.add(place)
        return {"manifest": listing.manifest, "warnings": listing.warnings}

    def read(self, paths: list[str], lanes: list[str]) -> Message:
        manifest = self._listing.manifest
        files = ((self._listing.location(path), manifest[path].size) for path in paths)
        self._progress.begin("fetching", sum(manifest[path].size for path in paths))
        self._link.send_data((piece for file, size in files for piece in read_exactly(file, size)), lanes)
        return {}

    def names(self, folder: str) -> Message:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return {"names": os.listdir(self._volume.path(folder))}
        return {"names": []}

    def resolve(self, paths: list[str]) -> Message:
        """Where each leads through links; None for outside the claim."""
        return {"paths": [self._listing.resolve(path) for path in paths]}

    def remove(self, path: str) -> Message:
        self._progress.begin(f"deleting {path}")
        remove_folder(self._volume.root, path, self._progress.advance)
        return {}

    def _nearest_listing(self, location: str) -> str:
        while not os.path.isdir(location):
            location = os.path.dirname(location)
        names = sorted(set(os.listdir(location)) - {STATE_FOLDER})
        where = (
            "The claim's root" if location == self._volume.root else repr(os.path.relpath(location, self._volume.root))
        )
        listing = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
        return f"{where} holds {listing or 'nothing'}. The path is relative to the claim's root, not to a mount path."


def main(scratch: str, root: str, secrets_root: str) -> None:
    os.umask(0)  # trainers, and later loaders, may run as any other user
    with contextlib.suppress(OSError):
        os.setpgid(0, 0)
    link = Link(sys.stdin.buffer, sys.stdout.buffer, os.path.join(scratch, "heartbeat"))
    Loader(link, scratch, root, secrets_root).serve()
