# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Puts the runner in front of a pod's command, on a Python that the command shows the image to have."""

from __future__ import annotations

import functools
import posixpath
import re

from .._kube.resources import Object, dig
from .._programs.runner import main as runner
from .._programs.runner.environment import PLACE_VARIABLE
from .programs import bundled
from .shell_syntax import SHELL, program_index
from .strict_script import with_strict_script
from .templates import literal, main_container, secret_variables

_PYTHON = re.compile(r"(.*/)?python[\d.]*")
#: Programs that are written in Python.
_LAUNCHER = re.compile(r"(.*/)?(torchrun|accelerate(-launch)?|deepspeed|horovodrun|fabric|tune|llamafactory-cli)")
#: The `bin` of a virtual or a conda environment. In the others, pip puts programs without a Python beside them.
_ENVIRONMENT = re.compile(r"(?!(/usr(/local)?|.*\.local)/bin$).+/bin")

# All that an image without Python gets. It tells the script and, through shells, the programs that it runs.
# Only a script in the background lets a trap run, and env gives it back the two signals that this makes it ignore.
_FALLBACK = """# kubetrain: passes SIGTERM on
gather() {
  read -r name <"/proc/$1/comm" || return
  awaited="$awaited $1"
  case $name in tee|cat|grep|sed|*awk|gzip) [ -p "/proc/$1/fd/0" ] && return;; esac
  told="$told $1"
  [ "/proc/$1/exe" -ef /bin/sh ] || [ "/proc/$1/exe" -ef /bin/bash ] || return
  for stat in /proc/[0-9]*/stat; do
    read -r line <"$stat" && set -- "$1" ${line##*) } && [ "$3" = "$1" ] && gather "${line%% *}"
  done
}
stop() {
  trap '' TERM
  awaited= told=
  gather "$!"
  kill $told
  for pid in $awaited; do while kill -0 "$pid"; do sleep 0.1 || sleep 1; done; done
  exit 143
}
oom_kills() {
  for file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
    [ -r $file ] && while read -r key count; do [ "$key" = oom_kill ] && echo "$count"; done <$file
  done
}
case ${RANK-} in @*) echo "kubetrain: this worker's rank needs Python 3.6 or later." >&2; exit 127;; esac
kubetrain_kills=$(oom_kills)
env --default-signal=INT,QUIT true 2>/dev/null && set -- env --default-signal=INT,QUIT "$@"
trap 'stop 2>/dev/null' TERM
{ "$@" <&9 9<&- & } 9<&0
wait "$!" || exit
[ "$(oom_kills)" = "$kubetrain_kills" ] || exit 137
"""
# Its arguments are the runner's text, the runner's two settings, and the command.
_STARTER = f"""# kubetrain: starts the runner
trap 'exit 143' TERM
for kubetrain_python in python3 python /opt/conda/bin/python .venv/bin/python; do
  "$kubetrain_python" -ISc 'import select, sys, zlib; sys.exit(sys.version_info < (3, 6))' 2>/dev/null &&
    exec "$kubetrain_python" -ISc "$@"
done
shift 3
{_FALLBACK}"""
# `python` may be older than the runner needs. An image of that age has a shell.
_IF_TOO_OLD = f"""import sys
if sys.version_info < (3, 6):
    sys.path = list(filter(None, sys.path))
    import os, signal
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv("/bin/sh", ["sh", "-c", {_FALLBACK!r}, "sh"] + sys.argv[3:])
"""
_RELAY = ["/bin/sh", "-c", _FALLBACK, "sh"]


def shell_command(script: str) -> list[str]:
    """Further words are the script's arguments. It gets SIGTERM even in a pod that has no runner, as a server's."""
    return [*_RELAY, "/bin/sh", "-e", "-c", script, "sh"]


def with_runner(pod: Object) -> Object:
    """The pod with the runner as its first process, or as it is where its command shows neither Python nor a shell.

    It refuses a script that cannot be made to fail when a step does.
    """
    container = main_container(pod)
    command, args = _own_command(container), container.get("args") or []
    start = None if _starts_runner(container) else _start(container)
    if not start:
        return pod
    words = with_strict_script([*command, *args])
    settings = [
        "=".join(entry["name"] for entry in secret_variables(container)),
        container.get("terminationMessagePath") or "/dev/termination-log",
    ]
    changed = {**container, "command": [*start, *map(literal, settings), *words[: len(command)]]}
    changed |= {"args": words[len(command) :]} if args else {}
    return {**pod, "spec": {**pod["spec"], "containers": [changed, *pod["spec"]["containers"][1:]]}}


def can_have_runner(pod: Object) -> bool:
    return _start(main_container(pod)) is not None


def has_runner(pod: Object) -> bool:
    """Whether it exits non-zero whenever it was told to stop, or one of its processes was killed for memory.

    A preStop hook runs before the signal, and could make the trainer exit 0 with the runner none the wiser.
    """
    container = main_container(pod)
    return _starts_runner(container) and not (dig(container, "lifecycle", "preStop") or {}).keys() - {"sleep"}


def _starts_runner(container: Object) -> bool:
    """Of any release, since a stored pod may be asked about."""
    return any(str(word).startswith((_STARTER[:30], _IF_TOO_OLD[:30])) for word in container.get("command", [])[2:3])


def _own_command(container: Object) -> list[str]:
    command = container.get("command") or []
    return command[len(_RELAY) :] if command[: len(_RELAY)] == list(map(literal, _RELAY)) else command


def _start(container: Object) -> list[str] | None:
    """The words that start the runner."""
    command = _own_command(container)
    if not command:
        return None
    words = [*command, *(container.get("args") or [])]
    at = program_index(words)
    program = str(words[at]) if at < len(words) else ""
    # After `env PATH=...` or `env -C`, only env can find the program, and an image with env has a shell.
    is_found_alike = program.startswith("/") or not any(re.match("PATH=|-C|--chdir", str(word)) for word in words[:at])
    if SHELL.fullmatch(program):
        return _by_shell(program if is_found_alike else "/bin/sh")
    if is_found_alike and _PYTHON.fullmatch(program):
        return _by_python(program)
    if is_found_alike and _LAUNCHER.fullmatch(program):
        folder = posixpath.dirname(program)
        return _by_python(f"{folder}/python3" if _ENVIRONMENT.fullmatch(folder) else "python3")
    is_needed = any(entry.get("name") == PLACE_VARIABLE for entry in container.get("env") or [])
    has_shell = program.endswith(".sh") or _PYTHON.fullmatch(program) or _LAUNCHER.fullmatch(program)
    return _by_shell("/bin/sh") if is_needed or has_shell else None


def _by_shell(shell: str) -> list[str]:
    return [shell, "-c", literal(_STARTER), "sh", bundled(runner)]


def _by_python(python: str) -> list[str]:
    return [python, "-ESc", _for_any_python()]


@functools.cache
def _for_any_python() -> str:
    return literal(_IF_TOO_OLD + bundled(runner))
