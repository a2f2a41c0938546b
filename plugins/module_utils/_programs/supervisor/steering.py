# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What to do next: record an outcome or a loss, run the roles, stop them or clean up. Pure."""

from __future__ import annotations

import json
from dataclasses import replace

from ..common.causes import is_stranded, needs_forcing
from ..common.names import VERDICT_ANNOTATION, WAITING_ANNOTATION
from ..common.objects import Object, is_active, is_deleted, owner_uids
from ..common.verdict import Outcome
from .calls import deleting, expiring, halting_all, nudging_all
from .judging import judge
from .model import EXIT_FAILED, EXIT_INTERRUPTED, Assignment, Call, Decision, Snapshot, role_of
from .recovery import Inquiry, recover
from .seats import read_seats
from .staffing import staff

#: How long a pod that sets no grace period of its own gets once the training is over.
STOP_SECONDS = 5


def decide(job: Assignment, seen: Snapshot, inquire: Inquiry) -> Decision:
    """Nothing is acted on before it is recorded: without the record, a new supervisor would train again."""
    decision = _finish(job, seen) if VERDICT_ANNOTATION in seen.notes else _metered(job, seen, _run(job, seen, inquire))
    pods = [*seen.pods, *seen.helpers]
    # Such a pod keeps its name in DNS, its volumes, and its Job from ending.
    forced = [deleting("Pod", pod, 0) for pod in pods if needs_forcing(pod, seen.now)]
    is_waiting = decision.is_waiting or any(is_deleted(pod) and is_active(pod) for pod in pods)
    calls = [*forced, *decision.calls]
    nudges = [] if calls else nudging_all(seen.workloads, seen.now)
    return replace(decision, calls=calls, nudges=nudges, is_waiting=is_waiting)


def after_refusal(job: Assignment, seen: Snapshot, role: str, status: int, message: str) -> Decision | None:
    """What follows from the API server's refusal to create a role; None where that says nothing of the job."""
    if status in (400, 422):
        return Decision(outcome=Outcome("Failed", "InvalidRole", f"{role} was refused: {message}"))
    if status != 409 and "exceeded quota" not in message:
        return None
    note = f"{role} cannot be created yet: {message}"
    patch = _patching_anchor(job, {"metadata": {"annotations": {WAITING_ANNOTATION: note}}})
    return Decision([] if seen.notes.get(WAITING_ANNOTATION) == note else [patch], is_waiting=True)


def _run(job: Assignment, seen: Snapshot, inquire: Inquiry) -> Decision:
    seats = read_seats(job, seen)
    if outcome := judge(job, seen, seats):
        return Decision(ledger=seen.ledger.closing(None, seen.now) if seen.ledger.start_time else None, outcome=outcome)
    if recovery := recover(job, seen, seats, inquire):
        return recovery
    if seen.is_suspended:
        return Decision(halting_all(seen.workloads), exit_code=EXIT_INTERRUPTED)
    return staff(job, seen, seats)


def _metered(job: Assignment, seen: Snapshot, decision: Decision) -> Decision:
    pods = [] if decision.outcome or seen.is_suspended else seen.pods
    gpus = sum(job.rules[role_of(pod)].gpus for pod in pods if pod["status"].get("phase") == "Running")
    ledger = (decision.ledger or seen.ledger).holding(gpus, seen.now)
    return replace(decision, ledger=None if ledger == seen.ledger else ledger)


def _finish(job: Assignment, seen: Snapshot) -> Decision:
    verdict = json.loads(seen.notes[VERDICT_ANNOTATION])
    calls: list[Call] = []
    if job.clean != "None" or verdict["reason"] == "DeadlineExceeded":
        calls = [call for workload in seen.workloads for call in _clean_up(job, seen, workload)]
        if any(is_active(pod) and not is_stranded(pod, seen.now) for pod in seen.pods):
            return Decision(calls)
    if job.ttl is not None:
        calls += [expiring(workload, job.ttl) for workload in seen.workloads if workload["kind"] == "Job"]
    if verdict["phase"] == "Succeeded":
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
