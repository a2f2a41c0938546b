# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The loader's own folder on the volume, and the swap that survives being killed at any point.

A swap moves outgoing files aside, writes the next receipt, and moves incoming files in. Until that receipt exists
recovery puts the old files back; after that it finishes the move. Old and new files are never seen together.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import itertools
import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable

from .problem import Problem
from .receipt import SourceRecord, dump_receipt, parse_receipt
from .tree import STATE_FOLDER, Manifest, is_folder, manifest_id, merge, parse_manifest

_FEW_FILES = 200


def remove(path: str) -> None:
    if is_folder(path):
        shutil.rmtree(path)
    else:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)


class Volume:
    def __init__(self, root: str) -> None:
        self.root = root
        self._state = os.path.join(root, STATE_FOLDER)
        self._receipt = os.path.join(self._state, "receipt.json")
        self._next_receipt = os.path.join(self._state, "receipt.next.json")
        self._manifests = os.path.join(self._state, "manifests")
        self._work = os.path.join(self._state, "work")
        self._incoming = os.path.join(self._state, "incoming")
        self._outgoing = os.path.join(self._state, "outgoing")

    def path(self, relative: str) -> str:
        return os.path.join(self.root, relative)

    def work_folder(self, key: str) -> str:
        folder = os.path.join(self._work, key)
        os.makedirs(folder, exist_ok=True)
        return folder

    def drop_work(self, keep: Collection[str] = ()) -> None:
        if os.path.isdir(self._work):
            for name in set(os.listdir(self._work)) - set(keep):
                remove(os.path.join(self._work, name))

    def records(self) -> list[SourceRecord]:
        try:
            with open(self._receipt, encoding="utf-8") as file:
                records = parse_receipt(file.read())[0]
        except (FileNotFoundError, ValueError):
            return []  # files that are already right are adopted again, and others are never overwritten
        return [record for record in records if os.path.exists(self._manifest_path(record.manifest))]

    def manifest(self, record: SourceRecord) -> Manifest:
        path = self._manifest_path(record.manifest)
        try:
            with open(path, encoding="ascii") as file:
                return parse_manifest(json.load(file))
        except (ValueError, TypeError, AttributeError):
            os.unlink(path)
            raise Problem(f"the list of files from {record.origin} was damaged. Run again to load it anew.") from None

    def save_manifest(self, manifest: Manifest) -> str:
        name = manifest_id(manifest)[:32]
        os.makedirs(self._manifests, exist_ok=True)
        self._write(self._manifest_path(name), json.dumps(manifest, separators=(",", ":")))
        return name

    def swap(self, outgoing: Iterable[str], staged: Iterable[str], records: list[SourceRecord]) -> None:
        try:
            for tree in staged:
                merge(tree, self._incoming)
            self._flush()
            for path in outgoing:
                aside = os.path.join(self._outgoing, path)
                os.makedirs(os.path.dirname(aside), exist_ok=True)
                os.rename(self.path(path), aside)
            self._write(self._next_receipt, dump_receipt(records))
        finally:
            self.recover()

    def recover(self) -> None:
        if os.path.exists(self._next_receipt):
            self._move_in(self._incoming)
            if os.path.exists(self._outgoing):
                os.rename(self._outgoing, os.path.join(self.work_folder("replaced"), os.urandom(8).hex()))
            os.replace(self._next_receipt, self._receipt)
        else:
            self._move_in(self._outgoing)
            remove(self._incoming)

    def tidy(self) -> None:
        self.drop_work()
        used = {self._manifest_path(record.manifest) for record in self.records()}
        if os.path.isdir(self._manifests):
            for path in {os.path.join(self._manifests, name) for name in os.listdir(self._manifests)} - used:
                remove(path)

    def _move_in(self, tree: str) -> None:
        if os.path.isdir(tree):
            merge(tree, self.root)

    def _manifest_path(self, name: str) -> str:
        return os.path.join(self._manifests, f"{name}.json")

    def _write(self, path: str, text: str) -> None:
        temporary = os.path.join(self._state, "writing")
        remove(temporary)
        with open(temporary, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)

    def _flush(self) -> None:
        """The receipt must not outlive the data in a power cut.

        For many files one syncfs is far cheaper than an fsync each, but it also waits for others who share the disk.
        """
        paths = (os.path.join(top, name) for top, _folders, names in os.walk(self._incoming) for name in [*names, ""])
        first = list(itertools.islice(paths, _FEW_FILES + 1))
        if len(first) > _FEW_FILES:
            _sync(self._state, _syncfs)
        else:
            for path in itertools.filterfalse(os.path.islink, first):
                _sync(path, os.fsync)


def _sync(path: str, call: Callable[[int], None]) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        call(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):  # not every file system can
            raise
    finally:
        os.close(descriptor)


def _syncfs(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
