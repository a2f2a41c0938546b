import time

import pytest
from support.api import api
from support.cluster import eventually
from support.interruptions import Fleet, causes, evict
from support.jobs import HOLD
from support.kueue import PRIORITY_LABEL, QUEUE_LABEL, cpu_asked_for
from support.nodes import on
from support.releases import changes, from_1_1_on

pytestmark = pytest.mark.live("kueue")
WITH_JOBSET = pytest.mark.live("jobset")
SAVES_UNTIL_TOLD = "note saving; until [ -e /work/open ]; do sleep 0.3; done; note stopped; exit 0"
SMALL = {"cpu": "100m"}
EITHER_QUEUE = pytest.mark.parametrize("name", ["gpus", "default"])
#: Two nodes of a torchjob, and two roles of a tfjob.
EITHER_KIND = pytest.mark.parametrize("shape", ["ddp", "ps"])


class Queued:
    """The job `train` of two pods, which need the whole quota."""

    def __init__(self, fleet, queue):
        self.fleet, self.queue, self.namespace = fleet, queue, queue.namespace

    def add(self, name, shape, on_sigterm="exits-0", form="script", by_topology=False, **options):
        self.queue.open(name, 200, by_topology)
        named = {} if name == "default" else {"queue": name}
        self.fleet.add("train", shape, on_sigterm, form, **{**named, **SMALL, "backoff_limit": 1, **options})
        self.module, self.options = self.fleet.jobs["train"]
        return self

    def ahead_of_another(self):
        """Starts it, and queues the Job `next` behind it."""
        self.first = self.fleet.start_all()["train"]
        self.queue.ask_for_all("next")
        eventually(lambda: "insufficient unused" in str(self.namespace.list("workloads")), "the next job to wait")
        return self

    def pods(self, role=None):
        roles = f"={role}" if role else " notin (supervisor,keeper)"
        return self.namespace.live_pods(f"kubetrain.io/role,kubetrain.io/role{roles}")

    def names(self, role=None):
        return [pod["metadata"]["name"] for pod in self.pods(role)]

    def noted(self, event):
        return [entry for entry in self.fleet.diaries()["train"] if entry.event == event]

    def await_attempt(self, number):
        eventually(lambda: any(entry.attempt == number for entry in self.noted("began")), f"attempt {number}")
        self.fleet.until(lambda job: job["phase"] == "Running" and not job["reason"], "every pod", settled=True)

    def await_refusal(self):
        """Until it is in the queue with all its pods, and Kueue has found no room."""
        return eventually(lambda: "insufficient unused" in (job := self.rerun())["message"] and job, "Kueue's reason")

    def await_new_pods(self):
        """Kueue passes over a group that it has stopped until all its pods are there again."""

        def is_whole():
            gated = [pod for pod in (*self.pods(), *self.pods("keeper")) if pod["spec"].get("schedulingGates")]
            conditions = [each for group in self.queue.groups() for each in group["status"]["conditions"]]
            holding = {each["type"] for each in conditions if each["status"] == "True"}
            return len(gated) == 3 and "WaitingForReplacementPods" not in holding

        eventually(is_whole, "its new pods")

    def rerun(self, **more):
        result = self.fleet.tasks.ok(self.module, **self.options, **more)
        assert not result["changed"]
        return result["job"]

    def finish(self):
        """The causes of its attempts. The next job has waited until now, and then gets its turn."""
        assert not self.queue.has_let_in("next")
        self.fleet.let_finish()
        self.queue.await_turn("next")
        done = self.rerun(wait=True, wait_timeout=100)
        assert (done["phase"], done["uid"], done["supervised"]) == ("Succeeded", self.first["uid"], True)
        return causes(done)


@pytest.fixture
def train(fleet, queue):
    return Queued(fleet, queue)


