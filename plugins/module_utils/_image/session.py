# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Requests to one repository of a registry: scheme, basic and token logins, retries, and errors in our words."""

from __future__ import annotations

import json
import re
import socket
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from http.client import HTTPException, HTTPResponse
from typing import IO, Any
from urllib.error import HTTPError
from urllib.parse import parse_qs, urlencode, urljoin, urlsplit
from urllib.request import HTTPRedirectHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request, build_opener

from .._core.errors import KubetrainError
from .._kube.tls import client_context
from .logins import Login, Logins
from .names import DOCKER_HUB, ImageName, is_loopback

Response = HTTPResponse | HTTPError
TIMEOUT = 60
RETRY_PAUSES = (0.5, 2.0)
MAX_ANSWER_BYTES = 4 * 1024 * 1024  # what registries allow a manifest
_PASSING_TROUBLE = (429, 500, 502, 503, 504)


class Refused(KubetrainError):
    """The registry wants a login, or a better one."""


class LoginNeeded(Refused):
    """No login was sent."""


class RegistryDenied(Refused):
    """The login is good, but the registry does not allow it this request."""


@dataclass(frozen=True)
class Access:
    logins: Logins
    validate_certs: bool = True
    ca_cert: str | None = None

    def is_strict(self, registry: str) -> bool:
        """Like the engines and the kubelet, take any certificate or plain HTTP from this machine's own registry."""
        return self.validate_certs and not is_loopback(registry)


class _KeepMethod(HTTPRedirectHandler):
    """urllib turns a redirected HEAD into a GET, for which a bucket's signed address is not valid."""

    def redirect_request(self, req: Request, *arguments: Any, **options: Any) -> Request | None:
        redirected = super().redirect_request(req, *arguments, **options)
        if redirected and req.method == "HEAD":
            redirected.method = "HEAD"
        return redirected


