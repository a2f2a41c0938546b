# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Requests over http(s), with credentials, retries and resume. No message may quote a URL: it can be signed."""

from __future__ import annotations

import contextlib
import email.utils
import http.client
import re
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from .blob import Blob
from .http_client import opener_for
from .problem import Problem, human_size
from .receipt import Order
from .wire import CHUNK

T = TypeVar("T")

RETRY_DELAYS = (0.5, 1, 2, 4)
TIMEOUT_SECONDS = 60
_MAX_RETRY_AFTER = 60
_UNKNOWN_AUTHORITY = (2, 18, 19, 20, 21)  # OpenSSL's codes


class Interrupted(Exception):
    """A failure that another try may get past."""

    def __init__(self, cause: str, retry_after: float = 0, advice: str = "") -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        self.advice = advice


def retrying(attempt: Callable[[], T], advice: str, reached: Callable[[], int] = lambda: 0) -> T:
    """A try that has `reached` further than any before it starts the count anew."""
    failures, furthest = 0, reached()
    while True:
        try:
            return attempt()
        except Interrupted as error:
            if reached() > furthest:
                failures, furthest = 0, reached()
            if failures == len(RETRY_DELAYS):
                raise Problem(f"{error}, {failures + 1} times in a row. {error.advice or advice}") from None
            time.sleep(max(RETRY_DELAYS[failures], error.retry_after))
            failures += 1


def version_of(headers: Any) -> str:
    """What If-Range accepts: a strong ETag, or else the date."""
    etag = str(headers.get("ETag", ""))
    return etag if etag and not etag.startswith("W/") else str(headers.get("Last-Modified", ""))


def status_of(response: Any) -> str:
    return f"HTTP {response.status} {http.client.responses.get(response.status, '')}".strip()


def retry_after(headers: Any, at_most: float = _MAX_RETRY_AFTER) -> float:
    """It is given in seconds, or as a date."""
    given, seconds = str(headers.get("Retry-After", "")).strip(), 0.0
    with contextlib.suppress(ValueError, TypeError, OverflowError, IndexError):
        seconds = (
            int(given) if given.isdecimal() else email.utils.parsedate_to_datetime(given).timestamp() - time.time()
        )
    return min(seconds, at_most)


def passing_failure(response: Any) -> Interrupted | None:
    if response.status in (408, 425, 429) or response.status >= 500:
        return Interrupted(f"the server answered {status_of(response)}", retry_after(response.headers))
    return None


def body_of(response: Any, received: int = 0) -> Iterator[bytes]:
    try:
        while piece := response.read1(CHUNK):
            received += len(piece)
            yield piece
    except (OSError, http.client.HTTPException) as error:
        raise Interrupted(f"the connection was cut after {human_size(received)} ({_cause(error)})") from None


def cut_short(received: int, total: int) -> Interrupted:
    return Interrupted(f"the connection was cut after {human_size(received)} of {human_size(total)}")


def align(blob: Blob, response: Any) -> int | None:
    """Makes the blob end where the reply's body begins. Returns the whole file's size, if the server states it."""
    if response.status == 416:
        blob.restart()
        raise Interrupted("the server refused to continue the download")
    if response.status != 206:
        blob.restart(version_of(response.headers))
        return response.length
    span = re.fullmatch(r"bytes (\d{1,19})-\d+/(\d{1,19})", response.headers.get("Content-Range", "").strip())
    if not span or int(span[1]) != blob.size or version_of(response.headers) not in ("", blob.version):
        blob.restart()
        raise Interrupted("the server sent another part of the file than was asked for")
    return int(span[2])


def rest_of(blob: Blob) -> dict[str, str]:
    """The headers that ask for what the blob lacks."""
    if not blob.size:
        return {}
    return {"Range": f"bytes={blob.size}-", **({"If-Range": blob.version} if blob.version else {})}


class SourceClient:
    """`refusal` says what an error reply means for this kind of source. A `timeout` of 0 is the usual one."""

    def __init__(
        self,
        order: Order,
        secret: dict[str, str],
        authorization: str,
        refusal: Callable[[Any], Exception],
        timeout: float = 0,
    ) -> None:
        self._secret_name = order.secret
        self._refusal = refusal
        self._timeout = timeout or TIMEOUT_SECONDS
        self._headers = {"User-Agent": "kubetrain-loader", "Accept": "*/*"}
        if authorization:
            if not (authorization.isascii() and authorization.isprintable()):
                raise Problem(
                    f"the credentials in Secret {order.secret} hold a line break or a character not in ASCII."
                )
            self._headers["Authorization"] = authorization
        self._has_authority = "ca.crt" in secret
        try:
            self._opener = opener_for(secret.get("ca.crt"))
        except ValueError:
            raise Problem(f"ca.crt in Secret {order.secret} is not a PEM certificate.") from None

    def open(self, url: str, headers: dict[str, str]) -> Any:
        request = urllib.request.Request(url, headers={**self._headers, **headers})
        try:
            return self._opener.open(request, timeout=self._timeout)
        except urllib.error.HTTPError as error:
            if error.code == 416 and "Range" in headers:
                return error
            error.close()
            raise self._refusal(error) from None
        except (OSError, http.client.HTTPException, ValueError) as error:
            reason = error.reason if isinstance(error, urllib.error.URLError) else error
            if isinstance(reason, ssl.SSLCertVerificationError):
                raise self._distrust(reason) from None
            raise Interrupted(f"the server could not be reached ({_cause(reason)})") from None

    def _distrust(self, error: ssl.SSLCertVerificationError) -> Problem:
        if error.verify_code not in _UNKNOWN_AUTHORITY:
            advice = "Check the URL's host name, or have the server's certificate put right."
        elif self._has_authority:
            advice = f"ca.crt in Secret {self._secret_name} is not its authority, or lacks an intermediate one."
        else:
            advice = "Put its authority's certificate in the source's secret, as ca.crt."
        return Problem(f"the server's certificate is not trusted ({error.verify_message}). {advice}")


def _cause(error: object) -> str:
    return (error.strerror or str(error)) if isinstance(error, OSError) else type(error).__name__
