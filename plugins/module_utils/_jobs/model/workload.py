# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Groups of pods and their policies: what a framework asks for and a backend runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from ..._kube.resources import Object
from ..._pods.blueprint import PodBlueprint
from ..._programs.common import names
from .gang import Gang
from .intent import Intent, Limits
from .placement import Placement

#: The limit on restarts where the policy asks for them and `backoff_limit` is not given.
DEFAULT_RESTARTS = 6


class Decides(Enum):
    """Which pods of a group must succeed for the job to."""

    FIRST = "first"
    ALL = "all"


class Restarts(Enum):
    """Who starts anew when a pod of a group is lost."""

    TOGETHER = names.TOGETHER
    ALONE = names.ALONE
    #: Alone, unless it vanishes with its node: its peers would wait for its answer for ever.
    ALONE_IF_NOTICED = names.ALONE_IF_NOTICED
    #: As the last, but a crash restarts all too: it closes the place where they meet.
    ALONE_IF_TAKEN = names.ALONE_IF_TAKEN


@dataclass(frozen=True)
class Group:
    """The pods of one role."""

    pod: PodBlueprint
    replicas: int
    decides: Decides | None = None
    #: Its pods may come and go: its size changes in place, and one that fails takes no other down.
    resizable: bool = False
    limits: Limits | None = None
    #: Its pods only serve the others and never end, so each that is lost is replaced.
    serves: bool = False
    #: Processes in each pod, where whatever starts them must know.
    slots: int | None = None
    #: A last layer for a pod that has to run as the collection's user, whom no image knows.
    as_unknown_user: Object = field(default_factory=dict)
    restarts: Restarts = Restarts.ALONE
    #: The others meet at its first pod, whose loss restarts them all.
    hosts: bool = False

    @classmethod
    def of(cls, intent: Intent[Any], role: str, decides: Decides | None = None) -> Group:
        wanted = intent.roles[role]
        return cls(intent.blueprint(role), intent.size(role), decides, wanted.resizable, wanted.limits)

    @property
    def role(self) -> str:
        return self.pod.role

    @property
    def restart_policy(self) -> str:
        return self.pod.settings.restart_policy


@dataclass(frozen=True)
class RemoteShell:
    """How one pod starts processes in the others."""

    #: `ssh`, or `kubexec` for the API server's exec.
    mode: str
    #: The Secret with the SSH key.
    secret: str


@dataclass(frozen=True)
class Workload:
    #: For its name, its record, its run policy and its live settings. Its `own` options are the framework's alone.
    intent: Intent[Any]
    groups: Sequence[Group]
    #: Whether each pod is told its index, in KUBETRAIN_INDEX.
    numbered: bool = True
    #: Whether the pods call each other by host names that are known beforehand.
    named: bool = False
    gang: Gang = field(default_factory=Gang)
    #: Fields of a definition that mean something to its operator only.
    operator_fields: Object = field(default_factory=dict)
    remote_shell: RemoteShell | None = None
    #: A companion in which pods that start late find each resizable role's size.
    shared_config_map: str | None = None
    #: Objects that the pods need. They need a name; owner and labels are added.
    companions: Sequence[Object] = ()
    #: For whoever creates the job.
    warnings: Sequence[str] = ()
    #: Not the framework's to give.
    placement: Placement = field(default_factory=Placement)

    @property
    def queue(self) -> str | None:
        return self.placement.queue(self.intent)

    @property
    def anchor_ttl(self) -> int | None:
        """The anchor holds the outcome, so it stays unless no task will ever ask for that."""
        return None if self.placement.run_name or self.intent.output else self.intent.policy.ttl_seconds_after_finished

    @property
    def pods_ttl(self) -> int | None:
        """That of the pods alone, where the anchor stays."""
        return self.intent.policy.ttl_seconds_after_finished if self.anchor_ttl is None else None


@dataclass(frozen=True)
class Network:
    """How pods can find each other on a backend that has no operator to connect them."""

    #: What stands for a pod's own index in the value of a variable.
    own_index: str
    #: Each role's pods' host name, with `{index}` for their index. Empty unless the workload is `named`.
    pod_hosts: dict[str, str]
    #: For each role that `serves`, the host name that resolves to its ready pods.
    group_hosts: dict[str, str]
    #: The companions that provide these names.
    services: Sequence[Object]
