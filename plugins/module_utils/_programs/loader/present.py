# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which files of a folder are on the claim already. Those whose change time proves them untouched are not read."""

from __future__ import annotations

import contextlib
import json
import os
import stat
import tempfile
from collections import ChainMap
from collections.abc import Iterable, Mapping

from .change import Staged
from .change_times import SETTLED_SECONDS, keeps_change_times, state_of
from .problem import Problem
from .receipt import Order, SourceRecord
from .tree import EXECUTABLE, STATE_FOLDER, Advance, Entry, Manifest, digest_of, is_folder, join, matches
from .volume import remove

FORMAT_VERSION = 1


class PresentFiles:
    """Keeps a note of checksums for each source. Losing one only costs time."""

    def __init__(self, root: str, advance: Advance) -> None:
        self._root, self._advance = root, advance
        self._notes = os.path.join(root, STATE_FOLDER, "checksums")
        #: Checksums by state, for each note. The unproven are good enough for this load, but not for a later one.
        self._proven: dict[str, dict[str, str]] = {}
        self._unproven: dict[str, str] = {}
        self._real_folders = {"": True}

    def among(self, order: Order, manifest: Manifest, reread: bool) -> set[str]:
        """The files that are under the dest as the manifest describes them, with no link on the way."""
        note = self._note_path(order)
        noted = {} if reread else self._read_note(note)
        proven, settled_before, present = self._proven.setdefault(note, {}), self._settled_before(), set()
        for path, entry in manifest.items():
            if found := self._status_if_matching(join(order.dest, path), entry, noted):
                present.add(path)
                (proven if _proves(found, settled_before) else self._unproven)[state_of(found)] = entry.value
        return present

    def add_arrived(self, order: Order, folder: str, manifest: Manifest) -> None:
        """Files that were checked as they were written. A change time lasts if only a folder above is renamed."""
        proven, settled_before = self._proven[self._note_path(order)], self._settled_before()
        for path, entry in manifest.items():
            if entry.is_file and _proves(found := os.lstat(f"{folder}/{path}"), settled_before):
                proven[state_of(found)] = entry.value

    def confirm(self, source: Staged) -> None:
        """A job can write to the claim while the other files arrive."""
        known = ChainMap(self._unproven, self._proven.get(self._note_path(source.order), {}))
        self._real_folders = {"": True}
        for place in source.in_place:
            if not self._status_if_matching(place, source.manifest[place], known):
                raise Problem(
                    f"something changed {place!r} on the claim during the load. Let that finish, and run again."
                )

    def save(self, records: Iterable[SourceRecord]) -> None:
        """Keeps the notes of these sources alone."""
        wanted = {self._note_path(record) for record in records}
        with contextlib.suppress(OSError):
            for path in {os.path.join(self._notes, name) for name in os.listdir(self._notes)} - wanted:
                remove(path)
        for path, proven in self._proven.items():
            with contextlib.suppress(OSError):
                self._write_note(path, proven)

    def _status_if_matching(self, place: str, entry: Entry, known: Mapping[str, str]) -> os.stat_result | None:
        if not (entry.is_file and self._is_real_folder(place.rpartition("/")[0])):
            return None
        location = f"{self._root}/{place}"
        found = _fresh_status(location)
        if not (found and _fits(found, entry)):
            return None
        return found if known.get(state_of(found)) == entry.value or matches(location, entry, self._advance) else None

    def _write_note(self, path: str, proven: dict[str, str]) -> None:
        os.makedirs(self._notes, exist_ok=True)
        remove(path)
        try:
            with open(path, "w", encoding="ascii") as file:
                json.dump({"version": FORMAT_VERSION, "files": proven}, file)
        except OSError:
            remove(path)  # The volume is full.

    def _read_note(self, path: str) -> dict[str, str]:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError), open(path, "rb") as file:
            note = json.load(file)
            return dict(note["files"]) if note["version"] == FORMAT_VERSION else {}
        return {}

    def _note_path(self, source: Order | SourceRecord) -> str:
        return os.path.join(self._notes, f"{digest_of([source.dest, source.origin])[:32]}.json")

    def _settled_before(self) -> int:
        """By the volume's clock, which on a file server is not the node's."""
        with contextlib.suppress(OSError), tempfile.TemporaryFile(dir=os.path.dirname(self._notes)) as probe:
            return os.fstat(probe.fileno()).st_ctime_ns - int(SETTLED_SECONDS * 10**9)
        return 0

    def _is_real_folder(self, place: str) -> bool:
        if place not in self._real_folders:
            above = place.rpartition("/")[0]
            self._real_folders[place] = self._is_real_folder(above) and is_folder(f"{self._root}/{place}")
        return self._real_folders[place]


def _fresh_status(location: str) -> os.stat_result | None:
    """On NFS, only opening a file asks the server; a plain stat can be a minute old."""
    try:
        descriptor = os.open(location, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        return os.fstat(descriptor)
    finally:
        os.close(descriptor)


def _fits(found: os.stat_result, entry: Entry) -> bool:
    return stat.S_ISREG(found.st_mode) and bool(found.st_mode & stat.S_IXUSR) == (entry.kind == EXECUTABLE)


def _proves(found: os.stat_result, settled_before: int) -> bool:
    return found.st_ctime_ns < settled_before and keeps_change_times(found.st_dev)
