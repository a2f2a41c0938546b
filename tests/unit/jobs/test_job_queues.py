"""The options of a queue, what Kueue's words mean, and what JobSet and the operators are trusted with."""

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.status import Observation
from ansible_collections.kubetrain.core.plugins.module_utils._pods.queues import QueueEntry
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.times import later, now
from support.intents import intent_of, job_of, render
from support.kueue import QUEUE_LABEL
from support.pods import ended, evicted

TWO_ROLES = {"chief": {}, "ps": {}}
NO_FLAVOR = "couldn't assign flavors to pod set main: "
TOO_BIG = "insufficient quota for cpu in flavor small, request > maximum capacity (1)"
IN_USE = "insufficient unused quota for cpu in flavor large, 1 more needed"


def test_a_queue_never_retrains_and_may_be_padded_or_empty():
    assert intent_of(queue=" gpus ", queue_priority="high").identity == intent_of().identity
    assert (intent_of(queue=" gpus ").queue, intent_of(queue="").queue) == ("gpus", None)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"queue": "a b"}, "queue"),
        ({"queue_priority": "a" * 64}, "at most 63"),
        ({"queue": "one", "labels": {QUEUE_LABEL: "other"}}, "Keep one"),
    ],
)
def test_a_bad_queue_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        intent_of(**options)


@pytest.mark.parametrize(
    ("said", "is_hopeless"),
    [
        (NO_FLAVOR + TOO_BIG, True),
        (NO_FLAVOR + IN_USE, False),
        (f"{NO_FLAVOR}{TOO_BIG}, {IN_USE}", False),
        (f"{NO_FLAVOR}{IN_USE}; {NO_FLAVOR}{TOO_BIG}", True),
        (NO_FLAVOR + "resource nvidia.com/gpu unavailable in ClusterQueue", True),
        ("LocalQueue typo doesn't exist", True),
        ("ClusterQueue team is inactive", False),
    ],
)
def test_only_a_job_that_no_flavor_can_take_is_hopeless(said, is_hopeless):
    entry = QueueEntry({"status": {"conditions": [{"type": "QuotaReserved", "status": "False", "message": said}]}})
    finding = entry.finding("gpus")

    assert said in str(finding) and bool(finding.hopeless_after) is is_hopeless


@pytest.mark.parametrize(("command", "is_free"), [("train", True), (["./train"], False)])
def test_a_jobset_restarts_at_no_cost_only_where_a_stopped_pod_cannot_exit_0(command, is_free):
    spec = render(intent_of(command=command, **TWO_ROLES), "jobset").anchor["spec"]
    actions = [rule["action"] for rule in spec["failurePolicy"]["rules"]]
    jobs = [each["template"]["spec"] for each in spec["replicatedJobs"]]

    assert ("RestartJobSetAndIgnoreMaxRestarts" in actions) is is_free
    assert {job.get("podReplacementPolicy") for job in jobs} == {None if is_free else "TerminatingOrFailed"}
    assert spec["successPolicy"]["targetReplicatedJobs"] == ["chief"]


@pytest.mark.parametrize(("age", "is_blamed"), [(1, False), (60, True)])
def test_only_a_late_operator_is_blamed(age, is_blamed):
    anchor = render(intent_of(), "operator").anchor
    anchor["metadata"]["creationTimestamp"] = later(now(), -age)

    assert ("Check the operator" in job_of(anchor, backend="operator").state.message) is is_blamed


@pytest.mark.parametrize(("others", "is_resumable"), [([], True), ([ended(index=1, code=1, at="00:10:00")], False)])
def test_an_operators_failure_at_an_eviction_is_an_interruption(others, is_resumable):
    anchor = render(intent_of(worker={"replicas": 2}), "operator").anchor
    failed = {"type": "Failed", "status": "True", "message": "TFJob has failed because 1 Worker replica(s) failed."}
    status = {"conditions": [failed], "startTime": "2026-01-01T00:00:00Z", "completionTime": "2026-01-01T00:59:40Z"}
    job = job_of({**anchor, "status": status}, backend="operator")

    assert Observation(job, [evicted(), *others]).is_resumable is is_resumable
