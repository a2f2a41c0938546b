# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The writes that a plan is made of. Each is safe to repeat, and carries its own precondition."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._kube.resources import Object, Resource
from ..._pods.claim_mounts import ExpectedData


@dataclass(frozen=True)
class RequireData:
    """Writes nothing, and stops the plan unless the claims still hold this."""

    expected: tuple[ExpectedData, ...]


@dataclass(frozen=True)
class AwaitPods:
    """Writes nothing, and waits until the training pods of a suspended job have gone."""


@dataclass(frozen=True)
class CreateAnchor:
    """Takes the lock, once the name is free and no pod of an earlier run answers to it."""

    manifest: Object


@dataclass(frozen=True)
class StartRoles:
    """Creates the Jobs of the first attempt. The supervisor makes any that this does not."""

    manifests: Sequence[Object]


@dataclass(frozen=True)
class PatchAnchor:
    patch: Object
    #: Whether it holds only for the very version of the anchor that was last read or written.
    exact: bool = False
    #: Whether it is tried before the writes that precede it. In check mode it always is.
    tried: bool = False


@dataclass(frozen=True)
class RemoveAnchor:
    """Deletes the job that was found, and waits until its pods have gone."""


@dataclass(frozen=True)
class RecordRun:
    """Brings the run record in line with the job as it is at this point of the plan."""


@dataclass(frozen=True)
class Own:
    """Creates a companion, owned by the anchor. One that an earlier run has left gives way."""

    manifest: Object


@dataclass(frozen=True)
class Create:
    """Creates an object that the anchor does not own. It is just as well if someone else has."""

    manifest: Object
    tried: bool = True
    #: Whether the plan can do without it, where the user has no right to it.
    optional: bool = False


@dataclass(frozen=True)
class Patch:
    resource: Resource
    name: str
    patch: Object
    tried: bool = True
    #: Whether the patch has lost its purpose if the object has gone.
    optional: bool = False


@dataclass(frozen=True)
class Delete:
    """Deletes exactly this object, never a later one of the same name."""

    resource: Resource
    target: Object
    #: Whether the plan can do without it, where the user has no right to it.
    optional: bool = False


Write = (
    RequireData
    | AwaitPods
    | CreateAnchor
    | StartRoles
    | PatchAnchor
    | RemoveAnchor
    | RecordRun
    | Own
    | Create
    | Patch
    | Delete
)
