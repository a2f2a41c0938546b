"""Every cell of the converging table, in check mode and for real."""

import pytest
from support.cluster import eventually

SLOW_TO_STOP = "trap 'sleep 4; exit 143' TERM; echo started; while true; do sleep 0.3; done"


@pytest.mark.ansible
def test_a_running_job_is_kept_and_replaced_only_with_consent(tfjob):
    created = tfjob.four_ways("created", env={"RATE": 0.1})
    assert "RATE: '0.1'" in created["diff"]["after"]
    job = tfjob.running(env={"RATE": 0.1})
    assert job["uid"] == created["job"]["uid"]
    assert tfjob.ok(env={"RATE": 0.1}, rerun="always", replace="always")["action"] == "none"

    message = tfjob.refused(env={"RATE": 0.2}, image="registry.example/other:1")
    assert 'worker.env.RATE ("0.1" -> "0.2")' in message
    assert "worker.image" in message
    assert "replace: always" in message

    replaced = tfjob.four_ways("replaced", env={"RATE": 0.2}, replace="always")
    assert "RATE: '0.1'" in replaced["diff"]["before"]
    assert "RATE: '0.2'" in replaced["diff"]["after"]
    assert replaced["job"]["run_name"] != job["run_name"]
    assert job["pods"][0]["name"] not in tfjob.namespace.names("pods")

    tfjob.four_ways("deleted", state="absent", image=None, command=None)
    assert not tfjob.namespace.list("jobs,pods")
    eventually(lambda: not tfjob.namespace.list("services"), "the Service to go")


def test_a_succeeded_job_trains_again_only_when_changed_or_asked(tfjob):
    done = {"command": "echo '{\"loss\": 0.5}' > /dev/termination-log", "wait": True}
    first = tfjob.four_ways("created", run_key="a", **done)["job"]
    again = tfjob.ok(run_key="a", rerun="failed", **done)["job"]
    assert (again["uid"], again["phase"], again["outputs"]) == (first["uid"], "Succeeded", {"loss": 0.5})

    assert "replace is never" in tfjob.refused(run_key="b", replace="never", **done)
    second = tfjob.four_ways("replaced", run_key="b", **done)["job"]
    third = tfjob.four_ways("replaced", run_key="b", rerun="always", **done)["job"]
    assert len({first["uid"], second["uid"], third["uid"]}) == 3
    assert tfjob.ok(run_key="b", state="suspended", **done)["action"] == "none"


def test_a_failed_job_keeps_failing_the_task_until_rerun_or_changed(tfjob):
    crash = {"command": "echo no such file; exit 7"}
    first = tfjob.fails(wait=True, **crash)
    assert first["changed"]
    tfjob.await_condition("Failed")

    assert tfjob.refused(**crash) == first["msg"]
    assert "replace is never" in tfjob.refused(replace="never")
    for rerun in ("failed", "always"):
        assert tfjob.ok(check=True, rerun=rerun, **crash)["action"] == "replaced"
        rerun_result = tfjob.fails(wait=True, rerun=rerun, **crash)
        assert rerun_result["action"] == "replaced"
        assert rerun_result["job"]["uid"] != first["job"]["uid"]
    tfjob.await_condition("Failed")
    assert tfjob.four_ways("replaced", command=["true"], wait=True)["job"]["phase"] == "Succeeded"


@pytest.mark.parametrize("cascade", ["foreground", "background"])
def test_a_job_being_deleted_is_awaited_with_its_pods(tfjob, cascade):
    old = tfjob.running(command=SLOW_TO_STOP)
    tfjob.namespace.kubectl("delete", "job", "train", "--wait=false", f"--cascade={cascade}")

    assert tfjob.ok(check=True)["action"] == "created"
    assert tfjob.ok()["action"] == "created"
    assert old["pods"][0]["name"] not in [pod["metadata"]["name"] for pod in tfjob.training_pods()]
    assert tfjob.running()["uid"] != old["uid"]


def test_a_job_made_by_someone_else_needs_force(tfjob, image):
    def theirs():
        tfjob.namespace.kubectl("create", "job", "train", f"--image={image}", "--", "true")

    theirs()
    assert "force: true" in tfjob.refused(replace="always", rerun="always")
    assert "force: true" in tfjob.refused(state="absent")
    tfjob.four_ways("deleted", state="absent", force=True)
    theirs()
    tfjob.four_ways("replaced", force=True)


def test_a_service_of_someone_else_is_never_taken_over(tfjob):
    tfjob.namespace.kubectl("create", "service", "clusterip", "train-peers", "--tcp=80")
    assert "Service named train-peers" in tfjob.refused(force=True)


