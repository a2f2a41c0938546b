import bz2
import errno
import gzip
import io
import lzma
import os
import struct
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader import archive
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.problem import NoRoom, Problem
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.tree import TreeWriter, scan
from hypothesis import given, settings
from hypothesis import strategies as st
from support.archives import read_files, tar_of, zip_of

FILES = {"a/one.txt": b"one" * 400, "a/b/empty": b"", "two.bin": bytes(range(256)) * 9}


def zstd(data):
    """One frame of stored blocks, so that the tests need no compressor."""
    blocks = [data[at : at + 1000] for at in range(0, len(data), 1000)]
    headers = (struct.pack("<I", len(block) << 3 | (at == len(blocks) - 1))[:3] for at, block in enumerate(blocks))
    return b"\x28\xb5\x2f\xfd\x00\x38" + b"".join(map(bytes.__add__, headers, blocks))


PACKERS = {
    "tar": tar_of,
    "gnu tar": lambda files: tar_of(files, tar_format=tarfile.GNU_FORMAT),
    "gzip": lambda files: gzip.compress(tar_of(files), mtime=0),
    "gzip in two members": lambda files: b"".join(
        gzip.compress(p, mtime=0) for p in (tar_of(files)[:99], tar_of(files)[99:])
    ),
    "bzip2": lambda files: tar_of(files, "bz2"),
    "xz": lambda files: tar_of(files, "xz"),
    "zstd": lambda files: zstd(tar_of(files)),
    "zip": zip_of,
}


def is_loop(path):
    """Such a link leads nowhere, but Python 3.10's realpath can claim that it leads outside."""
    try:
        path.stat()
    except OSError as error:
        return error.errno == errno.ELOOP
    return False


def unpack(data, name="data.tar.gz"):
    """What the archive unpacks to. Whatever the outcome, nothing may appear beside the destination."""
    with tempfile.TemporaryDirectory() as folder:
        source, dest = Path(folder, "archive"), Path(folder, "up/up/dest")
        source.write_bytes(data)
        writer = TreeWriter(str(dest))
        try:
            archive.unpack(str(source), name, writer)
        finally:
            assert [path for path in read_files(folder) if not path.startswith("up/up/dest/")] == ["archive"]
            for path in read_files(dest):
                assert is_loop(dest / path) or Path(os.path.realpath(dest / path)).is_relative_to(dest.resolve())
        assert writer.finish() == scan(str(dest))
        return read_files(dest)


plain_names = st.text(st.characters(exclude_characters="/\\\0", exclude_categories=["Cs"]), min_size=1, max_size=40)
folders = st.lists(st.sampled_from(["d", "d e", "é", "d" * 120]), max_size=3)
paths = st.builds(lambda above, name: "/".join([*above, f"f{name}"]), folders, plain_names)
awkward = st.lists(st.sampled_from(["a", "b", "..", ".", ""]), min_size=1, max_size=3).map("/".join)
links = st.tuples(st.sampled_from([tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.DIRTYPE]), awkward)


@pytest.mark.parametrize("packer", PACKERS)
def test_the_format_is_told_by_content_not_by_name(packer):
    assert unpack(PACKERS[packer](FILES), "data.tar.gz") == FILES


@given(st.dictionaries(paths, st.binary(max_size=1500), max_size=6), st.sampled_from(sorted(PACKERS)))
def test_any_tree_comes_out_as_it_went_in(files, packer):
    assert unpack(PACKERS[packer](files)) == files


@settings(max_examples=400)
@given(st.lists(st.tuples(awkward, st.just(b"x") | links), max_size=5))
def test_no_mix_of_names_and_links_reaches_outside(members):
    try:
        found = unpack(tar_of(members))
    except Problem:
        return
    assert len(found) <= len(members)


@settings(max_examples=300)
@given(st.sampled_from(sorted(PACKERS)), st.floats(0, 1, exclude_max=True))
def test_an_archive_cut_short_never_yields_part_of_its_files(packer, share):
    whole = PACKERS[packer](FILES)
    try:
        assert unpack(whole[: int(len(whole) * share)]) == FILES
    except Problem as problem:
        assert any(cause in str(problem) for cause in ("cut short", "not a tar", "empty"))


