# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the judge is given, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..common.causes import Loss
from ..common.ledger import Ledger
from ..common.names import ALONE, ALONE_IF_TAKEN
from ..common.objects import Object
from ..common.verdict import Outcome


@dataclass(frozen=True)
class RolePolicy:
    #: A value of `Restarts`.
    restarts: str
    #: How many crashes are retried.
    retries: int = 0
    #: Whether only exit codes from 128 are.
    by_exit_code: bool = False
    #: Whether the others meet at its first pod, whose loss restarts them all.
    hosts: bool = False
    #: Whether the job goes on without a pod that does not decide.
    dispensable: bool = False
    #: In each pod.
    gpus: int = 0
    #: What a pod's other containers get to finish, once the main one has.
    grace_seconds: int = 30
    #: Without the runner, a pod that was told to stop may exit 0, and its Job counts that as success.
    has_runner: bool = True


@dataclass(frozen=True)
class Replica:
    """One index of one role, in the present attempt."""

    role: str
    index: int
    policy: RolePolicy
    decides: bool
    #: The Job that runs it; None while it has none.
    holder: Object | None = None
    #: Each state of its pods that is known, the latest last.
    pods: Sequence[Object] = ()
    is_done: bool = False
    #: When it was done, where that is known.
    done_at: str | None = None
    loss: Loss | None = None
    #: When its program began.
    began: str | None = None

    @property
    def name(self) -> str:
        return f"{self.role}-{self.index}"

    @property
    def is_host(self) -> bool:
        return self.policy.hosts and self.index == 0

    @property
    def is_independent(self) -> bool:
        return self.policy.restarts == ALONE and not self.is_host

    @property
    def is_elastic(self) -> bool:
        """Whether its peers regroup when it comes or goes."""
        return self.policy.restarts == ALONE_IF_TAKEN

    @property
    def is_dispensable(self) -> bool:
        return self.policy.dispensable and not self.decides


@dataclass(frozen=True)
class Case:
    """A job as the judge sees it, whatever runs it."""

    #: The first role comes first.
    replicas: Sequence[Replica]
    ledger: Ledger
    now: str
    #: Whether an interruption is resumed.
    resumes: bool
    #: By UID, the losses of pods that only serve, and that their own controller replaces.
    lost_servers: Mapping[str, Loss] = field(default_factory=dict)
    #: Given a crash, the loss of a node that explains it. It raises `UndecidedError` while that is open.
    inquire: Callable[[Loss], Loss | None] = lambda _crash: None


class Ruling(NamedTuple):
    """Without an outcome the job goes on, and the ledger's floors say who restarts."""

    ledger: Ledger
    outcome: Outcome | None = None


class UndecidedError(Exception):
    """Only a later look can tell, as while a node is silent and Kubernetes has yet to call it lost."""
