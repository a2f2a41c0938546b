# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: the `pvc_fetch` operation."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from .._core.errors import InputError, KubetrainError
from .._core.task import Operation, Params, Result, Task
from .._core.text import printable
from .._core.values import object_name
from .._kube.client import Client, connect
from .._kube.connection import CONNECTION_OPTIONS
from .._kube.resources import CLAIM, Object
from .._programs.loader import tree
from .._programs.loader.problem import Problem, free_space, human_size
from .claim import require_usable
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


@dataclass
class _Fetch:
    client: Client
    task: Task
    claim: Object
    path: str
    warnings: Sequence[str] = ()

    def run(self) -> Result:
        params, metadata = self.task.params, self.claim["metadata"]
        key = (params["version_key"] or "").strip()
        notes = NoteFile(metadata["namespace"], metadata["name"], os.path.abspath(params["dest"]), self.path)
        note = notes.read()
        if note.claim_uid != metadata["uid"]:
            note = Note()  # The local files may be all that is left of the earlier claim.
        trusted = key == note.version_key if key else self.task.check_mode and bool(note.claim_uid)
        if trusted and note.manifest is not None and LocalCopy(params["dest"], self.path, note.manifest).is_intact():
            if not key:
                self.task.warn("Check mode starts no pod, so the copy was compared only with the last fetch.")
            return self._result(note.manifest, changed=False)
        if self.task.check_mode:
            return {"changed": True, "dest": os.path.abspath(params["dest"])}
        require_usable(self.claim)
        manifest, changed = as_permitted_user(
            params, lambda given: self._in_loader(given, note.manifest), self.task.progress, writes=False
        )
        for warning in self.warnings:
            self.task.warn(warning)
        try:
            notes.write(Note(metadata["uid"], key, manifest))
        except OSError as error:
            self.task.warn(f"The fetch could not be noted ({error}), so the next run starts a pod. Set XDG_CACHE_HOME.")
        return self._result(manifest, changed)

    def _in_loader(self, params: Params, earlier: tree.Manifest | None) -> tuple[tree.Manifest, bool]:
        pod = loader_manifest(params, self.claim, FETCH, Users(holders_of(self.client, self.claim)))
        loader = LoaderPod(self.client, self.claim, pod, params["start_timeout"], self.task.progress)
        return in_loader(loader, lambda session: self._work(session, earlier))

    def _result(self, manifest: tree.Manifest, changed: bool) -> Result:
        return {
            "changed": changed,
            "dest": LocalCopy(self.task.params["dest"], self.path, manifest).dest,
            "files": tree.count_files(manifest),
            "bytes": tree.total_size(manifest),
            "digest": f"sha256:{tree.content_digest(manifest)}",
        }

    def _work(self, session: Session, earlier: tree.Manifest | None) -> tuple[tree.Manifest, bool]:
        for _attempt in range(_TRIES):
            listed = session.ask("scan", path=self.path)
            manifest, self.warnings = tree.parse_manifest(listed["manifest"]), list(map(printable, listed["warnings"]))
            if any(path != tree.clean_path(path) for path in manifest):
                raise Problem("the loader listed a path that is not a plain one. Check loader_image.")
            copy = LocalCopy(self.task.params["dest"], self.path, manifest)
            arriving, leaving = copy.outdated(session.keep_alive), copy.left_over(earlier, session.keep_alive)
            if not arriving and not leaving and os.path.isdir(copy.root):
                return manifest, False
            copy.check_way_is_clear(arriving, leaving)
            with copy.staging() as staging:
                unsteady = self._receive(session, arriving, copy.is_file, staging)
                if not unsteady:
                    copy.remove(leaving)
                    tree.merge(staging, os.path.realpath(copy.root))
                    return manifest, True
        raise Problem(f"{unsteady[0]!r} kept changing while it was read. Fetch it when its job has ended.")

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
