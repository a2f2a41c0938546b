"""A slow link on loopback: a TCP proxy that delays each way and caps each connection."""

import contextlib
import json
import queue
import socket
import socketserver
import struct
import subprocess
import threading
import time
from urllib.parse import urlsplit


class Link(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target, round_trip=0.0, bytes_per_second=None):
        super().__init__(("127.0.0.1", 0), Flow)
        self.target, self.round_trip, self.cap = target, round_trip, bytes_per_second
        #: One for each connection that was made.
        self.flows = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    @property
    def connections(self):
        return len(self.flows)


@contextlib.contextmanager
def cluster_behind_link(folder, round_trip=0.0, bytes_per_second=None):
    """Yields the link, whose `kubeconfig` leads through it to the test cluster."""
    view = ["kubectl", "config", "view", "--minify", "--flatten", "-o", "json"]
    config = json.loads(subprocess.run(view, capture_output=True, check=True).stdout)
    cluster = config["clusters"][0]["cluster"]
    server = urlsplit(cluster["server"])
    with Link((server.hostname, server.port), round_trip, bytes_per_second) as link:
        cluster.setdefault("tls-server-name", server.hostname)
        cluster["server"] = f"https://127.0.0.1:{link.server_address[1]}"
        link.kubeconfig = folder / f"link-{link.server_address[1]}.json"
        link.kubeconfig.write_text(json.dumps(config))
        try:
            yield link
        finally:
            link.shutdown()


class Flow(socketserver.BaseRequestHandler):
    #: Bytes, in both directions.
    carried = 0

    def cut(self):
        for end in (self.request, self.upstream):
            # With a reset. Without one, a sender whose window is full learns of the cut up to two minutes later.
            end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            end.shutdown(socket.SHUT_RDWR)

    def handle(self):
        self.server.flows.append(self)
        time.sleep(self.server.round_trip)  # TCP's own handshake.
        with socket.create_connection(self.server.target) as upstream:
            self.upstream = upstream
            back = threading.Thread(target=self.carry, args=(upstream, self.request), daemon=True)
            back.start()
            self.carry(self.request, upstream)
            back.join()

    def carry(self, source, sink):
        under_way = queue.Queue(maxsize=256)
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=self.take, args=(source, under_way), daemon=True).start()
        with contextlib.suppress(OSError):
            while True:
                due, data = under_way.get()
                time.sleep(max(due - time.monotonic(), 0))
                if not data:
                    return sink.shutdown(socket.SHUT_WR)
                sink.sendall(data)
                self.carried += len(data)

    def take(self, source, under_way):
        link, free_at, data = self.server, 0.0, True
        while data:
            try:
                data = source.recv(256 * 1024)
            except OSError:
                data = b""
            free_at = max(free_at, time.monotonic()) + (len(data) / link.cap if link.cap else 0)
            under_way.put((free_at + link.round_trip / 2, data))
            time.sleep(
                max(free_at - time.monotonic() - link.round_trip, 0)
            )  # Like TCP, it holds one window and no more.
