"""A run that failed is never called trained, nor the reverse: with a supervisor, and as a plain Job."""

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile.account import account_objects
from support.cluster import eventually
from support.interruptions import causes

REPORTS = "echo '{\"loss\": 1}' >/dev/termination-log"
#: What each sidecar does. It begins once the trainer is about to end.
SIDECARS = {
    "agent": "trap 'exit 143' TERM; sleep 600 & wait",
    "shipper": "exit 7",
    "uploader": "trap 'exit 143' TERM; sleep 2 & wait $!",
}


@pytest.fixture(params=["supervised", "plain"])
def is_supervised(request, tasks, namespace, tmp_path):
    if request.param == "plain":
        tasks.defaults |= namespace.account("scientist", tmp_path)
    return request.param == "supervised"


def without_runner(program):
    return {"command": ["/usr/bin/perl", "-e", f"$| = 1; {program}"]}


def beside(image, *sidecars):
    """The trainer's script must touch /signal/end."""
    mounts = [{"name": "signal", "mountPath": "/signal"}]
    start = "until [ -e /signal/end ]; do sleep 0.1; done"
    containers = [
        {"name": name, "image": image, "command": ["sh", "-c", f"{start}; {SIDECARS[name]}"], "volumeMounts": mounts}
        for name in sidecars
    ]
    return {"volumes": [{"name": "signal", "emptyDir": {}}], "containers": [{"volumeMounts": mounts}, *containers]}


def on_sidecars(result):
    return [warning for warning in result.get("warnings", []) if "but container" in warning]


def test_a_child_that_is_killed_for_memory_fails_a_pod_without_the_runner(tfjob, is_supervised):
    program = without_runner('if (!fork) { my $n = 2**30; my $data = "x" x $n; exit } wait; exit 0')

    failed = tfjob.fails(**program, memory="64Mi", backoff_limit=0, wait=True)

    job = failed["job"]
    assert (job["phase"], job["reason"], job["supervised"]) == ("Failed", "OOMKilled", is_supervised)
    assert tfjob.tasks.ok("job_info")["jobs"][0]["phase"] == "Failed"


