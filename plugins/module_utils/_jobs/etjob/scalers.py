# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns an absolute size into at most one of et-operator's relative requests, a ScaleOut or a ScaleIn.

The operator carries out every request that it finds, so one is made only while no other is open. It is first claimed
on the TrainingJob, against the version that was read, and its name follows from the claim: playbooks that race, or
that die between the two writes, end up making the same object.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace

from ..._errors import ApiError, KubetrainError
from ..._kube.client import Client, ignoring
from ..._kube.resources import Object, Resource, dig, true_condition
from ..._kube.watch import Watcher
from ..._programs.supervisor import synced_commit
from ..backend import RUNNING, Job
from ..names import COMMIT_ANNOTATION, JOB_LABEL, OWNER_UID_LABEL, PREFIX
from ..pods import list_pods
from ..record import read_annotation
from ..wait import HEARTBEAT_SECONDS
from .intent import LAUNCHER, WORKER

_API = "kai.alibabacloud.com/v1alpha1"
TRAINING_JOB = Resource(_API, "TrainingJob", "trainingjobs")
SCALE_OUT, SCALE_IN = Resource(_API, "ScaleOut", "scaleouts"), Resource(_API, "ScaleIn", "scaleins")
SCALING, SCALE_SUCCEEDED, SCALE_FAILED = "Scaling", "ScaleSucceeded", "ScaleFailed"
CLAIM_ANNOTATION = f"{PREFIX}resize"
#: The operator's own 60 seconds are less than a new node needs to pull a training image.
SCALE_SECONDS = 600
#: Longer than the client's retries of one write.
CLAIM_SECONDS = 10
ATTEMPTS = 8


class BusyError(KubetrainError):
    """The operator cannot take a request now, but will later."""


@dataclass(frozen=True)
class Request:
    number: int
    before: int
    after: int

    @classmethod
    def last_of(cls, job: Job) -> Request | None:
        claim = read_annotation(job.anchor, CLAIM_ANNOTATION)
        return cls(claim["number"], claim["before"], claim["after"]) if claim else None

    @property
    def resource(self) -> Resource:
        return SCALE_OUT if self.after > self.before else SCALE_IN

    def name(self, job: Job) -> str:
        return f"{job.name}-{job.uid[:8]}-{self.number}"

    def find(self, job: Job, scalers: Iterable[Object]) -> Object | None:
        return next((scaler for scaler in scalers if scaler["metadata"]["name"] == self.name(job)), None)

    def manifest(self, job: Job) -> Object:
        labels = {JOB_LABEL: job.name, OWNER_UID_LABEL: job.uid}
        # Always by count: pod names that match nothing make the operator delete every worker.
        amount = {"toAdd" if self.resource is SCALE_OUT else "toDelete": {"count": abs(self.after - self.before)}}
        return self.resource.manifest(
            {"name": self.name(job), "namespace": job.namespace, "labels": labels},
            spec={"selector": {"name": job.name}, "timeout": SCALE_SECONDS, **amount},
        )


def size_of(anchor: Object) -> int:
    """Scaling never updates the spec, which counts only until the operator has chosen its first workers."""
    first = dig(anchor, "spec", "etReplicaSpecs", WORKER, "replicas")
    return len(dig(anchor, "status", "targetWorkers") or []) or int(first or 0)


def plan_resize(client: Client, job: Job, workers: int) -> tuple[Job, Request | None]:
    """The job as it is now, and the request that it needs. Writes nothing, and raises where none can be made yet."""
    last = Request.last_of(job)
    if last is None and size_of(job.anchor) == workers and dig(job.anchor, "status", "phase") != SCALING:
        return job, None
    # In this order: the operator finishes a scaler first, and updates its job after.
    scalers = [item for resource in (SCALE_OUT, SCALE_IN) for item in client.list(resource, job.namespace).items]
    job = _reread(client, job)
    last, size, unfinished = Request.last_of(job), size_of(job.anchor), _unfinished(job, scalers)
    if job.state.finished:
        return job, None
    if unfinished or _is_scaling(job):
        only_ours = last is not None and unfinished in ([], [last.find(job, scalers)])
        if workers == (last.after if last and only_ours else size + sum(map(_delta, unfinished))):
            return job, None
        names = ", ".join(scaler["metadata"]["name"] for scaler in unfinished) or "the operator"
        raise BusyError(
            f"{job} is still being resized by {names}. Try again later, or use etjob_scale with wait: true."
        )
    if size == workers:
        return job, None
    if last and last.before == size and last.find(job, scalers) is None:
        return job, last  # Claimed, and not made yet.
    if dig(job.anchor, "status", "phase") != RUNNING:
        raise BusyError(f"{job} is {job.state.phase}, and the operator resizes only a running job. Let it start first.")
    return job, Request(last.number + 1 if last else 1, size, workers)


def resize(client: Client, job: Job, workers: int, check_mode: bool) -> bool:
    """Returns whether a request was needed."""
    abandoned = None
    for _attempt in range(ATTEMPTS):
        job, request = plan_resize(client, job, workers)
        if request is None:
            return False
        if request.after != workers:  # Another playbook's claim: it is about to make its request, or it has died.
            if request != abandoned and not check_mode:
                abandoned = request
                time.sleep(CLAIM_SECONDS)
                continue
            request = Request(request.number + 1, request.before, workers)
        client.create(request.resource, _trial(request.manifest(job)), dry_run=True)
        if check_mode:
            return True
        try:
            if request != Request.last_of(job):
                job = _claim(client, job, request)
        except ApiError as error:
            if error.status != 409:
                raise
            continue
        with ignoring(409):
            client.create(request.resource, request.manifest(job))
            return True
        return False
    raise KubetrainError(f"{job} keeps being changed by others. Try again.")


