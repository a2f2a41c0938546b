"""When an attempt that cannot start whole gives back what it holds, and when it is only slow."""

from dataclasses import replace

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.ledger import Attempt
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.times import later, seconds_between
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor import blocking
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.reconcile import decide
from support.pods import container, ended, pod, running
from support.supervising import NOW, assignment, seen

PAIR = assignment("torchjob", nodes=2, gpus=1)
SHARDS = assignment("batch_job", replicas=2)
LONG_AGO = "2026-01-01T00:00:00Z"
NO_SECRET = {"reason": "CreateContainerConfigError", "message": 'secret "late" not found'}


def ago(seconds):
    return later(NOW, -seconds)


def started(active, at=LONG_AGO):
    """A Job's status."""
    return {"startTime": at, "active": active}


def made(of, at):
    return {**of, "metadata": {**of["metadata"], "creationTimestamp": at}}


def waiting(index, since=LONG_AGO, role="worker", **state):
    return pod(role, index, "Pending", [container(waiting=state)], startTime=since)


def decided(job, **state):
    return decide(job, seen(job, **state), lambda _crash: None)


def causes(decision):
    assert decision.outcome is None
    return [attempt.cause for attempt in decision.ledger.ended] if decision.ledger else []


def test_a_job_that_got_a_part_of_its_pods_gives_them_back_at_no_cost():
    decision = decided(PAIR, pods=[running()], worker=started(1))

    ledger = decision.ledger
    assert (causes(decision), ledger.floor, ledger.crashes, ledger.stalls) == (["Blocked"], 1, 0, 0)
    assert ledger.due > NOW and "ResourceQuota" in decision.obstacle and decision.is_refused


@pytest.mark.parametrize(
    ("job", "state"),
    [
        (PAIR, {"pods": [running()], "worker": {}}),
        (PAIR, {"pods": [running()], "worker": started(1, ago(10))}),
        (PAIR, {"pods": [made(running(), ago(10))], "worker": started(1)}),
        (PAIR, {"pods": [running()], "worker": started(2)}),
        (PAIR, {"pods": [ended()], "worker": {**started(0), "succeeded": 1}}),
        (SHARDS, {"pods": [running()], "worker": started(1)}),
        (assignment(chief={}, evaluator={}), {"pods": [running("chief")], "evaluator": started(0)}),
    ],
    ids=["busy controller", "just begun", "still being made", "counted", "partly done", "shards", "evaluator"],
)
def test_a_missing_pod_alone_blocks_nothing(job, state):
    decision = decided(job, **state)

    assert (causes(decision), decision.is_refused) == ([], False)


@pytest.mark.parametrize(
    ("count", "seconds", "expected"), [(500, 300, []), (500, 601, ["Blocked"]), (499, 16, ["Blocked"])]
)
def test_a_big_job_gets_time_between_its_batches(count, seconds, expected):
    pods = [made(running(index=index), ago(seconds)) for index in range(count)]

    assert causes(decided(assignment("torchjob", nodes=600), pods=pods, worker=started(count))) == expected


def test_a_job_that_got_no_pod_keeps_its_attempt_and_stops_polling():
    early, late = (decided(PAIR, worker=started(0, ago(seconds))) for seconds in (10, 16))

    assert (causes(early), early.is_refused, early.is_waiting) == ([], False, True)
    assert (causes(late), late.is_refused, late.is_waiting) == ([], True, False)


@pytest.mark.parametrize(
    ("state", "blocks"),
    [
        (NO_SECRET, True),
        ({"reason": "InvalidImageName"}, True),
        ({"reason": "ImagePullBackOff", "message": "Back-off pulling image: registry/train:1: not found"}, True),
        ({**NO_SECRET, "since": ago(119)}, False),
        ({"reason": "ContainerCreating"}, False),
        ({"reason": "ErrImagePull", "message": "failed to copy: unexpected EOF"}, False),
        ({"reason": "ImagePullBackOff", "message": 'Back-off pulling image "train:1"'}, False),
        ({"reason": "CreateContainerConfigError", "message": "failed to prepare subPath for volumeMount"}, False),
    ],
)
def test_only_a_fault_that_lasts_blocks(state, blocks):
    decision = decided(PAIR, pods=[running(), waiting(1, **state)], worker=started(2))

    assert causes(decision) == ["Blocked"] * blocks
    assert decision.obstacle == (state.get("message", state["reason"]) if blocks else "")


def test_a_pod_that_waits_for_a_node_blocks_nothing():
    assert causes(decided(PAIR, pods=[running(), pod(index=1, phase="Pending")], worker=started(2))) == []


@pytest.mark.parametrize(("other", "expected"), [(running(), []), (waiting(0, **NO_SECRET), ["Blocked"])])
def test_shards_give_back_only_if_none_can_start(other, expected):
    assert causes(decided(SHARDS, pods=[other, waiting(1, **NO_SECRET)], worker=started(2))) == expected


def test_pauses_grow_to_a_limit_and_differ_between_jobs():
    def pause(in_a_row, uid="uid", broken=None):
        ledger = {"number": in_a_row, "ended": [Attempt(number, cause="Blocked") for number in range(in_a_row)]}
        decision = blocking.giving_back(replace(PAIR, uid=uid), seen(PAIR, ledger=ledger), broken)
        return seconds_between(NOW, decision.ledger.due)

    assert 5 <= pause(0) <= 15 and 40 <= pause(3) <= 120 and 150 <= pause(99) <= 450
    assert 30 <= pause(0, broken=waiting(0, **NO_SECRET)) <= 90
    assert len({pause(3, uid) for uid in "abcd"}) == 4


def of_job(uid, role, seconds, **fields):
    each = made(pod(role, **fields), ago(seconds))
    return {**each, "metadata": {**each["metadata"], "name": f"{uid}-{role}", "ownerReferences": [{"uid": uid}]}}


OLDER = of_job("older", "supervisor", 5000)


@pytest.mark.parametrize(
    ("age", "others", "leaves"),
    [
        (20, [], False),
        (20, [OLDER], True),
        (20, [of_job("younger", "supervisor", 10)], False),
        (20, [of_job("older", "supervisor", 5000, phase="Failed")], False),
        (20, [OLDER, of_job("uid", "worker", 20)], True),
        (20, [OLDER, of_job("older", "worker", 20, deleted=True)], True),
        (20, [OLDER, of_job("third", "worker", 20)], False),
        (1801, [OLDER, of_job("third", "worker", 20)], True),
        (1801, [OLDER, of_job("older", "worker", 20)], False),
    ],
)
def test_a_supervisor_leaves_only_for_an_older_one_that_waits_too(age, others, leaves):
    own = of_job("uid", "supervisor", age)

    assert blocking.is_in_the_way(PAIR, own, [own, *others], NOW) == leaves


@pytest.mark.parametrize(("age", "seconds"), [(20, 20), (5000, 600)])
def test_it_looks_around_more_seldom_as_it_waits(age, seconds):
    assert blocking.next_look_around(of_job("uid", "supervisor", age), NOW) == later(NOW, seconds)