class RegistrySession:
    ways_to_log_in = "Give a username and password, or run:"

    def __init__(self, image: ImageName, access: Access) -> None:
        self.image = image
        self._access = access
        self._strict = access.is_strict(image.registry)
        self._host = "registry-1.docker.io" if image.registry == DOCKER_HUB else image.registry
        self._scheme = "https"
        self._authorization: dict[str, str] = {}
        #: Where and how tokens are fetched, once the registry has asked for one.
        self._token_terms: dict[str, str] = {}

    def request(
        self,
        method: str,
        path: str,
        accept: tuple[int, ...],
        headers: Mapping[str, str] | None = None,
        body: bytes | IO[bytes] | None = None,
    ) -> Response:
        """Send a request for a path below the repository, or for a Location that the registry gave."""
        try:
            response = self._send(method, path, headers or {}, body)
            login = None
            # Some registries answer 403, not 401, to a token that lacks the scope.
            if response.status in (401, 403):
                login = self._login()
                if self._answer_challenge(response, login, self._scopes(method, path)):
                    response = self._send(method, path, headers or {}, body)
        except (OSError, HTTPException, ValueError) as error:
            raise self.unreachable(error) from None
        if response.status in accept:
            return response
        if response.status in (401, 403):
            raise (
                self._denied(login, method, response) if login and self._token_terms else self._refused(login, response)
            )
        raise KubetrainError(f"The registry answered {method} for {self.image.repository} with {_describe(response)}.")

    def unreachable(self, error: Exception) -> KubetrainError:
        reason = getattr(error, "reason", error)
        advice = "Check its name and port, and the network."
        if isinstance(reason, ssl.SSLError) and self._strict:
            advice = "Set ca_cert for a private authority, or validate_certs to false for a registry without TLS."
        return KubetrainError(f"Cannot reach the registry {self.image.registry}: {reason}. {advice}")

    def _login(self) -> Login | None:
        return self._access.logins.find(self.image)

    def _proxies(self) -> dict[str, str] | None:
        """None stands for those of the environment."""
        return None

    @cached_property
    def _opener(self) -> OpenerDirector:
        """One for all requests: Ansible's open_url would load every trusted certificate for each."""
        tls = client_context(self._strict)
        if self._strict:
            tls.load_default_certs()
        if self._access.ca_cert:
            tls.load_verify_locations(self._access.ca_cert)
        proxies = ProxyHandler({} if is_loopback(self.image.registry) else self._proxies())
        return build_opener(HTTPSHandler(context=tls), proxies, _KeepMethod())

    def _send(self, method: str, path: str, headers: Mapping[str, str], body: bytes | IO[bytes] | None) -> Response:
        url = urljoin(f"{self._scheme}://{self._host}/v2/{self.image.path}/", path)
        authorization = self._authorization if urlsplit(url).netloc == self._host else {}
        try:
            return self._open(method, url, {**headers, **authorization}, body)
        except OSError as error:
            if self._scheme == "http" or not self._may_lack_tls(getattr(error, "reason", error)):
                raise
        self._scheme = "http"
        return self._send(method, path, headers, body)

    def _may_lack_tls(self, reason: object) -> bool:
        return not self._strict and isinstance(reason, (ssl.SSLError, ConnectionResetError))

    def _open(self, method: str, url: str, headers: Mapping[str, str], body: bytes | IO[bytes] | None) -> Response:
        pauses = iter(RETRY_PAUSES)
        while True:
            try:
                response = self._open_once(self._request(method, url, headers, body), TIMEOUT)
                if response.status not in _PASSING_TROUBLE or (pause := next(pauses, None)) is None:
                    return response
            except OSError as error:
                if not self._may_pass(getattr(error, "reason", error)) or (pause := next(pauses, None)) is None:
                    raise
            time.sleep(pause)

    @staticmethod
    def _request(method: str, url: str, headers: Mapping[str, str], body: bytes | IO[bytes] | None) -> Request:
        if body is not None and not isinstance(body, bytes):
            body.seek(0)
        request = Request(url, body, {"User-Agent": "kubetrain.core"}, method=method)
        for name, value in headers.items():
            # A blob is often a redirect to a bucket, which must not see the login.
            (request.add_unredirected_header if name == "Authorization" else request.add_header)(name, value)
        return request

    def _open_once(self, request: Request, timeout: float) -> Response:
        try:
            response: HTTPResponse = self._opener.open(request, timeout=timeout)
        except HTTPError as error:
            return error
        return response

    def _may_pass(self, reason: object) -> bool:
        if isinstance(reason, ConnectionResetError):  # which is also how a registry without TLS answers a handshake
            return self._strict or self._scheme == "http"
        return isinstance(reason, (ConnectionError, socket.gaierror))

    def _scopes(self, method: str, path: str) -> list[str]:
        """What a request needs. A registry's challenge may name less, or nothing."""
        actions = "pull" if method in ("GET", "HEAD") else "pull,push"
        mounted = parse_qs(urlsplit(path).query).get("from", [])
        return [f"repository:{self.image.path}:{actions}", *(f"repository:{source}:pull" for source in mounted)]

    def _answer_challenge(self, response: Response, login: Login | None, needed: list[str]) -> bool:
        challenge, scopes = response.headers.get("WWW-Authenticate", ""), []
        if challenge.lower().startswith("bearer"):
            pairs = re.findall(r'(\w+)=(?:"([^"]*)"|([^,\s]*))', challenge)
            self._token_terms |= {key.lower(): quoted or bare for key, quoted, bare in pairs}
            scopes = self._token_terms.pop("scope", "").split()
        if self._token_terms:
            token = self._fetch_token(self._token_terms, _merged([*scopes, *needed]), login)
            self._authorization = {"Authorization": f"Bearer {token}"}
        elif login and response.status == 401:
            self._authorization = {"Authorization": f"Basic {login.encoded}"}
        return bool(self._authorization)

    def _fetch_token(self, terms: Mapping[str, str], scopes: list[str], login: Login | None) -> str:
        realm = terms.get("realm", "")
        is_exposed = login and self._access.is_strict(urlsplit(realm).netloc)
        is_plain_allowed = self._scheme == "http" or not self._strict
        if not realm.startswith(("https://", "http://") if is_plain_allowed and not is_exposed else "https://"):
            raise KubetrainError(f"The registry {self.image.registry} asks for a login at {realm!r}, without TLS.")
        query = [("service", terms.get("service", "")), *(("scope", scope) for scope in scopes)]
        if login and login.is_refresh_token:
            grant = [("grant_type", "refresh_token"), ("refresh_token", login.password), ("client_id", "kubetrain")]
            form = {"Content-Type": "application/x-www-form-urlencoded"}
            response = self._open("POST", realm, form, urlencode(query + grant).encode())
        else:
            basic = {"Authorization": f"Basic {login.encoded}"} if login else {}
            response = self._open("GET", realm + ("&" if "?" in realm else "?") + urlencode(query), basic, None)
        if response.status in (400, 401, 403):
            raise self._refused(login, response)
        answer = _json_of(response) if response.status == 200 else {}
        if not (token := answer.get("token") or answer.get("access_token")):
            raise KubetrainError(f"{realm} gave no token for {self.image.repository}: {_describe(response)}.")
        return str(token)

    def _denied(self, login: Login, method: str, response: Response) -> RegistryDenied:
        action = "read" if method in ("GET", "HEAD") else "push to"
        return RegistryDenied(
            f"The registry refused the login {login.username!r} the right to {action} {self.image.repository} "
            f"({_describe(response)}). Check the repository's name, and the rights of the account or token."
        )

    def _refused(self, login: Login | None, response: Response) -> KubetrainError:
        registry, repository, answer = self.image.registry, self.image.repository, _describe(response)
        if login:
            return Refused(
                f"The registry refused the login {login.username!r} for {repository} ({answer}). "
                "Check the password, and that the account may use this repository."
            )
        return LoginNeeded(f"{repository} needs a login ({answer}). {self.ways_to_log_in} docker login {registry}")


def _merged(scopes: list[str]) -> list[str]:
    """One scope for each resource."""
    actions: dict[str, set[str]] = {}
    for resource, _colon, wanted in (scope.rpartition(":") for scope in scopes):
        actions.setdefault(resource, set()).update(wanted.split(","))
    return [f"{resource}:{','.join(sorted(wanted))}" for resource, wanted in actions.items()]


def _json_of(response: Response) -> dict[str, Any]:
    try:
        answer = json.loads(response.read(MAX_ANSWER_BYTES))
    except (ValueError, OSError, HTTPException):
        return {}
    return answer if isinstance(answer, dict) else {}


def _describe(response: Response) -> str:
    errors = _json_of(response).get("errors")
    messages = [str(each.get("message")) for each in errors if isinstance(each, dict)] if type(errors) is list else []
    return f"HTTP {response.status} {'; '.join(messages)[:300] or response.reason}"
