# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Brings one source into the loader's work folder, whole and checked, without touching the claim's data."""

from __future__ import annotations

import contextlib
import json
import os

from .archive import unpack
from .blob import Blob
from .bucket import BucketSource
from .change import Staged
from .credentials import read_secret
from .hub import Hub
from .link import Link
from .present import PresentFiles
from .problem import Problem, require_room
from .receipt import Order, SourceRecord, validator_of
from .snapshot import FolderSnapshot
from .tree import (
    EXECUTABLE,
    Manifest,
    TreeWriter,
    describe_file,
    differing,
    join,
    parse_manifest,
    scan,
    total_size,
)
from .volume import Volume, remove
from .web import WebSource

_WRONG_CHECKSUM = "Correct the checksum if the data has really changed."
_CHANGED_IN_TRANSIT = "It changed while it was being sent; run again."


class Stager:
    def __init__(
        self, order: Order, volume: Volume, link: Link, present: PresentFiles, scratch: str, secrets_root: str
    ) -> None:
        self._order = order
        self._volume = volume
        self._link = link
        self._present = present
        self._progress = link.progress
        self._scratch = scratch
        self._secrets_root = secrets_root
        self._work = volume.work_folder(order.key)
        self._tree = os.path.join(self._work, "tree")
        self._target = os.path.join(self._tree, order.dest).rstrip("/")
        self._finished = os.path.join(self._work, "finished.json")
        self.warnings: list[str] = []

    def stage(self, unless_same_as: SourceRecord | None, verify: bool) -> Staged | None:
        """None if the server still has the version that the record was made from."""
        order = self._order
        if order.kind == "hf":
            return self._from_hub(unless_same_as)
        if earlier := self._from_earlier_run():
            return earlier
        remove(self._tree)
        os.makedirs(os.path.dirname(self._target), exist_ok=True)
        if order.kind == "folder":
            return self._receive_folder(verify)
        version = ""
        if order.kind == "file":
            manifest = self._receive_file()
        else:
            source = self._remote_source()
            known = unless_same_as.validator if unless_same_as else ""
            if known and known == validator_of(source.current_version()):
                return None
            manifest, version = self._from_web(source) if isinstance(source, WebSource) else self._from_bucket(source)
        manifest = {join(order.dest, path): entry for path, entry in manifest.items()}
        if order.checksum and not self.warnings:  # a run that took it as finished would not warn
            with open(self._finished, "w", encoding="ascii") as file:
                file.write(json.dumps(manifest))
        return Staged(order, self._tree, manifest, validator_of(version))

    def _from_earlier_run(self) -> Staged | None:
        """A run that failed on a later source leaves this one ready. Only a checksum says that it is still current."""
        with contextlib.suppress(OSError, ValueError), open(self._finished, encoding="ascii") as file:
            manifest = parse_manifest(json.load(file))
            self._progress.begin(f"checking {self._order.origin}", total_size(manifest))
            if os.path.isdir(self._tree) and not any(differing(self._tree, manifest, self._progress.advance)):
                return Staged(self._order, self._tree, manifest)
        remove(self._finished)
        return None

    def _from_hub(self, unless_same_as: SourceRecord | None) -> Staged | None:
        order = self._order
        hub = Hub(order, read_secret(self._secrets_root, order.secret), self._progress)
        commit = hub.pin()
        if unless_same_as and unless_same_as.commit == commit:
            return None
        loaded = None if order.refresh == "always" else self._volume.path(order.dest)
        manifest = FolderSnapshot(hub, order, commit, self._target, self._work, self._progress).fill(loaded)
        manifest = {join(order.dest, path): entry for path, entry in manifest.items()}
        return Staged(order, self._tree, manifest, commit=commit)

    def _remote_source(self) -> WebSource | BucketSource:
        secret = read_secret(self._secrets_root, self._order.secret)
        if self._order.kind == "http":
            return WebSource(self._order, secret, self._progress)
        return BucketSource(self._order, secret, self._progress, self._scratch)

    def _blob(self, step: str) -> Blob:
        self._progress.begin(f"{step} {self._order.origin}", self._order.size)
        return Blob(self._work, self._order.checksum, self._progress.advance)

    def _from_web(self, source: WebSource) -> tuple[Manifest, str]:
        blob = self._blob("downloading")
        resumed = blob.size > 0
        version = source.download(blob)
        if resumed and self._order.checksum and blob.checksum != self._order.checksum:
            blob.restart()  # the earlier run's part may be what is wrong
            version = source.download(blob)
        return self._place(blob, _WRONG_CHECKSUM), version

    def _from_bucket(self, source: BucketSource) -> tuple[Manifest, str]:
        if source.is_prefix:
            objects = source.download(os.path.join(self._work, "objects"))
            self._progress.begin(f"checking {self._order.origin}")
            manifest = scan(objects, lambda path: describe_file(path, self._progress.advance))
            source.require_all(manifest)
            os.rename(objects, self._target)
        else:
            blob = self._blob("checking")
            blob.restart()
            source.download(blob.path)
            self._progress.begin(f"checking {self._order.origin}")
            blob.reread()
            manifest = self._place(blob, _WRONG_CHECKSUM)
        return manifest, source.current_version()

    def _receive_file(self) -> Manifest:
        blob = self._blob("uploading")
        if blob.size > self._order.size:  # a wrong download under the same checksum
            blob.restart()
        missing = self._order.size - blob.size
        require_room(self._work, missing, "uploading it")
        self._link.send({"send_from": blob.size})
        blob.append(self._link.data().take(missing))
        return self._place(blob, _CHANGED_IN_TRANSIT)

    def _receive_folder(self, verify: bool) -> Staged:
        dest = self._order.dest
        self._link.send({"send_manifest": True})
        manifest = parse_manifest(self._link.receive()["manifest"])
        writer = TreeWriter(self._target, self._progress.advance)
        self._progress.begin(f"comparing {self._order.origin}")
        present = self._present.among(self._order, manifest, reread=verify)
        missing = {path: entry for path, entry in manifest.items() if path not in present}
        require_room(self._work, total_size(missing), "uploading it")
        self._progress.begin(f"uploading {self._order.origin}", total_size(missing))
        self._link.send({"send_files": [path for path, entry in missing.items() if entry.is_file]})
        data = self._link.data()
        for path, entry in missing.items():
            if not writer.add_described(path, entry, data.take):
                raise Problem(f"checksum mismatch in {path!r}. {_CHANGED_IN_TRANSIT}")
        self._present.add_arrived(self._order, self._target, missing)
        placed = {join(dest, path): entry for path, entry in manifest.items()}
        return Staged(self._order, self._tree, placed, in_place=frozenset(join(dest, path) for path in present))

    def _place(self, blob: Blob, advice: str) -> Manifest:
        entry = blob.finish(advice)
        if not self._order.extract:
            with contextlib.suppress(PermissionError):  # begun under another user, or a volume without modes
                os.chmod(blob.path, 0o755 if self._order.executable else 0o644)
            os.rename(blob.path, self._target)
            return {"": entry._replace(kind=EXECUTABLE) if self._order.executable else entry}
        self._progress.begin(f"unpacking {self._order.origin}")
        writer = TreeWriter(self._target, self._progress.advance)
        try:
            warnings = unpack(blob.path, self._order.name, writer, self._order.name_encoding)
        except Problem:
            remove(self._work)
            raise
        self.warnings += [f"In {self._order.origin}, {warning}" for warning in warnings]
        remove(blob.path)
        return writer.finish()
