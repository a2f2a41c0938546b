import pytest
from support.cluster import eventually
from support.nodes import on
from support.runs import SERVE

BETTER = {"promote_if": {"metric": "iou", "goal": "max", "by": 0.1}}


def promote_roll_back_and_fail(lab, **client):
    lab.store("old", "new", "broken")
    lab.confine("runs")
    first = lab.serve("old", metrics={"iou": 0.2}, **BETTER)
    lab.keep_asking(first["url"], **client)

    worse = lab.serve("new", metrics={"iou": "0.29"}, **BETTER)
    predicted = lab.serve("new", metrics={"iou": 0.3}, check=True, diff=True, **BETTER)
    better = lab.serve("new", metrics={"iou": 0.3}, diff=True, **BETTER)
    again = lab.serve("new", metrics={"iou": 0.3}, **BETTER)
    back = lab.serve(better["previous"])
    failed = lab.tasks.fails("model_server", **lab.server("broken", metrics={"iou": 0.9}, **BETTER))
    count = len(lab.answers())
    eventually(lambda: len(lab.answers()) > count + 20, "more answers")

    assert [(each["changed"], each["promoted"]) for each in (first, worse, better, again, back, failed)] == [
        *((True, True), (False, False), (True, True), (False, False), (True, True), (False, False))
    ]
    assert (predicted["diff"], predicted["promoted"]) == (better["diff"], True)
    assert (back["model"], back["metrics"], back["previous"]) == (first["model"], {"iou": 0.2}, better["model"])
    assert (failed["model"], failed["previous"]) == (back["model"], back["previous"])
    assert "cannot load the weights" in failed["msg"]
    assert "runs:models/old is still served" in failed["msg"]
    answers = lab.answers()
    print(f"{len(answers)} requests")
    assert (set(answers), answers[0], answers[-1]) == ({"old", "new"}, "old", "old")
    assert not lab.serve("old")["changed"]


@pytest.mark.ansible
def test_no_request_is_dropped_by_a_promotion_a_rollback_or_a_broken_model(lab):
    promote_roll_back_and_fail(lab)


@pytest.mark.nodes(lane=1)
@pytest.mark.parametrize("lab", ["cloud-disk"], indirect=True)
def test_the_same_on_three_nodes_with_a_cloud_disk(nodes, lab):
    promote_roll_back_and_fail(lab, nodeSelector=on(nodes.first))

    lab.serve("old", replicas=3)

    assert len({pod["spec"]["nodeName"] for pod in lab.namespace.live_pods("kubetrain.io/server")}) == 1
    assert set(lab.answers()) == {"old", "new"}


@pytest.mark.nodes(lane=1)
@pytest.mark.parametrize("lab", ["cloud-disk"], indirect=True)
def test_a_server_follows_the_trainers_disk_and_survives_a_drain(nodes, lab):
    pool = nodes.pool("all", nodes.second, nodes.third)
    first = lab.train("a", node_selector=on(nodes.third))["job"]
    url = lab.serve(first["output"], node_selector=pool)["url"]
    lab.keep_asking(url, nodeSelector=on(nodes.first))

    second = lab.train("b")["job"]
    lab.serve(second["output"], node_selector=pool)

    assert {pod["node"] for pod in second["pods"]} == {nodes.third}
    assert set(lab.answers()) <= {"a", "b"}
    nodes.drain(nodes.third)
    count = len(lab.answers())
    eventually(lambda: lab.answers()[count + 1 :][-1:] == ["b"], "the server on another node", timeout=120)


@pytest.mark.nodes
@pytest.mark.calm
@pytest.mark.parametrize("lab", ["cloud-disk"], indirect=True)
def test_a_server_never_waits_for_a_running_trainers_disk_on_another_node(nodes, lab):
    model = lab.train("a", node_selector=on(nodes.third))["job"]["output"]
    lab.train("b", command="sleep 1000", node_selector=on(nodes.third), wait_for="running")

    elsewhere = lab.tasks.fails("model_server", **lab.server(model, node_selector=on(nodes.second), wait_timeout=8))
    lab.serve(model)

    assert "is waiting to be scheduled" in elsewhere["msg"]
    pods = lab.namespace.live_pods("kubetrain.io/role!=supervisor")
    assert {pod["spec"]["nodeName"] for pod in pods} == {nodes.third}


