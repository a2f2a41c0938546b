"""A job trains again when its recipe or its inputs change, and for nothing else."""

import json
import re
from urllib.request import Request, urlopen

import pytest
import yaml
from support.cluster import eventually
from support.interruptions import delete
from support.releases import changes, from_1_1_on, newest_is_quick
from support.runs import TRAIN

COUNT = "cat /data/* | wc -l >/dev/termination-log"
with_and_without_output = pytest.mark.parametrize("output", [None, {"claim": "runs"}], ids=["plain", "output"])


@pytest.fixture
def load(lab, tmp_path):
    def load(rows, dest="sets/train/rows", **options):
        (file := tmp_path / dest.replace("/", "-")).write_text("row\n" * rows)
        return lab.tasks.run("pvc_data", name="runs", sources=[{"src": str(file), "dest": dest}], **options)

    return load


def counting(lab, **options):
    data = [{"claim": "runs", "path": "/data", "sub_path": "sets/train", "read_only": True}]
    return lab.job(**{"command": COUNT, "data": data, "output": None, **options})


@with_and_without_output
def test_new_data_under_a_mount_trains_again_and_other_data_does_not(lab, load, output):
    job = counting(lab, output=output)
    load(1)
    load(1, "sets/test/rows")
    first = lab.tasks.ok("tfjob", **job)["job"]
    load(5, "sets/test/rows")
    load(1, "sets/train/more")
    assert not lab.tasks.ok("tfjob", **job)["changed"]

    load(2)
    refusal = lab.tasks.fails("tfjob", **job, replace="never")["msg"]
    predicted = lab.tasks.ok("tfjob", **job, check=True, diff=True)
    second = lab.tasks.ok("tfjob", **job)

    assert "differs in the data at runs:sets/train/rows" in refusal
    assert predicted["action"] == second["action"] == "replaced"
    assert "the data at runs:sets/train/rows" in predicted["diff"]["after"]
    assert (first["outputs"], second["job"]["outputs"]) == (1, 3)
    assert not lab.tasks.ok("tfjob", **job)["changed"]


@pytest.mark.slow
def test_going_back_to_the_old_data_goes_back_to_its_run_and_a_run_key_decides_alone(lab, load):
    job, keyed = counting(lab, output={"claim": "runs"}), counting(lab, name="keyed", run_key="one")
    load(1)
    first = lab.tasks.ok("tfjob", **job)["job"]
    lab.tasks.ok("tfjob", **keyed)
    load(2)
    assert [lab.tasks.ok("tfjob", **each)["changed"] for each in (job, keyed)] == [True, False]

    load(1)
    again = lab.tasks.ok("tfjob", **job)

    assert (again["changed"], again["job"]["run_name"]) == (False, first["run_name"])


@pytest.mark.slow
def test_new_data_trains_every_point_of_a_sweep_again(lab, load):
    job = {key: value for key, value in counting(lab).items() if key in ("image", "command", "data")}
    sweep = {"name": "search", "kind": "batch_job", "job": job, "grid": {"RATE": [1, 2, 3]}, "wait": True}

    def outcome(rows):
        load(rows)
        return {(point["action"], point["job"]["outputs"]) for point in lab.tasks.ok("sweep", **sweep)["points"]}

    assert [outcome(1), outcome(1), outcome(2)] == [{("created", 1)}, {("none", 1)}, {("replaced", 2)}]


def push_latest(image, repository, version):
    """The image's layers under another manifest, as `latest` of this repository."""
    registry, path, tag = re.fullmatch(r"(.*?)/(.*):(.*)", image).groups()
    types = "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"
    with urlopen(Request(f"http://{registry}/v2/{path}/manifests/{tag}", headers={"Accept": types})) as answer:
        manifest, headers = json.load(answer), {"Content-Type": answer.headers["Content-Type"]}
    own = f"http://{registry}/v2/{repository}"
    for blob in (manifest["config"], *manifest["layers"]):
        urlopen(f"{own}/blobs/uploads/?mount={blob['digest']}&from={path}", b"").close()
    content = json.dumps({**manifest, "annotations": {"version": version}}).encode()
    urlopen(Request(f"{own}/manifests/latest", content, headers, method="PUT")).close()
    return f"{registry}/{repository}:latest"


