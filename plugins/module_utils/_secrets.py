# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds secrets inside values that are otherwise fine to show, so that only the secret part is masked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

# Masking is by substring, so hiding a very short value would garble the rest of the result.
SHORTEST_SECRET = 6

_SECRET_WORDS = r"token|secret|password|passwd|pass|passphrase|credentials?|(?:api|access|private|account)[-_]?key"
_SECRET_NAME = re.compile(rf"(?:^|[-_.])(?:pg|db)?(?:{_SECRET_WORDS})(?:$|[-_.](?!file|path|dir|name|id$))", re.I)
_SECRET_PARTS = (
    re.compile(r"://[^/\s:@]*:([^/\s@]+)@"),
    re.compile(r"https?://([^/\s:@]{16,})@"),
    re.compile(rf"[?&][\w-]{{0,40}}(?:sig|signature|{_SECRET_WORDS})=([^&\s\"'#]+)", re.I),
    re.compile(r"--(?:[\w-]{0,40}[-_])?(?:token|password|secret|api[-_]?key)[= ][\"']?([^\s\"'$/-][^\s\"']*)", re.I),
    re.compile(r"authorization: *(?:bearer|basic) +([^\s\"'$]+)", re.I),
)


def is_secret_variable(name: str, value: str) -> bool:
    """Whether an environment variable's name marks its value as a secret, rather than as the path of one."""
    return len(value) >= SHORTEST_SECRET and not value.startswith("/") and bool(_SECRET_NAME.search(name))


def secrets_in_text(text: str) -> Iterator[str]:
    """Passwords in URLs, signatures of signed URLs, and the values of flags such as `--token`."""
    for pattern in _SECRET_PARTS:
        yield from (found for found in pattern.findall(text) if len(found) >= SHORTEST_SECRET)


def secrets_in(value: Any) -> Iterator[str]:
    """Every recognisable secret in nested data: in its text, and in environment variables of either shape."""
    if isinstance(value, str):
        yield from secrets_in_text(value)
    elif isinstance(value, Mapping):
        variables = [(value.get("name"), value.get("value"))]
        if isinstance(value.get("env"), Mapping):
            variables += value["env"].items()
        yield from (str(text) for name, text in variables if text and is_secret_variable(str(name), str(text)))
        yield from secrets_in(list(value.values()))
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from secrets_in(item)
