# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds the pods of jobs. Labels narrow the search; only the owner's UID proves that a pod belongs to a job."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ..._kube.client import Client, ignoring
from ..._kube.resources import EVENT, POD, Object
from ..._programs.common.evictions import EVENT_SELECTOR, evicted_among, may_hide_an_eviction
from ..._programs.common.objects import owner_uids
from ..._programs.common.times import now
from ..model.job import Job

#: With more names than this, a selector asks only for the label's presence.
_MOST_NAMED = 30


def pod_selectors(jobs: Iterable[Job]) -> list[str]:
    """As few selectors as will find the pods of all these jobs."""
    names: dict[str, set[str]] = defaultdict(set)
    for job in jobs:
        for label, value in job.pod_labels.items():
            names[label].add(value)
    return [
        label if len(each) > _MOST_NAMED else f"{label} in ({','.join(sorted(each))})" for label, each in names.items()
    ]


def by_owner(pods: Iterable[Object]) -> dict[str, list[Object]]:
    grouped: dict[str, list[Object]] = defaultdict(list)
    for pod in {pod["metadata"]["uid"]: pod for pod in pods}.values():
        for uid in owner_uids(pod):
            grouped[uid].append(pod)
    return grouped


def list_pods(client: Client, jobs: list[Job]) -> dict[str, list[Object]]:
    """The jobs' pods, by job UID."""
    pods = [pod for labels in pod_selectors(jobs) for pod in client.list(POD, client.namespace, labels).items]
    unjudged = {job.uid for job in jobs if not (job.verdict or job.is_supervised)}
    doubtful = [pod for pod in pods if unjudged & owner_uids(pod) and may_hide_an_eviction(pod)]
    return by_owner([*pods, *evicted_among(doubtful, _eviction_events(client) if doubtful else [], now())])


def _eviction_events(client: Client) -> list[Object] | None:
    with ignoring(403):
        return client.list(EVENT, client.namespace, "", EVENT_SELECTOR).items
    return None