def test_a_tag_that_moves_trains_again_unless_kubernetes_would_not_pull_it(tfjob, image, namespace):
    job = {"image": push_latest(image, namespace.name, "1"), "command": "true", "wait": True}
    pinned = {**job, "name": "pinned", "image_pull_policy": "IfNotPresent"}
    assert [tfjob.ok(**each)["changed"] for each in (job, pinned, job)] == [True, True, False]

    push_latest(image, namespace.name, "2")

    assert tfjob.ok(**job, check=True)["changed"]
    assert [tfjob.ok(**each)["changed"] for each in (job, pinned, job)] == [True, False, False]


def test_a_registry_that_cannot_be_asked_is_named_and_stops_nothing(tfjob):
    made = tfjob.ok(image="registry.example/trainer", state="suspended")

    assert "A new image behind registry.example/trainer would go unnoticed" in made["warnings"][0]


@newest_is_quick
def test_a_run_of_an_earlier_release_is_current_until_the_next_change(release, lab, tmp_path):
    def play(rows, **where):
        load = {"name": "runs", "sources": [{"content": "row\n" * rows, "dest": "sets/train/rows"}]}
        return changes(tmp_path, [("pvc_data", load), *jobs], {"namespace": lab.namespace.name}, **where)

    plain = {key: value for key, value in counting(lab, name="plain").items() if key != "output"}
    jobs = [("tfjob", plain), *[("tfjob", counting(lab, output={"claim": "runs"}))] * (release.version != "1.0.0")]
    assert play(1, release=release) == 1 + len(jobs)

    assert [play(1), play(2), play(2)] == [0, 1 + len(jobs), 0]


@pytest.mark.slow
@from_1_1_on
def test_a_job_that_runs_during_the_upgrade_notices_the_next_data_and_loses_its_ttl(release, lab, load, tmp_path):
    load(1)
    expiring = {"ttl_seconds_after_finished": 0, "wait": False}
    job = counting(lab, command=f"until [ -e /data/go ]; do sleep 0.3; done; {COUNT}", **expiring)
    play = [("tfjob", job), ("cron_tfjob", lab.job(name="nightly", schedule="0 2 29 2 *", **expiring))]
    assert [changes(tmp_path, play, {"namespace": lab.namespace.name}, by) for by in (release, None)] == [2, 0]
    assert not any("ttlSecondsAfterFinished" in str(each["spec"]) for each in lab.namespace.list("jobs,cronjobs"))
    lab.sh("touch sets/train/go")
    lab.tasks.ok("job_info", name="train", wait=True)

    load(2)

    assert lab.tasks.ok("tfjob", **job)["action"] == "replaced"


def test_an_unchanged_task_asks_once_for_each_claim(lab, load, proxy):
    load(1)
    lab.namespace.claim("other")
    data = {"runs": "/data", "other": "/other"}
    asked = {}
    for name, options in (("keyed", {"run_key": "one"}), ("watched", {})):
        job = lab.job(name=name, command="true", data=data, output=None, **options)
        lab.tasks.ok("tfjob", **job)
        proxy.requests.clear()
        assert not lab.tasks.ok("tfjob", **job, **proxy.connection)["changed"]
        asked[name] = len(proxy.requests)

    assert (asked["watched"] - asked["keyed"], proxy.writes) == (2, [])


def test_data_is_not_swapped_under_an_interrupted_job_and_if_forced_the_run_starts_anew(lab, load, as_editor):
    job = counting(lab, command=f"[ $(wc -l </data/rows) = 2 ] || {{ sleep 600 & wait; }}; {COUNT}")
    load(1)
    first = lab.tasks.ok("tfjob", **job, wait_for="running")["job"]
    delete(lab.namespace, first["pods"][0]["name"])
    eventually(lambda: lab.tasks.ok("job_info")["jobs"][0]["reason"] == "Interrupted", "the interruption")
    eventually(lambda: not lab.namespace.live_pods(), "its pod to go")

    assert "in use by job train (interrupted" in load(2).get("msg", "")

    assert load(2, force=True)["changed"]
    second = lab.tasks.ok("tfjob", **job)
    assert (second["action"], second["job"]["run_name"] != first["run_name"]) == ("replaced", True)


