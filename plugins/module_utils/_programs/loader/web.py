# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Downloads over http(s), with credentials, retries and resume. No message may quote the URL: it can be signed."""

from __future__ import annotations

import base64
import http.client
import re
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from .blob import Blob
from .credentials import lacks_keys
from .problem import Problem, human_size, require_room
from .progress import Progress
from .receipt import Order
from .wire import CHUNK

RETRY_DELAYS = (0.5, 1, 2, 4)
TIMEOUT_SECONDS = 60
_MAX_RETRY_AFTER = 60
_ADVICE = {
    401: "Give the source a secret with credentials that the server accepts.",
    403: "Check the source's secret; a signed URL may have expired.",
}


class _Interrupted(Exception):
    """A failure that another try may get past."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class _Redirects(urllib.request.HTTPRedirectHandler):
    """urllib would hand our credentials to whichever host a redirect names."""

    http_error_308 = urllib.request.HTTPRedirectHandler.http_error_302

    def redirect_request(self, req: Any, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Any:
        old, new = urlsplit(req.full_url), urlsplit(newurl)
        if new.scheme not in ("http", "https"):
            raise Problem(f"the server redirects to a {new.scheme}: address. Use an http or https one.")
        request = urllib.request.Request(newurl, headers=req.headers)
        upgraded = new.scheme == "https" and new.hostname == old.hostname and not new.port and not old.port
        if old[:2] != new[:2] and not upgraded:
            request.remove_header("Authorization")
        return request


def _basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def _authorization(order: Order, secret: dict[str, str]) -> str:
    url = urlsplit(order.url)
    if "authorization" in secret:
        return secret["authorization"]
    if "token" in secret:
        return f"Bearer {secret['token']}"
    if "username" in secret and "password" in secret:
        return _basic(secret["username"], secret["password"])
    if secret and "ca.crt" not in secret:
        raise lacks_keys(order.secret, secret, "username and password, or token, authorization or ca.crt")
    return _basic(unquote(url.username), unquote(url.password or "")) if url.username else ""


def _version(headers: Any) -> str:
    """What If-Range accepts: a strong ETag, or else the date."""
    etag = str(headers.get("ETag", ""))
    return etag if etag and not etag.startswith("W/") else str(headers.get("Last-Modified", ""))


class WebSource:
    def __init__(self, order: Order, secret: dict[str, str], progress: Progress) -> None:
        url = urlsplit(order.url)
        safe = "%/:=&?~+!$,;'@()*[]"
        self._url = url._replace(
            netloc=url.netloc.rpartition("@")[2], path=quote(url.path, safe), query=quote(url.query, safe), fragment=""
        ).geturl()
        self._order = order
        self._progress = progress
        self._headers = {"User-Agent": "kubetrain-loader", "Accept": "*/*"}
        if authorization := _authorization(order, secret):
            if not (authorization.isascii() and authorization.isprintable()):
                raise Problem(
                    f"the credentials in Secret {order.secret} hold a line break or a character not in ASCII."
                )
            self._headers["Authorization"] = authorization
        context = ssl.create_default_context()
        if "ca.crt" in secret:
            try:
                context.load_verify_locations(cadata=secret["ca.crt"])
            except (ssl.SSLError, ValueError, TypeError):
                raise Problem(f"ca.crt in Secret {order.secret} is not a PEM certificate.") from None
        self._opener = urllib.request.build_opener(_Redirects, urllib.request.HTTPSHandler(context=context))

    def current_version(self) -> str:
        """Empty if the server does not say. A GET, because a URL is signed for one method only."""
        try:
            with self._open({}) as response:
                return _version(response.headers)
        except _Interrupted:
            return ""  # the download that follows has the retries

    def download(self, blob: Blob) -> str:
        """Fill the blob, and return the server's version mark."""
        failures, furthest = 0, blob.size
        while True:
            try:
                self._continue(blob)
                return blob.version
            except _Interrupted as error:
                if blob.size > furthest:
                    failures, furthest = 0, blob.size
                if failures == len(RETRY_DELAYS):
                    raise Problem(
                        f"{error}, {failures + 1} times in a row. Check that pods can reach the server, then run again."
                    ) from None
                time.sleep(max(RETRY_DELAYS[failures], error.retry_after))
                failures += 1

    def _continue(self, blob: Blob) -> None:
        headers = {}
        # Without a version mark or a checksum, nothing would tell that the two halves are of different files.
        if blob.size and (blob.version or self._order.checksum):
            headers = {"Range": f"bytes={blob.size}-", **({"If-Range": blob.version} if blob.version else {})}
        with self._open(headers) as response:
            total = response.length
            if response.status == 206:
                span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", "").strip())
                if not span or int(span[1]) != blob.size or _version(response.headers) not in ("", blob.version):
                    blob.restart()
                    raise _Interrupted("the server sent another part of the file than was asked for")
                total = int(span[2])
            elif response.status == 416:
                blob.restart()
                raise _Interrupted("the server refused to continue the download")
            else:
                blob.restart(_version(response.headers))
            require_room(blob.folder, (total or 0) - blob.size, "downloading it")
            self._progress.begin(f"downloading {self._order.origin}", total or 0, blob.size)
            blob.append(self._body(response, blob))
        if total is not None and blob.size < total:
            raise _Interrupted(f"the connection was cut after {human_size(blob.size)} of {human_size(total)}")

    def _body(self, response: Any, blob: Blob) -> Iterator[bytes]:
        try:
            while piece := response.read1(CHUNK):
                yield piece
        except (OSError, http.client.HTTPException) as error:
            raise _Interrupted(f"the connection was cut after {human_size(blob.size)} ({_cause(error)})") from None

    def _open(self, headers: dict[str, str]) -> Any:
        request = urllib.request.Request(self._url, headers={**self._headers, **headers})
        try:
            return self._opener.open(request, timeout=TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            if error.code == 416 and headers:
                return error
            error.close()
            answer = f"the server answered HTTP {error.code} {http.client.responses.get(error.code, '')}".strip()
            if error.code in (408, 425, 429) or error.code >= 500:
                wait = error.headers.get("Retry-After", "")
                raise _Interrupted(answer, min(int(wait), _MAX_RETRY_AFTER) if wait.isdecimal() else 0) from None
            raise Problem(f"{answer}. {_ADVICE.get(error.code, 'Check the URL.')}") from None
        except (OSError, http.client.HTTPException, ValueError) as error:
            reason = error.reason if isinstance(error, urllib.error.URLError) else error
            if isinstance(reason, ssl.SSLCertVerificationError):
                raise Problem(
                    f"the server's certificate is not trusted ({reason.verify_message}). "
                    "Put its authority's certificate in the source's secret, as ca.crt."
                ) from None
            raise _Interrupted(f"the server could not be reached ({_cause(reason)})") from None


def _cause(error: object) -> str:
    return (error.strerror or str(error)) if isinstance(error, OSError) else type(error).__name__
