# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the kernel says of the container, under cgroup v1 and v2."""

import os
from contextlib import suppress

MOUNT, MEMBERSHIP = "/sys/fs/cgroup", "/proc/self/cgroup"


def oom_kills() -> int:
    """How many of its processes have been killed for memory."""
    words = _words("", "memory.events") or _words("memory", "memory.oom_control")
    return int(words[words.index("oom_kill") + 1]) if "oom_kill" in words else 0


def cpu_limit() -> "float | None":
    words = _words("", "cpu.max") or _words("cpu", "cpu.cfs_quota_us") + _words("cpu", "cpu.cfs_period_us")
    return int(words[0]) / int(words[1]) if len(words) == 2 and words[0].isdigit() else None


def _words(controller: str, name: str) -> "list[str]":
    """A container's own group is at the top of the mount, unless it sees the node's whole tree."""
    with suppress(OSError, ValueError), open(MEMBERSHIP) as membership:
        for _number, controllers, path in (line.rstrip("\n").split(":", 2) for line in membership):
            if controller in controllers.split(","):
                top = os.path.join(MOUNT, controller)
                with open(os.path.join(top + path if os.path.isdir(top + path) else top, name)) as file:
                    return file.read().split()
    return []
