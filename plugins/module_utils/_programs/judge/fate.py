# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What has become of one replica, by its pods and by its controller's count. Pure."""

from __future__ import annotations

from dataclasses import replace

from ..common.causes import UNKNOWN, Loss, finished_at, has_finished_its_work, loss_of, started_at
from .model import Replica


def with_fate(replica: Replica, completed: bool = False, failed: bool = False, ended: str | None = None) -> Replica:
    """A pod's own word comes before the count, which takes any exit with 0 for success. `ended` is the count's time."""
    pods = replica.pods
    replica = replace(replica, began=min(filter(None, map(started_at, pods)), default=None))
    # The first state that says anything counts: a pod that has ended no longer shows that it was taken away.
    for pod in pods:
        if loss := loss_of(pod):
            return replace(replica, loss=loss)
        if has_finished_its_work(pod):
            return replace(replica, is_done=True, done_at=finished_at(pod))
    if completed and replica.policy.has_runner:
        return replace(replica, is_done=True, done_at=None if failed else ended)
    is_gone = failed or (completed and not pods)
    return replace(replica, loss=Loss(UNKNOWN, time=ended)) if is_gone else replica
