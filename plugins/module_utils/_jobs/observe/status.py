# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One status shape for every kind and backend, from an anchor, its pods and their events. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from ..._core.text import printable
from ..._kube.resources import Object, dig
from ..._pods.diagnosis import Finding, container_statuses, diagnose, diagnose_creation, exit_finding, restart_count
from ..._pods.queues import ENTRY_SECONDS, QueueEntry
from ..._pods.single_node import volume_of
from ..._programs.common.causes import BLOCKED, CRASHED, NODE_LOST, has_finished_its_work, is_unreachable, loss_of
from ..._programs.common.ledger import MOST_STALLS, Ledger
from ..._programs.common.names import KEEPER_ROLE, PRIORITY_LABEL, SUPERVISOR_ROLE, TENSORBOARD_ROLE, WAITING_ANNOTATION
from ..._programs.common.objects import attempt_of, is_active, is_deleted
from ..._programs.common.pod_group import is_gated
from ..._programs.common.times import later, now
from ..._programs.common.verdict import INTERRUPTED, UNCONFIRMED
from ..model.framework import Fault
from ..model.job import Job
from ..model.output import folder_of
from ..model.state import FAILED, PENDING, QUEUED, RUNNING, SUCCEEDED, SUSPENDED, Size, State
from ..model.tensorboard import describe_tensorboard
from .delegated import Delegated
from .outputs import read_outputs
from .sources import awaiting_unpinning, describe_sources, mixed_warnings, with_reports

#: The phase of a pod that was still running when its job's end removed it.
STOPPED = "Stopped"
#: That of a pod on an unreachable node.
UNKNOWN = "Unknown"
_SELF_EXPLAINED = ("RoleDeleted", "InvalidRole", INTERRUPTED, UNCONFIRMED)


@dataclass(frozen=True)
class JobProblem:
    finding: Finding
    pod: Object | None = None


