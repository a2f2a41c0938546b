# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where Kubernetes wants text, an unquoted `010` or `no` is the text that was typed. Elsewhere YAML decides."""

from __future__ import annotations

from typing import Any

from ..._core import values
from ..._core.yaml_values import Spelled

_WORD_LISTS = {"command", "args"}
_TEXT_FIELDS = _WORD_LISTS | {"value", "values", "key", "subPath", "path", "claimName", "secretName"}
_TEXT_DICTIONARIES = {"labels", "annotations", "nodeSelector", "matchLabels", "volumeAttributes"}


def as_typed(value: Any, field: str = "", is_text: bool = False, listed: bool = False) -> Any:
    """A copy in which each number or switch that stands for text is that text, and no word is `Spelled`."""
    if isinstance(value, dict):
        # Only an entry's name: a job that `name: no` once called "false" must still be found.
        all_text = field in _TEXT_DICTIONARIES
        return {
            key: as_typed(item, key, all_text or key in _TEXT_FIELDS or (listed and key == "name"))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [as_typed(item, field, is_text, listed=True) for item in value]
    if isinstance(value, Spelled):
        # A null is an absent field, but leaving out an argument would shift the others.
        is_absent = value.value is None and not (listed and field in _WORD_LISTS)
        return value.text if is_text and not is_absent else value.value
    return values.text(value) if is_text and isinstance(value, int) else value
