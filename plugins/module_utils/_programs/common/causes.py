# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Why a pod ends without having finished its work: its own fault, or Kubernetes taking it away."""

from __future__ import annotations

from typing import NamedTuple

from .names import CONTAINER_LABEL, RUNNER_LABEL
from .objects import Object, is_active, is_deleted, true_condition
from .pod_group import stopped_by_kueue
from .times import later

EVICTED, PREEMPTED, DELETED, NODE_LOST = "Evicted", "Preempted", "Deleted", "NodeLost"
CRASHED, SUSPENDED, BLOCKED, UNKNOWN = "Crashed", "Suspended", "Blocked", "Unknown"
MISMATCHED = "Mismatched"

#: How long after a loss a peer's crash is put down to it.
AFTERSHOCK_SECONDS = 120
#: A pod that outlasts its grace period by this much has no kubelet to end it.
OVERDUE_SECONDS = 30

_BY_DISRUPTION = {
    "PreemptionByScheduler": PREEMPTED,
    "EvictionByEvictionAPI": EVICTED,
    "DeletionByPodGC": NODE_LOST,
    "WorkloadEvictedDueToPreempted": PREEMPTED,
}
#: The reasons that a kubelet gives when it stops a pod or turns it away, for no fault of the pod's.
_BY_KUBELET = {
    **dict.fromkeys(("Terminated", "NodeShutdown", "Shutdown"), NODE_LOST),
    **dict.fromkeys(("Evicted", "NodeAffinity", "TaintToleration", "UnexpectedAdmissionError"), EVICTED),
    "Preempting": PREEMPTED,
}
#: The reason that containerd gives for the containers that ran before their node restarted.
_AFTER_A_REBOOT = "Unknown"
_FOR_PRESSURE = "by a kubelet that was short of memory or disk"
_BY_KUEUES_TIMEOUT = {
    "WorkloadEvictedDueToPodsReadyTimeout": "by Kueue's waitForPodsReady, for a pod that never started or had finished"
}
#: The exit codes of a runner that was told to stop.
_STOPPED = (137, 143)
_PHRASES = {
    EVICTED: "{pod} was evicted{source}",
    PREEMPTED: "{pod} was preempted{place}",
    DELETED: "{pod} was deleted{source}",
    NODE_LOST: "{pod} was lost with {node}",
    CRASHED: "{pod} crashed{place}",
    SUSPENDED: "it was suspended",
    BLOCKED: "{pod} could not start, so the job gave back what it held",
    MISMATCHED: "{pod} got another image or commit than the run's first pod",
    UNKNOWN: "{pod} is gone, and its log with it: it was deleted or evicted while nothing watched",
}


class Loss(NamedTuple):
    cause: str
    pod: str | None = None
    node: str | None = None
    time: str | None = None
    #: False for a pod that was taken away before its program began.
    ran: bool = True
    exit_code: int | None = None
    #: Where the job itself may have brought it about, and would do so again: how it was taken away.
    recurring: str | None = None

    def __str__(self) -> str:
        source, place = (f" {word} node {self.node}" if self.node else "" for word in ("from", "on"))
        pod, node = f"pod {self.pod}" if self.pod else "a pod", f"node {self.node}" if self.node else "its node"
        return _PHRASES.get(self.cause, _PHRASES[UNKNOWN]).format(pod=pod, node=node, source=source, place=place)


def loss_of(pod: Object) -> Loss | None:
    """None for a pod that runs on, or has finished its work."""
    cause = _cause(pod)
    if cause is None:
        return None
    time = min(filter(None, (finished_at(pod), None if cause == CRASHED else _told_at(pod))), default=None)
    codes = [code for ending in _deciding_endings(pod) if (code := ending.get("exitCode"))]
    name, node = pod["metadata"]["name"], pod["spec"].get("nodeName")
    is_pressed = cause == pod["status"].get("reason") == EVICTED
    recurring = _FOR_PRESSURE if is_pressed else _BY_KUEUES_TIMEOUT.get(_disruption(pod).get("reason", ""))
    return Loss(cause, name, node, time, started_at(pod) is not None, codes[0] if codes else None, recurring)


def last_restart(pod: Object) -> Loss | None:
    """What last made a container of it start again in place."""
    endings = (status.get("lastState", {}).get("terminated") for status in pod["status"].get("containerStatuses", []))
    last = max(filter(None, endings), key=lambda ending: ending.get("finishedAt") or "", default=None)
    if last is None:
        return None
    cause = NODE_LOST if last.get("reason") == _AFTER_A_REBOOT else CRASHED
    return Loss(cause, pod["metadata"]["name"], pod["spec"].get("nodeName"), last.get("finishedAt"))


def has_finished_its_work(pod: Object) -> bool:
    """A pod that was told to stop may exit 0 too."""
    ending = _main_ending(pod)
    has_ended_well = ending.get("exitCode") == 0 if ending else pod["status"].get("phase") == "Succeeded"
    return has_ended_well and (has_runner(pod) is not None or not is_deleted(pod)) and _cause(pod) is None


def is_unreachable(pod: Object) -> bool:
    """The node controller takes away the readiness of a silent node's pods, and nothing else of their status."""
    ready: Object = next((item for item in pod["status"].get("conditions", []) if item["type"] == "Ready"), {})
    by_controller = ready.get("status") == "False" and ready.get("reason") != "ReadinessGatesNotReady"
    return is_active(pod) and by_controller and true_condition(pod, "ContainersReady") is not None


