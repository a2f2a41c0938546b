"""A loopback proxy in front of the test cluster's API server that records requests and injects faults."""

import contextlib
import json
import selectors
import socket
import socketserver
import ssl
import threading
from dataclasses import dataclass
from urllib.parse import urlsplit

from support.api import api

CUT_BEFORE, CUT_AFTER = "cut before", "cut after"


@dataclass
class Request:
    method: str
    path: str
    headers: dict

    @property
    def is_write(self):
        return self.method != "GET" and "dryRun=" not in self.path and "selfsubject" not in self.path

    @property
    def is_watch(self):
        return "watch=true" in self.path


class FaultProxy(socketserver.ThreadingTCPServer):
    """Set `fault` to a function of a Request that returns None, CUT_BEFORE, CUT_AFTER or an HTTP status.

    Give a module `**proxy.connection`; requests reach the cluster as its administrator.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        self.fault = lambda request: None
        #: Stands in for a mutating webhook.
        self.rewrite = lambda request, body: body
        self.lock = threading.Lock()
        self.open_sockets = set()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.connection = {"host": self.url, "api_key": "ignored-by-the-proxy"}
        #: As whom it asks; None for the administrator.
        self.user = None
        address = urlsplit(api().url)
        self.upstream, self.tls = (address.hostname, address.port), api().tls
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    @property
    def writes(self):
        return [request for request in self.requests if request.is_write]

    def fail_write(self, number, fault, stay_down=False):
        """Hits the Nth write from now (from 0). With `stay_down` all later requests fail, as if the playbook died."""
        earlier, hit = len(self.writes), []

        def decide(request):
            if hit:
                return 400 if stay_down else None
            if request.is_write and len(self.writes) - earlier == number + 1:
                hit.append(request)
                return fault
            return None

        self.fault = decide
        return hit

    def meanwhile(self, is_moment, act):
        """Holds up the first request of which `is_moment` holds, and all after it, until `act` has returned."""
        results = []

        def decide(request):
            if not results and is_moment(request):
                results.append(None)
                results[0] = act()

        self.fault = decide
        return results

    def heal(self):
        self.fault = lambda request: None

    def cut_open_connections(self):
        for connection in list(self.open_sockets):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.shutdown()
        self.cut_open_connections()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        proxy = self.server
        proxy.open_sockets.add(self.connection)
        with contextlib.suppress(OSError, ValueError):
            method, path, _ = self.rfile.readline().decode().split()
            lines = iter(lambda: self.rfile.readline().decode().strip(), "")
            headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
            body = self.rfile.read(int(headers.get("content-length", 0)))
            request = Request(method, path, headers)
            with proxy.lock:
                proxy.requests.append(request)
                fault = proxy.fault(request)
            if body:
                body = proxy.rewrite(request, body)
                headers["content-length"] = len(body)
            if isinstance(fault, int):
                self.refuse(fault)
            elif fault != CUT_BEFORE:
                self.forward(request, body, answer=fault != CUT_AFTER)
        proxy.open_sockets.discard(self.connection)

    def refuse(self, status):
        body = json.dumps({"kind": "Status", "code": status, "message": "injected fault"})
        self.wfile.write(
            f"HTTP/1.1 {status} Fault\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )

    def forward(self, request, body, answer):
        headers = {name: value for name, value in request.headers.items() if name != "authorization"}
        headers |= {"impersonate-user": self.server.user} if self.server.user else {}
        upgrade = "upgrade" in headers
        if not upgrade:
            headers["connection"] = "close"
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        plain = socket.create_connection(self.server.upstream)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self.server.tls.wrap_socket(plain, server_hostname=self.server.upstream[0]) as upstream:
            upstream.sendall(f"{request.method} {request.path} HTTP/1.1\r\n{head}\r\n".encode() + body)
            if not answer:
                upstream.recv(1)
                return
            self.relay(upstream)

    def relay(self, upstream):
        # One thread for both directions: a TLS socket must not be read and written at once.
        with selectors.DefaultSelector() as ready:
            ready.register(upstream, selectors.EVENT_READ, self.connection)
            ready.register(self.connection, selectors.EVENT_READ, upstream)
            while True:
                for key, _ in ready.select():
                    key.fileobj.setblocking(False)
                    try:
                        data = key.fileobj.recv(256 * 1024)
                    except (ssl.SSLWantReadError, BlockingIOError):
                        continue
                    finally:
                        key.fileobj.setblocking(True)
                    if not data:
                        return
                    key.data.sendall(data)
