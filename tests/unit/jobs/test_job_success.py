"""When the success of a job without a supervisor stands, whichever of its pods are left."""

import pytest
from support.observing import COMPLETE, END, PAIR, failed, observe
from support.pods import disrupted, ended, running
from support.supervising import condition

ELASTIC = {"module": "torchjob", "nodes": 2, "min_nodes": 1, "max_nodes": 3}
ONE_FAILURE = {**COMPLETE, "failed": 1}


def rebooted(index=0, at="00:10:00"):
    return ended(index=index, code=255, why="Unknown", at=at)


def stranded(index=0):
    return running(index=index, conditions=disrupted("DeletionByTaintManager", "00:10:00"), deleted=True, ready=False)


def stopping(index=0):
    return running(index=index, conditions=disrupted(at="00:55:00"), deleted=True)


def shut_down(index, told, at):
    return ended(index=index, code=143, at=at, reason="Terminated", conditions=disrupted("TerminationByKubelet", told))


def made_at(time, pod):
    return {**pod, "metadata": {**pod["metadata"], "creationTimestamp": f"2026-01-01T{time}Z"}}


@pytest.mark.parametrize(
    ("options", "status", "left", "cause"),
    [
        pytest.param({}, {}, [rebooted()], "NodeLost", id="rebooted"),
        pytest.param({}, {}, [stranded()], "NodeLost", id="stranded"),
        pytest.param(PAIR, {}, [rebooted(), ended(index=1)], "NodeLost", id="beside a peer"),
        pytest.param(PAIR, {}, [ended(), rebooted(1)], "NodeLost", id="peer rebooted"),
        pytest.param(PAIR, {}, [ended(), stranded(1)], "NodeLost", id="peer stranded"),
        pytest.param(PAIR, {}, [ended(), stopping(1)], "Evicted", id="peer slow to stop"),
    ],
)
def test_it_stands_when_a_lost_pod_outlasts_the_one_that_replaced_it(options, status, left, cause):
    observed = observe({**options, "backoff_limit": 3}, {**ONE_FAILURE, **status}, present=left)

    assert observed.state.phase == "Succeeded"
    assert [attempt["cause"] for attempt in observed.as_result()["attempts"]] == [cause, None]


@pytest.mark.parametrize("left", [[stranded()], [made_at("00:30:00", ended()), stranded(1)]], ids=["first", "peer"])
def test_it_stands_beside_a_pod_that_a_suspension_left_on_a_lost_node(left):
    assert observe(PAIR, COMPLETE, present=left).state.phase == "Succeeded"


@pytest.mark.parametrize(
    ("failures", "left"),
    [
        pytest.param(1, [ended(), rebooted(1, "00:59:45")], id="in the first pause"),
        pytest.param(3, [ended(), rebooted(1, "00:59:20")], id="in a longer pause"),
        pytest.param(1, [ended(), shut_down(1, "00:59:30", "00:59:44")], id="the pause begins as it ends"),
        pytest.param(1, [ended(at="00:59:22"), rebooted(1, "00:59:20")], id="the Job completes late"),
    ],
)
def test_a_peer_that_was_lost_just_before_the_end_may_have_cut_the_training_short(failures, left):
    assert observe({**PAIR, "backoff_limit": 3}, {**COMPLETE, "failed": failures}, present=left).is_resumable


@pytest.mark.parametrize(
    ("seen", "phase"),
    [
        pytest.param({"present": [running(deleted=True), ended(index=1)]}, "Succeeded", id="the first is cleaned up"),
        pytest.param({"present": [running(deleted=True)]}, "Succeeded", id="both are"),
        pytest.param(
            {"present": [ended(index=1)], "departed": [ended(deleted=True)], "taken": [running(deleted=True)]},
            "Succeeded",
            id="the first exits 0 meanwhile",
        ),
        pytest.param(
            {"present": [running(deleted=True)], "departed": [ended(index=1, deleted=True, conditions=disrupted())]},
            "Failed",
            id="only an evicted one exits 0",
        ),
    ],
)
def test_any_node_that_finishes_ends_an_elastic_job_under_the_operator(seen, phase):
    assert observe(ELASTIC, condition("Succeeded", time=END), "operator", **seen).state.phase == phase


def test_what_a_crashed_pod_wrote_is_not_the_output_of_its_successor():
    crashed = ended(code=1, at="00:10:00")
    crashed["status"]["containerStatuses"][0]["state"]["terminated"]["message"] = '{"loss": 9}'

    assert observe({}, failed(1), present=[crashed]).as_result()["outputs"] == {"loss": 9}
    assert observe({"backoff_limit": 1}, ONE_FAILURE, present=[crashed]).as_result()["outputs"] == {}
