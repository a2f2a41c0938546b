"""Connection options, through job_info."""

import base64
import contextlib
import http.server
import json
import select
import socket
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from support.certificates import make_certificate
from support.cluster import eventually
from support.link import cluster_behind_link
from support.tasks import run_playbook, write_playbook


@pytest.fixture
def account(namespace, tmp_path):
    return namespace.account("user", tmp_path)


@pytest.fixture
def secure(proxy, tmp_path):
    """The proxy as a kubeconfig's cluster, with the TLS without which it would get no credentials."""
    make_certificate(tmp_path, "proxy")
    tls, accept = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), proxy.get_request
    tls.load_cert_chain(tmp_path / "proxy.crt", tmp_path / "proxy.key")

    def accept_with_tls():
        connection, address = accept()
        return tls.wrap_socket(connection, server_side=True), address

    proxy.get_request = accept_with_tls
    return {"server": proxy.url.replace("http:", "https:"), "insecure-skip-tls-verify": True}


@contextlib.contextmanager
def serving(handler):
    handler.log_message = lambda *_: None
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def kubeconfig(cluster, user, name="here", **context):
    return {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
    }


@pytest.mark.ansible
def test_the_variables_of_an_awx_credential_win_over_everything_implicit(tasks, account, proxy):
    implicit = {"KUBECONFIG": "/nonexistent", "KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": "1"}
    awx = {"K8S_AUTH_HOST": account["host"], "K8S_AUTH_API_KEY": account["api_key"], **implicit}

    tasks.ok("job_info", environment={**awx, "K8S_AUTH_VERIFY_SSL": "True", "K8S_AUTH_SSL_CA_CERT": account["ca_cert"]})
    tasks.ok("job_info", environment={**awx, "K8S_AUTH_VERIFY_SSL": "False"})
    assert "Set ca_cert" in tasks.fails("job_info", environment=awx)["msg"]
    assert (
        "not trusted"
        in tasks.fails("job_info", verify_ssl=True, environment={**awx, "K8S_AUTH_VERIFY_SSL": "no"})["msg"]
    )
    tasks.ok("job_info", host=proxy.url, environment=awx)
    assert proxy.requests[0].headers["authorization"] == f"Bearer {account['api_key']}"


@pytest.mark.ansible
def test_the_first_kubeconfig_file_chooses_the_context_and_its_namespace(tasks, proxy, tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).write_text(
            json.dumps(kubeconfig({"server": proxy.url}, {"token": name}, name, namespace=name))
        )
    files = {"KUBECONFIG": f"{tmp_path}/first:{tmp_path}/second"}

    tasks.ok("job_info", namespace=None, environment=files)
    assert "/namespaces/first/" in proxy.requests[-1].path
    tasks.ok("job_info", namespace=None, context="second", environment=files)
    assert "/namespaces/second/" in proxy.requests[-1].path
    assert "third" in tasks.fails("job_info", context="third", environment=files)["msg"]


@pytest.mark.parametrize("persist", [False, True])
def test_a_kubeconfig_file_finds_its_neighbours_and_saves_a_renewed_token_only_when_asked(
    tasks, account, tmp_path, persist
):
    renewed = {"credential": {"access_token": account["api_key"], "token_expiry": "2999-01-01T00:00:00Z"}}
    (tmp_path / "renewed.json").write_text(json.dumps(renewed))
    provider = {"name": "gcp", "config": {"cmd-path": "cat", "cmd-args": str(tmp_path / "renewed.json")}}
    config = kubeconfig({"server": account["host"], "certificate-authority": "ca.crt"}, {"auth-provider": provider})
    (tmp_path / "config").write_text(json.dumps(config))

    tasks.ok("job_info", kubeconfig=str(tmp_path / "config"), persist_config=persist)
    assert (account["api_key"] in (tmp_path / "config").read_text()) == persist


def test_impersonation(tasks):
    assert 'User "nobody"' in tasks.fails("job_info", impersonate_user="nobody")["msg"]
    tasks.ok("job_info", impersonate_user="nobody", impersonate_groups=["others", "system:masters"])


@pytest.mark.parametrize("source", ["plugin", "file"])
def test_a_wait_outlives_its_token(tfjob, proxy, secure, tmp_path, source):
    token = tmp_path / "token"
    token.write_text("first-token")
    status = f"{{'token': open({str(token)!r}).read(), 'expirationTimestamp': '2999-01-01T00:00:00Z'}}"
    api = "client.authentication.k8s.io/v1"
    program = f"import json; print(json.dumps({{'apiVersion': '{api}', 'kind': 'ExecCredential', 'status': {status}}}))"
    plugin = {"exec": {"apiVersion": api, "command": sys.executable, "args": ["-c", program]}}
    config = kubeconfig(secure, plugin if source == "plugin" else {"tokenFile": str(token)})
    proxy.fault = lambda request: None if request.headers.get("authorization") == f"Bearer {token.read_text()}" else 401
    job = tfjob.running()

    with ThreadPoolExecutor() as pool:
        wait = pool.submit(tfjob.ok, wait=True, kubeconfig=config)
        eventually(lambda: sum(request.is_watch for request in proxy.requests) >= 3, "the watches")
        token.write_text("second-token")
        proxy.cut_open_connections()
        tfjob.end(job, "worker")
        assert wait.result()["job"]["phase"] == "Succeeded"


