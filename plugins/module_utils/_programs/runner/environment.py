# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The command's variables: the container's own, and those that only the pod can know."""

import os
from contextlib import suppress

from .cgroup import cpu_limit

#: Asks for what Kubernetes cannot compute from a pod's index. The command does not see it.
PLACE_VARIABLE = "KUBETRAIN_PLACE"
ELASTIC, AFTER_THE_MASTER = "elastic", "after-the-master"
#: Stands for the rank of a worker that comes after a master, in its command and its variables.
LATER_RANK = "@node-rank@"
_INDEX = "KUBETRAIN_INDEX"
#: MKL, OpenBLAS and PyTorch follow the first. Their own variables would override a script that sets it later.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS")


def prepared(command: "list[str]") -> "tuple[list[str], dict[str, str]]":
    environment = _as_given()
    place, index = environment.pop(PLACE_VARIABLE, None), environment.get(_INDEX, "")
    if place == ELASTIC and index.isdigit():
        # Left to itself, torchrun looks its own name up once, and nobody hosts the rendezvous if DNS is late.
        settings = [f"is_host={int(index == '0')}", environment.get("PET_RDZV_CONF")]
        environment["PET_RDZV_CONF"] = ",".join(filter(None, settings))
    if place == AFTER_THE_MASTER and index.isdigit():
        rank = environment[_INDEX] = str(int(index) + 1)
        command = [word.replace(LATER_RANK, rank) for word in command]
        environment = {name: value.replace(LATER_RANK, rank) for name, value in environment.items()}
    environment.update(thread_counts(environment, cpu_limit()))
    with suppress(OSError):
        environment.update(_writable_home(environment))
    return command, environment


def _as_given() -> "dict[str, str]":
    """Not `os.environ`, to which Python adds a locale."""
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        entries = (os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0"))
        return {name: value for name, _, value in entries if name}
    return dict(os.environ)


def thread_counts(environment: "dict[str, str]", cpus: "float | None") -> "dict[str, str]":
    """Libraries start a thread for each core of the node, and the limit then throttles them all."""
    if not cpus or environment.keys() & {*_THREAD_VARIABLES, "MKL_NUM_THREADS"}:
        return {}
    processes = environment.get("PET_NPROC_PER_NODE", "")
    share = min(cpus, len(os.sched_getaffinity(0))) / max(int(processes) if processes.isdigit() else 1, 1)
    return dict.fromkeys(_THREAD_VARIABLES, str(max(int(share), 1)))


def _writable_home(environment: "dict[str, str]") -> "dict[str, str]":
    """A new home links to what the old one holds, such as packages and mounted credentials."""
    old = environment.get("HOME") or "/"
    with suppress(OSError):
        os.makedirs(old, exist_ok=True)
    folders = [old, environment.get("TMPDIR", ""), "/tmp", "/var/tmp", "/dev/shm"]
    folder = next((each for each in folders if os.path.isdir(each) and os.access(each, os.W_OK | os.X_OK)), old)
    if folder == old:
        return {}
    home = os.path.join(folder, f"home-{os.urandom(4).hex()}")
    os.mkdir(home, 0o700)
    with suppress(OSError):
        for name in os.listdir(old):
            if old != "/" or name.startswith("."):
                os.symlink(os.path.join(old, name), os.path.join(home, name))
    return {"HOME": home}
