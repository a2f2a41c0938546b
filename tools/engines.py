"""Runs the image tests on each container engine in turn: python -m tools.engines [ENGINE ...] [-- PYTEST_ARGS].

The engines are Debian's, in private namespaces. The tests run there too, since their registries listen on loopback.
"""

from __future__ import annotations

import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from .cluster import paths, private
from .cluster.private import buildah, docker
from .cluster.private.box import Box
from .cluster.private.first_process import let_in
from .cluster.provider import Cluster
from .cluster.shell import ClusterError, locked, say, succeeds

_FOLDER = paths.CACHE / "engine"


@dataclass(frozen=True)
class SetUp:
    engine: str
    buildx: bool = False
    containerd_store: bool = False


SET_UPS = {
    "docker": SetUp("docker", buildx=True),
    "docker-containerd": SetUp("docker", buildx=True, containerd_store=True),
    "docker-no-buildx": SetUp("docker"),
    "podman": SetUp("podman"),
    "buildah": SetUp("buildah"),
}


def passes(set_up: SetUp, cluster: Cluster, pytest_arguments: Sequence[str]) -> bool:
    daemon = docker.PrivateDocker(Box(_FOLDER))
    _remove(daemon.box)
    (_FOLDER / "log").mkdir(parents=True)
    try:
        tunnels = {**let_in("api", cluster.api_port), **let_in("registry", cluster.registry_port)}
        daemon.start(tunnels, set_up.containerd_store)
        if set_up.buildx:
            daemon.add_buildx()
        elif set_up.engine == "docker" and succeeds(*daemon.command("docker", "buildx", "version")):
            raise ClusterError("Docker cannot be tested without buildx, which is installed for the whole machine.")
        variables = {**buildah.Buildah().environment(), "KUBETRAIN_IMAGE_ENGINE": set_up.engine}
        pytest = (sys.executable, "-m", "pytest", "tests/integration/image", "-n4", *pytest_arguments)
        command = daemon.command(*(f"{name}={value}" for name, value in variables.items()), *pytest)
        return subprocess.run(command, cwd=paths.CHECKOUT, check=False).returncode == 0
    finally:
        _remove(daemon.box)


def _remove(box: Box) -> None:
    box.stop()
    shutil.rmtree(box.folder, ignore_errors=True)


def main(arguments: list[str]) -> None:
    split = [*arguments, "--"].index("--")
    names, pytest_arguments = arguments[:split] or list(SET_UPS), arguments[split + 1 :]
    if unknown := set(names) - SET_UPS.keys():
        raise ClusterError(f"There is no engine {min(unknown)!r}. Choose from: {', '.join(SET_UPS)}.")
    if not private.can_have_docker():
        say(f"Left out: the engines need {private.DOCKER_NEEDS}.")
        return
    cluster = Cluster.current()
    private.install()
    buildah.configure(cluster)
    failed = []
    with locked("engine"):
        for name in names:
            say(f"The image tests on {name}")
            failed += [] if passes(SET_UPS[name], cluster, pytest_arguments) else [name]
    if failed:
        raise ClusterError(f"The image tests failed on: {', '.join(failed)}")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except ClusterError as error:
        sys.exit(str(error))
