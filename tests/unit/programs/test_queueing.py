"""How the supervisor keeps a job's pods in one of Kueue's pod groups."""

from dataclasses import replace

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.backends.native.keeper import keeper_template
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.pod_group import PodGroup, Queueing
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.model import outline
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.reconcile import decide
from support.intents import intent_of
from support.kueue import GROUP_LABEL, PRIORITY_LABEL, QUEUE_LABEL
from support.pods import ended, evicted, pod, running
from support.supervising import NOW, assignment, seen

ROLES = assignment(chief={}, ps={}, backoff_limit=0, active_deadline_seconds=7200)
SHARDS = assignment("batch_job", replicas=2)
LONG_AGO = "2026-01-01T00:00:00Z"
GROUP = PodGroup("first", "gpus", {"chief": 1, "ps": 1}, has_begun=True, admitted=LONG_AGO)
WAITING = replace(GROUP, admitted=None)
#: The second attempt, before it has any Job.
RESTARTING = {"absent": ["chief", "ps"], "ledger": {"number": 1, "floor": 1, "staffed": False}}


def member(of, attempt=0, created=LONG_AGO):
    labels = {**of["metadata"]["labels"], GROUP_LABEL: "first", "kubetrain.io/attempt": str(attempt)}
    return {**of, "metadata": {**of["metadata"], "labels": labels, "creationTimestamp": created}}


