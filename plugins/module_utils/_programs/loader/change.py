# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Works out which files a load takes away and brings, and refuses one that would touch anybody else's."""

from __future__ import annotations

import os
import posixpath
import re
from dataclasses import dataclass, field, replace

from .problem import Problem
from .receipt import MAX_SOURCES, Order, SourceRecord, displaced, inner_path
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

#: Sharing one of these says nothing of two archives.
_IN_ANY_ARCHIVE = re.compile(
    r"(^|/)(__MACOSX/|\.DS_Store$|\._|(readme|licen[cs]e|copying|notice|changelog)(\.(md|txt|rst|html))?$)", re.I
)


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
    records: list[SourceRecord] = field(default_factory=list)
    incoming: list[Staged] = field(default_factory=list)
    outgoing: set[str] = field(default_factory=set)
    adopted: set[str] = field(default_factory=set)  # already there, identical, and written by no source
    altered: set[str] = field(default_factory=set)  # what a reader of the earlier data would see change
    warnings: list[str] = field(default_factory=list)

    def alters(self, folder: str) -> bool:
        return any(is_under(path, folder) for path in self.altered)


def plan_change(
    volume: Volume, orders: list[Order], staged: list[Staged], advance: Advance, force: bool, verify: bool
) -> Change:
    held = {record: volume.manifest(record) for record in volume.records()}
    wanted = {order.key for order in orders}
    leaving = _leaving(held, orders, staged)
    replaced = {record: held[record] for record in leaving}
    staying = {record: manifest for record, manifest in held.items() if record not in leaving}
    _check_overlaps(staged, {record: manifest for record, manifest in staying.items() if record.key in wanted})

    change = Change()
    tasks = {record.dest: record.task for record in held if record in leaving or record.key in wanted}
    for source in staged:
        dest = source.order.dest
        neighbours = {record: manifest for record, manifest in staying.items() if record.dest == dest}
        if dest and neighbours and dest not in tasks:
            change.warnings.append(_check_room_beside(source, neighbours))
        elif not (dest or any(map(source.order.continues, held))):
            change.warnings += _mixing_at_root(source, {r: m for r, m in neighbours.items() if r.key not in wanted})
        _check_same_choice(source, replaced)
    for order in orders:
        is_shared = order.dest and any(record.dest == order.dest for record in staying)
        tasks.setdefault(order.dest, order.key[:8] if is_shared else "")
    owned = {path: entry for manifest in held.values() for path, entry in manifest.items()}
    kept = {path for manifest in staying.values() for path in manifest}
    arriving: Manifest = {}
    moving: Manifest = {}
    for source in staged:
        change.records.append(_record(volume, source, tasks[source.order.dest]))
        if source.manifest in held.values() and not any(differing(volume.root, source.moving, advance)):
            kept.update(source.manifest)
            continue
        change.incoming.append(source)
        arriving.update(source.manifest)
        moving.update(source.moving)
        kept.update(source.in_place)
        if any(record.dest == source.order.dest for record in leaving):
            change.altered.update(source.manifest)

    if not force:
        _check_none_is_taken(staying, arriving)
        not_mending = {path: entry for path, entry in moving.items() if not (verify and owned.get(path) == entry)}
        _check_none_was_changed(volume, owned, not_mending, advance)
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


def _leaving(held: dict[SourceRecord, Manifest], orders: list[Order], staged: list[Staged]) -> set[SourceRecord]:
    restaged = {source.order.key for source in staged}
    new = [source for source in staged if not any(map(source.order.continues, held))]
    wanted = {order.key for order in orders}
    others = [record for record in held if record.key not in wanted]
    overwritten = [record for record in others if any(_overwrites(source, record, held[record]) for source in new)]
    return {*displaced(held, orders, overwritten), *(record for record in held if record.key in restaged)}


def _overwrites(source: Staged, record: SourceRecord, manifest: Manifest) -> bool:
    """Whether a source from another URL or path takes the place of the record's files.

    It does if it has them all. At a dest that its task names, half will do, provided that both cannot be there. At
    the root, which others share, `replace` reaches those that have one of its top-level names.
    """
    if record.dest != source.order.dest:
        return False
    if all(path in source.manifest or path == record.dest or entry.kind == FOLDER for path, entry in manifest.items()):
        return True
    files = _data_files(manifest)
    if source.order.replace and _top_names(files) & _top_names(source.manifest):
        return True
    shared = files.keys() & source.manifest.keys()
    return bool(record.dest and 2 * len(shared) >= len(files) and _taken(files, source.manifest))


def _top_names(manifest: Manifest) -> set[str]:
    return {path.partition("/")[0] for path in manifest}