@EITHER_QUEUE
@pytest.mark.parametrize("shape", ["plain-pair", "ddp", "ps"])
def test_a_job_waits_is_admitted_whole_and_outlives_a_preemption(request, train, queue, namespace, name, shape):
    train.add(name, shape, backoff_limit=0)
    if name == "default":
        request.getfixturevalue("as_awx")

    with cpu_asked_for(namespace) as totals:
        with queue.taken():
            train.first = train.fleet.start("train")["job"]
            assert (train.first["reason"], train.first["backend"]) == ("Queued", "native")
            train.await_refusal()
            assert [pod["node"] for pod in train.rerun()["pods"]] == [None, None]
        train.await_attempt(0)
        queue.ask_for_all("next")
        with queue.taken():
            preempted = train.await_refusal()
            assert (preempted["phase"], preempted["reason"]) == ("Pending", "Queued")
            assert "was preempted" in preempted["message"]
            train.await_new_pods()
        train.await_attempt(1)
        assert len(queue.groups()) == 1
    assert train.finish() == ["Preempted", None]
    assert {entry.run for entry in train.fleet.diaries()["train"]} == {train.first["run_name"]}
    assert max(totals) == queue.millicores


def test_a_preempted_job_keeps_its_place_and_its_quota_while_it_saves_for_longer_than_its_keeper_lasts(train, queue):
    train.add("gpus", "ddp", grace_period=300).options["env"]["ON_SIGTERM"] = (
        "note saving; until [ -e /work/saved ]; do sleep 0.3; done; exit 0"
    )
    (keeper,) = train.ahead_of_another().names("keeper")

    queue.ask_for_all("urgent", is_urgent=True)
    eventually(lambda: train.names("keeper") not in ([], [keeper]), "the next keeper")
    assert (len(train.noted("saving")), queue.has_let_in("urgent")) == (2, False)
    assert "was preempted" in train.rerun()["message"]
    train.namespace.sh("desk", "touch /work/saved")
    queue.await_turn("urgent")
    train.await_refusal()
    train.namespace.kubectl("delete", "job", "urgent", "--cascade=foreground")

    train.await_attempt(1)
    assert train.finish() == ["Preempted", None]


@EITHER_QUEUE
@EITHER_KIND
def test_a_job_keeps_its_admission_through_an_eviction_and_a_crash(train, namespace, name, shape):
    train.add(name, shape).ahead_of_another()

    evict(namespace, train.names()[0])
    train.await_attempt(1)
    namespace.sh(train.names()[0], "kill -9 -1", check=False)
    train.await_attempt(2)

    assert train.finish() == ["Evicted", "Crashed", None]


@EITHER_QUEUE
@EITHER_KIND
def test_a_job_keeps_its_admission_when_all_its_pods_are_drained_at_once(train, namespace, name, shape):
    train.add(name, shape).ahead_of_another()

    for pod in (*train.names("keeper"), *train.names("supervisor"), *train.names()):
        evict(namespace, pod)
    eventually(lambda: sum(entry.attempt > 0 for entry in train.noted("began")) >= 2, "both pods to start again")
    eventually(lambda: [pod["status"]["phase"] for pod in train.pods("keeper")] == ["Running"], "the next keeper")

    assert set(train.finish()) == {"Evicted", None}


@pytest.mark.parametrize("grace", [0, 30])
def test_the_loss_of_its_keeper_costs_a_job_nothing(train, namespace, grace):
    (keeper,) = train.add("gpus", "ddp").ahead_of_another().names("keeper")

    namespace.kubectl("delete", "pod", keeper, f"--grace-period={grace}", f"--force={not grace}")
    eventually(lambda: [pod["status"]["phase"] for pod in train.pods("keeper")] == ["Running"], "the next keeper")
    evict(namespace, train.names()[0])
    train.await_attempt(1)

    assert train.finish() == ["Evicted", None]


