import itertools
import json
import os
import re
import signal

import pytest
from support.cluster import eventually
from support.interruptions import evict
from support.tasks import COLLECTION, run_playbook, start_playbook, write_playbook

#: It notes its start and end on the claim. The loss is X, but 5 fails and 6 diverges.
POINT = """echo "+ $X$Y" >>/all/diary; sleep ${PAUSE:-0}; echo "- $X$Y" >>/all/diary
case $X in 5) echo "out of luck"; exit 1 ;; 6) loss=NaN ;; *) loss=$X.$Y ;; esac
echo "{\\"loss\\": $loss}" >/dev/termination-log
"""


@pytest.fixture
def sweep(lab):
    def options(pause=0, job=(), **given):
        job = {"image": lab.image, "command": POINT, "data": {"runs": "/all"}, "env": {"PAUSE": pause}, **dict(job)}
        usual = {"name": "search", "kind": "tfjob", "metric": "loss", "goal": "min", "wait": True, "wait_timeout": 400}
        return {**usual, "job": job, **given}

    return options


def actions(result):
    return [point["action"] for point in result["points"]]


@pytest.mark.slow
def test_twelve_points_three_at_a_time_through_a_killed_playbook(lab, sweep, tmp_path):
    lab.confine("runs")
    options = sweep(3, grid={"X": [1, 2, 3, 4, 5, 6], "Y": [1, 2]}, max_parallel=3)
    preview = lab.tasks.ok("sweep", check=True, diff=True, **options)
    assert (actions(preview), preview["best"], lab.namespace.names("jobs")) == (["created"] * 12, None, [])
    assert "(X=6, Y=2): created" in preview["diff"]["after"]

    killed = start_playbook(write_playbook(tmp_path, [{"kubetrain.core.sweep": {**lab.tasks.defaults, **options}}]))
    eventually(lambda: len(lab.namespace.anchors()) > 4, "the second round")
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    assert len(lab.namespace.anchors()) < 12
    done = lab.tasks.ok("sweep", **options)

    diary = [line.split() for line in lab.sh("cat diary").splitlines()]
    assert max(itertools.accumulate(int(f"{sign}1") for sign, _point in diary)) == 3
    assert sorted(point for sign, point in diary if sign == "+") == [f"{x}{y}" for x in "123456" for y in "12"]
    assert (done["best"], done["finished"]) == (done["points"][0], True)
    assert "2 points (X=5, Y=1; X=5, Y=2) failed" in lab.tasks.output
    assert "2 points (X=6, Y=1; X=6, Y=2) diverged" in lab.tasks.output

    points = [point["parameters"] for point in reversed(done["points"][1:])]
    lab.namespace.kubectl("delete", "pods", "--all")
    edited = lab.tasks.ok("sweep", **sweep(3, points=[*points, {"Y": 7, "X": "7"}], max_parallel=3))

    assert (actions(edited), edited["dropped"]) == (["none"] * 11 + ["created"], [done["best"]["job"]["name"]])
    assert edited["best"]["parameters"] == {"X": 1, "Y": 2}
    assert lab.sh("tail -n +25 diary").split() == ["+", "77", "-", "77"]


def test_the_guides_sweep_picks_the_best_and_trains_once(namespace, image, tmp_path):
    (example,) = re.findall(r"```yaml\n(.*?)```", (COLLECTION / "docs/sweeps.md").read_text(), re.S)
    (tmp_path / "sweep.yml").write_text(example)
    arguments = (tmp_path / "sweep.yml", "-e", json.dumps({"image": image, "training_namespace": namespace.name}))

    first, second = run_playbook(*arguments), run_playbook(*arguments)

    assert (first.returncode, "Best: rate 0.3 " in first.stdout) == (0, True), first.stdout
    assert "1 point (RATE=100) diverged" in first.stdout
    assert ("changed=0" in second.stdout, "Best: rate 0.3 " in second.stdout) == (True, True), second.stdout


