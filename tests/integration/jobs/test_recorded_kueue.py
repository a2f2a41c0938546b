"""Real pods and Kueue's real CRDs, with its recorded answers. While those are installed, every task asks more."""

import pytest
from support.crds import JOBSET, KUEUE, TRAINING_OPERATOR, installed, set_status
from support.interruptions import causes
from support.jobs import HOLD
from support.kueue import QUEUE_LABEL
from support.recorded_kueue import RecordedKueue
from support.recordings import recorded_statuses
from support.releases import changes, from_1_1_on

pytestmark = [pytest.mark.disruptive, pytest.mark.in_process]
TWO_ROLES = {"chief": {}, "ps": {}}


@pytest.fixture(scope="module", autouse=True)
def crds():
    with installed(*KUEUE, JOBSET, TRAINING_OPERATOR):
        yield


@pytest.fixture
def kueue(tasks, namespace, proxy):
    tasks.defaults |= {**proxy.connection, "backend": "auto"}
    kueue = RecordedKueue(namespace, proxy)
    kueue.add_queue("gpus")
    return kueue


def test_a_preempted_job_says_so_and_trains_on_under_its_name(tfjob, kueue):
    first = tfjob.four_ways("created", queue="gpus")["job"]
    assert (first["phase"], first["reason"], first["backend"]) == ("Pending", "Queued", "native")
    kueue.replay(first, "job", "admitted")
    tfjob.running(queue="gpus")

    kueue.replay(first, "job", "preempted")
    waiting = tfjob.four_ways("none", queue="gpus")["job"]
    assert waiting["phase"] == "Pending"
    assert "was preempted" in waiting["message"] and "insufficient unused quota" in waiting["message"]
    tfjob.await_no_training()

    kueue.replay(first, "job", "afterwards")
    tfjob.end(tfjob.running(queue="gpus"), "worker")
    done = tfjob.ok(queue="gpus", wait=True)["job"]
    assert (done["run_name"], causes(done)) == (first["run_name"], ["Preempted", None])
    for other in ({"queue": "other"}, {"labels": {QUEUE_LABEL: "other"}}, {}):
        assert not tfjob.ok(**other)["changed"]


@pytest.mark.parametrize(
    ("recording", "step", "roles", "cause"),
    [("missing-queue", "waiting", {}, "LocalQueue typo doesn't exist"), ("jobset", "queued", TWO_ROLES, "cannot fit")],
)
def test_a_job_that_cannot_be_admitted_fails_the_wait_unless_it_has_only_the_label(
    tfjob, kueue, recording, step, roles, cause
):
    kueue.replay(tfjob.ok(queue="gpus", **roles)["job"], recording, step)
    assert cause in tfjob.fails(queue="gpus", wait=True, **roles)["msg"]
    assert cause in " ".join(tfjob.ok(labels={QUEUE_LABEL: "gpus"}, **roles)["warnings"])


def test_a_default_queue_gets_several_roles_whole_and_its_suspend_is_left_alone(tfjob, kueue):
    kueue.add_queue("default")
    job = tfjob.four_ways("created", **TWO_ROLES)["job"]

    assert (job["backend"], job["reason"]) == ("jobset", "Queued")
    assert tfjob.namespace.get("jobset", "train")["spec"]["suspend"] and not tfjob.namespace.list("jobs")
    assert "one by one" in " ".join(tfjob.ok(name="parts", backend="native", **TWO_ROLES)["warnings"])


def test_a_suspended_job_is_held_in_a_default_queue(tfjob, kueue):
    kueue.add_queue("default")
    job = tfjob.four_ways("created", state="suspended")["job"]
    assert (job["phase"], tfjob.anchor["metadata"]["labels"][QUEUE_LABEL]) == ("Suspended", "kubetrain-suspended")

    assert tfjob.four_ways("patched")["job"]["reason"] == "Queued"
    assert (tfjob.anchor["metadata"]["labels"][QUEUE_LABEL], tfjob.anchor["spec"]["suspend"]) == ("default", True)
    kueue.replay(job, "job", "admitted")

    tfjob.four_ways("patched", state="suspended")
    assert (kueue.workload["spec"]["active"], tfjob.anchor["spec"]["suspend"]) == (False, False)
    kueue.replay(job, "job", "deactivated")
    tfjob.four_ways("patched")
    assert (kueue.workload["spec"]["active"], tfjob.anchor["spec"]["suspend"]) == (True, True)


