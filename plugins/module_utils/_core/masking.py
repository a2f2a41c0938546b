# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Blanks secrets out of what a task shows, and leaves whole the names and paths that a playbook goes on to use."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._programs.common.masking import SHORTEST_SECRET, WORD
from .credentials import MASK, is_random, may_be_an_id
from .secrets import without_credentials

#: Fields that people read, and that may quote a log or a message whose beginning was cut off.
_QUOTING_FIELDS = frozenset({"msg", "message", "logs"})
_PROSE_FIELDS = _QUOTING_FIELDS | {"warnings", "diff", "invocation"}
#: Fields whose value is public in the cluster, even where a weak password is the very same word.
_NAME_FIELDS = frozenset(
    {"name", "namespace", "run_name", "role", "node", "claim", "path", "labels", "repository", "tag"}
)
_WORDS = re.compile(rf"{WORD}(?:[-_.]{WORD})*")
_LONGEST_WORDS = 30
_LOCATION = re.compile(r"[\w.:~-]*/[\w./:~-]*")
_BUCKET = re.compile(r"(?:[a-z]{1,12}\d{0,4}|\d{1,12})(?:[-.](?:[a-z]{1,12}\d{0,4}|\d{1,12})){2,12}")
_NAME_OR_PATH = re.compile(r"[^\s@?-][^\s@?]*(?:@sha256:\w+)?")
_LINE_BREAK = re.compile(r"[\r\n]|\\n")
#: Inside a line, a shorter match with the end of a secret is more likely chance than a cut.
_SHORTEST_CUT_IN_LINE = 12


def is_wordlike(secret: str) -> bool:
    """Whether a name or a path could hold this for its own reasons, as it could `postgres` or `/data/pets`."""
    if _LOCATION.fullmatch(secret) or _BUCKET.fullmatch(secret):
        return not is_random(secret)
    return len(secret) <= _LONGEST_WORDS and bool(_WORDS.fullmatch(secret))


class Mask:
    """A set of secrets, in each form in which a program is likely to print them."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = set()
        for secret in secrets:
            lines = [line for line in map(str.strip, _LINE_BREAK.split(secret)) if len(line) >= SHORTEST_SECRET]
            # As JSON quotes it, and as a pod's manifest does.
            forms |= {secret, *lines, json.dumps(secret)[1:-1], secret.replace("$", "$$")}
        self._forms = sorted(forms - {""}, key=lambda form: (-len(form), form))
        self._words = set(filter(is_wordlike, self._forms))

    def found_in(self, text: str, field: str = "") -> list[str]:
        """The secrets that a field's value would give away, longest first."""
        found = [form for form in self._forms if form in text]
        if not (found and _NAME_OR_PATH.fullmatch(text)):
            return found
        if field in _NAME_FIELDS:
            return list(filter(is_random, found))
        return [form for form in found if form not in self._words or _stands_as_a_value(form, text)]

    def text(self, text: str, field: str = "msg") -> str:
        for form in self._forms if field in _PROSE_FIELDS else self.found_in(text, field):
            text = text.replace(form, MASK)
        for form in self._forms if field in _QUOTING_FIELDS else ():
            text = _without_cut_ends(text, form)
        return text

    def result(self, value: Any, field: str = "") -> Any:
        """Nested data, with its text masked."""
        if not self._forms:
            return value
        if isinstance(value, str):
            return self.text(value, field)
        if isinstance(value, int) and field == "invocation" and str(value) in self._forms:
            return MASK
        if isinstance(value, Mapping) and field == "parameters":
            return {name: self._parameter(name, item) for name, item in value.items()}
        if isinstance(value, Mapping):
            inherited = field in _PROSE_FIELDS or field in ("labels", "outputs")
            return {
                self.text(key, "name") if field == "outputs" else key: self.result(item, field if inherited else key)
                for key, item in value.items()
            }
        return [self.result(item, field) for item in value] if isinstance(value, (list, tuple)) else value

    def _parameter(self, name: str, value: Any) -> Any:
        """The next job trains with a sweep's best point, so likeness to a secret is not enough to change it."""
        if isinstance(value, Mapping):
            return {key: self._parameter(key, item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._parameter(name, item) for item in value]
        text = str(value)
        for form in (form for form in self._forms if is_random(form) and not may_be_an_id(form)):
            text = text.replace(form, MASK)
        text = without_credentials(text, name)
        return value if text == str(value) else text


def _stands_as_a_value(word: str, text: str) -> bool:
    return text == word or f":{word}" in text or f"={word}" in text


def _without_cut_ends(text: str, secret: str) -> str:
    """The tail of a log may begin in the middle of a secret, and a message may quote that tail."""
    ending, kept, done = secret[-SHORTEST_SECRET:], [], 0
    at = text.find(ending) if len(secret) > SHORTEST_SECRET else -1
    while at >= 0:
        start, end = at, at + len(ending)
        while start > max(done, end - len(secret)) and text[start - 1] == secret[start - end - 1]:
            start -= 1
        lead = text[max(start - 16, 0) : start]
        starts_line = lead.rstrip(" ")[-1:] in ("", "\n")
        if starts_line or (lead[-1] == " " and end - start >= _SHORTEST_CUT_IN_LINE):
            kept += [text[done:start], MASK]
            done = end
        at = text.find(ending, end)
    return "".join(kept) + text[done:]
