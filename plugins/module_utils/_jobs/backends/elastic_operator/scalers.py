# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns an absolute size into at most one of et-operator's relative requests, a ScaleOut or a ScaleIn.

The operator carries out every request that it finds, so one is made only while no other is open. It is first claimed
on the TrainingJob, against the version that was read, and its name follows from the claim: playbooks that race, or
that die between the two writes, end up making the same object.
"""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace

from ...._core.errors import KubetrainError
from ...._core.task import Progress
from ...._kube.client import Client
from ...._kube.resources import POD, Object, Resource, dig
from ...._kube.watch import HEARTBEAT_SECONDS, Watcher
from ...._programs.common.names import COMMIT_ANNOTATION, JOB_LABEL, OWNER_UID_LABEL, PREFIX
from ...._programs.common.objects import owner_uids, true_condition
from ...._programs.common.sources import commit_of
from ...model.backend import Adjustment, Reading
from ...model.job import Job
from ...model.record import read_annotation
from ...model.state import RUNNING
from ...model.writes import Create

#: The roles of a TrainingJob.
LAUNCHER, WORKER = "launcher", "worker"
_API = "kai.alibabacloud.com/v1alpha1"
TRAINING_JOB = Resource(_API, "TrainingJob", "trainingjobs")
SCALE_OUT, SCALE_IN = Resource(_API, "ScaleOut", "scaleouts"), Resource(_API, "ScaleIn", "scaleins")
SCALING, SCALE_SUCCEEDED, SCALE_FAILED = "Scaling", "ScaleSucceeded", "ScaleFailed"
CLAIM_ANNOTATION = f"{PREFIX}resize"
#: The operator's own 60 seconds are less than a new node needs to pull a training image.
SCALE_SECONDS = 600
#: Longer than the client's retries of one write.
CLAIM_SECONDS = 10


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


def read(client: Client, job: Job, workers: int) -> Reading:
    """Writes nothing. Another playbook's claim for another size is given time to become its request."""
    if (
        Request.last_of(job) is None
        and size_of(job.anchor) == workers
        and dig(job.anchor, "status", "phase") != SCALING
    ):
        return Reading(job)
    abandoned = None
    while True:
        # In this order: the operator finishes a scaler first, and updates its job after.
        related = {resource: client.list(resource, job.namespace).items for resource in (SCALE_OUT, SCALE_IN)}
        job = _reread(client, job)
        request = _needed(Reading(job, related), workers)
        if request is None or request.after == workers or request == abandoned:
            break
        abandoned = request
        time.sleep(CLAIM_SECONDS)
    if request and job.record and dig(job.record.identity, "sync", "mode") == "git":
        pods = client.list(POD, job.namespace, f"{JOB_LABEL}={job.name}").items
        related[POD] = [pod for pod in pods if job.uid in owner_uids(pod) and job.place(pod)[0] == LAUNCHER]
    return Reading(job, related)


def plan(reading: Reading, workers: int) -> Adjustment:
    """The claim and the request, where the job needs them. Raises where none can be made yet."""
    job, request = reading.job, _needed(reading, workers) if reading.related else None
    if request is None:
        return Adjustment()
    if request.after != workers:  # The playbook that claimed it has died.
        request = Request(request.number + 1, request.before, workers)
    writes = [Create(request.manifest(job))]
    if request == Request.last_of(job):
        return Adjustment(writes=writes)
    claim: Object = {"metadata": {"annotations": {CLAIM_ANNOTATION: json.dumps({"version": 1, **asdict(request)})}}}
    commit = next(filter(None, map(commit_of, reading.related.get(POD, []))), None)
    if commit and request.resource is SCALE_OUT:
        # The operator makes new workers from the template as it is then.
        template = {"metadata": {"annotations": {COMMIT_ANNOTATION: commit}}}
        claim["spec"] = {"etReplicaSpecs": {WORKER: {"template": template}}}
    return Adjustment(claim, exact=True, writes=writes)


def _needed(reading: Reading, workers: int) -> Request | None:
    job, scalers = reading.job, [*reading.related[SCALE_OUT], *reading.related[SCALE_IN]]
    last, size, unfinished = Request.last_of(job), size_of(job.anchor), _unfinished(job, scalers)
    if job.state.finished:
        return None
    if unfinished or _is_scaling(job):
        only_ours = last is not None and unfinished in ([], [last.find(job, scalers)])
        if workers == (last.after if last and only_ours else size + sum(map(_delta, unfinished))):
            return None
        names = ", ".join(scaler["metadata"]["name"] for scaler in unfinished) or "the operator"
        raise BusyError(
            f"{job} is still being resized by {names}. Try again later, or use etjob_scale with wait: true."
        )
    if size == workers:
        return None
    if last and last.before == size and last.find(job, scalers) is None:
        return last  # Claimed, and not made yet.
    if dig(job.anchor, "status", "phase") != RUNNING:
        raise BusyError(f"{job} is {job.state.phase}, and the operator resizes only a running job. Let it start first.")
    return Request(last.number + 1 if last else 1, size, workers)


def await_size(client: Client, job: Job, workers: int, timeout: int | None, progress: Progress) -> Job:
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


def await_turn(client: Client, job: Job, timeout: int | None, progress: Progress) -> Job:
    def free(job: Job, scalers: list[Object]) -> bool:
        return dig(job.anchor, "status", "phase") == RUNNING and not (_is_scaling(job) or _unfinished(job, scalers))

    return _await(client, job, free, "to be ready for a resize", timeout, progress)


def _await(
    client: Client,
    job: Job,
    done: Callable[[Job, list[Object]], bool],
    what: str,
    timeout: int | None,
    progress: Progress,
) -> Job:
    said = -math.inf
    with client.waiting(timeout), Watcher(client) as watcher:
        views = [watcher.view(resource, job.namespace) for resource in (SCALE_OUT, SCALE_IN)]
        anchors = watcher.view(TRAINING_JOB, job.namespace, fields=f"metadata.name={job.name}")
        for waited in watcher.looks(timeout):
            job = _current(job, anchors.by_uid(job.uid))
            if job.state.finished or done(job, [scaler for view in views for scaler in view.items]):
                return job
            if waited - said >= HEARTBEAT_SECONDS:
                said = waited
                progress(f"{job}: waiting for it {what}")
            watcher.look_in(said + HEARTBEAT_SECONDS - waited)
    raise KubetrainError(
        f"{job} has yet {what} after wait_timeout ({timeout} s). Check the operator, or run the task again to keep"
        " waiting."
    )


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
