# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns what was found into a list of writes. Pure: check mode and `--diff` show this same plan."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from typing import Any

from ..._core.errors import KubetrainError
from ..._kube.client import FIELD_MANAGER
from ..._kube.resources import POD, SECRET, Object, dig, overwriting, without_empty
from ..._pods.single_node import user_label
from ..._pods.volumes import gcs_secret
from ..._programs.common.names import INTENT_ANNOTATION, LIVE_ANNOTATION, QUEUE_LABEL, QUEUEING_ANNOTATION
from ..model.backend import Backend, Rendered
from ..model.intent import Intent
from ..model.job import Job, JobKind
from ..model.placement import Placement
from ..model.record import dump_live, live_settings
from ..model.state import SUSPENDED
from ..model.tensorboard import log_mounts
from ..model.writes import (
    AwaitPods,
    Create,
    CreateAnchor,
    Delete,
    Own,
    Patch,
    PatchAnchor,
    RecordRun,
    RemoveAnchor,
    RequireData,
    StartRoles,
    Write,
)
from .companions import Owner, title, wanted_companions
from .discovery import KeptJob, NewJob, owner_of
from .replacing import left_alone


class Action(str, Enum):
    """As the result's `action` spells it."""

    NONE = "none"
    CREATED = "created"
    PATCHED = "patched"
    REPLACED = "replaced"
    RESUMED = "resumed"
    DELETED = "deleted"


@dataclass(frozen=True)
class Plan:
    action: Action
    owner: Owner
    kind: JobKind
    #: That of the job which the plan leaves.
    backend: Backend
    #: The job that was found.
    before: Job | None
    writes: Sequence[Write]
    #: Where the plan renders a job: what that job will create in its turn.
    rendered: Rendered | None = None
    #: What is put back around a job that is otherwise in place.
    restored: Sequence[str] = ()
    warnings: Sequence[str] = ()
    #: The claims on whose node a companion waits for the training pods.
    followed_claims: Sequence[str] = ()
    #: For a new job, what was found out.
    found: NewJob | None = None

    @classmethod
    def for_job(cls, job: Job, action: Action, writes: Sequence[Write]) -> Plan:
        return cls(action, Owner(job.kind.name, job.name), job.kind, job.backend, job, writes)


def plan_new(found: NewJob) -> Plan:
    """The anchor is the lock, so companions come after it. Pods wait for what they mount."""
    intent, previous, rendered = found.workload.intent, found.previous, found.draft.rendered
    marking, unmarking = found.bookmark.writes(found.workload, found.resumption)
    writes: list[Write] = [
        *found.draft.prerequisites,
        *marking,
        *(_removing(previous) if previous else []),
        *_requiring_data(intent),
        # They come back beside the new trainers.
        *(Delete(POD, viewer, optional=True) for viewer in found.viewers),
        CreateAnchor(rendered.anchor),
        *_storing_key(intent, found.key_secret),
        *map(Own, (*wanted_companions(found.workload), *rendered.owned)),
        *([StartRoles(rendered.later)] if rendered.starts_early else []),
        *unmarking,
        *([RecordRun()] if intent.output and not intent.timing else []),
    ]
    action = Action.REPLACED if previous and not previous.being_deleted else Action.CREATED
    return Plan(
        action=Action.RESUMED if found.resumption else action,
        owner=owner_of(intent),
        kind=found.kind,
        backend=found.backend,
        before=previous,
        writes=writes,
        rendered=rendered,
        warnings=found.draft.warnings,
        followed_claims=_claims_followed(rendered.anchor, intent),
        found=found,
    )


def plan_kept(found: KeptJob) -> Plan:
    job, intent, adjustment, draft = found.job, found.workload.intent, found.adjustment, found.draft
    key = _storing_key(intent, found.key_secret)
    in_queue = found.standing
    is_started = bool(adjustment.patch) or found.workload.placement.kueue_steers
    resumes = job.state.phase == SUSPENDED and is_started and not intent.live.suspended
    writes: list[Write] = [
        *(_requiring_data(intent) if resumes or draft else []),
        *(draft.prerequisites if draft else found.account),
        # Before the record changes, so that an interrupted run cannot forget them.
        *(Delete(resource, target) for resource, target in found.outdated),
        *([AwaitPods()] if adjustment.awaits_pods else []),
        *in_queue.releasing,
        *_anchor_patch(found),
        *in_queue.holding,
        *key,
        *map(Own, found.missing_companions),
    ]
    secret = gcs_secret(intent.namespace, intent.mounts)
    account = (write.manifest for write in found.account)
    restored = list(map(title, [*([secret] if secret and key else []), *account, *found.missing_companions]))
    return Plan(
        action=Action.PATCHED if writes or adjustment.writes else Action.NONE,
        owner=owner_of(intent),
        kind=job.kind,
        backend=job.backend,
        before=job,
        writes=[*writes, *adjustment.writes],
        rendered=draft.rendered if draft else None,
        restored=restored if writes else adjustment.restored,
        warnings=[*in_queue.warnings, *adjustment.warnings, *(draft.warnings if draft else ())],
        followed_claims=[] if job.state.finished else _claims_followed(job.anchor, intent),
    )


