# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The only code in a loader pod's specification: it idles, starts the program on stdin, or serves as a lane."""

from __future__ import annotations

import importlib
import os
import signal
import socket
import sys
import tempfile
import time

SCRATCH = "/tmp"
IDLE_SECONDS = 120
READY = b"ready"


def idle() -> None:
    """End once nobody has used the pod for a while, so that a killed playbook does not hold the volume for ever."""
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
    heartbeat = os.path.join(SCRATCH, "heartbeat")
    with open(heartbeat, "a", encoding="ascii"):
        pass
    while time.time() - os.stat(heartbeat).st_mtime < IDLE_SECONDS:
        time.sleep(1)


def run(size: int, arguments: list[str]) -> None:
    with tempfile.NamedTemporaryFile(dir=SCRATCH, suffix=".zip") as program:
        program.write(sys.stdin.buffer.read(size))
        program.flush()
        sys.path.insert(0, program.name)
        importlib.import_module("loader.server").main(SCRATCH, *arguments)


def lane(address: str) -> None:
    """Lend this process's stdin and stdout to the loader, for as long as it stays connected."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        try:
            listener.listen()
            listener.settimeout(IDLE_SECONDS * 2)
            os.write(1, READY)
            loader = listener.accept()[0]
        finally:
            os.unlink(address)
    socket.send_fds(loader, [b"."], [0, 1])
    loader.recv(1)


if __name__ == "__main__":
    if sys.argv[1] == "idle":
        idle()
    elif sys.argv[1] == "lane":
        lane(sys.argv[2])
    else:
        run(int(sys.argv[1]), sys.argv[2:])
