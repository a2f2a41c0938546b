# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Lists jobs of every kind, and the runs that they and their records tell of."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from .._core.errors import ApiError
from .._core.task import Params
from .._kube.client import Client
from .._kube.resources import CLAIM, Object
from .._programs.common.names import JOB_LABEL, KIND_LABEL
from .kinds import KINDS, PLAIN_KINDS
from .model.job import Job, JobKind
from .observe.logs import with_logs
from .observe.looking import observe
from .observe.status import Observation
from .runs.run import Run
from .runs.store import list_runs

SELECTION_OPTIONS = {
    "namespace": {"type": "str"},
    "names": {"type": "list", "elements": "str", "aliases": ["name"]},
    "label_selectors": {"type": "list", "elements": "str"},
    "kind": {"type": "str", "choices": list(KINDS)},
}


@dataclass(frozen=True)
class Selection:
    #: None for all.
    namespace: str | None
    #: None for any.
    names: Sequence[str] | None = None
    selectors: Sequence[str] = ()
    kind: JobKind | None = None

    @classmethod
    def from_params(cls, params: Params, namespace: str | None) -> Selection:
        names = None if params["names"] is None else _filled(params["names"])
        return cls(namespace, names, _filled(params["label_selectors"] or []), KINDS.get(params["kind"]))

    def takes(self, name: str, *kinds: str) -> bool:
        """For a run, which goes by the name and kind of its schedule too."""
        return (self.names is None or name in self.names) and (self.kind is None or self.kind.name in kinds)


@dataclass(frozen=True)
class ListedRun:
    """A job, the record of a run, or both."""

    seen: Observation | None
    run: Run | None
    #: The output claim of its run, unless that has gone or was made anew.
    claim: Object | None = None

    @property
    def age(self) -> tuple[str, str]:
        """Sorts oldest first."""
        if self.run:
            return self.run.age
        assert self.seen is not None
        return self.seen.job.anchor["metadata"]["creationTimestamp"], self.seen.job.name

    @property
    def result(self) -> Object:
        if self.run is None:
            assert self.seen is not None
            return self.seen.as_result()
        return {**self.run.result, **({} if self.claim else {"output": None})}


def list_jobs(client: Client, selection: Selection) -> list[Job]:
    names = selection.names
    if names is not None and not names:
        return []
    only = f"metadata.name={names[0]}" if names and len(names) == 1 else ""
    jobs = _anchors(client, selection, [selection.kind] if selection.kind else KINDS.values(), only)
    if names is None:
        return sorted(jobs, key=lambda job: (job.namespace, job.name))
    order = {name: place for place, name in enumerate(names)}
    return sorted((job for job in jobs if job.name in order), key=lambda job: (job.namespace, order[job.name]))


def jobs_by_backend(client: Client, first: JobKind, labels: str) -> Iterator[list[Job]]:
    """One request for each kind and backend, so that a caller can stop when it has all that it seeks. No schedules."""
    kinds = sorted(PLAIN_KINDS.values(), key=lambda kind: kind is not first)
    return _listings(client, Selection(client.namespace, selectors=[labels]), kinds)


def list_entries(client: Client, selection: Selection, log_lines: int = 0) -> list[ListedRun]:
    """Of the collection's own jobs and runs, newest first. A schedule is neither."""
    kinds = [selection.kind.runs or selection.kind] if selection.kind else PLAIN_KINDS.values()
    jobs = [
        job
        for job in _anchors(client, replace(selection, selectors=[JOB_LABEL, *selection.selectors]), kinds)
        if job.record and selection.takes(job.labels[JOB_LABEL], job.kind.name, job.record.kind)
    ]
    # Read after the jobs: a run is recorded before its job is deleted.
    records = {
        (run.result["namespace"], run.run_name): run
        for run in list_runs(client, selection.namespace, ",".join(selection.selectors))
        if selection.takes(run.name, run.result["kind"], run.kind)
    }
    claims, entries = _Claims(client), []
    for seen in observe_everywhere(client, jobs):
        job = seen.job
        stored = records.pop((job.namespace, str(job.run_name)), None)
        if job.output is None:
            entries.append(ListedRun(seen, None))
        elif stored and stored.has_outcome and stored.result["uid"] == job.uid:
            entries.append(claims.entry(seen, stored))
        else:
            run = Run.of(with_logs(client, seen, log_lines), claims.get(job.namespace, job.output.claim))
            entries.append(claims.entry(seen, replace(run, stored=stored.stored if stored else None)))
    if records and selection.selectors:  # A job's own labels count, which others may have changed.
        for job in _anchors(client, replace(selection, selectors=[JOB_LABEL]), kinds):
            records.pop((job.namespace, str(job.run_name)), None)
    entries += [claims.entry(None, run.without_job()) for run in records.values()]
    return sorted(entries, key=lambda entry: entry.age, reverse=True)


def observe_everywhere(client: Client, jobs: Sequence[Job]) -> Iterator[Observation]:
    for namespace in dict.fromkeys(job.namespace for job in jobs):
        yield from observe(client.within(namespace), [job for job in jobs if job.namespace == namespace]).values()


class _Claims:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._found: dict[tuple[str, str], Object | None] = {}

    def get(self, namespace: str, name: str) -> Object | None:
        if (namespace, name) not in self._found:
            self._found[namespace, name] = self._client.get(CLAIM, namespace, name)
        return self._found[namespace, name]

    def entry(self, seen: Observation | None, run: Run) -> ListedRun:
        claim = self.get(run.result["namespace"], run.claim)
        return ListedRun(seen, run, claim if run.is_on(claim) else None)


def _anchors(client: Client, selection: Selection, kinds: Iterable[JobKind], fields: str = "") -> list[Job]:
    return [job for found in _listings(client, selection, kinds, fields) for job in found]


def _listings(client: Client, selection: Selection, kinds: Iterable[JobKind], fields: str = "") -> Iterator[list[Job]]:
    backends = [(kind, each) for kind in kinds for each in sorted(kind.backends, key=lambda each: bool(each.needs))]
    refusals = []
    for kind, backend in backends:
        labels = ",".join([*[f"{KIND_LABEL}={kind.name}"] * backend.shares_resource, *selection.selectors])
        try:
            listed = client.list(backend.resource, selection.namespace, labels, fields).items
        except ApiError as error:
            # An operator may be absent, or out of this user's reach.
            if error.status not in (403, 404):
                raise
            refusals.append(error)
            continue
        yield [Job(kind, backend, item) for item in listed if backend.is_of_its_kind(item)]
    if len(refusals) == len(backends):
        raise refusals[0]


def _filled(texts: Iterable[str | None]) -> list[str]:
    return [text.strip() for text in texts if text and text.strip()]
