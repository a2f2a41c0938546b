"""Which jobs take a supervisor, and what is concluded of those that have none."""

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.kinds import KINDS
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.evidence import is_in_doubt
from support.intents import intent_of, job_of, render, workload_of
from support.observing import COMPLETE, END, PAIR, failed, observe
from support.pods import container, disrupted, ended, evicted, pod, running
from support.supervising import condition


@pytest.mark.parametrize(
    ("module", "options", "supervised"),
    [
        ("tfjob", {"worker": {"replicas": 2}, "backoff_limit": 3}, False),
        ("tfjob", {"on_interruption": " Resume "}, True),
        ("tfjob", {"restart_policy": "ExitCode"}, True),
        ("tfjob", {"restart_policy": "ExitCode", "labels": {"kueue.x-k8s.io/queue-name": "q"}}, False),
        ("batch_job", {}, True),
        ("batch_job", {"backoff_limit": 0}, False),
        ("batch_job", {"backoff_limit": 2, "on_interruption": "fail"}, True),
        ("batch_job", {"formerly": "tfjob"}, False),
    ],
)
def test_who_takes_a_supervisor(module, options, supervised):
    assert job_of(render(intent_of(module, **options)).anchor, module).is_supervised is supervised


@pytest.mark.parametrize(("replicas", "policy"), [(2, "OnFailure"), (3, "Never")])
def test_containers_restart_in_place_only_where_a_crash_loop_cannot_pass_for_evictions(replicas, policy):
    anchor = render(intent_of(worker={"replicas": replicas}, restart_policy="OnFailure", backoff_limit=2)).anchor

    assert anchor["spec"]["template"]["spec"]["restartPolicy"] == policy


def test_fail_beside_retries_that_kubernetes_spends_gets_a_warning():
    workload = workload_of(intent_of(on_interruption="fail", backoff_limit=2))

    (warning,) = KINDS["tfjob"].backend("native").review(workload)

    assert "in spite of on_interruption: fail" in warning


def test_no_setting_for_interruptions_makes_a_job_different():
    assert intent_of(on_interruption="fail", grace_period=5, node_loss_timeout=5).identity == intent_of().identity


IN_PLACE = {"restart_policy": "OnFailure", "backoff_limit": 2}
LOOPING = pod(deleted=True, containers=[container(restarts=2, earlier={"exitCode": 1}, running={})])


def restarted(why, at, index=0):
    """As the Job's end leaves a pod whose container started again in place."""
    earlier = {"exitCode": 255, "reason": why, "finishedAt": f"2026-01-01T{at}Z"}
    return pod(index=index, deleted=True, containers=[container(restarts=1, earlier=earlier, running={})])


@pytest.mark.parametrize(
    ("options", "status", "seen", "resumable", "causes"),
    [
        ({}, failed(1), {}, True, ["Unknown"]),
        ({}, failed(1), {"present": [evicted()]}, True, ["Evicted"]),
        ({}, failed(1), {"present": [ended(code=1)]}, False, ["Crashed"]),
        ({}, failed(1), {"by_1_0": True}, False, [None]),
        ({}, failed(1), {"by_1_0": True, "present": [evicted()]}, False, ["Evicted"]),
        ({}, {**condition("Failed", "DeadlineExceeded", END), "failed": 1}, {}, False, [None]),
        ({"backoff_limit": 1}, failed(2), {"present": [ended(code=1)]}, True, ["Unknown", "Unknown"]),
        ({"backoff_limit": 3}, {"failed": 1}, {"present": [running()]}, False, ["Unknown", None]),
        (PAIR, failed(2), {"present": [ended(code=1), running(index=1, deleted=True)]}, False, ["Crashed"]),
        (PAIR, failed(2), {"present": [running(deleted=True), evicted(index=1)]}, True, ["Evicted"]),
        (PAIR, failed(2), {"present": [ended(code=1), evicted(index=1)]}, True, ["Evicted"]),
        (
            PAIR,
            failed(2),
            {"present": [ended(code=1), running(index=1, deleted=True, ready=False)]},
            True,
            ["NodeLost"],
        ),
        (
            PAIR,
            failed(2),
            {
                "present": [ended(code=1), running(index=1, deleted=True, ready=False)],
                "taken": [running(index=1, deleted=True)],
            },
            True,
            ["NodeLost"],
        ),
        (IN_PLACE, failed(1), {}, False, [None]),
        (IN_PLACE, failed(3), {"present": [LOOPING]}, False, None),
        (IN_PLACE | PAIR, failed(2), {}, False, [None]),
        (IN_PLACE | PAIR, failed(3), {}, True, ["Unknown"] * 3),
        (IN_PLACE, failed(3), {}, True, ["Unknown"] * 3),
        ({}, COMPLETE, {}, False, [None]),
        ({}, COMPLETE, {"departed": [ended(deleted=True)], "taken": [running(deleted=True)]}, True, ["Deleted"]),
        ({}, COMPLETE, {"present": [ended(reason="Terminated")]}, True, ["NodeLost"]),
        (PAIR, COMPLETE, {"present": [ended(), evicted(index=1)]}, True, ["Evicted"]),
        (PAIR, COMPLETE, {"present": [ended(at="00:10:00"), evicted(index=1)]}, False, [None]),
        (PAIR, COMPLETE, {"present": [ended(), running(index=1, deleted=True)]}, False, [None]),
        (
            {},
            condition("Succeeded", time=END),
            {"backend": "operator", "present": [ended(deleted=True)]},
            False,
            [None],
        ),
        (
            {},
            condition("Succeeded", time=END),
            {"backend": "operator", "departed": [ended(deleted=True, conditions=disrupted())]},
            True,
            ["Evicted"],
        ),
        (
            PAIR,
            condition("Failed", time=END),
            {
                "backend": "operator",
                "departed": [ended(code=1, deleted=True)],
                "taken": [running(index=1, deleted=True)],
            },
            False,
            None,
        ),
    ],
)
def test_whether_it_was_interrupted(options, status, seen, resumable, causes):
    observed = observe(options, status, **seen)

    assert observed.is_resumable is resumable
    assert causes in (None, [attempt["cause"] for attempt in observed.as_result()["attempts"]])