def test_an_expired_plugin_token_is_renewed_before_it_is_sent(tasks, proxy, secure):
    api = "client.authentication.k8s.io/v1"
    status = "{'token': os.urandom(8).hex(), 'expirationTimestamp': '2001-01-01T00:00:00Z'}"
    program = (
        f"import json, os; print(json.dumps({{'apiVersion': '{api}', 'kind': 'ExecCredential', 'status': {status}}}))"
    )
    plugin = {"exec": {"apiVersion": api, "command": sys.executable, "args": ["-c", program]}}
    tasks.ok("job_info", kind="tfjob", kubeconfig=kubeconfig(secure, plugin))

    assert len({request.headers["authorization"] for request in proxy.requests}) == len(proxy.requests) > 1


def test_a_failing_credential_plugin_is_quoted(tasks, secure):
    plugin = {"exec": {"apiVersion": "v1", "command": "sh", "args": ["-c", "echo please log in >&2; exit 1"]}}
    assert "please log in" in tasks.fails("job_info", kubeconfig=kubeconfig(secure, plugin))["msg"]


def test_proxies(tasks, account):
    tunnels, api = [], urlsplit(account["host"])

    class Tunnel(http.server.BaseHTTPRequestHandler):
        def do_CONNECT(self):
            tunnels.append(self.headers.get("Proxy-Authorization"))
            with socket.create_connection((api.hostname, api.port)) as server, contextlib.suppress(OSError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                peers = {server: self.connection, self.connection: server}
                while data := (ready := select.select(list(peers), [], [])[0][0]).recv(65536):
                    peers[ready].sendall(data)

    with serving(Tunnel) as address:
        cluster = {"server": account["host"], "certificate-authority": account["ca_cert"], "proxy-url": address}
        config = kubeconfig(cluster, {"token": account["api_key"]})
        tasks.ok("job_info", kubeconfig=config)
        assert tunnels == [None]
        tasks.ok("job_info", kubeconfig=config, no_proxy="example.org,127.0.0.0/8")
        assert tunnels == [None]
        assert "proxy: the address" in tasks.fails("job_info", proxy="http://127.0.0.1:port", **account)["msg"]
        tasks.ok(
            "job_info",
            proxy=address.removeprefix("http://"),
            proxy_headers={"proxy_basic_auth": "me:sesame"},
            **account,
        )
        assert tunnels[1:] == ["Basic " + base64.b64encode(b"me:sesame").decode()]


def test_openshift_password_login(tasks, proxy):
    class OAuth(http.server.BaseHTTPRequestHandler):
        """OpenShift's challenging-client flow; API requests only have their token noted."""

        def answer(self, status, body=None, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_GET(self):
            if self.path.startswith("/.well-known"):
                self.answer(
                    200, {"authorization_endpoint": f"{address}/authorize", "token_endpoint": f"{address}/token"}
                )
            elif self.path.startswith("/authorize"):
                known = self.headers["authorization"] == "Basic " + base64.b64encode(b"developer:right-one").decode()
                self.answer(302 if known else 401, Location=f"{address}/done?code=granted")
            else:
                tokens.add(self.headers["authorization"])
                self.answer(200, {"items": [], "metadata": {"resourceVersion": "1"}})

        def do_POST(self):
            assert b"code=granted" in self.rfile.read(int(self.headers["content-length"]))
            self.answer(200, {"access_token": "sha256~issued"})

    tokens = set()
    with serving(OAuth) as address:
        tasks.ok("job_info", host=address, username="developer", password="right-one")
        wrong = tasks.fails("job_info", host=address, username="developer", password="wrong-one")
    assert tokens == {"Bearer sha256~issued"}
    assert "refused the login of developer" in wrong["msg"]

    tasks.ok("job_info", host=proxy.url, username="plain", password="kubernetes")
    assert proxy.requests[-1].headers["authorization"].startswith("Basic ")


def test_a_loop_keeps_one_connection_but_not_across_client_certificates(namespace, tmp_path):
    account = namespace.account("nobody", tmp_path, cluster_role="system:basic-user")
    with cluster_behind_link(tmp_path) as link:
        options = {"namespace": namespace.name, "kubeconfig": str(link.kubeconfig), "api_key": "{{ item }}"}
        task = {"kubetrain.core.job_info": options, "loop": ["", "", "", account["api_key"]]}

        output = run_playbook(write_playbook(tmp_path, [task])).stdout

    assert (output.count("ok: [localhost]"), "cannot list resource" in output, link.connections) == (3, True, 2), output
