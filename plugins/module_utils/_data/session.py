# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: the controller's end of the conversation with the loader."""

from __future__ import annotations

import io
import itertools
import json
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, TypeVar

from .._core.errors import ApiError, KubetrainError
from .._kube.exec_stream import ExecStream, StreamEnded
from .._kube.resources import Object
from .._pods.diagnosis import diagnose
from .._pods.programs import program_source
from .._programs import claim_root
from .._programs.loader import (
    archive,
    blob,
    bucket,
    change,
    change_times,
    compression,
    credentials,
    http_client,
    hub,
    lanes,
    link,
    listing,
    parts,
    present,
    problem,
    progress,
    receipt,
    removal,
    reply,
    server,
    snapshot,
    staging,
    tar_archive,
    transfer,
    tree,
    unpacking,
    volume,
    web,
    wire,
    zip_archive,
    zip_names,
)
from .._programs.loader.problem import Problem
from .._programs.loader.wire import Message
from .lanes import FEWEST_BYTES, LANES, Start, open_lanes
from .loader_pod import CONTAINER, MOUNT, SECRETS, LoaderPod, boot_command, is_leaving, remove_pod

T = TypeVar("T")

RECONNECT_DELAYS = (0.2, 1, 2, 4)
_PROGRAM = (
    *(archive, blob, bucket, change, compression, credentials, link, listing, problem),
    *(progress, receipt, server, staging, tree, volume, web, wire),
    *(http_client, reply, tar_archive, unpacking, zip_archive, zip_names),
    *(change_times, hub, lanes, parts, present, removal, snapshot, transfer),
)
_PING_SECONDS = 5
_PROGRESS_SECONDS = 5
_EXPLAINING_SECONDS = 2
_LANE_CUT = "one of the connections through the API server was lost"


def program_archive() -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as program:
        program.writestr("loader/__init__.py", "")
        for module in _PROGRAM:
            program.writestr(f"loader/{module.__name__.rpartition('.')[2]}.py", program_source(module))
    return packed.getvalue()


class Denied(Problem):
    """The volume does not admit the loader's user."""

    def __init__(self, message: str, owner: int, is_root_folder: bool) -> None:
        super().__init__(message)
        self.owner, self.is_root_folder = owner, is_root_folder
        #: The group of the claim's root, if its members may do more there than the loader.
        self.group: int | None = None
        #: Whether the volume holds nothing yet.
        self.is_empty = False


class Session:
    """The loader's refusals are raised as Problem."""

    def __init__(self, stream: ExecStream, show: Callable[[str], None], start: Start, lane_count: int = LANES) -> None:
        self._stream = stream
        self._start, self._lane_count = start, lane_count
        self._show = show
        self._pinged = self._shown_at = time.monotonic()
        self._shown = ""
        self._unread: list[Message] = []

    def ask(self, request: str, **arguments: Any) -> Message:
        self.send({"request": request, **arguments})
        return dict(self.receive()["result"])

    def send(self, message: Message) -> None:
        self._stream.write(wire.message_frame(message))

    def receive(self) -> Message:
        while not self._unread:
            self._read()
        return self._unread.pop(0)

    def upload(self, pieces: Iterable[bytes], size: int) -> Message:
        """Sends what the loader has asked for, and returns its next message."""
        with self._lanes(size) as streams:
            if streams:
                self._stream.write(wire.message_frame({"addresses": list(streams), "size": size}, wire.LANES))
            for data, stream in zip(wire.data_frames(pieces), itertools.cycle(streams.values() or [self._stream])):
                with self._explaining(stream):
                    stream.write(data)
                self._attend()
            return self.receive()

    @contextmanager
    def download(self, paths: list[str], size: int) -> Iterator[wire.DataReader]:
        """The content of these files of the last scan. All of it must be taken."""
        with self._lanes(size) as streams:
            self.send({"request": "read", "paths": paths, "lanes": list(streams)})
            turns = itertools.cycle(streams.values())

            def from_lanes() -> bytes:
                self._attend()
                with self._explaining(stream := next(turns)):
                    return wire.read_frame(stream.read)[1]

            yield wire.DataReader(from_lanes if streams else self._next_payload)
            self.receive()

    def keep_alive(self, _count: int = 0) -> None:
        """The loader ends when it hears nothing, so long local work calls this."""
        if time.monotonic() - self._pinged > _PING_SECONDS:
            self._pinged = time.monotonic()
            self._stream.write(wire.frame(wire.PING))

    def _lanes(self, size: int) -> AbstractContextManager[dict[str, ExecStream]]:
        count = self._lane_count if size >= FEWEST_BYTES and self._lane_count > 1 else 0
        return open_lanes(self._start, count, self.keep_alive)

    @contextmanager
    def _explaining(self, stream: ExecStream) -> Iterator[None]:
        """A lane also ends when the loader refuses or dies, which only the main stream tells."""
        try:
            yield
        except StreamEnded:
            if stream is self._stream:
                raise
            deadline = time.monotonic() + _EXPLAINING_SECONDS
            while time.monotonic() < deadline:
                self._read()
            raise StreamEnded(_LANE_CUT) from None

    def _attend(self) -> None:
        while self._stream.has_output():
            self._read()

    def _next_payload(self) -> bytes:
        while not (payload := self._read()):
            pass
        return payload

    def _read(self) -> bytes:
        """Takes one frame, and returns its payload if it is data."""
        kind, payload = wire.read_frame(self._stream.read)
        self.keep_alive()
        if kind == wire.DATA:
            return payload
        message: Message = json.loads(payload)
        if "cut" in message:
            raise StreamEnded(_LANE_CUT)
        if "denied" in message:
            raise Denied(message["error"], **message["denied"])
        if "error" in message:
            raise Problem(message["error"])
        if "progress" in message:
            self._show_progress(message["progress"])
        else:
            self._unread.append(message)
        return b""

    def _show_progress(self, line: str) -> None:
        step, now = line.partition(": ")[0], time.monotonic()
        if line and (step != self._shown or now - self._shown_at > _PROGRESS_SECONDS):
            self._shown, self._shown_at = step, now
            self._show(line)


