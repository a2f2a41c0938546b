# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Records hold secrets only as digests. This seals them, and compares a record with what a task wants. Pure."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..._core.credentials import MASK, Certainty, certainty_of_name, is_random
from ..._core.masking import Mask
from ..._core.secrets import (
    FREE_TEXT,
    credentials_in,
    places_in,
    secrets_in,
    secrets_in_text,
    texts_in,
    without_credentials,
)
from ..._kube.resources import Object

#: Longer text is recorded as its digest, which keeps the record far below the limit on annotations.
LONGEST_RECORDED = 1000
#: Of the records that hold an identity. Each is written in the lowest that can hold it.
FORMATS = (1, 2)
#: The digest of a text. Where it holds credentials, the text without them may follow, itself sealed if need be.
_SEAL = re.compile(r"sealed:(sha256|pbkdf2):([0-9a-f]{64})(?: (.*))?", re.DOTALL)
#: Stored in clusters, as the meaning of `pbkdf2`. Equal records must stay equal, so the salt is fixed.
_SALT, _ROUNDS = b"kubetrain.io/sealed", 200_000
#: The other fields are also compared by their digests, with those that earlier releases stored.
_WITH_CREDENTIALS = FREE_TEXT | {"source"}
_MISSING = object()


@dataclass(frozen=True)
class Difference:
    field: str
    before: Any
    after: Any

    def __str__(self) -> str:
        return f"{self.field} ({_brief(self.before)} -> {_brief(self.after)})"


def sealed(value: Any) -> Any:
    """The value with each text that holds a secret, or is very long, replaced by its digest."""
    mask, blank = Mask(set(secrets_in(value))), _blanker(value)

    def seal(field: str, name: str, text: str) -> str:
        if is_sealed(text) or not text:
            return text
        rest = blank(text, name)
        # A name or a path is read back from the record, so it stays even where it equals a password.
        secrets = [*secrets_in_text(text), *(mask.found_in(text) if field in FREE_TEXT or name else ())]
        if not (secrets or rest != text or len(text) > LONGEST_RECORDED):
            return text
        if not (name or field in _WITH_CREDENTIALS):
            return f"sealed:sha256:{_digest('sha256', text)}"
        can_be_guessed = (secrets or rest != text) and not any(map(is_random, secrets))
        method = "pbkdf2" if can_be_guessed else "sha256"
        digest = f"sealed:{method}:{_digest(method, text)}"
        needs_no_rest = rest == text or (rest == MASK and certainty_of_name(name) is Certainty.SURE)
        return digest if needs_no_rest else f"{digest} {seal(field, '', rest)}"

    return _with_texts(value, seal)


def format_of(identity: Object) -> int:
    """That of a record which holds this sealed identity. A reader of format 1 would take a later seal for a change."""
    seals = (_SEAL.fullmatch(text) for _field, _name, text in texts_in(identity))
    return 2 if any(seal and (seal[1] != "sha256" or seal[3]) for seal in seals) else 1


def is_sealed(value: Any) -> bool:
    return isinstance(value, str) and bool(_SEAL.fullmatch(value))


def credentials_blanked(value: Any) -> Any:
    """Clear or sealed data, with `MASK` for whatever is known to be a credential."""
    blank = _blanker(value)

    def blanked(_field: str, name: str, text: str) -> str:
        if not (seal := _SEAL.fullmatch(text)):
            return blank(text, name)
        return MASK if certainty_of_name(name) is Certainty.SURE else seal[3] or text

    return _with_texts(value, blanked)


def unsealed(recorded: Any, wanted: Any) -> Any:
    """The record, with the wanted text in the place of each digest of it."""
    if isinstance(recorded, dict) and isinstance(wanted, dict):
        return {key: unsealed(item, wanted.get(key)) for key, item in recorded.items()}
    if isinstance(recorded, list) and isinstance(wanted, list):
        return [*map(unsealed, recorded, wanted), *recorded[len(wanted) :]]
    return wanted if is_sealed(recorded) and _same(recorded, wanted) else recorded


def _blanker(value: Any) -> Callable[[str, str], str]:
    """A random credential is one wherever else it stands in the value."""
    found = {
        each for _field, name, text in texts_in(value) if not is_sealed(text) for each in credentials_in(text, name)
    }
    known = sorted(filter(is_random, found), key=lambda credential: (-len(credential), credential))

    def blank(text: str, name: str) -> str:
        text = without_credentials(text, name)
        for credential in known:
            text = text.replace(credential, MASK)
        return text

    return blank


def _with_texts(value: Any, change: Callable[[str, str, str], str], field: str = "", name: str = "") -> Any:
    """`change` gets each text after its field, and its variable or flag."""
    if not isinstance(value, (dict, list)):
        return change(field, name, value) if isinstance(value, str) else value
    items = {key: _with_texts(item, change, *place) for key, *place, item in places_in(value, field)}
    return items if isinstance(value, dict) else list(items.values())


def changes(recorded: Object, wanted: Object) -> list[Difference]:
    """The fields that differ, with values that are safe to show. What gets sealed may differ between releases."""
    return [] if _same(recorded, wanted) else _changes(recorded, wanted, (sealed(recorded), sealed(wanted)), ())


def _changes(old: Any, new: Any, shown: tuple[Any, ...], path: tuple[str, ...]) -> list[Difference]:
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
    before, after = (None if side is _MISSING else side for side in shown)
    # What a secret replaces was one too, even if it was recorded in the clear.
    return [Difference(name, MASK if isinstance(before, str) and is_sealed(after) else before, after)]


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same, old, new))
    seal = _SEAL.fullmatch(old) if old != new and isinstance(old, str) and isinstance(new, str) else None
    return bool(old == new or (seal and seal[2] == _digest(seal[1], new)))


@lru_cache(maxsize=1024)
def _digest(method: str, text: str) -> str:
    """Whoever reads a record can try passwords against it. `pbkdf2` makes that slow, and no public table has it."""
    data = text.encode(errors="surrogatepass")
    return (
        hashlib.pbkdf2_hmac("sha256", data, _SALT, _ROUNDS) if method == "pbkdf2" else hashlib.sha256(data).digest()
    ).hex()


def _brief(value: Any) -> str:
    if value is None:
        return "unset"
    if is_sealed(value) or value == MASK:
        return "hidden"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 100 else f"{text[:60]}...{text[-30:]}"
