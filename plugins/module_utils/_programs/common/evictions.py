# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A pod that exits 0 when a kubelet evicts it for a limit of its own ends as Succeeded. Only an event tells. Pure."""

from __future__ import annotations

from collections.abc import Iterable

from .causes import EVICTED, has_finished_its_work, has_runner
from .objects import Object

EVENT_SELECTOR = f"reason={EVICTED}"


def may_hide_an_eviction(pod: Object) -> bool:
    return has_runner(pod) is False and has_finished_its_work(pod)


def evicted_among(pods: Iterable[Object], events: Iterable[Object]) -> list[Object]:
    """Those that the events tell of, as the kubelet reports one that exits otherwise."""
    told = {event["involvedObject"].get("uid"): event.get("message", "") for event in events}
    return [
        {**pod, "status": {**pod["status"], "phase": "Failed", "reason": EVICTED, "message": told[uid]}}
        for pod in pods
        if (uid := pod["metadata"]["uid"]) in told
    ]