@pytest.mark.nodes(lane=0)
@pytest.mark.timeout(900)
@EITHER_QUEUE
@EITHER_KIND
def test_a_job_keeps_its_admission_through_the_loss_of_the_node_with_all_its_pods(tasks, nodes, queue, name, shape):
    train = Queued(Fleet(tasks, queue.namespace, queue.image).open(on(nodes.first)), queue)
    doomed = nodes.pool("doomed", nodes.second)
    placed = {"node_selector": doomed, "helper_pod": {"nodeSelector": doomed}}
    train.add(name, shape, node_loss_timeout=5, grace_period=1, **placed).ahead_of_another()
    nodes.pool("doomed", nodes.third)

    nodes.pull_plug(nodes.second)
    train.await_attempt(1)

    assert set(train.finish()) == {"NodeLost", None}


@EITHER_QUEUE
@EITHER_KIND
def test_a_job_keeps_its_admission_when_the_node_of_its_keeper_and_trainers_falls_silent(train, namespace, name, shape):
    """On a single node: the test is the scheduler, and the kubelet and the node controller of a node that is none."""
    by_hand, node = {"schedulerName": "by-hand"}, namespace.names("nodes")[0]
    train.add(name, shape, pod_template=by_hand, helper_pod=by_hand)
    train.first = train.fleet.start("train")["job"]

    def bind(role, count, target):
        def unplaced():
            found = [pod for pod in train.pods(role) if not {"nodeName", "schedulingGates"} & pod["spec"].keys()]
            return len(found) == count and [pod["metadata"]["name"] for pod in found]

        for pod in (bound := eventually(unplaced, "pods to place")):
            binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": pod}, "target": {"name": target}}
            api().request("POST", namespace.path("pod", pod, "binding"), binding)
        return bound

    bind("supervisor", 1, node)
    silent = [*bind("keeper", 1, "nowhere"), *bind(None, 2, "nowhere")]
    train.queue.ask_for_all("next")
    conditions = [{"type": "ContainersReady", "status": "True"}, {"type": "Ready", "status": "False"}]
    conditions.append({"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"})
    for pod in silent:
        namespace.patch("pod", pod, {"status": {"phase": "Running", "conditions": conditions}}, "status")
    for pod in silent:
        namespace.delete("pod", pod, allow=(404,))

    bind(None, 2, node)
    bind("keeper", 1, node)
    assert set(train.finish()) == {"NodeLost", None}


def test_a_job_whose_pods_all_vanish_at_once_queues_anew_and_says_so(train, queue, namespace):
    """As when their node is deleted."""
    train.add("gpus", "ddp").ahead_of_another()
    # A supervisor that is deleted has a moment left, in which it could keep the group alive.
    binding = namespace.get("rolebinding", "kubetrain-supervisor")
    namespace.delete("rolebinding", "kubetrain-supervisor")

    namespace.kubectl("delete", "pods", "-l", "kubetrain.io/job", "--force")
    queue.await_turn("next", timeout=60)
    namespace.create({**binding, "metadata": {"name": "kubetrain-supervisor"}})

    eventually(lambda: "so it queues anew" in train.rerun()["message"], "the job to say so", timeout=60)
    namespace.kubectl("delete", "job", "next")
    train.fleet.let_finish()
    assert train.rerun(wait=True, wait_timeout=200)["phase"] == "Succeeded"


@pytest.mark.parametrize("is_preempted", [False, True])
def test_a_pod_without_the_runner_that_exits_0_when_it_is_stopped_jams_no_queue(train, queue, namespace, is_preempted):
    train.add("gpus", "ddp", backoff_limit=None)
    train.options["command"] = ["chroot", "/", "sh", "-c", train.options["command"]]
    train.fleet.start_all()
    assert {pod["metadata"]["labels"]["kubetrain.io/runner"] for pod in train.pods()} == {"false"}

    if is_preempted:
        with queue.taken():
            pass
    else:
        evict(namespace, train.names()[0])
    eventually(lambda: sum(entry.attempt > 0 for entry in train.noted("began")) >= 2, "both pods to start again")

    train.fleet.let_finish()
    assert causes(train.rerun(wait=True, wait_timeout=100)) == ["Preempted" if is_preempted else "Evicted", None]


