"""Which Jobs are nudged, and when. The cluster shows who nudges them."""

from dataclasses import replace
from unittest.mock import Mock
from urllib.error import HTTPError

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.nudging import is_behind, nudge_patch
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.times import later
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.main import Supervisor
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.model import (
    Call,
    Decision,
    workload_outline,
)
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.reconcile import decide
from support.supervising import NOW, assignment, condition, seen

THREE = {"completions": 3, "parallelism": 3}


def patch(uid):
    return {"metadata": {"uid": uid, "annotations": {"kubetrain.io/nudged": NOW}}}


@pytest.mark.parametrize(
    ("spec", "status", "behind"),
    [
        ({}, {}, True),
        ({}, {"failed": 2}, True),
        ({}, {"failed": 2, "active": 1}, False),
        ({}, {"succeeded": 1}, False),
        ({}, condition("Failed"), False),
        ({}, condition("FailureTarget"), False),
        (THREE, {"active": 1, "succeeded": 1, "failed": 1}, True),
        (THREE, {"active": 2, "succeeded": 1}, False),
        (THREE, {"active": 1, "failed": 2, "failedIndexes": "0-1"}, False),
        (THREE, {"succeeded": 1, **condition("SuccessCriteriaMet")}, False),
        (THREE, {"active": 4}, True),
        ({**THREE, "parallelism": 2}, {"active": 2}, False),
        ({"suspend": True}, {}, False),
        ({"suspend": True}, {"active": 1}, True),
    ],
)
def test_a_job_is_behind_with_too_few_pods_or_too_many(spec, status, behind):
    assert is_behind({"metadata": {}, "spec": spec, "status": status}) == behind
    assert not is_behind({"metadata": {"deletionTimestamp": NOW}, "spec": spec, "status": status})


@pytest.mark.parametrize(
    ("age", "since_last", "is_due"), [(299, None, False), (300, None, True), (900, 59, False), (900, 60, True)]
)
def test_a_nudge_is_due_after_five_minutes_and_then_once_a_minute(age, since_last, is_due):
    notes = {"kubetrain.io/nudged": later(NOW, -since_last)} if since_last else {}
    job = {"metadata": {"uid": "u", "creationTimestamp": later(NOW, -age), "annotations": notes}, "spec": {}}

    assert nudge_patch(job, NOW) == (patch("u") if is_due else None)


@pytest.mark.parametrize(
    ("job", "state", "role"),
    [
        (assignment(chief={}, ps={}), {"chief": {"active": 1}}, "ps"),
        (assignment("etjob", workers=2), {}, "launcher"),
    ],
)
def test_a_supervisor_nudges_the_job_of_a_role_that_gets_no_pod(job, state, role):
    snapshot, old = seen(job, **state), {"creationTimestamp": later(NOW, -300)}
    aged = [workload_outline(each["kind"], {**each, "metadata": each["metadata"] | old}) for each in snapshot.workloads]

    nudges = decide(job, replace(snapshot, workloads=aged), lambda _crash: None).nudges

    assert nudges == [Call("PATCH", "Job", f"train-{role}", patch(f"uid-{role}"))]


def test_a_refused_nudge_does_not_keep_a_supervisor_from_its_record(monkeypatch):
    monkeypatch.setenv("KUBETRAIN_POD_NAME", "supervisor")
    job, api = assignment(chief={}, ps={}), Mock()
    api.call.side_effect = [{}, HTTPError("", 403, "Forbidden", None, None)]
    snapshot = seen(job)
    snapshot.anchor["metadata"]["resourceVersion"] = "1"
    decision = Decision(ledger=snapshot.ledger, nudges=[Call("PATCH", "Job", "train-ps", patch("uid-ps"))], exit_code=0)

    assert Supervisor(api, job).carry_out(decision, snapshot).exit_code == 0
    assert [call.args[2] for call in api.call.call_args_list] == ["train", "train-ps"]
