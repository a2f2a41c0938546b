"""The options of a queue, what Kueue's words mean, and what JobSet and the operators are trusted with."""

from unittest.mock import Mock

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.backends.native.keeper import keeper_template
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.logs import with_logs
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.status import Observation
from ansible_collections.kubetrain.core.plugins.module_utils._pods.queues import QueueEntry
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.ledger import Attempt, Ledger
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.pod_group import PodGroup, Queueing
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.times import later, now
from support.intents import intent_of, job_of, render
from support.kueue import GROUP_LABEL, QUEUE_LABEL
from support.pods import ended, evicted, pod, running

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


def as_a_group(intent):
    return render(intent, queueing=Queueing({QUEUE_LABEL: "gpus"}, keeper_template(intent)))


def test_the_anchor_of_a_pod_group_is_not_for_kueue_and_takes_no_quota_or_time():
    intent = intent_of(queue="gpus", active_deadline_seconds=60, **TWO_ROLES)
    rendered = as_a_group(intent)
    anchor, job = rendered.anchor, job_of(rendered.anchor)

    assert QUEUE_LABEL not in anchor["metadata"]["labels"] and "activeDeadlineSeconds" not in anchor["spec"]
    assert (job.is_supervised, job.queue, job.record.live, rendered.starts_early) == (True, "gpus", intent.live, False)
    for template in (anchor["spec"]["template"], job.queueing.keeper):
        assert template["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "0", "memory": "0"}
    assert job.queueing.keeper["spec"]["automountServiceAccountToken"] is False


def test_the_keeper_has_only_the_annotations_that_kueue_reads_for_the_whole_group():
    shared = {"provreq.kueue.x-k8s.io/maxRunDurationSeconds": "600"}
    intent = intent_of(queue="gpus", annotations={**shared, "kueue.x-k8s.io/podset-required-topology": "rack"})

    annotations = keeper_template(intent)["metadata"]["annotations"]

    assert {key: value for key, value in annotations.items() if "kueue" in key} == shared


def test_several_roles_that_cannot_be_a_pod_group_are_refused_a_queue():
    with pytest.raises(InputError, match="pod integration"):
        render(intent_of(queue="gpus", **TWO_ROLES))


@pytest.mark.parametrize(
    ("roles", "number", "stored", "words", "is_hopeless"),
    [
        (["worker"], 0, None, "queued in gpus until Kueue admits it", False),
        (["worker", "keeper"], 0, None, "no Workload has appeared", True),
        (["worker", "keeper"], 0, IN_USE, f"it is queued in gpus: {IN_USE}", False),
        (["worker", "keeper"], 1, IN_USE, f"was evicted, so it queues anew; it is queued in gpus: {IN_USE}", False),
    ],
)
def test_why_a_pod_group_waits(roles, number, stored, words, is_hopeless):
    anchor, pods = as_a_group(intent_of(queue="gpus")).anchor, [pod(role, phase="Pending") for role in roles]
    group = PodGroup("group", "gpus", {"worker": 1}, number)
    anchor["metadata"]["annotations"] |= Ledger(ended=[Attempt(0, cause="Evicted")] * number, group=group).annotation
    anchor["metadata"]["uid"] = "uid"
    for each in pods:
        each["metadata"]["labels"][GROUP_LABEL] = "group"
        each["spec"]["schedulingGates"] = [{"name": "kueue.x-k8s.io/admission"}]
    refusal = {"status": {"conditions": [{"type": "QuotaReserved", "status": "False", "message": stored}]}}

    seen = Observation(job_of(anchor), pods, entry=QueueEntry(refusal if stored else {}))

    assert seen.explanation[0] == "Queued" and words in seen.explanation[1]
    assert any(problem.finding.hopeless_after for problem in seen.problems) is is_hopeless


def beside_a_keeper_without_a_node(trainer):
    anchor, keeper = as_a_group(intent_of(queue="gpus")).anchor, pod("keeper", phase="Pending")
    anchor["metadata"]["annotations"] |= Ledger(
        group=PodGroup("group", "gpus", {"worker": 1}, admitted=now())
    ).annotation
    refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes match"}
    keeper["status"]["conditions"], keeper["spec"]["nodeName"] = [refusal], None
    anchor["metadata"]["uid"] = "uid"
    return Observation(job_of(anchor), [trainer, keeper])


def test_a_keeper_that_finds_no_node_is_named_and_fails_no_wait():
    seen = beside_a_keeper_without_a_node(running())

    (finding,) = (problem.finding for problem in seen.problems)
    assert seen.started and not (finding.hopeless or finding.hopeless_after)
    assert all(words in seen.explanation[1] for words in ("keeper", "0/3 nodes match", "helper_pod"))
    assert seen.culprit["metadata"]["name"] == "train-worker-0"


def test_a_keeper_that_finds_no_node_hides_no_log_of_an_init_container():
    sync = {"name": "sync", "restartCount": 2, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    sync["lastState"] = {"terminated": {"exitCode": 1, "reason": "Error"}}
    seen = beside_a_keeper_without_a_node(pod(phase="Pending", init=[sync]))
    client = Mock(log_tail=lambda _namespace, _pod, container, _lines: f"log of {container}")

    assert with_logs(client, seen, 20).logs == {"train-worker-0": "log of sync"}


def test_a_job_whose_keeper_waits_alone_is_running():
    anchor, keeper = as_a_group(intent_of(queue="gpus")).anchor, pod("keeper", phase="Pending")
    anchor["metadata"]["annotations"] |= Ledger(group=PodGroup("second", "gpus", {}, 1)).annotation
    keeper["metadata"]["labels"][GROUP_LABEL] = "second"
    keeper["spec"]["schedulingGates"] = [{"name": "kueue.x-k8s.io/admission"}]

    seen = Observation(job_of(anchor), [running(), keeper], entry=QueueEntry({}))

    assert (seen.state.phase, seen.started, seen.problems) == ("Running", True, [])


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
