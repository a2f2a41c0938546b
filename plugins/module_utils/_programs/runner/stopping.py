# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gives SIGTERM to the training processes themselves, and keeps all others from cutting their save short."""

import os
import signal
import time
from contextlib import suppress

SHELLS = {"sh", "ash", "bash", "dash", "ksh", "zsh"}
#: Programs and modules that handle SIGTERM by killing what they started, at once or after a time of their own.
_LAUNCHERS = {
    *("torchrun", "torch.distributed.run", "torch.distributed.launch"),
    *("accelerate", "accelerate-launch", "accelerate.commands.launch", "accelerate.commands.accelerate_cli"),
    *("deepspeed", "ds", "deepspeed.launcher.runner", "deepspeed.launcher.launch"),
    *("timeout", "uv", "conda", "mamba", "micromamba", "pixi"),
}
#: Readers of a pipe that handle SIGTERM, though they have nothing to save.
_FILTERS = {"gzip", "pigz", "bzip2", "xz", "zstd", "sort", "pv"}
#: How long the readers of pipes may take once the trainers have ended.
_DRAIN_SECONDS = 5
_PTRACE_SEIZE, _PTRACE_INTERRUPT = 0x4206, 0x4207


class Process:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.words = _read(pid, "cmdline").split("\0")
        self.name = os.path.basename(self.words[0])
        caught = _read(pid, "status").partition("SigCgt:")[2].split()[:1]
        ignored = _read(pid, "status").partition("SigIgn:")[2].split()[:1]
        #: Whether it would outlive SIGTERM. It is taken to, where the kernel does not say.
        self.survives = not caught or any(int(mask, 16) >> (signal.SIGTERM - 1) & 1 for mask in caught + ignored)

    @property
    def is_launcher(self) -> bool:
        words = self.words[1:] if self.name.lower().startswith("python") else self.words
        return os.path.basename(next((word for word in words if not word.startswith("-")), "")) in _LAUNCHERS

    @property
    def is_bookkeeper(self) -> bool:
        """A helper of `multiprocessing` that ends only after its parent."""
        return any(word.startswith("from multiprocessing.") and "_tracker import" in word for word in self.words)


class Stop:
    """Walks down from the command through shells and launchers. A trainer's own children are its to stop."""

    def __init__(self, command: int) -> None:
        self._told: list[int] = []
        self._readers: list[int] = []
        self._held: list[int] = []
        self._deadline: float | None = None
        self._written = {_stream(pid, number) for pid in _family(command) for number in (1, 2)}
        self._visit(Process(command))
        # Shells come before their children, so none lives to see a step end.
        _send(self._told, signal.SIGTERM)
        _send(self._told, signal.SIGCONT)

    def is_over(self) -> bool:
        if any(map(_is_alive, self._told)):
            return False
        _send(self._held, signal.SIGKILL)
        self._held = []
        self._deadline = self._deadline or time.monotonic() + _DRAIN_SECONDS
        return time.monotonic() > self._deadline or not any(map(_is_alive, self._readers))

    def kill_the_rest(self) -> None:
        _send(list(filter(_is_alive, self._readers)), signal.SIGKILL)

    def _visit(self, process: Process) -> None:
        pid, is_shell = process.pid, process.name in SHELLS
        source = _stream(pid, 0)
        is_reader = source.startswith("pipe:") and source in self._written
        if is_shell and is_reader:
            self._readers.append(pid)
        elif is_shell:
            _send([pid], signal.SIGSTOP)  # Or it could start a step that nobody tells.
            self._told.append(pid)
        elif process.is_launcher or (not process.survives and not is_reader and _children(pid)):
            _hold(pid)
            self._held.append(pid)
        else:
            stays = is_reader and (process.name in _FILTERS or not process.survives)
            (self._readers if stays else self._told).append(pid)
            return
        for child in map(Process, _children(pid)):
            if not child.is_bookkeeper:
                self._visit(child)


def _hold(pid: int) -> None:
    """Stops a launcher, which would kill all ranks once the first has ended.

    Where ptrace is allowed, only its main thread stops: another one serves the store that the ranks may need to save.
    """
    with suppress(ImportError, OSError, AttributeError):
        import ctypes

        ptrace = ctypes.CDLL(None).ptrace
        if ptrace(_PTRACE_SEIZE, pid, None, None) == 0 and ptrace(_PTRACE_INTERRUPT, pid, None, None) == 0:
            return
    _send([pid], signal.SIGSTOP)


def _send(pids: "list[int]", number: int) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


def _read(pid: int, name: str) -> str:
    with suppress(OSError), open(f"/proc/{pid}/{name}", "rb") as file:
        return os.fsdecode(file.read())
    return ""


def _stat(pid: int) -> "list[str]":
    """Its state, its parent, and so on."""
    return _read(pid, "stat").rpartition(")")[2].split()


def _is_alive(pid: int) -> bool:
    return _stat(pid)[:1] not in ([], ["Z"], ["X"])


def _children(parent: int) -> "list[int]":
    return [pid for pid in map(int, filter(str.isdigit, os.listdir("/proc"))) if _stat(pid)[1:2] == [str(parent)]]


def _family(pid: int) -> "list[int]":
    parents = {each: _stat(each)[1:2] for each in map(int, filter(str.isdigit, os.listdir("/proc")))}
    family = [pid]
    for member in family:
        family += [each for each, parent in parents.items() if parent == [str(member)]]
    return family


def _stream(pid: int, number: int) -> str:
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/fd/{number}")
    return ""