def _data_files(manifest: Manifest) -> Manifest:
    return {path: e for path, e in manifest.items() if e.kind != FOLDER and not _IN_ANY_ARCHIVE.search(path)}


def _taken(manifest: Manifest, arriving: Manifest) -> list[str]:
    return [path for path, entry in manifest.items() if arriving.get(path, entry)[1:] != entry[1:]]


def _check_room_beside(source: Staged, neighbours: dict[SourceRecord, Manifest]) -> str:
    """In one folder, a new version would mix with the old, and nothing tells it from more data. Returns a warning."""
    order = source.order
    for record, manifest in neighbours.items():
        if shared := _shared_folders(source.manifest, manifest):
            raise Problem(
                f"{order.origin} would mix its files with those of {record.origin} in {min(shared)!r}. "
                "To keep both, list both in one task. To keep only the new one, give it replace: true."
            )
    origins = ", ".join(sorted({record.origin for record in neighbours})[:5])
    return f"In {order.dest}, the files of {origins} stay beside {order.origin}. To remove them, give it replace: true."


def _mixing_at_root(source: Staged, neighbours: dict[SourceRecord, Manifest]) -> list[str]:
    return [
        f"In {min(shared)!r}, the files of {record.origin} stay beside those of {source.order.origin}."
        " If that is a new version of it, give it replace: true."
        for record, manifest in neighbours.items()
        if (shared := _shared_folders(source.manifest, manifest))
    ]


def _check_same_choice(source: Staged, leaving: dict[SourceRecord, Manifest]) -> None:
    """Quite other files of one commit are more likely a second task's than an edit."""
    for record, manifest in leaving.items():
        is_same_commit = source.commit and (record.commit, record.address) == (source.commit, source.order.address)
        files = _data_files(manifest) if is_same_commit and record.dest == source.order.dest else {}
        if files and not (source.order.replace or files.keys() & source.manifest.keys()):
            raise Problem(
                f"it would remove the other files of {record.origin} in {record.dest or '.'}, such as {min(files)!r}. "
                "To keep both, include both in one source. To keep only the new ones, give it replace: true."
            )


def _shared_folders(one: Manifest, other: Manifest) -> set[str]:
    return _folders_reaching(one, other) | _folders_reaching(other, one)


def _folders_reaching(manifest: Manifest, other: Manifest) -> set[str]:
    """The folders that hold a file of one source, and at any depth a file of the other."""
    above = {folder for path in _data_files(other) for folder in parents(path)}
    return above.intersection(map(posixpath.dirname, _data_files(manifest)))


def _check_none_is_taken(staying: dict[SourceRecord, Manifest], arriving: Manifest) -> None:
    for record, manifest in staying.items():
        if taken := _taken(_data_files(manifest), arriving):
            raise Problem(
                f"{taken[0]!r} belongs to {record.origin}, which this task does not list. Choose another dest; or give "
                "replace: true to remove all of that source; or set force: true to overwrite only the files in the way."
            )


def _check_none_was_changed(volume: Volume, owned: Manifest, moving: Manifest, advance: Advance) -> None:
    for path in differing(volume.root, {path: owned[path] for path in moving if path in owned}, advance):
        location = volume.path(path)
        if os.path.lexists(location) and not is_folder(location) and not matches(location, moving[path], advance):
            raise Problem(
                f"{path!r} has changed on the claim since it was loaded, perhaps by a job, so it is left alone. "
                "Move it away, load into another dest, or set force: true to overwrite it."
            )


def _check_overlaps(staged: list[Staged], staying: dict[SourceRecord, Manifest]) -> None:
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


def _record(volume: Volume, source: Staged, task: str) -> SourceRecord:
    order, manifest = source.order, source.manifest
    return SourceRecord(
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
        task=task,
    )


def _without_taken(volume: Volume, record: SourceRecord, manifest: Manifest, arriving: Manifest) -> SourceRecord:
    """Another task's source keeps the files that nobody took over. If it lost data, it no longer counts as loaded."""
    if not (taken := set(_taken(manifest, arriving))):
        return record
    rest = {path: entry for path, entry in manifest.items() if path not in taken}
    key = "" if taken & _data_files(manifest).keys() else record.key
    return replace(record, key=key, manifest=volume.save_manifest(rest), files=count_files(rest), size=total_size(rest))


def apply_change(volume: Volume, change: Change) -> None:
    for source in change.incoming:
        for path in change.adopted.intersection(source.manifest) - source.in_place:
            if source.manifest[path].kind != FOLDER:
                os.unlink(os.path.join(source.tree, path))
    # Listed afresh: a job may have written into one of the folders since the plan.
    outgoing = renames(volume.root, change.outgoing)
    volume.swap(outgoing, [source.tree for source in change.incoming], change.records)
