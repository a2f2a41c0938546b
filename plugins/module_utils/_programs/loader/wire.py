# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Framing between the controller and the loader. Both ends come from one release, so it needs no version."""

from __future__ import annotations

import json
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any

CHUNK = 1 << 20
#: A LANES frame says that the upload which is due comes on further streams.
MESSAGE, DATA, PING, LANES = b"M", b"D", b"P", b"L"
HEADER = struct.Struct("!cI")

Message = dict[str, Any]


def frame(kind: bytes, payload: bytes = b"") -> bytes:
    return HEADER.pack(kind, len(payload)) + payload


def message_frame(message: Message, kind: bytes = MESSAGE) -> bytes:
    return frame(kind, json.dumps(message, separators=(",", ":")).encode())


def read_frame(read: Callable[[int], bytes]) -> tuple[bytes, bytes]:
    header = read(HEADER.size)
    if len(header) < HEADER.size:
        raise EOFError
    kind, size = HEADER.unpack(header)
    payload = read(size)
    if len(payload) < size:
        raise EOFError
    return kind, payload


def data_frames(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Gather small files into large frames: each frame costs a trip through the API server and the kubelet."""
    batch: list[bytes] = []
    size = 0
    for piece in pieces:
        batch.append(piece)
        size += len(piece)
        if size >= CHUNK:
            yield b"".join([HEADER.pack(DATA, size), *batch])
            batch, size = [], 0
    if size:
        yield b"".join([HEADER.pack(DATA, size), *batch])


class DataReader:
    """Cuts a run of data frames back into files of known sizes."""

    def __init__(self, next_payload: Callable[[], bytes]) -> None:
        self._next_payload = next_payload
        self._rest = memoryview(b"")

    def take(self, size: int) -> Iterator[memoryview]:
        while size:
            if not self._rest:
                self._rest = memoryview(self._next_payload())
            piece, self._rest = self._rest[:size], self._rest[size:]
            size -= len(piece)
            yield piece