class _NotOurTurn(Exception):
    """The pod was another task's, and is gone."""


def in_loader(loader: LoaderPod, work: Callable[[Session], T], instead: Callable[[], T | None] = lambda: None) -> T:
    """Runs `work` with the loader to itself, then deletes the pod. `work` starts again after a cut connection.

    After waiting for another task, `instead` may give the result that makes a new pod needless.
    """
    delays = list(RECONNECT_DELAYS)
    while True:
        if pod := loader.running():
            # Each cut halves the lanes: something on the way may not bear so many connections.
            visit = _Visit(loader, pod, LANES >> (len(RECONNECT_DELAYS) - len(delays)))
            try:
                return visit.run(work)
            except _NotOurTurn:
                pass
            except (StreamEnded, ApiError) as error:
                if visit.in_work and isinstance(error, ApiError):
                    raise
                visit.recover(error, delays)
        if (result := instead()) is not None:
            return result
        time.sleep(0.1)


class _Visit:
    def __init__(self, loader: LoaderPod, pod: Object, lane_count: int) -> None:
        self._loader, self._pod, self._lane_count = loader, pod, lane_count
        self.in_work = False

    def run(self, work: Callable[[Session], T]) -> T:
        loader = self._loader
        if not loader.fits(self._pod):
            time.sleep(1)  # Let the task that made it go first.
        program = program_archive()
        with self._start(str(len(program)), MOUNT, SECRETS) as stream:
            stream.write(program)
            session = Session(stream, loader.progress, self._start, self._lane_count)
            retired = session.ask("enter")["retired"]
            if retired or not loader.fits(self._pod):
                self._leave(session)
                raise _NotOurTurn
            self.in_work = True
            try:
                result = work(session)
            except StreamEnded:
                raise
            except Exception as error:
                if isinstance(error, Denied):
                    with suppress(KubetrainError):
                        self._look_at_root(error)
                with suppress(KubetrainError):
                    self._leave(session)
                raise
            self._leave(session)
            return result

    def _start(self, *arguments: str) -> ExecStream:
        return self._execute(boot_command(*arguments))

    def _execute(self, command: list[str]) -> ExecStream:
        namespace, name = self._pod["metadata"]["namespace"], self._pod["metadata"]["name"]
        return ExecStream(self._loader.client, namespace, name, CONTAINER, command)

    def _look_at_root(self, denied: Denied) -> None:
        with self._execute(["python3", "-c", program_source(claim_root), MOUNT]) as stream:
            found = json.loads(stream.read(claim_root.ANSWER_BYTES))
        denied.group, denied.is_empty = found["group"], found["is_empty"]

    def _leave(self, session: Session) -> None:
        with suppress(StreamEnded, Problem):
            session.ask("retire")
        remove_pod(self._loader.client, self._pod)

    def recover(self, error: StreamEnded | ApiError, delays: list[float]) -> None:
        """Returns if another try makes sense."""
        loader, outcome = self._loader, getattr(error, "outcome", "")
        if getattr(error, "status", 0) == 401:
            loader.client.reload_credentials()
        pod = loader.current()
        if pod and pod["metadata"]["uid"] != self._pod["metadata"]["uid"]:
            pod = None
        gone = not pod or is_leaving(pod)
        if gone and not self.in_work:
            return
        if delays and not gone and not (outcome and self.in_work) and getattr(error, "status", 0) != 403:
            loader.progress(f"reconnecting to the loader: {str(error).splitlines()[0]}")
            time.sleep(delays.pop(0))
            return
        if pod and loader.fits(pod):
            remove_pod(loader.client, pod)
        if isinstance(error, ApiError):
            raise error
        name, finding = self._pod["metadata"]["name"], pod and diagnose(pod)
        if not pod or "deletionTimestamp" in pod["metadata"]:
            cause = f"the loader pod {name} was deleted or evicted while it worked"
        elif finding:
            cause = finding.cause
        elif "137" in outcome:
            cause = (
                f"the loader in pod {name} was killed (exit code 137); if by its memory limit, raise it in helper_pod"
            )
        else:
            cause = f"the loader in pod {name} stopped: {error}"
        raise Problem(f"{cause.rstrip('. ')}. Nothing is lost; run again to continue.") from None
