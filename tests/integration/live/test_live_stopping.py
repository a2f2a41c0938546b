"""Under JobSet and the Training Operator, with no playbook watching, a trainer that is stopped has not trained."""

import pytest
from support.cluster import eventually
from support.interruptions import causes, delete, evict

BACKENDS = [
    pytest.param("jobset", marks=pytest.mark.live("jobset")),
    pytest.param("operator", marks=pytest.mark.live("training-operator")),
]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("take", [evict, delete])
@pytest.mark.parametrize(("shape", "form"), [("ps", "script"), ("plain", "entrypoint"), ("ddp", "python")])
def test_a_deciding_pod_that_is_taken_and_exits_0_has_not_trained(fleet, namespace, backend, take, shape, form):
    fleet.add("train", shape, "exits-0", form, backend=backend)
    first = fleet.start_all()["train"]
    module, options = fleet.jobs["train"]
    leader = next(pod for pod in first["pods"] if (pod["role"], pod["index"]) == (options["env"]["LEADER"], 0))
    uid = namespace.get("pod", leader["name"])["metadata"]["uid"]

    def noted(event):
        return [each for each in fleet.diaries()["train"] if (each.seat, each.event) == (f"{leader['role']}-0", event)]

    take(namespace, leader["name"])
    eventually(lambda: uid not in [pod["metadata"]["uid"] for pod in namespace.list("pods")], "the pod to go")
    assert noted("stopped") and fleet.info()["train"]["phase"] != "Succeeded"
    eventually(lambda: len(noted("began")) > 1 or fleet.info()["train"]["phase"] == "Failed", "its controller to act")
    fleet.let_finish()
    # With its pod gone, nothing tells a job that an operator has failed from one that has crashed.
    done = fleet.tasks.ok(module, **options, rerun="resume", wait=True, wait_timeout=200)["job"]

    assert [each.run for each in noted("trained")] == [first["run_name"]]
    assert "Crashed" not in causes(done)
