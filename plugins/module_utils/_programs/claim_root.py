# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs in a loader that was denied access, and says what would open the claim's root to it."""

from __future__ import annotations

import json
import os
import sys

ANSWER_BYTES = 100


def describe(root: str) -> dict[str, int | None]:
    found = os.stat(root)
    gives_more = found.st_mode >> 3 & ~found.st_mode & 0o7
    is_member = found.st_gid in (os.getgid(), *os.getgroups())
    return {
        "group": found.st_gid if gives_more and not is_member else None,
        "is_empty": os.access(root, os.R_OK) and set(os.listdir(root)) <= {"lost+found"},
    }


if __name__ == "__main__":
    sys.stdout.write(json.dumps(describe(sys.argv[1])).ljust(ANSWER_BYTES))