@pytest.mark.in_process
def test_suspended_points_are_all_made_and_then_read_in_a_few_requests(lab, sweep, proxy):
    options = sweep(grid={"X": list(range(20))}, state="suspended", max_parallel=2, wait=False, **proxy.connection)
    made = lab.tasks.ok("sweep", **options)
    proxy.requests.clear()

    again = lab.tasks.ok("sweep", **options)

    assert {point["job"]["phase"] for point in made["points"]} == {"Suspended"}
    assert (again["changed"], len(proxy.requests), lab.pods_started()) == (False, 3, 0)  # Jobs, pods and the claim.
    assert lab.tasks.ok("sweep", name="search", state="absent", check=True)["changed"]
    assert len(lab.namespace.anchors()) == 20
    lab.tasks.ok("sweep", name="search", state="absent")
    assert lab.namespace.names("jobs") == []


@pytest.mark.in_process
@pytest.mark.parametrize("level", ["baseline", "restricted"])
def test_later_points_are_made_just_like_the_first_in_fewer_requests(lab, sweep, proxy, level):
    lab.namespace.kubectl("label", "namespace", lab.namespace.name, f"pod-security.kubernetes.io/enforce={level}")
    lab.namespace.claim("disk")
    options = sweep(
        kind="torchjob",
        job={"data": {"disk": "/all"}, "nodes": 2},
        grid={"X": ["first-x", "second-x", "third-x"]},
        state="suspended",
    )

    points = lab.tasks.ok("sweep", **options, **proxy.connection)["points"]

    def without_its_own(point):
        job = point["job"]
        text = json.dumps(lab.namespace.get("job", job["name"])["spec"])
        for own in (job["run_name"], job["name"], job["uid"], point["parameters"]["X"]):
            text = text.replace(own, "")
        return text

    assert len(set(map(without_its_own, points))) == 1
    assert len(lab.namespace.names("services")) == 3
    tried = sum("/services?" in request.path and "dryRun" in request.path for request in proxy.requests)
    assert tried == (3 if level == "restricted" else 1)
    assert sum("-resume" in request.path for request in proxy.requests) == tried


@pytest.mark.in_process
@pytest.mark.parametrize("may_list_services", [True, False])
def test_a_later_point_attends_to_the_bookmark_of_its_earlier_run(lab, sweep, may_list_services):
    if not may_list_services:
        lab.confine()
    options = sweep(job={"data": {}}, grid={"X": [1, 2, 3]}, state="suspended")
    last = lab.tasks.ok("sweep", check=True, **options)["points"][-1]["job"]["name"]
    metadata = {"name": f"{last}-resume", "labels": {"kubetrain.io/job": last}}
    metadata["annotations"] = {"kubetrain.io/identity": "another recipe's"}
    lab.namespace.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"clusterIP": "None"}})

    assert actions(lab.tasks.ok("sweep", **options)) == ["created"] * 3
    assert metadata["name"] not in lab.namespace.names("services")


def test_null_in_a_grid_is_a_point_whose_variable_is_empty(lab, sweep):
    job = {"command": 'echo "{\\"loss\\": ${DEPTH:-0}}" >/dev/termination-log'}

    done = lab.tasks.ok("sweep", **sweep(job=job, grid={"DEPTH": [3, None]}))

    assert [point["job"]["outputs"]["loss"] for point in done["points"]] == [3, 0]
    assert done["best"]["parameters"] == {"DEPTH": None}


@pytest.mark.in_process
@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"grid": {"X": list(range(40)), "Y": list(range(26))}}, "1,040 points are more than the limit of 1,000"),
        ({"grid": {name: [1, 2] for name in map(str, range(90))}}, "over a trillion"),
        ({"grid": {"X": "[0.1, 0.01]"}}, "is no list"),
        ({"points": [{"X": 1}, {"X Y": 2}]}, "cannot name a variable"),
        ({"grid": {"X": [1]}, "job": {"gpu": 1}}, "gpu"),
        ({"grid": {"X": [1]}, "job": {"wait": True}}, "job.wait is the sweep's"),
        ({"grid": {"X": [1]}, "job": {"secret_env": {"X": {"secret": "s"}}}}, "so does secret_env"),
        ({"grid": {"X": [1]}, "kind": "cron_tfjob"}, "not one of"),
        ({"grid": {"X": [1]}, "goal": None}, "go together"),
        ({"grid": {"X": [1]}, "name": "n" * 50}, "9 more than its sweep"),
    ],
)
def test_bad_input_is_refused_before_any_write(lab, sweep, proxy, options, complaint):
    failed = lab.tasks.fails("sweep", **sweep(**options), **proxy.connection)

    assert (complaint in failed["msg"], proxy.writes) == (True, []), failed["msg"]


