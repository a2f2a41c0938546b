"""Only a finished model is served, its score is that of the files that the pods loaded, and a rollback holds."""

import pytest
from support.cluster import eventually
from support.runs import SERVE, TRAIN

#: With the model `frail`, it gets ready and exits 8 s later.
FRAIL = SERVE.replace(
    "class Handler",
    "import threading\nif model == 'frail':\n    threading.Timer(8, os._exit, [3]).start()\nclass Handler",
)
HUB_CACHE = """mkdir -p hub/blobs hub/snapshots/abc/sub && echo cached >hub/blobs/1 && echo {} >hub/blobs/2
ln -s ../../blobs/1 hub/snapshots/abc/model && ln -s ../../../blobs/2 hub/snapshots/abc/sub/config.json"""
PRUNE = {"keep_last": 0, "delete_outputs": True, "helper_pod": {"securityContext": {"runAsUser": 0}}}


def scored(iou):
    return {"metrics": {"iou": iou}, "promote_if": {"metric": "iou", "goal": "max"}}


def at(path):
    return {"claim": "runs", "path": path}


def refusal(lab, model, **options):
    failed = lab.tasks.fails("model_server", **lab.server(model, **options))
    assert not failed["changed"]
    return failed["msg"]


def server_pods(lab):
    pods = lab.namespace.live_pods("kubetrain.io/server")
    return [pod["metadata"]["name"] for pod in pods if "deletionTimestamp" not in pod["metadata"]]


def loaded(lab):
    return [lab.namespace.logs(pod).split()[1] for pod in server_pods(lab)]


@pytest.mark.slow
def test_a_folder_that_is_offered_again_with_other_files_is_refused(lab):
    lab.store("best", "other")
    lab.serve("best", **scored(0.8))
    pods = server_pods(lab)

    rescored = lab.serve("best", **scored(0.7))
    assert (rescored["changed"], rescored["metrics"], server_pods(lab)) == (True, {"iou": 0.7}, pods)

    for iou in (0.9, 0.1):
        lab.sh(f"echo {iou} >models/best/model")
        assert "other files" in refusal(lab, "best", **scored(iou))
    assert "other files" in refusal(lab, None, env={"THREADS": "2"})
    loser = lab.serve("other", **scored(0.2))
    assert (loser["changed"], loser["metrics"], loaded(lab)) == (False, {"iou": 0.7}, ["best"])

    named = lab.serve("best", metrics={"iou": 0.1})
    assert (named["promoted"], named["metrics"], loaded(lab)) == (True, {"iou": 0.1}, ["0.1"])


def test_the_folder_of_a_run_that_has_not_succeeded_is_refused(lab):
    running = lab.train(command=f"{TRAIN}sleep 1000", wait=False)["job"]
    failed = lab.tasks.fails("tfjob", **lab.job(name="crash", command=f"{TRAIN}exit 1", backoff_limit=0))["job"]
    eventually(lambda: "trained" in str(lab.tasks.run("job_log", name="train").get("logs")), "the first epoch")

    assert "wait: true" in refusal(lab, running["output"])
    assert "did not succeed" in refusal(lab, failed["output"])
    lab.sh(f"ln -s {running['output']['path']} latest")
    assert "wait: true" in refusal(lab, at("latest"))
    assert lab.namespace.names("deployments") == []


