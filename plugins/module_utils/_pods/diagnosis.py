# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Says why a pod has failed or is not running, and what to do about it. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from .._core.text import printable
from .._kube.resources import CLAIM, CONFIG_MAP, SECRET, SERVICE_ACCOUNT, Object, Resource, dig
from .._programs.common.objects import true_condition
from .._programs.runner.main import CANNOT_START
from .single_node import claims_of

_MISSING = re.compile(r'(secret|configmap|persistentvolumeclaim|serviceaccount) "([^"]+)" not found', re.I)
_MISSING_RESOURCES = {resource.kind.lower(): resource for resource in (SECRET, CONFIG_MAP, CLAIM, SERVICE_ACCOUNT)}
_VOLUME = re.compile(r'for volume "([^"]+)"')
_PASSING_PULL_ERROR = re.compile(
    r"QPS exceeded|toomanyrequests|Too Many Requests|: 50[0234] |context canceled|unexpected EOF|connection reset"
    r"|TLS handshake timeout|no space left"
)
_REGISTRY_AWAY = re.compile(
    r"connection refused|i/o timeout|deadline exceeded|Client\.Timeout|no such host|server misbehaving"
    r"|no route to host|network is unreachable|Temporary failure in name resolution|: EOF"
)
#: A disk takes about a minute to leave the node of a pod that has ended.
MULTI_ATTACH_SECONDS = 150
#: Kubernetes takes one from a lost node by force, 6 minutes after its pod has gone.
FORCED_DETACH_SECONDS = 600
_EXIT_ADVICE = {
    126: "Make the command executable.",
    127: "Check that the command exists in the image.",
    137: "It was killed: look for memory pressure or an eviction on its node.",
    143: "It was told to stop: look for a deletion, a preemption or a node drain.",
}


@dataclass(frozen=True)
class Finding:
    #: One word, as Kubernetes spells it: `OOMKilled`, `ErrImagePull`, `Unschedulable`.
    reason: str
    cause: str
    advice: str
    #: The pod can never start as written. One that is only waiting its turn is not hopeless.
    hopeless: bool = False
    #: The container whose log tells more.
    container: str | None = None
    #: The object whose absence is the cause. It may have been made since: see `admission.still_holds`.
    missing: tuple[Resource, str] | None = None
    #: It may pass, but is hopeless once it has lasted this many seconds.
    hopeless_after: int | None = None
    #: The claims of which one holds the pod up, by where its volume is.
    claims: tuple[str, ...] = ()

    def __str__(self) -> str:
        return printable(f"{self.cause.rstrip('. ')}. {self.advice}".strip())


def container_statuses(pod: Object) -> list[Object]:
    """Init containers come last: one that runs as a sidecar is killed when the others end, which is no cause."""
    return [*(dig(pod, "status", "containerStatuses") or []), *(dig(pod, "status", "initContainerStatuses") or [])]


def restart_count(pod: Object) -> int:
    return sum(status.get("restartCount", 0) for status in container_statuses(pod))


def diagnose(pod: Object, events: Iterable[Object] = ()) -> Finding | None:
    """What is wrong with the pod, if anything. `events` may include those of other objects."""
    status, name = pod.get("status") or {}, f"pod {pod['metadata']['name']}"
    if status.get("phase") == "Succeeded":
        return None
    if status.get("phase") == "Failed" and status.get("reason"):
        cause = f"{name} was stopped ({status['reason']}): {status.get('message', '')}"
        return Finding(status["reason"], cause, "Check its node and its limits, then run it again.")
    own = events_about(pod, events)
    for container in container_statuses(pod):
        finding = _container_finding(name, container, own)
        if finding:
            return finding
    if status.get("phase") != "Pending":
        return None
    for condition in status.get("conditions") or []:
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return _scheduling_finding(name, pod, condition)
    started = any("waiting" not in container.get("state", {}) for container in container_statuses(pod))
    # The sandbox is made once the volumes are there, and old events outlast that.
    if started or true_condition(pod, "PodReadyToStartContainers"):
        return None
    findings = [_setup_finding(name, pod, event["reason"], event.get("message", "")) for event in _setup_events(own)]
    # A lasting fault may be reported only once, before another volume's passing one.
    return max(findings, key=lambda finding: bool(finding.hopeless or finding.hopeless_after), default=None)


