"""Kubernetes's own programs in private namespaces, for machines without a container engine."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from .. import cable, paths, private, tools
from ..private import buildah, store
from ..private.box import Box
from ..provider import Builder, Cluster
from ..recipe import Recipe, recipe_names
from ..shell import ClusterError, api_is_ready, run, wait_until
from . import configuration
from .network import Node
from .power import running_file, unplugged_file

_CONDA_PACKAGES = (
    *(f"kubernetes-{part}={tools.KUBERNETES_VERSION}" for part in ("server", "node", "client")),
    "etcd",
    "coredns",
)


class LocalProvider:
    node_images: Sequence[str] = ("pause",)

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._box = Box(paths.STATE)

    @staticmethod
    def install() -> str:
        if not private.is_possible():
            raise ClusterError(f"The local test cluster needs {private.NEEDS}. With Docker, use CLUSTER=kind.")
        private.install()
        tools.install_debian_packages({"containernetworking-plugins": "/usr/lib/cni/bridge", "crun": "/usr/bin/crun"})
        tools.symlink(paths.BIN / "kubectl", _kubernetes_programs() / "kubectl")
        tools.symlink(paths.BIN / "docker-registry", store.programs() / "docker-registry")
        return ""

    def node_names(self) -> list[str]:
        return [Node(number).name for number in range(self._cluster.nodes)]

    def start(self) -> None:
        configuration.write(self._cluster, _kubernetes_programs() / "kubeadm")
        buildah.configure(self._cluster)
        _forget_outdated_images()
        self._box.start("local.first_node", _kubernetes_programs(), store.programs())
        self._box.wait_for("the API server", api_is_ready)

    def trouble(self) -> str:
        return self._box.failing_services()

    def is_running(self) -> bool:
        return self._box.is_running()

    def stop(self) -> None:
        self._box.stop()
        store.forget_images_pushed_by_tests()
        buildah.forget_images_built_by_tests()

    def stop_api_server(self) -> None:
        self._box.end_service("kube-apiserver")

    def set_cable(self, node: str, connected: bool) -> None:
        run(*self._box.entering(), "sh", "-c", cable.script(node, connected))

    def set_power(self, node: str, on: bool) -> None:
        if on:
            unplugged_file(node).unlink(missing_ok=True)
        else:
            unplugged_file(node).touch()
        wait_until(f"{node} to {'start' if on else 'stop'}", lambda: running_file(node).exists() == on)

    def builder(self) -> Builder:
        return buildah.Buildah()


def _forget_outdated_images() -> None:
    """Nodes keep their images from one cluster to the next, until a recipe changes."""
    stamp, tags = (
        paths.NODE_IMAGES / "recipes",
        " ".join(Recipe(name).tag for name in recipe_names() if name != "kind-node"),
    )
    if not stamp.exists() or stamp.read_text() != tags:
        shutil.rmtree(paths.NODE_IMAGES, ignore_errors=True)
        paths.NODE_IMAGES.mkdir(mode=0o700)
        stamp.write_text(tags)


def _kubernetes_programs() -> Path:
    return tools.conda_prefix(*_CONDA_PACKAGES) / "bin"