@EITHER_QUEUE
@EITHER_KIND
@pytest.mark.parametrize("is_supervisor_down", [False, True])
def test_a_deleted_job_frees_its_quota_within_a_minute(train, queue, namespace, name, shape, is_supervisor_down):
    train.add(name, shape).ahead_of_another()
    if is_supervisor_down:
        namespace.kubectl("delete", "rolebinding", "kubetrain-supervisor")

    namespace.kubectl("delete", "job", "train")

    queue.await_turn("next", timeout=60)
    eventually(lambda: not namespace.list("pods", "kubetrain.io/job") and not queue.groups(), "nothing to be left")


@EITHER_QUEUE
def test_a_job_keeps_its_admission_in_a_flavor_with_a_topology(train, namespace, name):
    train.add(name, "ps", by_topology=True).ahead_of_another()

    evict(namespace, train.names()[0])
    train.await_attempt(1)

    assert train.finish() == ["Evicted", None]


def test_the_keeper_fits_a_restricted_namespace_with_least_requests(tfjob, queue, namespace):
    queue.open("gpus", 200)
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    namespace.patch("namespace", namespace.name, {"metadata": {"labels": restricted}})
    least = {"limits": [{"type": "Container", "min": {"cpu": "10m", "memory": "16Mi"}}]}
    namespace.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "least"}, "spec": least})

    assert tfjob.running(queue="gpus", memory="64Mi", **SMALL)["supervised"]


def test_the_points_of_a_sweep_take_turns(tasks, queue, namespace, image):
    queue.open("gpus", 200)
    job = {"image": image, "command": "true", "nodes": 2, "queue": "gpus", **SMALL}

    with cpu_asked_for(namespace) as totals:
        tasks.ok("sweep", name="rate", kind="torchjob", job=job, grid={"RATE": [1, 2, 3]}, wait=True, wait_timeout=300)

    assert [each["phase"] for each in tasks.ok("job_info")["jobs"]] == ["Succeeded"] * 3
    assert (len(queue.groups()), max(totals)) == (3, queue.millicores)


@from_1_1_on
def test_what_an_earlier_release_queued_goes_on_and_its_role_serves_new_jobs(release, tfjob, queue, tmp_path):
    queue.open("gpus", 200)
    options = {"name": "train", "image": tfjob.image, "command": HOLD, "queue": "gpus", **SMALL}
    roles = {"name": "roles", "image": tfjob.image, "command": "true", "chief": {}, "ps": {}, "backend": "native"}
    play, defaults = [("tfjob", options), ("tfjob", roles)], {"namespace": tfjob.namespace.name}
    assert changes(tmp_path, play, defaults, release) == 2
    role = tfjob.namespace.get("role", "kubetrain-supervisor")

    assert not tfjob.running(**options)["supervised"]
    with queue.taken():
        assert "was preempted" in tfjob.ok(**options)["job"]["message"]
    tfjob.end(tfjob.running(**options), "worker")
    assert causes(tfjob.ok(wait=True, **options)["job"]) == ["Preempted", None]

    assert tfjob.ok(**{**roles, "name": "new"}, queue="gpus", wait=True, **SMALL)["job"]["supervised"]
    assert tfjob.namespace.get("role", "kubetrain-supervisor") == role


def test_a_job_that_fails_frees_its_quota_and_keeps_its_log(tfjob, queue):
    queue.open("gpus", 200)
    options = {"queue": "gpus", "chief": {}, "ps": {}, **SMALL}
    job = tfjob.running(**options)
    queue.ask_for_all("next")

    tfjob.end(job, "chief", code=3)

    queue.await_turn("next")
    assert "started" in tfjob.fails(wait=True, **options)["msg"]


