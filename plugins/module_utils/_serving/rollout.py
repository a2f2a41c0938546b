# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Waits until a Deployment's pods are all ready, or it is known why they will not be. It changes nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._core.errors import KubetrainError
from .._core.masking import Mask
from .._core.secrets import secrets_in
from .._core.task import Progress
from .._kube.client import Client
from .._kube.resources import DEPLOYMENT, EVENT, POD, Object, dig
from .._kube.watch import Watcher
from .._pods.diagnosis import Finding, container_statuses, creation_finding, diagnose, events_about, exit_finding
from .._pods.patience import MISSING_SECONDS, Patience
from .._programs.common.names import SERVER_LABEL
from .._programs.common.objects import is_deleted, true_condition
from .manifests import revision_of

_NOT_READY = "Check that it listens on port at 0.0.0.0 and answers at ready_path, or raise wait_timeout."


@dataclass(frozen=True)
class Obstacle:
    finding: Finding
    pod: Object | None = None

    def log(self, client: Client, lines: int) -> str:
        """Its end, ready to follow a message."""
        if self.pod is None or not lines:
            return ""
        name, container = (
            self.pod["metadata"]["name"],
            self.finding.container or self.pod["spec"]["containers"][0]["name"],
        )
        tails = (client.log_tail(client.namespace, name, container, lines, previous) for previous in (False, True))
        log = next((f"\nLast lines of {name}:\n{tail.rstrip()}" for tail in tails if tail and tail.strip()), "")
        # The task may not have the options that the pod was made from.
        return Mask(secret.replace("$$", "$") for secret in secrets_in(self.pod["spec"])).text(log)


def is_rolled_out(deployment: Object) -> bool:
    status, wanted = deployment.get("status") or {}, deployment["spec"]["replicas"]
    counts = (status.get(key, 0) for key in ("replicas", "updatedReplicas", "availableReplicas"))
    is_current = status.get("observedGeneration", 0) >= deployment["metadata"]["generation"]
    return is_current and all(count == wanted for count in counts)


@dataclass(frozen=True)
class RolloutResult:
    #: As it is when the wait ends.
    deployment: Object
    #: What kept its pods from getting ready.
    obstacle: Obstacle | None = None
    #: How many pods of other revisions are ready.
    others_ready: int = 0


def await_rollout(
    client: Client, deployment: Object, subject: str, timeout: int | None, progress: Progress
) -> RolloutResult:
    """The time for which each new pod must stay ready does not count towards `timeout`."""
    name, uid = deployment["metadata"]["name"], deployment["metadata"]["uid"]
    revision, patience = revision_of(deployment["spec"]["template"]), Patience(client, progress)
    trial, tried = deployment["spec"].get("minReadySeconds", 0), 0
    longest = timeout and timeout + trial * deployment["spec"]["replicas"]
    with client.waiting(longest), Watcher(client) as watcher:
        deployments = watcher.view(DEPLOYMENT, client.namespace, fields=f"metadata.name={name}")
        pods = watcher.view(POD, client.namespace, f"{SERVER_LABEL}={name}")
        events = watcher.view(EVENT, client.namespace, fields="type=Warning", optional=True)
        for waited in watcher.looks(longest, every=MISSING_SECONDS):
            if is_late := bool(timeout and waited >= timeout + trial * tried):
                watcher.read_afresh()
            latest = deployments.by_uid(uid)
            if latest is None or is_deleted(latest) or revision_of(latest["spec"]["template"]) != revision:
                raise KubetrainError(f"{subject} was changed or deleted by someone else while the task waited.")
            if is_rolled_out(latest):
                return RolloutResult(latest)
            live = [pod for pod in pods.items if not is_deleted(pod)]
            own = [pod for pod in live if revision_of(pod) == revision]
            ready, others = _ready(own), _ready(live) - _ready(own)
            obstacles = _obstacles(latest, own, events.items)
            for each in obstacles:
                if patience.is_final(each.finding, waited):
                    return RolloutResult(latest, each, others)
            if is_late and ready <= tried:
                break
            tried = max(tried, ready)
            line = f"{subject}: {ready} of {latest['spec']['replicas']} pods ready"
            line += "".join(f": {each.finding.cause}" for each in obstacles[:1] if each.finding.reason != "NotReady")
            line += f"; an old one goes when a new one has lasted {trial} s" * bool(ready and others and not obstacles)
            patience.say(line, waited)
    assert latest is not None
    last = next(iter(obstacles), Obstacle(Finding("NotReady", "not all its pods are ready", _NOT_READY)))
    cause = f"after wait_timeout ({timeout} s), {last.finding.cause}"
    return RolloutResult(latest, Obstacle(Finding(last.finding.reason, cause, last.finding.advice), last.pod), others)


def _ready(pods: Sequence[Object]) -> int:
    return sum(bool(true_condition(pod, "Ready")) for pod in pods)


def _obstacles(deployment: Object, pods: Sequence[Object], events: Sequence[Object]) -> list[Obstacle]:
    found = [Obstacle(_finding(pod, events), pod) for pod in pods if not true_condition(pod, "Ready")]
    refusal = true_condition(deployment, "ReplicaFailure")
    return [*found, *([Obstacle(creation_finding(refusal["message"]))] if refusal else [])]


def _finding(pod: Object, events: Sequence[Object]) -> Finding:
    name = f"pod {pod['metadata']['name']}"
    for status in container_statuses(pod):
        ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated")
        is_server = status["name"] == pod["spec"]["containers"][0]["name"]
        # Once may be chance.
        is_repeated = status.get("restartCount", 0) > ("running" in status.get("state", {}))
        if ended and is_repeated and (ended.get("exitCode") or is_server):
            finding = exit_finding(name, status["name"], ended, status["restartCount"])
            return Finding(finding.reason, finding.cause, finding.advice, True, status["name"])
    probed = (event["message"] for event in events_about(pod, events) if event.get("reason") == "Unhealthy")
    return diagnose(pod, events) or Finding(
        "NotReady", f"{name} is not ready: {next(probed, 'it is starting')}", _NOT_READY
    )
