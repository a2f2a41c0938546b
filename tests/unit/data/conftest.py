import os
import select
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import asdict
from types import SimpleNamespace

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._data.load import stage
from ansible_collections.kubetrain.core.plugins.module_utils._data.session import Session, program_archive
from ansible_collections.kubetrain.core.plugins.module_utils._data.sources import SOURCE_OPTIONS, parse_sources
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.receipt import parse_receipt
from support.archives import read_files, write_files
from support.web_server import WebServer

_START = """
import sys
sys.path.insert(0, sys.argv[1])
from loader import server, web
web.RETRY_DELAYS = (0, 0)
server.main(*sys.argv[2:])
"""


def _parse(*sources):
    return parse_sources([{key: spec.get("default") for key, spec in SOURCE_OPTIONS.items()} | s for s in sources])


class _Pipes:
    """What ExecStream offers, over a local process."""

    def __init__(self, process):
        self.process, self.sent = process, 0

    def write(self, data):
        self.sent += len(data)
        self.process.stdin.write(data)

    def read(self, size):
        data = b""
        while len(data) < size and (piece := self.process.stdout.read(size - len(data))):
            data += piece
        return data

    def has_output(self):
        return bool(select.select([self.process.stdout], [], [], 0)[0])


class LocalClaim:
    """The real loader program, as it is shipped to a pod, at work on a local folder."""

    def __init__(self, folder):
        self.root, self.secrets, self.scratch = (folder / name for name in ("claim", "secrets", "scratch"))
        for path in (self.root, self.scratch):
            path.mkdir()
        (self.scratch / "program.zip").write_bytes(program_archive())

    @property
    def files(self):
        return read_files(self.root)

    def secret(self, name, values):
        (self.secrets / name).mkdir(parents=True)
        write_files(self.secrets / name, {key: os.fsencode(value) for key, value in values.items()})

    @contextmanager
    def session(self):
        command = [sys.executable, "-IS", "-c", _START, self.scratch / "program.zip", self.scratch, self.root]
        pipe = subprocess.PIPE
        with subprocess.Popen([*command, self.secrets], stdin=pipe, stdout=pipe, bufsize=0, env={}) as process:
            self.pipes = _Pipes(process)
            yield Session(self.pipes, print)

    def load(self, *given, verify=False, busy=()):
        sources = _parse(*given)
        with self.session() as session:
            session.ask("open", orders=[asdict(source.order) for source in sources])
            damaged = [path for index, source in enumerate(sources) for path in stage(session, index, source, verify)]
            plan = session.ask("plan")
            blocked = session.ask("commit", busy_folders=list(busy))["blocked"]
        records = parse_receipt(plan["receipt"])[0]
        return SimpleNamespace(written=len(plan["written"]), damaged=damaged, blocked=blocked, records=records)


@pytest.fixture
def parse():
    return _parse


@pytest.fixture
def claim(tmp_path):
    return LocalClaim(tmp_path)


@pytest.fixture
def start_web():
    servers = []

    def start(tls=None):
        server = WebServer()
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def web(start_web):
    return start_web()
