import contextlib
import itertools
import os
import shutil
import stat
import tarfile
from dataclasses import asdict

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.problem import Problem
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.receipt import SourceRecord
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.volume import Volume
from support.archives import read_files, tar_of, write_files


@pytest.fixture
def packed(tmp_path):
    def pack(name, files, dest="."):
        (tmp_path / name).write_bytes(tar_of(files))
        return {"src": str(tmp_path / name), "extract": True, "dest": dest}

    return pack


def test_a_new_version_replaces_the_old_files_and_spares_checkpoints(claim, packed):
    claim.load(packed("v1.tar", {"old/1": b"1", "both": b"1"}, "data"))
    write_files(claim.root, {"data/old/checkpoint": b"mine", "train/checkpoint": b"mine"})

    claim.load(packed("v2.tar", {"new/2": b"2", "both": b"2"}, "data"))

    mine = {"data/old/checkpoint": b"mine", "train/checkpoint": b"mine"}
    assert claim.files == {"data/new/2": b"2", "data/both": b"2", **mine}
    assert len(list((claim.root / ".kubetrain/manifests").iterdir())) == 1
    assert not list((claim.root / ".kubetrain/work").iterdir())


def test_separate_tasks_can_unpack_at_the_root(claim, packed):
    claim.load(packed("images.tar", {"images/1": b"1", "README": b"same", "__MACOSX/._images": b""}))
    claim.load(packed("labels.tar", {"labels/1": b"1", "README": b"same", "__MACOSX/._labels": b""}))
    claim.load(packed("images.tar", {"images/2": b"2"}))
    assert claim.files == {"images/2": b"2", "labels/1": b"1", "README": b"same", "__MACOSX/._labels": b""}


def test_archives_that_share_only_their_name_or_a_readme_are_not_versions_of_each_other(claim, packed, tmp_path):
    for name in ("train", "test"):
        (tmp_path / name).mkdir()
        claim.load(packed(f"{name}/data.tar", {"README": b"same", f"{name}.csv": b"1"}))
    assert claim.files == {"README": b"same", "train.csv": b"1", "test.csv": b"1"}


def test_a_loaded_file_that_a_job_has_changed_outlives_its_source(claim, packed):
    claim.load(packed("v1.tar", {"model.ckpt": b"pretrained", "unused": b"1"}, "train"))
    write_files(claim.root, {"train/model.ckpt": b"fine-tuned"})
    claim.load(packed("v1.tar", {"other": b"2"}, "train"))
    assert claim.files == {"train/model.ckpt": b"fine-tuned", "train/other": b"2"}


@pytest.mark.parametrize(
    ("dest", "first", "second", "outcome"),
    [
        (".", {"images/1": b"1"}, {"images/2": b"2"}, "both"),
        (".", {"a": b"1", "b": b"1"}, {"a": b"2", "b": b"1", "c": b"2"}, "second"),
        (".", {"set/train": b"1", "set/info": b"1"}, {"set/val": b"2", "set/info": b"2"}, "belongs to 1.tar"),
        ("d", {"x/train/1": b"1", "LICENSE": b"l"}, {"x/val/1": b"2", "LICENSE": b"l"}, "both"),
        ("d", {"a": b"1"}, {"a": b"1", "b": b"2"}, "second"),
        ("d", {"train.csv": b"1"}, {"val.csv": b"2"}, "would mix its files"),
        ("d", {"train/1": b"1"}, {"val.csv": b"2"}, "would mix its files"),
        ("d", {"train.csv": b"1", "classes": b"c"}, {"val.csv": b"2", "classes": b"c"}, "would mix its files"),
        ("d", {"train/1": b"1", "README": b"1"}, {"val/1": b"2", "README": b"2"}, "both"),
        ("d", {"license_plates_1.csv": b"1"}, {"license_plates_2.csv": b"2"}, "would mix its files"),
        ("d", {"train/1": b"1", "train/2": b"1", "info": b"1"}, {"val/1": b"2", "info": b"2"}, "would mix its files"),
    ],
)
def test_what_a_source_from_elsewhere_does_to_an_earlier_one(claim, packed, dest, first, second, outcome):
    claim.load(packed("1.tar", first, dest))
    later = packed("2.tar", second, dest)

    with contextlib.nullcontext() if outcome in ("both", "second") else pytest.raises(Problem, match=outcome):
        claim.load(later)

    assert read_files(claim.root / dest) == {"both": first | second, "second": second}.get(outcome, first)
    claim.load({**later, "replace": True})
    assert read_files(claim.root / dest) == second


