# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One file on its way to the volume: hashed as it grows, and continued after an interruption."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterable

from .problem import Problem
from .tree import FILE, Advance, Entry, Piece, read_pieces
from .volume import remove

_WRITE_BACK_BYTES = 32 << 20


class Blob:
    def __init__(self, folder: str, checksum: str, advance: Advance) -> None:
        self.folder = folder
        self.path = os.path.join(folder, "blob")
        self._version_path = os.path.join(folder, "blob.version")
        self._checksum = checksum
        self._algorithm = checksum.partition(":")[0] or "sha256"
        self._advance = advance
        self.reread()

    def reread(self) -> None:
        self.size = 0
        self._hashes = {name: hashlib.new(name, usedforsecurity=False) for name in {"sha256", self._algorithm}}
        if os.path.exists(self.path):
            for piece in read_pieces(self.path):
                self._count(piece)

    @property
    def version(self) -> str:
        """The server's mark for the content that the bytes so far belong to."""
        try:
            with open(self._version_path, encoding="utf-8") as file:
                return file.read()
        except FileNotFoundError:
            return ""

    def restart(self, version: str = "") -> None:
        remove(self.path)
        with open(self._version_path, "w", encoding="utf-8") as file:
            file.write(version)
        self.reread()

    def append(self, pieces: Iterable[Piece]) -> None:
        with open(self.path, "ab") as file:
            unsent = self.size
            for piece in pieces:
                file.write(piece)
                self._count(piece)
                if self.size - unsent >= _WRITE_BACK_BYTES:
                    # Linux starts writing these pages out, so the flush at the end has little left to wait for.
                    with contextlib.suppress(OSError, AttributeError):
                        os.posix_fadvise(file.fileno(), unsent, self.size - unsent, os.POSIX_FADV_DONTNEED)
                    unsent = self.size

    @property
    def checksum(self) -> str:
        return f"{self._algorithm}:{self._hashes[self._algorithm].hexdigest()}"

    def finish(self, advice: str) -> Entry:
        if self._checksum and self.checksum != self._checksum:
            found, size = self.checksum, self.size
            self.restart()
            raise Problem(f"checksum mismatch: expected {self._checksum}, got {found} ({size:,} bytes). {advice}")
        return Entry(FILE, self.size, self._hashes["sha256"].hexdigest())

    def _count(self, piece: Piece) -> None:
        for digest in self._hashes.values():
            digest.update(piece)
        self.size += len(piece)
        self._advance(len(piece))
