"""Which jobs take a supervisor, and what is concluded of those that have none."""

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.kinds import KINDS
from support.intents import intent_of, job_of, render
from support.observing import COMPLETE, END, PAIR, failed, observe
from support.pods import container, disrupted, ended, evicted, pod, running, with_sidecar
from support.supervising import condition


@pytest.mark.parametrize("module", ["tfjob", "torchjob", "batch_job", "etjob"])
@pytest.mark.parametrize("options", [{}, {"backoff_limit": 0}, {"on_interruption": "fail", "backoff_limit": 2}])
def test_every_native_job_has_a_supervisor(module, options):
    assert job_of(render(intent_of(module, command="train", **options)).anchor, module).is_supervised


@pytest.mark.parametrize("module", ["tfjob", "torchjob", "etjob", "cron_tfjob", "cron_torchjob"])
def test_auto_has_one_order_for_all_kinds(module):
    names = [backend.name for backend in KINDS[module].backends]

    assert names == ["native", "operator", "jobset"][: len(names)]


@pytest.mark.parametrize(
    ("backend", "options", "named"),
    [
        ("native", {"on_interruption": "fail", "backoff_limit": 2}, "on_interruption: fail"),
        ("native", {"restart_policy": "ExitCode"}, "ExitCode"),
        ("jobset", {"on_interruption": "fail", "backoff_limit": 2}, "on_interruption: fail"),
        ("jobset", {"restart_policy": "ExitCode"}, "ExitCode"),
        ("operator", {"backoff_limit": 2}, "backoff_limit"),
        ("operator", {"restart_policy": "ExitCode", "backoff_limit": 2}, "backoff_limit"),
        ("operator", {"chief": {}, "worker": {}, "success_policy": "AllWorkers"}, "success_policy"),
    ],
)
def test_an_option_that_only_a_supervisor_can_keep_is_refused_without_one(backend, options, named):
    with pytest.raises(InputError, match=named):
        render(intent_of(**options), backend, without_account=True)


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
        ({"backoff_limit": 1}, failed(2), {"present": [ended(code=1)]}, True, ["Unknown"]),
        ({"backoff_limit": 3}, {"failed": 1}, {"present": [running()]}, False, [None]),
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
                "departed": [ended(code=1, deleted=True, runner=True)],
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
    assert [attempt["cause"] for attempt in observed.as_result()["attempts"]] == [
        "NodeLost" if resumable else "Crashed"
    ]


def test_peers_that_crash_for_an_eviction_spend_no_retry():
    pods = [evicted(), ended(index=1, code=1), ended(index=2, code=1)]

    assert observe({"worker": {"replicas": 3}, "backoff_limit": 2}, failed(3), present=pods).ledger.crashes == 0


def test_a_false_success_of_1_0_is_a_failure_that_only_rerun_resumes():
    observed = observe({}, COMPLETE, by_1_0=True, present=[ended(reason="Terminated")])

    assert (observed.state.reason, observed.is_resumable) == ("Interrupted", False)


def test_pods_that_go_down_together_end_one_attempt():
    gone = [ended(code=1, at="00:59:29"), running(index=1, deleted=True)]
    later = [running(index=index) for index in (0, 1)]
    for each in later:
        each["metadata"] |= {"uid": f"later-{each['metadata']['uid']}", "creationTimestamp": "2026-01-01T01:00:01Z"}

    attempts = observe(PAIR, {}, present=[*gone, *later]).as_result()["attempts"]

    assert [attempt["cause"] for attempt in attempts] == ["Crashed", None]


def test_gpu_hours_are_those_of_its_pods():
    assert observe({"gpus": 4}, COMPLETE, present=[ended(at="00:30:00")]).as_result()["gpu_hours"] == 2


BARE = {"command": ["/app/train"]}


@pytest.mark.parametrize("backend", ["native", "operator"])
@pytest.mark.parametrize(
    ("seen", "reason"),
    [
        ({"present": [ended(runner=False)]}, "Succeeded"),
        ({}, "Unconfirmed"),
        ({"present": [ended(deleted=True, runner=False)]}, "Unconfirmed"),
        ({"departed": [ended(deleted=True, runner=False)], "is_watched": True}, "Succeeded"),
        (
            {
                "departed": [ended(deleted=True, runner=False)],
                "taken": [running(deleted=True, runner=False)],
                "is_watched": True,
            },
            "Interrupted",
        ),
    ],
    ids=["seen", "gone", "going", "cleaned up while watched", "deleted while watched"],
)
def test_without_the_runner_a_success_must_have_been_seen(backend, seen, reason):
    status = COMPLETE if backend == "native" else condition("Succeeded", "Succeeded", END)

    observed = observe(BARE, status, backend, **seen)

    assert (observed.state.reason, observed.is_resumable) == (reason, reason == "Interrupted")


@pytest.mark.parametrize(
    ("status", "left", "phase", "warning"),
    [
        ({}, with_sidecar(ended(runner=True)), "Succeeded", "container agent of train-worker-0 had to be stopped"),
        ({}, with_sidecar(ended(code=3, runner=True)), "Failed", None),
        ({}, with_sidecar(running(runner=True)), "Running", None),
        (failed(1), with_sidecar(ended(runner=True), code=2), "Succeeded", "failed with exit code 2"),
        (COMPLETE, ended(why="OOMKilled", runner=False), "Failed", None),
    ],
    ids=["never exits", "beside a crash", "both run", "fails", "a child was killed for memory"],
)
def test_the_main_container_decides(status, left, phase, warning):
    observed = observe({}, status, present=[left])

    assert (observed.state.phase, observed.is_resumable) == (phase, False)
    assert [warning in each for each in observed.warnings] == [True] * bool(warning)