def diagnose_creation(owner: Object, events: Iterable[Object]) -> Finding | None:
    """Why a Job or an operator could not create its pods, if it said so."""
    for event in events_about(owner, events):
        if event.get("reason") in ("FailedCreate", "FailedCreatePod") and "already exists" not in event["message"]:
            return creation_finding(event["message"])
    return None


def creation_finding(message: str) -> Finding:
    """Explains the API server's refusal to create a pod."""
    cause = f"a pod cannot be created: {message}"
    if "exceeded quota" in message or "status unknown for quota" in message:
        return Finding("QuotaExceeded", cause, "It starts when the quota has room; ask for less, or for more quota.")
    hopeless = "is forbidden" in message or "is invalid" in message
    return _missing_finding("a pod", message) or Finding("FailedCreate", cause, "Correct the job.", hopeless)


def events_about(obj: Object, events: Iterable[Object]) -> list[Object]:
    """The object's events, newest first."""
    own = [event for event in events if dig(event, "involvedObject", "uid") == obj["metadata"]["uid"]]
    return sorted(own, key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or "", reverse=True)


def exit_finding(name: str, container: str, ended: Object, restarts: int = 0) -> Finding:
    """Explains a container's `terminated` state."""
    code, reason, message = ended.get("exitCode"), ended.get("reason") or "Error", ended.get("message", "")
    again = f" and has been restarted {restarts} time{'s' * (restarts != 1)}" if restarts else ""
    if reason == "OOMKilled":
        cause, advice = f"{name} ran out of memory (OOMKilled, exit code {code}){again}", "Raise memory, or use less."
    elif reason in ("StartError", "ContainerCannotRun"):
        cause, advice = f"{name} could not run its command: {message}", _EXIT_ADVICE[127]
        if 'python3"' in message:
            advice += " A list that starts with a launcher, such as torchrun, needs python3; a string does not."
    elif code in (126, 127) and message.startswith(CANNOT_START):
        cause = f"{name} could not run its command: {message.removeprefix(CANNOT_START)}"
        reason, advice = "StartError", _EXIT_ADVICE[code]
    else:
        cause = f"{name} ended with exit code {code} in container {container}{again}"
        advice = _EXIT_ADVICE.get(code or 0, "Read its log, and correct the program or its inputs.")
    return Finding(reason, cause, advice, container=container)


def _container_finding(name: str, container: Object, events: list[Object]) -> Finding | None:
    waiting, restarts = dig(container, "state", "waiting") or {}, container.get("restartCount", 0)
    reason, message = waiting.get("reason", ""), waiting.get("message", "")
    ended = dig(container, "state", "terminated")
    if not ended and reason in ("CrashLoopBackOff", "RunContainerError"):
        ended = dig(container, "lastState", "terminated")
    if ended and (ended.get("exitCode") or ended.get("reason") == "OOMKilled"):
        return exit_finding(name, container["name"], ended, restarts)
    if reason in ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"):
        told = (event["message"] for event in events if event.get("message", "").startswith("Failed to pull"))
        message = next(told, message) if reason == "ImagePullBackOff" else message
        return _pull_finding(name, container.get("image"), reason, message)
    if reason in ("CreateContainerConfigError", "CreateContainerError"):
        hopeless = reason == "CreateContainerConfigError" and "timed out" not in message
        advice = "Correct the job, or the object that it names."
        if "runAsNonRoot" in message:
            advice = "Use an image with a numeric USER, or set securityContext.runAsUser in pod_template."
        return _missing_finding(name, message) or Finding(reason, f"{name} cannot start: {message}", advice, hopeless)
    return None


def _pull_finding(name: str, image: str | None, reason: str, message: str) -> Finding:
    cause = f"{name} cannot pull image {image} ({reason}): {message}"
    if _REGISTRY_AWAY.search(message):
        return Finding(
            reason, cause, "Its registry does not answer. If that lasts, check its host name and the network."
        )
    untold = re.fullmatch(r'Back-off pulling image "[^"]*"', message)
    advice = "Check the image's name and tag; for a private registry, set image_pull_secrets."
    return Finding(reason, cause, advice, hopeless=not (untold or _PASSING_PULL_ERROR.search(message)))


