# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Opens a compressed file by its content, whatever its name says."""

from __future__ import annotations

import bz2
import ctypes
import gzip
import io
import lzma
import re
from typing import IO, Any, cast

from .problem import Problem
from .wire import CHUNK


class _Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t), ("position", ctypes.c_size_t))


class _ZstdReader(io.RawIOBase):
    """Python reads Zstandard only from 3.14 on; the C library is in every Debian and Red Hat image."""

    def __init__(self, file: IO[bytes]) -> None:
        self._context = None
        try:
            self._zstd = ctypes.CDLL("libzstd.so.1")
        except OSError:
            raise Problem(
                "it is compressed with Zstandard, and the loader's image has no libzstd. Set another loader_image."
            ) from None
        self._zstd.ZSTD_createDStream.restype = ctypes.c_void_p
        self._zstd.ZSTD_decompressStream.restype = ctypes.c_size_t
        self._context = ctypes.c_void_p(self._zstd.ZSTD_createDStream())
        self._file = file
        self._piece = b""
        self._input = _Buffer()
        self._mid_frame = False

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        memory = (ctypes.c_char * len(target)).from_buffer(target)
        output = _Buffer(ctypes.addressof(memory), len(target), 0)
        while not output.position:
            if self._input.position == self._input.size:
                self._piece = self._file.read(CHUNK)
                self._input = _Buffer(ctypes.cast(ctypes.c_char_p(self._piece), ctypes.c_void_p), len(self._piece), 0)
                if not self._piece and not self._mid_frame:
                    return 0
            code = self._zstd.ZSTD_decompressStream(self._context, ctypes.byref(output), ctypes.byref(self._input))
            if self._zstd.ZSTD_isError(ctypes.c_size_t(code)):
                raise OSError("invalid Zstandard data")
            self._mid_frame = code != 0
            if not self._piece and not output.position and self._mid_frame:
                raise EOFError("the Zstandard data ends early")
        return int(output.position)

    def close(self) -> None:
        if self._context:
            self._zstd.ZSTD_freeDStream(self._context)
            self._context = None
        super().close()


def decompressed(file: IO[bytes]) -> IO[bytes] | None:
    """A stream of the file's content from its start, or None if it is not compressed."""
    file.seek(0)
    head = file.read(10)
    file.seek(0)
    if head.startswith(b"\x1f\x8b\x08"):
        return cast("IO[bytes]", gzip.GzipFile(fileobj=file))
    if re.match(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", head):
        return bz2.BZ2File(file)
    if head.startswith((b"\xfd7zXZ\x00", b"\x5d\x00\x00")):
        return lzma.LZMAFile(file)
    # pzstd starts with a skippable frame.
    if head.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
        return io.BufferedReader(_ZstdReader(file))
    return None
