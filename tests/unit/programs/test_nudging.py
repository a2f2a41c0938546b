"""Which Jobs are nudged, and when. The cluster shows who nudges them."""

from dataclasses import replace

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.nudging import is_behind, nudge_patch
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.times import later
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.model import Call, workload_outline
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.steering import decide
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

    calls = decide(job, replace(snapshot, workloads=aged), lambda _crash: None).calls

    assert calls == [Call("PATCH", "Job", f"train-{role}", patch(f"uid-{role}"))]