def test_a_shard_that_is_done_stays_done_through_a_preemption(tasks, queue, namespace, image):
    queue.open("gpus", 200)
    command = 'test "$KUBETRAIN_INDEX" = 0 || test "$KUBETRAIN_ATTEMPT" != 0 || sleep 600'
    options = {"name": "shards", "image": image, "command": command, "replicas": 2, "queue": "gpus", **SMALL}
    options["restart_policy"] = "ExitCode"  # Which only a supervisor can keep.

    def phases():
        return [pod["phase"] for pod in tasks.ok("batch_job", **options)["job"]["pods"]]

    eventually(lambda: phases() == ["Succeeded", "Running"], "the first shard to be done")
    done = namespace.names("pods", "batch.kubernetes.io/job-completion-index=0")
    with queue.taken():
        pass

    assert causes(tasks.ok("batch_job", **options, wait=True, wait_timeout=100)["job"]) == ["Preempted", None]
    assert namespace.names("pods", "batch.kubernetes.io/job-completion-index=0") == done


@EITHER_QUEUE
def test_shards_stay_ready_in_kueues_eyes_once_one_has_finished(tasks, queue, namespace, image, name):
    queue.open(name, 200)
    options = {"name": "shards", "image": image, "command": 'test "$KUBETRAIN_INDEX" = 0 || sleep 600', "replicas": 2}
    options |= {"queue": name * (name != "default") or None, **SMALL}

    def phases():
        return [pod["phase"] for pod in tasks.ok("batch_job", **options)["job"]["pods"]]

    eventually(lambda: phases() == ["Succeeded", "Running"], "the first shard to be done")
    namespace.kubectl("wait", "workloads", "--all", "--for=condition=PodsReady", "--timeout=60s")


def test_the_deadline_counts_from_the_admission(tfjob, queue):
    queue.open("gpus", 200)
    options = {"queue": "gpus", "active_deadline_seconds": 8, **SMALL}
    with queue.taken():
        assert "start_timeout" in tfjob.fails(wait=True, start_timeout=15, **options)["msg"]

    job = tfjob.fails(wait=True, wait_timeout=100, **options)["job"]
    assert job["reason"] == "DeadlineExceeded" and job["pods"][0]["node"]


@EITHER_QUEUE
@pytest.mark.parametrize("backend", ["native", pytest.param("jobset", marks=WITH_JOBSET)])
def test_a_suspended_job_is_held(tfjob, queue, as_awx, name, backend):
    queue.open(name, 200)
    options = {"chief": {}, "ps": {}, **SMALL, "queue": name * (name != "default") or None, "backend": backend}

    def is_held():
        tfjob.await_no_training()
        with queue.taken():
            pass
        time.sleep(3)  # Kueue would have admitted it.
        return not tfjob.training_pods() and tfjob.tasks.ok("job_info")["jobs"][0]["phase"] == "Suspended"

    first = tfjob.four_ways("created", state="suspended", **options)["job"]
    assert is_held()
    tfjob.running(**options)
    tfjob.ok(state="suspended", **options)
    assert is_held() and not tfjob.ok(state="suspended", **options)["changed"]
    tfjob.running(**options)
    assert tfjob.tasks.ok("tfjob", name="train", state="suspended")["changed"]
    assert is_held()
    assert tfjob.running(**options)["uid"] == first["uid"]
    assert not tfjob.ok(**options)["changed"]


@WITH_JOBSET
@EITHER_QUEUE
def test_a_jobset_outlives_a_preemption(train, queue, name):
    train.add(name, "ps", backend="jobset").fleet.start_all()
    with queue.taken():
        assert "was preempted" in train.rerun()["message"]
    train.fleet.let_finish()

    assert causes(train.rerun(wait=True, wait_timeout=200)) == ["Preempted", None]


def test_without_the_account_a_queued_job_is_a_plain_job(tasks, tfjob, queue, namespace, tmp_path):
    queue.open("gpus", 200)
    tasks.defaults |= namespace.account("editor", tmp_path)

    job = tfjob.running(queue="gpus", backend="native", **SMALL)

    assert (job["supervised"], tfjob.anchor["metadata"]["labels"][QUEUE_LABEL]) == (False, "gpus")