@pytest.mark.slow
def test_a_server_that_never_listens_fails_with_its_log_and_leaves_nothing(lab):
    lab.store("mute")

    failed = lab.tasks.fails("model_server", **lab.server("mute", wait_timeout=15))

    assert all(part in failed["msg"] for part in ("wait_timeout (15 s)", "connection refused", "loading mute"))
    assert (failed["changed"], failed["model"]) == (False, None)
    eventually(lambda: not lab.namespace.list("deployments,services,pods"), "the server to go")


@pytest.mark.slow
def test_options_change_in_place_and_the_model_is_where_tensorflow_serving_looks(lab):
    lab.store("a")
    lab.namespace.kubectl("label", "namespace", lab.namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    lab.serve("a", env={"API_TOKEN": "tok-9f8e7d6c5b"})
    annotations = lab.namespace.get("deployment", "serve")["metadata"]["annotations"]
    assert "tok-9f8e7d6c5b" not in str(annotations)

    moved = lab.serve(None, port=9000, replicas=2)
    asked = lab.tasks.ok("model_server", name="serve")
    lab.namespace.kubectl("delete", "service", "serve")
    mended = lab.tasks.ok("model_server", name="serve")

    assert [each["changed"] for each in (moved, asked, mended)] == [True, False, True]
    assert (moved["promoted"], moved["previous"], asked["url"][-5:]) == (False, None, ":9000")
    pods = lab.namespace.live_pods("kubetrain.io/server")
    pod = next(pod["metadata"]["name"] for pod in pods if "deletionTimestamp" not in pod["metadata"])
    script = f"cat /models/$MODEL_NAME/1/model; python3 -c \"import urllib.request as u; u.urlopen('{moved['url']}')\""
    eventually(
        lambda: lab.namespace.kubectl("exec", pod, "--", "sh", "-c", f"{script} && echo up", check=False) == "a\nup\n",
        "an answer",
    )
    assert "/models/serve/1 " in lab.namespace.kubectl("exec", pod, "--", "grep", " ro,", "/proc/mounts")
    assert lab.tasks.ok("model_server", name="serve", state="absent")["changed"]
    assert lab.namespace.list("deployments,services,pods") == []


@pytest.mark.in_process
def test_what_others_made_is_left_alone(lab):
    lab.namespace.kubectl("create", "service", "clusterip", "serve", "--tcp=80")
    lab.namespace.kubectl("create", "deployment", "other", f"--image={lab.image}", "--replicas=0")

    assert "belongs to something else" in lab.tasks.fails("model_server", **lab.server("a"))["msg"]
    assert "not made by model_server" in lab.tasks.fails("model_server", name="other", state="absent")["msg"]
    assert lab.namespace.names("deployments,services") == ["other", "serve"]


@pytest.mark.slow
def test_a_server_that_was_scaled_to_none_still_tries_a_new_model_and_hides_its_secrets(lab):
    lab.store("a", "broken")
    talkative = {"command": ["python3", "-c", f"import os; print(os.environ['DB_PASSWORD'])\n{SERVE}"]}
    talkative["env"] = {"DB_PASSWORD": "pw-9f8e$7d6c5b"}
    lab.serve("a", **talkative)
    lab.namespace.kubectl("scale", "deployment", "serve", "--replicas=0")
    assert "cannot load the weights" in lab.tasks.fails("model_server", **lab.server("broken", **talkative))["msg"]
    lab.sh("echo broken >models/a/model")

    failed = lab.tasks.fails("model_server", name="serve", replicas=1)

    assert ("********" in failed["msg"], "9f8e" in failed["msg"]) == (True, False)
