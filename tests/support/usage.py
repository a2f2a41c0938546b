"""Measures a command's time and memory."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass

# A child starts with its parent's peak, so a small process in between does the measuring.
_MEASURER = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


@dataclass(frozen=True)
class Usage:
    seconds: float
    #: The peak resident size of the command's largest process.
    peak_mb: float


def measure(command, env=None):
    started = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-IS", "-c", _MEASURER, *map(str, command)],
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return Usage(time.monotonic() - started, int(done.stdout) * (1 if sys.platform == "darwin" else 1024) / 1e6)