def test_replace_at_the_root_spares_the_sources_in_other_folders(claim, packed):
    claim.load(packed("1.tar", {"images/1": b"1", "list": b"1"}, "."))
    claim.load(packed("labels.tar", {"labels/1": b"1"}, "."))

    claim.load({**packed("2.tar", {"images/2": b"2"}, "."), "replace": True})

    assert set(claim.files) == {"images/2", "labels/1"}


def test_an_archive_that_loses_only_its_readme_to_another_stays_loaded(claim, packed):
    claim.load(packed("train.tar", {"coco/train/1": b"1", "coco/README": b"1"}))

    records = claim.load(packed("val.tar", {"coco/val/1": b"2", "coco/README": b"2"})).records

    assert claim.files == {"coco/train/1": b"1", "coco/val/1": b"2", "coco/README": b"2"}
    assert [bool(record.key) for record in records] == [True, True]


def test_a_task_drops_its_own_source_from_a_shared_dest_and_not_another_tasks(claim, packed):
    train, val, test, extra = (packed(f"{n}.tar", {f"{n}/1": b"1"}, "d") for n in ("train", "val", "test", "extra"))
    claim.load(train)
    claim.load(val, test)
    claim.load(train, extra)

    claim.load(val)

    assert set(claim.files) == {"d/train/1", "d/extra/1", "d/val/1"}


def test_a_file_whose_dest_lacks_its_slash_does_not_replace_that_folder(claim, packed):
    claim.load(packed("a.tar", {"1": b"1"}, "d"))
    with pytest.raises(Problem, match="already on the claim"):
        claim.load({"content": "x", "dest": "d"})
    assert claim.files == {"d/1": b"1"}


def test_a_refresh_spares_what_a_job_saved_over_a_loaded_file(claim, web):
    web.files["weights"] = b"pretrained"
    source = {"url": f"{web.url}/weights", "refresh": "always"}
    claim.load(source)
    write_files(claim.root, {"weights": b"fine-tuned"})
    with pytest.raises(Problem, match="'weights' has changed on the claim"):
        claim.load(source)
    assert claim.files == {"weights": b"fine-tuned"}


def test_verify_does_not_mend_with_other_data(claim, web):
    web.files["set"], source = b"1", {"url": f"{web.url}/set"}
    claim.load(source)
    (claim.root / "set").unlink()
    web.files["set"] = b"2"
    with pytest.raises(Problem, match="no longer has the data"):
        claim.load(source, verify=True)
    claim.load({**source, "refresh": "changed"}, verify=True)
    assert claim.files == {"set": b"2"}


@pytest.mark.parametrize(
    ("dest", "names", "place"),
    [(".", ["a/b/1", "a/bc/2"], "a"), ("d", ["a/1"], "d/a/1"), ("d", ["a/1", "b"], "d"), (".", ["a/" + "n" * 99], "a")],
)
def test_a_record_says_where_its_files_are(claim, packed, dest, names, place):
    assert claim.load(packed("a.tar", dict.fromkeys(names, b"1"), dest)).records[0].place == place


def test_a_file_can_become_a_folder_and_back(claim, packed):
    for files in ({"x": b"1"}, {"x/y/z": b"2"}, {"x": b"3"}):
        claim.load(packed("data.tar", files))
        assert claim.files == files


def test_an_archive_dropped_from_a_dest_takes_only_its_own_files(claim, packed):
    first, second = packed("1.tar", {"1": b"1", "both": b"b"}, "d"), packed("2.tar", {"2": b"2", "both": b"b"}, "d")
    claim.load(first, second)
    assert claim.load(first).written == 0
    assert claim.files == {"d/1": b"1", "d/both": b"b"}


