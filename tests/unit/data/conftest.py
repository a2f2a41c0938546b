import errno
import os
import select
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._data.load import resolved, stage
from ansible_collections.kubetrain.core.plugins.module_utils._data.loader_pod import boot_command
from ansible_collections.kubetrain.core.plugins.module_utils._data.session import Session
from ansible_collections.kubetrain.core.plugins.module_utils._data.sources import SOURCE_OPTIONS, parse_sources
from ansible_collections.kubetrain.core.plugins.module_utils._kube.exec_stream import StreamEnded
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.receipt import parse_receipt
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.tree import parse_manifest, scan
from ansible_collections.kubetrain.core.tools.cluster.tools import conda_python
from support.archives import read_files, write_files
from support.forked_loaders import ForkedLoaders
from support.loader_process import IMAGE_PYTHON, OLDEST_PYTHON, LoaderProcess
from support.web_server import WebServer


def _parse(*sources):
    return parse_sources([{key: spec.get("default") for key, spec in SOURCE_OPTIONS.items()} | s for s in sources])


class _Pipes:
    """What ExecStream offers, over a local process."""

    def __init__(self, process):
        self.process, self.sent = process, 0

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        """Like containerd, it leaves stdout open and unread."""
        self.process.stdin.close()

    def write(self, data):
        self.sent += len(data)
        try:
            self.process.stdin.write(data)
        except BrokenPipeError:
            raise StreamEnded("cut") from None

    def read(self, size):
        data = b""
        while len(data) < size and (piece := self.process.stdout.read(size - len(data))):
            data += piece
        if len(data) < size:
            raise StreamEnded("cut")
        return data

    def has_output(self):
        return bool(select.select([self.process.stdout], [], [], 0)[0])


class LocalClaim:
    """The real loader program, as it is shipped to a pod, at work on a local folder."""

    def __init__(self, folder, loaders):
        self.loaders, self.settings = loaders, ""
        self.root, self.secrets, self.scratch = (folder / name for name in ("claim", "secrets", "scratch"))
        for path in (self.root, self.scratch):
            path.mkdir()

    @property
    def files(self):
        return read_files(self.root)

    def secret(self, name, values):
        (self.secrets / name).mkdir(parents=True)
        write_files(self.secrets / name, {key: os.fsencode(value) for key, value in values.items()})

    @contextmanager
    def session(self):
        with self.loaders.start(self.settings, self.scratch, self.root, self.secrets) as process:
            self.pipes = _Pipes(process)
            self.lanes = []
            yield Session(self.pipes, print, self.start_lane)
        for lane in self.lanes:
            lane.process.kill()
            lane.process.wait()
            lane.process.stdout.close()
            Path(lane.process.args[-1]).unlink(missing_ok=True)

    def start_lane(self, *arguments):
        command = [self.loaders.python, "-IS", *boot_command(*arguments)[1:]]
        lane = _Pipes(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0))
        self.lanes.append(lane)
        return lane

    def load(self, *given, verify=False, force=False, busy=(), after_staging=lambda: None):
        sources = _parse(*given)
        with self.session() as session:
            sources = [resolved(session, source) for source in sources]
            session.ask("open", orders=[asdict(source.order) for source in sources])
            damaged = [
                path for index, source in enumerate(sources) for path in stage(session, index, source, verify, [])
            ]
            after_staging()
            plan = session.ask("plan", force=force, verify=verify)
            blocked = session.ask("commit", busy_folders=list(busy))["blocked"]
        records = parse_receipt(plan["receipt"])[0]
        return SimpleNamespace(written=len(plan["written"]), damaged=damaged, blocked=blocked, records=records)


@pytest.fixture
def parse():
    return _parse


@pytest.fixture(scope="session", params=[IMAGE_PYTHON, pytest.param(OLDEST_PYTHON, marks=pytest.mark.slow)])
def loader_python(request):
    """The loader runs on its image's Python, not on the controller's."""
    return conda_python(request.param)


@pytest.fixture(scope="session")
def loaders(loader_python, tmp_path_factory):
    with ForkedLoaders(loader_python, tmp_path_factory.mktemp("loaders")) as server:
        yield server


@pytest.fixture
def claim(tmp_path, loaders):
    return LocalClaim(tmp_path, loaders)


@pytest.fixture(scope="module")
def loader(loader_python, tmp_path_factory):
    with LoaderProcess(loader_python, tmp_path_factory.mktemp("loader")) as process:
        yield process


def _is_loop(path):
    """Such a link leads nowhere, but Python 3.10's realpath can claim that it leads outside."""
    try:
        path.stat()
    except OSError as error:
        return error.errno == errno.ELOOP
    return False


@pytest.fixture(scope="module")
def unpack(loader):
    def unpack(data, name="data.tar.gz", *options, loader=loader, **volume):
        """What the archive unpacks to. Whatever the outcome, nothing may appear beside the destination."""
        with tempfile.TemporaryDirectory() as folder:
            source, dest = Path(folder, "archive"), Path(folder, "up/up/dest")
            source.write_bytes(data)
            try:
                unpack.warnings, manifest = loader.call("unpack", str(source), name, str(dest), *options, **volume)
            finally:
                files = read_files(folder)
                assert [path for path in files if not path.startswith("up/up/dest/")] == ["archive"]
                for link in (Path(folder, path) for path, content in files.items() if isinstance(content, str)):
                    assert _is_loop(link) or Path(os.path.realpath(link)).is_relative_to(dest.resolve())
            assert parse_manifest(manifest) == scan(str(dest))
            return {path.removeprefix("up/up/dest/"): content for path, content in files.items() if path != "archive"}

    return unpack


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


@pytest.fixture
def download(loader, web):
    def download(name, free=1 << 30, loader=loader, **options):
        """The file that the loader makes of this path on `web`."""
        order = _parse({"url": f"{web.url}/{name}", **options})[0].order
        with tempfile.TemporaryDirectory() as folder:
            loader.call("download", folder, asdict(order), free=free)
            return Path(folder, "blob").read_bytes()

    return download
