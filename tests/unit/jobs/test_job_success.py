"""When the success of a job without a supervisor stands, whichever of its pods are left."""

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.times import now
from support.observing import COMPLETE, END, PAIR, failed, observe
from support.pods import disrupted, ended, running, with_sidecar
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


@pytest.mark.parametrize(
    ("deleted", "finished", "phase"),
    [
        pytest.param("01:00:00", "01:00:00", "Succeeded", id="all within a second"),
        pytest.param("01:00:00", "01:00:03", "Succeeded", id="the node's clock is ahead"),
        pytest.param("00:59:58", "00:59:58", "Failed", id="someone else was quicker"),
    ],
)
def test_the_operators_own_clean_up_does_not_cut_the_training_short(deleted, finished, phase):
    server = running("ps", deleted=True, runner=True)
    server["metadata"] |= {"deletionTimestamp": f"2026-01-01T{deleted}Z", "deletionGracePeriodSeconds": 0}
    left = [ended(at=finished, runner=True), server]

    observed = observe(
        {"ps": {"replicas": 1}, "worker": {"replicas": 1}}, condition("Succeeded", time=END), "operator", present=left
    )

    assert observed.state.phase == phase


@pytest.mark.parametrize(
    ("options", "awaited"),
    [({"success_policy": "AllWorkers"}, "worker"), ({"evaluator": {}, "wait_for_evaluator": True}, "evaluator")],
)
def test_a_chief_beside_a_sidecar_does_not_end_a_job_set_that_awaits_others(options, awaited):
    def phase(other):
        left = [with_sidecar(ended("chief", runner=True)), other]
        return observe({"chief": {}, "worker": {"replicas": 1}, **options}, {}, "jobset", present=left).state.phase

    assert phase(running(awaited, runner=True)) == "Running"
    assert phase(ended(awaited, runner=True)) == "Succeeded"


def test_a_sidecar_does_not_keep_an_elastic_job_running_under_the_operator():
    left = [running(runner=True), with_sidecar(ended(index=1, runner=True))]

    assert observe(ELASTIC, condition("Running"), "operator", present=left).state.phase == "Succeeded"


def test_a_sidecar_gets_its_time_after_a_crash_so_that_the_controller_may_still_retry():
    crashed = ended(code=3, runner=True)
    crashed["status"]["containerStatuses"][0]["state"]["terminated"]["finishedAt"] = now()

    assert (
        observe({"backoff_limit": 3, "grace_period": 600}, {}, present=[with_sidecar(crashed)]).state.phase == "Running"
    )
