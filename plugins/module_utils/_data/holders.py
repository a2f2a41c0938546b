# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: who uses a claim: the pods that mount it, and the unfinished jobs whose pods will."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from .._core.errors import ApiError
from .._jobs.backends.jobset import JOB_SET
from .._jobs.kinds import KINDS
from .._jobs.model.job import Job
from .._jobs.model.state import FAILED
from .._jobs.observe.looking import observe
from .._jobs.observe.status import Observation
from .._kube.client import Client
from .._kube.resources import CRON_JOB, JOB, POD, Object, dig, without_empty
from .._programs.common.names import (
    JOB_LABEL,
    KIND_LABEL,
    ROLE_LABEL,
    ROLE_VARIABLE_PREFIX,
    RUN_VARIABLE,
    SERVER_LABEL,
    TENSORBOARD_ROLE,
)
from .._programs.common.objects import is_deleted, owner_uids

LOADER_LABEL = "kubetrain.io/loader"
_NAMED = 10


@dataclass(frozen=True)
class Holder:
    """A pod that mounts the claim."""

    pod: Object
    #: The folders of the claim that it sees; the empty string is all of it.
    folders: frozenset[str]

    @property
    def phase(self) -> str | None:
        phase: str | None = dig(self.pod, "status", "phase")
        return phase

    @property
    def is_live(self) -> bool:
        return self.phase not in ("Succeeded", "Failed")

    @property
    def loader_purpose(self) -> str | None:
        return self._labels.get(LOADER_LABEL)

    @property
    def is_loader(self) -> bool:
        return self.loader_purpose is not None

    @property
    def reads_data(self) -> bool:
        """TensorBoard outlives its job and reads only logs."""
        return self.is_live and not self.is_loader and self._labels.get(ROLE_LABEL) != TENSORBOARD_ROLE

    @property
    def _labels(self) -> dict[str, str]:
        return self.pod["metadata"].get("labels") or {}

    @property
    def name(self) -> str:
        return str(self.pod["metadata"]["name"])

    @property
    def job(self) -> str:
        return self._labels.get(JOB_LABEL, "")

    @property
    def server(self) -> str:
        return self._labels.get(SERVER_LABEL, "")

    def __str__(self) -> str:
        owner = f", job {self.job}" if self.job else f", model_server {self.server}" if self.server else ""
        return f"{self.name} ({self.phase}{owner})"


@dataclass(frozen=True)
class JobHolder:
    """A job or schedule whose pods mount the claim, whether or not it has any now."""

    job: Job
    folders: frozenset[str]
    pod_specs: Sequence[Object]
    #: It has stopped, and the next run of its task carries it on.
    is_interrupted: bool = False

    @property
    def is_finished(self) -> bool:
        return self.job.state.finished and not self.is_interrupted

    @property
    def name(self) -> str:
        return self.job.labels.get(JOB_LABEL, self.job.name)

    def owns(self, holder: Holder) -> bool:
        return self.job.uid in owner_uids(holder.pod)

    def __str__(self) -> str:
        state = "interrupted: run its task alone to resume it" if self.is_interrupted else self.job.state.phase
        return f"{self.job.name} ({state})"


@dataclass(frozen=True)
class Users:
    pods: Sequence[Holder] = ()
    jobs: Sequence[JobHolder] = ()
    #: The account may not list jobs, so one that has no pod is missed.
    partial: bool = field(default=False, compare=False)
    #: The jobs that have used it, and will not again.
    finished: Sequence[JobHolder] = field(default=(), compare=False)

    def __bool__(self) -> bool:
        return bool(self.pods or self.jobs)

    @property
    def folders(self) -> set[str]:
        return {folder for users in (self.pods, self.jobs) for user in users for folder in user.folders}

    def seeing(self, folders: set[str]) -> Users:
        return Users([p for p in self.pods if p.folders & folders], [j for j in self.jobs if j.folders & folders])

    def as_result(self) -> list[Object]:
        pods = [
            {"pod": holder.name, "job": holder.job, **without_empty({"server": holder.server})} for holder in self.pods
        ]
        return pods + [{"pod": "", "job": holder.name} for holder in self._jobs_without_pods]

    @property
    def _jobs_without_pods(self) -> list[JobHolder]:
        return [job for job in self.jobs if not any(map(job.owns, self.pods))]

    def __str__(self) -> str:
        return " and ".join(filter(None, (_listed("pod", self.pods), _listed("job", self._jobs_without_pods))))


def _listed(noun: str, items: Sequence[object]) -> str:
    more = f" and {len(items) - _NAMED} more" if len(items) > _NAMED else ""
    return f"{noun}{'s' * (len(items) > 1)} {', '.join(map(str, items[:_NAMED]))}{more}" if items else ""


def holders_of(client: Client, claim: Object, fields: str = "") -> list[Holder]:
    pods = client.list(POD, claim["metadata"]["namespace"], fields=fields).items
    return [Holder(pod, _folders([pod["spec"]], claim, _run_name(pod))) for pod in pods if _volumes(pod["spec"], claim)]


