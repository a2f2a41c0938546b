# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What to do next: record an outcome or a loss, run the roles, stop them or clean up. Pure."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ..common.causes import Loss, finished_at, is_stranded, needs_forcing, started_at
from ..common.ledger import Ledger
from ..common.names import KEEPER_ROLE, SUPERVISOR_ROLE, WAITING_ANNOTATION
from ..common.objects import Object, is_active, is_deleted, owner_uids, true_condition
from ..common.times import seconds_between
from ..common.verdict import FAILED, SUCCEEDED, Outcome, Verdict
from ..judge.model import Case, Replica
from ..judge.ruling import judge
from ..judge.success import has_sidecars_left, has_succeeded, is_finishing
from .blocking import refusal_deadline, unblocking
from .calls import deleting, expiring, halting_all, nudging_all
from .model import EXIT_FAILED, EXIT_INTERRUPTED, Assignment, Call, Decision, Snapshot, role_of
from .pinning import keeping_sources
from .queueing import is_being_stopped, joined, past_deadline, releasing, was_stopped, with_group
from .replicas import lost_servers, read_replicas, role_workloads
from .roles import run_replicas

Inquiry = Callable[[Loss], "Loss | None"]

#: How long a pod that sets no grace period of its own gets once the training is over.
STOP_SECONDS = 5


def decide(job: Assignment, seen: Snapshot, inquire: Inquiry) -> Decision:
    """Nothing is acted on before it is recorded: without the record, a new supervisor would train again."""
    decision = _finish(job, seen, seen.verdict) if seen.verdict else _metered(job, seen, _run(job, seen, inquire))
    pods = [*seen.pods, *seen.helpers]
    is_over = seen.verdict or decision.exit_code is not None
    released = releasing(seen.keepers, seen.keeper_jobs) if is_over else []
    # Such a pod keeps its name in DNS, its volumes, and its Job from ending.
    forced = [deleting("Pod", pod, 0) for pod in pods if needs_forcing(pod, seen.now) and role_of(pod) != KEEPER_ROLE]
    is_waiting = decision.is_waiting or any(is_deleted(pod) and is_active(pod) for pod in pods)
    calls = [*forced, *released, *decision.calls]
    nudges = [] if calls else nudging_all(seen.workloads, seen.now)
    return replace(decision, calls=calls, nudges=nudges, is_waiting=is_waiting)


def after_refusal(job: Assignment, seen: Snapshot, role: str, status: int, message: str) -> Decision | None:
    """What follows from the API server's refusal to create a role; None where that says nothing of the job."""
    if status in (400, 422):
        return Decision(outcome=Outcome(FAILED, "InvalidRole", f"{role} was refused: {message}"))
    if status not in (403, 409):
        return None
    note = f"{role} cannot be created yet: {message}"
    patch = _patching_anchor(job, {"metadata": {"annotations": {WAITING_ANNOTATION: note}}})
    return Decision([] if seen.notes.get(WAITING_ANNOTATION) == note else [patch], is_waiting=True)


def _run(job: Assignment, seen: Snapshot, inquire: Inquiry) -> Decision:
    replicas = read_replicas(job, seen)
    resumes = {"resume": True, "fail": False}.get(seen.live.get("on_interruption", ""), job.resumes)
    if ledger := keeping_sources(job, seen, replicas, resumes):
        return Decision(ledger=ledger)
    if not has_succeeded(replicas) and (outcome := _ended_from_outside(job, seen)):
        return Decision(ledger=seen.ledger.closing(None, seen.now) if seen.ledger.start_time else None, outcome=outcome)
    if is_being_stopped(seen):
        return Decision(is_waiting=True)
    resumes = resumes or was_stopped(seen, replicas)
    if ruling := judge(Case(replicas, seen.ledger, seen.now, resumes, lost_servers(job, seen), inquire)):
        return Decision(ledger=ruling.ledger, outcome=ruling.outcome, is_waiting=True)
    if seen.is_suspended:
        return Decision(halting_all(seen.workloads), exit_code=EXIT_INTERRUPTED)
    if blocked := unblocking(job, seen, replicas):
        return blocked
    if (ledger := with_group(job, seen, replicas)) != seen.ledger:
        return Decision(ledger=ledger)
    decision = joined(job, seen, run_replicas(job, seen, replicas))
    lingering = list(filter(has_sidecars_left, replicas))
    deadline = refusal_deadline(seen, replicas)
    return replace(
        decision,
        calls=[*decision.calls, *_stopping_sidecars(lingering, seen.now)],
        is_waiting=decision.is_waiting or bool(lingering) or seen.now <= (deadline or ""),
        is_refused=seen.now > (deadline or "~"),
    )


