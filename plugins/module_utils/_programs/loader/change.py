# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Works out which files a load takes away and brings, and refuses one that would touch anybody else's."""

from __future__ import annotations

import os
import posixpath
import re
from dataclasses import dataclass, field, replace

from .problem import Problem
from .receipt import MAX_SOURCES, Order, Record, displaced, inner_path
from .tree import (
    FOLDER,
    STATE_FOLDER,
    Advance,
    Manifest,
    content_digest,
    count_files,
    differing,
    is_folder,
    is_under,
    join,
    matches,
    parents,
    total_size,
)
from .volume import Volume

#: Sharing one of these does not make two archives versions of one another.
_IN_ANY_ARCHIVE = re.compile(r"__MACOSX|\.DS_Store|\._|(readme|licen[cs]e|copying|notice|changelog)[^/]*$", re.I)


@dataclass(frozen=True)
class Staged:
    """A source that has arrived in `tree`, under the paths that it will have on the claim."""

    order: Order
    tree: str
    manifest: Manifest
    validator: str = ""
    commit: str = ""
    #: Files that the claim has already, and `tree` has not.
    in_place: frozenset[str] = frozenset()

    @property
    def moving(self) -> Manifest:
        return {path: entry for path, entry in self.manifest.items() if path not in self.in_place}


@dataclass
class Change:
    records: list[Record] = field(default_factory=list)
    incoming: list[Staged] = field(default_factory=list)
    outgoing: set[str] = field(default_factory=set)
    adopted: set[str] = field(default_factory=set)  # already there, identical, and written by no source
    altered: set[str] = field(default_factory=set)  # what a reader of the earlier data would see change

    def alters(self, folder: str) -> bool:
        return any(is_under(path, folder) for path in self.altered)


def plan_change(volume: Volume, orders: list[Order], staged: list[Staged], advance: Advance) -> Change:
    held = {record: volume.manifest(record) for record in volume.records()}
    wanted = {order.key for order in orders}
    leaving = _leaving(held, orders, staged)
    staying = {record: manifest for record, manifest in held.items() if record not in leaving}
    _check_overlaps(staged, {record: manifest for record, manifest in staying.items() if record.key in wanted})

    change = Change()
    owned = {path: entry for manifest in held.values() for path, entry in manifest.items()}
    kept = {path for manifest in staying.values() for path in manifest}
    arriving: Manifest = {}
    moving: Manifest = {}
    for source in staged:
        change.records.append(_record(volume, source))
        if source.manifest in held.values() and not any(differing(volume.root, source.moving, advance)):
            kept.update(source.manifest)
            continue
        change.incoming.append(source)
        arriving.update(source.manifest)
        moving.update(source.moving)
        kept.update(source.in_place)
        if any(record.dest == source.order.dest for record in leaving):
            change.altered.update(source.manifest)

    # What a job has written over a loaded file, such as a checkpoint over the weights it started from, is the job's.
    dropped = {path: entry for record in leaving for path, entry in held[record].items() if path not in kept}
    unreplaced = {path: entry for path, entry in dropped.items() if path not in arriving}
    change.outgoing = set(dropped) - set(differing(volume.root, unreplaced, advance))
    change.outgoing |= {path for path, entry in moving.items() if path in owned and entry.kind != FOLDER}
    change.altered |= change.outgoing
    change.adopted = _check_way_is_clear(volume, moving, set(renames(volume.root, change.outgoing)), advance)
    change.records += [_without_taken(volume, record, manifest, arriving) for record, manifest in staying.items()]
    if len(change.records) > MAX_SOURCES:
        raise Problem(f"a claim holds at most {MAX_SOURCES} sources. Load folders or archives, not single files.")
    return change


def _leaving(held: dict[Record, Manifest], orders: list[Order], staged: list[Staged]) -> set[Record]:
    wanted = {order.key for order in orders}
    restaged = {source.order.key for source in staged}
    at_root = [source for source in staged if not source.order.dest]
    top_names = {path.partition("/")[0] for source in at_root for path in source.manifest}
    addresses = {source.order.address for source in at_root}

    def is_earlier_version(record: Record) -> bool:
        if record.dest or record.key in wanted:
            return False
        telling = [path for path in held[record] if not _IN_ANY_ARCHIVE.match(path)]
        folders = {path.partition("/")[0] for path in telling if "/" in path}
        return record.address in addresses or bool((folders or set(telling)) & top_names)

    return {*displaced(held, orders), *(r for r in held if r.key in restaged or is_earlier_version(r))}