def _missing_finding(name: str, message: str) -> Finding | None:
    match = _MISSING.search(message)
    if not match:
        return None
    resource = _MISSING_RESOURCES[match[1].lower()]
    cause = f"{name} needs {resource.kind} {match[2]}, which does not exist"
    advice = f"Create it{' (pvc_data does)' if resource is CLAIM else ''}, or correct the name."
    return Finding(f"Missing{resource.kind}", cause, advice, hopeless=True, missing=(resource, match[2]))


def _scheduling_finding(name: str, pod: Object, condition: Object) -> Finding:
    message = re.split(r"\.? (?:no new claims to deallocate|preemption:)", condition.get("message", ""))[0]
    requests = dig(pod["spec"]["containers"][0], "resources", "requests") or {}
    short = [resource for resource in requests if resource in re.findall(r"Insufficient (\S*\w)", message)]
    is_tied = "volume node affinity conflict" in message or "PersistentVolume's node affinity" in message
    if condition.get("reason") == "SchedulingGated":
        gates = ", ".join(gate["name"] for gate in pod["spec"].get("schedulingGates", []))
        advice = f"It waits for whatever set {gates or 'them'}."
    elif is_tied:
        remedy = "bring that node back" if "node.kubernetes.io/unreachable" in message else "make room there"
        advice = (
            f"The volume of {_claims(pod)} is bound to a node or a zone that cannot take it: {remedy}, or load"
            " a new claim with the job's node_selector."
        )
    elif short:
        needs = " and ".join(f"{requests[resource]} {resource}" for resource in short)
        advice = f"It needs {needs} on one node: wait for room, lower gpus, cpu or memory, or add a node."
    elif "unbound" in message or "volume" in message.lower():
        advice = "Check that its claims can be bound on a node that the pod may use."
    else:
        advice = "Check node_selector and tolerations against the cluster's nodes."
    cause = f"{name} is waiting to be scheduled: {message}"
    finding = Finding(condition.get("reason", "Unschedulable"), cause, advice, claims=tuple(claims_of(pod)) * is_tied)
    return _missing_finding(name, message) or finding


def _claims(pod: Object) -> str:
    return " or ".join(f"claim {claim}" for claim in claims_of(pod)) or "its claim"


def _setup_events(newest_first: list[Object]) -> list[Object]:
    """The last word on each volume, newest first. An attempt at the sandbox shows that all were there by then."""
    latest: dict[str | None, Object] = {}
    for event in newest_first:
        if event.get("reason") == "FailedCreatePodSandBox":
            return [*latest.values(), event]
        if event.get("reason") in ("FailedMount", "FailedAttachVolume"):
            volume = _VOLUME.search(event.get("message", ""))
            latest.setdefault(volume[1] if volume else None, event)
    return list(latest.values())


def _setup_finding(name: str, pod: Object, reason: str, message: str) -> Finding:
    if "Multi-Attach" in message:
        advice = "A ReadWriteOnce claim serves one node at a time: use ReadWriteMany, or keep its pods on one node."
        cause = f"{name} cannot attach the volume of {_claims(pod)}: {message}"
        if "exclusively attached" not in message:  # Which says that no pod uses it there any more.
            return Finding(reason, cause, advice, hopeless_after=MULTI_ATTACH_SECONDS, claims=tuple(claims_of(pod)))
        advice = (
            "A disk leaves a lost node after 6 minutes, or at once when an administrator gives that node the taint"
            " node.kubernetes.io/out-of-service."
        )
        return Finding(reason, cause, advice, hopeless_after=FORCED_DETACH_SECONDS, claims=tuple(claims_of(pod)))
    if reason == "FailedCreatePodSandBox":
        advice = "Check runtime_class, and the node's container runtime and network."
    else:
        advice = "Check the volume that it names."
    hopeless = "non-existent secret key" in message or "hostPath type check failed" in message
    return _missing_finding(name, message) or Finding(reason, f"{name} cannot start yet: {message}", advice, hopeless)
