# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a host has: GPUs, driver, packages and kubelet. Private. Runs on the host's Python, 3.9 or later."""

from __future__ import annotations

import re
import socket
from pathlib import Path
from typing import Any

from .system import command_line, find_program, flag, read, run

NVIDIA_VENDOR = "0x10de"
DISPLAY_CLASSES = ("0x0300", "0x0302")  # VGA and 3D; a card's audio and USB functions have others
NVIDIA_PACKAGE = re.compile("nvidia|^libcuda|^cuda-drivers|^libnv(cuvid|optix)")


def inspect_host() -> dict[str, Any]:
    gpus = find_gpus()
    if not gpus:
        return {"gpus": []}
    return {
        "gpus": gpus,
        "boot_id": read("/proc/sys/kernel/random/boot_id"),
        "driver": inspect_driver(),
        "packages": installed_packages(),
        "held_packages": held_packages(),
        "apt_sources": foreign_apt_sources(),
        "kubelet": inspect_kubelet(),
        "runtimes": [name for name in ("containerd", "crio") if find_program(name)],
    }


def find_gpus() -> list[dict[str, str]]:
    return [
        {"address": device.name, "device": read(device / "device")}
        for device in sorted(Path("/sys/bus/pci/devices").glob("*"))
        if read(device / "vendor") == NVIDIA_VENDOR
        and read(device / "class").startswith(DISPLAY_CLASSES)
        and (device / "driver").resolve().name != "vfio-pci"  # belongs to a virtual machine
    ]


def inspect_driver() -> dict[str, Any]:
    installed = run("modinfo", "-F", "version", "nvidia").stdout.strip()
    is_open = "GPL" in run("modinfo", "-F", "license", "nvidia").stdout
    loaded = read("/sys/module/nvidia/version")
    loaded_is_open = "P" not in read("/sys/module/nvidia/taint")
    # nvidia-smi loads the module when it is not loaded, and looking must change nothing.
    smi = run("nvidia-smi", "-L") if loaded else None
    return {
        "installed": installed,
        "installed_modules": _flavour(is_open) if installed else "",
        "loaded": loaded,
        "loaded_modules": _flavour(loaded_is_open) if loaded else "",
        "has_tools": find_program("nvidia-smi") is not None,
        "works": bool(smi and smi.ok),
        "error": smi.tail if smi and not smi.ok else "",
        "nouveau": Path("/sys/module/nouveau").exists(),
        "runfile": find_program("nvidia-uninstall") is not None,
        "dgx": Path("/etc/dgx-release").exists(),
    }


def _flavour(is_open: bool) -> str:
    return "open" if is_open else "proprietary"


def installed_packages() -> dict[str, str]:
    if Path("/var/lib/dpkg/status").exists():
        listing = run("dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Version}\n")
    else:
        listing = run("rpm", "--query", "--all", "--queryformat=installed %{NAME} %{VERSION}-%{RELEASE}\n")
    rows = (line.split() for line in listing.stdout.splitlines() if line.startswith("installed "))
    return {name: version.split(":")[-1] for dummy, name, version in rows if NVIDIA_PACKAGE.search(name)}


def held_packages() -> list[str]:
    locks = re.findall(r"^([^#!\s]\S*)-\d+:", read("/etc/dnf/plugins/versionlock.list"), re.MULTILINE)
    return sorted(name for name in [*run("apt-mark", "showhold").stdout.split(), *locks] if NVIDIA_PACKAGE.search(name))


def foreign_apt_sources() -> list[str]:
    """Repositories that others have configured. apt refuses to run when two entries for one name different keys."""
    architecture = run("dpkg", "--print-architecture").stdout.strip()
    files = [Path("/etc/apt/sources.list"), *Path("/etc/apt/sources.list.d").glob("*")]
    lines = [
        line
        for file in files
        if file.suffix in (".list", ".sources") and not file.name.startswith("kubetrain-")
        for line in read(file).splitlines()
        if line.lstrip().lower().startswith(("deb ", "uris:"))
    ]
    urls = re.findall(r"(?:https?|file):/\S+", "\n".join(lines).replace("$(ARCH)", architecture))
    return sorted({without_credentials(url) for url in urls})


def without_credentials(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url).rstrip("/")


def inspect_kubelet() -> dict[str, Any]:
    running = command_line("kubelet")
    arguments = running or re.split(r"""[\s"']+""", read("/var/lib/kubelet/kubeadm-flags.env"))
    files = [Path(flag(arguments, "--config") or "/var/lib/kubelet/config.yaml")]
    if flag(arguments, "--config-dir"):
        files += sorted(Path(flag(arguments, "--config-dir")).glob("*.conf"))
    config = "\n".join(read(file) for file in files)
    endpoint = flag(arguments, "--container-runtime-endpoint") or setting(config, "containerRuntimeEndpoint")
    if not endpoint and Path("/run/k3s/containerd").exists():
        endpoint = "unix:///run/k3s/containerd/containerd.sock"
    cgroup_driver = flag(arguments, "--cgroup-driver") or setting(config, "cgroupDriver")
    return {
        "running": running is not None or "/k3s/" in endpoint,
        "node_name": (flag(arguments, "--hostname-override") or socket.gethostname()).lower(),
        "runtime_endpoint": endpoint,
        # A kubelet that is told nothing uses cgroupfs; kubeadm will tell a future one to use systemd.
        "cgroup_driver": cgroup_driver or ("cgroupfs" if running else "systemd"),
    }


def setting(config: str, key: str) -> str:
    """One plain value from a kubelet's YAML or JSON. The host need not have a YAML library."""
    uncommented = re.sub(r"(^|\s)#.*", "", config)
    values = re.findall(rf"""\b{key}["']?[ \t]*:[ \t]*["']?([^\s"',}}]+)""", uncommented)
    return values[-1] if values else ""
