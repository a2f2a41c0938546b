"""With `output`, a run is known by its recipe and outlives its job."""

import json
import re

import pytest
from support.cluster import eventually
from support.interruptions import evict
from support.runs import TRAIN
from support.tasks import run_playbook, start_playbook

HUNGRY = """if [ -e /output/checkpoint ]; then echo resumed; else touch /output/checkpoint; fi
python3 -c "b'x' * 150_000_000"
"""


@pytest.mark.ansible
def test_recipes_a_b_a_train_twice(lab):
    lab.confine("runs")
    secret = {"API_TOKEN": "tok-9f8e7d6c5b"}
    options = {"command": f"echo $API_TOKEN; {TRAIN}", "env": secret}
    first, second = (lab.train(model, **options)["job"] for model in "ab")
    pods = lab.pods_started()

    again = lab.train("a", **options)
    lab.tasks.ok("tfjob", name="train", state="absent")
    without_job = lab.train("b", check=True, **options)

    assert (again["changed"], without_job["changed"], lab.pods_started()) == (False, False, pods)
    assert (again["job"], without_job["job"]["output"]) == (first, second["output"])
    assert first["output"] == {"claim": "runs", "path": f"runs/{first['run_name']}"} != second["output"]
    runs = lab.history(logs=True)
    assert [(run["run_name"], run["recipe"]["worker"]["env"]["MODEL"]) for run in runs] == [
        (second["run_name"], "b"),
        (first["run_name"], "a"),
    ]
    assert {key: value for key, value in runs[1].items() if key != "recipe"} == first
    assert "trained a" in json.dumps(runs[1]["logs"])
    assert secret["API_TOKEN"] not in json.dumps([runs, lab.namespace.list("configmaps")])


def test_a_run_that_ran_out_of_memory_resumes_with_more_and_a_toleration_retrains_nothing(lab):
    failed = lab.tasks.fails("tfjob", **lab.job(command=HUNGRY + TRAIN, memory="64Mi"))

    resumed = lab.train(command=HUNGRY + TRAIN, memory="512Mi")
    pods = lab.pods_started()
    moved = lab.train(command=HUNGRY + TRAIN, memory="1Gi", tolerations=["spot"], backoff_limit=2)

    job = resumed["job"]
    assert (failed["job"]["reason"], resumed["action"]) == ("OOMKilled", "resumed")
    assert "It resumes in its folder" in failed["msg"]
    assert (job["output"], "resumed" in json.dumps(job["logs"])) == (failed["job"]["output"], True)
    assert [attempt["cause"] for attempt in job["attempts"]] == ["Crashed", None]
    assert (moved["changed"], moved["job"]["uid"], lab.pods_started()) == (False, job["uid"], pods)
    assert [run["phase"] for run in lab.records()] == ["Succeeded"]


@pytest.mark.slow
@pytest.mark.parametrize("module", ["tfjob", "torchjob", "batch_job"])
def test_a_failed_run_is_remembered_behind_another_and_resumed_on_request(lab, module):
    once = 'test -e /output/tried || { touch /output/tried; echo "bad luck"; exit 3; }\n' + TRAIN
    failed = lab.tasks.fails(module, **lab.job(command=once))["job"]
    other = lab.train("b", module)["job"]

    recalled = lab.tasks.fails(module, **lab.job(command=once))
    resumed = lab.train("a", module, command=once, rerun="failed")
    anew = lab.train("b", module, rerun="always")["job"]

    assert (recalled["changed"], recalled["job"]["uid"], "bad luck" in recalled["msg"]) == (False, failed["uid"], True)
    assert (resumed["action"], resumed["job"]["output"]) == ("resumed", failed["output"])
    assert (anew["output"] != other["output"], anew["outputs"]["starts"]) == (True, 1)
    assert [run["run_name"] for run in lab.history(name="train")] == [x["run_name"] for x in (anew, failed, other)]


@pytest.mark.slow
def test_a_job_that_was_deleted_unfinished_resumes_and_a_running_one_moves_only_with_consent(lab):
    options = {"command": "echo $KUBETRAIN_ATTEMPT >>/output/attempts; cat /output/attempts; sleep 1000"}
    options["wait_for"] = "running"
    first = lab.train(**options)["job"]
    lab.namespace.kubectl("delete", "job", "train")
    assert [(run["phase"], run["reason"]) for run in lab.history()] == [("Failed", "Deleted")]

    second = lab.train(**options)
    refused = lab.tasks.fails("tfjob", **lab.job(memory="100Mi", **options))
    third = lab.train(memory="100Mi", replace="always", **options)["job"]

    assert (second["action"], second["job"]["output"], third["output"]) == ("resumed", *[first["output"]] * 2)
    assert "from what it has saved in its folder" in refused["msg"]
    eventually(
        lambda: lab.namespace.kubectl("logs", "--selector=kubetrain.io/role=worker").split() == ["0", "1", "2"],
        "three attempts",
    )


@pytest.mark.slow
def test_a_record_whose_claim_was_made_anew_counts_for_nothing(lab):
    first = lab.train()["job"]
    lab.namespace.kubectl("delete", "pods", "--all")
    assert lab.train()["job"]["outputs"] == first["outputs"]
    lab.namespace.kubectl("delete", "pvc", "runs")
    assert "its output claim runs does not exist" in lab.tasks.fails("tfjob", **lab.job())["msg"]
    lab.namespace.claim("runs")

    second = lab.train()

    assert (second["changed"], second["job"]["outputs"]["starts"]) == (True, 1)
    assert [run["output"] for run in lab.history()] == [second["job"]["output"], None]