def test_a_folder_that_is_only_read_must_exist_and_is_never_made(lab):
    lab.confine("runs")
    lab.sh("mkdir -p sets/train; echo row >sets/train/rows")
    typo = [{"claim": "runs", "path": "/data", "sub_path": "sets/trian", "read_only": True}]

    for module, more in (("tfjob", {}), ("cron_tfjob", {"schedule": "@daily", "wait": False})):
        failed = lab.tasks.fails(module, **counting(lab, data=typo, command="true", **more))
        assert ("has no sets/trian" in failed["msg"], failed["changed"]) == (True, False)

    assert (lab.sh("ls sets"), lab.namespace.names("jobs,cronjobs", "kubetrain.io/job")) == ("train\n", [])
    assert lab.tasks.ok("tfjob", **counting(lab))["job"]["outputs"] == 1


@pytest.mark.slow
def test_a_job_that_fills_its_quota_is_replaced_without_a_look_at_the_folder_that_it_reads(lab):
    lab.sh("mkdir -p sets/train")
    job = counting(lab, command="trap 'exit 143' TERM; sleep 600 & wait", wait_for="running", wait_timeout=60)
    lab.tasks.ok("tfjob", **job)
    lab.namespace.kubectl("create", "quota", "full", "--hard=pods=2")
    eventually(lambda: lab.namespace.get("resourcequota", "full")["status"].get("used"), "the quota to count")

    assert lab.tasks.ok("tfjob", **job, run_key="new", replace="always")["action"] == "replaced"


def test_resources_placement_and_retries_never_train_a_succeeded_job_again(tfjob):
    first = tfjob.ok(command="true", wait=True)["job"]

    for edit in ({"memory": "200Mi"}, {"tolerations": ["spot"]}, {"backoff_limit": 3}):
        again = tfjob.ok(command="true", wait=True, **edit)
        assert (again["changed"], again["job"]["uid"]) == (False, first["uid"])


def test_a_failed_job_that_gets_more_memory_goes_on_under_its_run_name(tfjob):
    command = '[ "$KUBETRAIN_ATTEMPT" != 0 ]'
    failed = tfjob.fails(command=command, wait=True)["job"]

    again = tfjob.ok(command=command, wait=True, memory="200Mi")

    assert (again["action"], again["job"]["run_name"]) == ("resumed", failed["run_name"])


@with_and_without_output
def test_the_outcome_outlives_pods_that_expire_while_no_task_watches(lab, output):
    command = "echo trained; echo 7 >/dev/termination-log"
    job = lab.job(command=command, output=output, ttl_seconds_after_finished=0)
    made = lab.tasks.ok("tfjob", **{**job, "wait": False})["job"]
    eventually(lambda: any(event["reason"] == "Completed" for event in lab.namespace.list("events")), "its end")
    eventually(lambda: not lab.namespace.list("pods", "kubetrain.io/role=worker"), "its pods to expire")

    again = lab.tasks.ok("tfjob", **job)

    assert (again["changed"], again["job"]["run_name"], again["job"]["outputs"]) == (False, made["run_name"], 7)
    assert list(again["job"]["logs"].values()) == ["trained\n"]
    assert [run["phase"] for run in lab.history()] == ["Succeeded"] * bool(output)


def test_without_a_supervisor_the_next_task_lets_the_pods_expire(tasks, namespace, image, tmp_path):
    job = {"name": "train", "image": image, "command": "echo 7 >/dev/termination-log", "wait": True}
    job |= {"ttl_seconds_after_finished": 0, **namespace.account("editor", tmp_path)}
    tasks.ok("tfjob", **job)
    eventually(lambda: not namespace.list("pods"), "its pods to expire")

    again = tasks.ok("tfjob", **job)

    assert (again["changed"], again["job"]["outputs"]) == (False, 7)


def test_resume_after_a_fix_says_that_it_starts_anew_and_its_way_to_go_on_works(lab):
    failed = lab.tasks.fails("tfjob", **lab.job(command=f"{TRAIN}exit 1"))["job"]

    (warning,) = lab.tasks.ok("tfjob", **lab.job(rerun="resume"), check=True).get("warnings", [])

    assert f"does not resume its failed run {failed['run_name']}, which differs in worker.command" in warning
    mount = yaml.safe_load(re.search(r"add (\{.*\}) to data", warning)[1])
    assert lab.train(command="wc -l </previous/starts >/dev/termination-log", data=[mount])["job"]["outputs"] == 1
