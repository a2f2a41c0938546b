"""What tar and unzip unpack safely, the loader unpacks the same."""

import lzma
import os
import random
import struct
import subprocess
import tarfile
import tempfile
import zlib
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader import compression
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.problem import Problem
from hypothesis import given, settings
from hypothesis import strategies as st
from support.archives import deflate64_entry, raw_zip, read_files, tar_of, write_files, zip_entry, zip_of, zstd
from support.loader_process import LoaderProcess, program

FILES = {"images/a.txt": b"a", f"images/{'long' * 20}/{'name' * 15} é": b"b" * 600}


def run(name, *arguments, **options):
    environment = {**os.environ, "LC_ALL": "C.UTF-8"}
    return subprocess.run([program(name), *arguments], capture_output=True, check=False, env=environment, **options)


def as_unpacked_by(tool, data):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "archive").write_bytes(data)
        Path(folder, "dest").mkdir()
        done = run(tool, {"tar": "-xf", "unzip": "-o"}[tool], "../archive", cwd=Path(folder, "dest"))
        assert done.returncode <= (tool == "unzip"), done.stderr  # unzip's 1 is a warning
        return read_files(Path(folder, "dest"))


def unicode_path(raw, name):
    field = struct.pack("<BI", 1, zlib.crc32(raw)) + name.encode()
    return struct.pack("<HH", 0x7075, len(field)) + field


names = st.builds(
    lambda *parts: "".join(parts),
    st.sampled_from(["", "/", "//", "./"]),
    st.sampled_from(["", "d/", "d//e/", "d/./"]),
    st.sampled_from(["a", "b c", "-n"]),
)


@settings(max_examples=40)
@given(st.lists(st.tuples(names, st.binary(max_size=9)), min_size=1, max_size=5), st.sampled_from(["tar", "unzip"]))
def test_generated_archives_come_out_as_from_the_tools(unpack, members, tool):
    data = tar_of(members) if tool == "tar" else zip_of(dict(members))
    assert unpack(data) == as_unpacked_by(tool, data)


def test_a_leading_slash_is_stripped(unpack):
    data = tar_of({"/images/a.txt": b"a", "/images/b.txt": (tarfile.LNKTYPE, "/images/a.txt")})
    assert unpack(data) == {"images/a.txt": b"a", "images/b.txt": b"a"} == as_unpacked_by("tar", data)


@pytest.mark.parametrize(
    "options", ["--format=oldgnu", "--format=ustar", "--format=pax -S", "-S", "--label=disk", "--incremental", "-b4096"]
)
def test_whatever_gnu_tar_writes_is_read(unpack, tmp_path, options):
    write_files(tmp_path, FILES)
    (tmp_path / "images/soft").symlink_to("a.txt")
    os.link(tmp_path / "images/soft", tmp_path / "images/twin", follow_symlinks=False)
    with (tmp_path / "images/holes").open("wb") as file:
        file.seek(100_000)
        file.write(b"end")
    data = run("tar", "-cz", *options.split(), "images", cwd=tmp_path).stdout
    assert unpack(data) == read_files(tmp_path) == as_unpacked_by("tar", data)


def test_odd_entries_are_left_out_by_name_and_block_nothing(unpack):
    odd = {
        "pipe": (tarfile.FIFOTYPE, ""),
        "same pipe": (tarfile.LNKTYPE, "pipe"),
        "venv/python": (tarfile.SYMTYPE, "/usr/bin/python3"),
        "cache": (tarfile.SYMTYPE, "../cache"),
    }
    assert unpack(tar_of(odd | FILES)) == FILES
    assert [name for name in odd if repr(name) not in unpack.warnings[0]] == []


def test_zstd_with_a_long_window_is_unpacked(unpack):
    data = run("zstd", "--long=31", input=tar_of(FILES)).stdout
    assert run("zstd", "-d", input=data).returncode, "zstd itself must be told of this window"
    assert unpack(data) == FILES


def test_a_window_beyond_the_pods_memory_is_named(monkeypatch, tmp_path):
    write_files(tmp_path, {"memory.max": b"%d\n" % (257 << 20), "data": zstd(bytes(2 << 20), window_log=31)})
    monkeypatch.setattr(compression, "_MEMORY_LIMITS", [tmp_path / "memory.max"])
    monkeypatch.setattr(compression, "_ORDINARY_WINDOW", 0)
    with (tmp_path / "data").open("rb") as file, pytest.raises(Problem, match=r"window of 2\.0 GiB.*helper_pod"):
        list(compression.decompress("zstd", file, compression.Window(2 << 20)))


