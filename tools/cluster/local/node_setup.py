"""What every node of the local cluster does before its kubelet starts."""

from __future__ import annotations

from pathlib import Path

from .. import paths
from ..private.first_process import bind
from ..shell import run
from . import network

# The kubelet insists on these. It finds them set, in files that only the cluster sees.
_KERNEL_SETTINGS = {
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def prepare(node: network.Node) -> None:
    for folder in ("/var/log", "/var/lib"):
        bind(f"{node.name}{folder}", folder)
    bind(paths.NODE_IMAGES / node.name, "/var/lib/containerd")
    bind("volumes", paths.SHARED_VOLUMES)
    for folder in ("/run/containerd", "/run/netns"):
        run("mount", "-t", "tmpfs", "-o", "X-mount.mkdir", "tmpfs", folder)
    for name, value in _KERNEL_SETTINGS.items():
        substitute = Path(node.name, Path(name).name)
        substitute.write_text(f"{value}\n")
        run("mount", "--bind", substitute, f"/proc/sys/{name}")
    network.set_up(node)
    run("mount", "--make-rshared", "/")
