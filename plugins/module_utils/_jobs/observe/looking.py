# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One look at jobs, without a wait."""

from __future__ import annotations

from collections.abc import Iterable

from ..._kube.client import Client
from ..._pods.queues import QueueEntry, read_entries
from ..model.job import Job
from .pods import list_pods
from .status import Observation


def observe(client: Client, jobs: list[Job]) -> dict[str, Observation]:
    """By job UID."""
    pods, entries = list_pods(client, jobs), entries_of(client, jobs)
    return {job.uid: Observation(job, pods[job.uid], entry=entries.get(job.uid)) for job in jobs}


def look_at(client: Client, job: Job) -> Observation:
    return observe(client, [job])[job.uid]


def entries_of(client: Client, jobs: list[Job]) -> dict[str, QueueEntry]:
    """A supervisor keeps its own count of preemptions, so its job needs none once it has ended."""
    queued = [job for job in jobs if job.queue and job.uid and not job.kind.runs and not (job.queueing and job.verdict)]
    return read_entries(client, [job.uid for job in queued], groups_of(queued))


def groups_of(jobs: Iterable[Job]) -> dict[str, str]:
    """The names of their pod groups, by job UID."""
    return {job.uid: job.group.name for job in jobs if job.group}
