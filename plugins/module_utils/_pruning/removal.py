# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Removes the runs that were chosen. A run's record goes last, so a task that is cut off loses track of nothing."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from .._core.errors import KubetrainError
from .._core.task import Params, Task
from .._data.claim import require_usable
from .._data.holders import Users, holders_of
from .._data.loader_pod import LOAD, LoaderPod, loader_manifest
from .._data.permissions import as_permitted_user
from .._data.session import Session, in_loader
from .._jobs.listing import ListedRun, Selection
from .._jobs.model.output import RUNS_FOLDER
from .._jobs.reconcile.quota import unless_over_quota
from .._jobs.reconcile.removal import remove
from .._jobs.runs.holds import Place
from .._jobs.runs.run import PRUNING_ANNOTATION, RETIRED_ANNOTATION, Run
from .._jobs.runs.store import annotate, is_recorded, record_run
from .._kube.client import Client
from .._kube.resources import CONFIG_MAP, Object
from .._programs.common.times import now
from .._programs.loader.problem import Problem
from .candidates import Candidates, Spared, find_candidates
from .choice import Policy
from .lost_ticks import record_lost, unsearched
from .needs import Links, Needs, no_links

_ATTEMPTS = 20
#: Among many quick deletions, what others need is read again this often. Tasks of the collection hold their runs.
_FRESH_SECONDS = 1


class _OutdatedError(Exception):
    """Something has changed since they were chosen."""


