# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: the `pvc_fetch` operation."""

from __future__ import annotations

import os
from contextlib import ExitStack, suppress
from dataclasses import replace

from .._core.errors import InputError, KubetrainError
from .._core.task import Operation, Params, Result, Task
from .._core.text import printable
from .._core.values import object_name
from .._jobs.model.output import folder_of, run_of_folder
from .._jobs.references import relying_on
from .._kube.client import Client, connect
from .._kube.connection import CONNECTION_OPTIONS
from .._kube.resources import CLAIM, Object
from .._programs.loader import tree
from .._programs.loader.problem import Problem, free_space, human_size
from .claim import require_usable
from .fetched_files import Delivery, Inventory
from .holders import Users, holders_of
from .loader_pod import FETCH, LOADER_OPTIONS, LoaderPod, loader_manifest
from .local_copy import LocalCopy, Note, NoteFile
from .permissions import as_permitted_user
from .session import Session, in_loader
from .sources import claim_path

_TRIES = 3


def run(task: Task) -> Result:
    name, path = object_name(task.params["name"], "name"), claim_path(task.params["path"], "path")
    if not task.params["dest"].strip():
        raise InputError("dest is empty. Give the local path to fetch to.")
    with connect(task) as client:
        subject = f"{path or 'all'} from claim {client.namespace}/{name}"
        claim = client.get(CLAIM, client.namespace, name)
        if not claim and task.check_mode:  # An earlier task may be the one that makes it.
            return {"changed": True, "dest": os.path.abspath(task.params["dest"])}
        if not claim:
            raise KubetrainError(f"Cannot fetch {subject}: there is no such claim. Check name and namespace.")
        try:
            return _Fetch(client, task, claim, path).run()
        except Problem as problem:
            raise KubetrainError(f"Cannot fetch {subject}: {problem}") from None
        except OSError as error:
            where = error.filename or task.params["dest"]
            raise KubetrainError(f"Cannot fetch {subject}: {error.strerror} at {where}. Check dest.") from None


