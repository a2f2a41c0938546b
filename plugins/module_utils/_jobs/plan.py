# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Decides what to do, from the intent and what exists. Pure: check mode shows this same plan."""

from __future__ import annotations

from dataclasses import dataclass

from .._errors import InputError, KubetrainError
from .._kube.resources import Object, without_empty
from .._task import Params
from .backend import FAILED, Job
from .intent import Intent, Live
from .names import LIVE_ANNOTATION
from .record import changes, dump_live, require_known_format, sealed

CREATE, KEEP, REPLACE = "create", "keep", "replace"


@dataclass(frozen=True)
class Consent:
    """When the user allows a job to be thrown away and made again."""

    replace: str = "finished"
    rerun: str = "never"
    force: bool = False

    @classmethod
    def from_params(cls, params: Params) -> Consent:
        return cls(params["replace"], params["rerun"], params["force"])


def decide(intent: Intent, job: Job | None, consent: Consent) -> str:
    """CREATE, REPLACE or KEEP, which still converges the live settings.

    Raises where the only way forward would destroy something without consent.
    """
    if intent.live.suspended and not intent.is_scheduled and (job.is_queued(intent) if job else intent.queue):
        raise InputError(f"state: {intent.name} has a Kueue queue, and Kueue would resume it. Stop its workload there.")
    if job is None or job.being_deleted:
        return CREATE
    require_known_format(job.anchor)
    if job.record is None or not job.is_ours:
        require_consent_for_stranger(job, consent.force and consent.replace != "never")
        return REPLACE
    if intent.is_scheduled:  # It is edited in place.
        return KEEP
    differences, state = changes(job.record.identity, intent.identity), job.state
    if not differences:
        again = consent.rerun == "always" or (consent.rerun == "failed" and state.phase == FAILED)
        return REPLACE if again and state.finished else KEEP
    if consent.replace == "always" or (consent.replace == "finished" and state.finished):
        return REPLACE
    if state.finished:
        situation, remedy = "has finished", "replace is never. Set replace: finished to train again, or use a new name"
    else:
        situation = "has not finished"
        remedy = "was left alone. Let it finish, use a new name, or set replace: always to stop it and start again"
    listed = "; ".join(map(str, differences[:12])) + ("; and more" if len(differences) > 12 else "")
    raise KubetrainError(
        f"{job} {situation}, differs in {listed}, and {remedy}.", differences=[change.field for change in differences]
    )


def require_consent_for_stranger(job: Job, consented: bool) -> None:
    if not job.is_ours and not consented:
        maker = f"by {job.record.kind}" if job.record else "outside this collection"
        raise KubetrainError(
            f"{job.backend.resource.kind} {job.namespace}/{job.name} was made {maker} and was left alone."
            " Use another name, or set force: true to replace or delete it."
        )


def metadata_patch(intent: Intent, job: Job) -> Object:
    """Sets the user's labels and annotations and removes those no longer given. Others' entries stay."""
    patch: Object = {}
    for part in ("labels", "annotations"):
        wanted, actual = getattr(intent.live, part), job.anchor["metadata"].get(part) or {}
        recorded = getattr(job.record.live, part) if job.record else {}
        patch[part] = {key: None for key in recorded if key not in wanted}
        patch[part].update({key: value for key, value in wanted.items() if actual.get(key) != value})
    if job.record is None or _settings(job.record.live) != _settings(intent.live) or any(patch.values()):
        patch["annotations"][LIVE_ANNOTATION] = dump_live(intent.live)
    return without_empty(patch)


def overwriting(actual: Object, wanted: Object) -> Object:
    """The merge patch that leaves exactly `wanted`."""
    patch: Object = {**dict.fromkeys(actual), **wanted}
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(actual.get(key), dict):
            patch[key] = overwriting(actual[key], value)
    return patch


def shown(identity: Object, live: Live) -> Object:
    """A job as `--diff` prints it: in the words of the module's options."""
    roles = {role: dict(settings) for role, settings in identity["roles"].items()}
    for role, replicas in live.replicas.items():
        roles.setdefault(role, {})["replicas"] = replicas
    settings = {
        **{key: value for key, value in identity.items() if key != "roles"},
        **roles,
        "state": "suspended" if live.suspended else "present",
        "labels": live.labels,
        "annotations": live.annotations,
        "tensorboard": live.tensorboard,
    }
    return dict(sealed(without_empty(settings)))


def _settings(live: Live) -> Object:
    return dict(sealed({"suspended": live.suspended, "replicas": live.replicas, "tensorboard": live.tensorboard}))
