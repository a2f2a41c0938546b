# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Carries a plan out. The anchor is the lock: whoever creates it owns the run, and everyone else plans again."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass, field, replace

from .._errors import ApiError, KubetrainError
from .._kube.admission import temporary_name
from .._kube.client import Client, ignoring
from .._kube.helper_pods import merge_template
from .._kube.resources import Object, Resource, resource_of
from .._task import Task
from .advice import advice, advice_on_mounts
from .backend import Backend, Draft, Job, JobKind
from .companions import (
    ensure_companions,
    ensure_gcs_secret,
    fitted,
    remove_tensorboard,
    require_free_name,
    wanted_companions,
)
from .intent import Intent
from .lookup import choose_backend, find_job, requested_backend
from .names import INTENT_ANNOTATION
from .plan import KEEP, Consent, decide, metadata_patch, overwriting, require_consent_for_stranger
from .record import sealed
from .removal import active_pods_of_name, await_leftovers, remove

_ATTEMPTS = 8


@dataclass(frozen=True)
class Outcome:
    action: str
    before: Job | None
    #: In check mode, the job as it would be.
    job: Job | None
    #: Companions that were missing from a job that was otherwise in place.
    restored: list[str] = field(default_factory=list)


class _LostRaceError(Exception):
    """Someone else changed the job between our read and our write."""


def converge(task: Task, client: Client, kind: JobKind, intent: Intent) -> Outcome:
    consent, requested = Consent.from_params(task.params), requested_backend(task.params)
    for warning in advice(intent):
        task.warn(warning)
    for _attempt in range(_ATTEMPTS):
        job = find_job(client, kind, intent.name, requested)
        step = decide(intent, job, consent)
        try:
            if job and step == KEEP:
                if task.params["backend"] not in (None, "auto", job.backend.name):
                    task.warn(f"{job} stays on the {job.backend.name} backend, where it was made.")
                return _keep(task, client, intent, job)
            return _create(task, client, kind, intent, job)
        except _LostRaceError:
            consent = replace(consent, rerun="never")  # The winner's run is the one that was asked for.
    raise KubetrainError(f"{intent.kind} {intent.namespace}/{intent.name} keeps being changed by others. Try again.")


def converge_absent(task: Task, client: Client, kind: JobKind, name: str) -> Outcome:
    job = find_job(client, kind, name, requested_backend(task.params))
    if job is None:
        return Outcome("none", None, None)
    require_consent_for_stranger(job, task.params["force"] or job.being_deleted)
    if not task.check_mode:
        remove(client, job, task.params.get("wait_timeout"), task.progress)
    return Outcome("none" if job.being_deleted else "deleted", job, None)


def new_run_name(name: str) -> str:
    return f"{name}-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(2).hex()}"


def validate(task: Task, client: Client, intent: Intent, backend: Backend, draft: Draft) -> Object:
    """Has the server try all that the job will write, and returns the anchor as it would be stored."""
    companions = [fitted(client, manifest, task.warn) for manifest in wanted_companions(backend, intent)]
    for manifest in (*draft.workloads, *companions):
        require_free_name(client, intent, manifest)
        _try_creating(client, resource_of(manifest), manifest)
    ensure_gcs_secret(client, intent, check_mode=True)
    for warning in advice_on_mounts(client, intent):
        task.warn(warning)
    try:
        return _try_creating(client, backend.resource, draft.anchor)
    except ApiError as error:
        if backend.name == "operator" and "unknown field" in error.server_message:
            raise KubetrainError(
                f"{error} This operator cannot honour it: remove it, or use backend: native."
            ) from None
        raise


def _try_creating(client: Client, resource: Resource, manifest: Object) -> Object:
    name = manifest["metadata"]["name"]
    trial = temporary_name(name)
    try:
        stored = client.create(resource, merge_template(manifest, {"metadata": {"name": trial}}), dry_run=True)
    except ApiError as error:
        if "exceeded quota" in error.server_message and client.get(resource, client.namespace, name):
            return {**manifest, "metadata": {**manifest["metadata"], "uid": ""}}  # It takes its predecessor's place.
        raise ApiError(str(error).replace(trial, name), error.status, error.reason, error.server_message) from None
    return {**stored, "metadata": {**stored["metadata"], "name": name, "uid": ""}}


