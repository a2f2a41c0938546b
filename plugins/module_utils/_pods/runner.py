# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How a training pod meets its end: the signal reaches the trainer, and a pod that was stopped never looks finished."""

from __future__ import annotations

import re

from .._kube.resources import Object, dig
from .templates import literal, main_container, merge_template

#: Long enough for the Job controller to see a deletion before the pod can exit 0.
LINGER_SECONDS = 3

# A shell passes no signal on. This one tells the script and, through shells, the programs that it runs, but not their
# children, which are theirs to stop. tee stays, or a trainer that saves would write to a broken pipe.
# Only a script in the background lets a trap run, and env gives it back the two signals that this makes it ignore.
_RELAY = """gather() {
  read -r name <"/proc/$1/comm" || return
  awaited="$awaited $1"
  [ "$name" = tee ] || told="$told $1"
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
trap 'stop 2>/dev/null' TERM
env --default-signal=INT,QUIT true 2>/dev/null && set -- env --default-signal=INT,QUIT "$@"
"$@" &
wait "$!"
"""
_PYTHON_RELAY = """import sys
sys.path = list(filter(None, sys.path))
import os, signal, subprocess
child, told = subprocess.Popen(sys.argv[1:]), []
for name in "TERM INT QUIT HUP USR1 USR2".split():
    signal.signal(getattr(signal, "SIG" + name), lambda number, _: (told.append(number), os.kill(child.pid, number)))
code = child.wait()
sys.exit(143 if signal.SIGTERM in told else code if code >= 0 else 128 - code)
"""
#: An image may have no shell, but it has the program that its command names.
_RELAYS = {r"(ba|da)?sh": ["-c", _RELAY, "sh"], r"python[\d.]*": ["-Sc", _PYTHON_RELAY]}


def shell_command(script: str) -> list[str]:
    """Further words are the script's arguments."""
    return ["/bin/sh", "-c", _RELAY, "sh", "/bin/sh", "-e", "-c", script, "sh"]


def with_runner(pod: Object) -> Object:
    """To a Job, a pod that exits 0 at once on SIGTERM has succeeded. One with a relay exits 143; any other waits."""
    container, grace = main_container(pod), pod["spec"].get("terminationGracePeriodSeconds")
    command = container.get("command") or [""]
    if literal(_RELAY) in command:
        return pod
    for program, relay in _RELAYS.items():
        if re.fullmatch(rf"(.*/)?{program}", command[0]):
            relayed = {**container, "command": [command[0], *map(literal, relay), *command]}
            containers = [relayed if each is container else each for each in pod["spec"]["containers"]]
            return {**pod, "spec": {**pod["spec"], "containers": containers}}
    if dig(container, "lifecycle", "preStop"):
        return pod
    spec: Object = {"containers": [{"lifecycle": {"preStop": {"sleep": {"seconds": LINGER_SECONDS}}}}]}
    if grace is not None:
        spec["terminationGracePeriodSeconds"] = grace + LINGER_SECONDS
    return dict(merge_template(pod, {"spec": spec}))


def has_runner(pod: Object) -> bool:
    """Whether it exits 143 when it is told to stop, whatever its program does."""
    return any(literal(relay) in (main_container(pod).get("command") or []) for relay in (_RELAY, _PYTHON_RELAY))
