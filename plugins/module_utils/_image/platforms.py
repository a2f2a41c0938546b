# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The platform of a build that names none: the cluster's, unless the registry has an image that will do.

A new digest trains again, and what a cluster shows changes with its autoscaler and with the user's rights. So an image
is passed over only when it is known not to run.
"""

from __future__ import annotations

import json
import platform
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from .._core.errors import ApiError, KubetrainError
from .._core.task import Params, Task
from .._kube.client import Client, connect
from .registry import Repository

AMD64, ARM64 = "linux/amd64", "linux/arm64"
_LABEL = "kubernetes.io/arch"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_MOST_ARCHITECTURES = 4
_SECONDS = 10


@dataclass(frozen=True)
class ClusterPlatforms:
    #: Empty where the nodes cannot be read.
    nodes: tuple[str, ...] = ()
    api_server: str | None = None


@dataclass(frozen=True)
class PlatformChoice:
    #: What the engine builds for.
    platform: str
    #: The platform in the fingerprint. amd64 has none, like every image that release 1.0 built without the option.
    fingerprinted: str | None
    warning: str | None = None


def choose_platform(
    repository: Repository,
    tag_for: Callable[[str | None], str],
    read_cluster: Callable[[], ClusterPlatforms],
    own: str,
) -> PlatformChoice:
    """`own` is the platform of the machine that builds."""
    images = []
    if digest := repository.digest_of(tag_for(None)):
        images.append(PlatformChoice(repository.platform_of(digest) or AMD64, None))
    # An image of release 1.0 from an ARM machine holds the tag that amd64 would have.
    amd64 = PlatformChoice(AMD64, AMD64 if images and images[0].platform != AMD64 else None)
    named = [PlatformChoice(ARM64, ARM64), *([amd64] if amd64.fingerprinted else [])]
    images += [choice for choice in named if repository.digest_of(tag_for(choice.fingerprinted))]
    if images == [amd64]:  # Even on ARM nodes alone: a pool of amd64 GPU nodes may be scaled to nothing.
        return amd64

    cluster = read_cluster()
    # Only where the API server agrees is this machine a better guess than amd64.
    usable = cluster.nodes or (own if cluster.api_server in (None, own) else AMD64,)
    if fitting := next((image for image in images if image.platform in usable), None):
        return fitting
    if images and not cluster.nodes:
        kept = images[0]
        return PlatformChoice(kept.platform, kept.fingerprinted, _doubt(repository, kept.platform))
    wanted = AMD64 if AMD64 in usable else usable[0]
    warning = None
    if not cluster.nodes and own != AMD64:
        warning = _doubt(repository, wanted)
    elif wanted not in (own, AMD64):
        warning = (
            f"{repository.name.repository} is for {wanted}, like all the cluster's present nodes. "
            "If it is to run on other nodes, set platform."
        )
    return PlatformChoice(wanted, amd64.fingerprinted if wanted == AMD64 else wanted, warning)


def _doubt(repository: Repository, chosen: str) -> str:
    return (
        f"{repository.name.repository} is for {chosen}, but the cluster's nodes cannot be read to confirm that they "
        f"run it. Set platform, such as {AMD64}."
    )


def own_platform(environment: Mapping[str, str]) -> str:
    machine = environment.get("DOCKER_DEFAULT_PLATFORM", "").strip().removeprefix("linux/").partition("/")[0]
    machine = machine or platform.machine().lower()
    return f"linux/{_ARCHITECTURES.get(machine, machine)}"


def cluster_platforms(connection: Params, hide: Callable[[str], None]) -> ClusterPlatforms:
    """Building needs no cluster, so one that is absent or refuses is no error."""
    with suppress(KubetrainError, ValueError, KeyError, TypeError), connect(Task(connection, hide=hide)) as client:
        with suppress(ApiError):
            return ClusterPlatforms(_node_platforms(client))
        return ClusterPlatforms(api_server=_read(client, "/version", {})["platform"])
    return ClusterPlatforms()


def _node_platforms(client: Client) -> tuple[str, ...]:
    """Reads one node of each architecture, however many nodes there are."""
    seen: list[str] = []
    for _ in range(_MOST_ARCHITECTURES):
        selector = f"{_LABEL},{_LABEL} notin ({','.join(seen)})"
        nodes = _read(client, "/api/v1/nodes", {"labelSelector": selector, "limit": 1})["items"]
        if not nodes:
            break
        seen.append(nodes[0]["metadata"]["labels"][_LABEL])
    return tuple(f"linux/{architecture}" for architecture in seen)


def _read(client: Client, path: str, query: Params) -> Params:
    with client.open("GET", path, query, read_timeout=_SECONDS, retries=1) as response:
        return dict(json.loads(response.read()))
