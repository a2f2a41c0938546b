# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Downloads the file at an http(s) URL. No message may quote the URL: it can be signed."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote, urlsplit

from .blob import Blob
from .credentials import lacks_keys
from .http_client import basic, split_login
from .parts import Parts
from .problem import Problem, require_room
from .progress import Progress
from .receipt import Order
from .reply import settle
from .transfer import (
    Interrupted,
    SourceClient,
    align,
    cut_short,
    passing_failure,
    rest_of,
    retry_after,
    retrying,
    status_of,
    version_of,
)

_UNREACHABLE = "Check that pods can reach the server, then run again."
_ADVICE = {
    401: "Give the source a secret with credentials that the server accepts.",
    403: "Check the source's secret; a signed URL may have expired.",
    407: "Give the proxy's credentials in HTTPS_PROXY, through helper_pod.",
}


def _authorization(order: Order, secret: dict[str, str]) -> str:
    if "authorization" in secret:
        return secret["authorization"]
    if "token" in secret:
        return f"Bearer {secret['token']}"
    if "username" in secret and "password" in secret:
        return basic(secret["username"], secret["password"])
    if secret and "ca.crt" not in secret:
        raise lacks_keys(order.secret, secret, "username and password, or token, authorization or ca.crt")
    return split_login(order.url)[1]


def _answer(response: Any) -> str:
    return f"the server answered {status_of(response)}"


def refusal(response: Any) -> Exception:
    advice = _ADVICE.get(response.status, "Check the URL.")
    return passing_failure(response) or Problem(f"{_answer(response)}. {advice}")


class WebSource:
    def __init__(self, order: Order, secret: dict[str, str], progress: Progress, timeout: float = 0) -> None:
        url = urlsplit(order.url)
        safe = "%/:=&?~+!$,;'@()*[]"
        self._url = url._replace(
            netloc=url.netloc.rpartition("@")[2], path=quote(url.path, safe), query=quote(url.query, safe), fragment=""
        ).geturl()
        self._order = order
        self._progress = progress
        self._client = SourceClient(order, secret, _authorization(order, secret), refusal, timeout)
        self._parts = Parts(self._open)

    def current_version(self) -> str:
        """Empty if the server does not say. A GET, because a URL is signed for one method only."""
        try:
            with self._open({}) as response:
                return version_of(response.headers)
        except Interrupted:
            return ""  # the download that follows has the retries

    def download(self, blob: Blob) -> str:
        """Fill the blob, and return the server's version mark."""
        headers = retrying(lambda: self._continue(blob), _UNREACHABLE, lambda: blob.size)
        version = blob.version
        settle(blob, headers, self._order)
        return version

    def _continue(self, blob: Blob) -> Any:
        """Returns the reply's headers."""
        # Without a version mark or a checksum, nothing would tell that the two halves are of different files.
        with self._open(rest_of(blob) if blob.version or self._order.checksum else {}) as response:
            total = align(blob, response)
            require_room(blob.folder, (total or 0) - blob.size, "downloading it")
            self._progress.begin(f"downloading {self._order.origin}", total or 0, blob.size)
            blob.append(self._parts.body(response, blob.size, total, blob.version))
        if total is not None and blob.size < total:
            raise cut_short(blob.size, total)
        if total is None and not blob.size and not response.chunked:
            raise Interrupted("the connection was cut before any data")
        return response.headers

    def _open(self, headers: dict[str, str]) -> Any:
        response = self._client.open(self._url, headers)
        # 202 stands for a file that is still being made, or for a check that the client is a browser.
        if response.status == 202 and not (self._order.checksum and response.length):
            response.close()
            raise Interrupted(f"{_answer(response)} in place of the file", retry_after(response.headers))
        if response.status in (204, 205):
            response.close()
            raise Problem(f"{_answer(response)}, and sent no file. Check the URL.")
        return response