@pytest.mark.parametrize(
    ("options", "cause", "step"),
    [
        ({"queue": "gpsu"}, "LocalQueue gpsu doesn't exist", "kubectl get localqueues"),
        ({"queue": "gpus", "cpu": 1}, "maximum capacity", "ask for less"),
        ({"queue": "gpus", "queue_priority": "hihg"}, "no Workload has appeared", "WorkloadPriorityClass hihg exists"),
    ],
)
def test_a_job_that_cannot_be_admitted_fails_the_wait(tfjob, queue, as_awx, options, cause, step):
    queue.open("gpus", 200)
    message = tfjob.fails(wait=True, wait_timeout=30, **options)["msg"]
    assert cause in message and step in message
    assert "wait_timeout" not in message

    assert tfjob.running(**{**options, **SMALL, "queue": "gpus", "queue_priority": queue.urgent}, replace="always")


def test_the_label_of_release_1_0_only_warns(tfjob, queue):
    labels = {QUEUE_LABEL: "gpsu"}
    assert "LocalQueue gpsu does not exist" in " ".join(tfjob.ok(labels=labels)["warnings"])
    assert "start_timeout" in tfjob.fails(labels=labels, wait=True, start_timeout=8)["msg"]
    queue.open("gpsu", 200)
    assert tfjob.running(labels=labels)


@pytest.mark.live("training-operator")
def test_a_tfjob_that_kueue_would_not_hold_is_refused_or_warned_of(tfjob, queue):
    queue.open("gpus", 200)
    options = {"backend": "operator", **SMALL}
    labelled = tfjob.ok(name="labelled", labels={QUEUE_LABEL: "gpus"}, **options)
    if labelled["job"]["reason"] == "Queued":
        pytest.skip("this Kueue manages TFJobs")

    assert "Nothing would honour queue gpus" in " ".join(labelled["warnings"])
    eventually(lambda: tfjob.namespace.get("service", "labelled-worker-0"), "the operator's Service")
    refusal = tfjob.refused(queue="gpus", **options)
    assert "Kueue does not manage TFJobs" in refusal and "made anew with backend: native." in refusal
    assert tfjob.running(queue="gpus", **SMALL)["backend"] == "native"


@EITHER_QUEUE
def test_the_queue_changes_in_place_only_while_the_job_waits(tfjob, queue, as_awx, name):
    queue.open(name, 200).add_local_queue("other")
    with queue.taken():
        uid = tfjob.ok(queue=name, **SMALL)["job"]["uid"]
        eventually(queue.groups, "its Workload")
        assert [tfjob.ok(queue="other", **SMALL)["action"] for _ in range(2)] == ["patched", "none"]
        eventually(lambda: [each["spec"]["queueName"] for each in queue.groups()] == ["other"], "it to move")
    job = tfjob.running(queue="other", **SMALL)

    assert causes(job) == [None]
    kept = tfjob.ok(queue=name, **SMALL)
    assert not kept["changed"] and "keeps queue: other" in " ".join(kept["warnings"])
    tfjob.end(job, "worker")
    tfjob.await_condition("Complete")
    for other in ({"queue": "gpus"}, {"queue": "other", "queue_priority": queue.urgent}, {}):
        finished = tfjob.ok(**other, **SMALL)
        assert (finished["changed"], finished["job"]["phase"], finished["job"]["uid"]) == (False, "Succeeded", uid)


def test_the_priority_changes_while_the_job_waits(tfjob, queue, as_awx):
    queue.open("gpus", 200)
    lowered = {"queue": "gpus", "queue_priority": queue.idle, **SMALL}
    with queue.taken():
        tfjob.ok(queue="gpus", **SMALL)
        eventually(queue.groups, "its Workload")
        assert [tfjob.ok(**lowered)["action"] for _ in range(2)] == ["patched", "none"]
        eventually(lambda: [each["spec"]["priority"] for each in queue.groups()] == [-1], "the new priority")

    assert causes(tfjob.running(**lowered)) == [None]


def test_a_job_that_was_made_suspended_may_start_without_its_queue(tfjob, queue):
    queue.open("gpus", 200)
    uid = tfjob.ok(queue="gpus", state="suspended")["job"]["uid"]
    assert tfjob.running(wait_timeout=60)["uid"] == uid
    assert QUEUE_LABEL not in tfjob.ok()["job"]["labels"] and not queue.groups()