def is_stranded(pod: Object, now: str) -> bool:
    """Whether it is being deleted, and would stay for as long as its node is away."""
    if not (is_deleted(pod) and is_active(pod)):
        return False
    never_began = _cause(pod) == NODE_LOST and started_at(pod) is None
    return is_unreachable(pod) or never_began or _is_overdue(pod, now)


def is_being_cleared(pod: Object, now: str) -> bool:
    """Whether it has stopped and is about to go. A finalizer or a lost node may keep it for ever, hence the limit."""
    return is_deleted(pod) and not is_active(pod) and not _is_overdue(pod, now)


def _is_overdue(pod: Object, now: str) -> bool:
    return now > later(pod["metadata"]["deletionTimestamp"], OVERDUE_SECONDS)


def needs_forcing(pod: Object, now: str) -> bool:
    """One that has been forced out is held only by finalizers."""
    return is_stranded(pod, now) and pod["metadata"].get("deletionGracePeriodSeconds") != 0


def started_at(pod: Object) -> str | None:
    statuses = pod["status"].get("containerStatuses", [])
    states = (state for status in statuses for key in ("state", "lastState") for state in status.get(key, {}).values())
    return min(filter(None, (state.get("startedAt") for state in states)), default=None)


def finished_at(pod: Object) -> str | None:
    return next((ending.get("finishedAt") for ending in _deciding_endings(pod)), None)


def _cause(pod: Object) -> str | None:
    status, disruption, ending = pod["status"], _disruption(pod), _main_ending(pod)
    reason, is_oom = status.get("reason") or "", ending.get("reason") == "OOMKilled"
    if has_runner(pod) and ending.get("exitCode") == 0 and not is_oom:
        return None  # Whatever has happened to the pod since.
    if reason == "Evicted" and not disruption and status.get("containerStatuses"):
        return CRASHED  # A kubelet sets that condition unless it turns the pod away, or the pod passes its own limit.
    if not is_active(pod) and (reason in _BY_KUBELET or reason.startswith("OutOf")):
        return _BY_KUBELET.get(reason, EVICTED)
    if _was_taken(pod, disruption):
        tainted = disruption.get("reason") == "DeletionByTaintManager"
        if is_unreachable(pod) or (tainted and not true_condition(pod, "Ready")):
            return NODE_LOST
        otherwise = EVICTED if tainted or stopped_by_kueue(pod) else DELETED
        return _BY_DISRUPTION.get(disruption.get("reason", ""), otherwise)
    is_stopped = status.get("phase") == "Failed" and (reason or not ending)
    if not (is_oom or ending.get("exitCode") or is_stopped):
        return None
    reasons = {each.get("reason") for each in _endings(pod) if each.get("exitCode")}
    rebooted = bool(reasons) and reasons <= {_AFTER_A_REBOOT, "ContainerStatusUnknown"}
    return NODE_LOST if rebooted and not reason else CRASHED


def _disruption(pod: Object) -> Object:
    return stopped_by_kueue(pod) or true_condition(pod, "DisruptionTarget") or {}


def _was_taken(pod: Object, disruption: Object) -> bool:
    """Ended pods are deleted too, as by a drain, and then a deletion does not keep its time."""
    code, ended = _main_ending(pod).get("exitCode"), finished_at(pod)
    if is_active(pod) and code is None:
        return is_deleted(pod)
    has_failed = bool(code) or pod["status"].get("phase") == "Failed"
    if disruption or (is_active(pod) and is_deleted(pod)):
        told = _told_at(pod) or ""
        return told < (ended or "~") or (told == ended and (has_failed or has_runner(pod) is False))
    if has_runner(pod) is None:
        return is_deleted(pod) and has_failed
    return is_deleted(pod) and (not has_runner(pod) or code in (None, *_STOPPED))


def has_runner(pod: Object) -> bool | None:
    """Whether it has the runner; None for a pod that does not say."""
    return {"true": True, "false": False}.get((pod["metadata"].get("labels") or {}).get(RUNNER_LABEL, ""))


def _main_ending(pod: Object) -> Object:
    """How its main container has ended for good. Only beside a sidecar does that count before the pod has ended."""
    name = (pod["metadata"].get("labels") or {}).get(CONTAINER_LABEL)
    if name is None:
        return {} if is_active(pod) else next(iter(_endings(pod, "containerStatuses")), {})
    states = {status["name"]: status["state"] for status in pod["status"].get("containerStatuses", [])}
    ending: Object = states.get(name, {}).get("terminated", {})
    restarts = {"Always": True, "OnFailure": bool(ending.get("exitCode"))}.get(pod["spec"].get("restartPolicy", ""))
    return {} if is_active(pod) and (restarts or len(states) < 2) else ending


def _told_at(pod: Object) -> str | None:
    metadata, disruption = pod["metadata"], _disruption(pod)
    asked = is_deleted(pod) and later(metadata["deletionTimestamp"], -(metadata.get("deletionGracePeriodSeconds") or 0))
    return min(filter(None, (disruption.get("lastTransitionTime"), asked or None)), default=None)


def _endings(pod: Object, *groups: str) -> list[Object]:
    """Those with an error first, and init containers last: a sidecar is killed when the others end."""
    listed = [pod["status"].get(group, []) for group in groups or ("containerStatuses", "initContainerStatuses")]
    ended = [[status["state"]["terminated"] for status in group if "terminated" in status["state"]] for group in listed]
    return [ending for group in ended for ending in sorted(group, key=lambda ending: not ending.get("exitCode"))]


def _deciding_endings(pod: Object) -> list[Object]:
    return [ending] if (ending := _main_ending(pod)) else [] if is_active(pod) else _endings(pod)