@pytest.mark.slow
def test_a_pod_that_exits_0_when_it_is_evicted_for_its_empty_dir_has_not_trained(tfjob, is_supervised):
    program = without_runner('$SIG{TERM} = sub { exit 0 }; open F, ">/scratch/big"; print F "x" x 2**23; sleep 600')
    scratch = {
        "volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}],
        "containers": [{"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}],
    }

    failed = tfjob.fails(**program, pod_template=scratch, backoff_limit=0, wait=True, wait_timeout=400)

    assert (failed["job"]["phase"], failed["job"]["supervised"]) == ("Failed", is_supervised)
    assert 'EmptyDir volume "scratch" exceeds the limit' in failed["msg"]
    assert tfjob.tasks.ok("job_info")["jobs"][0]["phase"] == "Failed"


def test_a_role_that_may_not_list_events_gets_that_right_for_a_job_that_needs_it(tfjob, namespace, tmp_path):
    role, *others = account_objects(namespace.name)
    older = [rule for rule in role["rules"] if rule["resources"] != ["events"]]
    for manifest in ({**role, "rules": older}, *others):
        namespace.create(manifest)
    reader = namespace.account("reader", tmp_path)
    namespace.kubectl("create", "role", "reader", "--verb=get", "--resource=roles")
    namespace.kubectl("create", "rolebinding", "roles", "--role=reader", f"--serviceaccount={namespace.name}:reader")
    limited = {"containers": [{"resources": {"limits": {"ephemeral-storage": "1Gi"}}}]}
    options = {**without_runner("exit 0"), "pod_template": limited}

    assert "must read events" in tfjob.refused(**options, **reader)
    assert tfjob.ok(**options, wait=True)["job"]["phase"] == "Succeeded"
    assert namespace.get("role", "kubetrain-supervisor")["rules"] == role["rules"]


def test_sidecars_get_their_time_and_do_not_decide(tfjob, image, is_supervised):
    options = {"command": f"{REPORTS}; touch /signal/end", "pod_template": beside(image, *SIDECARS), "grace_period": 6}

    done = tfjob.ok(**options, wait=True, wait_timeout=120)

    agent, shipper = sorted(on_sidecars(done))
    assert "container agent" in agent and "had to be stopped" in agent
    assert "container shipper" in shipper and "failed with exit code 7" in shipper
    tfjob.await_no_training()
    again = tfjob.ok(**options, wait=True)
    assert (again["changed"], on_sidecars(again)) == (False, on_sidecars(done))
    for job in (done["job"], again["job"]):
        assert (job["phase"], job["outputs"], causes(job)) == ("Succeeded", {"loss": 1}, [None])


@pytest.mark.parametrize("sidecar", ["shipper", "uploader"])
@pytest.mark.slow
def test_a_pod_whose_sidecar_ends_by_itself_trains_once(tfjob, image, is_supervised, sidecar):
    command = f"{REPORTS}; touch /signal/end"

    done = tfjob.ok(command=command, pod_template=beside(image, sidecar), backoff_limit=2, wait=True, wait_timeout=120)

    assert (done["job"]["outputs"], causes(done["job"]), len(done["job"]["pods"])) == ({"loss": 1}, [None], 1)
    assert len(on_sidecars(done)) == (sidecar == "shipper")
    assert tfjob.anchor["spec"]["suspend"] == (sidecar == "shipper" and not is_supervised), "or its Job would retry"
    eventually(lambda: not tfjob.namespace.live_pods(), "every pod to end")


def test_a_sidecar_does_not_hide_a_crash(tfjob, image, is_supervised):
    options = {"command": "echo the cause; touch /signal/end; exit 3", "pod_template": beside(image, *SIDECARS)}
    options["grace_period"] = 2

    failed = tfjob.fails(**options, backoff_limit=0, wait=True, wait_timeout=120)

    tfjob.await_no_training()
    for result in (failed, tfjob.fails(**options, backoff_limit=0, wait=True)):
        assert result["job"]["phase"] == "Failed"
        assert "exit code 3" in result["msg"] and "the cause" in result["msg"]


@pytest.mark.slow
def test_a_supervisor_retries_a_crash_beside_a_sidecar(tfjob, image):
    tfjob.namespace.claim("work", storage_class="shared", mode="ReadWriteMany")
    command = f"touch /signal/end; if mkdir /work/tried; then exit 3; fi; {REPORTS}"
    options = {"command": command, "data": {"work": "/work"}, "pod_template": beside(image, "agent"), "grace_period": 2}

    job = tfjob.ok(**options, backoff_limit=1, wait=True, wait_timeout=120)["job"]

    assert (job["outputs"], causes(job)) == ({"loss": 1}, ["Crashed", None])
    tfjob.await_no_training()


@pytest.mark.slow
def test_each_shard_beside_a_sidecar_runs_once(tasks, namespace, image, is_supervised):
    command = f"sleep $((KUBETRAIN_INDEX * 12)); {REPORTS}; touch /signal/end"
    options = {"name": "shards", "image": image, "command": command, "replicas": 2, "grace_period": 1}

    done = tasks.ok("batch_job", **options, pod_template=beside(image, "agent"), wait=True, wait_timeout=120)

    assert (done["job"]["outputs"], causes(done["job"])) == ({"loss": 1}, [None])
    assert any("container agent" in warning for warning in on_sidecars(done))
    eventually(lambda: not namespace.live_pods(), "every pod to end")
    assert tasks.ok("job_info")["jobs"][0]["phase"] == "Succeeded"


@pytest.mark.parametrize(
    "program",
    [{"command": REPORTS}, without_runner('open F, ">/dev/termination-log"; print F q({"loss": 1})')],
    ids=["runner", "no runner"],
)
def test_outputs_outlast_the_pod(tfjob, namespace, is_supervised, program):
    (pod,) = tfjob.ok(**program, wait=True)["job"]["pods"]

    namespace.delete("pod", pod["name"])
    eventually(lambda: not namespace.get("pod", pod["name"]), "the pod to go")

    again = tfjob.ok(**program, wait=True)
    assert (again["changed"], again["job"]["phase"], again["job"]["outputs"]) == (False, "Succeeded", {"loss": 1})


@pytest.mark.slow
def test_a_pod_that_has_failed_is_not_running(tfjob, is_supervised):
    job = tfjob.running(backoff_limit=1)
    tfjob.end(job, "worker", code=3)
    eventually(lambda: not tfjob.training_pods(), "the crash")

    retried = tfjob.running(backoff_limit=1)

    assert retried["pods"][-1]["phase"] == "Running" and retried["pods"][-1]["name"] != job["pods"][0]["name"]
    tfjob.end(retried, "worker", code=3)
    tfjob.await_no_training()
    assert "exit code 3" in tfjob.fails(backoff_limit=1, wait=True, wait_for="running")["msg"]
