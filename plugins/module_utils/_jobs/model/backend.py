# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a backend supplies: a workload as manifests, and an anchor as a state. It knows no framework."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..._core.task import Progress
from ..._kube.client import Client
from ..._kube.resources import Object, Resource, dig
from ..._programs.common.names import INDEX_ANNOTATION, JOB_LABEL, ROLE_LABEL
from .state import Size, State
from .workload import Network, Workload
from .writes import Write

if TYPE_CHECKING:
    from .job import Job

#: Fits the pod template of a role, or of a helper, to the namespace.
Fit = Callable[[str, Object], Object]


@dataclass(frozen=True)
class Rendered:
    anchor: Object
    #: Whether a pod of it runs as the supervisor's account.
    needs_account: bool = False
    #: What the job itself will create later, under its real names. Each is tried on the server first.
    later: Sequence[Object] = ()
    #: Whether the task may create those itself, so that they need not wait for the supervisor's start.
    starts_early: bool = False
    #: Companions that depend on more than the workload.
    owned: Sequence[Object] = ()
    #: A run that a controller will create from the anchor, whose schema does not check it.
    unchecked_run: Object | None = None


@dataclass(frozen=True)
class PodLabels:
    """The labels that a controller puts on the pods of any job, also of one that the collection did not make."""

    job: tuple[str, ...] = (JOB_LABEL,)
    role: tuple[str, ...] = ()
    index: tuple[str, ...] = ("apps.kubernetes.io/pod-index",)

    def place(self, pod: Object) -> tuple[str | None, int]:
        """The pod's role and index."""
        labels = pod["metadata"].get("labels") or {}
        role = next((labels[name] for name in (ROLE_LABEL, *self.role) if name in labels), None)
        index = next((labels[name] for name in self.index if name in labels), 0)
        return role, int(dig(pod, "metadata", "annotations", INDEX_ANNOTATION) or index or 0)


@dataclass(frozen=True)
class Reading:
    job: Job
    #: The other objects on which a change depends.
    related: Mapping[Resource, list[Object]] = field(default_factory=dict)


@dataclass(frozen=True)
class Adjustment:
    #: A merge patch for the anchor.
    patch: Object = field(default_factory=dict)
    #: Whether the patch holds only for the version of the anchor that was read.
    exact: bool = False
    #: Whether the anchor's spec is rendered anew and overwritten. Only a schedule's ever is.
    render_anew: bool = False
    #: Whether the pods that are being stopped must have gone before the patch.
    awaits_pods: bool = False
    #: They follow the patch.
    writes: Sequence[Write] = ()
    #: What to show in the diff if these writes are all that changes.
    restored: Sequence[str] = ()
    warnings: Sequence[str] = ()


class Adjuster(ABC):
    """Brings an unfinished job in line with its live settings."""

    def read(self, client: Client, workload: Workload, job: Job) -> Reading:
        return Reading(job)

    @abstractmethod
    def plan(self, workload: Workload, reading: Reading) -> Adjustment:
        """Pure. Raises for what cannot be changed."""

    @abstractmethod
    def halt(self, client: Client, job: Job) -> Adjustment:
        """What suspends the job, whatever its intent. Writes nothing."""

    def settle(self, client: Client, workload: Workload, job: Job, timeout: int | None, progress: Progress) -> Job:
        """Waits for what the plan has asked an operator to do, and raises if that fails."""
        return job


class Backend(ABC):
    #: As the `backend` option spells it.
    name: str
    #: That of its anchors.
    resource: Resource
    #: The APIs that a cluster must have been given for it to be usable.
    needs: tuple[Resource, ...] = ()
    adjuster: Adjuster
    pod_labels = PodLabels()
    #: Whether objects of its resource are jobs only if they carry a kind's label.
    shares_resource = False
    #: Whether a pod may be deleted the moment it ends, so that a wait must follow its log to keep it.
    loses_logs = False
    #: Whether Kueue's stock configuration manages its anchors.
    is_queued_by_default = False
    #: Whether anything can start its jobs on a schedule.
    is_schedulable = True

    @property
    def of_runs(self) -> Backend:
        """The backend that runs the pods. Only a schedule has another."""
        return self

    def is_of_its_kind(self, anchor: Object) -> bool:
        """For a resource that kinds share, where others' objects are listed too and have no label to tell by."""
        return True

    @abstractmethod
    def review(self, workload: Workload) -> Iterable[str]:
        """Raises for what it cannot honour, and warns of what it honours only in part."""

    @abstractmethod
    def render(self, workload: Workload, fit: Fit) -> Rendered:
        """Without a run name the anchor is a template: its pods learn their job's name when they start."""

    @abstractmethod
    def state(self, job: Job, pods: Sequence[Object]) -> State:
        """`pods` may be empty where only `finished` matters."""

    def sizes(self, job: Job) -> dict[str, Size]:
        return job.record.sizes if job.record else {}

    def network(self, workload: Workload) -> Network | None:
        """None where an operator connects the pods."""
        return None

    def as_installed(self, client: Client) -> Backend:
        """The backend in the dialect that this cluster speaks."""
        return self