def _ended_from_outside(job: Assignment, seen: Snapshot) -> Outcome | None:
    for workload in (seen.anchor, *role_workloads(seen).values()):
        failure = true_condition(workload, "FailureTarget", "Failed") or {}
        if failure.get("reason") == "DeadlineExceeded" or (failure and workload is seen.anchor):
            return Outcome(FAILED, failure.get("reason", FAILED), failure.get("message", ""))
    # Making a deleted role again would repeat its training.
    missing = sorted(job.roles.keys() - role_workloads(seen).keys())
    if missing and seen.ledger.staffed:
        return Outcome(FAILED, "RoleDeleted", f"{job.name}-{missing[0]} was deleted while the job ran")
    return past_deadline(job, seen)


def _stopping_sidecars(replicas: list[Replica], now: str) -> list[Call]:
    """Pods that have yet to start may need what these hold."""
    return [deleting("Pod", replica.pods[-1]) for replica in replicas if not is_finishing(replica, now)]


def _metered(job: Assignment, seen: Snapshot, decision: Decision) -> Decision:
    pods = [] if decision.outcome or seen.is_suspended else seen.pods
    gpus = sum(job.rules[role_of(pod)].gpus for pod in pods if pod["status"].get("phase") == "Running")
    ledger = _with_time_unseen(job, seen, decision.ledger or seen.ledger).holding(gpus, seen.now)
    return replace(decision, ledger=None if ledger == seen.ledger else ledger)


def _with_time_unseen(job: Assignment, seen: Snapshot, ledger: Ledger) -> Ledger:
    """The first pods may have run, and even ended, before any supervisor looked."""
    begun = [(pod, start) for pod in seen.pods if job.rules[role_of(pod)].gpus and (start := started_at(pod))]
    if ledger.metered or not begun:
        return ledger
    spans = ((pod, max(seconds_between(start, finished_at(pod) or seen.now), 0)) for pod, start in begun)
    unseen = sum(job.rules[role_of(pod)].gpus * seconds for pod, seconds in spans)
    return replace(ledger, metered=seen.now, gpu_seconds=ledger.gpu_seconds + unseen)


def _finish(job: Assignment, seen: Snapshot, verdict: Verdict) -> Decision:
    calls: list[Call] = []
    if job.clean != "None" or verdict.reason == "DeadlineExceeded":
        calls = [call for workload in seen.workloads for call in _clean_up(job, seen, workload)]
        if any(is_active(pod) and not is_stranded(pod, seen.now) for pod in seen.pods):
            return Decision(calls)
    if job.ttl is not None:
        calls += [expiring(workload, job.ttl) for workload in seen.workloads if workload["kind"] == "Job"]
    # A predecessor on a node that has just been lost would keep the anchor from ending, with nobody left to remove it.
    leaving = (pod for pod in seen.helpers if role_of(pod) == SUPERVISOR_ROLE and is_deleted(pod) and is_active(pod))
    calls += [deleting("Pod", pod, 0) for pod in leaving]
    if verdict.phase == SUCCEEDED:
        return Decision(calls, exit_code=0)
    # Until now Kubernetes has replaced any supervisor that failed.
    return Decision([*calls, _patching_anchor(job, {"spec": {"backoffLimit": 0}})], exit_code=EXIT_FAILED)


def _clean_up(job: Assignment, seen: Snapshot, workload: Object) -> list[Call]:
    """A Job with finished pods to keep is stopped; any other workload is deleted."""
    pods = [pod for pod in seen.pods if workload["metadata"]["uid"] in owner_uids(pod)]
    if job.clean != "All" and workload["kind"] == "Job" and not all(is_active(pod) or is_deleted(pod) for pod in pods):
        return halting_all([workload])
    # Before its controller does: the kubelet does not shorten a grace period that has begun.
    hurried = "terminationGracePeriodSeconds" not in job.roles[role_of(workload)]["spec"]["template"]["spec"]
    calls = [deleting("Pod", pod, STOP_SECONDS) for pod in pods if hurried and is_active(pod) and not is_deleted(pod)]
    return [*calls, deleting(workload["kind"], workload)]


def _patching_anchor(job: Assignment, patch: Object) -> Call:
    return Call("PATCH", "Job", job.name, {**patch, "metadata": {**patch.get("metadata", {}), "uid": job.uid}})
