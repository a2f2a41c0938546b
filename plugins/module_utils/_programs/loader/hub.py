# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Speaks to the Hugging Face Hub, or a mirror of it. No message quotes the server's words: they can echo the token."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote, urljoin, urlsplit

from .blob import Blob
from .credentials import lacks_keys
from .problem import Problem
from .progress import Progress
from .receipt import Order
from .transfer import Interrupted, SourceClient, align, body_of, cut_short, rest_of, retry_after, retrying, status_of
from .web import refusal

ENDPOINT = "https://huggingface.co"
#: A commit's or a file's, by SHA-1 or SHA-256.
HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
UNREACHABLE = "Check that pods can reach the Hub and the hosts that it redirects to, or give a mirror as endpoint."
#: In order of preference. Another service's token, such as GITHUB_TOKEN, must not be sent.
_TOKEN_KEYS = (
    "hf_token",
    r"(hf|hugging_?face)[_.]?(hub_?)?((api|access|auth|read)_?)?(token|key)?",
    r"((api|access|auth|hub)_?)?token(\.txt)?",
)
_NEXT_PAGE = re.compile(r'<([^<>]+)>[^<]*?\brel="?next\b')
_MAX_REPLY_BYTES = 64 << 20
_RATE_WINDOW_SECONDS = 300


class HubFile(NamedTuple):
    path: str
    size: int
    hash: str
    is_lfs: bool  # the hash is then the content's SHA-256, and otherwise Git's


def _token(order: Order, secret: dict[str, str]) -> str:
    named = [value for pattern in _TOKEN_KEYS for key, value in secret.items() if re.fullmatch(pattern, key)]
    tokens = named[:1] or list({value for value in secret.values() if re.fullmatch(r"hf_\w+", value)})
    if len(tokens) == 1 and tokens[0]:
        return tokens[0].removeprefix("Bearer ")
    if secret.keys() - {"ca.crt"}:
        raise lacks_keys(order.secret, secret, "HF_TOKEN, with an access token as its value")
    return ""


