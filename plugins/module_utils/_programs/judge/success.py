# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether the training has succeeded. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from ..common.causes import CRASHED, SUSPENDED, UNKNOWN
from ..common.objects import is_active, is_deleted
from ..common.times import later
from .model import Replica

#: Pods that are made together begin within this of each other.
START_SECONDS = 10


def has_succeeded(replicas: Sequence[Replica]) -> bool:
    deciding = [replica for replica in replicas if replica.decides and not _came_too_late(replica, replicas[0])]
    return bool(deciding) and all(replica.is_done for replica in deciding) and not cut_short(replicas)


def has_sidecars_left(replica: Replica) -> bool:
    """Whether its main container is done, and its pod runs on."""
    return replica.is_done and any(is_active(pod) and not is_deleted(pod) for pod in replica.pods[-1:])


def is_finishing(replica: Replica, now: str) -> bool:
    """Whether its other containers may still take their time."""
    return has_sidecars_left(replica) and bool(
        replica.done_at and now <= later(replica.done_at, replica.policy.grace_seconds)
    )


def cut_short(replicas: Sequence[Replica]) -> bool:
    """Whether a peer was taken away before the deciding pods ended. They may have saved and exited 0 for that."""
    bound = [replica for replica in replicas if not replica.is_independent]
    end = max((replica.done_at or "" for replica in bound if replica.decides), default="")
    losses = (replica.loss for replica in bound if replica.loss and replica.loss.cause not in (CRASHED, SUSPENDED))
    has_ended = any(replica.is_done for replica in bound if replica.decides)
    # Of a pod that went unseen, nothing says that it went afterwards.
    return any(has_ended if loss.cause == UNKNOWN else loss.time and loss.time <= end for loss in losses)


def _came_too_late(replica: Replica, host: Replica) -> bool:
    """An elastic job finishes without a pod that had not begun by then, and that pod has nobody left to join."""
    if not (replica.is_elastic and host.is_done) or replica is host:
        return False
    if replica.holder is host.holder and host.began and host.done_at:  # They were made together.
        expected = later(host.began, START_SECONDS)
        if replica.began or host.done_at < expected:
            return (replica.began or "") > max(host.done_at, expected)
    if not replica.began:
        return not (replica.loss and replica.loss.ran)
    is_replacement = replica.holder is not host.holder
    return is_replacement and (replica.began >= host.done_at if host.done_at else not replica.loss)
