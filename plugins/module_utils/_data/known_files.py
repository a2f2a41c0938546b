# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: the checksums of a local source's files, kept for as long as a file's change time proves it untouched."""

from __future__ import annotations

import hashlib
import os
import stat
import time
from contextlib import suppress

from .._programs.loader.change_times import SETTLED_SECONDS, keeps_change_times, state_of
from .._programs.loader.tree import EXECUTABLE, FILE, Entry, digest_of, read_pieces
from .user_cache import CacheFile

FORMAT_VERSION = 1


class KnownFiles:
    """Of one source. With `reread`, nothing that is noted is believed."""

    def __init__(self, source: str, reread: bool = False) -> None:
        self._file = CacheFile("sources", digest_of([source])[:32], FORMAT_VERSION)
        noted = {} if reread else self._file.read().get("files")
        self._noted: dict[str, str] = noted if isinstance(noted, dict) else {}
        self._seen: dict[str, str] = {}
        self._settled_before = time.time_ns() - SETTLED_SECONDS * 10**9

    def describe(self, path: str) -> Entry:
        found = os.stat(path)
        size, checksum = self._read(path, found, "sha256")
        return Entry(EXECUTABLE if found.st_mode & stat.S_IXUSR else FILE, size, checksum)

    def checksum(self, path: str, algorithm: str) -> str:
        return self._read(path, os.stat(path), algorithm)[1]

    def save(self) -> None:
        if self._seen != self._noted:
            with suppress(OSError):
                self._file.write({"files": self._seen})

    def _read(self, path: str, found: os.stat_result, algorithm: str) -> tuple[int, str]:
        state = _state(found, algorithm)
        size, checksum = found.st_size, self._noted.get(state)
        if not isinstance(checksum, str):
            digest, size = hashlib.new(algorithm, usedforsecurity=False), 0
            for piece in read_pieces(path):
                digest.update(piece)
                size += len(piece)
            checksum = digest.hexdigest()
            is_steady = size == found.st_size and _state(os.stat(path), algorithm) == state
            if not (is_steady and found.st_ctime_ns < self._settled_before and keeps_change_times(found.st_dev)):
                return size, checksum
        self._seen[state] = checksum
        return size, checksum


def _state(found: os.stat_result, algorithm: str) -> str:
    return f"{algorithm} {found.st_dev} {state_of(found)}"
