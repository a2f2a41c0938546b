"""A large transfer takes several streams, and is as safe on them as on one."""

import os
import time

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import ApiError
from ansible_collections.kubetrain.core.plugins.module_utils._data import session as sessions
from ansible_collections.kubetrain.core.plugins.module_utils._data.lanes import LANES
from ansible_collections.kubetrain.core.plugins.module_utils._kube.exec_stream import SILENCE_SECONDS, StreamEnded
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader import link, tree
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.problem import Problem
from support.archives import read_files, write_files

DATA = os.urandom((17 << 20) + 5)
FILES = {"a": DATA[:100], "big": DATA, "empty": b"", **{f"small/{n}": DATA[n : n * 9000] for n in range(40)}}


@pytest.fixture(autouse=True)
def lanes_for_little_data(monkeypatch):
    monkeypatch.setattr(sessions, "FEWEST_BYTES", 1 << 20)


@pytest.fixture
def file(tmp_path):
    return {"src": write_files(tmp_path, {"f": DATA}) + "/f"}


def fetch(claim, folder, after_listing=lambda: None):
    with claim.session() as session:
        manifest, writer = tree.parse_manifest(session.ask("scan", path="")["manifest"]), tree.TreeWriter(str(folder))
        after_listing()
        with session.download(list(manifest), tree.total_size(manifest)) as data:
            assert all(writer.add_described(path, entry, data.take) for path, entry in manifest.items())
    return read_files(folder)


def meddle_with_second_lane(claim, method, meddle):
    """Before the third call of that method."""
    start = claim.start_lane

    def start_lane(*arguments):
        lane, calls = start(*arguments), iter(range(1000))
        real = getattr(lane, method)

        def call(argument):
            if claim.lanes[1:2] == [lane] and next(calls) == 2:
                meddle(lane)
            return real(argument)

        setattr(lane, method, call)
        return lane

    claim.start_lane = start_lane
    return lambda: setattr(claim, "start_lane", start)


def test_files_and_folders_are_spread_over_the_lanes_and_come_back_the_same(claim, file, tmp_path):
    claim.load(file, {"src": write_files(tmp_path / "source", FILES), "dest": "d"})

    assert claim.files == {"f": DATA, **{f"d/{path}": content for path, content in FILES.items()}}
    assert len(claim.lanes) == 2 * LANES and min(lane.sent for lane in claim.lanes) >= 4 << 20
    assert claim.pipes.sent < 50_000
    assert (fetch(claim, tmp_path / "out"), len(claim.lanes)) == (claim.files, LANES)


def test_a_small_transfer_opens_no_lane(claim, tmp_path):
    claim.load({"content": "x", "dest": "f"})
    assert not claim.lanes
    assert (fetch(claim, tmp_path / "out"), claim.lanes) == ({"f": b"x"}, [])


@pytest.mark.parametrize("allowed", [0, 1, 3])
def test_lanes_that_are_refused_are_done_without(claim, file, tmp_path, allowed):
    start, entries = claim.start_lane, [None] * allowed

    def start_lane(*arguments):
        try:
            entries.pop()
        except IndexError:
            raise ApiError("too many requests", 429) from None
        return start(*arguments)

    claim.start_lane = start_lane
    claim.load(file)
    entries += [None] * allowed

    assert fetch(claim, tmp_path / "out") == {"f": DATA}


def test_an_upload_whose_lane_is_cut_counts_as_a_lost_connection_and_continues(claim, file):
    def cut(lane):
        lane.process.stdin.close()
        lane.process.stdin = open(os.devnull, "wb")  # noqa: SIM115  The sender notices nothing.

    mend = meddle_with_second_lane(claim, "write", cut)
    with pytest.raises(StreamEnded, match="one of the connections") as ended:
        claim.load(file)
    assert (ended.value.outcome, claim.files) == ("", {})
    mend()

    claim.load(file)

    assert claim.files == {"f": DATA}
    assert sum(lane.sent for lane in claim.lanes) < len(DATA) - (7 << 20)


def test_a_refusal_in_the_middle_of_an_upload_keeps_its_cause(claim, tmp_path):
    source = write_files(tmp_path / "source", {"1": DATA[: 2 << 20], "2": DATA, "3": DATA})
    start = claim.start_lane
    claim.start_lane = lambda *arguments: write_files(tmp_path / "source", {"1": b"edited"}) and start(*arguments)

    with pytest.raises(Problem, match="checksum mismatch in '1'"):
        claim.load({"src": source, "dest": "d"})

    assert claim.files == {}


def test_a_refusal_in_the_middle_of_a_fetch_keeps_its_cause(claim, tmp_path):
    write_files(claim.root, {"1": DATA, "2": DATA})

    with pytest.raises(Problem, match="No such file or directory at '2'"):
        fetch(claim, tmp_path / "out", after_listing=(claim.root / "2").unlink)


def test_a_fetch_whose_lane_is_cut_counts_as_a_lost_connection(claim, tmp_path):
    def cut(_lane):
        raise StreamEnded("it exited", "it exited")

    write_files(claim.root, {"f": DATA})
    meddle_with_second_lane(claim, "read", cut)

    with pytest.raises(StreamEnded, match="one of the connections") as ended:
        fetch(claim, tmp_path / "out")

    assert not ended.value.outcome


@pytest.mark.timeout(60)
def test_the_loader_lets_go_of_a_fetch_that_the_controller_gave_up(claim):
    write_files(claim.root, {"f": DATA})
    with claim.session() as session:
        session.ask("scan", path="")
        with pytest.raises(OSError, match="dest is full"), session.download(["f"], len(DATA)):
            raise OSError("dest is full")

        with pytest.raises(StreamEnded):
            session.ask("retire")

        assert session.receive() == {"result": {}} and (claim.scratch / "retired").exists()


def test_the_controller_gives_up_on_a_silent_lane_before_the_loader_gives_up_on_it():
    assert link.SILENCE_SECONDS_WITH_LANES > SILENCE_SECONDS + 30


@pytest.mark.slow
@pytest.mark.parametrize("waiting_for", ["a lane to open", "a lane's data"])
def test_the_loader_outlasts_a_controller_that_waits(claim, tmp_path, monkeypatch, waiting_for):
    monkeypatch.setattr(sessions, "_PING_SECONDS", 0.1)
    claim.settings, start = "link.SILENCE_SECONDS = 4", claim.start_lane
    write_files(claim.root, {"f": DATA})
    if waiting_for == "a lane to open":
        claim.start_lane = lambda *arguments: time.sleep(7) or start(*arguments)
    else:
        meddle_with_second_lane(claim, "read", lambda _lane: time.sleep(7))

    assert fetch(claim, tmp_path / "out") == {"f": DATA}
