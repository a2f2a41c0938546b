"""The supervisor's decisions while nothing is lost, from what it sees."""

import json
from dataclasses import replace

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.api import Api
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.evidence import EvidenceKeeper
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.model import outline
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.reconcile import after_refusal, decide
from support.pods import container, disrupted, ended, evicted, pod, running
from support.supervising import NOW, assignment, condition, seen

CHIEF = assignment(chief={"gpus": 2}, ps={}, worker={"replicas": 2})
DYNAMIC = assignment(chief={}, worker={"replicas": 2}, enable_dynamic_worker=True)
ALL_WORKERS = assignment(chief={}, worker={"replicas": 2}, success_policy="AllWorkers")
ELASTIC = assignment("etjob", workers=2, sync={"source": "https://git.example/app.git"})
DONE, FIRST, BOTH = ended("chief"), {"completedIndexes": "0"}, {"completedIndexes": "0-1", **condition("Complete")}
NEW = {"staffed": False, "start_time": None}


def decided(job, **state):
    return decide(job, seen(job, **state), lambda _crash: None)


def decision(job, **state):
    """Its calls as text, and its exit code."""

    def brief(call):
        if call.method == "PATCH":
            return f"{call.name} {json.dumps(call.body.get('spec') or call.body.get('data'))}"
        forced = "!" * (call.body.get("gracePeriodSeconds") == 0)
        return f"{call.method}{forced} {call.name or call.body['metadata']['name']}"

    made = decided(job, **state)
    assert made.outcome is None
    return list(map(brief, made.calls)), made.exit_code


@pytest.mark.parametrize(
    ("job", "state", "reason"),
    [
        (CHIEF, {"pods": [pod("chief")]}, None),
        (CHIEF, {"pods": [DONE]}, "Succeeded"),
        (CHIEF, {"chief": FIRST}, "Succeeded"),
        (CHIEF, {"pods": [ended("chief", deleted=True)]}, None),
        (CHIEF, {"pods": [ended("worker")], "worker": BOTH}, None),
        (CHIEF, {"pods": [DONE, ended("ps", code=1, at="00:59:49")]}, "Succeeded"),
        (CHIEF, {"pods": [ended("ps", code=1)]}, "BackoffLimitExceeded"),
        (CHIEF, {"chief": {"completedIndexes": "10"}}, None),
        (CHIEF, {"status": condition("FailureTarget", "DeadlineExceeded")}, "DeadlineExceeded"),
        (CHIEF, {"ps": condition("FailureTarget", "DeadlineExceeded"), "pods": [evicted("ps")]}, "DeadlineExceeded"),
        (CHIEF, {"absent": ["ps"]}, "RoleDeleted"),
        (CHIEF, {"absent": ["ps"], "ledger": NEW}, None),
        (DYNAMIC, {"pods": [ended("worker", code=1)], "worker": {"failedIndexes": "0"}}, None),
        (ALL_WORKERS, {"pods": [DONE], "worker": FIRST}, None),
        (ALL_WORKERS, {"worker": BOTH}, None),
        (ALL_WORKERS, {"pods": [DONE], "worker": BOTH}, "Succeeded"),
        (ALL_WORKERS, {"pods": [DONE, ended("worker", 1, code=1)]}, "BackoffLimitExceeded"),
        (ELASTIC, {"pods": [pod("worker", phase="Failed")]}, None),
        # A success that rests on a pod that was told to stop is none.
        (CHIEF, {"chief": FIRST, "noticed": [evicted("chief")]}, None),
        (CHIEF, {"chief": FIRST, "pods": [ended("chief", deleted=True, conditions=disrupted())]}, None),
        (CHIEF, {"chief": FIRST, "pods": [ended("chief", reason="Terminated")]}, None),
        (CHIEF, {"pods": [DONE, evicted("ps")]}, None),
        (CHIEF, {"pods": [DONE], "chief": FIRST, "ledger": {"number": 1, "floor": 1, **NEW}}, None),
        (ALL_WORKERS, {"pods": [DONE], "worker": BOTH, "noticed": [evicted("worker", 1)]}, None),
        # What is taken away afterwards undoes nothing.
        (
            CHIEF,
            {
                "chief": FIRST,
                "pods": [ended("chief", at="00:10:00", deleted=True, conditions=disrupted(), runner=False)],
            },
            "Succeeded",
        ),
        (CHIEF, {"pods": [ended("chief", at="00:10:00"), evicted("ps")]}, "Succeeded"),
        (DYNAMIC, {"pods": [DONE, evicted("worker")]}, "Succeeded"),
    ],
)
def test_the_outcome(job, state, reason):
    outcome = decided(job, **state).outcome

    expected = reason and ("Succeeded" if reason == "Succeeded" else "Failed", reason)
    assert (outcome and outcome[:2]) == expected


