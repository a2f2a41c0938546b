"""The connection is cut for good at each write in turn. The next run loses no record and trains nothing twice."""

import itertools

import pytest
from support.fault_proxy import CUT_AFTER, CUT_BEFORE

pytestmark = [
    pytest.mark.slow,
    pytest.mark.in_process,
    pytest.mark.timeout(1200),
    pytest.mark.parametrize("fault", [CUT_BEFORE, CUT_AFTER]),
]


def each_write(lab, proxy, fault, prepare):
    """`prepare(number)` gives a module and its options. Yields those, and the result of the run after the cut."""
    for number in itertools.count():
        module, options = prepare(number)
        hit = proxy.fail_write(number, fault, stay_down=True)
        lab.tasks.run(module, **options, **proxy.connection)
        proxy.heal()
        if not hit:
            return
        yield options, lab.tasks.ok(module, **options)


def test_a_tracked_job(lab, proxy, fault):
    earlier = {}

    def prepare(number):
        name = f"train-{number}"
        earlier[name] = lab.train("a", name=name, wait=False)["job"]["run_name"]
        lab.tasks.ok("job_info", name=name, wait=True, wait_timeout=200)
        return "tfjob", lab.job("b", name=name)

    cuts = 0
    for options, result in each_write(lab, proxy, fault, prepare):
        name, cuts = options["name"], cuts + 1
        runs = [(run["run_name"], run["outputs"]) for run in lab.records() if run["name"] == name]
        assert dict(runs) == {run: {"loss": 1, "starts": 1} for run in (earlier[name], result["job"]["run_name"])}
        assert not lab.train("a", name=name)["changed"]
    assert len(lab.sh("cat runs/*/starts").split()) == 2 * (cuts + 1) >= 12


def test_a_sweep(lab, proxy, fault):
    def prepare(number):
        job = {key: lab.job()[key] for key in ("image", "command", "output")}
        options = {"name": f"sweep-{number}", "kind": "tfjob", "job": job, "grid": {"LOSS": [2, 1]}, "max_parallel": 1}
        return "sweep", {**options, "metric": "loss", "goal": "min", "wait": True, "wait_timeout": 200}

    cuts = 0
    for options, result in each_write(lab, proxy, fault, prepare):
        records, cuts = [run for run in lab.records() if run["name"].startswith(f"{options['name']}-")], cuts + 1
        assert sorted(run["outputs"]["loss"] for run in records) == [1, 2]
        assert result["best"]["job"]["outputs"] == {"loss": 1, "starts": 1}
    assert len(lab.sh("cat runs/*/starts").split()) == 2 * (cuts + 1) >= 18


@pytest.mark.parametrize("change", ["create", "promote", "fail"])
def test_a_server(lab, proxy, fault, change):
    lab.store("old", "new", "broken")
    better = {"promote_if": {"metric": "iou", "goal": "max"}, "metrics": {"iou": 2}}

    for number in itertools.count():
        name = f"serve-{number}"
        if change != "create":
            lab.serve("old", name=name, metrics={"iou": 1})
        options = lab.server("broken" if change == "fail" else "new", name=name, min_ready_seconds=2, **better)
        hit = proxy.fail_write(number, fault, stay_down=True)
        lab.tasks.run("model_server", **options, **proxy.connection)
        proxy.heal()
        if not hit:
            break
        result = lab.tasks.run("model_server", **options)

        models = [(result[key] or {}).get("path") for key in ("model", "previous")]
        expected = {
            "create": ["models/new", None],
            "promote": ["models/new", "models/old"],
            "fail": ["models/old", None],
        }
        assert (result["failed"], models) == (change == "fail", expected[change]), result
        assert lab.namespace.get("service", name)
        assert not lab.tasks.ok("model_server", name=name)["changed"]
        lab.namespace.kubectl("delete", "deployment", name)
    assert number >= {"create": 3, "promote": 2, "fail": 2}[change]


def test_a_pruning(lab, proxy, fault):
    kept = lab.train(name="kept")["job"]["run_name"]

    for number in itertools.count():
        options = {
            "names": ["train"],
            "keep_last": 0,
            "delete_outputs": True,
            "helper_pod": {"securityContext": {"runAsUser": 0}},
        }
        folder = lab.train()["job"]["output"]["path"]
        hit = proxy.fail_write(number, fault, stay_down=True)
        lab.tasks.run("job_prune", **options, **proxy.connection)
        proxy.heal()
        if not hit:
            break
        has_files = "model" in lab.sh(f"ls {folder} 2>/dev/null || true")
        assert has_files or lab.train(check=True)["changed"]
        assert len(lab.records()) == 2 or not has_files

        lab.tasks.ok("job_prune", **options)

        assert (lab.sh("ls runs").split(), [run["run_name"] for run in lab.records()]) == ([kept], [kept])
        assert lab.namespace.anchors() == ["kept"]
    assert number >= 5