@pytest.mark.slow
def test_each_tick_is_a_run_that_outlives_the_history_limit(lab):
    cron = lab.job(name="nightly", schedule="@yearly", history_limit=1, wait=False)
    assert lab.tasks.ok("cron_torchjob", **cron)["job"]["history_limit"] == 1
    for tick in ("nightly-1", "nightly-2"):
        lab.namespace.kubectl("create", "job", tick, "--from=cronjob/nightly")
        lab.tasks.ok("job_info", name=tick, wait=True, wait_timeout=200)

    again = lab.tasks.ok("cron_torchjob", **cron)
    assert (again["changed"], lab.namespace.names("jobs", "kubetrain.io/cron")) == (False, ["nightly-2"])
    lab.tasks.ok("cron_torchjob", name="nightly", state="absent")

    runs = lab.history(name="nightly", kind="cron_torchjob")
    assert [(run["run_name"], run["outputs"]["starts"]) for run in runs] == [("nightly-2", 1), ("nightly-1", 1)]
    assert lab.sh("cat runs/*/starts").split() == ["nightly-1", "nightly-2"]


def test_without_the_rights_to_record_it_nothing_starts(lab):
    lab.confine("data")

    failed = lab.tasks.fails("tfjob", **lab.job())

    assert ("may not patch" in failed["msg"], lab.namespace.names("jobs")) == (True, [])


@pytest.mark.slow
@pytest.mark.ansible
def test_the_playbooks_list_runs_everywhere_and_follow_a_rank_through_an_eviction(lab):
    command = (
        'echo "rank $KUBETRAIN_INDEX attempt $KUBETRAIN_ATTEMPT {{ 6 * 7 }}"; sleep $((KUBETRAIN_ATTEMPT ? 4 : 999))'
    )
    job = lab.train(module="torchjob", nodes=2, command=command, wait_for="running")["job"]
    variables = ["-e", f"logs_job=train logs_namespace={lab.namespace.name} logs_rank=1"]
    following = start_playbook("kubetrain.core.job_logs", *variables, "-e", "logs_follow=yes logs_timeout=200")
    assert any("| rank 1 attempt 0 {{ 6 * 7 }}" in line for line in following.stdout)

    evict(lab.namespace, job["pods"][0]["name"])

    followed = following.communicate()[0]
    assert ("| rank 1 attempt 1" in followed, "rank 0" in followed, following.returncode) == (True, False, 0), followed
    assert "the last is 1" in lab.tasks.fails("job_log", name="train", rank=2)["msg"]
    assert "It has worker" in lab.tasks.fails("job_log", name="train", role="PS")["msg"]
    lab.tasks.ok("torchjob", name="train", state="absent")
    assert "rank 1 attempt 1 {{ 6 * 7 }}" in run_playbook("kubetrain.core.job_logs", *variables).stdout
    listed = run_playbook("kubetrain.core.list_jobs", "-e", "jobs_history=yes jobs_all_namespaces=yes").stdout
    assert re.search(rf"{lab.namespace.name} +{job['run_name']} +torchjob +Succeeded", listed), listed


@pytest.mark.slow
def test_the_viewer_role_suffices_for_all_namespaces(lab):
    job = lab.train(state="suspended", wait=False)["job"]
    lab.confine("all-namespaces")
    assert "cannot list" in lab.tasks.fails("job_info", all_namespaces=True)["msg"]
    account = f"--serviceaccount={lab.namespace.name}:awx-training"
    lab.namespace.kubectl("create", "clusterrolebinding", lab.namespace.name, "--clusterrole=kubetrain-viewer", account)

    found = lab.tasks.ok("job_info", namespace="default", all_namespaces=True, history=True)

    lab.namespace.kubectl("delete", "clusterrolebinding", lab.namespace.name)
    assert job["uid"] in {each["uid"] for each in found["jobs"]} & {each["uid"] for each in found["runs"]}


@pytest.mark.slow
def test_a_success_outranks_a_later_failure_and_replace_never_keeps_a_failed_job(lab):
    options = {"command": f"test ! -e /all/unlucky\n{TRAIN}", "data": {"runs": "/all"}}
    first = lab.train(**options)["job"]
    lab.sh("touch unlucky")
    lab.tasks.fails("tfjob", **lab.job(rerun="always", **options))
    assert lab.train(**options)["job"] == first

    lab.tasks.fails("tfjob", **lab.job("b", **options))

    assert "replace is never" in lab.tasks.fails("tfjob", **lab.job("b", cpu=1, replace="never", **options))["msg"]


@pytest.mark.slow
@pytest.mark.parametrize("task_path", ["module"])
def test_each_new_module_runs_outside_the_controller_too(lab):
    job = {key: lab.job()[key] for key in ("image", "command", "output")}
    options = {"name": "search", "kind": "batch_job", "job": job, "metric": "loss", "goal": "min", "wait": True}

    best = lab.tasks.ok("sweep", grid={"LOSS": [2, 1]}, wait_timeout=200, **options)["best"]["job"]
    assert lab.serve(best["output"], metrics=best["outputs"])["promoted"]
    assert list(lab.tasks.ok("job_log", name=best["name"])["logs"].values()) == ["trained none\n"]
    pruned = lab.tasks.ok("job_prune", label_selectors="kubetrain.io/sweep=search", keep_last=0, delete_outputs=True)

    assert [[each["outputs"] for each in lab.history()], len(pruned["removed"])] == [[best["outputs"]], 1]
