# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the supervisor is told, what it sees, and what it decides."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from ..common.evictions import disk_limits
from ..common.ledger import Ledger
from ..common.masking import SHORTEST_SECRET
from ..common.names import (
    GROUP_LABEL,
    KEEPER_ROLE,
    LIVE_ANNOTATION,
    PLAN_VARIABLE,
    PRIORITY_LABEL,
    ROLE_LABEL,
    ROLE_VARIABLE_PREFIX,
    SECRET_VARIABLE_PREFIX,
)
from ..common.objects import Object, attempt_of, index_of
from ..common.pod_group import Queueing
from ..common.sources import images_of
from ..common.verdict import Outcome, Verdict, summary
from ..judge.model import RolePolicy

EXIT_FAILED = 42
EXIT_INTERRUPTED = 143


@dataclass(frozen=True)
class Assignment:
    #: The anchor's name and UID.
    name: str
    uid: str
    #: Each role's Job or StatefulSet.
    roles: dict[str, Object]
    rules: dict[str, RolePolicy]
    #: The roles that decide success. Each needs its `first` pod, or `all`, to succeed.
    deciders: dict[str, str]
    #: Whether an interruption is resumed where the live settings do not say.
    resumes: bool = True
    #: The clean pod policy.
    clean: str = "Running"
    #: How long the pods stay once the verdict is stored.
    ttl: int | None = None
    #: Secrets that the pods may print.
    mask: list[str] = field(default_factory=list)
    #: How many more they have, from Secrets that did not exist when this supervisor started.
    unknown_secrets: int = 0
    #: The ConfigMap in which to keep the roles' sizes, for pods that start late.
    config_map: str | None = None

    @classmethod
    def from_environment(cls, variables: Mapping[str, str]) -> Assignment:
        roles = {
            name.removeprefix(ROLE_VARIABLE_PREFIX).lower(): json.loads(value)
            for name, value in variables.items()
            if name.startswith(ROLE_VARIABLE_PREFIX)
        }
        plan = json.loads(variables[PLAN_VARIABLE])
        plan["rules"] = {role: RolePolicy(**rules) for role, rules in plan["rules"].items()}
        held = [value.strip() for name, value in variables.items() if name.startswith(SECRET_VARIABLE_PREFIX)]
        plan["mask"] += [value for value in held if len(value) >= SHORTEST_SECRET]
        plan["unknown_secrets"] = plan.pop("secret_variables", 0) - len(held)
        return cls(variables["KUBETRAIN_JOB_NAME"], variables["KUBETRAIN_JOB_UID"], roles, **plan)


@dataclass(frozen=True)
class Snapshot:
    """The job as the cluster holds it."""

    anchor: Object
    now: str
    #: Each role's Job or StatefulSet, and the Jobs of pods that were restarted alone.
    workloads: list[Object] = field(default_factory=list)
    #: Those that train.
    pods: list[Object] = field(default_factory=list)
    #: The supervisors', TensorBoard's and the keeper's.
    helpers: list[Object] = field(default_factory=list)
    #: Pods as a watch first saw them finish, or be deleted while they ran. They may be gone by now.
    noticed: list[Object] = field(default_factory=list)
    config_map: Object = field(default_factory=dict)
    keeper_jobs: list[Object] = field(default_factory=list)
    #: By UID, the pod group of each pod that a watch has seen exit 0.
    succeeded: dict[str, str] = field(default_factory=dict)

    @property
    def notes(self) -> dict[str, str]:
        return dict(self.anchor["metadata"].get("annotations", {}))

    @cached_property
    def ledger(self) -> Ledger:
        """An attempt whose Jobs a task has made began before any supervisor looked."""
        ledger = Ledger.of(self.anchor) or Ledger()
        made = (
            each["metadata"].get("creationTimestamp") for each in self.workloads if attempt_of(each) >= ledger.floor
        )
        begun = None if ledger.staffed else min(filter(None, made), default=None)
        return replace(ledger, start_time=ledger.start_time or begun)

    @cached_property
    def verdict(self) -> Verdict | None:
        return Verdict.of(self.anchor)

    @cached_property
    def live(self) -> Object:
        return dict(json.loads(self.notes.get(LIVE_ANNOTATION, "{}")))

    @cached_property
    def queueing(self) -> Queueing | None:
        return Queueing.of(self.anchor)

    @property
    def keepers(self) -> list[Object]:
        return [pod for pod in self.helpers if role_of(pod) == KEEPER_ROLE]

    @property
    def is_suspended(self) -> bool:
        return bool(self.anchor["spec"].get("suspend"))

    @cached_property
    def fresh_pods(self) -> list[Object]:
        return [pod for pod in self.pods if not self.is_stale(pod)]

    def size(self, job: Assignment, role: str) -> int:
        return int(self.live.get("replicas", {}).get(role, size_of(job.roles[role])))

    def is_stale(self, obj: Object) -> bool:
        """Whether a pod or a workload is left from an attempt that has been given up."""
        return attempt_of(obj) < self.ledger.seat_floors.get(f"{role_of(obj)}-{index_of(obj)}", self.ledger.floor)