@pytest.mark.parametrize("backend", ["native", "operator"])
@pytest.mark.parametrize(
    ("restarts", "resumable"),
    [
        ([("Unknown", "00:59:50")], True),
        ([("Error", "00:59:50")], False),
        ([("ContainerStatusUnknown", "00:59:50")], False),
        ([("Error", "00:10:00"), ("Unknown", "00:59:50")], True),
        ([("Unknown", "00:59:40"), ("Error", "00:59:50")], True),
        ([("Unknown", "00:10:00"), ("Error", "00:59:50")], False),
    ],
    ids=["reboot", "crash", "killed at the end", "crash, then reboot", "a peer notices", "reboot, then crash"],
)
def test_a_node_that_restarts_and_spends_the_last_retry_is_an_interruption(backend, restarts, resumable):
    pods = [restarted(why, at, index) for index, (why, at) in enumerate(restarts)]
    options = {**IN_PLACE, "backoff_limit": len(pods), "worker": {"replicas": len(pods)}}
    status = failed(len(pods))
    status["conditions"][0]["message"] = "Job has reached the specified backoff limit"

    observed = observe(options, status, backend, departed=pods)

    assert observed.is_resumable is resumable
    assert [attempt["cause"] for attempt in observed.as_result()["attempts"]] == ["NodeLost" if resumable else None]


def test_with_no_pod_left_to_tell_a_reboot_from_a_crash_loop_both_are_named():
    message = observe(IN_PLACE, failed(1)).as_result()["message"]

    assert all(part in message for part in ("the program crashed", "a node restarted", "rerun: resume"))


def test_peers_that_crash_for_an_eviction_spend_no_retry():
    pods = [evicted(), ended(index=1, code=1), ended(index=2, code=1)]

    assert observe({"worker": {"replicas": 3}, "backoff_limit": 2}, failed(3), present=pods).history.ledger.crashes == 0


def test_a_false_success_of_1_0_is_recorded_so_that_rerun_applies():
    observed = observe({}, COMPLETE, by_1_0=True, present=[ended(reason="Terminated")])

    assert (is_in_doubt(observed), observed.is_resumable) == (True, False)
    assert not is_in_doubt(observe({}, COMPLETE, by_1_0=True, present=[ended()]))


def test_a_peer_that_the_end_removed_is_listed_as_stopped():
    pods = observe(PAIR, COMPLETE, present=[ended()]).as_result()["pods"]

    assert [(each["index"], each["phase"]) for each in pods] == [(0, "Succeeded"), (1, "Stopped")]


def test_gpu_hours_are_those_of_its_pods():
    assert observe({"gpus": 4}, COMPLETE, present=[ended(at="00:30:00")]).as_result()["gpu_hours"] == 2


def successor():
    """It was made 10 s after the pod before it had gone, and ran for the last half hour."""
    late = ended(at="01:00:00")
    late["metadata"]["creationTimestamp"] = "2026-01-01T00:30:00Z"
    late["status"]["containerStatuses"][0]["state"]["terminated"]["startedAt"] = "2026-01-01T00:30:00Z"
    return late


@pytest.mark.parametrize(
    ("status", "present", "seconds"),
    [
        ({**COMPLETE, "failed": 1}, [successor()], 3590),
        (COMPLETE, [successor()], 1800),
        (COMPLETE, [], 3600),
        (failed(1), [], 3600),
        (condition("Failed", "DeadlineExceeded", END), [], 0),
    ],
    ids=["replaced", "started late", "cleaned up", "evicted", "may never have run"],
)
def test_the_time_of_pods_that_are_gone_is_estimated(status, present, seconds):
    assert observe({"gpus": 1, "backoff_limit": 1}, status, present=present).history.ledger.gpu_seconds == seconds
