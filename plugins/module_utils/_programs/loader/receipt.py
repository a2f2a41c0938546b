# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The receipt: which sources a claim holds. It is stored on the volume and copied to an annotation of the claim.

Every later release must read format 1, and compute the same keys for the same sources.
"""

from __future__ import annotations

import json
import posixpath
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from .problem import Problem
from .tree import FOLDER, Manifest, digest_of, join

VERSION = 1
MAX_SOURCES = 300
#: Fields that a record is stored without while they are empty.
_OPTIONAL = ("commit", "inner", "task")
#: All the records must fit in an annotation.
_MAX_INNER_LENGTH = 80


@dataclass(frozen=True)
class SourceRecord:
    key: str  # what was asked for
    dest: str
    origin: str  # for people; holds no credentials
    digest: str  # of the names and bytes that arrived
    manifest: str  # the name of the list of files, kept on the volume
    files: int
    size: int
    validator: str = ""  # a hash of the server's version mark, for `refresh: changed`
    address: str = ""  # a hash of the whole URL or path, of which `origin` is only a part
    commit: str = ""  # of a repository on the Hub
    inner: str = ""  # the path from `dest` to `place`
    task: str = ""  # tells apart the tasks that share a dest other than the root

    @property
    def place(self) -> str:
        """The deepest path that is known to hold all its files."""
        return join(self.dest, self.inner)


@dataclass(frozen=True)
class Order:
    """One source, as the loader is asked for it. It travels only over the exec stream, so it may hold a signed URL."""

    key: str
    kind: str  # http, s3, gs, hf, file or folder
    dest: str
    origin: str
    name: str = ""
    url: str = ""
    checksum: str = ""
    size: int = 0
    executable: bool = False
    extract: bool = False
    refresh: str = "never"
    secret: str = ""
    endpoint: str = ""
    region: str = ""
    pod_identity: bool = False
    address: str = ""
    name_encoding: str = ""
    repository: str = ""  # as the Hub's API names it: models/ORG/NAME or datasets/ORG/NAME
    revision: str = ""
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    replace: bool = False

    @property
    def is_one_file(self) -> bool:
        return self.kind in ("file", "http") and not self.extract

    def continues(self, record: SourceRecord) -> bool:
        """Whether the record is of this source, in this version or an earlier one."""
        same_file = self.is_one_file and record.files == 1 and not record.inner
        return record.dest == self.dest and (record.key == self.key or record.address == self.address or same_file)


def inner_path(dest: str, manifest: Manifest) -> str:
    """For `SourceRecord.inner`."""
    paths = [path for path, entry in manifest.items() if entry.kind != FOLDER]
    inner = posixpath.commonpath(paths or [dest])[len(dest) :].lstrip("/")
    while len(json.dumps(inner)) > _MAX_INNER_LENGTH:
        inner = posixpath.dirname(inner)
    return inner


def validator_of(version: str) -> str:
    return digest_of([version])[:16] if version else ""


def dump_receipt(records: Iterable[SourceRecord], **extra: str) -> str:
    sources = [asdict(record) for record in sorted(records, key=lambda record: (record.dest, record.key))]
    sources = [{name: value for name, value in source.items() if value or name not in _OPTIONAL} for source in sources]
    return json.dumps({"version": VERSION, **extra, "sources": sources}, separators=(",", ":"))


def parse_receipt(text: str) -> tuple[list[SourceRecord], dict[str, Any]]:
    """The records and the whole document. Raises ValueError if it is damaged."""
    try:
        document = json.loads(text)
        if document["version"] > VERSION:
            raise Problem(
                f"its receipt has format {document['version']}, from a later release. Upgrade kubetrain.core."
            )
        known = {field.name for field in fields(SourceRecord)}
        return [
            SourceRecord(**{name: item[name] for name in known & set(item)}) for item in document["sources"]
        ], document
    except (KeyError, TypeError) as error:
        raise ValueError(f"unexpected content: {error}") from None


def displaced(
    records: Collection[SourceRecord], orders: Collection[Order], also: Iterable[SourceRecord] = ()
) -> list[SourceRecord]:
    """The records that a task's sources replace, as far as the receipt tells; `also` are those that their files tell.

    They are the sources' earlier versions, and what the task listed with those at a dest other than the root.
    """
    keys, whole = {order.key for order in orders}, {order.dest for order in orders if order.replace} - {""}
    own = {*also, *(r for r in records if r.dest in whole or any(order.continues(r) for order in orders))}
    replacing = {order.key for order in orders if order.replace}
    tops = {record: record.inner.partition("/")[0] for record in records if record.inner and not record.dest}
    taken = {top for record, top in tops.items() if record.key in replacing}
    own |= {record for record, top in tops.items() if top in taken}
    tasks = {(record.dest, record.task) for record in own if record.dest}
    return [r for r in records if r.key not in keys and (r in own or (r.dest, r.task) in tasks)]
