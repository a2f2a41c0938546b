"""The look-up of a moving tag. One server on loopback plays the registry, and the proxy that leads to `api.test`."""

import base64
import json
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import ApiError, KubetrainError
from ansible_collections.kubetrain.core.plugins.module_utils._image import quick_session
from ansible_collections.kubetrain.core.plugins.module_utils._image.moving import current_digest, is_moving
from support.certificates import make_certificate

DIGEST = "sha256:" + "a" * 64
GOOD, BAD = (base64.b64encode(login).decode() for login in (b"robot-7:right-horse", b"robot-8:wrong-horse"))
REMOTE = "api.test/pets"


class Handler(BaseHTTPRequestHandler):
    def handle(self):
        if self.rfile.peek(1)[:1].isalpha():
            super().handle()

    def do_CONNECT(self):
        self.answer(200)
        if self.server.tls is None or self.server.drops_tls_after == len(self.server.requests):
            self.connection.recv(4096)
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            return
        with self.server.tls.wrap_socket(self.connection, server_side=True) as secured:
            Handler(secured, self.client_address, self.server)

    def do_HEAD(self):
        server, login = self.server, self.headers["Authorization"]
        server.requests.append((self.command, login))
        if "/token" in self.path:
            if login == f"Basic {BAD}":
                return self.answer(401, body={"errors": [{"message": "robot-8:wrong-horse is unknown"}]})
            return self.answer(200, body={"token": "full" if login else "anonymous"})
        if login not in server.accepts:
            return self.answer(401, {"WWW-Authenticate": f'Bearer realm="{server.realm}"' if server.realm else "Basic"})
        return self.answer(server.status, {"Docker-Content-Digest": DIGEST})

    do_GET = do_HEAD

    def answer(self, status, headers=None, body=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() if body else b"")

    def log_message(self, *_arguments):
        pass


