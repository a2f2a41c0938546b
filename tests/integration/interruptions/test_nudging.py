"""Who nudges a Job that lacks its pod. A quota keeps the pod away: only outages stall a Job for real, and by chance."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile import nudging as task_nudging
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common import nudging
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.times import now
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.verdict import Outcome, verdict_patch
from support.cluster import eventually
from support.interruptions import delete
from support.jobs import HOLD

pytestmark = pytest.mark.in_process

ROLES = {"chief": {}, "ps": {}}


@pytest.fixture
def let_time_pass(monkeypatch):
    """From this call on, every Job is old enough for a nudge, and a minute takes a second."""

    def hurry():
        monkeypatch.setattr(nudging, "EXPECTATION_SECONDS", 0)
        monkeypatch.setattr(nudging, "NUDGE_SECONDS", 1)
        monkeypatch.setattr(task_nudging, "NUDGE_SECONDS", 1)

    return hurry


def allow_no_pod(namespace):
    namespace.kubectl("create", "quota", "none", "--hard=pods=0")
    eventually(lambda: namespace.get("quota", "none").get("status", {}).get("used"), "the quota to count")


def last_nudge(namespace):
    (anchor,) = namespace.list("jobs", "!kubetrain.io/owner-uid")
    return anchor["metadata"]["annotations"].get("kubetrain.io/nudged")


@pytest.mark.parametrize("module", ["tfjob", "cron_tfjob", "sweep"])
def test_the_next_run_nudges_it_but_not_in_check_mode(tasks, namespace, image, let_time_pass, module):
    job = {"image": image, "command": HOLD}
    options = {
        "tfjob": job,
        "cron_tfjob": {**job, "schedule": "@yearly"},
        "sweep": {"kind": "tfjob", "job": job, "grid": {"X": [1]}, "wait": False},
    }[module]
    allow_no_pod(namespace)
    tasks.ok(module, name="train", **options)
    if module == "cron_tfjob":
        namespace.kubectl("create", "job", "tick", "--from=cronjob/train")
    tasks.ok(module, name="train", **options)
    let_time_pass()

    tasks.ok(module, name="train", check=True, **options)
    tasks.ok("job_info")
    assert last_nudge(namespace) is None

    assert not tasks.ok(module, name="train", **options)["changed"]
    assert last_nudge(namespace)


def test_a_wait_for_a_schedule_nudges_a_run_that_has_its_verdict(tasks, namespace, image, let_time_pass):
    options = {"name": "train", "image": image, "command": HOLD, "schedule": "0 2 29 2 *"}
    allow_no_pod(namespace)
    tasks.ok("cron_tfjob", **options)
    namespace.kubectl("create", "job", "tick", "--from=cronjob/train")
    verdict = verdict_patch(
        namespace.get("job", "tick")["metadata"]["uid"], Outcome("Succeeded", "", ""), now(), [], []
    )
    namespace.kubectl("patch", "job", "tick", "--type=merge", "--patch", json.dumps(verdict))
    let_time_pass()

    assert "started no run" in tasks.fails("cron_tfjob", wait=True, wait_timeout=2, **options)["msg"]
    assert last_nudge(namespace)


def test_a_role_that_runs_on_in_a_suspended_job_is_nudged(tfjob, namespace, let_time_pass):
    tfjob.running(**ROLES)
    (pod,) = tfjob.pods("ps")
    tfjob.ok(state="suspended", wait=True, **ROLES)
    # Its controller cannot be made to lag, so a Job that another would manage stands in for the role's.
    labels = {key: value for key, value in pod["metadata"]["labels"].items() if key.startswith("kubetrain.io/")}
    container = {"name": "tensorflow", "image": tfjob.image, "command": ["sleep", "600"]}
    spec = {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 0}
    role = {"managedBy": "example.com/nobody", "suspend": True, "template": {"spec": spec}}
    owned = {"kubetrain.io/owner-uid": labels["kubetrain.io/owner-uid"]}
    namespace.create(
        {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "late", "labels": owned}, "spec": role}
    )
    namespace.kubectl("patch", "job", "late", "--subresource=status", "--type=merge", '--patch={"status":{"active":1}}')
    namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "late", "labels": labels}, "spec": spec})
    let_time_pass()

    tfjob.ok(state="suspended", **ROLES)

    assert "kubetrain.io/nudged" in namespace.get("job", "late")["metadata"]["annotations"]


def test_a_refused_nudge_fails_no_task(tfjob, namespace, proxy, let_time_pass):
    allow_no_pod(namespace)
    tfjob.ok()
    let_time_pass()
    proxy.fail_write(0, 500)

    assert not tfjob.ok(**proxy.connection)["changed"]
    assert (len(proxy.writes), last_nudge(namespace)) == (1, None)


def test_a_wait_of_job_info_only_reads(tfjob, namespace, proxy, let_time_pass):
    tfjob.running(**ROLES)
    allow_no_pod(namespace)
    delete(namespace, tfjob.pods("supervisor")[0]["metadata"]["name"])
    eventually(lambda: not tfjob.anchor["status"].get("active"), "the loss to be counted")
    let_time_pass()

    assert "wait_timeout" in tfjob.tasks.fails("job_info", wait=True, wait_timeout=3, **proxy.connection)["msg"]
    assert proxy.requests and not proxy.writes


def test_a_wait_nudges_it_again_and_again(tfjob, namespace, proxy, let_time_pass):
    job = tfjob.running(**ROLES)
    allow_no_pod(namespace)
    let_time_pass()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(tfjob.ok, wait=True, wait_timeout=300, **ROLES, **proxy.connection)
        eventually(lambda: any("follow=true" in request.path for request in proxy.requests), "the wait")
        delete(namespace, tfjob.pods("supervisor")[0]["metadata"]["name"])
        eventually(lambda: len(proxy.writes) > 1 and last_nudge(namespace), "two nudges")
        namespace.kubectl("delete", "quota", "none")
        tfjob.end(job, "chief")

    assert waiting.result()["job"]["phase"] == "Succeeded"
    assert len(waiting.result()["job"]["attempts"]) == 1
