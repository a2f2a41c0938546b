# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reading files and running programs on a GPU host. Private. Runs on the host's Python, 3.9 or later."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

SEARCH_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class CommandOutput(NamedTuple):
    ok: bool
    stdout: str
    stderr: str

    @property
    def tail(self) -> str:
        return "\n".join((self.stderr.strip() or self.stdout.strip()).splitlines()[-5:])


def find_program(name: str) -> str | None:
    return shutil.which(name, path=f"{os.environ.get('PATH', '')}:{SEARCH_PATH}")


def run(name: str, *arguments: str, timeout: float = 120) -> CommandOutput:
    program = find_program(name)
    if program is None:
        return CommandOutput(False, "", f"{name} is not installed")
    try:
        done = subprocess.run(
            [program, *arguments],
            cwd="/",  # as for a service: containerd 1.6 resolves relative import patterns from here
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, "LC_ALL": "C"},
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return CommandOutput(False, "", f"{name} gave no answer in {timeout:g} seconds")
    return CommandOutput(done.returncode == 0, done.stdout, done.stderr)


def read(path: str | Path) -> str:
    """A file's text, or nothing if it cannot be read."""
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError:
        return ""


def command_line(program: str) -> list[str] | None:
    """The command line of a running program, outside any container."""
    own_pid_space = _pid_depth(Path("/proc/self"))
    for process in Path("/proc").glob("[0-9]*"):
        if read(process / "comm") == program and _pid_depth(process) == own_pid_space:
            return read(process / "cmdline").split("\0")
    return None


def _pid_depth(process: Path) -> int:
    return sum(len(line.split()) for line in read(process / "status").splitlines() if line.startswith("NSpid:"))


def flag(arguments: list[str], *names: str) -> str:
    """The last value given to a flag, as `--name=value` or `--name value`."""
    found = ""
    for index, argument in enumerate(arguments):
        name, equals, value = argument.partition("=")
        if name in names:
            found = value if equals else "".join(arguments[index + 1 : index + 2])
    return found