def _check_overlaps(staged: list[Staged], staying: dict[Record, Manifest]) -> None:
    sources = [(record.origin, manifest) for record, manifest in staying.items()]
    sources += [(source.order.origin, source.manifest) for source in staged]
    folders = {folder for _origin, manifest in sources for path in manifest for folder in parents(path)}
    writer_of: dict[str, int] = {}
    for index, (origin, manifest) in enumerate(sources):
        for path, entry in manifest.items():
            if is_under(path, STATE_FOLDER):
                raise Problem(f"{origin} holds {STATE_FOLDER!r}, where the receipt is kept. Give it another dest.")
            if entry.kind != FOLDER and path in folders:
                raise Problem(f"{origin} writes the file {path!r} where another source has a folder. Change one dest.")
            first_origin, first = sources[writer_of.setdefault(path, index)]
            if first[path][1:] != entry[1:]:
                raise Problem(f"{first_origin} and {origin} both write {path!r}. Give one of them another dest.")


def renames(root: str, outgoing: set[str]) -> list[str]:
    """The fewest renames that take these paths away: a folder goes in one piece if it holds nothing else."""
    involved = {folder for path in outgoing for folder in parents(path)} | outgoing

    def visit(folder: str) -> list[str]:
        found: list[str] = []
        whole = bool(folder)
        with os.scandir(os.path.join(root, folder)) as children:
            for child in children:
                path = join(folder, child.name)
                if child.is_dir(follow_symlinks=False):
                    inside = visit(path) if path in involved else []
                else:
                    inside = [path] if path in outgoing else []
                whole = whole and inside == [path]
                found += inside
        return [folder] if whole else found

    return visit("")


def _check_way_is_clear(volume: Volume, arriving: Manifest, leaving: set[str], advance: Advance) -> set[str]:
    """Return the paths that are already there as they should be."""
    occupied = {"": True}
    adopted = set()
    writable = set()

    def stays(path: str) -> bool:
        if path not in occupied:
            parent = posixpath.dirname(path)
            occupied[path] = stays(parent) and path not in leaving and os.path.lexists(volume.path(path))
            if occupied[parent] and not occupied[path] and parent not in writable:
                _require_writable(volume, parent)
                writable.add(parent)
        return occupied[path]

    for path, entry in arriving.items():
        blocker = next((p for p in parents(path) if stays(p) and not is_folder(volume.path(p))), None)
        if blocker is None and stays(path):
            if matches(volume.path(path), entry, advance):
                adopted.add(path)
            else:
                blocker = path
        if blocker is not None:
            raise Problem(
                f"{blocker!r} is already on the claim, and these sources did not write it, so it is left alone. "
                "Choose another dest, or move it away."
            )
    return adopted


def _require_writable(volume: Volume, folder: str) -> None:
    if not os.access(volume.path(folder), os.W_OK | os.X_OK):
        raise PermissionError(13, "Permission denied", volume.path(folder))


def _record(volume: Volume, source: Staged) -> Record:
    order, manifest = source.order, source.manifest
    return Record(
        key=order.key,
        dest=order.dest,
        origin=order.origin,
        digest=content_digest(manifest),
        manifest=volume.save_manifest(manifest),
        files=count_files(manifest),
        size=total_size(manifest),
        validator=source.validator,
        address=order.address,
        commit=source.commit,
        inner=inner_path(order.dest, manifest),
    )


def _without_taken(volume: Volume, record: Record, manifest: Manifest, arriving: Manifest) -> Record:
    """Another task's source keeps the files that nobody took over, but no longer counts as loaded."""
    rest = {path: entry for path, entry in manifest.items() if arriving.get(path, entry)[1:] == entry[1:]}
    if len(rest) == len(manifest):
        return record
    return replace(record, key="", manifest=volume.save_manifest(rest), files=count_files(rest), size=total_size(rest))


def apply_change(volume: Volume, change: Change) -> None:
    for source in change.incoming:
        for path in change.adopted.intersection(source.manifest) - source.in_place:
            if source.manifest[path].kind != FOLDER:
                os.unlink(os.path.join(source.tree, path))
    # Listed afresh: a job may have written into one of the folders since the plan.
    outgoing = renames(volume.root, change.outgoing)
    volume.swap(outgoing, [source.tree for source in change.incoming], change.records)
