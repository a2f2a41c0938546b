"""Whatever happens to the connection, a rerun leaves one job, nothing leaked, and no training repeated."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.kubetrain.core.tools.cluster import restart_api_server
from support.cluster import eventually
from support.fault_proxy import CUT_AFTER, CUT_BEFORE
from support.tasks import run_playbook, start_playbook, write_playbook

FAULTS = [CUT_AFTER, *(pytest.param(fault, marks=pytest.mark.slow) for fault in (CUT_BEFORE, 500, 429, 401, 410))]


@pytest.fixture
def options(tmp_path, proxy):
    """Suspended, so that the many jobs of these tests cost no pods."""
    (tmp_path / "a.cfg").write_text("a")
    files = {str(tmp_path / "a.cfg"): "/etc/a.cfg"}
    return {"chief": {}, "ps": {}, "config_files": files, "state": "suspended", **proxy.connection}


def assert_exactly_one_job(namespace, name):
    def whole():
        objects = namespace.list("jobs,services,configmaps", f"kubetrain.io/job={name}")
        owners = {item["metadata"].get("ownerReferences", [item["metadata"]])[0]["uid"] for item in objects}
        return sorted(item["kind"] for item in objects) == ["ConfigMap", "Job", "Service"] and len(owners) == 1

    eventually(whole, "one job with its own companions", timeout=60)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("change", [pytest.param("create", marks=pytest.mark.slow), "replace"])
@pytest.mark.in_process
def test_a_fault_at_each_write_in_turn(tfjob, proxy, options, change, fault):
    dies = fault in (CUT_BEFORE, CUT_AFTER)
    for write, stay_down in itertools.product(range(20), (False, True) if dies else (False,)):
        name = f"train-{write}-{int(stay_down)}"
        task = tfjob.options(name=name, run_key="new", replace="always", **options)
        if change == "replace":
            tfjob.ok(name=name, run_key="old", **options)
        else:
            tfjob.namespace.kubectl(
                "delete", "role,rolebinding,serviceaccount", "kubetrain-supervisor", "--ignore-not-found"
            )
        hit = proxy.fail_write(write, fault, stay_down)
        first = tfjob.tasks.run("tfjob", **task)
        proxy.heal()
        if not hit:
            break
        if not stay_down and fault != 410:
            assert (first["failed"], first["changed"]) == (False, True), first
        survivor = tfjob.namespace.get("job", name)
        rerun = tfjob.tasks.ok("tfjob", **task)
        if survivor and '"run_key":"new"' in survivor["metadata"]["annotations"]["kubetrain.io/intent"]:
            assert rerun["job"]["uid"] == survivor["metadata"]["uid"]
        assert_exactly_one_job(tfjob.namespace, name)
    assert write == {"create": 6, "replace": 4}[change]
    assert len(tfjob.namespace.list("roles,rolebindings")) == 2


def test_ten_playbooks_at_once_train_once(tfjob, tmp_path):
    tfjob.namespace.claim("runs")
    options = {"command": "echo $KUBETRAIN_RUN_NAME >> /runs/all; sleep 3; cat /runs/all", "data": {"runs": "/runs"}}
    task = {"kubetrain.core.tfjob": tfjob.options(namespace=tfjob.namespace.name, wait=True, **options)}
    hosts = ",".join(f"runner{number}" for number in range(10))
    # Each host's task is a process of its own, and all start within moments of each other.
    done = run_playbook(write_playbook(tmp_path, [task], hosts="all", connection="local"), "-i", hosts, "-f", "10")

    assert done.returncode == 0, done.stdout
    assert done.stdout.count("created on the native backend") == 1
    job = tfjob.ok(wait=True, **options)["job"]
    assert list(job["logs"].values()) == [job["run_name"] + "\n"]


@pytest.mark.in_process
def test_ten_replacements_at_once_make_one_new_job(tfjob, options):
    tfjob.ok(run_key="old", **options)
    with ThreadPoolExecutor(10) as pool:
        results = list(pool.map(lambda _: tfjob.ok(run_key="new", replace="always", **options), range(10)))

    assert len({result["job"]["uid"] for result in results}) == 1
    assert_exactly_one_job(tfjob.namespace, "train")


def waiting(tfjob, proxy, pool, **options):
    """A wait in the background, once it is watching."""
    wait = pool.submit(tfjob.tasks.run, "tfjob", **tfjob.options(wait=True, **options, **proxy.connection))
    eventually(lambda: sum(request.is_watch for request in proxy.requests) >= 3, "the watches")
    return wait


def test_a_wait_is_silent_on_a_quiet_job_and_outlives_faults(tfjob, proxy):
    job = tfjob.running()
    with ThreadPoolExecutor() as pool:
        wait = waiting(tfjob, proxy, pool)
        eventually(lambda: any("follow=true" in request.path for request in proxy.requests), "the log")
        asked = len(proxy.requests)
        time.sleep(4)
        assert len(proxy.requests) == asked

        faults = [410, 410, 410, 500, 429, 401, CUT_BEFORE, CUT_AFTER, 503]
        proxy.fault = lambda request: faults.pop(0) if faults else None
        proxy.cut_open_connections()
        tfjob.end(job, "worker")
        assert wait.result()["job"]["phase"] == "Succeeded"
    assert not faults


def test_a_name_reused_mid_wait_is_not_mistaken_for_the_job(tfjob, proxy, image):
    tfjob.running()
    with ThreadPoolExecutor() as pool:
        wait = waiting(tfjob, proxy, pool)
        reused = threading.Event()
        proxy.fault = lambda request: None if reused.is_set() else 503
        proxy.cut_open_connections()
        tfjob.namespace.kubectl("delete", "job", "train")
        tfjob.namespace.kubectl("create", "job", "train", f"--image={image}", "--", "true")
        tfjob.await_condition("Complete")
        reused.set()
        assert "was deleted while the task waited" in wait.result()["msg"]


def test_a_killed_playbook_leaves_the_job_and_the_next_attaches(tfjob, tmp_path):
    task = {"kubetrain.core.tfjob": tfjob.options(namespace=tfjob.namespace.name, wait=True)}
    playbook = start_playbook(write_playbook(tmp_path, [task]))
    assert any("| started" in line for line in playbook.stdout)
    playbook.terminate()
    playbook.communicate()

    job = tfjob.running()
    tfjob.end(job, "worker")
    attached = tfjob.ok(wait=True)
    assert (attached["changed"], attached["job"]["uid"], len(attached["job"]["pods"])) == (False, job["uid"], 1)


@pytest.mark.slow
def test_a_pod_that_logs_a_gigabyte_gives_a_bounded_result(tfjob):
    # A kubelet serves only what follows its last rotation of the log. The pause lets that pass before the last lines.
    flood = "say() { yes $(printf %016000d 0) | head -n $1; }; say 67200; sleep 25; say 50; echo the end; exit 1"
    result = tfjob.fails(command=flood, wait=True)

    assert result["msg"].splitlines()[-2] == "the end"
    (log,) = result["job"]["logs"].values()
    # Its last 50 lines alone are 800,000 bytes.
    assert len(log) == 64 * 1024
    assert len(json.dumps(result)) < 150_000
    assert "0" * 1000 not in tfjob.tasks.progress


@pytest.mark.disruptive
def test_a_wait_and_the_supervisor_outlive_an_api_server_restart(tfjob):
    roles = {"chief": {}, "ps": {}}
    job = tfjob.running(**roles)
    with ThreadPoolExecutor() as pool:
        wait = pool.submit(tfjob.ok, wait=True, **roles)
        time.sleep(3)
        restart_api_server()
        tfjob.end(job, "chief")
        assert wait.result()["job"]["uid"] == job["uid"]
    assert wait.result()["job"]["phase"] == "Succeeded"