@pytest.mark.parametrize("theirs", [{"d/f": b"theirs"}, {"d": b"theirs"}, {"d/f/checkpoint": b"theirs"}])
def test_what_no_source_wrote_is_never_overwritten(claim, theirs):
    write_files(claim.root, theirs)
    with pytest.raises(Problem, match="did not write it"):
        claim.load({"content": "first", "dest": "first"}, {"content": "ours", "dest": "d/f"})
    assert claim.files == theirs


def test_nothing_is_written_through_a_link_on_the_claim(claim, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (claim.root / "d").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(Problem, match="did not write it"):
        claim.load({"content": "x", "dest": "d/f"})
    assert not list((tmp_path / "elsewhere").iterdir())


def test_data_that_is_already_there_is_adopted_untouched(claim, packed):
    write_files(claim.root, {"d/same": b"x"})
    inode = (claim.root / "d/same").stat().st_ino
    claim.load(packed("d.tar", {"d/same": b"x", "d/new": b"y"}))
    assert claim.files == {"d/same": b"x", "d/new": b"y"}
    assert (claim.root / "d/same").stat().st_ino == inode


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"f": b"other"}, "both write 'f'"),
        ({"f/g": b"x"}, "another source has a folder"),
        ({".kubetrain/x": b""}, "receipt"),
    ],
)
def test_sources_that_collide_are_refused(claim, packed, files, cause):
    with pytest.raises(Problem, match=cause):
        claim.load({"content": "x", "dest": "f"}, packed("a.tar", files))
    assert claim.files == {}


def test_another_tasks_file_is_taken_over_only_by_force(claim, packed):
    archive = packed("a.tar", {"config": b"packed", "data": b"d"}, "d")
    claim.load(archive)
    with pytest.raises(Problem, match=r"'d/config' belongs to a\.tar"):
        claim.load({"content": "inline", "dest": "d/config"})
    claim.load({"content": "inline", "dest": "d/config"}, force=True)
    assert claim.files == {"d/config": b"inline", "d/data": b"d"}
    assert claim.load(archive, force=True).written == 1
    assert claim.files == {"d/config": b"packed", "d/data": b"d"}


def test_verify_mends_missing_and_altered_files_only(claim, packed):
    files = {"d/flipped": b"aaaa", "d/missing": b"b", "d/fine": b"c"}
    sources = packed("a.tar", files), {"content": "x", "dest": "other"}
    claim.load(*sources)
    assert claim.load(*sources, verify=True).written == 0
    write_files(claim.root, {"d/flipped": b"aaab", "d/checkpoint": b"mine"})
    (claim.root / "d/missing").unlink()

    mended = claim.load(*sources, verify=True)

    assert (mended.written, sorted(mended.damaged)) == (1, ["d/flipped", "d/missing"])
    assert claim.files == {**files, "other": b"x", "d/checkpoint": b"mine"}


@pytest.mark.parametrize("damage", ["", "{", '{"version": 1}', "[]"])
def test_a_damaged_receipt_is_rebuilt(claim, damage):
    records = claim.load({"content": "x", "dest": "f"}).records
    (claim.root / ".kubetrain/receipt.json").write_text(damage)
    assert claim.load({"content": "x", "dest": "f"}).records == records


def test_a_busy_folder_blocks_a_swap_but_not_new_data(claim, packed):
    claim.load(packed("a.tar", {"1": b"1"}, "d"))
    grown = packed("a.tar", {"1": b"1", "2": b"2"}, "d")
    assert claim.load(grown, busy=["", "d", "elsewhere"]).blocked == ["", "d"]
    assert claim.load({"content": "x", "dest": "new"}, busy=[""]).blocked == []
    assert claim.files == {"d/1": b"1", "new": b"x"}