@pytest.mark.parametrize("lab", [None, "standard"], indirect=True)
def test_a_missing_or_empty_folder_is_refused_and_nothing_is_made(lab):
    lab.sh("mkdir -p models/hollow/1")
    lab.namespace.kubectl("label", "namespace", lab.namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    lab.confine("runs")
    any_folder = {"command": 'python3 -m http.server --directory "$KUBETRAIN_MODEL_DIR" "$KUBETRAIN_PORT"'}

    assert "runs:models/typo: it does not exist" in refusal(lab, "typo", **any_folder)
    assert "runs:models/hollow: it holds no file" in refusal(lab, "hollow", **any_folder)

    eventually(lambda: not lab.namespace.list("deployments,services,jobs,pods"), "the probes to go")
    lab.namespace.kubectl("label", "namespace", lab.namespace.name, "pod-security.kubernetes.io/enforce-")
    assert lab.sh("ls models") == "hollow\n"


def test_only_a_model_that_is_about_to_be_served_is_looked_at(lab, proxy):
    lab.store("a", "b")
    lab.serve("a", **scored(0.5))

    lab.serve("a", **scored(0.5), **proxy.connection)
    lab.serve("b", **scored(0.4), **proxy.connection)
    assert [request.method for request in proxy.requests] == ["GET"] * 4
    assert lab.serve("b", **scored(0.6), check=True, **proxy.connection)["promoted"]
    assert not proxy.writes


def test_a_quota_with_room_for_just_the_server_has_room_for_its_probe(lab):
    lab.store("a")
    lab.namespace.kubectl("create", "quota", "tight", "--hard=pods=1,limits.cpu=300m,limits.memory=100Mi")
    eventually(lambda: lab.namespace.get("resourcequota", "tight")["status"].get("used"), "the quota to count")

    assert lab.serve("a", cpu="300m", memory="100Mi", wait_timeout=60)["ready_replicas"] == 1


def test_a_probe_that_cannot_start_names_its_image_and_goes(lab):
    absent = f"{lab.image.rpartition(':')[0]}:absent"

    message = refusal(lab, "a", loader_image=absent)

    assert (absent in message, "KUBETRAIN_LOADER_IMAGE" in message) == (True, True)
    eventually(lambda: not lab.namespace.list("deployments,jobs,pods"), "the probe to go")


@pytest.mark.slow
@pytest.mark.in_process
def test_the_probe_of_a_task_that_was_killed_goes_by_itself(lab, proxy):
    lab.store("a")
    proxy.fault = lambda request: 400 if "/log" in request.path or request.method == "DELETE" else None

    refusal(lab, "a", **proxy.connection)

    assert lab.namespace.list("jobs")
    eventually(lambda: not lab.namespace.list("jobs,pods"), "the probe to go")


@pytest.mark.slow
@pytest.mark.in_process
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_server_that_exits_soon_after_it_is_ready_never_replaces_the_good_one(lab, proxy, is_killed):
    lab.store("good", "frail")
    frail = lab.server("frail", command=["python3", "-c", FRAIL], **scored(0.9))
    lab.serve("good", **scored(0.5))
    good = server_pods(lab)

    if is_killed:
        proxy.fault = lambda request: 400 if "/deployments?" in request.path else None  # Where its wait begins.
        lab.tasks.fails("model_server", **frail, **proxy.connection)

        def restarts():
            pods = lab.namespace.list("pods", "kubetrain.io/server")
            return sum(each["restartCount"] for pod in pods for each in pod["status"].get("containerStatuses", []))

        eventually(restarts, "the new server to exit")
        assert good[0] in server_pods(lab)
    failed = lab.tasks.fails("model_server", **frail)

    assert ("exit code 3" in failed["msg"], failed["model"]) == (True, at("models/good"))
    eventually(lambda: server_pods(lab) == good, "the new pod to go")


@pytest.mark.slow
def test_a_task_says_when_nothing_answers(lab):
    lab.store("a")
    assert lab.serve("a")["message"] == "runs:models/a is served."
    lab.namespace.kubectl("scale", "deployment", "serve", "--replicas=0")

    idle = lab.serve("a")
    assert ("scaled to 0" in idle["message"], "is served" in idle["message"]) == (True, False)
    assert (idle["changed"], idle["ready_replicas"]) == (False, 0)

    eventually(lambda: not lab.namespace.list("pods"), "the server's pod to go")
    lab.sh("echo broken >models/a/model")
    lab.namespace.kubectl("scale", "deployment", "serve", "--replicas=1")
    assert "cannot load the weights" in refusal(lab, "a")
    asked = lab.tasks.ok("model_server", name="serve")
    assert ("no ready pod" in asked["message"], asked["ready_replicas"]) == (True, 0)


def test_a_model_in_a_hub_cache_is_served_with_the_files_that_it_links_to(lab):
    lab.sh(HUB_CACHE)

    lab.serve(at("hub/snapshots/abc"))

    assert loaded(lab) == ["cached"]
    assert lab.namespace.sh(server_pods(lab)[0], "cat $KUBETRAIN_MODEL_DIR/sub/config.json").strip() == "{}"


@pytest.mark.slow
def test_a_link_that_cannot_be_served_is_named(lab):
    lab.sh(
        "mkdir -p a/b/c/far lost && echo x >weights && ln -s ../../../../weights a/b/c/far/model"
        " && ln -s /root/.cache/weights lost/model"
    )

    assert "model -> ../../../../weights" in refusal(lab, at("a/b/c/far"))
    assert "model -> /root/.cache/weights" in refusal(lab, at("lost"))


@pytest.mark.slow
def test_a_run_that_is_served_through_a_link_stays_whatever_becomes_of_the_link(lab):
    base, tuned, other = (lab.train(name, name=name)["job"]["output"]["path"] for name in ("base", "tuned", "other"))
    lab.sh(f"ln -s {tuned} latest && ln -s ../../{base}/model {tuned}/base")
    first = lab.serve(at("latest"), **scored(0.5))
    assert not lab.serve(at("latest"), **scored(0.5))["changed"]
    lab.sh(f"ln -sfn {other} latest")

    lab.tasks.ok("job_prune", names=["base", "tuned"], **PRUNE)
    lab.namespace.kubectl("delete", "pod", *server_pods(lab), "--now")

    assert lab.sh(f"cat {tuned}/base {tuned}/model").split() == ["base", "tuned"]
    eventually(lambda: server_pods(lab), "a new pod")
    lab.namespace.await_ready(server_pods(lab)[0])
    assert (loaded(lab), first["model"]) == (["tuned"], at(tuned))
    assert not lab.serve(at("latest"), **scored(0.4))["changed"]
    assert lab.serve(at("latest"), **scored(0.6))["model"] == at(other)


@pytest.mark.slow
def test_a_run_whose_pruning_was_cut_off_is_refused(lab, proxy):
    job = lab.train()["job"]
    proxy.fault = lambda request: 400 if request.method == "DELETE" and "/jobs/" in request.path else None
    lab.tasks.fails("job_prune", names=["train"], **PRUNE, **proxy.connection)
    assert lab.sh(f"cat {job['output']['path']}/model") == "a\n"

    assert "job_prune is deleting" in refusal(lab, job["output"])


@pytest.mark.slow
@pytest.mark.in_process
def test_a_prune_in_the_middle_of_a_promotion_leaves_the_model(lab, proxy):
    output, pruned = lab.train()["job"]["output"], []

    def prune_before_the_server_is_made(request):
        if request.is_write and "/deployments" in request.path and not pruned:
            pruned.append(lab.tasks.run("job_prune", names=["train"], **PRUNE))

    proxy.fault = prune_before_the_server_is_made
    lab.serve(output, **proxy.connection)

    assert (pruned[0]["failed"], loaded(lab), len(lab.records())) == (False, ["a"], 1)


@pytest.mark.slow
def test_a_model_that_was_rolled_back_returns_only_by_name(lab):
    lab.store("a", "b", "c")
    lab.serve("a", **scored(0.5))
    back = lab.serve(lab.serve("b", **scored(0.9))["previous"])

    nightly = lab.serve("b", **scored(0.9))
    assert (nightly["changed"], "rolled back" in nightly["message"]) == (False, True)
    assert back["withdrawn"] == [at("models/b")]
    assert lab.serve("c", **scored(0.6))["promoted"]
    assert not lab.serve("b", **scored(0.95))["changed"]

    named = lab.serve("b")
    assert (named["metrics"], named["withdrawn"], loaded(lab)) == ({"iou": 0.9}, [], ["b"])
