# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Unpacks tar and zip archives, and single compressed files. Nothing can land outside the destination."""

from __future__ import annotations

import errno
import lzma
import os
import re
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from .compression import decompressed
from .problem import Problem, free_space, no_room
from .tree import MAX_PATH_BYTES, TreeWriter, clean_path
from .wire import CHUNK

_BLOCK = 4096
_MAX_HEADER_BYTES = 16 << 20
_HEADER_TYPES = (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK)
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error),
    *(EOFError, ValueError, IndexError, OverflowError, RecursionError),
)


class _StrictMember(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the end of the archive, and would drop the rest in silence."""

    @classmethod
    def fromtarfile(cls, archive: Any) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(str(error)) from None

    def _proc_member(self, archive: Any) -> Any:
        if self.size < 0 or (self.type in _HEADER_TYPES and self.size > _MAX_HEADER_BYTES):
            raise tarfile.ReadError("a header has an impossible size")
        return super()._proc_member(archive)  # type: ignore[misc]


def unpack(path: str, name: str, writer: TreeWriter) -> None:
    """`name` is the archive's own file name, which a single compressed file takes its name from."""
    try:
        with open(path, "rb") as file:
            _unpack(file, name, writer)
    except (*_DAMAGE, OSError) as error:
        # The decompressors raise OSError without a number; a zip with a wild offset gives EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise Problem(f"the archive is damaged or cut short ({error}). Get a whole copy of it.") from None


def _unpack(file: IO[bytes], name: str, writer: TreeWriter) -> None:
    head = file.read(tarfile.BLOCKSIZE)
    if _is_tar(head):
        file.seek(0)
        _unpack_tar(file, writer)
    elif stream := decompressed(file):
        with stream:
            holds_tar = _is_tar(stream.read(tarfile.BLOCKSIZE))
        with decompressed(file) or file as stream:
            if holds_tar:
                _unpack_tar(stream, writer)
            elif re.search(r"\.(tar\.\w+|tgz|tbz2?|txz|tzst)$", name, re.IGNORECASE):
                raise tarfile.ReadError("it does not start with a tar header")
            else:
                _unpack_single(stream, name, writer)
    elif head.startswith(b"PK") or zipfile.is_zipfile(file):
        _unpack_zip(file, writer)
    else:
        page = re.match(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)", head, re.IGNORECASE)
        found = "a web page, perhaps a login or error page" if page else "not a tar, zip or compressed file"
        raise Problem(f"it is {found if head else 'empty'}. Check the source, or leave out extract.")


def _is_tar(head: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(head, "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return head == bytes(tarfile.BLOCKSIZE)
    return True


def _pieces(stream: IO[bytes] | None) -> Iterator[bytes]:
    while stream and (piece := stream.read(CHUNK)):
        yield piece


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def _unpack_tar(stream: IO[bytes], writer: TreeWriter) -> None:
    free, needed = free_space(writer.root), 0
    with tarfile.open(fileobj=stream, mode="r|", tarinfo=_StrictMember, encoding="utf-8", bufsize=1 << 16) as archive:
        for member in archive:
            archive.members.clear()  # type: ignore[attr-defined]  # or memory grows with every member
            needed += _on_disk(member.size)
            # A tar has no index: once it cannot fit, read on only to learn how much it needs.
            if needed <= free:
                _add_member(archive, member, writer)
        if needed > free:
            raise no_room("unpacking it", needed, free)
        # Reading to the end also makes the decompressor check its own checksum.
        if any(piece.strip(b"\0") for piece in _pieces(archive.fileobj)):  # type: ignore[arg-type]
            raise tarfile.ReadError("data follows its end marker")


def _add_member(archive: tarfile.TarFile, member: tarfile.TarInfo, writer: TreeWriter) -> None:
    path = clean_path(member.name)
    if member.isdir():
        writer.add_folder(path)
    elif member.issym():
        writer.add_link(path, member.linkname)
    elif member.islnk():
        writer.add_hard_link(path, clean_path(member.linkname))
    elif member.isreg():
        writer.add_file(path, _pieces(archive.extractfile(member)), bool(member.mode & stat.S_IXUSR))
    else:
        raise Problem(f"{path!r} in it is a device or pipe, which is never unpacked. Pack the archive without it.")


def _unpack_single(stream: IO[bytes], name: str, writer: TreeWriter) -> None:
    free = free_space(writer.root)

    def while_it_fits() -> Iterator[bytes]:
        needed = 0
        for piece in _pieces(stream):
            needed += len(piece)
            if needed <= free:
                yield piece
        if needed > free:
            raise no_room("unpacking it", needed, free)

    plain_name = re.sub(r"\.(gz|gzip|bz2|xz|lzma|zst|zstd)$", "", name, flags=re.IGNORECASE)
    writer.add_file(clean_path(plain_name) or "data", while_it_fits())


def _zip_name(member: zipfile.ZipInfo) -> str:
    name = member.filename.replace("\\", "/")  # as some Windows tools write it
    if member.flag_bits & 0x800:
        return name
    try:  # macOS and Info-ZIP write UTF-8 without saying so
        return name.encode("cp437").decode("utf-8")
    except UnicodeError:
        return name


def _unpack_zip(file: IO[bytes], writer: TreeWriter) -> None:
    try:
        with zipfile.ZipFile(file) as archive:
            needed, free = sum(_on_disk(member.file_size) for member in archive.infolist()), free_space(writer.root)
            if needed > free:
                raise no_room("unpacking it", needed, free)
            for member in archive.infolist():
                _add_zip_member(archive, member, writer)
    except NotImplementedError as error:
        raise Problem(f"the zip is damaged or uses a rare feature ({error}). Pack it again, with deflate.") from None


def _add_zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, writer: TreeWriter) -> None:
    name = _zip_name(member)
    path, mode = clean_path(name), member.external_attr >> 16
    if member.flag_bits & 0x1:
        raise Problem("the zip is encrypted. Pack it again without a password.")
    with archive.open(member) as content:
        if name.endswith("/"):
            writer.add_folder(path)
        elif stat.S_ISLNK(mode):
            writer.add_link(path, os.fsdecode(content.read(MAX_PATH_BYTES + 1)))
        else:
            writer.add_file(path, _pieces(content), bool(mode & stat.S_IXUSR))
