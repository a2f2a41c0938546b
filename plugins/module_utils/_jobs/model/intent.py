# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the user wants, validated and normalised, the same for every backend."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from ..._core.errors import InputError
from ..._core.records import as_record
from ..._kube.resources import Object, without_empty
from ..._pods.blueprint import Helpers, PodBlueprint
from ..._pods.builder import build_pod
from ..._pods.claim_mounts import ClaimMount, ExpectedData
from ..._pods.mounts import Mounts
from ..._pods.settings import PodSettings
from ..._pods.volumes import claim_mounts_of
from ..._programs.common.names import JOB_LABEL, KIND_LABEL, QUEUE_LABEL
from .output import Output

MAX_REPLICAS = 2000

#: A dataclass of a framework's own options.
Own = TypeVar("Own")


@dataclass(frozen=True)
class Limits:
    """The sizes that a role may be given."""

    minimum: int
    maximum: int

    def require(self, size: int, option: str, subject: str) -> None:
        if not self.minimum <= size <= self.maximum:
            broken = f"below min_{option}" if size < self.minimum else f"above max_{option}"
            raise InputError(
                f"{option}: {size} is {broken} of {subject}. Choose a size from {self.minimum} to {self.maximum}."
            )


@dataclass(frozen=True)
class Role:
    pod: PodSettings
    replicas: int = 1
    #: Whether `replicas` is a live setting.
    resizable: bool = False
    limits: Limits | None = None
    #: The task gives no size, so a job that exists keeps its own.
    unsized: bool = False
    #: The task asks in so many words that a pod which ends stays down, although that is the default.
    stays_down: bool = False


@dataclass(frozen=True)
class RunPolicy:
    """The fields' names are stored in clusters: never rename one."""

    run_key: str = ""
    clean_pod_policy: str = "Running"
    backoff_limit: int | None = None
    active_deadline_seconds: int | None = None
    ttl_seconds_after_finished: int | None = None


@dataclass(frozen=True)
class Timing:
    """When a schedule starts its runs. The fields' names are stored in clusters: never rename one."""

    schedule: str
    concurrency_policy: str
    history_limit: int
    time_zone: str | None = None
    end_time: str | None = None
    starting_deadline_seconds: int | None = None


@dataclass(frozen=True)
class TensorBoard:
    log_dir: str
    image: str | None = None


@dataclass(frozen=True)
class Live:
    """Settings that change in place and never cause training."""

    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    suspended: bool = False
    #: The sizes of the roles that may be resized while they run.
    replicas: dict[str, int] = field(default_factory=dict)
    tensorboard: TensorBoard | None = None
    #: None where the task does not say.
    on_interruption: str | None = None
    #: These two reach only a job that is made afterwards.
    node_loss_timeout: int | None = None
    grace_period: int | None = None
    #: As options. They are among the labels too.
    queue: str | None = None
    queue_priority: str | None = None

    def resumes(self, backoff_limit: int | None) -> bool:
        return self.on_interruption == "resume" if self.on_interruption else backoff_limit != 0


@dataclass(frozen=True)
class RerunPolicy:
    """When the user allows a job to be thrown away and made again."""

    replace: str = "finished"
    rerun: str = "never"
    force: bool = False


@dataclass(frozen=True)
class Intent(Generic[Own]):
    kind: str
    name: str
    namespace: str
    #: The name of each pod's main container.
    container: str
    roles: dict[str, Role]
    own: Own
    mounts: Mounts
    policy: RunPolicy
    live: Live
    helpers: Helpers
    rerun_policy: RerunPolicy
    output: Output | None = None
    #: None but for a schedule.
    timing: Timing | None = None
    #: The kind that ran this job before, if the task says so.
    formerly: str | None = None
    expected_data: tuple[ExpectedData, ...] = ()

    @property
    def identity(self) -> Object:
        """Everything that is laid down when the job is made. Its recipe is the part that trains it again."""
        roles = {
            name: {**({} if role.resizable else {"replicas": role.replicas}), **as_record(role.pod)}
            for name, role in self.roles.items()
        }
        # Unlike a job, a schedule goes on making helper pods, so their options must reach it.
        scheduled = {**as_record(self.timing), "helpers": as_record(self.helpers)} if self.timing else {}
        settings = {**as_record(self.policy), **(as_record(self.own) or {}), **scheduled, **as_record(self.mounts)}
        return {**without_empty({**settings, "output": as_record(self.output)}), "roles": roles}

    @property
    def own_labels(self) -> dict[str, str]:
        return {JOB_LABEL: self.name, KIND_LABEL: self.kind}

    @property
    def queue(self) -> str | None:
        """That which the task names."""
        return self.live.labels.get(QUEUE_LABEL)

    @property
    def resumes(self) -> bool:
        return self.live.resumes(self.policy.backoff_limit)

    @property
    def pod_count(self) -> int:
        return sum(map(self.size, self.roles))

    def all_mounts(self, run_name: str | None) -> Mounts:
        """With the run's folder and the claims of every role. The job's own win."""
        of_roles = {path: mount for role in self.roles.values() for path, mount in role.pod.data.items()}
        output = {self.output.path: self.output.mount(run_name)} if self.output else {}
        return replace(self.mounts, data={**of_roles, **self.mounts.data, **output})

    @property
    def pods(self) -> list[Object]:
        """Each role's template, as far as the task gives it. They mount the folder of no particular run."""
        output = self.output.layer(self.name, None) if self.output else None
        return [build_pod(self.blueprint(role).adding(layer=output)) for role in self.roles]

    @property
    def claim_mounts(self) -> list[ClaimMount]:
        return list(dict.fromkeys(mount for pod in self.pods for mount in claim_mounts_of(pod)))

    def size(self, role: str) -> int:
        return self.live.replicas.get(role, self.roles[role].replicas)

    def blueprint(self, role: str) -> PodBlueprint:
        return PodBlueprint(
            job=self.name,
            role=role,
            container=self.container,
            settings=self.roles[role].pod,
            mounts=self.mounts.with_claims(self.roles[role].pod.data),
            helpers=self.helpers,
            own_labels=self.own_labels,
            labels=self.live.labels,
            annotations=self.live.annotations,
            grace_period=self.live.grace_period,
            node_loss_timeout=self.live.node_loss_timeout,
        )

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"
