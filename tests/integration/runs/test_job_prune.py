import time

import pytest
from support.runs import TRAIN

LINKING = f"""{TRAIN}
mkdir -p /output/deep/er; chmod 700 /output/deep; touch /output/deep/er/file
ln -s ../../keep /output/up; ln -s /claim/keep /output/absolute; ln -s .. /output/deep/loop
"""


def run_names(entries):
    return [entry["run_name"] for entry in entries]


@pytest.mark.ansible
def test_it_removes_what_check_mode_listed_and_nothing_that_runs_is_served_or_is_linked_to(lab):
    lab.confine("runs", "data")
    linking, earlier, served, last = (lab.train(model, command=LINKING)["job"] for model in "abcd")
    for job in (earlier, served):
        lab.serve(job["output"])
    running = lab.train("e", command="sleep 1000", wait_for="running")["job"]
    lab.sh("mkdir keep; echo precious >keep/file")
    options = {"names": ["train"], "delete_outputs": True, "diff": True}

    assert lab.tasks.ok("job_prune", older_than="1 day", **options)["removed"] == []
    listed = lab.tasks.ok("job_prune", check=True, **options)
    pruned = lab.tasks.ok("job_prune", **options)

    assert (pruned["removed"], pruned["diff"]) == (listed["removed"], listed["diff"])
    assert run_names(pruned["removed"]) == [linking["run_name"]]
    assert [each["reason"] for each in pruned["spared"]] == [
        "model_server serve serves it",
        "model_server serve served it before",
    ]
    assert run_names(lab.history()) == run_names([running, last, served, earlier])
    assert lab.sh("cat keep/file; ls runs").split() == ["precious", *sorted(run_names(lab.history()))]
    assert not lab.tasks.ok("job_prune", **options)["changed"]
    assert lab.namespace.get("job", "train")["metadata"]["uid"] == running["uid"]


@pytest.mark.slow
def test_a_folder_that_has_become_a_link_or_is_mounted_loses_nothing(lab):
    linked, mounted = (lab.train(model)["job"] for model in "ab")
    lab.sh(f"mv {linked['output']['path']} elsewhere; ln -s ../elsewhere {linked['output']['path']}")
    reader = {"name": "evaluate", "image": lab.image, "state": "suspended"}
    lab.tasks.ok("batch_job", data={"claim": "runs", "path": "/model", "sub_path": mounted["output"]["path"]}, **reader)

    pruned = lab.tasks.ok("job_prune", label_selectors=["kubetrain.io/job"], keep_last=0, delete_outputs=True)

    assert run_names(pruned["removed"]) == [linked["run_name"]]
    assert pruned["spared"][0]["reason"] == "its folder is mounted by job evaluate (Suspended)"
    assert lab.sh("cat elsewhere/model runs/*/model").split() == ["a", "b"]
    assert lab.train("a")["changed"]


@pytest.mark.slow
def test_without_delete_outputs_folders_stay_and_others_jobs_are_never_touched(lab):
    tracked = lab.train()["job"]
    plain = lab.train(name="plain", output=None, command="true")["job"]
    lab.namespace.kubectl("create", "job", "foreign", f"--image={lab.image}", "--", "true")
    lab.namespace.kubectl("wait", "job/foreign", "--for=condition=Complete", "--timeout=200s")
    names = ["train", "plain", "foreign"]
    assert "names or label_selectors is required" in lab.tasks.fails("job_prune", keep_last=0)["msg"]
    assert not lab.tasks.ok("job_prune", names=[], keep_last=0)["changed"]
    assert not lab.tasks.ok("job_prune", names=names)["changed"]

    pruned = lab.tasks.ok("job_prune", names=names, keep_last=0)

    assert run_names(pruned["removed"]) == run_names([plain, tracked])
    assert (lab.namespace.anchors(), lab.history(), lab.sh("cat runs/*/model")) == (["foreign"], [], "a\n")


@pytest.mark.slow
def test_what_a_task_has_gone_back_to_or_relabelled_is_not_pruned(lab):
    labels = {"labels": {"stage": "scratch"}}
    first, second = (lab.train(model, **labels)["job"] for model in "ab")
    assert not lab.train("a", **labels)["changed"]
    assert run_names(lab.tasks.ok("job_prune", name="train")["spared"]) == [first["run_name"]]

    relabelled = lab.train("a", labels={"stage": "keep"}, diff=True)
    lab.namespace.kubectl("label", "job", "train", "stage=keep", "--overwrite")

    assert (relabelled["action"], "stage: keep" in relabelled["diff"]["after"]) == ("patched", True)
    assert not lab.train("a", labels={"stage": "keep"})["changed"]
    assert not lab.tasks.ok("job_prune", label_selectors=["stage=scratch"], keep_last=0)["changed"]
    time.sleep(1)  # Times are in whole seconds, and a tie spares the run.
    lab.train("c", state="suspended", wait=False)
    lab.tasks.ok("tfjob", name="train", state="absent")
    assert not lab.tasks.ok("job_prune", name="train")["changed"]
    lab.train("c")
    assert run_names(lab.tasks.ok("job_prune", name="train")["removed"]) == run_names([second, first])