class Call(NamedTuple):
    method: str
    kind: str
    #: Empty for an object that is to be created.
    name: str
    body: Object


@dataclass(frozen=True)
class Decision:
    #: Made in this order, up to the first that fails.
    calls: list[Call] = field(default_factory=list)
    #: To record after them, in one write that holds only for the version of the anchor that was read.
    ledger: Ledger | None = None
    outcome: Outcome | None = None
    #: Made last. The job goes on whether or not they succeed.
    nudges: list[Call] = field(default_factory=list)
    #: Whether it waits for time to pass, which no watch reports.
    is_waiting: bool = False
    #: Whether a pod that the job needs is refused.
    is_refused: bool = False
    #: To record with a ledger that ends a blocked attempt: what blocked it.
    obstacle: str = ""
    #: None to carry on.
    exit_code: int | None = None


def outline(pod: Object) -> Object:
    """All that decisions and the verdict read of a pod. Its spec can be a hundred times that."""
    lean, metadata, status = summary(pod), pod["metadata"], pod["status"]
    lean["metadata"].update(_only(metadata, "deletionTimestamp", "deletionGracePeriodSeconds", "finalizers"))
    lean["metadata"]["ownerReferences"] = [_only(owner, "uid") for owner in metadata.get("ownerReferences", [])]
    lean["spec"].update(_only(pod["spec"], "restartPolicy", "schedulingGates"), **disk_limits(pod["spec"]))
    lean["metadata"]["labels"].update(_only(metadata["labels"], GROUP_LABEL, PRIORITY_LABEL))
    lean["status"].update(_only(status, "startTime"))
    lean["status"]["conditions"] = [
        _only(condition, "type", "status", "reason", "lastTransitionTime")
        for condition in status.get("conditions", [])
        if condition["type"] in ("Ready", "ContainersReady", "DisruptionTarget", "TerminationTarget")
    ]
    for group in ("initContainerStatuses", "containerStatuses"):
        for kept, whole in zip(lean["status"][group], status.get(group, [])):
            kept.update(_only(whole, "containerID", "ready", "image"))
    return {**lean, "images": images_of(pod)}


def workload_outline(kind: str, workload: Object) -> Object:
    spec = _only(workload["spec"], "suspend", "parallelism", "completions", "replicas")
    times = ("creationTimestamp", "deletionTimestamp")
    metadata = _only(workload["metadata"], "name", "uid", "labels", "annotations", *times)
    return {"kind": kind, "metadata": metadata, "spec": spec, "status": workload.get("status", {})}


def role_of(obj: Object) -> str:
    return str(obj["metadata"]["labels"][ROLE_LABEL])


def size_of(workload: Object) -> int:
    return int(workload["spec"].get("completions", workload["spec"].get("replicas", 1)))


def _only(fields: Object, *keys: str) -> Object:
    return {key: fields[key] for key in keys if key in fields}
