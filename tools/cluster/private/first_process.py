"""What the first process of a box does: it furnishes the namespaces, starts the services and keeps them running."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from ..shell import run
from . import cgroups

GUARD = Path(__file__).parent / "guard"
Commands = dict[str, list[str]]

_ON_HOST = ["nsenter", "--net=/proc/1/fd/0"]


def furnish(folder: Path, programs: Mapping[str, Path]) -> None:
    """Show the box's folder as /run/state, the working folder, and each folder of programs as /run/NAME."""
    cgroups.enter(cgroups.name(folder), record_in=folder)
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    # crun gives a container's streams to its user. The machine's own /dev/null must not be one of them.
    run("mknod", "--mode=666", "/run/null", "c", "1", "3")
    run("mount", "--bind", "/run/null", os.devnull)
    # A copy, since the box outlives the checkout that started it.
    shutil.copytree(GUARD, "/run/guard")
    for name, source in {**programs, "state": folder}.items():
        bind(source, f"/run/{name}")
    os.environ["PATH"] = ":".join([*(f"/run/{name}" for name in ("guard", *programs)), os.environ["PATH"]])
    os.chdir("/run/state")
    protect_kernel_settings()
    run("ip", "link", "set", "lo", "up")


def bind(source: str | Path, target: str | Path) -> None:
    Path(source).mkdir(parents=True, exist_ok=True)
    run("mount", "--bind", "-o", "X-mount.mkdir", source, target)


def protect_kernel_settings() -> None:
    for path in run("kernel-settings").split():
        run("mount", "--bind", "-o", "ro", path, path)
    run("check-kernel-settings")


def publish(name: str, host_port: int, box_port: int) -> Commands:
    """Offer a loopback port of the box on the machine's loopback."""
    return {f"{name}-box-port": _connect(name, box_port), f"{name}-host-port": _ON_HOST + listen(name, host_port)}


def let_in(name: str, port: int) -> Commands:
    """Offer a loopback port of the machine on the box's loopback."""
    return {f"{name}-host-port": _ON_HOST + _connect(name, port), f"{name}-box-port": listen(name, port)}


def listen(name: str, port: int) -> list[str]:
    """One end of a tunnel. The ends meet in a socket file that both networks can see."""
    return _socat(f"TCP-LISTEN:{port},bind=127.0.0.1,reuseaddr,nodelay", f"UNIX-CONNECT:/run/{name}.sock")


def _connect(name: str, port: int) -> list[str]:
    return _socat(f"UNIX-LISTEN:/run/{name}.sock,unlink-early", f"TCP:127.0.0.1:{port},nodelay")


def _socat(listener: str, target: str) -> list[str]:
    return ["socat", "-b131072", f"{listener},fork,backlog=256", target]


class Services:
    """Each writes to log/NAME.log."""

    def __init__(self) -> None:
        self._running: dict[int, tuple[str, list[str]]] = {}

    def start(self, commands: Commands) -> None:
        for name, command in commands.items():
            files: list[tuple[Any, ...]] = [
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                (os.POSIX_SPAWN_OPEN, 1, f"log/{name}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644),
                (os.POSIX_SPAWN_DUP2, 1, 2),
            ]
            self._running[os.posix_spawnp(command[0], command, os.environ, file_actions=files)] = name, command

    def restart_ended(self) -> None:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            self._restart(*ended)

    def keep_running(self) -> NoReturn:
        while True:
            self._restart(*os.wait())

    def _restart(self, pid: int, status: int) -> None:
        if pid in self._running:
            name, command = self._running.pop(pid)
            print(f"{name} ended with status {os.waitstatus_to_exitcode(status)}; starting it again", flush=True)
            time.sleep(1)
            self.start({name: command})
