# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A kind of job, and one job of it as the cluster holds it."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..._core.task import Params
from ..._kube.resources import Object, dig
from ..._programs.common.ledger import Ledger
from ..._programs.common.names import (
    CRON_LABEL,
    FORMER_KIND_LABEL,
    JOB_LABEL,
    PARKING_QUEUE,
    QUEUE_LABEL,
    ROLE_LABEL,
    RUN_ANNOTATION,
    RUNNER_LABEL,
    SUPERVISOR_ROLE,
)
from ..._programs.common.objects import is_deleted, main_name
from ..._programs.common.pod_group import PodGroup, Queueing, is_waiting
from ..._programs.common.verdict import Verdict
from .backend import Backend
from .framework import AnyFramework
from .inputs import Inputs
from .intent import Intent
from .output import Output
from .placement import Placement
from .record import Record, labels_of, read_record
from .state import PENDING, QUEUED, RUNNING, SUSPENDED, Size, State
from .workload import Workload

#: From the documents of a definition and the task's options, to the options of both and warnings.
Importer = Callable[[list[Any], Params], tuple[Params, list[str]]]


@dataclass(frozen=True)
class JobKind:
    #: That of its module.
    name: str
    framework: AnyFramework
    #: In the order in which `auto` tries them.
    backends: tuple[Backend, ...]
    importer: Importer | None = None
    #: For a schedule, which has no outcome of its own: the kind of its runs.
    runs: JobKind | None = None
    #: The kind whose jobs of one pod it takes over, if a task says `formerly`.
    predecessor: JobKind | None = None
    #: Whether it takes the options of a queue.
    queues: bool = True

    def backend(self, name: str) -> Backend:
        return next(backend for backend in self.backends if backend.name == name)

    def connected(self, intent: Intent[Any], backend: Backend, placement: Placement) -> Workload:
        """The framework's pods, with the folder of their run, and able to find each other on this backend."""
        workload = self.framework.workload(intent)
        folder = intent.output.layer(intent.name, placement.run_name) if intent.output else None
        groups = [replace(group, pod=group.pod.adding(layer=folder)) for group in workload.groups]
        workload = replace(workload, groups=groups, placement=placement)
        network = backend.network(workload)
        workload = self.framework.connect(workload, network)
        return replace(workload, companions=[*workload.companions, *(network.services if network else ())])