def test_live_settings_change_in_place(tfjob):
    job = tfjob.running(labels={"team": "a", "old": "x"}, annotations={"note": "one"})
    tfjob.namespace.kubectl("label", "job", "train", "theirs=kept")

    live = {"labels": {"team": "b"}, "annotations": {"note": "two"}}
    patched = tfjob.four_ways("patched", **live)
    assert "team: a" in patched["diff"]["before"]
    assert {key: value for key, value in patched["job"]["labels"].items() if "/" not in key} == {
        "team": "b",
        "theirs": "kept",
    }
    assert tfjob.anchor["metadata"]["annotations"]["note"] == "two"
    assert [pod["metadata"]["name"] for pod in tfjob.training_pods()] == [job["pods"][0]["name"]]

    assert tfjob.four_ways("patched", state="suspended", wait=True, **live)["job"]["phase"] == "Suspended"
    assert not tfjob.training_pods()
    assert "has not finished" in tfjob.refused(state="suspended", run_key="new", **live)
    tfjob.four_ways("patched", **live)
    resumed = tfjob.running(**live)
    assert (resumed["uid"], resumed["run_name"]) == (job["uid"], job["run_name"])


def test_equal_spellings_are_no_change_and_a_removed_option_is_one(tfjob, tmp_path):
    config = tmp_path / "train.cfg"
    config.write_text("steps = 1\n")
    base = {"state": "suspended", "config_files": {str(config): "/etc/train.cfg"}}
    tfjob.ok(memory="1024Mi", cpu=0.5, worker={"replicas": 2}, env={"N": 1}, **base)

    same = {"memory": "1Gi", "worker": {"replicas": "2", "cpu": "500m"}, "env": {"N": "1"}, **base}
    tfjob.four_ways("none", clean_pod_policy="running", gpus=0, wait_timeout=5, **same)
    assert "worker.memory" in tfjob.refused(**{**same, "memory": None})
    config.write_text("steps = 2\n")
    assert "config_files./etc/train.cfg" in tfjob.refused(**same)


def test_missing_companions_are_put_back(tfjob, tmp_path):
    (tmp_path / "a.cfg").write_text("a")
    options = {"state": "suspended", "config_files": {str(tmp_path / "a.cfg"): "/etc/"}}
    uid = tfjob.ok(**options)["job"]["uid"]
    tfjob.namespace.kubectl("delete", "services,configmaps", "-l", "kubetrain.io/job=train")

    assert "Service/train-peers" in tfjob.four_ways("patched", **options)["diff"]["after"]
    companions = tfjob.namespace.list("services,configmaps", "kubetrain.io/job=train")
    assert [item["metadata"]["ownerReferences"][0]["uid"] for item in companions] == [uid, uid]


def test_an_unchanged_task_only_reads_and_asks_little(tfjob, proxy):
    options = {"chief": {}, "ps": {}, "state": "suspended", **proxy.connection}
    tfjob.ok(**options)
    proxy.requests.clear()

    assert not tfjob.ok(**options)["changed"]
    assert [request.method for request in proxy.requests] == ["GET"] * 4


def test_the_edits_of_a_queue_controller_are_no_drift(tfjob):
    queued = {"labels": {"kueue.x-k8s.io/queue-name": "gpus"}, "node_selector": {"pool": "none"}}
    assert "the cluster has no Kueue" in " ".join(tfjob.ok(**queued)["warnings"])
    tfjob.namespace.patch("job", "train", {"spec": {"suspend": True}, "metadata": {"annotations": {"admitted": "no"}}})

    job = tfjob.four_ways("none", **queued)["job"]
    assert (job["phase"], job["reason"]) == ("Pending", "Queued")
    assert "queued in gpus" in tfjob.fails(wait=True, start_timeout=1, **queued)["msg"]
    assert "Install Kueue, or remove queue" in tfjob.refused(name="other", queue="gpus")
    assert "JobSet, or the operator" in tfjob.refused(name="supervised", ps={}, worker={}, **queued)
    assert tfjob.four_ways("patched", node_selector={"pool": "none"})["job"]["phase"] == "Pending"


def test_a_status_written_between_our_read_and_our_write_is_no_conflict(tfjob, proxy):
    tfjob.ok(state="suspended")

    def interfere(request):
        if request.is_write:
            tfjob.namespace.patch("job", "train", {"status": {"failed": 0, "ready": 0}}, "status")
            tfjob.namespace.kubectl("annotate", "job", "train", "theirs=new")

    proxy.fault = interfere
    assert tfjob.ok(state="suspended", labels={"team": "a"}, **proxy.connection)["action"] == "patched"
    assert len(proxy.writes) == 1
    tfjob.four_ways("none", state="suspended", labels={"team": "a"})


def test_a_replacement_that_the_server_refuses_leaves_the_old_job(tfjob):
    tfjob.ok()
    assert "no PriorityClass with name nowhere" in tfjob.refused(replace="always", priority_class="nowhere")
    assert 'unknown field "spec.hostNetwrok"' in tfjob.refused(replace="always", pod_template={"hostNetwrok": True})


def test_a_job_whose_pods_expire_mid_wait_keeps_its_outcome(tfjob):
    result = tfjob.ok(command="sleep 2; echo done", ttl_seconds_after_finished=0, wait=True)

    assert result["job"]["phase"] == "Succeeded"
    assert list(result["job"]["logs"].values()) == ["done\n"]
