# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds the pods of jobs. Labels narrow the search; only the owner's UID proves that a pod belongs to a job."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from .._kube.client import Client
from .._kube.resources import POD, Object, dig
from .backend import Job
from .names import OWNER_UID_LABEL

#: With more names than this, a selector asks only for the label's presence.
_MOST_NAMED = 30


def is_active(pod: Object) -> bool:
    return pod["status"].get("phase") not in ("Succeeded", "Failed")


def owner_uids(pod: Object) -> set[str]:
    owners = {owner["uid"] for owner in pod["metadata"].get("ownerReferences", [])}
    return owners | {dig(pod, "metadata", "labels", OWNER_UID_LABEL)} - {None}


def pod_selectors(jobs: Iterable[Job]) -> list[str]:
    """As few selectors as will find the pods of all these jobs."""
    names: dict[str, set[str]] = defaultdict(set)
    for job in jobs:
        for label, value in job.backend.pod_labels(job).items():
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
    return by_owner(pod for labels in pod_selectors(jobs) for pod in client.list(POD, client.namespace, labels).items)
