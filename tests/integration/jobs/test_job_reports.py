"""No failure passes for success, and nothing is dropped in silence."""

import pytest

BAR = "import sys\nfor step in range(6000): sys.stderr.write(f'\\r{step} of 6000')\nsys.exit('\\nthe cause')"


def test_a_progress_bar_is_one_line(tfjob):
    result = tfjob.fails(command=["python3", "-c", BAR], wait=True, log_lines=5)

    assert [*result["job"]["logs"].values()] == ["5999 of 6000\nthe cause\n"]


def test_outputs_past_the_limit_are_explained_and_break_no_listing(tfjob):
    def writing(name, text):
        return tfjob.ok(name=name, command=["python3", "-c", f"open('/dev/termination-log', 'w').write({text})"])

    writing("large", "str(list(range(1100)))")
    writing("deep", "'[' * 900 + ']' * 900")

    listed = tfjob.tasks.ok("job_info", wait=True)

    assert [job["outputs"] for job in listed["jobs"]] == [{}, {}]
    assert "deep are empty: they are nested" in str(listed["warnings"]) and "4,096 bytes" in str(listed["warnings"])


@pytest.mark.ansible
def test_a_wait_for_nothing_says_so(tasks):
    result = tasks.ok("job_info", label_selectors=["sweep=mistyped"], wait=True, fail_on="any")

    assert "matches, so none was judged" in result["warnings"][0]


@pytest.mark.slow
def test_an_evaluator_that_outlives_the_chief_is_reported_or_awaited(tfjob):
    job = tfjob.running(chief={}, evaluator={})
    tfjob.end(job, "chief")
    cut_off = tfjob.ok(chief={}, evaluator={}, wait=True)
    assert "set wait_for_evaluator: true" in cut_off["warnings"][0]
    assert [log for name, log in cut_off["job"]["logs"].items() if "evaluator" in name] == ["started\n"]

    roles = {"chief": {"command": "true"}, "evaluator": {"command": "sleep 8; echo evaluated"}}
    awaited = tfjob.ok(**roles, wait_for_evaluator=True, wait=True)
    assert "evaluated\n" in awaited["job"]["logs"].values() and "warnings" not in awaited


def test_a_job_is_suspended_by_its_name_alone(tfjob):
    def by_name(name="train", **options):
        return tfjob.tasks.run("tfjob", name=name, state="suspended", **options)

    tfjob.running(chief={}, ps={})
    assert "typo does not exist" in by_name("typo")["msg"]
    assert by_name(check=True)["changed"] and len(tfjob.training_pods()) == 2

    suspended = by_name(wait=True, diff=True)

    assert (suspended["job"]["phase"], tfjob.training_pods()) == ("Suspended", [])
    assert "state: suspended" in suspended["diff"]["after"]
    assert not tfjob.ok(chief={}, ps={}, state="suspended")["changed"]


@pytest.mark.in_process
@pytest.mark.parametrize(
    ("module", "own"), [("etjob", {}), ("batch_job", {}), ("cron_tfjob", {"schedule": "0 2 29 2 *"})]
)
def test_every_kind_is_suspended_by_name_and_resumed_by_its_task(tasks, image, module, own):
    options = {"name": "train", "image": image, "command": "sleep 600", "node_selector": {"no": "such-node"}, **own}
    tasks.ok(module, **options)

    assert tasks.ok(module, name="train", state="suspended")["job"]["phase"] == "Suspended"
    assert tasks.ok(module, **options)["job"]["phase"] != "Suspended"
