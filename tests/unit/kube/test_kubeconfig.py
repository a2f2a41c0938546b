"""A kubeconfig means to us what it means to kubectl. Both call one server, which notes who each claims to be."""

import base64
import json
import os
import random
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import kubernetes
import pytest
import yaml
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import ApiError, KubetrainError
from ansible_collections.kubetrain.core.plugins.module_utils._core.task import Task
from ansible_collections.kubetrain.core.plugins.module_utils._kube import connection
from ansible_collections.kubetrain.core.plugins.module_utils._kube.client import connect
from ansible_collections.kubetrain.core.plugins.module_utils._kube.exec_stream import ExecStream
from support.certificates import make_certificate
from support.tasks import COLLECTION

needs_kubectl = pytest.mark.skipif(not shutil.which("kubectl"), reason="kubectl, the reference, is not installed")
EXEC_API = "client.authentication.k8s.io/v1"
PLUGIN = {"apiVersion": EXEC_API, "command": "./login", "interactiveMode": "Never"}
CERTIFICATE = {"client-certificate": "alice.crt", "client-key": "alice.key"}
USERS = {
    "as": {"token": "t", "as": "deployer"},
    "all of as": {
        "token": "t",
        "as": "jörg",
        "as-uid": "7",
        "as-groups": ["ml", "a,b"],
        "as-user-extra": {"example.org/why 100%": ["x", "z"]},
    },
    "groups of nobody": {"token": "t", "as-groups": ["ml"]},
    "token file": {"tokenFile": "token"},
    "token and file": {"token": "stale", "tokenFile": "token"},
    "token and lost file": {"token": "t", "tokenFile": "lost"},
    "blank token": {"token": "", "tokenFile": "token"},
    "certificate": CERTIFICATE,
    "blank data": {**CERTIFICATE, "client-certificate-data": "", "client-key-data": None},
    "plugin": {"exec": {**PLUGIN, "env": None, "args": None}},
    "plugin and certificate": {"exec": PLUGIN, **CERTIFICATE},
    "plugin and password": {"exec": PLUGIN, "username": "me", "password": "pw"},
    "retired provider": {"auth-provider": {"name": "azure"}},
}
CLUSTERS = {
    "authority": lambda address: {"server": f"https://{address}", "certificate-authority": "ca.crt"},
    "blank data": lambda address: {**CLUSTERS["authority"](address), "certificate-authority-data": ""},
    "intermediate": lambda address: {"server": f"https://{address}", "certificate-authority": "middle.crt"},
    "prefix": lambda address: {**CLUSTERS["authority"](address), "server": f"https://{address}/k8s/c-1/"},
    "server name": lambda address: {**CLUSTERS["authority"](address), "tls-server-name": "api.test"},
    "wrong name": lambda address: {**CLUSTERS["authority"](address), "tls-server-name": "other.test"},
    "unchecked": lambda address: {"server": f"https://{address}", "insecure-skip-tls-verify": True},
    "quoted false": lambda address: {"server": f"https://{address}", "insecure-skip-tls-verify": "false"},
    "stranger": lambda address: {"server": f"https://{address}", "certificate-authority": "stranger.crt"},
}


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        certificate = isinstance(self.connection, ssl.SSLSocket) and self.connection.getpeercert()
        headers = [(name.lower(), value) for name, value in self.headers.items()]
        identity = sorted(each for each in headers if each[0].startswith(("authorization", "impersonate-")))
        if path.endswith("/pods"):
            self.server.seen.append((path, identity, certificate and certificate["subject"][0][0][1]))
        pods = {"name": "pods", "namespaced": True, "kind": "Pod", "verbs": ["list"]}
        answers = {
            "api": {"kind": "APIVersions", "versions": ["v1"]},
            "apis": {"kind": "APIGroupList", "groups": []},
            "v1": {"kind": "APIResourceList", "groupVersion": "v1", "resources": [pods]},
            "pods": {"kind": "PodList", "apiVersion": "v1", "items": []},
        }
        answer = answers.get(path.rpartition("/")[2], {})
        self.send_response(200 if answer else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(json.dumps(answer))))
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_arguments):
        pass


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name, issuer in {"ca": None, "stranger": None, "middle": "ca", "server": "middle", "alice": "ca"}.items():
        make_certificate(folder, name, issuer, authority=name == "middle")
    (folder / "chain.crt").write_text((folder / "server.crt").read_text() + (folder / "middle.crt").read_text())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "chain.crt", folder / "server.key")
    tls.load_verify_locations(folder / "ca.crt")
    tls.verify_mode = ssl.CERT_OPTIONAL
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as running:
        running.socket = tls.wrap_socket(running.socket, server_side=True)
        running.folder, running.seen, running.address = folder, [], f"127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def plain_server(server):
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as running:
        running.folder, running.seen, running.url = server.folder, [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def write(server, tmp_path, monkeypatch):
    """Writes a user, a cluster and their context into two folders, each with its own files, and sets KUBECONFIG."""

    def files(user, cluster="authority", encoding="utf-8", dump=yaml.safe_dump, listed="users clusters"):
        root = tmp_path / str(len(list(tmp_path.iterdir())))
        context = {"name": "here", "context": {"cluster": "c", "user": "u", "namespace": "ml"}}
        documents = {
            "users": {"users": [{"name": "u", "user": user}], "contexts": [context], "current-context": ""},
            "clusters": {
                "clusters": [{"name": "c", "cluster": CLUSTERS[cluster](server.address)}],
                "users": None,
                "current-context": "here",
            },
            "other": {"users": [{"name": "u", "user": {"token": "other"}}], "current-context": "here"},
        }
        for name, document in documents.items():
            (root / name).mkdir(parents=True)
            (root / name / "config").write_text(dump({"apiVersion": "v1", "kind": "Config", **document}), encoding)
        (root / "empty").mkdir()
        (root / "empty/config").touch()
        for name in ("users/alice.crt", "users/alice.key", "clusters/ca.crt", "clusters/middle.crt"):
            shutil.copy(server.folder / os.path.basename(name), root / name)
        shutil.copy(server.folder / "stranger.crt", root / "clusters")
        (root / "users/token").write_text("from-the-file\n")
        credential = {"apiVersion": EXEC_API, "kind": "ExecCredential", "status": {"token": "from-the-plugin"}}
        (root / "users/login").write_text(f"#!/bin/sh\necho '{json.dumps(credential)}'\n")
        (root / "users/login").chmod(0o755)
        monkeypatch.setenv("KUBECONFIG", ":".join(str(root / name / "config") for name in listed.split()))

    return files


def ours(server, **options):
    server.seen.clear()
    try:
        with connect(Task(options)) as client:
            client.open("GET", f"/api/v1/namespaces/{client.namespace}/pods", stream=False, retries=0)
    except KubetrainError:
        return "refused"
    return server.seen[0]


def kubectls(server, *flags):
    server.seen.clear()
    command = ["kubectl", "get", "pods", f"--cache-dir={server.folder}/cache", *flags]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return "refused" if done.returncode else server.seen[0]


def test_a_user_with_as_acts_as_that_user(server, write):
    write(USERS["as"])

    identity = [("authorization", "Bearer t"), ("impersonate-user", "deployer")]
    assert ours(server) == ("/api/v1/namespaces/ml/pods", identity, None)


@needs_kubectl
@pytest.mark.parametrize(
    "case",
    [
        *(pytest.param({"user": user}, id=name) for name, user in USERS.items()),
        *(pytest.param({"cluster": name}, id=f"cluster with {name}") for name in CLUSTERS),
        *(pytest.param({"encoding": name}, id=name) for name in ("utf-8-sig", "utf-16")),
        *(pytest.param({"listed": f"{name} users clusters"}, id=name) for name in ("empty", "lost", "other")),
        pytest.param({"dump": lambda document: yaml.safe_dump(document) + "---\n"}, id="two documents"),
        pytest.param({"dump": lambda document: json.dumps(document, indent="\t")}, id="json with tabs"),
    ],
)
def test_we_send_what_kubectl_sends(server, write, case):
    write(**{"user": {"token": "t"}, **case})

    assert ours(server) == kubectls(server)


@needs_kubectl
@pytest.mark.slow
def test_we_send_what_kubectl_sends_for_generated_kubeconfigs(server, write):
    pick, accepted = random.Random(1), 0
    for _ in range(100):
        listed = ["users", "clusters", *pick.sample(["empty", "lost", "other", "users"], pick.randrange(3))]
        pick.shuffle(listed)
        user = {**pick.choice(list(USERS.values())), **pick.choice([{}, {"as": "ci"}, {"as": "", "as-groups": []}])}
        case = (user, pick.choice(list(CLUSTERS)), pick.choice(["utf-8", "utf-8-sig", "utf-16"]))
        write(*case, dump=pick.choice([yaml.safe_dump, json.dumps]), listed=" ".join(listed))
        sent = ours(server)
        assert sent == kubectls(server), (case, listed)
        accepted += sent != "refused"
    assert accepted > 40


@needs_kubectl
@pytest.mark.parametrize(
    ("user", "options", "flag"),
    [
        (USERS["all of as"], {"impersonate_user": "me"}, "--as=me"),
        (USERS["as"], {"impersonate_groups": ["ops"]}, "--as-group=ops"),
        ({"exec": {**PLUGIN, "command": "false"}, "as": "ci"}, {"api_key": "given"}, "--token=given"),
    ],
)
def test_an_option_overrides_what_kubectls_flag_does(server, write, user, options, flag):
    write(user)

    assert ours(server, **options) == kubectls(server, flag) != "refused"


@needs_kubectl
@pytest.mark.parametrize("user", ["as", "token file", "plugin"])
def test_a_server_without_tls_gets_none_of_a_kubeconfigs_credentials(plain_server, write, monkeypatch, user):
    write(USERS[user])
    assert ours(plain_server, host=plain_server.url) == kubectls(plain_server, f"--server={plain_server.url}")

    monkeypatch.setitem(CLUSTERS, "plain", lambda _address: {"server": plain_server.url.replace("http", "HTTP")})
    write(USERS[user], "plain")
    sent = ours(plain_server)
    assert sent == kubectls(plain_server) == ours(plain_server, api_key="t") == kubectls(plain_server, "--token=t")
    assert (sent[0], dict(sent[1]).get("authorization")) == ("/api/v1/namespaces/ml/pods", None)


def test_a_token_leaves_this_machine_without_tls_only_on_request(plain_server):
    elsewhere = {"host": "http://cluster.test", "proxy": plain_server.url, "api_key": "t"}

    assert (ours(plain_server, **elsewhere), plain_server.seen) == ("refused", [])
    for options in ({**elsewhere, "validate_certs": False}, {"host": plain_server.url, "api_key": "t"}):
        assert ours(plain_server, **options)[1] == [("authorization", "Bearer t")]


@pytest.mark.parametrize("authority", ["ca.crt", "middle.crt"])
def test_a_plain_authority_is_trusted_for_requests_streams_and_logins(server, authority):
    """Python 3.13 wants a key usage in an authority, and earlier ones want the authority to be a root."""
    options = {"host": server.address, "ca_cert": str(server.folder / authority), "username": "me", "password": "pw"}

    assert ours(server, **options)[1] == [("authorization", "Basic " + base64.b64encode(b"me:pw").decode())]
    with connect(Task(options)) as client, pytest.raises(ApiError, match="HTTP 404"):
        ExecStream(client, "ml", "pod", "main", ["true"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("contexts: [{name: a, context: {cluster: c}}]\n", "has no current-context. Set context to one of: a"),
        ("current-context: a\ncontexts: [{name: a, context: {cluster: c}}]\n", "has no cluster named 'c'"),
        ("current-context: a\ncontexts: [{name: a, context: {user: u}}, {name: a}]\n", "two contexts named 'a'"),
        ("- token: hunter2\n", "is not a kubeconfig"),
        ("users:\n\ttoken: hunter2\n", "not valid YAML near line 2"),
    ],
)
def test_a_faulty_kubeconfig_is_named_and_not_quoted(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)

    with pytest.raises(KubetrainError, match=cause) as raised, connect(Task({"kubeconfig": str(tmp_path / "config")})):
        pass
    assert "hunter2" not in str(raised.value)


def test_a_library_that_is_too_old_is_named_with_the_floor_of_the_requirements(monkeypatch, write):
    write({"token": "t"})
    monkeypatch.setattr(kubernetes, "__version__", "12.0.1")

    with pytest.raises(KubetrainError, match=r"kubernetes 12\.0\.1") as raised, connect(Task({})):
        pass
    floor = f"kubernetes>={connection.OLDEST_LIBRARY}"
    assert floor in str(raised.value)
    assert floor in (COLLECTION / "requirements.txt").read_text().split()
