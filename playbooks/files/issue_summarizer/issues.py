"""Read issues from a CSV file, plain or zipped, with the columns `issue_title` and `body`."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import random
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

BODY_WORDS, TITLE_WORDS = 60, 12
HEADER_LINES = 20  # how far down the header may be, below a spreadsheet's title rows
MAX_FIELD_CHARACTERS = 10_000_000
_COLUMNS = (("issuetitle", "title"), ("body", "issuebody"))


def _read_as_windows(error: UnicodeError) -> tuple[str, int]:
    """Bytes that are not UTF-8 are most often Excel's."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


codecs.register_error("windows", _read_as_windows)


class Issue(NamedTuple):
    title: list[str]
    body: list[str]


def words_of(text: str, limit: int) -> list[str]:
    words = re.finditer(r"\w{1,40}", unicodedata.normalize("NFC", text))
    return [word[0].lower() for word in itertools.islice(words, limit)]


def sample_issues(path: Path, size: int, name: str) -> list[Issue]:
    """Draw issues evenly from the whole file, holding only `size` of them. `name` is the file's name in messages."""
    chance = random.Random(0)
    sample: list[tuple[str, str]] = []
    try:
        for seen, row in enumerate(_rows(path)):
            if seen < size:
                sample.append(row)
            elif (place := chance.randrange(seen + 1)) < size:
                sample[place] = row
    except (OSError, EOFError, ValueError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise SystemExit(f"Cannot read issues from {name}: {error}") from None
    chance.shuffle(sample)
    issues = (Issue(words_of(title, TITLE_WORDS), words_of(body, BODY_WORDS)) for title, body in sample)
    return [issue for issue in issues if issue.title and issue.body]


def _rows(path: Path) -> Iterator[tuple[str, str]]:
    csv.field_size_limit(MAX_FIELD_CHARACTERS)
    with _open(path) as raw:
        encoding = "utf-16" if raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        raw.seek(0)
        lines = (line.replace("\0", "") for line in io.TextIOWrapper(raw, encoding, errors="windows"))
        delimiter, title, body = _find_header(lines)
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            if len(row) > max(title, body) and row[title].strip() and row[body].strip():
                yield row[title], row[body]


def _open(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        if file.read(4) != b"PK\3\4":
            return path.open("rb")
    archive = zipfile.ZipFile(path)
    tables = [name for name in archive.namelist() if name.lower().endswith(".csv") and "/._" not in f"/{name}"]
    if len(tables) != 1:
        raise ValueError(f"the zip holds {len(tables)} .csv files, and must hold one.")
    return archive.open(tables[0])


def _find_header(lines: Iterator[str]) -> tuple[str, int, int]:
    """Read up to the header, and return its delimiter and the places of title and body."""
    for line in itertools.islice(lines, HEADER_LINES):
        for delimiter in ",;\t|":
            cells = [re.sub(r"[\W_]", "", cell.lower()) for cell in next(csv.reader([line], delimiter=delimiter), [])]
            titles, bodies = ([cells.index(name) for name in names if name in cells] for names in _COLUMNS)
            if titles and bodies:
                return delimiter, titles[0], bodies[0]
    raise ValueError(f"none of its first {HEADER_LINES} lines is a header with the columns issue_title and body.")
