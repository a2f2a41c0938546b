# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Deletes a job, and waits until nothing of it holds a name or a GPU."""

from __future__ import annotations

import time
from collections.abc import Callable

from .._errors import KubetrainError
from .._kube.client import Client
from .._kube.resources import POD, Object, dig, selector
from .._kube.watch import Watcher
from .backend import Job
from .intent import Intent
from .names import KIND_LABEL
from .pods import is_active, owner_uids, pod_selectors

#: Without `wait_timeout`. Beyond it a finalizer or a lost node is the likelier cause than a slow shutdown.
DELETION_SECONDS = 900
#: The garbage collector reaches the pods of a deleted job well within this.
ORPHAN_SECONDS = 30

Progress = Callable[[str], None]


def remove(client: Client, job: Job, timeout: int | None, progress: Progress) -> None:
    if not job.being_deleted:
        client.delete(job.backend.resource, job.anchor)
    progress(f"{job}: waiting for it and its pods to go")
    deadline = time.monotonic() + (timeout or DELETION_SECONDS)
    with Watcher(client) as watcher:
        anchors = watcher.view(job.backend.resource, job.namespace, fields=f"metadata.name={job.name}")
        views = [watcher.view(POD, job.namespace, labels) for labels in pod_selectors([job])]
        while True:
            anchor = anchors.by_uid(job.uid)
            pods = [pod["metadata"]["name"] for view in views for pod in view.items if _belongs(pod, job)]
            if not anchor and not pods:
                return
            if time.monotonic() >= deadline:
                holders = pods or (anchor or {})["metadata"].get("finalizers", [])
                raise KubetrainError(
                    f"{job} is still being deleted; waiting on {', '.join(holders)}. Run the task again once they go.",
                    changed=not job.being_deleted,
                )
            watcher.wait(deadline - time.monotonic())


def _belongs(pod: Object, job: Job) -> bool:
    """A schedule's pods are owned by its runs, and found by their labels."""
    scheduled = not job.backend.finishes and dig(pod, "metadata", "labels", KIND_LABEL) == job.backend.kind
    return scheduled or job.uid in owner_uids(pod)


def active_pods_of_name(client: Client, intent: Intent) -> list[Object]:
    return list(filter(is_active, client.list(POD, intent.namespace, selector(intent.own_labels)).items))


def await_leftovers(
    client: Client, intent: Intent, leftovers: list[Object], timeout: int | None, progress: Progress
) -> None:
    """`kubectl delete job` returns at once, while its pods still answer to the host names that a new run will use."""
    subject, uids = f"{intent.kind} {intent.namespace}/{intent.name}", {pod["metadata"]["uid"] for pod in leftovers}
    progress(f"{subject}: waiting for the pods of its last run to go")
    started = time.monotonic()
    with Watcher(client) as watcher:
        view = watcher.view(POD, intent.namespace, selector(intent.own_labels))
        while pods := [pod for pod in view.items if pod["metadata"]["uid"] in uids and is_active(pod)]:
            orphans = any("deletionTimestamp" not in pod["metadata"] for pod in pods)
            remaining = started + (ORPHAN_SECONDS if orphans else timeout or DELETION_SECONDS) - time.monotonic()
            if remaining <= 0:
                raise KubetrainError(
                    f"{subject} no longer exists, but its pods {', '.join(pod['metadata']['name'] for pod in pods)}"
                    " still run. Let them finish or delete them, then run the task again."
                )
            watcher.wait(remaining)
