# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Records hold secrets only as digests. This seals them, and compares a record with what a task wants. Pure."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from ..._core.masking import Mask
from ..._core.secrets import secrets_in, secrets_in_text
from ..._kube.resources import Object

#: Longer text is recorded as its digest, which keeps the record far below the limit on annotations.
LONGEST_RECORDED = 1000
_SEAL = "sealed:sha256:"
_MISSING = object()


@dataclass(frozen=True)
class Change:
    field: str
    before: Any
    after: Any

    def __str__(self) -> str:
        return f"{self.field} ({_brief(self.before)} -> {_brief(self.after)})"


def sealed(value: Any) -> Any:
    """The value with each secret or very long text replaced by its digest."""
    return _sealed(value, "", Mask(set(secrets_in(value))))


def _sealed(value: Any, field: str, mask: Mask) -> Any:
    if isinstance(value, dict):
        # A variable's name says nothing of whether its value is public.
        return {key: _sealed(item, "" if field == "env" else key, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [_sealed(item, "", mask) for item in value]
    if not isinstance(value, str):
        return value
    hidden = len(value) > LONGEST_RECORDED or secrets_in_text(value) or mask.found_in(value, field)
    return _seal(value) if hidden else value


def changes(recorded: Object, wanted: Object) -> list[Change]:
    """The fields that differ, with values that are safe to show. What gets sealed may differ between releases."""
    return [] if _same(recorded, wanted) else _changes(recorded, wanted, (sealed(recorded), sealed(wanted)), ())


def _changes(old: Any, new: Any, shown: tuple[Any, ...], path: tuple[str, ...]) -> list[Change]:
    if _same(old, new):
        return []
    whole_role = path[:-1] == ("roles",) and _MISSING in (old, new)
    if not whole_role and all(isinstance(side, dict) or side is _MISSING for side in (old, new)):
        sides: list[Object] = [{} if side is _MISSING else side for side in (old, new, *shown)]
        old, new, *safe = sides
        nested = [
            change
            for key in sorted({*old, *new})
            for change in _changes(
                old.get(key, _MISSING),
                new.get(key, _MISSING),
                tuple(side.get(key, _MISSING) for side in safe),
                (*path, key),
            )
        ]
        if nested:
            return nested
    name = ".".join(path[1:] if path[:1] == ("roles",) else path)
    return [Change(name, *(None if side is _MISSING else side for side in shown))]


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same, old, new))
    return bool(old == new or (isinstance(new, str) and old == _seal(new)))


def _seal(text: str) -> str:
    return _SEAL + hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def _brief(value: Any) -> str:
    if value is None:
        return "unset"
    if isinstance(value, str) and value.startswith(_SEAL):
        return "hidden"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 100 else f"{text[:60]}...{text[-30:]}"
