"""A throw-away Debian host for the gpu_node role.

It is an overlay on a cached root, in private mount, pid, network, uts and ipc namespaces. Its /sys is a plain folder,
its /proc/sys is read-only, and nothing in it may load kernel modules, mount or reboot.
"""

import argparse
import fcntl
import hashlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kubetrain" / "gpu-host"
PACKAGES = {
    "apt": "python3,python3-apt,ca-certificates,containerd,runc,gnupg,apt-utils",
    "dnf": "python3,containerd,runc,gnupg,dnf,dnf-plugins-core,rpm,createrepo-c",
}
# Only a disposable root has this program, so a command that reached any other root would not start.
GATE = "/opt/stand-ins/unprivileged"
NAMESPACES = {"mnt": "--mount", "pid": "--pid", "net": "--net", "uts": "--uts", "ipc": "--ipc"}
H100, V100 = "0x2330", "0x1db4"


def missing_requirement():
    if os.geteuid() != 0:
        return "a disposable host needs root"
    absent = [program for program in ("unshare", "nsenter", "debootstrap", "ip") if not shutil.which(program)]
    return f"a disposable host needs {', '.join(absent)}" if absent else None


def cached(name, build):
    target = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.exists():
            draft = Path(tempfile.mkdtemp(dir=CACHE))
            draft.chmod(0o755)
            try:
                build(draft)
                draft.rename(target)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return target


def build_root(manager, root):
    private = ["unshare", "--mount", "--pid", "--fork", "--uts"]
    bootstrap = ["debootstrap", "--variant=minbase", f"--include={PACKAGES[manager]}", "bookworm", root]
    subprocess.run([*private, *bootstrap], check=True, stdout=subprocess.DEVNULL)
    subprocess.run([*private, "chroot", root, "apt-get", "clean"], check=True)
    (root / "etc/apt/sources.list").unlink()
    for index in (root / "var/lib/apt/lists").glob("*_*"):
        index.unlink()


def build_repositories(manager, target):
    with tempfile.TemporaryDirectory() as folder:
        host = DisposableHost(Path(folder) / "host")
        try:
            host.boot(manager)
            host.run((HERE / f"make_{manager}_repositories.sh").read_text())
            shutil.copytree(host.path("/srv/packages"), target, dirs_exist_ok=True)
        finally:
            host.stop()


def digest(recipe):
    return hashlib.sha256(recipe.encode()).hexdigest()[:12]


def debian_root(manager):
    return cached(f"root-{digest(PACKAGES[manager])}", partial(build_root, manager))


def repositories(manager):
    recipe = (HERE / f"make_{manager}_repositories.sh").read_text() + os.uname().release
    return cached(f"{manager}-{digest(recipe)}", partial(build_repositories, manager))


class DisposableHost:
    def __init__(self, folder):
        self.folder = Path(folder)

    def boot(self, manager):
        root = debian_root(manager)
        self.folder.mkdir(parents=True)
        unshare = ["unshare", *NAMESPACES.values(), "--fork", "--propagation=private"]
        with (self.folder / "log").open("w") as log:
            process = subprocess.Popen(
                [*unshare, "sh", HERE / "boot.sh", root, self.folder, HERE / "stand_ins"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + 60
        while "booted" not in (self.folder / "log").read_text():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The disposable host did not boot: {(self.folder / 'log').read_text()}")
            time.sleep(0.02)

    def start(self, gpus=(H100,), containerd=None, manager="apt"):
        """Boot a Kubernetes node with GPUs and no NVIDIA software. `containerd` names a folder of another build."""
        served = repositories(manager)
        self.boot(manager)
        shutil.copytree(served, self.path("/srv/packages"))
        self.add_pci_device("0000:00:02.0", "0x1234", "0x030000", "0x1111")
        for slot, device in enumerate(gpus, start=1):
            self.add_pci_device(f"0000:{slot:02x}:00.0", "0x10de", "0x030200", device)
            self.add_pci_device(f"0000:{slot:02x}:00.1", "0x10de", "0x040300", "0x1aef")
        if containerd:
            shutil.copy(Path(containerd) / "containerd", self.path("/usr/bin/containerd"))
        self.run(f"/opt/stand-ins/first-boot {manager}")
        return self

    def stop(self):
        pid = self._pid()
        if pid:
            os.kill(pid, signal.SIGKILL)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _pid(self):
        """The host's first process, unless it has ended or its number now belongs to another."""
        try:
            pid = int((self.folder / "pid").read_text())
            private = all(
                os.readlink(f"/proc/{pid}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}") for kind in NAMESPACES
            )
            ours = Path(f"/proc/{pid}/root/opt/stand-ins/folder").read_text().strip() == str(self.folder)
        except (OSError, ValueError):
            return None
        return pid if private and ours else None

    def is_running(self):
        return self._pid() is not None

    def _running_pid(self):
        pid = self._pid()
        if pid is None:
            raise RuntimeError(f"No disposable host is running in {self.folder}.")
        return pid

    def command(self, script):
        enter = ["nsenter", f"--target={self._running_pid()}", *NAMESPACES.values(), "--root", "--wd"]
        return [*enter, GATE, "sh", "-c", script]

    def run(self, script, check=True):
        done = subprocess.run(self.command(script), capture_output=True, text=True, check=False)
        if check and done.returncode:
            raise RuntimeError(f"{script} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def path(self, inside):
        return Path(f"/proc/{self._running_pid()}/root{inside}")

    def write(self, inside, text):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_bytes(text.encode())

    def add_pci_device(self, address, vendor, kind, device):
        for name, value in {"vendor": vendor, "class": kind, "device": device}.items():
            self.write(f"/sys/bus/pci/devices/{address}/{name}", value + "\n")

    def events(self):
        """What the stand-ins were asked to change, in order."""
        return self.path("/var/log/events").read_text().splitlines()

    def fingerprint(self):
        """Checksums of the settings and the package database, and what was asked of the stand-ins."""
        return self.run("find /etc /var/lib/dpkg/status /var/log/events -type f | sort | xargs md5sum")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["prepare", "start", "stop"])
    parser.add_argument("folder", nargs="?")
    options = parser.parse_args()
    if options.action != "stop" and missing_requirement():
        parser.exit(1, f"Cannot go on: {missing_requirement()}.\n")
    if options.action == "prepare":
        repositories("apt")
        return
    host = DisposableHost(options.folder)
    if (host.folder / "pid").exists():
        host.stop()
    if options.action == "start":
        host.start()


if __name__ == "__main__":
    main()