class _Fetch:
    def __init__(self, client: Client, task: Task, claim: Object, path: str) -> None:
        self.client, self.task, self.claim, self.path = client, task, claim, path
        metadata, dest = claim["metadata"], os.path.abspath(task.params["dest"])
        key = (task.params["version_key"] or "").strip()
        self.asked = Delivery(f"{metadata['namespace']}/{metadata['name']}", metadata["uid"], path, key)
        self.notes = NoteFile(metadata["namespace"], metadata["name"], dest, path)
        self.note, self.inventory = self.notes.read(), Inventory(dest)
        self.stored = self.inventory.read()
        self.found = list(self.stored or [])
        own = [each for each in self.found if each.is_from(self.asked)]
        if not own and not self.note.has_inventory and self.note.manifest and "" not in self.note.manifest:
            own = [replace(self.asked, claim_uid=self.note.claim_uid, files=self.note.manifest, is_adopted=True)]
            self.found += own
        self.asked = replace(self.asked, is_adopted=any(each.is_adopted for each in own))
        self.warnings: list[str] = []
        self.holds = ExitStack()
        self.held: set[str] = set()

    def run(self) -> Result:
        params, key, note = self.task.params, self.asked.version_key, self.note
        trusted = note.claim_uid == self.asked.claim_uid and (key == note.version_key if key else self.task.check_mode)
        if trusted and note.manifest is not None:
            copy = LocalCopy(params["dest"], self.path, note.manifest)
            if copy.is_intact() and not self._left_over(copy):
                if not key:
                    self.task.warn("Check mode starts no pod, so the copy was compared only with the last fetch.")
                if not self.task.check_mode:
                    self._note_unchanged(copy)
                return self._result(note.manifest, changed=False)
        if self.task.check_mode:
            return {"changed": True, "dest": os.path.abspath(params["dest"])}
        require_usable(self.claim)
        with self.holds:
            # A copy that is there is most likely current, and then needs no hold.
            self._hold({folder_of(run) for run in [run_of_folder(self.path)] if run and note.manifest is None})
            manifest, changed = as_permitted_user(params, self._in_loader, self.task.progress, writes=False)
        for warning in self.warnings:
            self.task.warn(warning)
        try:
            self.notes.write(Note(self.asked.claim_uid, key, manifest))
        except OSError as error:
            self.task.warn(f"The fetch could not be noted ({error}), so the next run starts a pod. Set XDG_CACHE_HOME.")
        return self._result(manifest, changed)

    def _hold(self, folders: set[str]) -> bool:
        """Whether any of these runs was not held yet."""
        places = [(self.claim["metadata"]["name"], folder) for folder in sorted(folders - self.held)]
        self.holds.enter_context(relying_on(self.client, "pvc_fetch", places, check_mode=False))
        self.held |= folders
        return bool(places)

    def _in_loader(self, params: Params) -> tuple[tree.Manifest, bool]:
        pod = loader_manifest(params, self.claim, FETCH, Users(holders_of(self.client, self.claim)))
        loader = LoaderPod(self.client, self.claim, pod, params["start_timeout"], self.task.progress)
        return in_loader(loader, self._work)

    def _result(self, manifest: tree.Manifest, changed: bool) -> Result:
        return {
            "changed": changed,
            "dest": LocalCopy(self.task.params["dest"], self.path, manifest).dest,
            "files": tree.count_files(manifest),
            "bytes": tree.total_size(manifest),
            "digest": f"sha256:{tree.content_digest(manifest)}",
        }

    def _work(self, session: Session) -> tuple[tree.Manifest, bool]:
        for _attempt in range(_TRIES):
            listed = session.ask("scan", path=self.path)
            manifest, self.warnings = tree.parse_manifest(listed["manifest"]), list(map(printable, listed["warnings"]))
            if any(path != tree.clean_path(path) for path in manifest):
                raise Problem("the loader listed a path that is not a plain one. Check loader_image.")
            copy = LocalCopy(self.task.params["dest"], self.path, manifest)
            arriving, leaving = copy.outdated(session.keep_alive), self._left_over(copy, session.keep_alive)
            if not arriving and not leaving and os.path.isdir(copy.root):
                self._note_unchanged(copy)
                return manifest, False
            copy.check_way_is_clear(arriving, leaving)
            if self._hold(self._runs(session, [*arriving, *leaving])) and leaving:
                return self._work(session)  # A prune may have taken those files since the scan began.
            with copy.staging() as staging:
                unsteady = self._receive(session, arriving, copy.is_file, staging)
                if not unsteady:
                    self._put_in_place(copy, staging, arriving, leaving)
                    return manifest, True
        raise Problem(f"{unsteady[0]!r} kept changing while it was read. Fetch it when its job has ended.")

    def _runs(self, session: Session, paths: list[str]) -> set[str]:
        """The folders of runs that `path` lies in, or reaches through a link or from above."""
        (place,) = session.ask("resolve", paths=[self.path])["paths"]
        runs = {run_of_folder(tree.join(place or "", path)) for path in paths}
        return {folder_of(run) for run in runs if run}

    def _earlier(self, copy: LocalCopy) -> tuple[list[Delivery], list[Delivery]]:
        """The deliveries in the folder that this one joins, and those that it replaces."""
        found, coming = [] if copy.is_file else self.found, replace(self.asked, files=copy.manifest)
        joined = [each for each in found if each.belongs_with(coming)]
        return joined, [each for each in found if each not in joined]

    def _left_over(self, copy: LocalCopy, advance: tree.Advance = tree.ignore_progress) -> list[str]:
        joined, replaced = self._earlier(copy)
        left = copy.left_over((each.files for each in replaced), advance)
        return [path for path in left if not any(path in each.files for each in joined)]

    def _delivery(self, copy: LocalCopy, arriving: tree.Manifest) -> Delivery:
        """A file that was there already, and came by no fetch, stays its owner's."""
        joined, replaced = self._earlier(copy)
        manifests = [arriving, *(each.files for each in (*joined, *replaced))]
        brought = {(path, entry.value) for manifest in manifests for path, entry in manifest.items()}
        files = {path: entry for path, entry in copy.manifest.items() if (path, entry.value) in brought}
        return replace(self.asked, files=files)

    def _note_unchanged(self, copy: LocalCopy) -> None:
        deliveries = [*self._earlier(copy)[0], self._delivery(copy, {})]
        if not copy.is_file and any(each not in (self.stored or []) for each in deliveries):
            with suppress(OSError):  # A folder that is right may be read-only.
                self.inventory.write(deliveries, changes_folder=False)

    def _put_in_place(self, copy: LocalCopy, staging: str, arriving: tree.Manifest, leaving: list[str]) -> None:
        if copy.is_file:
            tree.merge(staging, os.path.realpath(copy.root))
            return
        (joined, replaced), delivery = self._earlier(copy), self._delivery(copy, arriving)
        if self.stored is None and (names := copy.strangers(leaving)):
            self.warnings.append(
                f"{copy.root} also holds {printable(', '.join(names[:5]))}, which no fetch is known to have brought."
                " Remove what belongs to an earlier run."
            )
        for each in replaced:
            if not each.is_from(delivery):
                self.task.progress(f"replacing the files that came from {each.claim}:{each.path}")
            if each.claim == delivery.claim and each.claim_uid != delivery.claim_uid:
                self._rescue(copy, each, {*arriving, *leaving})
        # Whenever the task is killed, each file that is there has been noted.
        self.inventory.write([*joined, *replaced, delivery], changes_folder=True)
        copy.remove(leaving)
        tree.merge(staging, os.path.realpath(copy.root))
        self.inventory.write([*joined, delivery], changes_folder=True)

    def _rescue(self, copy: LocalCopy, earlier: Delivery, going: set[str]) -> None:
        """These may be all that is left of a claim that was deleted and made anew."""
        if paths := going & earlier.files.keys():
            folder = os.path.join(self.inventory.beside, f"{self.inventory.name}.earlier-claim-{earlier.claim_uid[:8]}")
            copy.set_aside(paths, folder)
            self.warnings.append(f"Claim {earlier.claim} was made anew. The earlier one's files are in {folder}.")

    def _receive(self, session: Session, arriving: tree.Manifest, is_file: bool, staging: str) -> list[str]:
        """Returns the files that did not arrive as they were listed."""
        writer = tree.TreeWriter(staging, file_mode=0o666)
        needed, free = tree.total_size(arriving), free_space(staging)
        if needed > free:
            raise Problem(f"it needs {human_size(needed)}, and dest has {human_size(free)} free. Make room there.")
        paths = [""] if is_file else [path for path, entry in arriving.items() if entry.is_file]
        with session.download(paths, needed) as data:
            return [path for path, entry in arriving.items() if not writer.add_described(path, entry, data.take)]


OPERATION = Operation(
    argument_spec={
        **CONNECTION_OPTIONS,
        **LOADER_OPTIONS,
        "name": {"type": "str", "required": True},
        "namespace": {"type": "str"},
        "path": {"type": "str", "required": True},
        "dest": {"type": "path", "required": True},
        "version_key": {"type": "str", "no_log": False},
    },
    run=run,
)