@settings(max_examples=500)
@given(st.sampled_from(["gzip", "bzip2", "xz", "zip"]), st.integers(0, 10**6), st.integers(1, 255))
def test_a_damaged_byte_is_refused_or_harmless(packer, position, flip):
    damaged = bytearray(PACKERS[packer](FILES))
    damaged[position % len(damaged)] ^= flip
    try:
        assert unpack(bytes(damaged)) == FILES
    except Problem as problem:
        assert str(problem).endswith(".")


@pytest.mark.parametrize("damage", [b"garbage!" * 64, bytes(512)])
def test_a_bad_header_is_not_taken_for_the_end(damage):
    whole = tar_of({"first": b"1", "second": b"2"})
    with pytest.raises(Problem, match="damaged"):
        unpack(whole[:1024] + damage + whole[1536:])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (tar_of({"../beside": b"x"}), "leads outside"),
        (tar_of({"/absolute": b"x"}), "leads outside"),
        (zip_of({"..\\beside": b"x"}), "leads outside"),
        (tar_of({"link": (tarfile.SYMTYPE, "../beside")}), "outside its destination"),
        (tar_of({"a/link": (tarfile.SYMTYPE, ".."), "up": (tarfile.SYMTYPE, "a/link/..")}), "outside its destination"),
        (tar_of({"link": (tarfile.SYMTYPE, "a"), "link/file": b"x"}), "both a folder and"),
        (tar_of({"hard": (tarfile.LNKTYPE, "missing")}), "not an earlier file"),
        (tar_of({"pipe": (tarfile.FIFOTYPE, "")}), "device or pipe"),
        (tar_of({"d/" * 101 + "f": b"x"}), "100 levels"),
        (tar_of({"n" * 256: b"x"}), "255 bytes"),
        (b"<!DOCTYPE html><title>Sign in</title>", "a web page"),
        (b"a,b\n1,2\n", "not a tar, zip or compressed file"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_unpacked_is_refused_with_its_cause(data, cause):
    with pytest.raises(Problem, match=cause):
        unpack(data)


def test_links_within_the_archive_are_kept():
    members = {"./a/file": b"x", "b/soft": (tarfile.SYMTYPE, "../a/file"), "hard": (tarfile.LNKTYPE, "./a/file")}
    assert unpack(tar_of(members)) == {"a/file": b"x", "b/soft": "../a/file", "hard": b"x"}


def test_zips_from_windows_and_macos_keep_their_names():
    unflagged_utf8 = zip_of({"cafXX.txt": b"x"}).replace(b"cafXX", "café".encode())
    assert unpack(unflagged_utf8) == {"café.txt": b"x"}
    assert unpack(zip_of({"a\\": b"", "a\\b.txt": b"x"})) == {"a/b.txt": b"x"}


def test_a_tar_that_holds_a_zip_is_not_taken_for_it():
    inner = zip_of({"inner": b"x"})
    assert unpack(tar_of({"model.keras": inner})) == {"model.keras": inner}


def test_an_encrypted_zip_says_so():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as zipped:
        zipped.writestr("file", "x")
        zipped.filelist[0].flag_bits |= 1
    with pytest.raises(Problem, match="encrypted"):
        unpack(packed.getvalue())


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("BZ2", bz2.compress), ("xz", lzma.compress)])
def test_a_single_compressed_file_loses_its_suffix(suffix, compress):
    assert unpack(compress(b"a,b\n"), f"train.csv.{suffix}") == {"train.csv": b"a,b\n"}


@pytest.mark.parametrize("packer", ["tar", "gzip", "zip"])
def test_an_archive_that_will_not_fit_states_all_the_space_it_needs(packer, monkeypatch):
    monkeypatch.setattr(archive, "free_space", lambda folder: 1 << 20)
    with pytest.raises(NoRoom, match=r"needs 3\.0 MiB and the volume has 1\.0 MiB free"):
        unpack(PACKERS[packer]({name: bytes(1 << 19) for name in "abcdef"}))