def test_an_outcome_is_recorded_before_anything_is_cleaned_up():
    made = decided(CHIEF, pods=[DONE, pod("ps")], suspend=True)

    assert (made.outcome.phase, made.calls, made.exit_code) == ("Succeeded", [], None)
    assert [(attempt.end_time, attempt.cause) for attempt in made.ledger.attempts] == [(NOW, None)]


HALT = '{"suspend": true}'
RESIZED = {"live": {"replicas": {"worker": 3}}}
OWN_MAP = {"metadata": {"name": "train-elastic", "ownerReferences": [{"uid": "uid"}]}, "data": {}}
OLD_MAP = {"metadata": {"name": "train-elastic", "ownerReferences": [{"uid": "old"}]}, "data": {}}
SECOND = {"number": 1, "floor": 1, **NEW}
START = ["POST train-chief", "POST train-worker"]


@pytest.mark.parametrize(
    ("job", "state", "calls", "exit_code"),
    [
        (CHIEF, {}, [], None),
        (CHIEF, {"absent": ["worker", "ps"], "ledger": NEW}, ["POST train-worker", "POST train-ps"], None),
        (CHIEF, {"suspend": True, "ledger": SECOND, "worker": BOTH}, [f"train-chief {HALT}", f"train-ps {HALT}"], 143),
        (DYNAMIC, {"notes": RESIZED}, ['train-worker {"parallelism": 3, "completions": 3}'], None),
        (DYNAMIC, {"notes": RESIZED, "worker": BOTH}, ["POST train-worker-2"], None),
        (ELASTIC, {"suspend": True, "ledger": SECOND}, [f"train-launcher {HALT}", 'train-worker {"replicas": 0}'], 143),
        (ELASTIC, {"absent": ELASTIC.roles, "ledger": NEW}, ["POST train-launcher", "POST train-worker"], None),
        (ELASTIC, {"notes": RESIZED, "config_map": OLD_MAP}, ['train-worker {"replicas": 3}'], None),
        (
            ELASTIC,
            {"notes": RESIZED, "config_map": OWN_MAP},
            ['train-elastic {"worker": "3"}', 'train-worker {"replicas": 3}'],
            None,
        ),
        # The next attempt waits for the last one's pods, but for none on a lost node.
        (
            DYNAMIC,
            {"ledger": SECOND, "pods": [running("chief"), evicted()]},
            ["DELETE train-chief", "DELETE train-worker", "DELETE train-chief-0"],
            None,
        ),
        (DYNAMIC, {"ledger": SECOND, "absent": DYNAMIC.roles, "pods": [evicted()]}, [], None),
        (
            DYNAMIC,
            {"ledger": SECOND, "absent": DYNAMIC.roles, "pods": [running(ready=False, deleted=True)]},
            ["DELETE! train-worker-0", *START],
            None,
        ),
        (DYNAMIC, {"ledger": {**SECOND, "due": "2027"}}, [f"train-chief {HALT}", f"train-worker {HALT}"], None),
        (DYNAMIC, {"ledger": {"number": 1, "seat_floors": {"worker-1": 1}}}, ["POST train-worker-1"], None),
        (DYNAMIC, {"ledger": {"number": 1, "seat_floors": {"worker-1": 1}}, "pods": [evicted(index=1)]}, [], None),
    ],
)
def test_roles_are_started_resized_and_halted(job, state, calls, exit_code):
    assert decision(job, **state) == (calls, exit_code)


def test_a_role_and_its_pods_belong_to_the_anchor_and_to_an_attempt():
    call = decided(CHIEF, absent=CHIEF.roles, ledger=SECOND).calls[0]

    assert call.body["metadata"]["ownerReferences"][0]["uid"] == "uid"
    labels = call.body["spec"]["template"]["metadata"]["labels"]
    assert (labels["kubetrain.io/owner-uid"], labels["kubetrain.io/attempt"]) == ("uid", "1")
    assert "kubetrain.io/owner-uid" not in json.dumps(CHIEF.roles)


