"""What cannot finish gives its GPUs back, and says why. Bookkeeping never blocks a removal."""

import pytest
from support.cluster import eventually
from support.interruptions import causes
from support.jobs import HOLD

GPUS = "requests.nvidia.com/gpu"
#: Ends only once every node has come, as a rendezvous does.
MEET = """import os, socket, time
nodes, port = int(os.environ["WORLD_SIZE"]), int(os.environ["MASTER_PORT"])
if os.environ["RANK"] == "0":
    server = socket.create_server(("", port))
    peers = [server.accept() for _ in range(nodes - 1)]
else:
    while True:
        try:
            socket.create_connection((os.environ["MASTER_ADDR"], port)).recv(1)
            break
        except OSError:
            time.sleep(0.5)
"""
LACKS_SECRET = {"secret_env": {"KEY": {"secret": "late"}}}


def set_quota(namespace, hard):
    hard = {name: str(amount) for name, amount in hard.items()}
    if namespace.get("resourcequota", "team"):
        namespace.patch("resourcequota", "team", {"spec": {"hard": hard}})
    else:
        quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": hard}}
        namespace.create(quota)

    def counts():
        status = namespace.get("resourcequota", "team")["status"]
        return status.get("hard") == hard and status.get("used", {}).keys() == hard.keys()

    eventually(counts, "the quota to count")


def use_up_config_maps(namespace):
    eventually(lambda: namespace.get("configmap", "kube-root-ca.crt"), "the cluster's own ConfigMap")
    set_quota(namespace, {"count/configmaps": len(namespace.names("configmaps"))})


def meeting(image, nodes, **options):
    return {"image": image, "command": ["python3", "-c", MEET], "nodes": nodes, **options}


def sweep(job, points, kind="torchjob"):
    return {"name": "search", "kind": kind, "job": job, "grid": {"X": list(range(points))}, "wait": True}


def phases(result):
    return [point["job"]["phase"] for point in result["points"]]


def trainers(namespace):
    return namespace.live_pods("kubetrain.io/role,kubetrain.io/role!=supervisor")


def await_no_trainer(namespace):
    eventually(lambda: not trainers(namespace), "the training pods to go")


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("nodes", [1, 2])
def test_every_point_trains_under_a_quota_that_its_supervisors_would_fill(tasks, namespace, image, nodes):
    set_quota(namespace, {"pods": 3})

    assert phases(tasks.ok("sweep", **sweep(meeting(image, nodes), 4), wait_timeout=1100)) == ["Succeeded"] * 4


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.xdist_group("gpus")
def test_points_that_each_need_all_the_gpus_take_turns(tasks, namespace, image):
    set_quota(namespace, {GPUS: 4})

    assert phases(tasks.ok("sweep", **sweep(meeting(image, 4, gpus=1), 4), wait_timeout=1100)) == ["Succeeded"] * 4


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.xdist_group("gpus")
def test_jobs_that_each_hold_a_part_of_the_gpus_all_train_with_no_task_waiting(tasks, namespace, image):
    for name, room in {"a": 2, "b": 3, "c": 4, "d": 4}.items():  # So that none gets all four.
        set_quota(namespace, {GPUS: room})
        tasks.ok("torchjob", name=name, **meeting(image, 4, gpus=1))
        eventually(lambda room=room: len(trainers(namespace)) == room, "the job to take what is free")

    def finished():
        jobs = tasks.ok("job_info")["jobs"]
        return all(job["phase"] in ("Succeeded", "Failed") for job in jobs) and jobs

    jobs = eventually(finished, "every job to end", timeout=1000, interval=3)
    assert [job["phase"] for job in jobs] == ["Succeeded"] * 4
    assert {cause for job in jobs for cause in causes(job)} == {"Blocked", None}


def test_a_job_that_can_never_fit_ends_its_wait_and_trains_once_it_can(tasks, namespace, image):
    set_quota(namespace, {GPUS: 1})
    job = {"name": "train", **meeting(image, 2, gpus=1), "wait": True, "wait_timeout": 120}

    failed = tasks.fails("torchjob", **job)

    assert f"needs at least 2 of {GPUS} at once, and ResourceQuota team allows 1 in all" in failed["msg"]
    assert "It was suspended" in failed["msg"]
    await_no_trainer(namespace)
    set_quota(namespace, {GPUS: 2})
    assert tasks.ok("torchjob", **job)["job"]["uid"] == failed["job"]["uid"]