def test_xz_with_a_window_larger_than_its_data_is_unpacked(unpack):
    wide = bytearray(lzma.compress(tar_of(FILES), lzma.FORMAT_ALONE))
    wide[1:5] = struct.pack("<I", 1 << 30)
    assert unpack(bytes(wide)) == FILES


def test_deflate64_is_unpacked_where_the_image_has_unzip(unpack, loader_python, tmp_path):
    start = random.Random(0).randbytes(49_153)
    data = raw_zip(zip_entry(b"d/", b""), zip_entry(b"d/[a]"), deflate64_entry(b"d/big", start), zip_entry(b"z"))

    assert unpack(data) == {"d/[a]": b"x", "d/big": start * 2, "z": b"x"} == as_unpacked_by("unzip", data)
    with pytest.raises(Problem, match="damaged"):
        unpack(data.replace(start[:9], bytes(9)))
    with (
        LoaderProcess(loader_python, tmp_path, str(tmp_path)) as slim,
        pytest.raises(Problem, match=r"Deflate64.*loader_"),
    ):
        unpack(data, loader=slim)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", ["狗/1.jpg"]),
        ("GB2312", ["猫/1.jpg", "狗/镕.jpg"]),
        ("Shift-JIS", ["表示/1.jpg"]),
        ("shift_jis", ["猫/1.jpg", "テスト/a.jpg"]),
        ("cp866", ["кошки/1.jpg"]),
        ("cp437", ["café.txt", "Müller/Größe.csv"]),
        ("cp850", ["été/Mise à jour", "Übung", "niño_20°C.png"]),
        ("gbk", ["说明.txt", *(f"{number}.jpg" for number in range(20))]),
    ],
)
def test_names_in_a_code_page_are_asked_about_and_then_right(unpack, parse, encoding, names):
    codec = {"GB2312": "gbk"}.get(encoding, encoding)
    data = raw_zip(*(zip_entry(name.encode(codec)) for name in names))
    with pytest.raises(Problem, match=r"in the zip is not in UTF-8\. Set the source's name_encoding"):
        unpack(data)
    order = parse({"url": "https://data.invalid/a", "extract": True, "name_encoding": encoding})[0].order
    assert unpack(data, "a", order.name_encoding) == dict.fromkeys(names, b"x")


def test_name_encoding_wins_where_a_name_happens_to_be_utf_8_too(unpack):
    assert unpack(raw_zip(zip_entry("猫/1.jpg".encode("gbk"))), "a", "gbk") == {"猫/1.jpg": b"x"}


def test_name_encoding_reaches_the_loader_and_serves_tar_too(claim, tmp_path):
    name = os.fsdecode("狗".encode("gbk"))
    write_files(tmp_path, {"a.tar": tar_of({name: b"x"}, tar_format=tarfile.GNU_FORMAT)})
    claim.load({"src": str(tmp_path / "a.tar"), "extract": True, "name_encoding": "gbk"})
    assert claim.files == {"狗": b"x"}


def test_a_wrong_name_encoding_is_refused(unpack):
    with pytest.raises(Problem, match="is not in utf-8"):
        unpack(raw_zip(zip_entry("狗".encode("gbk"))), "a", "utf-8")


@pytest.mark.parametrize(
    "name", ["café.txt", "Müller/Größe.csv", "été/Mise à jour", "Übung", "niño_20°C.png", "猫/1.jpg"]
)
def test_names_in_utf_8_need_no_option(unpack, name):
    assert (unpack(raw_zip(zip_entry(name.encode()))), unpack.warnings) == ({name: b"x"}, [])


def test_the_unicode_path_field_is_read_unless_it_is_stale(unpack):
    raw = "表示/a".encode("shift_jis")
    data = raw_zip(
        zip_entry(raw, extra=unicode_path(raw, "表示/a")), zip_entry(b"new", extra=unicode_path(b"old", "旧"))
    )
    assert unpack(data) == {"表示/a": b"x", "new": b"x"} == as_unpacked_by("unzip", data)
