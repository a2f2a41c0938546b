"""Nothing that is needed is deleted, and every run's folder stays within a prune's reach."""

import time

import pytest
from support.cluster import eventually
from support.runs import TRAIN

FAILING = f'{TRAIN}[ "$MODEL" != bad ] || [ "$(wc -l </output/starts)" -gt 1 ]'


def reading(run, **mount):
    return {"claim": "runs", "path": "/base", "sub_path": run["output"]["path"], "read_only": True, **mount}


def marks_a_record(request):
    return request.method == "PATCH" and request.is_write and "/configmaps/" in request.path


def tick(lab, minutes_ago):
    """A run of the schedule `train`, as its controller would have made it then."""
    name = f"train-{int(time.time()) // 60 - minutes_ago}"
    lab.namespace.kubectl("create", "job", name, "--from=cronjob/train")
    lab.tasks.ok("job_info", name=name, wait=True, wait_timeout=200)
    return name


def test_failures_do_not_push_out_the_only_good_model(lab):
    good = lab.train("good", command=FAILING)["job"]
    lab.tasks.fails("tfjob", **lab.job("bad", command=FAILING))

    pruned = lab.tasks.ok("job_prune", names=["train"], delete_outputs=True)

    assert (pruned["removed"], pruned["spared"][0]["reason"]) == ([], "it is the newest success of its name")
    assert lab.train("good", command=FAILING)["job"]["run_name"] == good["run_name"]
    assert good["run_name"] in lab.prune(keep_last=0, check=True)

    lab.train(output=None, command="true")  # A success that leaves no model.
    assert good["run_name"] not in lab.prune()


def test_every_run_of_a_loop_under_one_name_is_spared(lab):
    for _round in range(2):
        for seed in "123":
            lab.train(seed)
            time.sleep(1)  # Times are in whole seconds, and a tie spares a run.

    assert lab.prune() == []
    assert not any(lab.train(seed)["changed"] for seed in "123")


@pytest.mark.slow
def test_what_a_schedule_or_a_kept_run_refers_to_is_spared(lab):
    scheduled, linked, base, named, unused, last = (lab.train(model)["job"] for model in "abcdef")
    lab.sh(f"ln -s {linked['output']['path']} latest")
    data = [reading(scheduled), reading(linked, sub_path="latest", path="/latest")]
    lab.tasks.ok("cron_tfjob", **lab.job(name="nightly", schedule="0 2 29 2 *", data=data, wait=False))
    tuned = lab.train("tuned", name="tune", data=[reading(base)])["job"]
    lab.train("tuned again", name="tune", data=[reading(tuned)])
    # With all of the claim mounted, only the command says which run it read.
    lab.train(name="plain", output=None, data={"runs": "/claim"}, command=f"cat /claim/{named['output']['path']}/model")

    assert lab.prune(names=["train", "tune"]) == [unused["run_name"]]
    assert {run["run_name"] for run in (scheduled, linked, base, named, tuned, last)} < set(lab.folders())

    lab.tasks.ok("cron_tfjob", name="nightly", state="absent")
    lab.prune(names=["train", "tune", "plain"], keep_last=0)
    assert lab.folders() == []


@pytest.mark.slow
def test_what_a_server_reads_through_a_link_is_spared(lab):
    served, _last = (lab.train(model)["job"] for model in "ab")
    lab.sh(f"mkdir models; ln -s ../{served['output']['path']} models/latest")
    lab.serve("latest")

    assert lab.prune() == []
    assert served["run_name"] in lab.folders()


@pytest.mark.in_process
@pytest.mark.parametrize("who", ["promotion", "resumption", "reader"])
def test_a_run_that_is_taken_up_between_the_check_and_the_mark_keeps_its_folder(lab, proxy, who):
    lab.tasks.run("tfjob", **lab.job("bad" if who == "resumption" else "good", command=FAILING))
    lab.train("last", command=FAILING)
    old = lab.history()[-1]
    act = {
        "promotion": lambda: lab.serve(old["output"]),
        "resumption": lambda: lab.train("bad", command=FAILING, rerun="resume", wait=False),
        "reader": lambda: lab.train(name="tune", data=[reading(old)], state="suspended", wait=False),
    }[who]
    results = proxy.meanwhile(marks_a_record, act)

    removed = lab.prune(**proxy.connection)

    assert results[0]["changed"]
    assert old["run_name"] not in removed
    assert lab.sh(f"head -1 {old['output']['path']}/starts").strip() == old["run_name"]
    assert old["run_name"] in [run["run_name"] for run in lab.history()]