@dataclass(frozen=True)
class Observation:
    job: Job
    #: The job's pods that exist now, helpers included.
    present: Sequence[Object] = ()
    #: The last known state of pods that were deleted while watched.
    departed: Sequence[Object] = ()
    events: Sequence[Object] = ()
    logs: dict[str, str] = field(default_factory=dict)
    #: Pods as a wait first saw them being deleted while they ran.
    taken: Sequence[Object] = ()
    #: By name, those that hold a pod up.
    claims: Mapping[str, Object] = field(default_factory=dict)
    #: By pod name, what the logs of a failed job say.
    faults: Mapping[str, Fault] = field(default_factory=dict)
    entry: QueueEntry | None = None
    #: Whether a wait has followed it since before its end.
    is_watched: bool = False

    @property
    def _recorded(self) -> list[Object]:
        return self.job.verdict.pods if self.job.verdict else []

    @cached_property
    def _delegated(self) -> Delegated:
        known = {pod["metadata"]["uid"]: pod for pod in (*self._recorded, *self.departed, *self.present)}
        pods, taken = sorted(filter(self.trains, known.values()), key=_age), list(filter(self.trains, self.taken))
        return Delegated(self.job, self.job.state_with(self.present), pods, taken, self.entry, self.is_watched)

    @cached_property
    def state(self) -> State:
        return self._delegated.state

    @cached_property
    def ledger(self) -> Ledger:
        ledger, pods = self._counted, sorted(filter(self.trains, (*self.departed, *self.present)), key=_age)
        return replace(ledger, sources=with_reports(self.job, ledger.sources, pods))

    @property
    def _counted(self) -> Ledger:
        job, ended = self.job, self.state.completion_time if self.state.finished else None
        if not (job.ledger and (job.is_supervised or job.verdict)):
            return self._delegated.ledger
        return job.ledger.closing(None, ended).holding(0, ended) if ended and job.ledger.start_time else job.ledger

    @property
    def is_resumable(self) -> bool:
        """Whether it ended by an interruption, after which a task may carry it on unasked."""
        ended_so = (self.state.phase, self.state.reason) == (FAILED, INTERRUPTED)
        return ended_so and self.job.ledger is not None and self.ledger.stalls < MOST_STALLS

    @property
    def will_resume(self) -> bool:
        """Whether it has only been interrupted, and goes on at the next run of its task."""
        record = self.job.record
        return self.is_resumable and record is not None and record.live.resumes(record.identity.get("backoff_limit"))

    @cached_property
    def culprit(self) -> Object | None:
        """The pod whose log bears on a failure."""
        loss = self.ledger.last_loss
        if self.state.reason == INTERRUPTED and loss:
            return next((pod for pod in reversed(self.pods) if pod["metadata"]["name"] == loss.pod), None)
        return self.problems[0].pod if self.problems else self.deciding_pod

    def trains(self, pod: Object) -> bool:
        return self.place(pod)[0] not in (SUPERVISOR_ROLE, KEEPER_ROLE, TENSORBOARD_ROLE)

    @cached_property
    def pods(self) -> list[Object]:
        """The training pods. Once the job has ended, what was recorded then outranks what its clean-up did to them."""
        ended = self.state.finished
        known = {pod["metadata"]["uid"]: pod for pod in (*(self.departed if ended else ()), *self.present)}
        for uid, pod in known.items():
            if ended and has_finished_its_work(pod):
                known[uid] = _succeeded(pod)
            elif ended and is_deleted(pod) and self._outlived_the_job(pod):
                known[uid] = _stopped(pod)
            elif is_unreachable(pod):
                known[uid] = {**pod, "status": {"phase": UNKNOWN}}
        for pod in self._recorded:
            live = known.get(pod["metadata"]["uid"])
            if live is None or is_deleted(live) or not is_active(pod) or self._ending(pod):
                known[pod["metadata"]["uid"]] = self._as_recorded(pod)
        training = filter(self.trains, known.values())
        return sorted(training, key=lambda pod: (str(self.place(pod)[0]), self.place(pod)[1], _age(pod)))

    def _as_recorded(self, pod: Object) -> Object:
        """Its main container decides its phase."""
        if has_finished_its_work(pod):
            return _succeeded(pod)
        if self._ending(pod) and not restart_count(pod):
            return {**pod, "status": {**pod["status"], "phase": FAILED}}
        return _stopped(pod) if is_active(pod) and not restart_count(pod) else pod

    def _outlived_the_job(self, pod: Object) -> bool:
        ending = self._ending(pod)
        killed = ending.get("exitCode") in (137, 143) and ending.get("reason") != "OOMKilled"
        after_the_end = (ending.get("finishedAt") or "~") >= (self.state.completion_time or "")
        return not restart_count(pod) and (is_active(pod) or (killed and after_the_end))

    def place(self, pod: Object) -> tuple[str | None, int]:
        return self.job.place(pod)

    @cached_property
    def current(self) -> list[Object]:
        """Of each role and index, the latest attempt."""
        return list({self.place(pod): pod for pod in self.pods}.values())

    @cached_property
    def deciding_pod(self) -> Object | None:
        role = self.job.deciding_role
        return next((pod for pod in self.current if self.place(pod)[0] == role), None)

    @property
    def is_leader_stuck(self) -> bool:
        """Whether the deciding pod is waiting for something that will not come."""
        pod = self.deciding_pod
        hopeless = any(problem.pod is pod and problem.finding.hopeless for problem in self.problems)
        return pod is not None and hopeless and self.place(pod)[1] == 0 and pod["status"].get("phase") == PENDING

    @cached_property
    def started(self) -> bool:
        """Whether every pod that the job should have is running or has run."""
        floor = self.job.ledger.floor if self.job.ledger and self.job.is_supervised else 0
        staying = [pod for pod in self.current if not (is_deleted(pod) and is_active(pod)) and attempt_of(pod) >= floor]
        begun = [pod for pod in staying if pod["status"].get("phase", PENDING) not in (PENDING, UNKNOWN)]
        begun = [pod for pod in begun if not loss_of(pod) or self._is_tolerated(pod)]
        return self.state.phase == RUNNING and len(begun) >= self.job.pod_count and not self.state.resizing

    @cached_property
    def problems(self) -> list[JobProblem]:
        """What is wrong, the likeliest root cause first: a pod that cannot start, else the first to have crashed."""
        if self.state.phase in (SUCCEEDED, SUSPENDED):
            return []
        if self.state.reason == QUEUED:
            # A queue that is given as a label and a default queue wait for as long as it takes.
            insists, finding = self.job.record and self.job.record.live.queue, self._queue_finding
            return [JobProblem(finding if insists else replace(finding, hopeless_after=None))] if finding else []
        found = [JobProblem(finding, pod) for pod in self.current if (finding := self._diagnose_with_log(pod))]
        if self.state.stuck:
            found = [replace(each, finding=replace(each.finding, hopeless=True)) for each in found]
        if not self.state.finished:
            found += [*self._supervisor_problems(), *(() if self.started else self._creation_problems())]
            found += self._keeper_problems()
        return sorted(found, key=self._blame)

    @property
    def _queue_finding(self) -> Finding | None:
        job, entry = self.job, self.entry
        is_whole = self.state.reason == QUEUED and not (job.group and any(map(is_deleted, self.pods)))
        # A pod group gets its Workload only once all its pods are there.
        if entry is None or not (is_whole or (self._awaits_admission and entry.stored)):
            return None
        queue = job.queue if job.group else job.anchor_queue
        finding, loss = entry.finding(str(queue), job.labels.get(PRIORITY_LABEL)), self.ledger.last_loss
        is_anew = job.group and job.group.number and loss and loss.cause != SUSPENDED
        return replace(finding, cause=f"{loss}, so it queues anew; {finding.cause}") if is_anew else finding

    @property
    def _awaits_admission(self) -> bool:
        job = self.job
        return bool(job.queueing and self.state.phase == PENDING and not (job.group and job.group.admitted))

    def _blame(self, problem: JobProblem) -> tuple[bool, bool, bool, str, bool]:
        pod = problem.pod
        tolerated = pod is not None and self._is_tolerated(pod)
        ended = self._ending(pod).get("finishedAt") if pod else None
        is_echo = (fault := self.fault_of(pod)) is not None and fault.is_echo
        return not problem.finding.hopeless, is_echo, tolerated, ended or "~", problem.finding.reason != "OOMKilled"

    def _is_tolerated(self, pod: Object) -> bool:
        resizable = self.job.record.live.replicas if self.job.record else {}
        return pod is not self.deciding_pod and self.place(pod)[0] in resizable

    def fault_of(self, pod: Object | None) -> Fault | None:
        return self.faults.get(pod["metadata"]["name"]) if pod else None

    def _diagnose_with_log(self, pod: Object) -> Finding | None:
        """The pod that failed first may be the last to end, and be stopped before it does."""
        finding, fault = self._diagnose(pod), self.fault_of(pod)
        if fault and finding and finding.container:
            return replace(finding, cause=f"{finding.cause}: {fault.summary}")
        if fault and not finding and not fault.is_echo and pod["status"].get("phase") != SUCCEEDED:
            return Finding("Error", f"pod {pod['metadata']['name']} failed: {fault.summary}", "Correct the program.")
        return finding

    def _diagnose(self, pod: Object) -> Finding | None:
        if pod["status"].get("phase") == STOPPED or (self.job.queueing and is_gated(pod)):
            return None
        if pod["status"].get("phase") == UNKNOWN:
            cause = f"pod {pod['metadata']['name']} is on node {pod['spec'].get('nodeName')}, which does not answer"
            return Finding(NODE_LOST, cause, "It stays there until the node is back, or node_loss_timeout has passed.")
        loss = loss_of(pod)
        if loss and loss.cause != CRASHED and (not self.state.finished or self.state.reason == INTERRUPTED):
            return Finding(loss.cause, str(loss), "")
        own = self.job.kind.framework.diagnose(pod, self.place(pod)[0], self.job.record)
        finding = own or self._general_finding(pod)
        return finding and self._with_volumes(awaiting_unpinning(self.job, pod, finding))

    def _with_volumes(self, finding: Finding) -> Finding:
        volumes = {name: volume_of(self.claims.get(name, {})) for name in finding.claims}
        facts = [f"Claim {name} has {volume}" for name, volume in volumes.items() if volume]
        lost = [attempt.node for attempt in self.ledger.ended[-1:] if attempt.cause == NODE_LOST]
        facts += [f"The last attempt ran on node {node}, which was lost" for node in lost if finding.claims]
        return replace(finding, cause=". ".join([finding.cause.rstrip(". "), *facts])) if facts else finding

    def _general_finding(self, pod: Object) -> Finding | None:
        ending = {} if pod["status"].get("reason") else self._ending(pod)
        if ending.get("exitCode") or ending.get("reason") == "OOMKilled":  # Whatever its sidecars and its phase say.
            return exit_finding(
                f"pod {pod['metadata']['name']}", self.job.main_container(pod), ending, restart_count(pod)
            )
        finding = diagnose(pod, self.events)
        for container in container_statuses(pod) if self.state.phase == FAILED else []:
            # The kill that ends a crash loop is not its cause.
            earlier = dig(container, "lastState", "terminated")
            if earlier and (finding is None or is_deleted(pod)):
                return exit_finding(
                    f"pod {pod['metadata']['name']}", container["name"], earlier, container["restartCount"]
                )
        return finding

    def _supervisor_problems(self) -> Iterable[JobProblem]:
        supervisors = sorted((pod for pod in self.present if self.place(pod)[0] == SUPERVISOR_ROLE), key=_created)
        crashed = [pod for pod in supervisors if self._ending(pod).get("exitCode") not in (None, 0, 143)]
        for pod in [pod for pod in supervisors if not is_deleted(pod)][-1:]:
            finding, ending = diagnose(pod, self.events), self._ending(pod)
            if finding and ending.get("message") == "Forbidden":
                cause = f"its supervisor's account {pod['spec']['serviceAccountName']} lacks permissions"
                finding = Finding(
                    "Forbidden", cause, "Grant it the Role shown in the backends guide.", True, SUPERVISOR_ROLE
                )
            elif finding and (ending.get("reason") == "StartError" or "Image" in finding.reason):
                advice = "Set supervisor_image to an image with python3 that the cluster can pull."
                finding = replace(finding, advice=advice, hopeless=finding.hopeless or bool(ending))
            elif finding and ending and len(crashed) > 1:
                cause = f"its supervisor keeps failing: {ending.get('message') or finding.cause}"
                advice = "Check supervisor_image and helper_pod, and that pods may reach the API server."
                finding = replace(finding, cause=cause, advice=advice, hopeless=True)
            elif ending:
                continue  # Kubernetes replaces a supervisor that was killed.
            if finding and (finding.hopeless or not self.started):
                yield JobProblem(finding, pod)

    def _keeper_problems(self) -> Iterable[JobProblem]:
        """Kueue may have given it another flavor than the training pods. They may yet finish in time."""
        for pod in (pod for pod in self.present if self.place(pod)[0] == KEEPER_ROLE):
            is_awaited = pod["status"].get("phase") == PENDING and not (is_gated(pod) or is_deleted(pod))
            if finding := is_awaited and diagnose(pod, self.events):
                cure = "Give helper_pod a nodeSelector for a flavor that has nodes."
                cure = finding.advice if pod["spec"].get("nodeName") else cure
                advice = f"Kueue stops the training unless this pod starts. {cure}"
                yield JobProblem(Finding(finding.reason, finding.cause, advice), self.deciding_pod)

    def _creation_problems(self) -> Iterable[JobProblem]:
        """Role Jobs are matched by name; their events count only if they are younger than this run."""
        roles = {**self.job.sizes, **({KEEPER_ROLE: Size(1, 0)} if self.job.group else {})}
        keepers = (pod for pod in self.present if self.place(pod)[0] == KEEPER_ROLE)
        have = Counter(self.place(pod)[0] for pod in (*self.current, *keepers))
        lacking = [role for role in roles if have[role] < roles[role].replicas]
        short = {f"{self.job.name}-{role}{of_a_set}" for role in lacking for of_a_set in ("", "-0")}
        owners = {self.job.uid} | {
            event["involvedObject"].get("uid")
            for event in self.events
            if event["involvedObject"].get("name") in short and _created(event) >= _created(self.job.anchor)
        }
        waiting = dig(self.job.anchor, "metadata", "annotations", WAITING_ANNOTATION) or ""
        if f"{self.job.name}-{waiting.partition(' ')[0]}" in short:
            reason = "QuotaExceeded" if "exceeded quota" in waiting else "FailedCreate"
            yield JobProblem(Finding(reason, waiting, "It starts when that has changed."))
        for uid in owners if short else ():
            finding = diagnose_creation({"metadata": {"uid": uid}}, self.events)
            if finding:
                yield JobProblem(finding)

    @cached_property
    def explanation(self) -> tuple[str, str]:
        """The job's reason and message."""
        state, finding = self.state, self.problems[0].finding if self.problems else None
        if state.phase == FAILED and "DeadlineExceeded" in (state.reason, finding and finding.reason):
            return "DeadlineExceeded", "it ran past active_deadline_seconds. Raise the limit, or train for less."
        if finding and state.reason not in _SELF_EXPLAINED:
            return finding.reason, str(finding)
        if state.phase == FAILED and state.reason not in _SELF_EXPLAINED:
            gone = "The pod that failed is gone, and its log with it: it may have been deleted or evicted."
            return state.reason, printable(f"{state.message.rstrip('.') or state.reason}. {gone}")
        if self._awaits_admission:
            return QUEUED, str(self._queue_finding or f"it is queued in {self.job.queue} until Kueue admits it.")
        loss = self.ledger.last_loss
        if loss and state.phase in (PENDING, RUNNING) and not (self.started or state.reason or state.resizing):
            if loss.cause == BLOCKED:
                cause = dig(self.job.anchor, "metadata", "annotations", WAITING_ANNOTATION)
                return BLOCKED, printable(f"{loss}{f': {cause}' if cause else ''}. It tries again.")
            return "Resuming", printable(f"{loss}, and it starts again.")
        return state.reason, printable(state.message)

    @cached_property
    def _outputs(self) -> tuple[Any, str | None]:
        pod = self.deciding_pod
        if pod is None or (not self.job.verdict and self._delegated.was_replaced(pod)):
            return {}, None
        return read_outputs(self._ending(pod).get("message") or "", len(container_statuses(pod)) or 1)

    @property
    def cut_off(self) -> list[Object]:
        """The pods that the job's success stopped although they had work of their own."""
        stopped = [pod for pod in self.current if pod["status"].get("phase") == STOPPED or is_active(pod)]
        roles = self.job.kind.framework.if_cut_off if self.state.phase == SUCCEEDED else {}
        return [] if self._pods_run_on else [pod for pod in stopped if self.place(pod)[0] in roles]

    @property
    def _pods_run_on(self) -> bool:
        return self.job.record is None or self.job.record.identity.get("clean_pod_policy") == "None"

    @property
    def is_being_cleaned_up(self) -> bool:
        """An operator reports the end before it has stopped the other pods."""
        holding = (pod for pod in self.present if self.trains(pod) and not is_unreachable(pod))
        return (
            self.state.phase == SUCCEEDED
            and self.job.is_over
            and not self._pods_run_on
            and any(map(is_active, holding))
        )

    @property
    def warnings(self) -> list[str]:
        dropped, advice = self._outputs[1], self.job.kind.framework.if_cut_off
        warnings = [f"The outputs of {self.job} are empty: {dropped}."] if dropped else []
        for role in dict.fromkeys(str(self.place(pod)[0]) for pod in self.cut_off):
            warnings.append(f"The {role} of {self.job} was stopped before it had finished. {advice[role]}")
        warnings += self._on_sidecars()
        warnings += mixed_warnings(self.job, self.ledger.sources)
        finding, is_young = self._queue_finding, now() < later(_created(self.job.anchor) or now(), ENTRY_SECONDS)
        if finding and finding.hopeless_after and self.entry and (self.entry.stored or not is_young):
            warnings.append(f"{self.job} cannot start: {finding}")
        return warnings

    def _on_sidecars(self) -> Iterable[str]:
        """Of the pods that succeeded, the other containers that did not."""
        for pod in (pod for pod in self.current if pod["status"].get("phase") == SUCCEEDED == self.state.phase):
            for status in pod["status"].get("containerStatuses", []):
                code = dig(status, "state", "terminated", "exitCode")
                how = "had to be stopped" if code is None else f"failed with exit code {code}"
                if code != 0 and status["name"] != self.job.main_container(pod):
                    yield f"{self.job} succeeded, but container {status['name']} of {pod['metadata']['name']} {how}."

    def summary(self) -> str:
        """Such as `chief: 1 Running; worker: 1 Running, 1 Pending`."""
        phases: dict[str, Counter[str]] = {}
        for pod in self.current:
            phases.setdefault(str(self.place(pod)[0]), Counter())[pod["status"].get("phase", PENDING)] += 1
        listed = (
            f"{role}: {', '.join(f'{n} {phase}' for phase, n in count.items())}" for role, count in phases.items()
        )
        return "; ".join(listed) or "no training pods"

    def as_result(self) -> Object:
        job, (reason, message) = self.job, self.explanation
        attempts: Counter[tuple[str | None, int]] = Counter()
        pods = []
        for pod in self.pods:
            pods.append(self._describe_pod(pod, attempts[self.place(pod)]))
            attempts[self.place(pod)] += pod["status"].get("phase") == FAILED
        ledger = self.ledger
        return {
            "name": job.name,
            "namespace": job.namespace,
            "kind": job.kind.name,
            "backend": job.backend.name,
            "supervised": job.is_supervised,
            "uid": job.uid,
            "run_name": job.run_name,
            "labels": job.labels,
            "phase": self.state.phase,
            "reason": reason,
            "message": message,
            "creation_time": job.anchor["metadata"].get("creationTimestamp"),
            "start_time": self.state.start_time,
            "completion_time": self.state.completion_time,
            "gpus": job.gpus,
            "gpu_hours": round(ledger.gpu_seconds_until(now()) / 3600, 4),
            "attempts": self._attempts(),
            "sources": describe_sources(ledger.sources, job.inputs, job.deciding_role),
            "pods": pods,
            "logs": self.logs,
            "outputs": self._outputs[0],
            "output": job.output and job.run_name and {"claim": job.output.claim, "path": folder_of(job.run_name)},
            "tensorboard": describe_tensorboard(
                job.namespace, job.name, job.record.live.tensorboard if job.record else None
            ),
            **job.kind.framework.describe(job.sizes, job.record),
        }

    def _attempts(self) -> list[Object]:
        """The ledger names the first pod that was seen to crash, which the logs may correct."""
        attempts, pod = list(map(asdict, self.ledger.attempts)), self.culprit if self.faults else None
        if pod and attempts and attempts[-1]["cause"] == CRASHED:
            attempts[-1] = {**attempts[-1], "pod": pod["metadata"]["name"], "node": pod["spec"].get("nodeName")}
        return attempts

    def _describe_pod(self, pod: Object, earlier_attempts: int) -> Object:
        (role, index), finding = self.place(pod), self._diagnose(pod)
        ending = self._ending(pod) or dig(self._main_status(pod), "lastState", "terminated") or {}
        return {
            "name": pod["metadata"]["name"],
            "role": role,
            "index": index,
            "phase": pod["status"].get("phase", PENDING),
            "node": pod["spec"].get("nodeName"),
            "restarts": restart_count(pod) + earlier_attempts,
            "exit_code": ending.get("exitCode"),
            "reason": finding.reason if finding else ending.get("reason", ""),
        }

    def _main_status(self, pod: Object) -> Object:
        name = self.job.main_container(pod)
        return next((status for status in container_statuses(pod) if status["name"] == name), {})

    def _ending(self, pod: Object) -> Object:
        return dig(self._main_status(pod), "state", "terminated") or {}


def _age(pod: Object) -> tuple[int, str]:
    return attempt_of(pod), _created(pod)


def _created(obj: Object) -> str:
    return str(obj["metadata"].get("creationTimestamp", ""))


def _succeeded(pod: Object) -> Object:
    return {**pod, "status": {**pod["status"], "phase": SUCCEEDED}}


def _stopped(pod: Object) -> Object:
    return {**pod, "status": {"phase": STOPPED}}
