# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds secrets inside values that are otherwise fine to show, so that only the secret part is masked."""

from __future__ import annotations

import re
import string
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from .._programs.common.masking import SHORTEST_SECRET
from .credentials import LONGEST_NAME, MASK, Certainty, certainty, certainty_of_name, is_path, is_random

#: The options whose text reaches a program as it is. Elsewhere, what came from a vault names something.
FREE_TEXT = frozenset({"env", "command", "args", "cmd", "env_vars", "annotations"})

#: People leave `@` and `/` in a password unescaped. Digits before a slash are a port.
_LOGINS = (
    re.compile(r"://([^/\s:]*):([^/\s@]+(?:@[^/\s@\"',]*)*)@(?!sha256:)"),
    re.compile(r"://([^/\s:@\[]*):(?!\d+/|\$)([^/\s:@]*/[^\s:@]*)(?<!\.git)@"),
)
#: Under another scheme, `name:3@best` may be a model's version.
_LOGIN_SCHEME = re.compile(
    r"(?:https?|s?ftps?|ssh|rsync|s3a?|gs|postgres(?:ql)?|mysql|mariadb|mssql|rediss?|mongodb|amqps?)(?:\+\w+)?$", re.I
)
_PORT_AND_QUERY = re.compile(r"\d+[?#,]")
_TOKEN_AS_USER = re.compile(r"https?://([^/\s:@]{16,})@")
_AUTHORIZATION = re.compile(r"authorization: *(?:bearer|basic|token) +([^\s\"'$]+)", re.I)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*((?:[^-]+|-(?!----)){1,100})")
#: How services mark their tokens. `hf_` with a digest, or in a path, is the name of a folder.
_ISSUED = re.compile(
    r"(?<![\w-])((?<![^/]/)(?:hf_(?![0-9a-f]{16,}\b)|api_org_|gh[pousr]_)[A-Za-z0-9]{30,}|dapi[0-9a-f]{32}"
    r"|(?:github_pat_|glpat-|wandb_v1_|nvapi-|dckr_pat_|pypi-AgE|xox[abprs]-|AIza|ya29\.|hvs\.)[\w-]{20,}"
    r"|sk-(?:(?:proj|ant|svcacct)-[\w-]{20,}|[A-Za-z0-9]{20,})|A[KS]IA[A-Z0-9]{16}"
    r"|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}|(?<=hooks\.slack\.com/services/)[\w/]{20,})(?![\w-])",
    re.ASCII,
)
#: The end of a name that may be a secret's, in `--name value`, `name=value` or `"name": "value"`.
_NAME_END = re.compile(
    r"(?:token|secret|pass(?:word|wd|phrase)?|pwd|pat|credentials?|auth|key(?:[-_]?id)?|sig|signature)(=| +|\": *)",
    re.I,
)
_NAME_CHARACTERS = f"{string.ascii_letters}{string.digits}_-"
_VALUE = re.compile(r"\"([^\"$\n]+)\"|'([^'$\n]+)'|[\"']?([^\s\"'$-][^\s\"';&]*)")
_QUOTED_VALUE = re.compile(r"\"([^\"$\n]+)\"")
_PARAMETER_VALUE = re.compile(r"([^&\s\"'#]+)")
#: An unquoted value is judged by its start: a harmless one is searched again, from each name within it.
_JUDGED = 100
#: An unquoted value with one of these may run on into the next setting.
_RUNS_ON = re.compile(r"[,;|<>()`]")
#: What follows a switch, or lies between two quoted texts.
_SETTINGS = re.compile(r"\s|=[^=]")
_SIGNATURE = re.compile(r"(?:sig|signature)$", re.I)
_SECRET_PARAMETER = re.compile(r"(?:token|secret|pass|pwd|credentials?)$", re.I)
_SIGNED_QUERY = re.compile(r"\?[^\s\"'#]*")
#: What S3, CloudFront, Google Cloud Storage and Azure write anew with each signature.
_SIGNING_PARAMETER = re.compile(
    r"(?<=[?&])(x-(?:amz|goog)-(?:credential|date|expires|security-token)|expires|policy|key-pair-id"
    r"|awsaccesskeyid|googleaccessid|s[etv]|sk(?:[etv]|oid|tid))=[^&]*",
    re.I,
)

_vaulted: list[str] = []


class _Found(NamedTuple):
    start: int
    end: int
    is_sure: bool


@contextmanager
def vaulted(values: Iterable[str]) -> Iterator[None]:
    """Meanwhile these values, which no name or shape need give away, are secrets too. A process runs one task."""
    added = [value for value in map(str.strip, values) if len(value) >= SHORTEST_SECRET]
    _vaulted.extend(added)
    try:
        yield
    finally:
        for value in added:
            _vaulted.remove(value)


def vaulted_in(value: Any) -> list[str]:
    """Those of the vaulted values that nested data holds. Another host gets no others."""
    texts = [text for _field, _name, text in texts_in(value)] if _vaulted else []
    return sorted({secret for secret in _vaulted for text in texts if secret in text})


def secrets_in(value: Any) -> Iterator[str]:
    """Every recognisable secret in nested data: in its text, and in variables and flags of any shape."""
    for field, name, text in texts_in(value):
        yield from secrets_in_text(text)
        if name and len(text) >= SHORTEST_SECRET and certainty(name, text):
            yield text
        if field in FREE_TEXT:
            yield from (secret for secret in _vaulted if secret in text.replace("$$", "$") or secret in text)