@pytest.mark.slow
def test_points_with_output_are_recalled_and_an_evicted_one_resumes(lab, sweep):
    options = sweep(15, job={"output": {"claim": "runs"}}, grid={"X": [1, 2], "Y": 0}, max_parallel=1)
    begun = lab.tasks.ok("sweep", **{**options, "wait_for": "running"})
    first, second = (point["job"] for point in begun["points"])
    assert (first["phase"], second["reason"], begun["finished"]) == ("Running", "NotStarted", False)
    refused = lab.tasks.fails("sweep", **{**options, "job": {**options["job"], "run_key": "other"}})
    assert ("has not finished" in refused["msg"], refused["changed"]) == (True, False)
    evict(lab.namespace, first["pods"][0]["name"])

    done = lab.tasks.ok("sweep", **options)
    lab.tasks.ok("sweep", name="search", state="absent")
    recalled = lab.tasks.ok("sweep", **options)

    assert (done["best"]["job"]["output"], len(done["best"]["job"]["attempts"])) == (first["output"], 2)
    assert (recalled["changed"], recalled["best"]["job"]["output"]) == (False, first["output"])
    assert lab.namespace.names("jobs") == []


@pytest.mark.slow
def test_a_sweep_says_at_once_why_no_point_can_count(lab, sweep):
    failed = lab.tasks.fails("sweep", **sweep(grid={"X": [5, 6]}))
    assert ("has no point that counts" in failed["msg"], "out of luck" in failed["msg"]) == (True, True), failed["msg"]

    job = {"image": lab.image.partition("/")[0] + "/absent:1"}
    stuck = lab.tasks.fails("sweep", **sweep(name="stuck", job=job, grid={"X": [1, 2, 3]}, max_parallel=1))
    assert ("cannot pull image" in stuck["msg"], actions(stuck)) == (True, ["created", "none", "none"])

    lab.tasks.ok("sweep", name="stuck", state="suspended")
    assert lab.namespace.get("job", stuck["points"][0]["job"]["name"])["spec"]["suspend"]


@pytest.mark.in_process
@pytest.mark.parametrize("kind", ["torchjob", "etjob", "kubetrain.core.Batch_job"])
def test_every_kind_can_be_swept_and_a_sweep_keeps_its_kind(lab, sweep, kind):
    options = {"grid": {"X": [1]}, "state": "suspended", "wait": False}

    (point,) = lab.tasks.ok("sweep", **sweep(kind=kind, **options))["points"]

    assert point["job"]["kind"] == kind.rpartition(".")[2].lower()
    assert "To change its kind" in lab.tasks.fails("sweep", **sweep(**options))["msg"]


@pytest.mark.slow
def test_a_point_is_recorded_when_it_ends_while_the_others_run_on(lab, sweep, tmp_path):
    options = sweep(job={"output": {"claim": "runs"}}, points=[{"X": 1, "Y": 0}, {"X": 2, "Y": 0, "PAUSE": 999}])
    waiting = start_playbook(write_playbook(tmp_path, [{"kubetrain.core.sweep": {**lab.tasks.defaults, **options}}]))

    eventually(lambda: {"loss": 1} in [run["outputs"] for run in lab.records()], "the first record")

    os.killpg(waiting.pid, signal.SIGKILL)
    waiting.communicate()


@pytest.mark.slow
def test_neither_a_dropped_point_that_cannot_start_nor_a_retry_holds_the_others_up(lab, sweep):
    lab.tasks.ok("sweep", **sweep(job={"data": {"nowhere": "/all"}}, grid={"X": [1]}, wait=False))
    lab.tasks.fails("sweep", **sweep(grid={"X": [5]}, max_parallel=1))

    again = lab.tasks.ok("sweep", **sweep(job={"rerun": "failed"}, grid={"X": [5, 2]}, max_parallel=2, wait=False))

    assert actions(again) == ["none", "created"]