def test_a_job_that_has_run_outside_any_queue_cannot_join_one(tfjob, kueue):
    tfjob.running(backend="native")
    assert "has started outside any queue" in " ".join(tfjob.ok(queue="gpus")["warnings"])
    tfjob.ok(state="suspended")
    assert "Resume it without queue" in tfjob.refused(queue="gpus")


def test_a_tfjob_that_kueue_would_not_hold_goes_elsewhere_or_is_refused(tfjob, kueue):
    label = {"labels": {QUEUE_LABEL: "gpus"}}
    assert "Kueue does not manage TFJobs" in tfjob.refused(queue="gpus", backend="operator")
    assert "Nothing would honour" in " ".join(tfjob.ok(check=True, backend="operator", **label)["warnings"])
    assert "clean_pod_policy: None" in tfjob.refused(queue="gpus", clean_pod_policy="None", **TWO_ROLES)
    assert tfjob.ok(check=True, **label)["job"]["backend"] == "native"
    assert tfjob.ok(check=True, **label, **TWO_ROLES)["job"]["backend"] == "jobset"


@from_1_1_on
def test_what_an_earlier_release_queued_keeps_its_place_and_trains_once_admitted(
    release, tfjob, kueue, proxy, tmp_path
):
    tasks, namespace = tfjob.tasks, tfjob.namespace
    queued = {"image": tfjob.image, "command": HOLD, "queue": "gpus", "backend": "auto"}
    play = [
        ("torchjob", {**queued, "name": "waiting", "command": "true", "nodes": 2}),
        ("tfjob", {**queued, "name": "roles", **TWO_ROLES}),
        ("batch_job", {**queued, "name": "parked", "state": "suspended"}),
        ("torchjob", {**queued, "name": "set", "queue": None, "backend": "jobset", "nodes": 2}),
    ]
    defaults = {"namespace": namespace.name, **proxy.connection}
    assert changes(tmp_path, play, defaults, release) == len(play)
    made = {job["name"]: job for job in tasks.ok("job_info")["jobs"]}
    assert [(job["backend"], job["phase"], job["reason"] == "Queued") for job in made.values()] == [
        ("native", "Suspended", False),
        ("jobset", "Pending", True),
        ("jobset", "Pending", False),
        ("native", "Pending", True),
    ]
    proxy.requests.clear()

    assert (changes(tmp_path, play, defaults), proxy.writes) == (0, [])

    kueue.replay(made["waiting"], "job", "admitted")
    trained = tasks.ok("torchjob", **play[0][1], wait=True)["job"]
    assert (trained["phase"], trained["uid"]) == ("Succeeded", made["waiting"]["uid"])


@pytest.mark.parametrize(
    ("recording", "phases"),
    [
        ("success-policy", ["Pending", "Succeeded"]),
        ("failed", ["Failed"]),
        ("failure-policy-restart", ["Pending", "Pending", "Failed"]),
        ("evicted-not-counted", ["Pending", "Pending"]),
    ],
)
def test_the_recorded_statuses_of_a_jobset_give_the_right_phases(tfjob, recording, phases):
    """No pod runs, so a set that has not ended is pending."""
    options, seen = tfjob.options(backend="jobset", on_interruption="fail", **TWO_ROLES), []
    tfjob.ok(**options)
    for status in recorded_statuses(f"jobset-jobset/{recording}"):
        set_status(tfjob.namespace, "jobset", "train", status)
        result = tfjob.tasks.run("tfjob", **options)
        assert (result["changed"], result["failed"]) == (False, result["job"]["phase"] == "Failed")
        seen.append(result["job"]["phase"])
    assert seen == phases