@dataclass
class Pruning:
    client: Client
    task: Task
    selection: Selection
    policy: Policy
    has_begun: bool = False
    removed: list[ListedRun] = field(default_factory=list)
    #: By run name. A loader sees links that cannot be seen without it.
    spared: dict[str, Spared] = field(default_factory=dict)

    def run(self, found: Candidates) -> None:
        self._persisting(self._without_folders, no_links, found)
        wanted = [*filter(self._loses_folder, found.doomed), *(unsearched(found.entries) * self.policy.delete_outputs)]
        for claim in {entry.claim["metadata"]["name"]: entry.claim for entry in wanted if entry.claim}.values():
            try:
                as_permitted_user(self.task.params, partial(self._in_loader, claim), self.task.progress, writes=False)
            except Problem as problem:
                raise KubetrainError(f"Cannot delete the folders of runs: {problem}") from None

    def _loses_folder(self, entry: ListedRun) -> bool:
        return bool(entry.run and entry.claim and self.policy.delete_outputs)

    def _persisting(self, work: Callable[[Candidates], None], links: Links, found: Candidates | None = None) -> None:
        failures = 0
        while failures < _ATTEMPTS:
            found, done = found or find_candidates(self.client, self.selection, self.policy, links), len(self.removed)
            self.spared |= {each.entry.result["run_name"]: each for each in found.spared}
            with suppress(_OutdatedError):
                return work(found)
            found, failures = None, 0 if len(self.removed) > done else failures + 1
        raise KubetrainError("The runs keep being changed by others.")

    def _without_folders(self, found: Candidates) -> None:
        entries = [entry for entry in found.doomed if not self._loses_folder(entry)]
        self._require_records([entry for entry in entries if entry.claim])
        for entry in entries:
            self._remove_job(entry)
            if entry.run and entry.claim and not entry.run.stored:
                self._warn_of_folder(entry.run)
            elif entry.run and entry.claim:
                self._mark(entry.run, RETIRED_ANNOTATION, now())
            self._forget(entry, with_record=entry.claim is None)

    def _in_loader(self, claim: Object, params: Params) -> None:
        require_usable(claim)
        pod = loader_manifest(params, claim, LOAD, Users(holders_of(self.client, claim)))
        loader = LoaderPod(self.client, claim, pod, params["start_timeout"], self.task.progress)
        in_loader(loader, partial(self._on_claim, claim["metadata"]["name"]))

    def _on_claim(self, claim: str, session: Session) -> None:
        """It starts again after a cut connection, and as another user. No other prune has the claim meanwhile."""
        links = partial(_real_paths, session, claim)
        self._persisting(partial(self._with_folders, claim, session, links), links)

    def _with_folders(self, claim: str, session: Session, links: Links, found: Candidates) -> None:
        if newest := [entry.run for entry in unsearched(found.entries) if entry.run and entry.run.claim == claim]:
            known = {entry.result["run_name"] for entry in found.entries}
            unknown = sorted(set(session.ask("names", folder=RUNS_FOLDER)["names"]) - known)
            with unless_over_quota():  # A later prune finds those folders.
                for run in newest:
                    record_lost(self.client, run, unknown)
                raise _OutdatedError
        entries = [each for each in filter(self._loses_folder, found.doomed) if each.run and each.run.claim == claim]
        self._require_records(entries)
        needs, read_at = None, -math.inf
        for entry in (entry for entry in entries if entry.run and entry.run.stored):
            assert entry.run is not None
            marked = None if entry.run.is_being_pruned else self._mark(entry.run, PRUNING_ANNOTATION, "true")
            if needs is None or time.monotonic() - read_at > _FRESH_SECONDS:
                needs, read_at = Needs(self.client, True, links), math.inf  # The clock starts once it has read.
            if needs.served(entry) or needs.mounted(entry):
                if marked:
                    annotate(self.client, marked, {PRUNING_ANNOTATION: None}, exact=False)
                raise _OutdatedError
            read_at = min(read_at, time.monotonic())
            self._remove_job(entry)
            session.ask("remove", path=entry.run.folder)
            self._forget(entry, with_record=True)
        unrecorded = [entry for entry in entries if entry.run and not entry.run.stored]
        self._require_records(unrecorded)  # The others may have made room.
        for entry in unrecorded:
            self._remove_unrecorded(entry, session, links)

    def _remove_unrecorded(self, entry: ListedRun, session: Session, links: Links) -> None:
        """It can be neither marked nor held, so what others need is read both before its job goes and after."""
        assert entry.run is not None

        def is_needed() -> bool:
            needs = Needs(self.client, True, links)
            return bool(needs.served(entry) or needs.mounted(entry))

        if is_needed():
            raise _OutdatedError
        self._remove_job(entry)
        if is_needed():
            self._warn_of_folder(entry.run)
        else:
            session.ask("remove", path=entry.run.folder)
        self._forget(entry, with_record=True)

    def _warn_of_folder(self, run: Run) -> None:
        self.task.warn(
            f"The run {run.run_name} cannot be recorded, because a ResourceQuota has no room for its ConfigMap. Its"
            f" folder {run.claim}:{run.folder} stays, but no later prune will reach it."
        )

    def _require_records(self, entries: Sequence[ListedRun]) -> None:
        """Only a record can be marked, and it must tell how its job ended. One that a quota refuses is done without."""
        lagging = [
            entry.seen
            for entry in entries
            if entry.seen and entry.run and not entry.run.is_being_pruned
            if not is_recorded(Run.read(entry.run.stored) if entry.run.stored else None, entry.seen.job, finished=True)
        ]
        written = []
        for seen in lagging:
            with unless_over_quota():
                written.append(record_run(self.client, seen))
        if written:
            raise _OutdatedError

    def _mark(self, run: Run, key: str, value: str) -> Run:
        """From here on no task takes the run for trained."""
        marked = annotate(self.client, run, {key: value})
        if marked is None:
            raise _OutdatedError
        return marked

    def _remove_job(self, entry: ListedRun) -> None:
        self.has_begun = True
        if entry.seen:
            remove(self.client, entry.seen.job, None, lambda _line: None)

    def _forget(self, entry: ListedRun, with_record: bool) -> None:
        if entry.run and with_record:
            self.client.delete(CONFIG_MAP, entry.run.manifest(), "Background")
        self.removed.append(entry)
        self.spared.pop(entry.result["run_name"], None)


def _real_paths(session: Session, claim: str, places: Collection[Place]) -> dict[Place, str]:
    paths = sorted(path for name, path in places if name == claim)
    found = zip(paths, session.ask("resolve", paths=paths)["paths"], strict=True)
    return {(claim, path): real for path, real in found if real not in (None, path)}