def test_a_job_joins_a_queue_once_it_is_suspended(tfjob, queue):
    queue.open("gpus", 200)
    uid = tfjob.running(**SMALL)["uid"]
    late = tfjob.ok(queue="gpus", **SMALL)
    assert not late["changed"] and "has started outside any queue" in " ".join(late["warnings"])
    tfjob.ok(state="suspended", wait=True, **SMALL)

    assert tfjob.running(queue="gpus", **SMALL)["uid"] == uid
    assert len(queue.groups()) == 1 and not tfjob.ok(queue="gpus", **SMALL)["changed"]


def test_the_priority_changes_while_the_job_runs(tfjob, queue, as_awx):
    queue.open("gpus", 200)
    pods = tfjob.running(queue="gpus", queue_priority=queue.idle, **SMALL)["pods"]

    raised = [tfjob.ok(queue="gpus", queue_priority=queue.urgent, **SMALL) for _ in range(2)]

    eventually(lambda: [each["spec"]["priority"] for each in queue.groups()] == [1000], "the new priority")
    assert [(each["changed"], each["job"]["pods"]) for each in raised] == [(True, pods), (False, pods)]


def test_without_the_right_to_patch_pods_a_running_job_keeps_its_priority(tfjob, queue, namespace, as_awx):
    queue.open("gpus", 200)
    rules = namespace.get("role", "awx-training")["rules"]
    for rule in (rule for rule in rules if rule["resources"] == ["pods"]):
        rule["verbs"].remove("patch")
    namespace.patch("role", "awx-training", {"rules": rules})
    namespace.kubectl("delete", "rolebinding", "awx-data")
    tfjob.running(queue="gpus", queue_priority=queue.idle, **SMALL)

    kept = tfjob.ok(queue="gpus", queue_priority=queue.urgent, **SMALL)

    assert not kept["changed"] and "the right to patch pods" in " ".join(kept["warnings"])


def test_other_labels_of_kueue_reach_it(tfjob, queue):
    queue.open("gpus", 200)
    options = {"queue": "gpus", "labels": {"kueue.x-k8s.io/max-exec-time-seconds": "900"}, **SMALL}
    tfjob.running(**options)

    assert [each["spec"]["maximumExecutionTimeSeconds"] for each in queue.groups()] == [900]
    assert not tfjob.ok(**options)["changed"]


def test_a_higher_queue_priority_preempts(tasks, queue, image):
    queue.open("gpus", 100)
    job = {"image": image, "command": "sleep 600", "queue": "gpus", "wait": True, "wait_for": "running", **SMALL}
    tasks.ok("batch_job", name="low", **job)
    tasks.ok("torchjob", name="high", queue_priority=queue.urgent, **job)

    assert tasks.ok("job_info", name="high")["jobs"][0]["labels"][PRIORITY_LABEL] == queue.urgent
    assert "was preempted" in tasks.ok("job_info", name="low")["jobs"][0]["message"]


def test_the_roles_of_an_elastic_job_in_a_default_queue_keep_to_the_quota(tfjob, queue, namespace):
    queue.open("default", 400)
    options = {"chief": {}, "worker": {}, "enable_dynamic_worker": True, "cpu": "200m", "backend": "native"}
    with cpu_asked_for(namespace) as totals:
        assert "one by one" in " ".join(tfjob.ok(**options)["warnings"])
        first = eventually(tfjob.training_pods, "one role to be admitted")
        time.sleep(15)  # Long enough for two controllers to undo each other.
        assert [pod["metadata"]["uid"] for pod in tfjob.training_pods()] == [first[0]["metadata"]["uid"]]
        tfjob.ok(state="suspended", **options)
        eventually(lambda: not namespace.live_pods(), "every pod to stop")
    assert max(totals) <= queue.millicores


