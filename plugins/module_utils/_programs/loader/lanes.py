# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The loader's end of the further exec streams that carry a large transfer, a frame on each in turn.

Each stream's process hands its stdin and stdout over (see `loader_boot`), and ends when the loader lets go of them.
"""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import select
import socket
from collections.abc import Callable

from .wire import read_frame

_PIPE_BYTES = 1 << 20
_LOOK_UP_SECONDS = 0.2
_F_SETPIPE_SZ = 1031  # Python names it from 3.10.


class LaneCut(Exception):
    """One of the streams has ended or fallen silent, or the controller has given up on them."""


class _Lane:
    def __init__(self, address: str, patience: float) -> None:
        self._patience = patience
        self._holder = socket.socket(socket.AF_UNIX)
        self._holder.connect(address)
        self._incoming, self._outgoing = socket.recv_fds(self._holder, 1, 2)[1]
        os.set_blocking(self._outgoing, False)

    def read(self, size: int) -> bytes:
        pieces = []
        while size and select.select([self._incoming], [], [], self._patience)[0]:
            if not (piece := os.read(self._incoming, size)):
                break
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)

    def write(self, data: bytes, is_abandoned: Callable[[], bool]) -> None:
        """containerd keeps the pipe of a closed stream open, so a write to it would wait for ever."""
        rest = memoryview(data)
        while rest:
            if is_abandoned():
                raise LaneCut
            if select.select([], [self._outgoing], [], _LOOK_UP_SECONDS)[1]:
                with contextlib.suppress(BlockingIOError):
                    rest = rest[os.write(self._outgoing, rest) :]

    def widen(self) -> None:
        """So that a stream goes on flowing while the others have their turn."""
        for pipe in (self._incoming, self._outgoing):
            with contextlib.suppress(OSError):
                fcntl.fcntl(pipe, _F_SETPIPE_SZ, _PIPE_BYTES)

    def close(self) -> None:
        os.close(self._incoming)
        os.close(self._outgoing)
        self._holder.close()


class Lanes:
    def __init__(self, addresses: list[str], patience: float, is_abandoned: Callable[[], bool]) -> None:
        self._is_abandoned = is_abandoned
        try:
            self._lanes = [_Lane(address, patience) for address in addresses]
        except (OSError, ValueError):
            raise LaneCut from None
        for lane in self._lanes:
            lane.widen()
        self._turns = itertools.cycle(self._lanes)

    def read(self) -> bytes:
        try:
            return read_frame(next(self._turns).read)[1]
        except (OSError, EOFError):
            raise LaneCut from None

    def write(self, frame: bytes) -> None:
        try:
            next(self._turns).write(frame, self._is_abandoned)
        except OSError:
            raise LaneCut from None

    def close(self) -> None:
        while self._lanes:
            self._lanes.pop().close()