def plan_removal(job: Job, force: bool) -> Plan:
    if not (job.is_ours or job.was_handed_over or job.being_deleted or force):
        raise left_alone(job)
    return Plan.for_job(job, Action.NONE if job.being_deleted else Action.DELETED, _removing(job))


def metadata_patch(intent: Intent[Any], placement: Placement, job: Job) -> Object:
    """Sets the user's labels and annotations and removes those no longer given. Others' entries stay."""
    patch: Object = {}
    for part, wanted in (("labels", placement.anchor_labels(intent)), ("annotations", intent.live.annotations)):
        actual = job.anchor["metadata"].get(part) or {}
        recorded = getattr(job.record.live, part) if job.record else {}
        patch[part] = {key: None for key in recorded if key not in wanted and key in actual}
        patch[part].update({key: value for key, value in wanted.items() if actual.get(key) != value})
    if job.record is None or live_settings(job.record.live) != live_settings(intent.live) or any(patch.values()):
        patch["annotations"][LIVE_ANNOTATION] = dump_live(intent.live)
    return without_empty(patch)


def _anchor_patch(found: KeptJob) -> list[PatchAnchor]:
    job, intent, adjustment = found.job, found.workload.intent, found.adjustment
    metadata, spec = metadata_patch(intent, found.workload.placement, job), adjustment.patch.get("spec")
    notes = {**metadata.get("annotations", {}), **(dig(adjustment.patch, "metadata", "annotations") or {})}
    if found.draft:
        anchor = found.draft.rendered.anchor
        notes[INTENT_ANNOTATION] = anchor["metadata"]["annotations"][INTENT_ANNOTATION]
        spec = overwriting(job.anchor["spec"], anchor["spec"])
    metadata = without_empty({**metadata, "annotations": notes})
    if not (metadata or spec):
        return []
    # A size that the task does not give was read from the job, and a resize may have landed since.
    exact = adjustment.exact or bool(found.draft) or any(role.unsized for role in intent.roles.values())
    exact |= (
        QUEUE_LABEL in metadata.get("labels", {}) or QUEUEING_ANNOTATION in notes
    )  # Kueue may have admitted it since.
    patch = without_empty({"metadata": {**metadata, "uid": job.uid}, "spec": spec})
    return [PatchAnchor(patch, exact, tried=bool(found.draft))]


def _removing(job: Job) -> list[Write]:
    """A run is recorded before its job is deleted."""
    return [*([RecordRun()] if job.output and job.run_name else []), RemoveAnchor()]


def _requiring_data(intent: Intent[Any]) -> list[RequireData]:
    return [RequireData(intent.expected_data)] if intent.expected_data else []


def _claims_followed(anchor: Object, intent: Intent[Any]) -> list[str]:
    """Those for which the job's pods carry a label. Pods without it cannot be followed."""
    claims = sorted({mount.claim for mount in log_mounts(intent).data.values()})
    return [claim for claim in claims if user_label(claim) in json.dumps(anchor["spec"])]


def _storing_key(intent: Intent[Any], found: Object | None) -> list[Write]:
    """Stores `gcs_credentials.content`, leaving the Secret's other keys alone. A new key never retrains."""
    secret = gcs_secret(intent.namespace, intent.mounts)
    if secret is None:
        return []
    (key,) = secret["data"]
    with suppress(ValueError):
        if json.loads(base64.b64decode(dig(found, "data", key) or "")) == json.loads(intent.mounts.gcs_key or b""):
            return []
    if found and dig(found, "data", key) and not _was_written_by_us(found, key) and not intent.rerun_policy.force:
        raise KubetrainError(
            f"Secret {intent.namespace}/{found['metadata']['name']} holds another {key}, which this collection did not"
            " put there, and was left alone. Leave out gcs_credentials.content to use that key, name another Secret,"
            " or set force: true to overwrite it."
        )
    return [Patch(SECRET, secret["metadata"]["name"], {"data": secret["data"]}) if found else Create(secret)]


def _was_written_by_us(secret: Object, key: str) -> bool:
    """The API server keeps track of who last wrote each field."""
    ours = [entry for entry in secret["metadata"].get("managedFields", []) if entry.get("manager") == FIELD_MANAGER]
    return any(dig(entry, "fieldsV1", "f:data", f"f:{key}") is not None for entry in ours)
