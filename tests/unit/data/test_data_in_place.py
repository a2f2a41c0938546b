"""A folder's unchanged files stay where they are, unread if they are provably untouched."""

import json
import os
import random
import shutil
import time

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.problem import Problem
from support.archives import read_files, write_files

FILES = {"a/same": b"same", "a/edited": b"1", "b/same": b"also"}


@pytest.fixture
def source(claim, tmp_path):
    """Loaded twice, so that the claim has noted every file but the edited one."""
    given = {"src": write_files(tmp_path / "source", FILES), "dest": "d"}
    claim.load(given)
    time.sleep(0.05)
    write_files(tmp_path / "source", {"a/edited": b"2"})
    claim.load(given)
    write_files(tmp_path / "source", {"a/edited": b"3"})
    return given


def note_of(claim):
    (note,) = (claim.root / ".kubetrain/checksums").iterdir()
    return note


def test_unchanged_files_are_not_touched(claim, source):
    before = (claim.root / "d/a/same").stat()

    claim.load(source)

    after = (claim.root / "d/a/same").stat()
    assert (after.st_ino, after.st_ctime_ns) == (before.st_ino, before.st_ctime_ns)
    assert read_files(claim.root / "d") == {**FILES, "a/edited": b"3"}


@pytest.mark.parametrize(("verify", "content"), [(False, b"ROT!"), (True, b"same")])
def test_a_noted_file_is_read_only_to_verify_it(claim, source, verify, content):
    """Only a failing disk changes a file and not its change time, so the note is forged here."""
    note, rotten = json.loads(note_of(claim).read_text()), claim.root / "d/a/same"
    (checksum,) = (value for state, value in note["files"].items() if state.startswith(f"{rotten.stat().st_ino} "))
    rotten.write_bytes(b"ROT!")
    found = rotten.stat()
    note["files"][f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"] = checksum
    note_of(claim).write_text(json.dumps(note))

    claim.load(source, verify=verify)

    assert rotten.read_bytes() == content


def edit_in_secret(folder):
    before = (folder / "a/same").stat()
    (folder / "a/same").write_bytes(b"SAME")
    os.utime(folder / "a/same", ns=(before.st_atime_ns, before.st_mtime_ns))


def swap_folders(folder):
    for old, new in (("a", "spare"), ("b", "a"), ("spare", "b")):
        (folder / old).rename(folder / new)
    (folder / "b/edited").rename(folder / "a/edited")


def put_a_pipe(folder):
    (folder / "a/same").unlink()
    os.mkfifo(folder / "a/same")


MEDDLING = [edit_in_secret, swap_folders, put_a_pipe, lambda d: shutil.rmtree(d / "b")]


@pytest.mark.parametrize("meddle", MEDDLING)
def test_what_a_job_did_to_a_loaded_file_is_noticed(claim, source, meddle):
    meddle(claim.root / "d")

    claim.load(source, force=True)

    assert read_files(claim.root / "d") == {**FILES, "a/edited": b"3"}


@pytest.mark.parametrize("meddle", MEDDLING)
def test_what_a_job_does_during_the_load_is_not_vouched_for(claim, source, meddle):
    with pytest.raises(Problem, match=r"something changed 'd/[ab]/same' on the claim during the load"):
        claim.load(source, after_staging=lambda: meddle(claim.root / "d"))

    assert claim.load(source, force=True).written
    assert read_files(claim.root / "d") == {**FILES, "a/edited": b"3"}


def test_a_mode_that_a_kubelet_sets_during_the_load_is_no_change(claim, source):
    assert claim.load(source, after_staging=lambda: (claim.root / "d/a/same").chmod(0o664)).written


def test_folders_with_one_dest_each_keep_their_checksums(claim, tmp_path):
    sources = [{"src": write_files(tmp_path / name, {f"{name}-same": name.encode()})} for name in "ab"]
    claim.load(*sources)
    time.sleep(0.05)
    for name in "ab":
        write_files(tmp_path / name, {f"{name}-new": b""})
        claim.load(*sources)

    notes = [json.loads(note.read_text())["files"] for note in (claim.root / ".kubetrain/checksums").iterdir()]
    inodes = {int(state.split()[0]) for note in notes for state in note}
    assert inodes >= {(claim.root / f"{name}-same").stat().st_ino for name in "ab"}


def test_a_file_behind_a_link_is_not_in_place(claim, source):
    (claim.root / "d/b").rename(claim.root / "moved")
    (claim.root / "d/b").symlink_to("../moved")

    with pytest.raises(Problem, match="'d/b' is already on the claim"):
        claim.load(source)


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1, "files": 3}', '{"version": 2}'])
def test_a_damaged_note_only_costs_a_reading(claim, source, text):
    note_of(claim).write_text(text)

    claim.load(source)

    assert read_files(claim.root / "d") == {**FILES, "a/edited": b"3"}


def test_a_job_that_reads_only_unchanged_files_still_blocks_the_swap(claim, source):
    assert claim.load(source, busy=["d/b", "elsewhere"]).blocked == ["d/b"]


@pytest.mark.parametrize("seed", range(3))
def test_any_series_of_edits_leaves_the_claim_like_the_folder(claim, tmp_path, seed):
    rng, folder = random.Random(seed), tmp_path / "source"
    write_files(folder, {"always": b"there"})
    write_files(claim.root, {"d/checkpoint": b"mine"})
    for _round in range(8):
        for _edit in range(3):
            path = folder.joinpath(*rng.choices("xy", k=rng.randint(1, 3)))
            for blocker in (*reversed(path.parents), path):
                if blocker.is_symlink() or blocker.is_file():
                    blocker.unlink()
            shutil.rmtree(path, ignore_errors=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            what = rng.choice(["file", "file", "file", "folder", "link", "nothing"])
            if what == "file":
                path.write_bytes(rng.choice([b"1", b"2"]))
            elif what == "folder":
                path.mkdir()
            elif what == "link":
                path.symlink_to(rng.choice("xy"))

        claim.load({"src": str(folder), "dest": "d"})

        assert read_files(claim.root / "d") == {**read_files(folder), "checkpoint": b"mine"}
        assert claim.load({"src": str(folder), "dest": "d"}, verify=True).damaged == []