def _create(task: Task, client: Client, kind: JobKind, intent: Intent, previous: Job | None) -> Outcome:
    requested, timeout = requested_backend(task.params), task.params.get("wait_timeout")
    backend = choose_backend(client, kind, requested, previous)
    draft = backend.draft(client, intent, new_run_name(intent.name), task.warn)
    predicted = validate(task, client, intent, backend, draft)
    action = "replaced" if previous and not previous.being_deleted else "created"
    if task.check_mode:
        return Outcome(action, previous, Job(backend, predicted))
    _create_prerequisites(client, draft)
    if previous:
        remove(client, previous, timeout, task.progress)
    leftovers = active_pods_of_name(client, intent)
    # Read after the pods: pods that were there while no job was cannot be those of a rival's new run.
    if find_job(client, kind, intent.name, requested):
        raise _LostRaceError
    if leftovers:
        await_leftovers(client, intent, leftovers, timeout, task.progress)
    try:
        job = Job(backend, client.create(backend.resource, draft.anchor))
    except ApiError as error:
        raise _LostRaceError if error.status == 409 else error from None
    task.progress(f"{job}: {action} on the {backend.name} backend")
    ensure_gcs_secret(client, intent, check_mode=False)
    ensure_companions(client, intent, job, wanted_companions(backend, intent), False, task.warn)
    return Outcome(action, previous, job)


def _redraft(task: Task, client: Client, intent: Intent, job: Job, metadata: Object) -> tuple[Object, Object]:
    """The patches of metadata and spec that turn the anchor into what would be created now."""
    draft = job.backend.draft(client, intent, "", task.warn)
    validate(task, client, intent, job.backend, draft)
    if not task.check_mode:
        _create_prerequisites(client, draft)
    record = {INTENT_ANNOTATION: draft.anchor["metadata"]["annotations"][INTENT_ANNOTATION]}
    metadata = {
        **metadata,
        "annotations": {**metadata.get("annotations", {}), **record},
        "resourceVersion": job.anchor["metadata"]["resourceVersion"],
    }
    return metadata, overwriting(job.anchor["spec"], draft.anchor["spec"])


def _create_prerequisites(client: Client, draft: Draft) -> None:
    for manifest in draft.prerequisites:
        with ignoring(409):
            client.create(resource_of(manifest), manifest)


def _keep(task: Task, client: Client, intent: Intent, job: Job) -> Outcome:
    backend, finished, before = job.backend, job.state.finished, job
    if finished and job.record:
        # There is nothing left to suspend or resize.
        intent = replace(
            intent, live=replace(intent.live, suspended=job.record.live.suspended, replicas=job.record.live.replicas)
        )
    elif job.record:
        kept = {role: size for role, size in job.record.live.replicas.items() if role in intent.unsized}
        intent = replace(intent, live=replace(intent.live, replicas={**intent.live.replicas, **kept}))
    metadata, spec = metadata_patch(intent, job), {} if finished else backend.live_patch(client, intent, job)
    if backend.is_outdated(intent, job):
        metadata, spec = _redraft(task, client, intent, job, metadata)
    companions = wanted_companions(backend, intent, finished)
    if job.record and job.record.live.tensorboard != sealed(intent.live.tensorboard):
        for manifest in companions:
            require_free_name(client, intent, fitted(client, manifest, task.warn))
        if not task.check_mode:  # Before the record changes, so that an interrupted run cannot forget it.
            remove_tensorboard(client, job)
    if metadata or spec:
        patch = {"metadata": {**metadata, "uid": job.uid}, **({"spec": spec} if spec else {})}
        if intent.unsized:  # The size in it was read from the job, and a resize may have landed since.
            patch["metadata"]["resourceVersion"] = job.anchor["metadata"]["resourceVersion"]
        try:
            job = Job(backend, client.patch(backend.resource, job.namespace, job.name, patch, dry_run=task.check_mode))
        except ApiError as error:
            gone = error.status in (404, 409) or "metadata.uid" in error.server_message
            raise _LostRaceError if gone else error from None
    resized = not finished and backend.converge_workloads(client, intent, job, task.check_mode)
    restored = ensure_gcs_secret(client, intent, task.check_mode)
    restored += ensure_companions(client, intent, job, companions, task.check_mode, task.warn)
    return Outcome("patched" if metadata or spec or resized or restored else "none", before, job, restored)
