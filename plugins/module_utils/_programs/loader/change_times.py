# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""When a file's change time proves it untouched. The controller and the loader both use this.

A program can put a modification time back, but not the change time, which every write and every such attempt moves.
"""

from __future__ import annotations

import os
from functools import cache

#: A file that changed this lately could change again within the same tick of its file system's clock.
SETTLED_SECONDS = 2
#: These keep no change time, or may make one up from the modification time.
_UNTRUSTED = (
    *("vfat", "exfat", "msdos", "ntfs", "fuse", "cifs", "smb"),
    *("9p", "v9fs", "drvfs", "vboxsf", "virtiofs", "prl_fs"),
)


def state_of(found: os.stat_result) -> str:
    """Tells apart the files of one file system, and the versions of each."""
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


@cache
def keeps_change_times(device: int) -> bool:
    try:
        with open("/proc/self/mountinfo", encoding="utf-8", errors="replace") as mounts:
            own = (line for line in mounts if line.split()[2] == f"{os.major(device)}:{os.minor(device)}")
            return not any(line.partition(" - ")[2].startswith(_UNTRUSTED) for line in own)
    except OSError:  # Not Linux, where only the system's own disk is sure to.
        return device == os.stat("/var").st_dev
