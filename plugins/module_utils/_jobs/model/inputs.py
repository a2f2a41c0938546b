# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What stood behind the names in a recipe when its run began: the data on its claims, and its moving images. Pure."""

from __future__ import annotations

import json
from collections.abc import Iterator, Set
from dataclasses import dataclass, field

from ..._core.errors import KubetrainError
from ..._kube.resources import Object, dig
from ..._programs.common.names import PREFIX

FORMAT_VERSION = 1
#: On an anchor, a run's record and a bookmark.
INPUTS_ANNOTATION = f"{PREFIX}inputs"


@dataclass(frozen=True)
class Inputs:
    """A claim or an image that is left out is unknown, and counts as unchanged. Stored in clusters: rename nothing."""

    #: The digests of the sources that pvc_data had loaded under the mounts, by claim and dest. At the claim's root,
    #: where separate tasks unpack, a source goes by the folder that holds its files.
    data: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    #: By name, the digest.
    images: dict[str, str] = field(default_factory=dict)
    #: Not stored: the claim and digest of every source on those claims. A digest covers its files' paths.
    held: Set[tuple[str, str]] = field(default=frozenset(), compare=False)

    @classmethod
    def of(cls, holder: Object | None) -> Inputs:
        """Raises for what cannot be understood, since guessing could train again."""
        text = dig(holder, "metadata", "annotations", INPUTS_ANNOTATION)
        if text is None:
            return cls()
        title = f"The {INPUTS_ANNOTATION} of {dig(holder, 'metadata', 'name')}"
        try:
            stored = json.loads(text)
            if stored["version"] != FORMAT_VERSION:
                raise KubetrainError(f"{title} is in format {stored['version']}. Upgrade kubetrain.core.")
            return cls({claim: dict(dests) for claim, dests in stored["data"].items()}, dict(stored["images"]))
        except (AttributeError, KeyError, TypeError, ValueError):
            raise KubetrainError(f"{title} is damaged. Remove that annotation; nothing trains for it.") from None

    @property
    def annotation(self) -> dict[str, str]:
        stored = {"version": FORMAT_VERSION, "data": self.data, "images": self.images}
        return (
            {INPUTS_ANNOTATION: json.dumps(stored, separators=(",", ":"), sort_keys=True)} if self != Inputs() else {}
        )

    def completed(self, current: Inputs) -> Inputs:
        """With what was unknown as it is now, so that its next change counts."""
        return Inputs({**current.data, **self.data}, {**current.images, **self.images})

    def changed_data(self, current: Inputs) -> Iterator[str]:
        """A new dest is no change."""
        for claim in sorted(self.data.keys() & current.data.keys()):
            for dest, digests in sorted(self.data[claim].items()):
                is_extended = set(current.data[claim].get(dest, ())) - set(digests)
                if is_extended or any((claim, digest) not in current.held for digest in digests):
                    yield f"the data at {claim}:{dest or '.'}"

    def changes(self, current: Inputs) -> list[str]:
        moved = (name for name, digest in sorted(self.images.items()) if current.images.get(name, digest) != digest)
        return [*self.changed_data(current), *(f"the image behind {name}" for name in moved)]
