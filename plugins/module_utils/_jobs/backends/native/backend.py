# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A job without an operator: a `batch/v1` Job that runs its one role, or its supervisor."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...._core.errors import InputError
from ...._kube.client import Client, ignoring
from ...._kube.resources import JOB, STATEFUL_SET, Object, Resource, dig, without_empty
from ...._programs.common.causes import is_being_cleared
from ...._programs.common.names import (
    OWNER_UID_LABEL,
    QUEUEING_ANNOTATION,
)
from ...._programs.common.objects import halting, is_active, is_deleted, is_queued, needs_fields, true_condition
from ...._programs.common.times import now
from ...model.backend import Adjustment, Backend, Fit, Reading, Rendered
from ...model.job import Job
from ...model.record import anchor_metadata
from ...model.state import FAILED, SUCCEEDED, SUSPENDED_STATE, State
from ...model.workload import Network, Workload
from ...model.writes import Delete, Patch, Write
from ..indexed_jobs import beyond_a_job, deciders_of, operator_only, success_fields
from ..suspending import Suspender
from . import layout
from .groups import group_manifest, resource_for
from .supervision import supervisor_job_spec

#: A StatefulSet labels its pods with its name and an 11-character suffix.
MAX_STATEFUL_SET_NAME = 63 - 11


class _Adjuster(Suspender):
    """The supervisor resizes the roles. Suspension does not rely on it: one that is down frees no GPU."""

    def read(self, client: Client, workload: Workload, job: Job) -> Reading:
        # Until Kueue has stopped the supervisor, it would take the loss of a role for the job's end.
        is_halting = workload.intent.live.suspended and not workload.placement.kueue_steers
        resources = map(resource_for, workload.groups) if is_halting else ()
        return Reading(job, {resource: _roles(client, job, resource) for resource in dict.fromkeys(resources)})

    def plan(self, workload: Workload, reading: Reading) -> Adjustment:
        job = reading.job
        if layout.is_queued_as_a_job(workload) and job.is_supervised:
            raise layout.supervised_queue_refusal(workload)
        plain = super().plan(workload, reading)
        return replace(
            plain,
            patch=_with_queueing(plain.patch, workload, job),
            writes=_halting_roles(reading.related),
            warnings=[*_replaced_anyway(workload), *_too_late(workload, job)],
        )

    def halt(self, client: Client, job: Job) -> Adjustment:
        roles = {JOB: _roles(client, job, JOB)}
        with ignoring(403):  # Only a user who has made one needs the right.
            roles[STATEFUL_SET] = _roles(client, job, STATEFUL_SET)
        return replace(super().halt(client, job), writes=_halting_roles(roles))


def _with_queueing(patch: Object, workload: Workload, job: Job) -> Object:
    wanted = workload.placement.queueing
    if wanted == job.queueing:
        return patch
    notes = wanted.annotation if wanted else {QUEUEING_ANNOTATION: None}
    untimed = {"activeDeadlineSeconds": None} if "activeDeadlineSeconds" in job.anchor["spec"] else {}
    return without_empty({"metadata": {"annotations": notes}, "spec": {**patch.get("spec", {}), **untimed}})


def _roles(client: Client, job: Job, resource: Resource) -> list[Object]:
    owned = f"{OWNER_UID_LABEL}={job.uid}"
    return client.list(resource, job.namespace, owned).items if job.is_supervised else []


def _halting_roles(found: Mapping[Resource, list[Object]]) -> list[Write]:
    return [
        Delete(resource, role)  # Kueue would resume it.
        if is_queued(role)
        else Patch(resource, role["metadata"]["name"], {"spec": halting(resource.kind)}, tried=False, optional=True)
        for resource, roles in found.items()
        for role in roles
        if needs_fields(role, halting(resource.kind))
    ]