@pytest.mark.slow
@pytest.mark.in_process
def test_a_prune_that_comes_just_before_the_rollout_is_written_gives_way(lab, proxy):
    old, _last = (lab.train(model)["job"] for model in "ab")
    pruned = proxy.meanwhile(lambda request: request.is_write and "/deployments" in request.path, lab.prune)

    lab.serve(old["output"], **proxy.connection)

    assert (pruned, old["run_name"] in lab.folders()) == ([[]], True)


@pytest.mark.in_process
def test_no_reader_offers_a_run_that_a_killed_prune_has_half_deleted(lab, proxy, tmp_path):
    half, last = (lab.train(model)["job"] for model in "ab")
    proxy.fault = lambda request: 400 if request.method == "DELETE" and "/configmaps/" in request.path else None
    lab.tasks.fails("job_prune", names=["train"], delete_outputs=True, **proxy.connection)
    lab.sh(f"mkdir {half['output']['path']}; echo a >{half['output']['path']}/model")

    assert [run["run_name"] for run in lab.history()] == [last["run_name"]]
    for module, options in (
        ("model_server", lab.server(half["output"])),
        ("tfjob", lab.job(name="tune", data=[reading(half)])),
        ("tfjob", lab.job(name="tune", data={"runs": "/claim"}, command=f"cat /claim/{half['output']['path']}/model")),
        ("pvc_fetch", {"name": "runs", "path": half["output"]["path"], "dest": str(tmp_path / "model")}),
    ):
        assert "job_prune is deleting" in lab.tasks.fails(module, **options)["msg"]
    assert (lab.prune(), lab.folders()) == ([half["run_name"]], [last["run_name"]])


def test_a_folder_that_one_prune_has_left_is_reached_by_a_later_one(lab):
    old, last = (lab.train(model)["job"]["run_name"] for model in "ab")

    assert [lab.prune(delete_outputs=False) for _ in range(2)] == [[old], []]
    assert [run["run_name"] for run in lab.history()] == [last]

    assert (lab.prune(), lab.folders(), len(lab.records())) == ([old], [last], 1)


def test_the_folder_of_a_tick_whose_job_went_unseen_is_reached(lab):
    lab.tasks.ok("cron_tfjob", **lab.job(schedule="0 2 29 2 *", wait=False))
    lost = tick(lab, 3)
    lab.namespace.patch("cronjob", "train", {"spec": {"successfulJobsHistoryLimit": 1}})  # As if 100 had passed.
    last = tick(lab, 2)
    eventually(lambda: not lab.namespace.get("job", lost), "the controller to delete the first")
    lab.sh("mkdir runs/train-20260131 runs/train-notes")

    assert lab.prune() == [lost]
    started = lab.pods_started()
    assert (lab.prune(), lab.pods_started()) == ([], started)
    assert lab.folders() == sorted(["train-20260131", "train-notes", last])


@pytest.mark.slow
def test_a_prune_reaches_over_many_schedules(lab):
    names = [f"s{number}" for number in range(21)]
    for name in names:
        lab.tasks.ok("cron_tfjob", **lab.job(name=name, schedule="0 2 29 2 *", wait=False))
        lab.namespace.kubectl("create", "job", f"{name}-now", f"--from=cronjob/{name}")
    lab.tasks.ok("job_info", label_selectors=["kubetrain.io/cron"], wait=True)

    assert len(lab.prune(names=names, keep_last=0)) == len(names)


@pytest.mark.slow
@pytest.mark.early
def test_the_folders_of_ticks_that_were_replaced_or_deleted_with_their_schedule_are_reached(lab):
    lasting = f"trap 'exit 143' TERM; {TRAIN}sleep 1000 & wait"
    lab.tasks.ok(
        "cron_tfjob", **lab.job(schedule="* * * * *", concurrency_policy="Replace", command=lasting, wait=False)
    )
    eventually(lambda: len(lab.sh("mkdir -p runs; ls runs").split()) >= 2, "two ticks", interval=5)
    lab.tasks.ok("cron_tfjob", name="train", state="absent")

    assert len(lab.prune(keep_last=0)) >= 2
    assert (lab.folders(), lab.records()) == ([], [])
