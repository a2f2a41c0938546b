# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Deletes a job, and waits until nothing of it holds a name or a GPU."""

from __future__ import annotations

from ..._core.errors import KubetrainError
from ..._core.task import Progress
from ..._kube.client import Client, ignoring
from ..._kube.resources import POD, Object, dig
from ..._kube.watch import Watcher
from ..._programs.common.causes import is_stranded, needs_forcing
from ..._programs.common.names import JOB_LABEL, KIND_LABEL
from ..._programs.common.objects import is_active, is_deleted, owner_uids
from ..._programs.common.times import now
from ..model.job import Job
from ..observe.pods import pod_selectors
from ..observe.wait import LEAVING_SECONDS
from .companions import Owner

#: Without `wait_timeout`. Beyond it a finalizer is the likelier cause than a slow shutdown.
DELETION_SECONDS = 900
#: The garbage collector reaches the pods of a deleted job well within this.
ORPHAN_SECONDS = 30


def force_delete_stranded(client: Client, pods: list[Object]) -> list[Object]:
    """Forces out the pods that a lost node would keep for ever, if the user may. Returns those worth waiting for."""
    moment = now()
    for pod in (pod for pod in pods if needs_forcing(pod, moment)):
        with ignoring(403):
            client.delete(POD, pod, "Background", force=True)
    return [pod for pod in pods if not is_stranded(pod, moment)]


def remove(client: Client, job: Job, timeout: int | None, progress: Progress) -> None:
    if not job.being_deleted:
        client.delete(job.backend.resource, job.anchor)
    progress(f"{job}: waiting for it and its pods to go")
    with client.waiting(timeout or DELETION_SECONDS), Watcher(client) as watcher:
        if job.is_supervised:  # With the Jobs of its roles.
            anchors = watcher.view(job.backend.resource, job.namespace, f"{JOB_LABEL}={job.labels[JOB_LABEL]}")
        else:
            anchors = watcher.view(job.backend.resource, job.namespace, fields=f"metadata.name={job.name}")
        views = [watcher.view(POD, job.namespace, labels) for labels in pod_selectors([job])]
        for _waited in watcher.looks(timeout or DELETION_SECONDS, every=LEAVING_SECONDS):
            anchor, own = anchors.by_uid(job.uid), [pod for view in views for pod in view.items if _belongs(pod, job)]
            pods = force_delete_stranded(client, own)
            # A role's Job goes right after its pods, unless one of them is stranded.
            if not (anchor or pods or (not own and any(job.uid in owner_uids(each) for each in anchors.items))):
                return
            if anchor and own and not pods:  # It would wait for them.
                client.delete(job.backend.resource, anchor, "Background")
    holders = (
        [f"{pod['metadata']['name']} on node {pod['spec'].get('nodeName')}" for pod in pods]
        or dig(anchor, "metadata", "finalizers")
        or []
    )
    raise KubetrainError(
        f"{job} is still being deleted; waiting on {', '.join(holders)}. Run the task again once they go.",
        changed=not job.being_deleted,
    )


def await_suspension(client: Client, job: Job, timeout: int | None, progress: Progress) -> None:
    """Pods that nothing deletes were never stopped, and may as well run on."""
    with client.waiting(timeout or DELETION_SECONDS), Watcher(client) as watcher:
        views = [watcher.view(POD, job.namespace, labels) for labels in pod_selectors([job])]
        for waited in watcher.looks(timeout or DELETION_SECONDS, every=LEAVING_SECONDS):
            own = (pod for view in views for pod in view.items if _belongs(pod, job) and job.place(pod)[0] in job.sizes)
            pods = force_delete_stranded(
                client, [pod for pod in own if is_deleted(pod) or (is_active(pod) and waited < ORPHAN_SECONDS)]
            )
            if not pods:
                return
            if waited < 1:
                progress(f"{job}: waiting for its suspended pods to go")
    names = ", ".join(pod["metadata"]["name"] for pod in pods)
    raise KubetrainError(f"{job} was not resumed, since {names} had not stopped. Run the task again once they go.")


def _belongs(pod: Object, job: Job) -> bool:
    """A schedule's pods are owned by its runs, and found by their labels."""
    scheduled = job.kind.runs is not None and dig(pod, "metadata", "labels", KIND_LABEL) == job.kind.name
    return scheduled or job.uid in owner_uids(pod)


def active_pods_of_name(client: Client, owner: Owner) -> list[Object]:
    return list(filter(is_active, client.list(POD, client.namespace, _selector(owner)).items))


def await_leftovers(
    client: Client, owner: Owner, leftovers: list[Object], timeout: int | None, progress: Progress
) -> None:
    """`kubectl delete job` returns at once, while its pods still answer to the host names that a new run will use."""
    subject, uids = owner.title(client.namespace), {pod["metadata"]["uid"] for pod in leftovers}
    progress(f"{subject}: waiting for the pods of its last run to go")
    with client.waiting(timeout or DELETION_SECONDS), Watcher(client) as watcher:
        view = watcher.view(POD, client.namespace, _selector(owner))
        for waited in watcher.looks(every=LEAVING_SECONDS):
            pods = force_delete_stranded(
                client, [pod for pod in view.items if pod["metadata"]["uid"] in uids and is_active(pod)]
            )
            if not pods:
                return
            patience = timeout or DELETION_SECONDS if all(map(is_deleted, pods)) else ORPHAN_SECONDS
            if waited >= patience:
                break
            watcher.look_in(patience - waited)
    raise KubetrainError(
        f"{subject} no longer exists, but its pods {', '.join(pod['metadata']['name'] for pod in pods)} still run."
        " Let them finish or delete them, then run the task again."
    )


def _selector(owner: Owner) -> str:
    return f"{JOB_LABEL}={owner.name},{KIND_LABEL} in ({','.join(owner.kinds)})"
