"""Who nudges a Job that lacks its pod. A quota keeps the pod away: only outages stall a Job for real, and by chance."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe import wait
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common import nudging
from support.cluster import eventually
from support.interruptions import delete
from support.jobs import HOLD

pytestmark = pytest.mark.in_process

ROLES = {"chief": {}, "ps": {}}


@pytest.fixture(autouse=True)
def impatience(monkeypatch):
    monkeypatch.setattr(nudging, "EXPECTATION_SECONDS", 0)
    monkeypatch.setattr(nudging, "NUDGE_SECONDS", 1)
    monkeypatch.setattr(wait, "NUDGE_SECONDS", 1)


def allow_no_pod(namespace):
    namespace.kubectl("create", "quota", "none", "--hard=pods=0")
    eventually(lambda: namespace.get("quota", "none").get("status", {}).get("used"), "the quota to count")


def last_nudge(namespace):
    (anchor,) = namespace.list("jobs", "!kubetrain.io/owner-uid")
    return anchor["metadata"]["annotations"].get("kubetrain.io/nudged")


@pytest.mark.parametrize("module", ["tfjob", "cron_tfjob", "sweep"])
def test_the_next_run_nudges_it_but_not_in_check_mode(tasks, namespace, image, module):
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

    tasks.ok(module, name="train", check=True, **options)
    tasks.ok("job_info")
    assert last_nudge(namespace) is None

    assert not tasks.ok(module, name="train", **options)["changed"]
    assert last_nudge(namespace)


def test_a_wait_of_job_info_only_reads(tfjob, namespace, proxy):
    tfjob.running(**ROLES)
    allow_no_pod(namespace)
    delete(namespace, tfjob.pods("supervisor")[0]["metadata"]["name"])
    eventually(lambda: not tfjob.anchor["status"].get("active"), "the loss to be counted")

    assert "wait_timeout" in tfjob.tasks.fails("job_info", wait=True, wait_timeout=3, **proxy.connection)["msg"]
    assert proxy.requests and not proxy.writes


def test_a_wait_nudges_it_again_and_again(tfjob, namespace, proxy):
    job = tfjob.running(**ROLES)
    allow_no_pod(namespace)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(tfjob.ok, wait=True, wait_timeout=300, **ROLES, **proxy.connection)
        eventually(lambda: any("follow=true" in request.path for request in proxy.requests), "the wait")
        delete(namespace, tfjob.pods("supervisor")[0]["metadata"]["name"])
        eventually(lambda: len(proxy.writes) > 1 and last_nudge(namespace), "two nudges")
        namespace.kubectl("delete", "quota", "none")
        tfjob.end(job, "chief")

    assert waiting.result()["job"]["phase"] == "Succeeded"
    assert len(waiting.result()["job"]["attempts"]) == 1
