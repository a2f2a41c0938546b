# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Builds data from a YAML parser's events in one pass, within limits and without losing any of it silently."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from .errors import InputError

with suppress(ImportError):  # Whoever has events to give has the library.
    import yaml

#: All three hold for what aliases expand to as well.
MAX_BYTES = 2_000_000
MAX_DEPTH = 40
MAX_VALUES = 50_000
#: The no-break space and its like, which YAML takes for letters.
ODD_SPACES = "\xa0\u2002\u2003\u2007\u2009\u202f\u3000"
_MISTAKEN_FOR_A_WORD = re.compile(rf"(?:-|[\w./-]+:)?[{ODD_SPACES}]")
_TAG = "tag:yaml.org,2002:"
_LONGEST_NUMBER = 100


@dataclass(frozen=True)
class Spelled:
    """An unquoted word that is one thing as text and another to YAML: `010` is 8, and `no` is false."""

    text: str
    value: int | bool | None


class OddSpaceError(Exception):
    """A space that YAML does not know stands where it needs one that it does."""


def resolved(value: Any) -> Any:
    """A copy that has YAML's reading of each `Spelled`."""
    if isinstance(value, dict):
        return {key: resolved(item) for key, item in value.items()}
    if isinstance(value, list):
        return [resolved(item) for item in value]
    return value.value if isinstance(value, Spelled) else value


class _Anchored(NamedTuple):
    value: Any
    values: int
    characters: int
    levels: int


class ValueBuilder:
    def __init__(self, source: str) -> None:
        self._source = source
        self._values = self._characters = self._deepest = 0
        self._anchors: dict[str, _Anchored] = {}
        self._words: dict[tuple[str, str | None], Any] = {}
        self._resolver, self._constructor = yaml.resolver.Resolver(), yaml.constructor.SafeConstructor()

    def documents(self, events: Iterator[Any]) -> list[Any]:
        starts = (event for event in events if isinstance(event, yaml.DocumentStartEvent))
        return [self._node(next(events), events, 0) for _start in starts]

    def _node(self, event: Any, events: Iterator[Any], depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._repeat(event, depth)
        if event.anchor is None:
            return self._content(event, events, depth)
        values, characters, deepest, self._deepest = self._values, self._characters, self._deepest, depth
        value = self._content(event, events, depth)
        size = (self._values - values, self._characters - characters, self._deepest - depth)
        self._anchors[event.anchor], self._deepest = _Anchored(value, *size), max(deepest, self._deepest)
        return value

    def _repeat(self, event: Any, depth: int) -> Any:
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            raise self._refusal(event, "an alias names nothing that is complete above it. Check its aliases.")
        self._count(anchored.values, anchored.characters)
        self._descend(depth + anchored.levels)
        return anchored.value

    def _content(self, event: Any, events: Iterator[Any], depth: int) -> Any:
        if event.tag and event.tag not in ("!", "!unsafe") and not event.tag.startswith(_TAG):
            raise self._refusal(event, "a tag such as !vault or !include means nothing here. Write or quote the value.")
        if isinstance(event, yaml.ScalarEvent):
            self._count(1, len(event.value))
            return self._scalar(event)
        self._count(1, 0)
        self._descend(depth + 1)
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(events, depth + 1)
        items = []
        while not isinstance(event := next(events), yaml.SequenceEndEvent):
            items.append(self._node(event, events, depth + 1))
        return items

    def _mapping(self, events: Iterator[Any], depth: int) -> dict[str, Any]:
        bases: list[Any] = []
        own: dict[str, Any] = {}
        while not isinstance(event := next(events), yaml.MappingEndEvent):
            key = self._node(event, events, depth)
            if isinstance(key, (dict, list)):
                raise self._refusal(event, "a key must be text. Is this a template that was not filled in?")
            if not isinstance(key, str):
                key = key.text if isinstance(key, Spelled) else "" if key is None else json.dumps(key)
            value = self._node(next(events), events, depth)
            if key == "<<" and not getattr(event, "style", None):
                bases += value if isinstance(value, list) else [value]
            elif key in own:
                raise self._refusal(event, f"{key[:100]} is given twice. Keep one.")
            else:
                own[key] = value
        inherited = {key: item for base in reversed(bases) if isinstance(base, dict) for key, item in base.items()}
        return inherited | own if inherited else own

    def _scalar(self, event: Any) -> Any:
        text = event.value
        if not event.style and not text.isascii() and _MISTAKEN_FOR_A_WORD.match(text):
            raise OddSpaceError
        tag = None if event.tag == "!" else event.tag
        # A time such as 10:30 would lose its spelling as a number.
        if not (tag or event.implicit[0]) or len(text) > _LONGEST_NUMBER or ":" in text:
            return text
        if (text, tag) not in self._words:
            resolved = tag or self._resolver.resolve(yaml.ScalarNode, text, (True, False))
            self._words[text, tag] = self._word(text, resolved)
        return self._words[text, tag]

    def _word(self, text: str, tag: str) -> Any:
        """Floats stay text, or a version such as 1.10 would lose its spelling."""
        kind = tag.removeprefix(_TAG)
        if kind == "null":
            return Spelled(text, None) if text else None
        if kind in ("bool", "int"):
            with suppress(ValueError, LookupError):
                value = getattr(self._constructor, f"construct_yaml_{kind}")(yaml.ScalarNode(tag, text))
                return value if str(value).lower() == text else Spelled(text, value)
        return text

    def _count(self, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            limit = f"{MAX_VALUES:,} values" if self._values > MAX_VALUES else f"{MAX_BYTES:,} characters"
            raise InputError(f"{self._source} expands past the limit of {limit}. Check its aliases, or split it.")

    def _descend(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"{self._source} is nested more than {MAX_DEPTH} levels deep.")
        self._deepest = max(self._deepest, depth)

    def _refusal(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self._source}, line {event.start_mark.line + 1}: {problem}")