def await_size(client: Client, job: Job, workers: int, timeout: int | None, progress: Callable[[str], None]) -> Job:
    """Waits for the request that is under way, if there is one, and fails with it."""
    job = _reread(client, job)
    if Request.last_of(job) is None and size_of(job.anchor) == workers:
        return job

    def settled(job: Job, scalers: list[Object]) -> bool:
        last = Request.last_of(job)
        scaler = last and last.find(job, scalers)
        if size_of(job.anchor) == workers and not _is_scaling(job):
            return True
        if last and scaler and last.after == workers and dig(scaler, "status", "phase") == SCALE_FAILED:
            cause = (true_condition(scaler, SCALE_FAILED) or {}).get("message", "no cause was given")
            raise KubetrainError(
                f"{job} could not be resized to {workers} workers: {last.resource.kind} {last.name(job)} failed:"
                f" {cause.rstrip('.')}. It trains on with {size_of(job.anchor)}; run the task again to retry."
            )
        lagging = last and dig(scaler, "status", "phase") == SCALE_SUCCEEDED and size_of(job.anchor) == last.before
        return not (lagging or _unfinished(job, scalers) or _is_scaling(job))

    return _await(client, job, settled, f"to have {workers} workers", timeout, progress)


def await_turn(client: Client, job: Job, timeout: int | None, progress: Callable[[str], None]) -> Job:
    def free(job: Job, scalers: list[Object]) -> bool:
        return dig(job.anchor, "status", "phase") == RUNNING and not (_is_scaling(job) or _unfinished(job, scalers))

    return _await(client, job, free, "to be ready for a resize", timeout, progress)


def _await(
    client: Client,
    job: Job,
    done: Callable[[Job, list[Object]], bool],
    what: str,
    timeout: int | None,
    progress: Callable[[str], None],
) -> Job:
    deadline, said = time.monotonic() + (timeout or float("inf")), float("-inf")
    with Watcher(client) as watcher:
        views = [watcher.view(resource, job.namespace) for resource in (SCALE_OUT, SCALE_IN)]
        anchors = watcher.view(TRAINING_JOB, job.namespace, fields=f"metadata.name={job.name}")
        while True:
            job = _current(job, anchors.by_uid(job.uid))
            if job.state.finished or done(job, [scaler for view in views for scaler in view.items]):
                return job
            now = time.monotonic()
            if now >= deadline:
                raise KubetrainError(
                    f"{job} has yet {what} after wait_timeout ({timeout} s). Check the operator, or run the task again"
                    " to keep waiting."
                )
            if now - said >= HEARTBEAT_SECONDS:
                said = now
                progress(f"{job}: waiting for it {what}")
            watcher.wait(min(deadline, said + HEARTBEAT_SECONDS) - now)


def _claim(client: Client, job: Job, request: Request) -> Job:
    claim = {CLAIM_ANNOTATION: json.dumps({"version": 1, **asdict(request)})}
    patch: Object = {"metadata": {"resourceVersion": job.anchor["metadata"]["resourceVersion"], "annotations": claim}}
    if request.resource is SCALE_OUT and job.record and dig(job.record.identity, "sync", "mode") == "git":
        # The operator makes new workers from the template as it is then.
        launchers = [pod for pod in list_pods(client, [job])[job.uid] if job.backend.pod_place(pod)[0] == LAUNCHER]
        commit = synced_commit(launchers)
        if commit:
            template = {"metadata": {"annotations": {COMMIT_ANNOTATION: commit}}}
            patch["spec"] = {"etReplicaSpecs": {WORKER: {"template": template}}}
    return replace(job, anchor=client.patch(TRAINING_JOB, job.namespace, job.name, patch))


def _trial(manifest: Object) -> Object:
    """A claim that its maker may not follow up would be carried out by whoever comes next."""
    return {**manifest, "metadata": {**manifest["metadata"], "name": f"{manifest['metadata']['name']}-trial"}}


def _reread(client: Client, job: Job) -> Job:
    return _current(job, client.get(TRAINING_JOB, job.namespace, job.name))


def _current(job: Job, anchor: Object | None) -> Job:
    if anchor is None or anchor["metadata"]["uid"] != job.uid:
        raise KubetrainError(f"{job} was deleted while it was being resized.")
    return replace(job, anchor=anchor)


def _is_scaling(job: Job) -> bool:
    return dig(job.anchor, "status", "phase") == SCALING or bool(dig(job.anchor, "status", "currentScaler"))


def _unfinished(job: Job, scalers: list[Object]) -> list[Object]:
    """Whoever made them. The operator adopts one that has no owner yet."""
    return [
        scaler
        for scaler in scalers
        if dig(scaler, "spec", "selector", "name") == job.name
        and all(owner["uid"] == job.uid for owner in scaler["metadata"].get("ownerReferences", []))
        and dig(scaler, "status", "phase") not in (SCALE_SUCCEEDED, SCALE_FAILED)
    ]


def _delta(scaler: Object) -> int:
    removed = len(dig(scaler, "spec", "toDelete", "podNames") or []) or dig(scaler, "spec", "toDelete", "count")
    return int(dig(scaler, "spec", "toAdd", "count") or 0) - int(removed or 0)
