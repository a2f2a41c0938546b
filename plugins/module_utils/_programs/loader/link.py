# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The loader's end of the exec stream. It reports progress, and ends the loader when the controller is gone."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from typing import IO

from .lanes import LaneCut, Lanes
from .progress import Progress
from .wire import DATA, LANES, MESSAGE, PING, DataReader, Message, data_frames, message_frame, read_frame

SILENCE_SECONDS = 90
#: A controller that waits on a lane sends no ping. This outlasts its own patience, after which it takes fewer lanes.
SILENCE_SECONDS_WITH_LANES = 180


class Link:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes], heartbeat_path: str) -> None:
        self.progress = Progress()
        self.uninterrupted = threading.Lock()  # while held, a lost controller does not end the loader
        self._incoming = incoming
        self._outgoing = outgoing
        self._heartbeat_path = heartbeat_path
        self._frames: queue.Queue[tuple[bytes, bytes]] = queue.Queue(maxsize=8)
        self._writing = threading.Lock()
        self._last_heard = time.monotonic()
        self._lanes: Lanes | None = None
        self._receives_on_lanes = False
        for job in (self._listen, self._report, self._watch):
            threading.Thread(target=job, daemon=True).start()

    def send(self, message: Message) -> None:
        self._write(message_frame(message))

    def send_data(self, pieces: Iterable[bytes], lanes: list[str]) -> None:
        """Lanes stay open until the next request: a stream that ends can lose what is still on its way."""
        write = self._open_lanes(lanes).write if lanes else self._write
        for data in data_frames(pieces):
            write(data)
            self.progress.advance(len(data))

    def receive(self) -> Message:
        while True:
            kind, payload = self._frames.get()
            if kind == MESSAGE:  # data here is the rest of an upload that was refused
                self.close_lanes()
                return dict(json.loads(payload))
            if kind == LANES:
                with contextlib.suppress(LaneCut):
                    self._open_lanes(json.loads(payload)["addresses"]).close()

    def data(self) -> DataReader:
        return DataReader(self._payloads().__next__)

    def close_lanes(self) -> None:
        if self._lanes:
            self._lanes.close()
        self._last_heard = time.monotonic()
        self._lanes, self._receives_on_lanes = None, False

    def _open_lanes(self, addresses: list[str]) -> Lanes:
        self._lanes = Lanes(addresses, SILENCE_SECONDS, is_abandoned=lambda: not self._frames.empty())
        return self._lanes

    def _payloads(self) -> Iterator[bytes]:
        while True:
            kind, payload = self._frames.get()
            if kind == LANES:
                yield from self._from_lanes(**json.loads(payload))
            elif kind == DATA:
                yield payload
            else:
                self._quit()  # the controller gave up on the upload

    def _from_lanes(self, addresses: list[str], size: int) -> Iterator[bytes]:
        lanes, self._receives_on_lanes = self._open_lanes(addresses), True
        while size > 0:
            payload = lanes.read()
            size -= len(payload)
            if size <= 0:
                self.close_lanes()
            yield payload

    def _write(self, data: bytes) -> None:
        try:
            with self._writing:
                self._outgoing.write(data)
                self._outgoing.flush()
        except OSError:
            self._quit()

    def _listen(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                kind, payload = read_frame(self._incoming.read)
                self._last_heard = time.monotonic()
                if kind != PING:
                    self._frames.put((kind, payload))
        self._quit()

    def _report(self) -> None:
        while True:
            time.sleep(1)
            self.send({"progress": str(self.progress)})

    def _has_controller(self) -> bool:
        if self._frames.full() or self._receives_on_lanes:  # A controller that waits for room to write sends no ping.
            return True
        patience = SILENCE_SECONDS_WITH_LANES if self._lanes else SILENCE_SECONDS
        return time.monotonic() - self._last_heard < patience

    def _watch(self) -> None:
        while self._has_controller():
            with contextlib.suppress(OSError):
                os.utime(self._heartbeat_path)
            time.sleep(1)
        self._quit()

    def _quit(self) -> None:
        with self.uninterrupted:
            if os.getpgrp() == os.getpid():
                os.killpg(0, signal.SIGKILL)  # rclone too
            os._exit(1)