def users_of(client: Client, claim: Object, pods: Sequence[Holder]) -> Users:
    """These pods, and every unfinished job: suspended, queued and interrupted ones too."""
    jobs, partial = _holding_jobs(client, claim, scheduled=False)
    failed = [holder.job for holder in jobs if holder.job.record and holder.job.state.phase == FAILED]
    # Without a verdict, only its pods tell an interruption from a crash.
    seen = {job.uid: Observation(job) for job in failed} | observe(client, [job for job in failed if not job.verdict])
    resuming = {uid for uid, each in seen.items() if each.will_resume}
    jobs = [replace(holder, is_interrupted=holder.job.uid in resuming) for holder in jobs]
    finished = [holder for holder in jobs if holder.is_finished]
    return Users(pods, [holder for holder in jobs if not holder.is_finished], partial, finished)


def readers_of(client: Client, claim: Object) -> Users:
    """Those under whom no data may change."""
    unfinished = holders_of(client, claim, "status.phase!=Succeeded,status.phase!=Failed")
    return users_of(client, claim, [holder for holder in unfinished if holder.reads_data])


def schedules_of(client: Client, claim: Object) -> list[str]:
    """A schedule never finishes, and is meant to meet new data, so only its runs count as users."""
    return [holder.job.name for holder in scheduled_users(client, claim).jobs]


def scheduled_users(client: Client, claim: Object) -> Users:
    schedules, partial = _holding_jobs(client, claim, scheduled=True)
    return Users((), schedules, partial)


def _holding_jobs(client: Client, claim: Object, scheduled: bool) -> tuple[list[JobHolder], bool]:
    """Whoever made them. Also tells whether Kubernetes's own Jobs or CronJobs were out of reach."""
    kinds = [kind for kind in KINDS.values() if bool(kind.runs) == scheduled]
    backends = {backend.resource: (kind, backend) for kind in kinds for backend in kind.backends}
    found, partial = [], False
    for resource, (kind, backend) in backends.items():
        try:
            anchors = client.list(resource, claim["metadata"]["namespace"]).items
        except ApiError as error:
            if error.status not in (403, 404):  # An operator may be absent, or out of this user's reach.
                raise
            partial = partial or resource in (JOB, CRON_JOB)
            continue
        for anchor in anchors:
            specs = [spec for spec in _pod_specs(anchor.get("spec")) if _volumes(spec, claim)]
            is_probe = LOADER_LABEL in (anchor["metadata"].get("labels") or {})
            if specs and not (is_deleted(anchor) or _is_role(anchor) or is_probe):
                job = _as_its_kind(Job(kind, backend, anchor))
                found.append(JobHolder(job, _folders(specs, claim, job.run_name), specs))
    return found, partial


def _as_its_kind(job: Job) -> Job:
    """Kinds share resources, and each judges its pods in its own way."""
    kind = KINDS.get(job.labels.get(KIND_LABEL, ""), job.kind)
    backend = next((backend for backend in kind.backends if backend.resource == job.backend.resource), None)
    return Job(kind, backend, job.anchor) if backend else job


def _is_role(anchor: Object) -> bool:
    """A supervisor or a JobSet speaks for its roles, whose Jobs may stay suspended for ever after its verdict."""
    return any(owner["kind"] in (JOB.kind, JOB_SET.kind) for owner in anchor["metadata"].get("ownerReferences") or [])


def _pod_specs(value: Any) -> Iterator[Object]:
    """Every pod spec at any depth, also those that a supervisor carries as JSON in its variables."""
    if isinstance(value, dict) and isinstance(value.get("containers"), list):
        yield value
        for variable in (item for container in value["containers"] for item in container.get("env") or []):
            if variable.get("name", "").startswith(ROLE_VARIABLE_PREFIX):
                with suppress(ValueError):
                    yield from _pod_specs(json.loads(variable.get("value", "").replace("$$", "$")))
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _pod_specs(item)


def _volumes(spec: Object, claim: Object) -> set[str]:
    name = claim["metadata"]["name"]
    return {v["name"] for v in spec.get("volumes") or [] if dig(v, "persistentVolumeClaim", "claimName") == name}


def _folders(specs: Sequence[Object], claim: Object, run_name: str | None) -> frozenset[str]:
    return frozenset(
        _folder(mount, run_name)
        for spec in specs
        for container in (*(spec.get("initContainers") or []), *spec["containers"])
        for mount in container.get("volumeMounts") or []
        if mount["name"] in _volumes(spec, claim)
    )


def _folder(mount: Object, run_name: str | None) -> str:
    """Of a path with variables, the part that is known. A scheduled run's folder is named after its job."""
    expression = (mount.get("subPathExpr") or "").replace(f"$({RUN_VARIABLE})", run_name or "$(")
    known = takewhile(lambda part: "$(" not in part, expression.split("/"))
    parts = mount["subPath"].split("/") if mount.get("subPath") else known
    return "/".join(part for part in parts if part not in ("", "."))


def _run_name(pod: Object) -> str | None:
    """That of a scheduled run's pod, which reads it from one of its labels."""
    variables = (item for item in pod["spec"]["containers"][0].get("env") or [] if item["name"] == RUN_VARIABLE)
    field = dig(next(variables, None), "valueFrom", "fieldRef", "fieldPath") or ""
    name: str | None = dig(pod, "metadata", "labels", field.removeprefix("metadata.labels['").removesuffix("']"))
    return name
