"""A set of private namespaces with no route out, seen from outside. Ending its first process ends all that is in it."""

from __future__ import annotations

import fcntl
import os
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .. import paths
from ..shell import ClusterError, tail, wait_until
from . import cgroups

UNSHARE = ("unshare", "--pid", "--mount", "--mount-proc", "--net", "--uts", "--ipc", "--fork", "--kill-child")
_HOPELESS_ENDINGS = 3
_SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
# The services are Go programs. Fewer collections of their garbage, and fewer threads that look for work, leave more of
# the processors to the tests.
_GO = {"GOGC": "300", "GOMAXPROCS": str(max((os.cpu_count() or 1) // 2, 1))}


@dataclass(frozen=True)
class Box:
    folder: Path

    @property
    def ready_file(self) -> Path:
        return self.folder / "box-ready"

    @property
    def _pid_file(self) -> Path:
        """Locked for as long as the box lives, so a process ID read from it is never a stale one."""
        return self.folder / "unshare.pid"

    def start(self, module: str, *arguments: str | Path) -> None:
        """Run a module as the first process, which finds the machine's network on its standard input."""
        log_file = self.folder / "log" / "box.log"
        with (
            self._pid_file.open("w") as pid_file,
            Path("/proc/self/ns/net").open("rb") as host_network,
            log_file.open("w") as log,
        ):
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            process = subprocess.Popen(
                [*UNSHARE, sys.executable, "-m", f"tools.cluster.{module}", *arguments],
                cwd=paths.CHECKOUT,
                env={"PATH": f"{_SYSTEM_PATH}:{os.environ['PATH']}", "KUBETRAIN_CACHE": str(paths.CACHE), **_GO},
                stdin=host_network,
                stdout=log,
                stderr=log,
                pass_fds=(pid_file.fileno(),),
                start_new_session=True,
            )
            pid_file.write(str(process.pid))
        wait_until("the namespaces", lambda: process.poll() is not None or self.ready_file.exists())
        if process.poll() is not None:
            raise ClusterError(f"The private namespaces could not be set up:\n{tail(log_file)}")

    def is_running(self) -> bool:
        return bool(self._first_processes())

    def stop(self) -> None:
        _kill(self._first_processes())
        wait_until("the namespaces to end", lambda: not self._is_locked())
        cgroups.remove(self.folder)

    def entering(self) -> list[str]:
        """What to put before a command to run it inside."""
        first = self._first_processes()
        if not first:
            raise ClusterError("The test cluster has stopped. Start it with `make cluster`.")
        return ["nsenter", f"--target={first[0]}", "--pid", "--mount", "--net", "--uts", "--ipc", "--wd=."]

    def end_service(self, program: str) -> None:
        """Kill a service. The first process starts it again."""
        services = [pid for first in self._first_processes() for pid in _children(first)]
        victims = [pid for pid in services if f"Name:\t{program}\n" in _status(pid)]
        _kill(victims)
        wait_until(f"{program} to end", lambda: not any(map(_status, victims)))

    def failing_services(self) -> str:
        """The end of the log of each service that has ended by itself."""
        logs = self.folder / "log"
        return "\n".join(f"{name} ended:\n{tail(logs / f'{name}.log', 5)}" for name in sorted(self._endings()))

    def wait_for(self, what: str, answers: Callable[[], object]) -> None:
        """Wait for a service to start, but not for one that keeps ending."""

        def started() -> object:
            if hopeless := [name for name, times in self._endings().items() if times >= _HOPELESS_ENDINGS]:
                raise ClusterError(f"{', '.join(hopeless)} cannot start.")
            return answers()

        wait_until(what, started)

    def _endings(self) -> Counter[str]:
        lines = tail(self.folder / "log" / "box.log", 200).splitlines()
        return Counter(line.split()[0] for line in lines if " ended with " in line)

    def _first_processes(self) -> list[int]:
        """None in a killed box, although its processes hold the lock while they die."""
        return _children(int(self._pid_file.read_text())) if self._is_locked() else []

    def _is_locked(self) -> bool:
        if not self._pid_file.exists():
            return False
        with self._pid_file.open() as pid_file:
            try:
                fcntl.flock(pid_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False


def _children(parent: int) -> list[int]:
    processes = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
    return [pid for pid in processes if f"\nPPid:\t{parent}\n" in _status(pid)]


def _status(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/status").read_text(errors="replace")
    except OSError:
        return ""


def _kill(processes: list[int]) -> None:
    for pid in processes:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
