"""Why a pod was lost, and what a supervisor makes of it."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.causes import Loss, is_stranded, loss_of
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.ledger import Ledger
from ansible_collections.kubetrain.core.plugins.module_utils._programs.judge.model import UndecidedError
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.lost_nodes import LostNodes
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.reconcile import decide
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.replicas import is_accounted_for
from support.pods import container, disrupted, ended, evicted, pod, running, with_sidecar
from support.supervising import NOW, assignment, condition, seen

LOW = "The node was low on resource: memory. Threshold quantity: 100Mi, available: 9Mi. "
OWN_USE = "Container main was using 3Gi, request is 1Gi, has larger consumption of memory. "
PRESSED = disrupted("TerminationByKubelet")
UNREADY = [{**disrupted("WorkloadEvictedDueToPodsReadyTimeout")[0], "type": "TerminationTarget"}]
TAINTED = disrupted("DeletionByTaintManager")
GATED = [
    {"type": "ContainersReady", "status": "True"},
    {"type": "Ready", "status": "False", "reason": "ReadinessGatesNotReady"},
]


@pytest.mark.parametrize(
    ("lost", "cause"),
    [
        (running(), None),
        (running(conditions=disrupted()), None),
        (running(ready=False), None),
        (ended(), None),
        (ended(deleted=True), None),
        (ended(code=1), "Crashed"),
        (ended(code=137, why="OOMKilled"), "Crashed"),
        (ended(code=1, at="00:10:00", deleted=True, conditions=disrupted()), "Crashed"),
        (ended(code=137, reason="Evicted", message=LOW + OWN_USE, conditions=PRESSED), "Evicted"),
        (
            ended(code=137, reason="Evicted", message='Usage of EmptyDir volume "a" exceeds the limit "1Mi". '),
            "Crashed",
        ),
        (
            ended(reason="Evicted", message="Pod ephemeral local storage usage exceeds the total limit of containers"),
            "Crashed",
        ),
        (ended(code=137, reason="DeadlineExceeded"), "Crashed"),
        (pod(phase="Failed", reason="SysctlForbidden"), "Crashed"),
        (ended(reason="Evicted", conditions=PRESSED, runner=False), "Evicted"),
        (pod(phase="Failed", reason="Evicted"), "Evicted"),
        (pod(phase="Failed", reason="Evicted", containers=[container(terminated={"exitCode": 137})]), "Crashed"),
        (ended(why="OOMKilled"), "Crashed"),
        (ended(why="OOMKilled", runner=True), "Crashed"),
        (ended(reason="Evicted", runner=False), "Crashed"),
        (ended(deleted=True, runner=False), "Deleted"),
        (ended(at="00:59:40", deleted=True, conditions=disrupted(), runner=False), "Evicted"),
        (ended(at="00:10:00", deleted=True, conditions=disrupted(), runner=False), None),
        (ended(deleted=True, conditions=disrupted(), runner=True), None),
        (ended(code=1, deleted=True, runner=True), "Crashed"),
        (ended(code=143, deleted=True, runner=True), "Deleted"),
        (with_sidecar(ended(runner=True)), None),
        (with_sidecar(ended(runner=False), code=1), None),
        (with_sidecar(ended(code=3, runner=True)), "Crashed"),
        (with_sidecar(running(runner=True)), None),
        (pod(phase="Failed", reason="OutOfnvidia.com/gpu"), "Evicted"),
        (evicted(), "Evicted"),
        (ended(deleted=True, conditions=disrupted()), "Evicted"),
        (running(conditions=TAINTED, deleted=True), "Evicted"),
        (running(conditions=disrupted("PreemptionByScheduler"), deleted=True), "Preempted"),
        (running(deleted=True), "Deleted"),
        (pod(deleted=True, conditions=GATED), "Deleted"),
        (ended(code=1, deleted=True), "Deleted"),
        (running(conditions=TAINTED, deleted=True, ready=False), "NodeLost"),
        (running(deleted=True, ready=False), "NodeLost"),
        (pod(phase="Pending", conditions=TAINTED, deleted=True), "NodeLost"),
        (pod(phase="Failed", conditions=disrupted("DeletionByPodGC")), "NodeLost"),
        (ended(reason="Terminated"), "NodeLost"),
        (ended(code=255, why="Unknown"), "NodeLost"),
    ],
)
def test_the_cause(lost, cause):
    assert (loss_of(lost) and loss_of(lost).cause) == cause


@pytest.mark.parametrize(
    ("leaving", "now", "stranded"),
    [
        (evicted(), NOW, False),
        (evicted(), "2026-01-01T01:00:31Z", True),
        (running(ready=False), "2027-01-01T00:00:00Z", False),
        (running(ready=False, deleted=True), NOW, True),
        (pod(phase="Pending", conditions=TAINTED, deleted=True), NOW, True),
        (pod(phase="Pending", conditions=TAINTED, deleted=True, startTime=NOW), NOW, True),
    ],
)
def test_only_a_pod_that_nothing_will_end_is_stranded(leaving, now, stranded):
    assert is_stranded(leaving, now) is stranded


PAIR = assignment(chief={}, worker={"replicas": 2})
RETRIED = assignment(chief={}, worker={"replicas": 2}, backoff_limit=2)
BY_CODE = assignment(chief={}, worker={}, restart_policy="ExitCode")
STRICT = assignment(chief={}, ps={}, backoff_limit=0)
ASYNC = assignment(chief={}, ps={}, worker={}, evaluator={}, wait_for_evaluator=True, backoff_limit=2)
DYNAMIC = assignment(chief={}, worker={"replicas": 2}, enable_dynamic_worker=True, backoff_limit=1)
SHARDS = assignment("batch_job", replicas=3, backoff_limit=2)
ELASTIC = assignment("etjob", workers=2)
DDP = assignment("torchjob", nodes=2, backoff_limit=1)
REGROUPING = assignment("torchjob", nodes=3, min_nodes=1, max_nodes=3, command="torchrun a.py", backoff_limit=1)
CRASHES = [ended("chief", code=1), ended(code=1), ended(index=1, code=1, at="00:59:49")]
LOST = running(deleted=True, ready=False)
AFTER_A_LOSS = {
    "number": 1,
    "ended": [{"number": 0, "cause": "Evicted", "pod": "a", "node": "b", "end_time": "2026-01-01T00:59:00Z"}],
}


def outcome(job, **state):
    """Who restarts or why the job fails, the cause, the retries spent, and the seconds until the next attempt."""
    made = decide(job, seen(job, **state), lambda _crash: None)
    if made.ledger is None or made.ledger.number == state.get("ledger", {}).get("number", 0):
        return None
    ledger = made.ledger
    restarts = "all" if ledger.floor == ledger.number else [*ledger.seat_floors]
    delay = int(ledger.due[-3:-1]) - 5 if ledger.due else None
    return made.outcome.reason if made.outcome else restarts, ledger.last_loss.cause, ledger.crashes, delay


@pytest.mark.parametrize(
    ("job", "state", "expected"),
    [
        (PAIR, {"pods": [evicted()]}, ("all", "Evicted", 0, 0)),
        (PAIR, {"pods": [evicted(), ended("chief", code=1)]}, ("all", "Evicted", 0, 0)),
        (PAIR, {"worker": {"failedIndexes": "1"}, "pods": [ended("chief", code=1)]}, ("all", "Unknown", 0, 0)),
        (PAIR, {"pods": [evicted()], "ledger": {"number": 40}}, ("all", "Evicted", 0, 0)),
        (PAIR, {"pods": [evicted()], "suspend": True}, ("all", "Suspended", 0, 0)),
        (PAIR, {"halted": PAIR.roles}, ("all", "Suspended", 0, 0)),
        (PAIR, {"pods": [evicted(), ended("chief", at="00:59:40")]}, ("all", "Evicted", 0, 0)),
        (PAIR, {"pods": CRASHES}, ("BackoffLimitExceeded", "Crashed", 1, None)),
        (RETRIED, {"pods": CRASHES}, ("all", "Crashed", 1, 10)),
        (RETRIED, {"pods": CRASHES, "ledger": {"crashes": 1}}, ("all", "Crashed", 2, 20)),
        (RETRIED, {"pods": CRASHES, "ledger": {"crashes": 2}}, ("BackoffLimitExceeded", "Crashed", 3, None)),
        (BY_CODE, {"pods": [ended(code=2)]}, ("PodFailurePolicy", "Crashed", 1, None)),
        (BY_CODE, {"pods": [ended("chief", code=1), ended(code=137)]}, ("all", "Crashed", 1, 10)),
        (STRICT, {"pods": [evicted("ps")]}, ("Interrupted", "Evicted", 0, None)),
        (STRICT, {"suspend": True}, ("all", "Suspended", 0, 0)),
        (STRICT, {"pods": [evicted("ps")], "notes": {"live": {"on_interruption": "resume"}}}, ("all", "Evicted", 0, 0)),
        (ASYNC, {"pods": [evicted("ps")]}, ("all", "Evicted", 0, 0)),
        (ASYNC, {"pods": [evicted()]}, (["worker-0"], "Evicted", 0, 0)),
        (ASYNC, {"pods": [ended(code=1)]}, (["worker-0"], "Crashed", 1, 10)),
        (ASYNC, {"pods": [LOST]}, ("all", "NodeLost", 0, 0)),
        (ASYNC, {"pods": [ended("chief", at="00:10:00"), evicted("ps")]}, None),
        (ASYNC, {"pods": [ended("chief", at="00:10:00")], "suspend": True}, (["evaluator-0"], "Suspended", 0, 0)),
        (DYNAMIC, {"pods": [LOST]}, (["worker-0"], "NodeLost", 0, 0)),
        (DYNAMIC, {"pods": [ended(code=1)]}, (["worker-0"], "Crashed", 0, 10)),
        (DYNAMIC, {"pods": [ended(code=1)], "ledger": {"seat_crashes": {"worker-0": 1}}}, None),
        (DYNAMIC, {"pods": [evicted(index=2)]}, None),
        (DYNAMIC, {"pods": [evicted("chief"), ended(code=1)]}, ("all", "Evicted", 0, 0)),
        (SHARDS, {"pods": [ended(), evicted(index=1)]}, (["worker-1"], "Evicted", 0, 0)),
        (SHARDS, {"pods": [ended(code=1), ended(index=2, code=1)]}, (["worker-0", "worker-2"], "Crashed", 2, 20)),
        (SHARDS, {"worker": {"completedIndexes": "0"}, "suspend": True}, (["worker-1", "worker-2"], "Suspended", 0, 0)),
        (SHARDS, {"suspend": True}, ("all", "Suspended", 0, 0)),
        (ELASTIC, {"pods": [evicted()]}, ([], "Evicted", 0, 0)),
        (ELASTIC, {"pods": [evicted()], "ledger": {"counted": ["uid-train-worker-0"]}}, None),
        (ELASTIC, {"pods": [evicted(index=1)], "notes": {"live": {"replicas": {"worker": 1}}}}, None),
        (ELASTIC, {"pods": [evicted("launcher")]}, ("all", "Evicted", 0, 0)),
        (ELASTIC, {"pods": [ended("launcher", code=1)], "ledger": AFTER_A_LOSS}, ("all", "Evicted", 0, 0)),
        (
            ELASTIC,
            {"pods": [ended("launcher", code=1, at="01:30:00")], "ledger": AFTER_A_LOSS},
            ("BackoffLimitExceeded", "Crashed", 1, None),
        ),
        (DDP, {"pods": [ended(code=1), evicted(index=1)]}, ("all", "Evicted", 0, 0)),
        (DDP, {"pods": CRASHES[1:]}, ("all", "Crashed", 1, 10)),
        (DDP, {"pods": [ended(at="00:10:00"), running(index=1)]}, None),
        (DDP, {"pods": [ended(at="00:10:00"), evicted(index=1)]}, ("all", "Evicted", 0, 0)),
        (REGROUPING, {"pods": [running(), evicted(index=1)]}, (["worker-1"], "Evicted", 0, 0)),
        (REGROUPING, {"pods": [evicted(), running(index=1)]}, ("all", "Evicted", 0, 0)),
        (REGROUPING, {"pods": [running(), running(index=1, deleted=True, ready=False)]}, ("all", "NodeLost", 0, 0)),
        (REGROUPING, {"pods": [running(), ended(index=1, code=1)]}, ("all", "Crashed", 1, 10)),
        (
            REGROUPING,
            {"pods": [running(), ended(index=1, code=1)], "ledger": {"resized": "2026-01-01T00:59:30Z"}},
            ("all", "Deleted", 0, 0),
        ),
        (PAIR, {"pods": [pod(phase="Pending", deleted=True)], "ledger": {"stalls": 3}}, ("all", "Deleted", 0, 8)),
        (
            PAIR,
            {"pods": [pod(phase="Pending", deleted=True)], "ledger": {"stalls": 9}},
            ("Interrupted", "Deleted", 0, None),
        ),
        (
            PAIR,
            {"pods": [ended(code=137, reason="Evicted", conditions=PRESSED)], "ledger": {"stalls": 9}},
            ("Interrupted", "Evicted", 0, None),
        ),
        (
            PAIR,
            {"pods": [running(deleted=True, conditions=UNREADY)], "ledger": {"stalls": 9}},
            ("Interrupted", "Evicted", 0, None),
        ),
        (PAIR, {"pods": [evicted()], "ledger": {"stalls": 9}}, ("all", "Evicted", 0, 0)),
    ],
)
def test_what_follows_from_a_loss(job, state, expected):
    assert outcome(job, **state) == expected


def test_a_pod_that_had_finished_stays_so_when_a_drain_takes_it_and_its_peer():
    job = assignment(worker={"replicas": 2}, on_interruption="resume")
    status = {"completedIndexes": "0", "failedIndexes": "1", **condition("FailureTarget", time=NOW)}

    assert decide(job, seen(job, [evicted(index=1)], worker=status), None).outcome.phase == "Succeeded"


@pytest.mark.parametrize(
    ("job", "last", "succeeds"),
    [
        (REGROUPING, pod(phase="Pending", index=2), True),
        (REGROUPING, pod(index=2, containers=[container(running={"startedAt": "2026-01-01T00:55:00Z"})]), True),
        (REGROUPING, running(index=2), False),
        (assignment("torchjob", nodes=3), pod(phase="Pending", index=2), False),
    ],
    ids=["never began", "began too late", "took part", "fixed size"],
)
def test_an_elastic_job_finishes_without_a_pod_that_had_nobody_left_to_join(job, last, succeeds):
    done = [ended(index=index, at="00:50:00") for index in (0, 1)]

    made = decide(job, seen(job, [*done, last], worker={"completedIndexes": "0,1"}), None)

    assert (made.outcome and made.outcome.phase) == ("Succeeded" if succeeds else None)


def test_a_dynamic_worker_that_notices_a_lost_node_first_has_not_crashed():
    job = assignment(chief={}, ps={}, worker={}, enable_dynamic_worker=True, restart_policy="ExitCode")
    state = seen(job, [running("ps", ready=False), ended(code=1)])

    made = decide(job, state, lambda _crash: Loss("NodeLost", "train-ps-0", "node-ps", NOW))

    assert (made.outcome, made.ledger.floor, made.ledger.last_loss[:2]) == (None, 1, ("NodeLost", "train-ps-0"))


@pytest.mark.parametrize("job", [DYNAMIC, ELASTIC], ids=["dynamic", "elastic"])
def test_a_pod_that_a_resize_removes_is_no_loss_when_the_role_grows_again(job):
    leaving, notes = running(index=2, deleted=True), {"live": {"replicas": {"worker": 3}}}
    state = seen(job, [leaving], notes=notes)

    made = decide(job, state, None)

    assert (made.calls, made.ledger, is_accounted_for(job, state, leaving)) == ([], None, True)
    assert [call.method for call in decide(job, seen(job, notes=notes), None).calls] == ["PATCH"]


def held(lost, finalizer="batch.kubernetes.io/job-tracking"):
    return {**lost, "metadata": {**lost["metadata"], "finalizers": [finalizer]}}


GONE = ended(code=143, deleted=True)
RESTART = {"number": 1, "floor": 1, "staffed": False, "due": "2026-01-01T01:00:00Z"}
ONE_SEAT = {"number": 1, "seat_floors": {"worker-0": 1}, "due": "2026-01-01T01:00:00Z"}


@pytest.mark.parametrize(
    ("job", "state", "methods"),
    [
        (DDP, {"pods": [held(GONE)], "ledger": RESTART}, ["DELETE"]),
        (DDP, {"pods": [held(GONE)], "ledger": RESTART, "absent": ["worker"]}, []),
        (DDP, {"pods": [held(ended(code=1))], "ledger": RESTART, "absent": ["worker"]}, []),
        (DDP, {"pods": [GONE], "ledger": RESTART, "absent": ["worker"]}, ["POST"]),
        (DDP, {"pods": [held(GONE, "example.com/audit")], "ledger": RESTART, "absent": ["worker"]}, ["POST"]),
        (
            DDP,
            {"pods": [held(GONE)], "ledger": {**RESTART, "due": "2026-01-01T00:55:00Z"}, "absent": ["worker"]},
            ["POST"],
        ),
        (SHARDS, {"pods": [held(GONE), running(index=1), running(index=2)], "ledger": ONE_SEAT}, ["POST"]),
    ],
    ids=["old Job", "held", "not yet deleted", "released", "another's finalizer", "held too long", "its Job stays"],
)
def test_a_jobs_name_is_used_again_only_once_kubernetes_has_let_go_of_its_pods(job, state, methods):
    made = decide(job, seen(job, **state), None)

    assert ([call.method for call in made.calls], made.is_waiting) == (methods, "POST" not in methods)


CRASH = Loss("Crashed", "train-chief-0", "node-chief")
CRASHED = seen(PAIR, [ended("chief", code=1), running()])


def inquiry(silent):
    return LostNodes(lambda asked: asked["spec"]["nodeName"] not in silent)


@pytest.mark.parametrize("silent", [[], ["node-chief", "node-worker"]], ids=["all answer", "none can be asked"])
def test_a_crash_stands_where_no_node_is_singled_out(silent):
    assert inquiry(silent).inquire(CRASHED, CRASH) is None


@pytest.mark.parametrize(("sequel", "cause"), [("back", "NodeLost"), ("unreachable", "NodeLost"), ("nothing", None)])
def test_a_silent_node_holds_the_verdict_for_a_while(sequel, cause):
    silent = ["node-worker"]
    silence, later = inquiry(silent), replace(CRASHED, now="2026-01-01T01:02:06Z")
    silence.note(CRASHED)
    with pytest.raises(UndecidedError, match="node node-worker does not answer"):
        silence.inquire(CRASHED, CRASH)

    if sequel == "back":
        silent.clear()
    if sequel == "unreachable":
        silence.note(replace(later, pods=[running(ready=False)]))

    found = silence.inquire(later, CRASH)
    assert (found and found[:3]) == (cause and (cause, "train-worker-0", "node-worker"))


@pytest.mark.parametrize(
    ("node", "crashed_at", "cause"),
    [("node-chief", "00:59:50", "NodeLost"), ("node-chief", "00:50:00", None), ("elsewhere", "00:59:50", None)],
)
def test_a_crash_while_the_supervisor_was_cut_off_with_a_trainer(node, crashed_at, cause):
    own, silence = (
        {**running("supervisor"), "spec": {"nodeName": node}},
        LostNodes(lambda _: True, "train-supervisor-0"),
    )
    silence.note_own("2026-01-01T01:00:00Z")

    found = silence.inquire(replace(CRASHED, helpers=[own]), CRASH._replace(time=f"2026-01-01T{crashed_at}Z"))

    assert (found and found.cause) == cause


def test_the_stored_ledger_opens_whole():
    stored = json.loads((Path(__file__).parents[1] / "jobs/stored/attempts-format-1.json").read_text())

    ledger = Ledger.of({"metadata": {"annotations": {"kubetrain.io/attempts": json.dumps(stored)}}})

    assert json.loads(ledger.annotation["kubetrain.io/attempts"]) == stored


def test_a_ledger_stays_small():
    ledger = Ledger()
    for _ in range(5000):
        ledger = replace(ledger, start_time=NOW).closing(Loss("NodeLost", "p" * 69, "n" * 63), NOW)

    assert (ledger.attempts[-1].number, len(ledger.annotation["kubetrain.io/attempts"]) < 30_000) == (4999, True)
