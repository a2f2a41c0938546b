# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The names in a zip. Windows writes them in the machine's own code page, and does not say which that is."""

from __future__ import annotations

import struct
import zipfile
import zlib

from .problem import Problem

_UTF8_FLAG = 0x800
_UNICODE_PATH = 0x7075


def zip_names(members: list[zipfile.ZipInfo], encoding: str) -> list[str]:
    names = (_stated_name(member) or _decode(_raw(member), encoding) for member in members)
    # Some Windows tools write backslashes. In Shift-JIS or GBK that byte can be half of a character, so decode first.
    return [name.partition("\0")[0].replace("\\", "/") for name in names]


def _raw(member: zipfile.ZipInfo) -> bytes:
    return member.orig_filename.encode("cp437")


def _stated_name(member: zipfile.ZipInfo) -> str | None:
    if member.flag_bits & _UTF8_FLAG:
        return member.orig_filename
    extra, at = member.extra, 0
    while at + 4 <= len(extra):
        kind, size = struct.unpack_from("<HH", extra, at)
        field, at = extra[at + 4 : at + 4 + size], at + 4 + size
        # The checksum differs if a tool that does not know this field has renamed the entry.
        if kind == _UNICODE_PATH and field[:5] == struct.pack("<BI", 1, zlib.crc32(_raw(member))):
            return (field[5:] or _raw(member)).decode("utf-8")
    return member.orig_filename if member.orig_filename.isascii() else None


def _decode(raw: bytes, encoding: str) -> str:
    try:
        return raw.decode(encoding or "utf-8")
    except UnicodeError:
        cause = f"the name {repr(raw[:60])[1:]} in the zip is not in {encoding or 'UTF-8'}."
        asking = (
            "Set the source's name_encoding, such as gbk, shift_jis, big5, euc_kr, cp866, or cp850 for Western names."
        )
        raise Problem(f"{cause} {'Correct name_encoding.' if encoding else asking}") from None