def test_a_folder_keeps_links_modes_and_empty_folders_and_is_open_to_every_user(claim, tmp_path):
    source = tmp_path / "source"
    write_files(tmp_path, {"source/bin/run": b"#!", "source/private": b"p", "outside": b"o"})
    (source / "bin/run").chmod(0o700)
    (source / "private").chmod(0o600)
    (source / "empty").mkdir()
    (source / "inner").symlink_to("bin/run")
    (source / "outer").symlink_to(tmp_path / "outside")
    write_files(source, {os.fsdecode(b"latin-\xe9"): b"l"})

    claim.load({"src": str(source), "dest": "d"})

    assert read_files(claim.root / "d") == {**read_files(source), "outer": b"o"}
    modes = {
        name: stat.S_IMODE((claim.root / "d" / name).stat().st_mode) for name in (".", "empty", "bin/run", "private")
    }
    assert modes == {".": 0o777, "empty": 0o777, "bin/run": 0o755, "private": 0o644}


def test_only_a_folders_changed_files_are_sent_again(claim, tmp_path):
    big = os.urandom(3 << 20)
    source = {"src": write_files(tmp_path / "source", {"big": big, "small": b"1"}), "dest": "d"}
    claim.load(source)
    write_files(tmp_path / "source", {"small": b"2"})
    claim.load(source)
    assert claim.pipes.sent < 10_000
    assert claim.files == {"d/big": big, "d/small": b"2"}


def test_an_interrupted_upload_continues_and_is_checked(claim, parse, tmp_path):
    data = os.urandom(4 << 20)
    given = {"src": write_files(tmp_path, {"f": data}) + "/f"}
    write_files(claim.root / ".kubetrain/work" / parse(given)[0].order.key, {"blob": b"wrong"})
    with pytest.raises(Problem, match="checksum mismatch"):
        claim.load(given)

    write_files(claim.root / ".kubetrain/work" / parse(given)[0].order.key, {"blob": data[: 3 << 20]})
    claim.load(given)

    assert claim.pipes.sent < 2 << 20
    assert claim.files == {"f": data}


def test_the_loader_ends_when_its_controller_does(claim, parse):
    with claim.session() as session:
        session.ask("open", orders=[asdict(parse({"content": "abc", "dest": "f"})[0].order)])
        session.send({"request": "stage", "index": 0, "verify": False})
        session.receive()
        claim.pipes.process.stdin.close()
        claim.pipes.process.wait(30)
    assert claim.files == {}


def test_repacking_the_same_files_keeps_the_digest(claim, packed):
    first = claim.load(packed("a.tar", {"a": b"1", "b": b"2"}, "d"))
    second = claim.load(packed("b.tar", {"b": b"2", "./a": b"1", ".": (tarfile.DIRTYPE, "")}, "d"))
    assert (second.written, second.records[0].digest) == (0, first.records[0].digest)


class Killed(BaseException):
    pass


def test_a_swap_killed_at_any_step_ends_with_all_the_old_data_or_all_the_new(tmp_path, monkeypatch):
    old, new = {"whole/1": b"old", "whole/2": b"old", "mixed/1": b"old"}, {"whole/3": b"new", "mixed/1": b"new"}
    mine, outcomes = {"mixed/checkpoint": b"mine"}, []
    for steps in itertools.count():
        shutil.rmtree(tmp_path / "claim", ignore_errors=True)
        volume = Volume(write_files(tmp_path / "claim", old | mine))
        staged = write_files(volume.work_folder("key") + "/tree", new)
        record = SourceRecord("key", "", "origin", "digest", volume.save_manifest({}), 2, 6)
        calls = itertools.count()

        def dying(real, calls=calls, steps=steps):
            def call(*arguments):
                if next(calls) >= steps:
                    raise Killed
                return real(*arguments)

            return call

        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "rmdir"):
                patch.setattr(os, name, dying(getattr(os, name)))
            try:
                volume.swap(["whole", "mixed/1"], [staged], [record])
                break
            except Killed:
                assert not {b"old", b"new"} <= set(read_files(volume.root).values())
        volume.recover()
        outcomes.append(bool(volume.records()))
        assert read_files(volume.root) == (new if outcomes[-1] else old) | mine
    assert set(outcomes) == {False, True}