@pytest.fixture(autouse=True)
def log_in(tmp_path, monkeypatch):
    """The controller has no logins but those of this function."""
    for name in ("HOME", "DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("REGISTRY_AUTH_FILE", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    return lambda login, host="api.test": (tmp_path / "config.json").write_text(json.dumps(logins(login, host)))


@pytest.fixture
def registry(tmp_path, monkeypatch):
    make_certificate(tmp_path, "ca")
    make_certificate(tmp_path, "server", issuer="ca")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
        vars(server).update(requests=[], accepts=[None], realm=None, status=200, drops_tls_after=None)
        server.host = f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.crt"))
        monkeypatch.setenv("KUBETRAIN_REGISTRY_PROXY", f"http://{server.host}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def logins(login, host="api.test"):
    return {"auths": {host: {"auth": login}}}


def cluster(**secrets):
    """A client whose namespace has these pull Secrets, and which may not read `forbidden`."""

    def get(_resource, _namespace, name):
        client.read.append(name)
        if name == "forbidden":
            raise ApiError("forbidden", 403)
        content = base64.b64encode(json.dumps(secrets.get(name)).encode()).decode()
        return (
            {"data": {".dockercfg" if name == "legacy" else ".dockerconfigjson": content}} if name in secrets else None
        )

    client = SimpleNamespace(namespace="ml", get=get, read=[])
    return client


def refusal(image, client=None, secrets=()):
    with pytest.raises(KubetrainError) as error:
        current_digest(client or cluster(), image, secrets)
    return str(error.value)


@pytest.mark.parametrize(
    ("image", "policy", "moves"),
    [
        ("pets", None, True),
        ("pets:latest", None, True),
        ("registry.example:5000/pets", None, True),
        ("registry.example:5000/pets:1.4", None, False),
        ("pets:1.4", "Always", True),
        ("pets:latest", "IfNotPresent", False),
        ("pets", "Never", False),
        (f"pets:latest@{DIGEST}", "Always", False),
    ],
)
def test_a_tag_moves_where_kubernetes_would_pull_it_again(image, policy, moves):
    assert is_moving(image, policy) is moves


@pytest.mark.parametrize("kind", ["tls", "plain", "loopback"])
def test_an_open_registry_gets_one_request_and_no_secret_is_read(registry, kind):
    registry.tls = registry.tls if kind == "tls" else None
    client = cluster(pull=logins(GOOD))

    assert current_digest(client, f"{registry.host}/pets" if kind == "loopback" else REMOTE, ["pull"]) == DIGEST
    assert (registry.requests, client.read) == ([("HEAD", None)], [])


def test_the_controllers_login_answers_a_challenge(registry, log_in):
    registry.realm, registry.accepts = "https://api.test/token", ["Bearer full"]
    log_in(GOOD)
    client = cluster()

    assert current_digest(client, REMOTE, ["pull"]) == DIGEST
    assert (registry.requests, client.read) == ([("HEAD", None), ("GET", f"Basic {GOOD}"), ("HEAD", "Bearer full")], [])


def test_an_expired_login_does_not_hide_a_public_image(registry, log_in):
    registry.realm, registry.accepts = "https://api.test/token", ["Bearer anonymous"]
    log_in(BAD)

    assert current_digest(cluster(), REMOTE, []) == DIGEST


@pytest.mark.parametrize(
    "secret", [{"pull": logins(GOOD)}, {"pull": logins(GOOD, "https://*.test")}, {"legacy": logins(GOOD)["auths"]}]
)
def test_a_pull_secret_is_used_once_the_registry_refuses(registry, secret):
    registry.accepts = [f"Basic {GOOD}"]

    assert current_digest(cluster(old=logins(BAD), **secret), REMOTE, ["forbidden", "old", *secret]) == DIGEST


def test_a_refusal_names_what_each_secret_lacks_and_shows_none(registry):
    registry.realm, registry.accepts = "https://api.test/token", []
    client = cluster(old=logins(BAD), other=logins(GOOD, "elsewhere.test"), damaged=["robot-7"])

    message = refusal(REMOTE, client, ["old", "other", "damaged", "forbidden", "missing"])

    assert "docker login api.test" in message
    assert "did not accept the pull Secret old" in message and "cannot read the pull Secret forbidden" in message
    assert "other has no login" in message and "damaged has no login" in message and "missing does not exist" in message
    assert not any(word in message for word in ("robot", "horse", GOOD, BAD))


@pytest.mark.parametrize("realm", [None, "http://api.test/token", "https://api.test/token"])
def test_no_login_goes_to_another_machine_that_speaks_plain_http(registry, log_in, realm):
    registry.tls, registry.realm, registry.accepts = None, realm, [f"Basic {GOOD}", "Bearer full"]
    log_in(GOOD)

    refusal(REMOTE, cluster(pull=logins(GOOD)), ["pull"])

    assert {login for _method, login in registry.requests} <= {None, "Bearer anonymous"}


def test_no_login_follows_a_registry_that_drops_tls_after_its_challenge(registry, log_in):
    registry.accepts, registry.drops_tls_after = [f"Basic {GOOD}"], 1
    log_in(GOOD)

    assert "Cannot reach" in refusal(REMOTE)
    assert registry.requests == [("HEAD", None)]


def test_an_unknown_authority_is_named_and_not_passed_by(registry, monkeypatch, tmp_path):
    make_certificate(tmp_path, "other")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "other.crt"))

    assert "SSL_CERT_FILE" in refusal(REMOTE)
    assert registry.requests == []


@pytest.mark.parametrize(("status", "cause"), [(404, "has no api.test/pets:latest"), (503, "HTTP 503")])
def test_a_registry_that_gives_no_digest_is_asked_once(registry, status, cause):
    registry.status = status

    assert cause in refusal(REMOTE)
    assert len(registry.requests) == 1


def test_a_resolver_that_hangs_is_given_up(monkeypatch):
    released, asked = threading.Event(), []

    def hang(host, *_arguments):
        asked.append(host)
        released.wait()
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", hang)
    monkeypatch.setattr(quick_session, "ANSWER_SECONDS", 0.5)

    assert "no answer within" in refusal(REMOTE)
    released.set()
    assert len(asked) <= 1


@pytest.mark.parametrize("image", ["busybox", "registry.example/x"])
def test_the_tests_own_look_ups_stay_on_this_machine(monkeypatch, image):
    asked = set()

    def refuse(address, *_arguments):
        asked.add(address)
        raise ConnectionRefusedError

    monkeypatch.setattr(socket, "create_connection", refuse)

    assert "Cannot reach the registry" in refusal(image)
    assert asked == {("127.0.0.1", 0)}
