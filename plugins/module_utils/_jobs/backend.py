# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a job kind must supply for each of its backends. Planning, applying and waiting are the same for all."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from .._kube.client import Client
from .._kube.diagnosis import Finding
from .._kube.resources import Object, Resource, dig
from .intent import Intent
from .names import CRON_LABEL, INDEX_ANNOTATION, JOB_LABEL, QUEUE_LABEL, ROLE_LABEL, RUN_ANNOTATION
from .record import Record, read_record

Warn = Callable[[str], None]

PENDING, RUNNING, SUSPENDED, SUCCEEDED, FAILED = "Pending", "Running", "Suspended", "Succeeded", "Failed"


@dataclass(frozen=True)
class State:
    """What the anchor itself says of its job."""

    phase: str
    reason: str = ""
    message: str = ""
    start_time: str | None = None
    completion_time: str | None = None
    #: False while a job that has its outcome is still stopping pods.
    settled: bool = True

    @property
    def finished(self) -> bool:
        return self.phase in (SUCCEEDED, FAILED)


@dataclass(frozen=True)
class Draft:
    """A job that is ready to be created."""

    anchor: Object
    #: Objects that jobs share, made before the anchor if they are missing.
    prerequisites: list[Object] = field(default_factory=list)
    #: The objects that the job will make later, under their real names; each is tried on the server first.
    workloads: list[Object] = field(default_factory=list)


class Backend(ABC):
    kind: str
    name: str
    resource: Resource
    #: Whether a pod may be deleted the moment it ends, so that a wait must follow its log to keep it.
    loses_logs = False
    #: False for a schedule, which has no outcome to wait for.
    finishes = True
    #: Other operators' APIs that this one relies on.
    also_needs: tuple[Resource, ...] = ()

    @abstractmethod
    def draft(self, client: Client, intent: Intent, run_name: str, warn: Warn) -> Draft:
        """Learns what it must from the cluster, writing nothing, and renders the job. Refuses what it cannot honour."""

    @abstractmethod
    def state(self, anchor: Object, pods: list[Object]) -> State:
        """`pods` may be empty where only `finished` matters."""

    @abstractmethod
    def deciding_role(self, job: Job) -> str:
        """The role whose first pod decides the outcome and supplies `outputs`."""

    @abstractmethod
    def live_patch(self, client: Client, intent: Intent, job: Job) -> Object:
        """What the unfinished anchor's `spec` needs to match the live settings; empty when nothing."""

    def is_outdated(self, intent: Intent, job: Job) -> bool:
        """Whether the anchor must be drafted anew and overwritten in place. Only a schedule's ever is."""
        return False

    def converge_workloads(self, client: Client, intent: Intent, job: Job, check_mode: bool) -> bool:
        """Brings objects other than the anchor in line with the live settings. Returns whether any had to change."""
        return False

    def await_changes(
        self, client: Client, intent: Intent, job: Job, timeout: int | None, progress: Callable[[str], None]
    ) -> Job:
        """Waits for what `converge_workloads` has asked an operator to do, and raises if that fails."""
        return job

    def is_at_size(self, job: Job, pods: list[Object]) -> bool:
        """Whether a resize is complete, where that takes more than enough pods having started."""
        return True

    def refine(self, job: Job, pod: Object, finding: Finding | None) -> Finding | None:
        """What is wrong with a pod, where the kind knows better than the general diagnosis."""
        return finding

    def companions(self, intent: Intent) -> list[Object]:
        """The backend's own objects that an unfinished job needs. They need a name; owner and labels are added."""
        return []

    def role_sizes(self, job: Job) -> dict[str, Object]:
        """Each role's `replicas` and `gpus` for one pod."""
        roles, sizes = (job.record.identity["roles"], job.record.live.replicas) if job.record else ({}, {})
        return {
            role: {"replicas": sizes.get(role, settings.get("replicas", 1)), "gpus": _recorded_gpus(settings)}
            for role, settings in roles.items()
        }

    def pod_labels(self, job: Job) -> dict[str, str]:
        """Labels, any one of which finds the job's pods."""
        return {JOB_LABEL: job.labels.get(JOB_LABEL, job.name)}

    def pod_place(self, pod: Object) -> tuple[str | None, int]:
        """The pod's role and index."""
        labels = pod["metadata"].get("labels") or {}
        index = dig(pod, "metadata", "annotations", INDEX_ANNOTATION) or labels.get("apps.kubernetes.io/pod-index")
        return labels.get(ROLE_LABEL), int(index or 0)

    def describe(self, job: Job) -> Object:
        """Fields that this kind adds to the result."""
        return {}

    def describe_runs(self, client: Client, job: Job, log_lines: int) -> Object:
        """Fields that a schedule adds to the result by reading its runs."""
        return {}

    def listing_labels(self) -> str:
        """The selector that tells this backend's anchors from other objects of their resource."""
        return ""


@dataclass(frozen=True)
class Job:
    """An anchor as the cluster holds it."""

    backend: Backend
    anchor: Object

    @property
    def name(self) -> str:
        return str(self.anchor["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.anchor["metadata"]["namespace"])

    @property
    def uid(self) -> str:
        return str(self.anchor["metadata"]["uid"])

    @property
    def labels(self) -> dict[str, str]:
        return self.anchor["metadata"].get("labels") or {}

    @property
    def run_name(self) -> str | None:
        """What the pods get as KUBETRAIN_RUN_NAME. A scheduled run's own name is unique already."""
        return self.name if CRON_LABEL in self.labels else dig(self.anchor, "metadata", "annotations", RUN_ANNOTATION)

    @property
    def being_deleted(self) -> bool:
        return "deletionTimestamp" in self.anchor["metadata"]

    def is_queued(self, intent: Intent) -> bool:
        """Kueue, not the user, suspends and resumes a job that has a queue, whether the task or a webhook gave it."""
        given_earlier = self.record is not None and QUEUE_LABEL in self.record.live.labels
        return bool(intent.queue) or (QUEUE_LABEL in self.labels and not given_earlier)

    @cached_property
    def record(self) -> Record | None:
        return read_record(self.anchor)

    @property
    def is_ours(self) -> bool:
        return self.record is not None and self.record.kind == self.backend.kind

    @cached_property
    def state(self) -> State:
        return self.backend.state(self.anchor, [])

    def __str__(self) -> str:
        return f"{self.backend.kind} {self.namespace}/{self.name}"


@dataclass(frozen=True)
class JobKind:
    native: Backend
    operator: Backend

    @property
    def name(self) -> str:
        return self.native.kind


def suspended_state(anchor: Object) -> State:
    queue = dig(anchor, "metadata", "labels", QUEUE_LABEL)
    if queue:
        return State(PENDING, "Queued", f"it is queued in {queue} until Kueue admits it.")
    return State(SUSPENDED, "Suspended", "it is suspended. Set state: present to resume it.")


def template_gpus(template: Object | None) -> int:
    limits = [dig(container, "resources", "limits") or {} for container in dig(template, "spec", "containers") or []]
    amounts = [str(amount) for each in limits for name, amount in each.items() if "gpu" in name]
    return sum(int(amount) for amount in amounts if amount.isdigit())


def _recorded_gpus(settings: Object) -> int:
    return template_gpus(settings.get("pod_template")) or settings.get("gpus", template_gpus(settings.get("template")))