def test_gpus_are_metered_while_pods_hold_them():
    ledger = {"gpus": 2, "metered": "2026-01-01T00:00:05Z", "gpu_seconds": 100}

    assert decided(CHIEF, pods=[running("chief"), running("ps")], ledger=ledger).ledger is None
    assert decided(CHIEF, pods=[DONE], ledger=ledger).ledger.gpu_seconds_until("2027-01-01T00:00:00Z") == 7300


STOP_PS, GIVE_UP = ["DELETE train-ps-0", "DELETE train-ps"], 'train {"backoffLimit": 0}'
LOST_PS = running("ps", ready=False, deleted=True)


@pytest.mark.parametrize(
    ("clean", "phase", "reason", "pods", "calls", "exit_code"),
    [
        ("Running", "Succeeded", "", [DONE, pod("ps")], [f"train-chief {HALT}", *STOP_PS], None),
        ("Running", "Succeeded", "", [DONE], [f"train-chief {HALT}", "DELETE train-ps"], 0),
        ("Running", "Succeeded", "", [LOST_PS], ["DELETE! train-ps-0", "DELETE train-chief", "DELETE train-ps"], 0),
        ("All", "Failed", "", [DONE], ["DELETE train-chief", "DELETE train-ps", GIVE_UP], 42),
        ("None", "Failed", "", [DONE, pod("ps")], [GIVE_UP], 42),
        ("None", "Failed", "DeadlineExceeded", [pod("ps")], ["DELETE train-chief", *STOP_PS], None),
    ],
)
def test_a_recorded_verdict_leads_to_clean_up_and_never_to_training(clean, phase, reason, pods, calls, exit_code):
    job, notes = replace(CHIEF, clean=clean), {"verdict": {"phase": phase, "reason": reason, "message": ""}}

    assert decision(job, pods=pods, absent=["worker"], notes=notes) == (calls, exit_code)


def test_a_pod_with_a_grace_period_of_its_own_keeps_it():
    job, notes = (
        assignment(chief={}, ps={}, grace_period=60),
        {"verdict": {"phase": "Succeeded", "reason": "", "message": ""}},
    )

    assert decision(job, pods=[pod("ps")], absent=["chief"], notes=notes)[0] == ["DELETE train-ps"]


@pytest.mark.parametrize(
    ("status", "message", "expected"),
    [(422, "bad", "InvalidRole"), (409, "exists", "waits"), (403, "exceeded quota", "waits"), (403, "no", "waits")],
)
def test_a_refused_role(status, message, expected):
    snapshot = seen(CHIEF)
    made = after_refusal(CHIEF, snapshot, "ps", status, message)

    assert (made and (made.outcome.reason if made.outcome else "waits")) == expected
    if expected == "waits":
        (call,) = made.calls
        assert call.body["metadata"]["annotations"] == {"kubetrain.io/waiting": f"ps cannot be created yet: {message}"}
        snapshot.anchor["metadata"]["annotations"].update(call.body["metadata"]["annotations"])
        assert after_refusal(CHIEF, snapshot, "ps", status, message).calls == []


def test_a_crash_outlives_its_pod_and_its_log():
    logs = {"train-worker-0": "the cause"}
    witnesses = EvidenceKeeper(CHIEF, lambda name, _container: logs.get(name, ""))
    witnesses.keep_crashes([pod(containers=[container(restarts=1, earlier={"exitCode": 3}, running={})]), pod("ps")])
    logs.clear()
    witnesses.keep_crashes([pod(phase="Failed", deleted=True, containers=[container(terminated={"exitCode": 137})])])

    first, *others = witnesses.for_verdict([*(pod("ps", index) for index in range(30)), pod("chief")])

    assert (first.log, first.pod["status"]["containerStatuses"][0]["restartCount"]) == ("the cause", 1)
    assert (len(others), others[0].pod["metadata"]["name"]) == (15, "train-chief-0")


def test_pods_are_read_in_pages_and_kept_without_their_specs():
    heavy = pod()
    heavy["spec"]["containers"][0]["env"] = [{"name": "PEERS", "value": "x" * 100_000}]
    pages = {"": {"continue": "second"}, "second": {}}

    class Paging(Api):
        def __init__(self):
            pass

        def call(self, *_target, **query):
            return {"items": [heavy] * int(query["limit"]), "metadata": pages[query["continue"]]}

    kept = [outline(each) for each in Paging().each("Pod", "a=b")]

    assert len(kept) == 200 and len(json.dumps(kept[0])) < 1000
