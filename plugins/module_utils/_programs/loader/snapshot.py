# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fills a folder with the chosen files of one commit on the Hub, each checked against its hash."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterable
from fnmatch import fnmatchcase

from .blob import Blob
from .hub import UNREACHABLE, Hub, HubFile
from .problem import Problem, require_room
from .progress import Progress
from .receipt import Order
from .transfer import retrying
from .tree import FILE, MAX_FILES, Entry, Manifest, clean_path, describe_file, parents, read_pieces
from .volume import remove

_NAMES_SHOWN = 12


def choose(listed: Iterable[HubFile], order: Order) -> list[HubFile]:
    """As in huggingface_hub, `*` also matches a slash, and `exclude` beats `include`."""
    chosen: dict[str, HubFile] = {}
    idle = set(order.include)
    names: list[str] = []
    for file in listed:
        if len(names) <= _NAMES_SHOWN:
            names.append(file.path)
        matching = {pattern for pattern in order.include if fnmatchcase(file.path, pattern)}
        idle -= matching
        if (matching or not order.include) and not any(fnmatchcase(file.path, pattern) for pattern in order.exclude):
            chosen[clean_path(file.path)] = file
        if len(chosen) > MAX_FILES:
            raise Problem(f"it holds more than {MAX_FILES:,} files. Choose fewer with include.")
    if not names:
        raise Problem("the repository has no files at this revision. Check the URL.")
    holds = ", ".join(repr(name[:80]) for name in names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
    if idle:
        patterns = ", ".join(map(repr, sorted(idle)))
        raise Problem(f"no file matches {patterns} in include. Correct or remove that; the repository holds {holds}.")
    if not chosen:
        raise Problem(f"exclude leaves no file to load. Correct it; the repository holds {holds}.")
    for path, file in chosen.items():
        if not path or path != file.path or any(folder in chosen for folder in parents(path)):
            raise Problem(f"its list of files has the impossible path {file.path[:200]!r}. Check the endpoint.")
    return list(chosen.values())


def _hash_of(location: str, entry: Entry, file: HubFile) -> str:
    """The hash that the Hub would list for what is at `location`."""
    if file.is_lfs:
        return entry.value
    digest = hashlib.new("sha1" if len(file.hash) == 40 else "sha256", b"blob %d\0" % entry.size, usedforsecurity=False)
    for piece in read_pieces(location):
        digest.update(piece)
    return digest.hexdigest()


class FolderSnapshot:
    """`target` and `work` outlive a failed run, so that the next fetches only what is missing."""

    def __init__(self, hub: Hub, order: Order, commit: str, target: str, work: str, progress: Progress) -> None:
        self._hub = hub
        self._order = order
        self._commit = commit
        self._target = target
        self._parts = os.path.join(work, "parts")
        self._progress = progress
        self._manifest: Manifest = {}
        self._total = self._done = 0

    def fill(self, loaded: str | None) -> Manifest:
        """Files in the folder `loaded` that have the right hash are taken from there."""
        files = choose(self._hub.files(self._commit), self._order)
        _keep_only(self._target, {file.path for file in files})
        _keep_only(self._parts, {f"{file.hash}/{name}" for file in files for name in ("blob", "blob.version")})
        self._progress.begin(f"comparing {self._order.origin}")
        missing = [file for file in files if not self._reuse(file, loaded)]
        self._total = sum(file.size for file in missing)
        begun = sum(_size(os.path.join(self._parts, file.hash, "blob")) for file in missing)
        require_room(os.path.dirname(self._parts), self._total - begun, "downloading it")
        for file in missing:
            try:
                self._download(file)
            except Problem as problem:
                raise Problem(f"at {file.path!r}, {problem}") from None
        return self._manifest

    def _reuse(self, file: HubFile, loaded: str | None) -> bool:
        location = os.path.join(self._target, file.path)
        os.makedirs(os.path.dirname(location), exist_ok=True)
        if entry := self._checked(location, file):
            self._manifest[file.path] = entry
            return True
        remove(location)
        if loaded and (entry := self._checked(os.path.join(loaded, file.path), file)):
            with contextlib.suppress(OSError):  # another user's file, or a volume without hard links
                os.link(os.path.join(loaded, file.path), location)
                self._manifest[file.path] = entry
        return file.path in self._manifest

    def _checked(self, location: str, file: HubFile) -> Entry | None:
        with contextlib.suppress(OSError):
            found = os.lstat(location)
            if stat.S_ISREG(found.st_mode) and found.st_size == file.size:
                entry = describe_file(location, self._progress.advance)._replace(kind=FILE)
                return entry if _hash_of(location, entry, file) == file.hash else None
        return None

    def _download(self, file: HubFile) -> None:
        folder = os.path.join(self._parts, file.hash)
        os.makedirs(folder, exist_ok=True)
        blob = Blob(folder, "", self._progress.advance)
        resumed = blob.size > 0
        entry, found = self._complete(blob, file)
        if resumed and found != file.hash:
            blob.restart()  # the earlier run's part may be what is wrong
            entry, found = self._complete(blob, file)
        if found != file.hash:
            remove(folder)
            raise Problem(
                f"the hash is wrong: commit {self._commit[:12]} lists {file.hash} ({file.size:,} bytes), and what "
                f"arrived has {found} ({entry.size:,} bytes). Run again; if it stays so, check endpoint and any proxy."
            )
        with contextlib.suppress(PermissionError):  # begun under another user, or a volume without modes
            os.chmod(blob.path, 0o644)
        os.rename(blob.path, os.path.join(self._target, file.path))
        remove(folder)
        self._manifest[file.path] = entry
        self._done += file.size

    def _complete(self, blob: Blob, file: HubFile) -> tuple[Entry, str]:
        def attempt() -> None:
            self._progress.begin(f"downloading {self._order.origin}", self._total, self._done + blob.size)
            if blob.size < file.size:
                self._hub.extend(blob, self._commit, file)

        retrying(attempt, UNREACHABLE, lambda: blob.size)
        blob.append([])  # an empty file takes no request
        entry = blob.finish("")
        return entry, _hash_of(blob.path, entry, file)


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.exists(path) else 0


def _keep_only(root: str, paths: set[str]) -> None:
    for top, _folders, names in os.walk(root, topdown=False):
        for location in (os.path.join(top, name) for name in names):
            if os.path.relpath(location, root) not in paths:
                remove(location)
        if not os.listdir(top):
            os.rmdir(top)
