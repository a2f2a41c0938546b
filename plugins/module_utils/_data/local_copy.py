# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: the local end of a fetch, and the note of what was last fetched there."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from .._programs.loader.problem import Problem
from .._programs.loader.tree import (
    FOLDER,
    Advance,
    Entry,
    Manifest,
    ignore_progress,
    is_folder,
    join,
    matches,
    parents,
    parse_manifest,
)
from .user_cache import CacheFile

NOTE_VERSION = 1


@dataclass(frozen=True)
class Note:
    claim_uid: str = ""
    version_key: str = ""
    #: Under the empty path, the manifest of a single file.
    manifest: Manifest | None = None
    #: Whether the folder's inventory says which of these the fetch brought.
    has_inventory: bool = True


def _hash(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


class NoteFile:
    """Kept in the user's cache, so that the copy holds nothing but the claim's files. Losing it costs one pod."""

    def __init__(self, namespace: str, claim: str, dest: str, path: str) -> None:
        self._file = CacheFile("fetched", _hash(namespace, claim, dest, path), NOTE_VERSION)

    def read(self) -> Note:
        with suppress(KeyError, TypeError, AttributeError):
            stored = self._file.read()
            manifest = parse_manifest(stored["manifest"])
            return Note(stored["claim_uid"], stored["version_key"], manifest, stored.get("has_inventory", False))
        return Note()

    def write(self, note: Note) -> None:
        self._file.write(vars(note))


class LocalCopy:
    """`root` is the folder that `manifest` is relative to; for a single file, the folder that it goes in."""

    def __init__(self, dest: str, path: str, manifest: Manifest) -> None:
        self.is_file = "" in manifest
        self.dest = os.path.abspath(dest)
        if self.is_file and (dest.endswith("/") or os.path.isdir(dest)):
            self.dest = os.path.join(self.dest, os.path.basename(path))
        self.root, name = os.path.split(self.dest) if self.is_file else (self.dest, "")
        self.manifest = {name: manifest[""]} if self.is_file else manifest

    def outdated(self, advance: Advance = ignore_progress) -> Manifest:
        return {path: entry for path, entry in self.manifest.items() if not matches(self._at(path), entry, advance)}

    def is_intact(self) -> bool:
        return os.path.isdir(self.root) and not self.outdated()

    def left_over(self, earlier: Iterable[Manifest], advance: Advance = ignore_progress) -> list[str]:
        """What earlier fetches brought that this one lacks, unless it was edited here since."""
        needed = {*self.manifest, *(folder for path in self.manifest for folder in parents(path))}
        gone = {(path, entry) for files in earlier for path, entry in files.items() if path not in self.manifest}
        found = {path for path, entry in gone if self._is_inside(path) and matches(self._at(path), entry, advance)}
        stays = {path: path in needed or os.listdir(self._at(path)) for path in found if is_folder(self._at(path))}
        return sorted(path for path in found if not stays.get(path))

    def strangers(self, known: Collection[str]) -> list[str]:
        """The names at the folder's top, hidden ones aside, that neither the manifest nor these paths begin with."""
        expected = {path.partition("/")[0] for path in (*self.manifest, *known)}
        names = os.listdir(self.root) if os.path.isdir(self.root) else []
        return sorted(name for name in names if name not in expected and not name.startswith("."))

    @contextmanager
    def staging(self) -> Iterator[str]:
        """On the copy's own file system. The name is fixed, so that the next run clears what a killed one left."""
        near = self.root if os.path.isdir(self.root) else os.path.dirname(self.root)
        name = f".kubetrain-fetch-{_hash(self.dest)[:8]}"
        for folder in (self.root, os.path.dirname(self.root)):
            shutil.rmtree(os.path.join(folder, name), ignore_errors=True)
        try:
            yield os.path.join(near, name)
        finally:
            shutil.rmtree(os.path.join(near, name), ignore_errors=True)

    def check_way_is_clear(self, arriving: Manifest, leaving: list[str]) -> None:
        if os.path.lexists(self.root) and not os.path.isdir(self.root):
            raise Problem(f"{self.root} is a file, where a folder is needed. Choose another dest.")
        folders = {folder for path in arriving for folder in parents(path)}
        folders.update(path for path, entry in arriving.items() if entry.kind == FOLDER)
        for path in folders.difference(leaving):
            if os.path.lexists(self._at(path)) and not is_folder(self._at(path)):
                raise Problem(f"{self._at(path)} is a file or link, and a folder on the claim. Move it away.")
        for path in set(arriving) - folders:
            if is_folder(self._at(path)) and not self._is_emptied(path, leaving):
                raise Problem(f"{self._at(path)} is a folder, and a file on the claim. Move it away.")

    def set_aside(self, paths: Iterable[str], folder: str) -> None:
        """Leaves them in place too, by a hard link where that is allowed."""
        for path in paths:
            if self._is_inside(path) and os.path.isfile(self._at(path)):
                os.makedirs(os.path.dirname(copy := os.path.join(folder, path)), exist_ok=True)
                with suppress(OSError):
                    os.link(os.path.realpath(self._at(path)), copy)
                if not os.path.exists(copy):
                    shutil.copy2(self._at(path), copy)

    def remove(self, paths: list[str]) -> None:
        for path in paths:
            (os.rmdir if is_folder(self._at(path)) else os.unlink)(self._at(path))
            with suppress(OSError):
                for folder in reversed(list(parents(path))):
                    if self.manifest.get(folder) != Entry(FOLDER):
                        os.rmdir(self._at(folder))

    def _is_emptied(self, folder: str, leaving: list[str]) -> bool:
        return {join(folder, path) for path in _ends(self._at(folder))} <= set(leaving)

    def _is_inside(self, path: str) -> bool:
        """A folder may have been replaced by a link to somebody's own copy."""
        return all(is_folder(self._at(folder)) for folder in parents(path))

    def _at(self, path: str) -> str:
        return os.path.join(self.root, path)


def _ends(folder: str) -> list[str]:
    """The files, links and empty folders below a folder; for an empty one, itself."""
    places = {name: os.path.join(folder, name) for name in os.listdir(folder)}
    found = [join(name, end) for name, place in places.items() for end in (_ends(place) if is_folder(place) else [""])]
    return found or [""]