def test_a_quota_with_no_room_beside_the_supervisor_is_named(tfjob, namespace):
    set_quota(namespace, {"pods": 2})

    message = tfjob.fails(worker={"replicas": 2}, wait=True, wait_timeout=120)["msg"]

    assert "needs at least 3 of pods at once (1 for its supervisor)" in message


@pytest.mark.slow
def test_shards_take_turns_under_a_quota_that_fits_one(tasks, namespace, image):
    set_quota(namespace, {GPUS: 1})

    done = tasks.ok("batch_job", name="shards", image=image, command="true", replicas=2, gpus=1, wait=True)

    assert causes(done["job"]) == [None]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hard", "options", "cause"),
    [(1, {}, "ResourceQuota"), (2, LACKS_SECRET, 'secret "late" not found')],
    ids=["quota", "secret"],
)
def test_a_job_that_cannot_start_gives_back_with_no_task_waiting(tasks, namespace, image, hard, options, cause):
    set_quota(namespace, {GPUS: hard})
    tasks.ok("torchjob", name="train", **meeting(image, 2, gpus=1, **options))

    def has_given_back():
        (job,) = tasks.ok("job_info")["jobs"]
        return job["reason"] == "Blocked" and not trainers(namespace) and job

    assert cause in eventually(has_given_back, "the job to give its GPUs back", timeout=400, interval=1)["message"]
    set_quota(namespace, {GPUS: 2})
    namespace.kubectl("create", "secret", "generic", "late", "--from-literal=KEY=here")
    (job,) = tasks.ok("job_info", wait=True, wait_timeout=180)["jobs"]
    assert (job["phase"], set(causes(job))) == ("Succeeded", {"Blocked", None})


@pytest.mark.parametrize("kind", ["tfjob", pytest.param("batch_job", marks=pytest.mark.slow)])
def test_a_sweep_that_lacks_a_secret_frees_the_gpus_of_every_point(tasks, namespace, image, kind):
    options = sweep({"image": image, "command": "true", "gpus": 1, **LACKS_SECRET}, 2, kind)

    failed = tasks.fails("sweep", **options)

    assert "needs Secret late" in failed["msg"] and "It and 1 more were suspended to free their" in failed["msg"]
    await_no_trainer(namespace)
    namespace.kubectl("create", "secret", "generic", "late", "--from-literal=KEY=here")
    assert phases(tasks.ok("sweep", **options)) == ["Succeeded"] * 2


@pytest.mark.slow
def test_a_sweep_that_can_never_fit_frees_the_gpus_of_every_point(tasks, namespace, image):
    set_quota(namespace, {GPUS: 1})

    message = tasks.fails("sweep", **sweep(meeting(image, 2, gpus=1), 2), wait_timeout=120)["msg"]

    assert "ResourceQuota team allows 1 in all" in message and "It and 1 more were suspended" in message
    await_no_trainer(namespace)


def crash_without_the_account(namespace, pods):
    namespace.delete("rolebinding", "kubetrain-supervisor")
    question = ("auth", "can-i", "list", "pods", f"--as=system:serviceaccount:{namespace.name}:kubetrain-supervisor")
    eventually(lambda: namespace.kubectl(*question, check=False).startswith("no"), "the rights to go")
    for pod in pods:
        namespace.sh(pod["name"], "echo 3 >/tmp/exit", check=False)


FIRST_HOLDS = f'[ "$KUBETRAIN_ATTEMPT" != 0 ] || {{ {HOLD}; }}'


@pytest.mark.slow
def test_a_supervisor_that_loses_its_account_is_named_and_gets_it_back(tasks, namespace, image):
    jobs = [{"name": name, "image": image, "command": FIRST_HOLDS, "nodes": 2, "backoff_limit": 1} for name in "ab"]
    started = [tasks.ok("torchjob", **job, wait=True, wait_for="running")["job"] for job in jobs]

    crash_without_the_account(namespace, [job["pods"][1] for job in started])

    def named():
        seen = tasks.ok("job_info")["jobs"]
        return all("account kubetrain-supervisor lacks permissions" in job["message"] for job in seen)

    eventually(named, "both jobs to name the account", interval=1)
    eventually(lambda: namespace.get("job", "a")["status"].get("failed"), "its supervisor's end to be counted")
    assert tasks.ok("torchjob", **jobs[0])["changed"] and namespace.names("rolebindings") == ["kubetrain-supervisor"]
    for job in reversed(jobs):
        assert causes(tasks.ok("torchjob", **job, wait=True, wait_timeout=200)["job"]) == ["Crashed", None]


