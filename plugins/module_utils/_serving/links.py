# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a server must mount beside its model for the model's links to work, as those of a Hub cache. Pure."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from .._core.errors import KubetrainError
from .._pods.folders import FolderLink
from .intent import ServerIntent

_MOST_MOUNTS = 50
_NAMED = 3


def linked_mounts(intent: ServerIntent, links: Sequence[FolderLink]) -> dict[str, str]:
    """Paths on the claim, by where to mount them. Raises for a link to something on the claim that no pod could see."""
    groups: dict[str | None, dict[FolderLink, str]] = {}
    for link in links:
        if link.path is not None:
            place = posixpath.normpath(posixpath.join(intent.model_dir, posixpath.dirname(link.name), link.target))
            groups.setdefault(_neighbour(place, intent.model_dir), {})[link] = place
    mounts: dict[str, str] = {}
    for neighbour, places in groups.items():
        pairs = [(place, f"/{link.path}") for link, place in places.items()]
        mount, source = (posixpath.commonpath(side) for side in zip(*pairs, strict=True))
        fits = all(posixpath.relpath(place, mount) == posixpath.relpath(path, source) for place, path in pairs)
        if neighbour is None or not fits or len(mounts) == _MOST_MOUNTS:
            raise KubetrainError(
                f"{intent} cannot serve {intent.model or 'its model'}: its pods could not follow {named(list(places))}"
                " out of the model's folder. Put the files themselves there, or remove links that are not needed."
            )
        mounts[mount] = source[1:]
    return mounts


def _neighbour(place: str, model_dir: str) -> str | None:
    """The entry of /models or of /models/NAME that holds the place. Anywhere else, a mount could hide the image's."""
    versions = posixpath.dirname(model_dir)
    for parent in (versions, posixpath.dirname(versions)):
        if place.startswith(f"{parent}/"):
            name = place.removeprefix(f"{parent}/").split("/")[0]
            # TensorFlow Serving would take a number for a version of the model.
            is_taken = name.isdigit() if parent == versions else place == versions
            return None if is_taken else f"{parent}/{name}"
    return None


def named(links: Sequence[FolderLink]) -> str:
    more = f" and {len(links) - _NAMED} more" if len(links) > _NAMED else ""
    return f"the link{'s' * (len(links) > 1)} {', '.join(map(str, links[:_NAMED]))}{more}"
