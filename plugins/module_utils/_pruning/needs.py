# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Who else needs a run's folder: servers, what mounts it now, and the schedules and kept runs that refer to it."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from .._core.errors import KubetrainError
from .._data.claim import title
from .._data.holders import JobHolder, Users, readers_of, scheduled_users
from .._jobs.listing import ListedRun
from .._jobs.model.output import RUN_STAMP, run_of_folder
from .._jobs.model.record import sub_paths_of
from .._jobs.runs.holds import Place
from .._jobs.runs.run import Run
from .._jobs.runs.store import list_runs
from .._kube.client import Client
from .._kube.resources import DEPLOYMENT, Object
from .._pods.volumes import overlap
from .._programs.common.names import SERVER_LABEL
from .._serving.record import Serving

#: For places on claims, the other paths at which their links put them.
Links = Callable[[Collection[Place]], dict[Place, str]]


def no_links(_places: Collection[Place]) -> dict[Place, str]:
    """Only a pod can follow a link."""
    return {}


@dataclass(frozen=True)
class _Referrer:
    """A schedule, a finished job or the record of a run."""

    reason: str
    run_name: str | None
    #: Its options or pods, in which a mount, a variable or the command may name a run.
    text: str
    places: Sequence[Place]


class Needs:
    """As they are when it is first asked. Each answer says why a run must stay, as the end of a sentence."""

    def __init__(self, client: Client, delete_outputs: bool, links: Links = no_links) -> None:
        self._client, self._delete_outputs, self._links = client, delete_outputs, links
        self._readers: dict[str, tuple[Users, dict[Place, str]]] = {}

    def served(self, entry: ListedRun) -> str | None:
        run = entry.run
        if run is None or entry.claim is None:
            return None
        served = self._served.items()
        return next((why for (claim, path), why in served if claim == run.claim and overlap(path, run.folder)), None)

    def mounted(self, entry: ListedRun) -> str | None:
        if entry.run is None or entry.claim is None or not self._delete_outputs:
            return None
        (readers, real), run = self._readers_of(entry.claim), entry.run
        paths = [*((folder, folder) for folder in readers.folders), *((place[1], real[place]) for place in real)]
        readers = readers.seeing({folder for folder, path in paths if overlap(path, run.folder)})
        return f"its folder is mounted by {readers}" if readers else None

    def referred(self, doomed: Sequence[ListedRun]) -> dict[str, str]:
        """By run name. What a spared run refers to is spared too. A mount of all runs refers to none of them."""
        runs = {entry.run.run_name for entry in doomed if entry.run and entry.claim}
        if not (runs and self._delete_outputs):
            return {}
        claims = {entry.run.claim: entry.claim for entry in doomed if entry.run and entry.claim}
        referrers = [each for claim in claims.values() for each in self._jobs_referring(claim)]
        referrers += map(_of_run, (run for run in list_runs(self._client, self._client.namespace) if not run.is_pruned))
        real = self._links({place for each in referrers for place in each.places})
        return _reachable(runs, {entry.result["run_name"] for entry in doomed}, referrers, real)

    @cached_property
    def _served(self) -> dict[Place, str]:
        reasons: dict[Place, str] = {}
        for deployment in self._client.list(DEPLOYMENT, self._client.namespace, SERVER_LABEL).items:
            name, serving = deployment["metadata"]["name"], Serving.of(deployment)
            current = [release.model for release in (serving.served, serving.candidate) if release]
            for model in serving.models:
                verb = "serves it" if model in current else "served it before"
                reasons.setdefault((model.claim, model.path), f"model_server {name} {verb}")
        return {**{(place[0], path): reasons[place] for place, path in self._links(reasons).items()}, **reasons}

    def _readers_of(self, claim: Object) -> tuple[Users, dict[Place, str]]:
        name = claim["metadata"]["name"]
        if name not in self._readers:
            readers = _whole(readers_of(self._client, claim), claim)
            self._readers[name] = readers, self._links([(name, folder) for folder in readers.folders])
        return self._readers[name]

    def _jobs_referring(self, claim: Object) -> Iterator[_Referrer]:
        for holder in _whole(scheduled_users(self._client, claim), claim).jobs:
            yield _of_job(holder, claim, f"the schedule {holder.job.name} uses it")
        for holder in self._readers_of(claim)[0].finished:
            if holder.job.record:
                yield _of_job(holder, claim, f"the run {holder.job.run_name} was made from it")


def _whole(users: Users, claim: Object) -> Users:
    if users.partial:
        raise KubetrainError(
            f"This account may not list jobs and schedules, so it cannot tell which runs on {title(claim)} are needed."
            " Ask an administrator for the rights in docs/awx/data-role.yml."
        )
    return users


def _reachable(
    runs: Collection[str], leaving: Collection[str], referrers: Iterable[_Referrer], real: dict[Place, str]
) -> dict[str, str]:
    """Those of `runs` to which references lead from a referrer that is not leaving."""
    by_stamp: dict[str, list[str]] = defaultdict(list)
    for name in runs:
        by_stamp["".join(_stamps(name)[-1:])].append(name)
    waiting: dict[str | None, list[_Referrer]] = defaultdict(list)
    for referrer in referrers:
        waiting[referrer.run_name if referrer.run_name in leaving else None].append(referrer)
    kept, spared = waiting.pop(None, []), {}
    for referrer in kept:
        named = (name for stamp in _stamps(referrer.text) for name in by_stamp[stamp] if name in referrer.text)
        paths = (path for place in referrer.places for path in (place[1], real.get(place, "")))
        for name in (*named, *filter(None, map(run_of_folder, paths))):
            if name in runs and name not in spared:
                spared[name] = referrer.reason
                kept += waiting.pop(name, [])
    return spared


def _stamps(text: str) -> list[str]:
    return [found[0] for found in RUN_STAMP.finditer(text)]


def _of_job(holder: JobHolder, claim: Object, reason: str) -> _Referrer:
    places = [(claim["metadata"]["name"], folder) for folder in holder.folders]
    return _Referrer(reason, holder.job.run_name, json.dumps(holder.pod_specs), places)


def _of_run(run: Run) -> _Referrer:
    places = sub_paths_of(run.identity)
    return _Referrer(f"the run {run.run_name} was made from it", run.run_name, json.dumps(run.identity), places)
