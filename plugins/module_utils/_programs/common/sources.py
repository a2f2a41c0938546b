# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The images and the commit of a run: what its pods report, and how later pods are given the same. Pure."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .names import COMMIT_VARIABLE, SYNC_CONTAINER
from .objects import Object

_MOST_MIXED = 20


class Image(NamedTuple):
    """That of a container which has started."""

    name: str
    digest: str
    #: False for one that was loaded onto its node, or built there.
    is_pullable: bool


@dataclass(frozen=True)
class Sources:
    """The fields' names are stored in clusters: never rename one."""

    #: By image name, the digest that its registry had when the run began, and the one that its first pod reported.
    expected: dict[str, str] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    #: The images that cannot be pulled by their digest.
    unpinned: list[str] = field(default_factory=list)
    #: The image name of each role's main container.
    roles: dict[str, str] = field(default_factory=dict)
    commit: str | None = None
    #: Other images and commits that pods of the run were left to run with.
    mixed: list[str] = field(default_factory=list)

    @property
    def known(self) -> dict[str, str]:
        return {**self.expected, **self.digests}

    @property
    def pins(self) -> dict[str, str]:
        return {name: digest for name, digest in self.known.items() if name not in self.unpinned and "@" not in name}

    def learning(self, role: str, main: str, images: dict[str, Image], commit: str | None) -> Sources:
        """With what a pod is the first to report. `images` goes by container, and `main` names one."""
        new = [image for image in images.values() if image.name not in self.digests]
        return replace(
            self,
            digests={**self.digests, **{image.name: image.digest for image in new}},
            unpinned=sorted({*self.unpinned, *(image.name for image in new if not image.is_pullable)}),
            roles={role: images[main].name, **self.roles} if main in images else self.roles,
            commit=self.commit or commit,
        )

    def differences(self, images: dict[str, Image], commit: str | None) -> dict[str, bool]:
        """What a pod has in the place of the run's own, and whether a new pod would get the right one."""
        odd = (image for image in images.values() if self.digests.get(image.name, image.digest) != image.digest)
        found = {reference(image.name, image.digest): image.is_pullable and image.name in self.pins for image in odd}
        return {**found, commit: True} if commit and self.commit and commit != self.commit else found

    def mixing(self, others: list[str]) -> Sources:
        return replace(self, mixed=list(dict.fromkeys([*self.mixed, *others]))[:_MOST_MIXED])

    def unpinning(self, name: str) -> Sources:
        """A digest that no pod has run binds nobody, so the first pod's may still take its place."""
        if name in self.digests:
            return replace(self, unpinned=sorted({*self.unpinned, name}))
        return replace(self, expected={key: digest for key, digest in self.expected.items() if key != name})


def reference(name: str, digest: str) -> str:
    return f"{name.partition('@')[0]}@{digest}"


def pinned(template: Object, pins: dict[str, str], commit: str | None) -> Object:
    """The pod template with these digests, by image name, and this commit."""
    if not (pins or commit):
        return template
    template = copy.deepcopy(template)
    for container in containers_of(template):
        name, syncs = str(container.get("image")), container.get("name") == SYNC_CONTAINER
        if name in pins and not syncs:
            container["image"] = reference(name, pins[name])
        if commit and syncs:
            others = [entry for entry in container.get("env", []) if entry["name"] != COMMIT_VARIABLE]
            container["env"] = [*others, {"name": COMMIT_VARIABLE, "value": commit}]
    return template


def containers_of(pod: Object) -> Iterator[Object]:
    yield from pod["spec"].get("initContainers") or []
    yield from pod["spec"]["containers"]


def images_of(pod: Object) -> dict[str, Image]:
    """By container. A digest in the spec wins: a node that has an image under several may report any of them."""
    statuses = (*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", []))
    ids = {status["name"]: status.get("imageID") for status in statuses if status["name"] != SYNC_CONTAINER}
    images = {}
    for container in containers_of(pod):
        name, reported = container.get("image", ""), ids.get(container["name"])
        if name and reported:
            repository, _, digest = (name if "@" in name else reported.rpartition("://")[2]).rpartition("@")
            is_pullable = _last_part(repository) == _last_part(name) and container.get("imagePullPolicy") != "Never"
            images[container["name"]] = Image(name, digest if ":" in digest else f"sha256:{digest}", is_pullable)
    return images


def commit_of(pod: Object) -> str | None:
    for status in pod["status"].get("initContainerStatuses", []):
        ended = status.get("state", {}).get("terminated", {})
        commit = ended.get("message", "").strip()
        if status["name"] == SYNC_CONTAINER and ended.get("exitCode") == 0 and re.fullmatch("[0-9a-f]{40,64}", commit):
            return str(commit)
    return None


def _last_part(image: str) -> str:
    """A mirror changes the rest of a name. An image that was imported has another name altogether, or none."""
    return image.partition("@")[0].rpartition("/")[2].partition(":")[0]
