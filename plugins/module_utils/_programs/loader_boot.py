# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The only code in a loader pod's specification: idles as the pod's main process, or starts the program on stdin."""

from __future__ import annotations

import importlib
import os
import signal
import sys
import tempfile
import time

SCRATCH = "/tmp"
IDLE_SECONDS = 120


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


if __name__ == "__main__":
    if sys.argv[1] == "idle":
        idle()
    else:
        run(int(sys.argv[1]), sys.argv[2:])