def gated(role, created=LONG_AGO):
    of = member(pod(role, phase="Pending"), created=created)
    return {**of, "spec": {**of["spec"], "nodeName": None, "schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}}


def stopped(role, index=0, reason="WorkloadEvictedDueToPreempted"):
    condition = {"type": "TerminationTarget", "status": "True", "reason": reason, "lastTransitionTime": NOW}
    return member(running(role, index, [condition], deleted=True))


def leaving(keeper, until="2026-01-01T01:00:30Z"):
    return {**keeper, "metadata": {**keeper["metadata"], "deletionTimestamp": until, "deletionGracePeriodSeconds": 30}}


KEEPER, CHIEF, PS = (member(running(role)) for role in ("keeper", "chief", "ps"))


def decided(job=ROLES, group=GROUP, keeper=KEEPER, labels=None, ledger=None, notes=None, **state):
    queueing = Queueing(labels or {QUEUE_LABEL: "gpus"}, keeper_template(intent_of()))
    snapshot = seen(job, ledger={**(ledger or {}), "group": group}, notes=notes, **state)
    snapshot.anchor["metadata"]["annotations"].update(queueing.annotation)
    for each in snapshot.workloads:
        each["metadata"]["labels"] = {**each["metadata"]["labels"], GROUP_LABEL: "first"}
    its_job = {"metadata": {"name": "train-keeper", "uid": "job", "labels": {GROUP_LABEL: "first"}}}
    jobs = [{**its_job, "kind": "Job", "spec": {}, "status": {}}] if keeper else []
    return decide(job, replace(snapshot, helpers=[outline(keeper)] if keeper else [], keeper_jobs=jobs), lambda _: None)


def calls(decision):
    return [f"{call.method} {call.name or call.body['metadata']['name']}" for call in decision.calls]


def queues_anew(decision):
    return bool(decision.ledger) and decision.ledger.group.name != "first"


def test_a_group_is_recorded_before_any_pod_is_made_in_it():
    new = {"absent": ["chief", "ps"], "ledger": {"staffed": False, "start_time": None}, "keeper": None}
    first = decided(group=None, **new)
    assert (calls(first), first.ledger.group.slots) == ([], {"chief": 1, "ps": 1})

    second = decided(group=first.ledger.group, labels={QUEUE_LABEL: "gpus", PRIORITY_LABEL: "high"}, **new)

    assert calls(second) == ["POST train-keeper", "POST train-chief", "POST train-ps"]
    for job in (call.body for call in second.calls):
        template = job["spec"]["template"]
        wanted = {QUEUE_LABEL: "gpus", PRIORITY_LABEL: "high", GROUP_LABEL: first.ledger.group.name}
        assert wanted.items() <= template["metadata"]["labels"].items()
        assert template["metadata"]["labels"]["kubetrain.io/job"] == "train"
        assert template["metadata"]["annotations"]["kueue.x-k8s.io/pod-group-total-count"] == "3"
        assert template["spec"]["schedulingGates"] == [{"name": "kueue.x-k8s.io/admission"}]
        assert QUEUE_LABEL not in job["metadata"]["labels"] and "activeDeadlineSeconds" not in job["spec"]


def test_a_restart_stays_in_the_group():
    made = decided(**RESTARTING)

    assert calls(made) == ["POST train-chief", "POST train-ps"] and made.ledger.group == GROUP


def test_a_restart_waits_until_the_pod_on_a_lost_node_has_left_the_group():
    stranded = member(running("ps", ready=False, deleted=True))

    assert calls(decided(pods=[stranded], **RESTARTING)) == ["DELETE train-ps-0"]


@pytest.mark.parametrize(("reason", "cause"), [("WorkloadEvictedDueToPreempted", "Preempted"), ("Other", "Evicted")])
def test_what_kueue_stops_resumes_as_one_attempt_even_without_retries(reason, cause):
    chief, ps = (stopped(role, reason=reason) for role in ("chief", "ps"))
    assert decided(pods=[chief, PS]).ledger is None

    made = decided(pods=[chief, ps])

    assert (made.outcome, made.ledger.crashes, [each.cause for each in made.ledger.ended]) == (None, 0, [cause])
    assert decided(pods=[member(evicted("chief")), PS]).outcome.phase == "Failed"


@pytest.mark.parametrize(
    ("keeper", "state", "is_ended"),
    [
        (leaving(KEEPER), {"pods": [CHIEF, PS]}, False),
        (leaving(KEEPER), RESTARTING, False),
        (leaving(KEEPER), {"pods": [gated("chief", NOW), gated("ps", NOW)]}, True),
        (leaving(member(running("keeper", ready=False)), LONG_AGO), RESTARTING, False),
        (leaving(KEEPER, "2026-01-01T00:59:00Z"), {"pods": [CHIEF, PS]}, True),
        (leaving(KEEPER, "2026-01-01T00:59:00Z"), {"pods": [CHIEF, member(running("ps", ready=False))]}, False),
    ],
)
def test_a_keeper_that_was_told_to_stop_stays_until_other_pods_hold_the_group(keeper, state, is_ended):
    assert ("DELETE train-keeper-0" in calls(decided(keeper=keeper, **state))) is is_ended


def test_a_keeper_is_replaced_in_its_group_only_if_a_pod_spans_the_gap():
    bridged = decided(keeper=None, pods=[CHIEF, PS]).ledger.group
    assert bridged == replace(GROUP, bridge="uid-train-chief-0")

    assert calls(decided(group=bridged, keeper=None, pods=[CHIEF, PS])) == ["POST train-keeper"]
    assert decided(group=bridged, keeper=gated("keeper"), pods=[CHIEF, PS]).ledger.group == GROUP
    assert queues_anew(decided(group=bridged, keeper=gated("keeper"), **RESTARTING))
    assert queues_anew(decided(keeper=None, **RESTARTING))


def test_a_group_that_has_lost_a_pod_that_exited_0_takes_no_more():
    assert queues_anew(decided(succeeded={"gone": "first"}, **RESTARTING))
    assert not queues_anew(decided(succeeded={"gone": "another"}, **RESTARTING))


@pytest.mark.parametrize(("keeper", "slots"), [(KEEPER, {"worker": 2}), (leaving(stopped("keeper")), {"worker": 1})])
def test_shards_that_kueue_has_stopped_queue_without_those_that_are_done(keeper, slots):
    group, done = replace(GROUP, slots={"worker": 2}), member(ended(runner=True))

    made = decided(SHARDS, group, keeper, pods=[done], ledger={"number": 1, "seat_floors": {"worker-1": 1}})

    assert (made.ledger.group if made.ledger else group).slots == slots


@pytest.mark.parametrize(("created", "is_stuck"), [(NOW, False), (LONG_AGO, True)])
def test_a_pod_that_an_admitted_group_never_lets_through_queues_anew(created, is_stuck):
    assert queues_anew(decided(pods=[gated("chief", created), gated("ps", created)])) is is_stuck


@pytest.mark.parametrize("labels", [{QUEUE_LABEL: "other"}, {QUEUE_LABEL: "gpus", PRIORITY_LABEL: "high"}])
def test_only_a_job_that_waits_is_moved_and_that_ends_no_attempt(labels):
    waiting = {"group": WAITING, "keeper": gated("keeper"), "pods": [gated("chief"), gated("ps")]}
    assert decided(**waiting).ledger is None
    assert decided(labels=labels, pods=[CHIEF, PS]).ledger is None

    moved = decided(labels=labels, **waiting).ledger

    assert (moved.group.number, moved.group.queue, moved.floor, moved.ended) == (1, labels[QUEUE_LABEL], 1, [])


@pytest.mark.parametrize("labels", [{QUEUE_LABEL: "other"}, {QUEUE_LABEL: "gpus", PRIORITY_LABEL: "high"}])
def test_a_job_that_was_moved_leaves_its_old_group(labels):
    waiting = {"labels": labels, "keeper": gated("keeper"), "pods": [gated("chief"), gated("ps")]}
    moved = decided(group=WAITING, **waiting).ledger

    made = decided(group=moved.group, ledger=vars(moved), **waiting)

    assert made.ledger is None
    assert {"DELETE train-keeper-0", "DELETE train-chief-0", "DELETE train-ps-0"} <= set(calls(made))


@pytest.mark.parametrize(("admitted", "reason"), [(LONG_AGO, None), ("2025-12-31T22:00:00Z", "DeadlineExceeded")])
def test_the_deadline_counts_from_the_admission(admitted, reason):
    outcome = decided(group=replace(GROUP, admitted=admitted), pods=[CHIEF, PS]).outcome

    assert (outcome and outcome.reason) == reason


def test_the_time_of_a_suspension_does_not_count_towards_the_deadline():
    made = decided(group=replace(GROUP, admitted="2025-12-31T00:00:00Z"), keeper=None, **RESTARTING)

    assert made.outcome is None and queues_anew(made)


@pytest.mark.parametrize(
    "state",
    [
        {"suspend": True, **RESTARTING},
        {"notes": {"verdict": {"phase": "Failed", "reason": "Why", "message": "", "time": NOW}}},
    ],
)
def test_a_job_that_is_over_or_suspended_ends_its_keeper_at_once(state):
    made = decided(**state)

    assert calls(made)[:2] == ["DELETE train-keeper", "DELETE train-keeper-0"]
    assert made.calls[1].body["gracePeriodSeconds"] == 0