def texts_in(value: Any) -> Iterator[tuple[str, str, str]]:
    """Each text in nested data, with its field and with the variable or flag whose value it is, if any."""
    waiting = [("", "", value)]
    while waiting:
        field, name, value = waiting.pop()
        if isinstance(value, (Mapping, list, tuple)):
            waiting += [place[1:] for place in places_in(value, field)]
        elif isinstance(value, str) or (name and value):
            yield field, name, str(value)


def places_in(value: Any, field: str) -> Iterator[tuple[Any, str, str, Any]]:
    """For each item of a dictionary or a list: its key or index, its field, its variable or flag, and itself."""
    if isinstance(value, Mapping):
        is_entry = "value" in value and isinstance(value.get("name"), str)
        for key, item in value.items():
            if is_entry and key == "value":
                yield key, field, value["name"], item
            elif field in FREE_TEXT and key != "valueFrom":
                yield key, field, str(key) * (field == "env"), item
            else:
                yield key, key, "", item
        return
    for index, (flag, item) in enumerate(zip([None, *value], value, strict=False)):
        is_flag = isinstance(flag, str) and flag.startswith("--") and "=" not in flag and " " not in flag
        yield index, field, str(flag) if is_flag and not (isinstance(item, str) and item[:1] in "-$") else "", item


@lru_cache(maxsize=32768)  # A job's texts are searched for its result, its record and its diff.
def secrets_in_text(text: str) -> frozenset[str]:
    """Tokens of known shapes, passwords and signatures in URLs, private keys, and the values of flags."""
    found = {text[each.start : each.end].strip() for each in _found_in(text)}
    logins = {login for pattern in _LOGINS for login in pattern.findall(text) if login[1] != MASK}
    found |= {unquote(password) for _user, password in logins}
    # A short password is masked together with its user, where it garbles nothing else.
    short = {f"{user}:{password}@" for user, password in logins if len(password) < SHORTEST_SECRET}
    return frozenset({secret for secret in found if len(secret) >= SHORTEST_SECRET} | short)


def credentials_in(text: str, name: str = "") -> list[str]:
    """What is surely a credential in the value of this variable or flag."""
    if name and certainty(name, text) is Certainty.SURE:
        return [text]
    return [text[each.start : each.end] for each in _found_in(text) if each.is_sure]


def without_credentials(text: str, name: str = "") -> str:
    """The value of this variable or flag, as it stays when its credentials are renewed."""
    if credentials_in(text, name) == [text]:
        return MASK
    kept, done = [], 0
    for start, end, _is_sure in sorted(each for each in _found_in(text) if each.is_sure):
        kept += [text[done:start], MASK] * (start >= done)
        done = max(done, end)
    return _SIGNED_QUERY.sub(_without_signing, "".join(kept) + text[done:]) if kept else text


def _without_signing(query: re.Match[str]) -> str:
    is_signed = any(f"{name}={MASK}" in query[0].lower() for name in ("sig", "signature"))
    return _SIGNING_PARAMETER.sub(rf"\1={MASK}", query[0]) if is_signed else query[0]


@lru_cache(maxsize=32768)
def _found_in(text: str) -> tuple[_Found, ...]:
    found = [_Found(*match.span(1), True) for match in _ISSUED.finditer(text) if _is_issued(match[1])]
    if ":" in text or "=" in text or " " in text:  # Each other pattern needs one.
        found += [*_in_addresses(text), *_assigned(text)]
        found += [_Found(*match.span(1), not _RUNS_ON.search(match[1])) for match in _AUTHORIZATION.finditer(text)]
        found += [_Found(*key.span(1), text.startswith("-----END", key.end())) for key in _PRIVATE_KEY.finditer(text)]
    return tuple(each for each in found if text[each.start : each.end].strip() != MASK)


def _is_issued(token: str) -> bool:
    return is_random(token) or token.isupper()


def _in_addresses(text: str) -> Iterator[_Found]:
    for match in _TOKEN_AS_USER.finditer(text):
        yield _Found(*match.span(1), is_random(match[1]))
    for match in (match for pattern in _LOGINS for match in pattern.finditer(text)):
        scheme = _LOGIN_SCHEME.search(text[max(match.start() - 32, 0) : match.start()])
        yield _Found(*match.span(2), bool(scheme) and not _PORT_AND_QUERY.match(match[2]))


def _assigned(text: str) -> Iterator[_Found]:
    position = 0
    while end := _NAME_END.search(text, position):
        position, separator = end.end(), end[1][0]
        before = text[max(end.start(1) - LONGEST_NAME, 0) : end.start(1)]
        start = len(before.rstrip(_NAME_CHARACTERS))
        name, is_parameter = before[start:], separator == "=" and before[:start][-1:] in ("?", "&")
        if not (is_parameter or certainty_of_name(name)) or (separator == " " and not name.startswith("--")):
            continue
        pattern = _PARAMETER_VALUE if is_parameter else _QUOTED_VALUE if separator == '"' else _VALUE
        is_quoted = text[position : position + 1] in "\"'"
        head = pattern.match(text, position, len(text) if is_quoted else position + _JUDGED)
        level = head and (_parameter_certainty if is_parameter else certainty)(name, head[head.lastindex or 0])
        if level and (match := pattern.match(text, position)):
            position, group = match.end(), match.lastindex or 0
            runs_on = (position == match.end(group) and _RUNS_ON.search(match[group])) or _SETTINGS.search(match[group])
            yield _Found(*match.span(group), level is Certainty.SURE and not runs_on)


def _parameter_certainty(name: str, value: str) -> Certainty:
    """In a URL, a token is not a tokenizer's."""
    if _SIGNATURE.search(name):
        return Certainty.SURE if len(value) >= 16 and not is_path(value) else Certainty.LIKELY
    return max(certainty(name, value), Certainty(bool(_SECRET_PARAMETER.search(name))))