class Native(Backend):
    name = "native"
    resource = JOB
    adjuster = _Adjuster()
    shares_resource = True
    is_queued_by_default = True

    def review(self, workload: Workload) -> Iterator[str]:
        intent = workload.intent
        refused = operator_only(workload)
        if workload.remote_shell and workload.remote_shell.mode != "ssh":
            refused.append(f"attach_mode: {workload.remote_shell.mode}")
        if refused:
            raise InputError(
                f"The native backend cannot honour {', '.join(refused)}. Remove it, or use backend: operator."
            )
        if layout.is_queued_as_a_job(workload) and layout.needs_supervisor(workload):
            raise layout.supervised_queue_refusal(workload)
        for group in workload.groups:
            longest = MAX_STATEFUL_SET_NAME - len(f"-{group.role}")
            if group.serves and len(intent.name) > longest:
                raise InputError(
                    f"name: {intent.name!r} is too long for a StatefulSet of {group.role}s. Use at most {longest}."
                )
            if group.restart_policy == "Always" and not group.serves:
                yield (
                    f"restart_policy Always acts as OnFailure on the native backend: {group.role} stays down after"
                    " exit 0."
                )
        yield from _replaced_anyway(workload)
        if not layout.has_supervisor(workload):
            yield _unsupervised(workload)

    def network(self, workload: Workload) -> Network:
        return layout.network(workload)

    def render(self, workload: Workload, fit: Fit) -> Rendered:
        roles = {group.role: group_manifest(workload, group, fit) for group in workload.groups}
        if layout.has_supervisor(workload):
            anchor = _anchor(workload, supervisor_job_spec(workload, roles, fit))
            is_early = not (workload.shared_config_map or workload.intent.live.suspended or workload.queue)
            return Rendered(anchor, True, list(roles.values()), is_early)
        (group,) = workload.groups
        return Rendered(_anchor(workload, {**roles[group.role]["spec"], **success_fields(group)}))

    def state(self, job: Job, pods: Sequence[Object]) -> State:
        state, spec = self._state(job, pods), job.anchor["spec"]
        # A Job deletes a pod whose container has restarted in place too often, and keeps any other that has crashed.
        keeps = state.reason == "BackoffLimitExceeded" and dig(spec, "template", "spec", "restartPolicy") == "Never"
        return replace(state, decides=deciders_of(spec), kept_crashes=spec.get("backoffLimit", 0) if keeps else None)

    def _state(self, job: Job, pods: Sequence[Object]) -> State:
        anchor = job.anchor
        started, ended = dig(anchor, "status", "startTime"), true_condition(anchor, "Complete", "Failed")
        outcome = ended or true_condition(anchor, "SuccessCriteriaMet", "FailureTarget")
        if outcome:
            when = outcome.get("lastTransitionTime")
            if outcome["type"] in ("Complete", "SuccessCriteriaMet"):
                return State(SUCCEEDED, SUCCEEDED, "", started, when, bool(ended))
            return State(FAILED, outcome.get("reason", FAILED), outcome.get("message", ""), started, when, bool(ended))
        if anchor["spec"].get("suspend"):
            return SUSPENDED_STATE
        return State(job.phase_by(pods), start_time=started, resizing=_is_resizing(job, pods))


def _anchor(workload: Workload, spec: Object) -> Object:
    intent, placement = workload.intent, workload.placement
    if placement.queueing:
        labels = {**dict.fromkeys(placement.queueing.labels), **placement.queue_labels}
        metadata = anchor_metadata(intent, replace(placement, queue_labels=labels))
        metadata["annotations"].update(placement.queueing.annotation)
    else:
        metadata = anchor_metadata(intent, placement)
    lifetime = {
        # In a queue the supervisor counts it, from the admission.
        "activeDeadlineSeconds": None if placement.queueing else intent.policy.active_deadline_seconds,
        "ttlSecondsAfterFinished": workload.anchor_ttl,
        "suspend": intent.live.suspended,
    }
    return JOB.manifest(metadata, spec={**spec, **without_empty(lifetime)})


def _unsupervised(workload: Workload) -> str:
    """Raises for what only a supervisor could keep."""
    why, cure = "Kueue manages no pods here", "have Kueue's pod integration turned on"
    if workload.placement.without_account:
        why, cure = "you may not create its account", "get the account"
    elif layout.finishes_unevenly(workload):
        why = "Kueue would stop its pods once one had finished"
    lacks = f"{workload.intent.name} runs without a supervisor, because {why} (see the backends guide)."
    if refused := beyond_a_job(workload):
        raise InputError(f"{lacks} It cannot honour {' or '.join(refused)} then. Remove that, or {cure}.")
    return f"{lacks} Past backoff_limit, only a waiting playbook or the next run resumes it after an interruption."


def _too_late(workload: Workload, job: Job) -> Iterator[str]:
    """For live settings that are changed on a job whose pods are laid down."""
    wanted = workload.intent.live
    names = ["grace_period", "node_loss_timeout"]
    if wanted.on_interruption == "resume" and not (job.is_supervised and job.ledger):
        names.append("on_interruption")
    for name in names:
        if job.record and getattr(job.record.live, name) != getattr(wanted, name):
            yield f"{job} has started, so its pods follow the new {name} only once the job is made anew."


def _replaced_anyway(workload: Workload) -> Iterator[str]:
    for role in (group.role for group in workload.groups if group.serves):
        if workload.intent.roles[role].stays_down:
            yield f"{role}.restart_policy Never has no effect on the native backend, which replaces every lost {role}."


def _is_resizing(job: Job, pods: Sequence[Object]) -> bool:
    """Pods that serve count only while they are ready, and those that leave count until they have gone."""
    serving = [
        pod
        for pod in pods
        if any(owner["kind"] == STATEFUL_SET.kind for owner in pod["metadata"].get("ownerReferences", []))
    ]
    active = [pod for pod in serving if is_active(pod) or is_being_cleared(pod, now())]
    wanted = sum(size.replicas for role, size in job.sizes.items() if any(job.place(pod)[0] == role for pod in serving))
    return len(active) != wanted or any(is_deleted(pod) or not true_condition(pod, "Ready") for pod in active)