def test_the_roles_of_an_elastic_job_in_a_default_queue_train_where_all_fit(tfjob, queue):
    queue.open("default", 1000)
    options = {"chief": {}, "worker": {}, "enable_dynamic_worker": True, "backend": "native", **SMALL}
    first = tfjob.running(**options)
    assert tfjob.ok(state="suspended", wait=True, **options)["job"]["phase"] == "Suspended"
    eventually(lambda: not tfjob.namespace.live_pods(), "every pod to stop")

    tfjob.end(tfjob.running(**options), "chief")
    done = tfjob.ok(wait=True, wait_timeout=120, **options)["job"]
    assert (done["phase"], done["uid"]) == ("Succeeded", first["uid"])
    tfjob.await_no_training()


def test_data_and_tensorboard_work_in_a_default_queue(tasks, tfjob, queue, namespace, as_awx, image, tmp_path):
    queue.open("default", 1000)
    (tmp_path / "rows.csv").write_text("1,2\n")
    data = {"name": "data", "size": "1Gi", "sources": [{"src": str(tmp_path / "rows.csv")}]}
    assert tasks.ok("pvc_data", **data)["changed"] and not tasks.ok("pvc_data", **data)["changed"]

    options = {"data": {"data": "/data"}, "log_dir": "/data", "command": "cat /data/rows.csv", **SMALL}
    options |= {"tensorboard": True, "tensorboard_image": image}
    assert "1,2" in str(tfjob.ok(wait=True, **options)["job"]["logs"])
    viewers = "kubetrain.io/role=tensorboard"
    eventually(lambda: any(pod["spec"].get("nodeName") for pod in namespace.list("pods", viewers)), "TensorBoard")
    assert not tfjob.ok(**options)["changed"]
    tasks.ok("pvc_fetch", name="data", path="rows.csv", dest=str(tmp_path / "back.csv"))
    assert (tmp_path / "back.csv").read_text() == "1,2\n"


@pytest.mark.parametrize("name", ["gpus", "default"])
@pytest.mark.parametrize(
    ("module", "size"), [("cron_tfjob", {"worker": {"replicas": 2}}), ("cron_torchjob", {"nodes": 2})]
)
def test_a_scheduled_run_waits_its_turn(tasks, queue, as_awx, image, name, module, size):
    queue.open(name, 200)
    options = {"name": "often", "image": image, "command": "true", "schedule": "* * * * *", **size, **SMALL}
    options |= {"concurrency_policy": "Forbid", "queue": name * (name != "default") or None}

    def runs():
        result = tasks.ok(module, **options)
        assert not result["changed"]
        return result["job"]["runs"]

    with queue.taken():
        tasks.ok(module, **options)
        eventually(lambda: any("insufficient unused quota" in run["message"] for run in runs()), "a run", interval=5)
    eventually(lambda: any(run["phase"] == "Succeeded" for run in runs()), "the run to finish", interval=3)
    assert queue.groups()


@pytest.mark.live("training-operator")
def test_a_tfjob_that_is_admitted_while_its_old_pod_saves_is_resumed(fleet, queue):
    queue.open("gpus", 100)
    fleet.add("train", "plain", "exits-0", "script", queue="gpus", backend="operator", grace_period=300, **SMALL)
    module, options = fleet.jobs["train"]
    options["env"]["ON_SIGTERM"] = SAVES_UNTIL_TOLD
    if fleet.tasks.run(module, **options, check=True)["failed"]:
        pytest.skip("this Kueue does not manage TFJobs, as in its stock configuration")
    first = fleet.start_all()["train"]

    with queue.taken():
        assert "was preempted" in fleet.start("train")["job"]["message"]
    eventually(lambda: fleet.info()["train"]["reason"] != "Queued", "the second admission")
    fleet.let_finish()
    done = fleet.tasks.ok(module, **options, wait=True, wait_timeout=200)["job"]

    assert (done["phase"], done["run_name"], causes(done)[0]) == ("Succeeded", first["run_name"], "Preempted")
    assert [entry.run for entry in fleet.diaries()["train"] if entry.event == "trained"] == [first["run_name"]]