@pytest.mark.slow
@pytest.mark.parametrize("module", ["torchjob", "sweep"])
def test_a_wait_puts_the_account_back(tasks, namespace, image, module):
    job = {"image": image, "command": FIRST_HOLDS, "backoff_limit": 1}
    options = sweep(job, 2) if module == "sweep" else {"name": "train", **job, "wait": True}

    def jobs_of(result):
        return [each["job"] for each in result.get("points", [result])]

    started = jobs_of(tasks.ok(module, **options, wait_for="running"))
    crash_without_the_account(namespace, [each["pods"][0] for each in started])

    done = tasks.ok(module, **options, wait_timeout=300)
    assert done["changed"] and [causes(each) for each in jobs_of(done)] == [["Crashed", None]] * len(started)


def test_a_job_that_cannot_be_recorded_trains_is_not_forgotten_unasked_and_is_removed(lab, namespace):
    use_up_config_maps(namespace)

    trained = lab.train()

    assert "is not recorded yet" in trained["warnings"][0]
    assert "Only its job knows of its model" in lab.tasks.fails("tfjob", **lab.job("b"))["msg"]
    assert trained["job"]["output"]["path"] in lab.tasks.ok("tfjob", name="train", state="absent")["warnings"][0]
    assert (namespace.anchors(), lab.folders()) == ([], [trained["job"]["run_name"]])


def test_a_schedule_whose_run_cannot_be_recorded_is_removed(lab, namespace):
    use_up_config_maps(namespace)
    lab.train(module="cron_tfjob", schedule="@yearly", wait=False)
    namespace.kubectl("create", "job", "train-29000000", "--from=cronjob/train")

    removed = lab.tasks.ok("cron_tfjob", name="train", state="absent")

    assert "Not every run" in removed["warnings"][0] and namespace.names("cronjobs") == []


@pytest.mark.slow
def test_a_sweep_that_cannot_be_recorded_trains_and_is_removed(lab, namespace):
    use_up_config_maps(namespace)
    job = {key: value for key, value in lab.job().items() if key in ("image", "command", "output")}

    done = lab.tasks.ok("sweep", **sweep(job, 2, "tfjob"))

    assert phases(done) == ["Succeeded"] * 2 and "no room for the records" in done["warnings"][0]
    warnings = lab.tasks.ok("sweep", name="search", state="absent")["warnings"]
    assert (len(warnings), namespace.anchors()) == (2, [])
    assert all(point["job"]["output"]["path"] in " ".join(warnings) for point in done["points"])


@pytest.mark.slow
def test_a_prune_spares_a_model_without_a_record_and_makes_room_for_one(lab, namespace):
    old = lab.train("a")["job"]["run_name"]
    use_up_config_maps(namespace)
    new = lab.train("b")["job"]["run_name"]

    assert (lab.prune(), lab.folders()) == ([old], [new])

    eventually(lambda: not lab.train("b").get("warnings"), "the quota to have room")
    assert [record["run_name"] for record in lab.records()] == [new]


@pytest.mark.parametrize("delete_outputs", [pytest.param(True, marks=pytest.mark.slow), False])
def test_a_prune_removes_a_run_that_cannot_be_recorded(lab, namespace, delete_outputs):
    use_up_config_maps(namespace)
    name = lab.train()["job"]["run_name"]

    done = lab.tasks.ok("job_prune", names=["train"], keep_last=0, delete_outputs=delete_outputs)

    assert ([run["run_name"] for run in done["removed"]], namespace.anchors()) == ([name], [])
    kept = [] if delete_outputs else [name]
    assert (lab.folders(), [name for warning in done.get("warnings", []) if name in warning]) == (kept, kept)


@pytest.mark.slow
def test_a_prune_spares_a_served_model_that_cannot_be_recorded(lab, namespace):
    use_up_config_maps(namespace)
    job = lab.train()["job"]
    lab.serve(job["output"])

    assert (lab.prune(keep_last=0), lab.folders()) == ([], [job["run_name"]])
