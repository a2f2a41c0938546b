import re

import yaml
from support.tasks import COLLECTION, run_playbook


def test_jobs_are_selected_awaited_and_judged(tfjob):
    tfjob.ok(name="good", command="echo fine", labels={"sweep": "a"})
    tfjob.ok(name="bad", command="echo broken $A_TOKEN; exit 1", env={"A_TOKEN": "not$for-logs"}, labels={"sweep": "a"})
    tfjob.ok(name="stuck", data={"nowhere": "/data"})
    tfjob.ok(name="slow", chief={}, ps={})
    info = tfjob.tasks

    def names(**selection):
        return [job["name"] for job in info.ok("job_info", **selection)["jobs"]]

    assert names() == names(kind="tfjob") == ["bad", "good", "slow", "stuck"]
    assert names(names=["slow", "unknown", "bad"]) == ["slow", "bad"]
    assert names(names=[]) == names(kind="etjob") == []

    sweep = info.ok("job_info", label_selectors=["sweep=a"], wait=True, fail_on="all")
    assert [(job["phase"], *job["logs"].values()) for job in sweep["jobs"]] == [
        ("Failed", "broken ********\n"),
        ("Succeeded", "fine\n"),
    ]
    assert not sweep["changed"]
    assert "broken" in info.fails("job_info", names=["slow", "bad"], wait=True, fail_on="any")["msg"]
    assert "cannot start" in info.fails("job_info", names=["stuck", "bad"], wait=True, fail_on="all")["msg"]
    assert len(info.fails("job_info", names=["slow", "good"], wait=True, wait_timeout=1)["jobs"]) == 2
    assert "cannot start" in info.ok("job_info", names=["stuck"], wait=True)["warnings"][0]
    assert "unknown" in info.fails("job_info", names=["good", "unknown"], wait=True)["msg"]
    assert [info.ok("job_info", name="good", logs=logs)["jobs"][0]["logs"] != {} for logs in (False, True)] == [
        False,
        True,
    ]


def test_the_sweep_of_the_guide_picks_the_best_of_six(namespace, image, tmp_path):
    (example,) = re.findall(r"```yaml\n(.*?)```", (COLLECTION / "docs/sweeps.md").read_text(), re.S)
    (play,) = yaml.safe_load(example)
    play["module_defaults"] = {"group/kubetrain.core.all": {"namespace": namespace.name}}
    (tmp_path / "sweep.yml").write_text(yaml.safe_dump([play]))

    done = run_playbook(tmp_path / "sweep.yml", "-e", f"image={image}")
    assert done.returncode == 0, done.stdout
    assert "Best: rate 0.3 " in done.stdout
    assert len(namespace.list("jobs")) == 6
    assert "changed=0" in run_playbook(tmp_path / "sweep.yml", "-e", f"image={image}").stdout
