# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A pod that exits 0 when a kubelet evicts it for a limit of its own ends as Succeeded. Only an event tells. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .causes import EVICTED, finished_at, has_finished_its_work, has_runner
from .objects import Object
from .times import later
from .verdict import UNCONFIRMED

EVENT_SELECTOR = f"reason={EVICTED}"
#: An API server keeps events for an hour, unless it is told otherwise.
EVENT_SECONDS = 3300
_IN_DOUBT = (
    "it has no runner and a limit on its disk, so it may have exited 0 only because it was evicted. An event would"
    " tell, but events {why}"
)


def disk_limits(spec: Object) -> Object:
    """The parts of a pod's spec by which a kubelet would evict it."""
    sized = [each for each in spec.get("volumes", []) if "sizeLimit" in (each.get("emptyDir") or {})]
    containers = (*spec["containers"], *spec.get("initContainers", []))
    limited = [each for each in containers if "ephemeral-storage" in (each.get("resources") or {}).get("limits", {})]
    parts = {
        "volumes": [each for each in sized if each["emptyDir"].get("medium") != "Memory"],
        "initContainers": [{"name": each["name"], "resources": each["resources"]} for each in limited],
    }
    return {key: part for key, part in parts.items() if part}


def may_hide_an_eviction(pod: Object) -> bool:
    return has_runner(pod) is False and has_finished_its_work(pod) and bool(disk_limits(pod["spec"]))


def evicted_among(pods: Iterable[Object], events: Iterable[Object] | None, now: str) -> Iterator[Object]:
    """Those that the events tell of, or could not, as failed. None stands for events that may not be listed."""
    told = {event["involvedObject"].get("uid"): event.get("message", "") for event in events or ()}
    for pod in pods:
        if pod["metadata"]["uid"] in told:
            reason, message = EVICTED, told[pod["metadata"]["uid"]]
        elif events is None or now > later(finished_at(pod) or now, EVENT_SECONDS):
            why = "may not be listed (see the backends guide)" if events is None else "that old are gone"
            reason, message = UNCONFIRMED, _IN_DOUBT.format(why=why)
        else:
            continue
        yield {**pod, "status": {**pod["status"], "phase": "Failed", "reason": reason, "message": message}}