class Hub:
    """With a `timeout`, a question gets one try of that length."""

    def __init__(self, order: Order, secret: dict[str, str], progress: Progress, timeout: float = 0) -> None:
        self._timeout = timeout
        self._order = order
        self._progress = progress
        self._endpoint = order.endpoint or ENDPOINT
        self._api = f"{self._endpoint}/api/{order.repository}"
        self._page = f"{self._endpoint}/{order.repository.removeprefix('models/')}"
        token = _token(order, secret)
        self._has_token = bool(token)
        self._client = SourceClient(order, secret, token and f"Bearer {token}", self._refusal, timeout)

    def pin(self) -> str:
        """The commit that the revision stands for now."""
        if HASH.fullmatch(self._order.revision):
            return self._order.revision
        info = self._ask(f"{self._api}/revision/{quote(self._order.revision, safe='')}", dict)[0]
        if not HASH.fullmatch(str(info.get("sha"))):
            raise self._not_a_hub()
        return str(info["sha"])

    def files(self, commit: str) -> Iterator[HubFile]:
        url, seen = f"{self._api}/tree/{commit}?recursive=true", set()
        while url:
            if url in seen:
                raise Problem("the pages of its list of files go round in a circle. Check the endpoint.")
            seen.add(url)
            entries, headers = self._ask(url, list)
            try:
                found = [self._file(entry) for entry in entries if entry["type"] == "file"]
                url = _next_page(url, headers)
            except (KeyError, TypeError, ValueError):
                raise self._not_a_hub() from None
            yield from found

    def extend(self, blob: Blob, commit: str, file: HubFile) -> None:
        """One try at the rest of the file."""
        with self._client.open(f"{self._page}/resolve/{commit}/{quote(file.path)}", rest_of(blob)) as response:
            stated = align(blob, response)
            blob.append(_until_past(file.size - blob.size, body_of(response, blob.size)))
        total = file.size if stated is None else min(stated, file.size)
        if blob.size < total:
            raise cut_short(blob.size, total)

    def _file(self, entry: Any) -> HubFile:
        stored = entry.get("lfs") or entry
        file = HubFile(entry["path"], stored["size"], stored["oid"], stored is not entry)
        if set(file.hash) == {"*"}:  # A gated repository can be listed by anybody, but may hide its hashes.
            raise self._gated()
        if not (str.encode(file.path) and isinstance(file.size, int) and file.size >= 0 and HASH.fullmatch(file.hash)):
            raise ValueError
        return file

    def _ask(self, url: str, shape: type) -> tuple[Any, Any]:
        """The reply's JSON and its headers."""

        def attempt() -> tuple[bytes, Any]:
            self._progress.begin(f"listing {self._order.origin}")
            with self._client.open(url, {}) as response:
                stated = min(response.length or 0, _MAX_REPLY_BYTES)
                body = b"".join(_until_past(_MAX_REPLY_BYTES, body_of(response)))
            if len(body) < stated:
                raise cut_short(len(body), stated)
            return body, response.headers

        try:
            body, headers = attempt() if self._timeout else retrying(attempt, UNREACHABLE)
        except Interrupted as error:
            raise Problem(f"{error}.") from None
        try:
            value = json.loads(body)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, shape):
            raise self._not_a_hub()
        return value, headers

    def _not_a_hub(self) -> Problem:
        return Problem(f"{self._endpoint} does not answer as the Hugging Face Hub does. Check endpoint and any proxy.")

    def _refusal(self, response: Any) -> Exception:
        status, code = response.status, response.headers.get("X-Error-Code", "")
        said = str(response.headers.get("X-Error-Message", "")).lower()
        if status == 429:
            return self._rate_limited(response.headers)
        if code == "GatedRepo":
            return self._gated()
        if code == "RevisionNotFound":
            return self._no_revision()
        if code == "EntryNotFound":
            return Problem("the server lists it, but does not have it. Leave it out with exclude, or check endpoint.")
        if status not in (401, 403, 404):
            return refusal(response)
        host = urlsplit(response.url).netloc
        if host != urlsplit(self._endpoint).netloc and not code:
            return Problem(f"the Hub redirects to {host}, where the answer is {status_of(response)}. {UNREACHABLE}")
        if "disabled" in said:
            return Problem("the Hub has disabled this repository. Choose another.")
        if self._has_token and status == 401 and ("invalid" in said or "expired" in said):
            return Problem(f"the Hub does not accept the token in Secret {self._order.secret}. Put a valid one there.")
        if status == 403:
            return Problem(f"access is denied ({status_of(response)}). Check any proxy, and {self._token_advice()}.")
        # The Hub answers alike for what is missing and what is private, and a mirror may not say what is missing.
        missing = "repository or revision" if status == 404 and not code else "repository"
        prefix = " (a data set's starts with hf://datasets/)" if self._order.repository.startswith("models/") else ""
        return Problem(
            f"{self._endpoint} has no such {missing}, or it is private. "
            f"Check the URL{prefix}; for a private one, {self._token_advice()}."
        )

    def _token_advice(self) -> str:
        if self._has_token:
            return f"see that the token in Secret {self._order.secret} may read it"
        return "give the source a secret that holds HF_TOKEN"

    def _gated(self) -> Problem:
        return Problem(f"the repository is gated. Ask for access at {self._page}, and {self._token_advice()}.")

    def _no_revision(self) -> Problem:
        revision = self._order.revision
        if HASH.fullmatch(revision) and revision not in self._order.url:
            return Problem(
                f"the claim was loaded from commit {revision}, which the repository no longer has. "
                "Set refresh: changed to load what it has now."
            )
        paths = " To choose files, use include." if "/" in revision else ""
        return Problem(f"the repository has no branch, tag or commit {revision!r}. Correct the URL after its @.{paths}")

    def _rate_limited(self, headers: Any) -> Exception:
        stated = re.search(r"\bt\s*=\s*(\d{1,9})", str(headers.get("RateLimit", "")))
        seconds = int(stated[1]) if stated else retry_after(headers, at_most=10**9)
        cause = "the Hub's rate limit is reached (HTTP 429)"
        advice = f"Run again {f'in {seconds:.0f} s' if seconds > 0 else 'later'}; what has arrived is kept."
        if not self._has_token:
            advice += " A secret that holds HF_TOKEN raises the limit."
        if seconds > _RATE_WINDOW_SECONDS:
            return Problem(f"{cause}. {advice}")
        self._progress.begin(f"waiting up to {max(seconds, 1):.0f} s for the Hub's rate limit")
        return Interrupted(cause, seconds, advice)


def _next_page(url: str, headers: Any) -> str:
    """A mirror may pass on the Hub's own link. The token stays with the mirror, which is asked in its place."""
    link = _NEXT_PAGE.search(", ".join(map(str, headers.get_all("Link", []))))
    if not link:
        return ""
    present, following = urlsplit(url), urlsplit(urljoin(url, link[1]))
    return (following if following[:2] == present[:2] else present._replace(query=following.query)).geturl()


def _until_past(limit: int, pieces: Iterator[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        yield piece
        limit -= len(piece)
        if limit < 0:
            return