@dataclass(frozen=True)
class Job:
    kind: JobKind
    backend: Backend
    anchor: Object
    #: The task that found it says `formerly`, and it is inherited.
    is_taken_over: bool = False

    @property
    def name(self) -> str:
        return str(self.anchor["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.anchor["metadata"]["namespace"])

    @property
    def uid(self) -> str:
        return str(self.anchor["metadata"]["uid"])

    @cached_property
    def labels(self) -> dict[str, str]:
        return labels_of(self.anchor)

    @property
    def run_name(self) -> str | None:
        """What the pods get as KUBETRAIN_RUN_NAME. A scheduled run's own name is unique already."""
        return self.name if CRON_LABEL in self.labels else dig(self.anchor, "metadata", "annotations", RUN_ANNOTATION)

    @property
    def output(self) -> Output | None:
        return self.record.output if self.record else None

    @property
    def queue(self) -> str | None:
        """Whether the task or the namespace gave it."""
        return self.labels.get(QUEUE_LABEL)

    @property
    def anchor_queue(self) -> str | None:
        """The queue that holds the anchor itself. A supervisor is in one only where Kueue takes every Job."""
        queue: str | None = dig(self.anchor, "metadata", "labels", QUEUE_LABEL)
        return queue

    @cached_property
    def queueing(self) -> Queueing | None:
        return Queueing.of(self.anchor)

    @property
    def group(self) -> PodGroup | None:
        """That of its pods, while its supervisor is meant to run."""
        return self.ledger.group if self.ledger and not dig(self.anchor, "spec", "suspend") else None

    @property
    def being_deleted(self) -> bool:
        return is_deleted(self.anchor)

    @cached_property
    def record(self) -> Record | None:
        return read_record(self.anchor)

    @cached_property
    def verdict(self) -> Verdict | None:
        return Verdict.of(self.anchor)

    @cached_property
    def ledger(self) -> Ledger | None:
        return Ledger.of(self.anchor)

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.of(self.anchor)

    @property
    def is_supervised(self) -> bool:
        return bool(dig(self.anchor, "spec", "template", "metadata", "labels", ROLE_LABEL) == SUPERVISOR_ROLE)

    @cached_property
    def has_runner(self) -> bool:
        """False if any of its pod templates says so. Each backend has them at another depth."""
        return f'"{RUNNER_LABEL}": "false"' not in json.dumps(self.anchor["spec"])

    @property
    def is_ours(self) -> bool:
        """Whether the task may keep, replace or delete it."""
        return self.is_taken_over or (self.record is not None and self.record.kind == self.kind.name)

    @property
    def is_inherited(self) -> bool:
        """Whether it is one that a task may take over with `formerly`."""
        former = self.kind.predecessor
        made_by_former = self.record is not None and former is not None and self.record.kind == former.name
        return made_by_former and [size.replicas for size in self.sizes.values()] == [1]

    @property
    def was_handed_over(self) -> bool:
        """Whether another module has taken this kind's place. Playbooks from before that still delete it with this."""
        return self.record is not None and self.labels.get(FORMER_KIND_LABEL) == self.kind.name

    @cached_property
    def state(self) -> State:
        return self.state_with(())

    def state_with(self, pods: Sequence[Object]) -> State:
        state = self.backend.state(self, pods)
        if verdict := self.verdict:  # Whatever its controller makes of it.
            settled = state.settled and (state.finished or not self.is_supervised)
            return State(
                verdict.phase,
                verdict.reason,
                verdict.message,
                state.start_time,
                verdict.time,
                settled,
                decides=state.decides,
            )
        is_held = self.kind.runs or self.anchor_queue == PARKING_QUEUE or (self.record and self.record.live.suspended)
        is_gated = self.group and not state.finished and is_waiting(self.group, pods)
        if (is_gated or (state.phase == SUSPENDED and self.anchor_queue)) and not is_held:
            message = f"it is queued in {self.queue} until Kueue admits it."
            return replace(state, phase=PENDING, reason=QUEUED, message=message)
        return state

    @property
    def is_over(self) -> bool:
        """Whether it has finished and its controller knows. A sidecar may keep that from one that is not ours."""
        return self.state.finished and (self.is_supervised or self.backend.state(self, ()).finished)

    def phase_by(self, pods: Sequence[Object]) -> str:
        """For a controller that does not say when a job runs."""
        begun = (pod for pod in pods if pod["status"].get("phase") != PENDING)
        return RUNNING if any(self.place(pod)[0] == self.deciding_role for pod in begun) else PENDING

    @cached_property
    def sizes(self) -> dict[str, Size]:
        return self.backend.sizes(self)

    @property
    def pod_count(self) -> int:
        return sum(size.replicas for size in self.sizes.values())

    @property
    def gpus(self) -> int:
        return sum(size.replicas * size.gpus for size in self.sizes.values())

    @property
    def deciding_role(self) -> str:
        """The role whose first pod supplies `outputs`."""
        return self.kind.framework.deciding_role(self.sizes)

    @property
    def pod_labels(self) -> dict[str, str]:
        """Labels, any one of which finds its pods."""
        if JOB_LABEL in self.labels:
            return {JOB_LABEL: self.labels[JOB_LABEL]}
        return dict.fromkeys(self.backend.pod_labels.job, self.name)

    def place(self, pod: Object) -> tuple[str | None, int]:
        """The pod's role and index."""
        return self.backend.pod_labels.place(pod)

    def main_container(self, pod: Object) -> str:
        """Webhooks and other people's jobs may put a sidecar first."""
        known = [kind.framework.container for kind in (self.kind, self.kind.predecessor) if kind]
        names = [container["name"] for container in pod["spec"]["containers"]]
        return str(next((name for name in names if name in known), main_name(pod)))

    def suspension(self, workload: Workload, fields: Object | None) -> Object:
        """The patch for the part of the anchor that holds `suspend`; empty when it needs none."""
        wanted = workload.intent.live.suspended
        return {} if workload.placement.kueue_steers or wanted == bool(dig(fields, "suspend")) else {"suspend": wanted}

    def __str__(self) -> str:
        return f"{self.kind.name} {self.namespace}/{self.name}"
