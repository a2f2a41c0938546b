"""Installs what is missing: Python packages, conda-forge programs and Debian packages."""

from __future__ import annotations

import hashlib
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from . import paths
from .shell import ClusterError, locked, run, say, succeeds

KUBERNETES_VERSION = "1.34"
_IMAGE_GLIBC = "2.36"
REQUIREMENTS = (paths.CHECKOUT / "requirements.txt", paths.CHECKOUT / "tests" / "requirements.txt")


def requirements() -> list[str]:
    lines = (line.partition("#")[0].strip() for path in REQUIREMENTS for line in path.read_text().splitlines())
    return [line for line in lines if line]


def install_venv(name: str, packages: Sequence[str], python: str = sys.executable) -> Path:
    """Return a cached virtual environment that has these packages."""
    venv, wanted = paths.CACHE / name, "\n".join(packages)
    stamp = venv / "installed.txt"
    with locked(name):
        if not (venv / "bin" / "python").exists() or not (venv / "bin" / "pip").exists():
            run(python, "-m", "venv", "--clear", venv)
        if not stamp.exists() or stamp.read_text() != wanted:
            say(f"Installing Python packages into {venv}")
            run(venv / "bin" / "pip", "install", *packages)
            stamp.write_text(wanted)
    return venv


def unpacked_python_package(requirement: str) -> Path:
    """Return a cached folder for PYTHONPATH with this one package, whose own requirements must be installed."""
    folder = paths.CACHE / "python" / requirement
    with locked("python"):
        if not (folder / ".complete").exists():
            run(sys.executable, "-m", "pip", "install", "--no-deps", "--upgrade", "--target", folder, requirement)
            (folder / ".complete").touch()
    return folder


def conda_python(version: str) -> str:
    """An optimised build. One that pyenv has compiled takes about a third longer for the same work."""
    return str(conda_prefix(f"python={version}") / "bin" / "python")


def linux_conda_prefix(*packages: str) -> Path:
    """The packages as an image needs them. On a Mac, the engine runs Linux for the same processor."""
    if sys.platform == "linux":
        return conda_prefix(*packages)
    subdir = "linux-aarch64" if platform.machine() == "arm64" else "linux-64"
    return conda_prefix(*packages, settings={"CONDA_SUBDIR": subdir, "CONDA_OVERRIDE_GLIBC": _IMAGE_GLIBC})


def conda_prefix(*packages: str, settings: Mapping[str, str] | None = None) -> Path:
    """Return a cached folder with these conda-forge packages installed."""
    settings = settings or {}
    prefix = paths.CACHE / "conda" / hashlib.sha256(" ".join([*packages, *settings.values()]).encode()).hexdigest()[:12]
    with locked("conda"):
        if not (prefix / ".complete").exists():
            installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
            if installer is None:
                raise ClusterError(
                    f"{', '.join(packages)} come from conda-forge. Install micromamba, mamba or conda, and run this "
                    "again: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
                )
            say(f"Installing {', '.join(packages)} from conda-forge")
            shutil.rmtree(prefix, ignore_errors=True)
            create = ("create", "--yes", "--prefix", prefix, "--override-channels", "-c", "conda-forge")
            run(installer, *create, *packages, env={**os.environ, **settings})
            (prefix / ".complete").touch()
    return prefix


def install_program(program: str, *packages: str) -> None:
    """Put a program on the sandbox's PATH: the machine's own, else conda-forge's."""
    link = paths.BIN / program
    if not link.exists():
        symlink(link, Path(shutil.which(program) or conda_prefix(*packages) / "bin" / program))


def install_kubectl() -> None:
    install_program("kubectl", f"kubernetes-client={KUBERNETES_VERSION}")


def install_debian_packages(packages: Mapping[str, str]) -> None:
    """Install each package whose program (a name on PATH, or an absolute path) is missing."""
    with locked("apt"):
        missing = [package for package, program in packages.items() if not shutil.which(program)]
        if missing:
            _prepare_apt(missing)
            say(f"Installing {', '.join(missing)} with apt-get")
            install = ("apt-get", "install", "--yes", "--no-install-recommends", "--no-remove")
            run(
                *install, "-oDPkg::Lock::Timeout=300", *missing, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
            )


def unpacked_debian_packages(*packages: str, suite: str = "") -> Path:
    """Return the files of packages that must not be installed: they start a service, or are of another suite."""
    root = paths.CACHE / "debian" / "+".join(filter(None, [*packages, suite]))
    with locked("apt"):
        if not root.exists():
            _prepare_apt(packages)
            say(f"Unpacking {', '.join(packages)}")
            root.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=root.parent) as name:
                scratch = Path(name)
                run("apt-get", *(_apt_options(suite, scratch) if suite else []), "download", *packages, cwd=scratch)
                for archive in list(scratch.glob("*.deb")):
                    run("dpkg-deb", "--extract", archive, scratch / "root")
                (scratch / "root").rename(root)
    return root


def symlink(link: Path, target: Path) -> None:
    """Point a link at its target, with no moment at which it is absent."""
    link.parent.mkdir(parents=True, exist_ok=True)
    fresh = link.with_name(f".{link.name}.{os.getpid()}")
    fresh.symlink_to(target)
    fresh.replace(link)


def _apt_options(suite: str, scratch: Path) -> list[str]:
    """Make apt-get read another suite of the machine's Debian mirror, with lists of its own."""
    mirrors = run("apt-get", "indextargets", "--format=$(REPO_URI)", "Origin: Debian", "Label: Debian").split()
    if not mirrors:
        raise ClusterError(f"Packages of Debian's {suite} are needed, but apt-get knows no Debian mirror.")
    (scratch / "lists" / "partial").mkdir(parents=True)
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (scratch / "sources.list").write_text(f"deb [signed-by={keyring}] {mirrors[0]} {suite} main\n")
    folders = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "none", "State::Lists": "lists", "Cache": "."}
    options = [f"-oDir::{name}={scratch / path}" for name, path in folders.items()]
    run("apt-get", *options, "update", "--error-on=any")
    return options


def _prepare_apt(packages: Sequence[str]) -> None:
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise ClusterError(f"These Debian packages are needed, and take root and apt-get: {' '.join(packages)}")
    _update_package_lists()


@cache
def _update_package_lists() -> None:
    if not succeeds("apt-get", "update"):
        say("apt-get update failed for some source; going on with the package lists at hand")
