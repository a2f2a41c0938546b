# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The log of one pod of a job, whole lines as they are written, from one attempt to the next."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from ..._core.errors import InputError, KubetrainError
from ..._core.task import Progress
from ..._kube.client import Client
from ..._kube.resources import POD, Object
from ..._kube.watch import Watcher
from ..._pods.diagnosis import restart_count
from ..._programs.common.causes import is_unreachable, started_at
from ..model.job import Job
from .pods import by_owner, pod_selectors
from .status import Observation

#: Longer lines are left out whole: cutting one could cut a secret, which masking would then miss.
LONGEST_LINE = 100_000
#: The kubelet ends a followed log within this, once its container has ended.
_LAST_LINES_SECONDS = 10


@dataclass(frozen=True)
class Rank:
    role: str
    index: int

    @classmethod
    def chosen(cls, job: Job, role: str | None, rank: int) -> Rank:
        """Without a role, ranks count through the roles that train, the deciding one first."""
        if role and role not in job.sizes:
            raise InputError(f"role: {job} has no {role}. It has {', '.join(job.sizes)}.")
        roles = [role] if role else [name for name in job.kind.framework.leaders if name in job.sizes]
        ranks = [cls(name, index) for name in roles for index in range(job.sizes[name].replicas)]
        if rank >= len(ranks):
            raise InputError(f"rank: {job} has {len(ranks)} of {' and '.join(roles)}, so the last is {len(ranks) - 1}.")
        return ranks[rank]

    def pod_in(self, seen: Observation) -> Object | None:
        return next((pod for pod in seen.current if seen.place(pod) == (self.role, self.index)), None)


def follow_log(client: Client, job: Job, place: Rank, lines: int, timeout: int | None, show: Progress) -> Job:
    """Until the job ends or the time is up. Returns the job as it is then."""
    followed: set[tuple[str, int]] = set()
    reading: set[tuple[str, int]] = set()
    ended_at = None
    with client.waiting(timeout), Watcher(client) as watcher:

        def read(pod: Object, key: tuple[str, int], tail: int | None) -> None:
            name = pod["metadata"]["name"]
            query = {"container": job.main_container(pod), "follow": "true", "tailLines": tail}
            try:
                for line in _lines(watcher.stream(f"{POD.path(job.namespace, name)}/log", query, None)):
                    show(f"{name} | {line}")
            except KubetrainError as error:
                if not watcher.closed.is_set():
                    show(f"The log of {name} broke off: {error}")
            finally:
                reading.discard(key)
                watcher.notify()

        anchors = watcher.view(job.backend.resource, job.namespace, fields=f"metadata.name={job.name}")
        views = [watcher.view(POD, job.namespace, labels) for labels in pod_selectors([job])]
        for waited in watcher.looks(timeout, every=_LAST_LINES_SECONDS):
            anchor = anchors.by_uid(job.uid)
            job = replace(job, anchor=anchor or job.anchor)
            present = by_owner(pod for view in views for pod in view.items)[job.uid]
            pod = place.pod_in(Observation(job, present))
            if pod in present and pod and started_at(pod) and not is_unreachable(pod):
                key = pod["metadata"]["uid"], restart_count(pod)
                if key not in followed:
                    reading.add(key)
                    watcher.spawn(partial(read, pod, key, None if followed or waited > 1 else lines), optional=True)
                    followed.add(key)
            if anchor is None or job.state.finished:
                ended_at = waited if ended_at is None else ended_at
                if not reading or waited - ended_at >= _LAST_LINES_SECONDS:
                    break
    return job


def _lines(chunks: Iterator[bytes]) -> Iterator[str]:
    decoder, unfinished, is_too_long = codecs.getincrementaldecoder("utf-8")(errors="replace"), "", False
    for chunk in chunks:
        *finished, unfinished = (unfinished + decoder.decode(chunk)).split("\n")
        for line in finished:
            is_too_long |= len(line) > LONGEST_LINE
            yield "[a very long line is not shown]" if is_too_long else line.rstrip("\r").rpartition("\r")[2]
            is_too_long = False
        if len(unfinished) > LONGEST_LINE:
            unfinished, is_too_long = "", True
    if unfinished and not is_too_long:
        yield unfinished
