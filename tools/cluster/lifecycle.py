"""Starts, furnishes and stops the test cluster, whichever provider runs it."""

from __future__ import annotations

import shutil
from string import Template

from . import environment, images, nodes, paths, providers, system_pods, tools
from .provider import Cluster
from .providers import PROVIDERS, provider_of
from .recipe import Recipe
from .shell import ClusterError, api_is_ready, kubectl, locked, say, wait_until

# What a failed start leaves stays there to be looked at, but is no cluster to use.
_STARTED = paths.STATE / "started"


def install_tools() -> None:
    tools.install_venv(paths.VENV.name, tools.requirements(), tools.conda_python(paths.PYTHON_VERSION))
    environment.write_tools_file()


def is_running() -> bool:
    return _STARTED.exists() and provider_of(Cluster.current()).is_running()


def ensure_image(name: str) -> str:
    """Return the reference of a recipe's image, building it if the registry lacks it."""
    cluster = Cluster.current()
    return images.ensure(Recipe(name), cluster, provider_of(cluster).builder())


def up() -> None:
    kind, size = providers.requested(), providers.requested_nodes()
    with locked("cluster"):
        running = is_running()
        cluster = Cluster.current() if running else _plan(kind or providers.detected(), size or 1)
        if kind not in (None, cluster.provider) or size not in (None, cluster.nodes):
            raise ClusterError(
                f"A cluster with CLUSTER={cluster.provider} NODES={cluster.nodes} is running. "
                "Run `make cluster-down` to change that."
            )
        try:
            if not running:
                provider_of(cluster).start()
            _wait_for_api()
            _STARTED.touch()
            _furnish(cluster)
        except ClusterError as error:
            advice = f"Logs are in {paths.LOGS}. `make cluster-down` clears up."
            raise ClusterError("\n".join(filter(None, [str(error), provider_of(cluster).trouble(), advice]))) from error
    install_tools()
    environment.write_cluster_file(cluster)
    say(f"The {cluster.provider} test cluster is ready. To use it: . {environment.CLUSTER_FILE}")


def down() -> None:
    with locked("cluster"):
        _remove()
    environment.CLUSTER_FILE.unlink(missing_ok=True)


def restart_api_server() -> None:
    """End the API server abruptly, and return once a new one serves. Pods keep running."""
    provider_of(Cluster.current()).stop_api_server()
    _wait_for_api()


def _plan(name: str, size: int) -> Cluster:
    _remove()
    engine = PROVIDERS[name].install()
    tools.install_kubectl()
    say(f"Starting a {name} cluster")
    paths.STATE.mkdir(mode=0o700)
    paths.LOGS.mkdir()
    cluster = Cluster.plan(name, size, engine)
    cluster.record()
    return cluster


def _remove() -> None:
    if cluster := Cluster.recorded():
        provider_of(cluster).stop()
    if paths.STATE.exists():
        shutil.rmtree(paths.STATE)


def _wait_for_api() -> None:
    wait_until("the API server", api_is_ready)


def _furnish(cluster: Cluster) -> None:
    """Add storage and pretend GPUs. Each step is safe to repeat, so an interrupted start is finished by the next."""
    provider = provider_of(cluster)
    for name in provider.node_images:
        ensure_image(name)
    # Tests count on this image, and would otherwise all wait for its build.
    ensure_image("test")
    manifests = Template((paths.PACKAGE / "storage.yaml").read_text())
    filled = manifests.substitute(image=ensure_image("storage"), first_node=provider.node_names()[0])
    kubectl("apply", "--server-side", "--force-conflicts", "--filename=-", stdin=filled)
    for name in provider.node_names():
        nodes.bring_back(name)
    system_pods.wait("deployment/volume-provisioner", "daemonset/disk-driver")
