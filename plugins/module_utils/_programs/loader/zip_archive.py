# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Unpacks a zip."""

from __future__ import annotations

import contextlib
import copy
import lzma
import os
import shutil
import stat
import struct
import subprocess
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO

from .compression import PieceReader, Window, decompress, pieces_of, streams
from .problem import Problem, no_room
from .tree import MAX_PATH_BYTES
from .unpacking import Unpacking, on_disk
from .zip_names import zip_names

_ENCRYPTED = 0x1
_DEFLATE64 = 9
_COMPRESSIONS = {zipfile.ZIP_BZIP2: "bzip2", 93: "zstd"}
_Content = Callable[[zipfile.ZipInfo], Iterator[bytes]]


def unpack_zip(file: IO[bytes], unpacking: Unpacking) -> None:
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            _check(members, unpacking)
            names = zip_names(members, unpacking.name_encoding)
            with _reader(archive, Window(unpacking.archive_size)) as content:
                for member, name in zip(members, names):
                    _add_member(member, name, content(member), unpacking)
    except NotImplementedError as error:
        raise Problem(f"the zip is damaged or uses a rare feature ({error}). Pack it again, with deflate.") from None


def _check(members: list[zipfile.ZipInfo], unpacking: Unpacking) -> None:
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise Problem("the zip is encrypted. Pack it again without a password.")
    if sum(member.compress_size for member in members) > unpacking.archive_size:
        raise zipfile.BadZipFile("its entries overlap or reach past its end")
    needed = sum(on_disk(member.file_size) for member in members)
    if needed > unpacking.free:
        raise no_room("unpacking it", needed, unpacking.free)


def _add_member(member: zipfile.ZipInfo, name: str, content: Iterator[bytes], unpacking: Unpacking) -> None:
    path, mode = unpacking.place(name), member.external_attr >> 16
    if name.endswith("/"):
        unpacking.writer.add_folder(path)
    elif stat.S_ISLNK(mode):
        unpacking.add_link(path, os.fsdecode(PieceReader(content).read(MAX_PATH_BYTES + 1)))
    else:
        unpacking.writer.add_file(path, content, bool(mode & stat.S_IXUSR))
    for _unused in content:  # to reach its checksum, and the next member
        pass


@contextlib.contextmanager
def _reader(archive: zipfile.ZipFile, window: Window) -> Iterator[_Content]:
    """Members must be read in order, and each to its end."""
    if all(member.compress_type != _DEFLATE64 for member in archive.infolist()):
        yield lambda member: _content(archive, member, window)
        return
    unzip = shutil.which("unzip")
    if not unzip or "busybox" in os.path.realpath(unzip):
        raise Problem(
            "the zip is compressed with Deflate64, as Windows does for large ones, and the loader's image has no "
            "Info-ZIP unzip. Set loader_image to one that has, such as python:3.13-bookworm, or pack it as a tar."
        )
    # It only prints the members one after another; names, links and checksums are handled here.
    command, nothing = [unzip, "-p", f"{archive.filename}"], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=nothing, stdout=subprocess.PIPE, stderr=nothing, env={}) as process:
        try:
            output = PieceReader(pieces_of(process.stdout))
            yield lambda member: _checked(output, member)
        finally:
            process.kill()


def _content(archive: zipfile.ZipFile, member: zipfile.ZipInfo, window: Window) -> Iterator[bytes]:
    if member.compress_type not in (*_COMPRESSIONS, zipfile.ZIP_LZMA):
        with archive.open(member) as content:
            yield from pieces_of(content)
        return
    # zipfile would decompress these in one piece, however large. It hands over the bytes of a stored member as is.
    stored = copy.copy(member)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, member.compress_size
    del stored.CRC
    with archive.open(stored) as raw:
        compression = _COMPRESSIONS.get(member.compress_type)
        pieces = decompress(compression, raw, window) if compression else _lzma(raw, member.file_size, window)
        yield from _checked(PieceReader(pieces), member)


def _lzma(raw: IO[bytes], size: int, window: Window) -> Iterator[bytes]:
    packed, dictionary = struct.unpack("<4xBI", raw.read(9))
    if min(dictionary, size) > window.limit:
        raise window.refusal(dictionary)
    options = {"lc": packed % 9, "lp": packed // 9 % 5, "pb": packed // 45, "dict_size": min(dictionary, size + 4096)}
    filters = [{"id": lzma.FILTER_LZMA1, **options}]
    yield from streams(raw, lambda: lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=filters), b"\0")


def _checked(stream: PieceReader, member: zipfile.ZipInfo) -> Iterator[bytes]:
    checksum = size = 0
    for piece in stream.take(member.file_size):
        checksum, size = zlib.crc32(piece, checksum), size + len(piece)
        yield piece
    if (checksum, size) != (member.CRC, member.file_size):
        raise zipfile.BadZipFile(f"bad CRC-32 for file {member.filename[:200]!r}")
