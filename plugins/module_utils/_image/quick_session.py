# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A session for a look-up that a task can do without, at a registry of which the user has told us nothing."""

from __future__ import annotations

import os
import socket
import ssl
import threading
from collections.abc import Mapping
from concurrent import futures
from typing import IO
from urllib.request import Request

from .._core.errors import KubetrainError
from .logins import Login
from .names import DOCKER_HUB, is_loopback
from .session import RegistrySession, Response

#: For each request, with the look-up of its host.
ANSWER_SECONDS = 3.0
PROXY_VARIABLE = "KUBETRAIN_REGISTRY_PROXY"


class NoAnswer(KubetrainError):
    """The controller cannot reach the registry."""


class QuickSession(RegistrySession):
    """It never retries. It takes plain HTTP from any registry, but then asks one on another machine anonymously."""

    ways_to_log_in = "Name a Secret that this account may read in image_pull_secrets, or run:"

    def unreachable(self, error: Exception) -> KubetrainError:
        reason = getattr(error, "reason", error)
        advice = f"Check the network, and set {PROXY_VARIABLE} if it takes a proxy."
        if isinstance(reason, ssl.SSLCertVerificationError):
            advice = "For a private authority, set SSL_CERT_FILE to its certificate."
        return NoAnswer(f"Cannot reach the registry {self.image.registry}: {reason}. {advice}")

    def _proxies(self) -> dict[str, str] | None:
        proxy = os.environ.get(PROXY_VARIABLE)
        return {"http": proxy, "https": proxy} if proxy else None

    def _may_lack_tls(self, reason: object) -> bool:
        if self._authorization or isinstance(reason, (ssl.SSLCertVerificationError, TimeoutError, socket.gaierror)):
            return False
        # Without a port in its name, plain HTTP is on another one.
        has_port = ":" in self.image.registry.rpartition("]")[2]
        return self.image.registry != DOCKER_HUB and (
            not has_port or isinstance(reason, (ssl.SSLError, ConnectionResetError))
        )

    @property
    def _is_anonymous(self) -> bool:
        return self._scheme == "http" and not is_loopback(self.image.registry)

    def _login(self) -> Login | None:
        return None if self._is_anonymous else super()._login()

    def _refused(self, login: Login | None, response: Response) -> KubetrainError:
        if self._is_anonymous:
            return NoAnswer(
                f"The registry {self.image.registry} wants a login but speaks plain HTTP, over which none is sent."
                " Give it TLS."
            )
        return super()._refused(login, response)

    def _open(self, method: str, url: str, headers: Mapping[str, str], body: bytes | IO[bytes] | None) -> Response:
        """In a thread, since a socket's timeout bounds neither the resolver nor the sum over a host's addresses."""
        answer: futures.Future[Response] = futures.Future()

        def ask(request: Request) -> None:
            try:
                answer.set_result(self._open_once(request, ANSWER_SECONDS))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=ask, args=[self._request(method, url, headers, body)], daemon=True).start()
        if not futures.wait([answer], ANSWER_SECONDS).done:
            raise TimeoutError(f"no answer within {ANSWER_SECONDS:g} s")
        return answer.result()
