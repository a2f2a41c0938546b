import itertools
import os
import signal
import subprocess
import time

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs import loader_boot
from support.archives import sha256, tar_of, write_files
from support.cluster import eventually
from support.fault_proxy import CUT_AFTER, CUT_BEFORE
from support.tasks import start_playbook, write_playbook

EARLIER = {"content": "earlier", "dest": "set/data"}
INTACT = {"set/data": sha256(b"earlier"), "set/checkpoint": sha256(b"mine")}
DATA = os.urandom(2 << 20)
LOADER, LOADERS = "data-load-pod", "kubetrain.io/loader"
#: Create the claim, create the pod, mark the claim, note the receipt, delete the pod.
FIRST_LOAD_WRITES = 5
#: Create the pod, drop the old receipt, note the new one, delete the pod.
SWAP_WRITES = 4


@pytest.fixture
def used_claim(tasks, viewer):
    """A pod that looks at a small claim with data and a checkpoint on it."""
    tasks.ok("pvc_data", name="data", size="8Mi", storage_class="limited", sources=[EARLIER])
    pod = viewer()
    pod.sh("printf mine >set/checkpoint")
    return pod


def assert_completes(tasks, namespace, pod, source, data=DATA):
    tasks.ok("pvc_data", name="data", sources=[source])
    assert pod.files() == {**INTACT, "set/data": sha256(data)}
    assert not namespace.names("pods", LOADERS)


def test_each_failed_download_names_its_cause_and_loses_nothing(tasks, namespace, web, used_claim, proxy):
    url = web.publish("data", DATA)
    bomb = tar_of({f"part-{number}": bytes(4 << 20) for number in range(5)}, "gz")
    for source, cause in [
        ({"url": url, "checksum": sha256(b"")}, f"checksum mismatch: expected {sha256(b'')}, got {sha256(DATA)}"),
        ({"url": f"{url}-missing"}, "HTTP 404 Not Found"),
        ({"url": web.publish("bomb", bomb), "extract": True, "dest": "more"}, "unpacking it needs 20.0 MiB"),
        ({"url": web.publish("endless", bytes(9 << 20), no_length=True)}, "the volume is full"),
        ({"url": web.publish("cut", DATA, cut_at=1 << 20)}, "connection was cut after 1.0 MiB of 2.0 MiB"),
    ]:
        assert cause in tasks.fails("pvc_data", name="data", sources=[{"dest": "set/data", **source}])["msg"]
        assert used_claim.files() == INTACT
        used_claim.sh("head -c 6M /dev/zero >room && rm room")
    assert "downloading" in tasks.output

    assert not tasks.ok("pvc_data", name="data", sources=[EARLIER], **proxy.connection)["changed"]
    assert not proxy.writes
    web.behave("cut")
    assert_completes(tasks, namespace, used_claim, {"url": f"{web.endpoint}/cut", "dest": "set/data"})
    assert web.log[-1]["range"] == f"bytes={1 << 20}-"


def test_an_upload_that_does_not_fit_completes_once_the_claim_has_grown(tasks, namespace, used_claim, tmp_path):
    source = {"src": write_files(tmp_path, {"big": DATA * 6}) + "/big", "dest": "set/data"}
    assert "needs 12.0 MiB" in tasks.fails("pvc_data", name="data", sources=[source])["msg"]
    assert used_claim.files() == INTACT
    tasks.ok("pvc_data", name="data", size="32Mi")
    eventually(lambda: namespace.get("pvc", "data")["status"]["capacity"]["storage"] == "32Mi", "the volume to grow")
    assert_completes(tasks, namespace, used_claim, source, DATA * 6)


@pytest.mark.parametrize(
    ("kill", "cause"),
    [
        (["delete", "pod", LOADER, "--wait=false"], "was deleted or evicted"),
        (["exec", LOADER, "--", "sh", "-c", "kill -9 $(pgrep -f '/claim /secrets$')"], "exit code 137"),
    ],
    ids=["pod deleted", "process killed"],
)
def test_a_loader_killed_mid_transfer(tasks, namespace, web, used_claim, background, kill, cause):
    source = {"url": web.publish("data", DATA, stall_at=1 << 20), "dest": "set/data"}
    loading = background(tasks.fails, "pvc_data", name="data", sources=[source])
    web.await_stall()

    namespace.kubectl(*kill)

    assert cause in loading.result()["msg"]
    assert used_claim.files() == INTACT
    web.behave("data")
    assert_completes(tasks, namespace, used_claim, source)


def test_a_playbook_killed_mid_transfer(tasks, namespace, web, used_claim, tmp_path):
    source = {"url": web.publish("data", DATA, stall_at=1 << 20), "dest": "set/data"}
    task = {"kubetrain.core.pvc_data": {"name": "data", "namespace": namespace.name, "sources": [source]}}
    with start_playbook(write_playbook(tmp_path, [task])) as playbook:
        assert any("1.0 MiB of 2.0 MiB" in line for line in playbook.stdout)
        # Ansible's workers leave its process group, and would finish the load by themselves.
        workers = subprocess.check_output(["pgrep", "-P", str(playbook.pid)]).split()
        for process in (playbook.pid, *map(int, workers)):
            os.kill(process, signal.SIGKILL)

    assert used_claim.files() == INTACT
    assert_completes(tasks, namespace, used_claim, {**source, "url": web.publish("data", DATA)})
    assert web.log[-1]["range"] == f"bytes={1 << 20}-"


def test_a_cut_connection_to_the_cluster_is_made_again(tasks, namespace, web, used_claim, proxy, background):
    source = {"url": web.publish("data", DATA, stall_at=1 << 20), "dest": "set/data"}
    loading = background(tasks.ok, "pvc_data", name="data", sources=[source], **proxy.connection)
    web.await_stall()

    proxy.cut_open_connections()
    eventually(lambda: any(entry["range"] for entry in web.log), "the download to continue")
    web.behave("data")

    assert loading.result()["changed"] and "reconnecting" in tasks.output
    assert_completes(tasks, namespace, used_claim, source)


def test_playbooks_that_load_one_claim_at_once_take_turns(tasks, namespace, viewer, background, tmp_path):
    versions = {name: {f"{name}/{number}": DATA[:number] for number in range(200)} for name in "ab"}
    rivals = [{"src": write_files(tmp_path / name, files), "dest": "set"} for name, files in versions.items()]
    apart = {"sources": [{"content": "c", "dest": "c"}], "helper_pod": {"metadata": {"labels": {"other": "spec"}}}}
    rivals = [{**source, "replace": True} for source in rivals]
    loads = [{"sources": [source]} for source in (*rivals, *rivals)] + [apart]

    for loading in [background(tasks.ok, "pvc_data", name="data", size="1Gi", **load) for load in loads]:
        loading.result()

    assert not namespace.names("pods")
    found = viewer().files()
    assert found.pop("c") == sha256(b"c")
    is_there = [found == {f"set/{name}": sha256(data) for name, data in files.items()} for files in versions.values()]
    is_noted = [not tasks.ok("pvc_data", name="data", sources=[source], check=True)["changed"] for source in rivals]
    assert is_there == is_noted and sum(is_there) == 1


@pytest.mark.slow
@pytest.mark.parametrize("cut", [CUT_BEFORE, CUT_AFTER])
@pytest.mark.in_process
def test_a_first_load_that_dies_at_any_write_is_completed_by_the_next(tasks, namespace, proxy, cut, tmp_path):
    for write in range(FIRST_LOAD_WRITES):
        args = {"name": f"data-{write}", "size": "1Gi", "sources": [EARLIER], **proxy.connection}
        hit = proxy.fail_write(write, cut, stay_down=True)
        tasks.fails("pvc_data", **args)
        assert hit
        proxy.heal()

        assert tasks.ok("pvc_data", **args)["sources"][0]["bytes"] == len("earlier")

        eventually(lambda: not namespace.names("pods"), "the loader to be gone", timeout=60)
        proxy.requests.clear()
        assert not tasks.ok("pvc_data", **args)["changed"] and not proxy.writes
    assert hit[0].method == "DELETE"
    assert len(namespace.names("pvc")) == FIRST_LOAD_WRITES


@pytest.mark.parametrize("cut", [pytest.param(CUT_BEFORE, marks=pytest.mark.slow), CUT_AFTER])
@pytest.mark.in_process
def test_a_swap_that_dies_at_any_write_never_leaves_a_receipt_that_lies(tasks, namespace, used_claim, proxy, cut):
    for write in range(SWAP_WRITES):
        hit = proxy.fail_write(write, cut, stay_down=True)
        tasks.fails("pvc_data", name="data", sources=[{**EARLIER, "content": "new"}], **proxy.connection)
        assert hit
        assert used_claim.files() in (INTACT, {**INTACT, "set/data": sha256(b"new")})
        # Going back is the harder case: the old annotation would say that there is nothing to do.
        assert_completes(tasks, namespace, used_claim, EARLIER, b"earlier")
    assert hit[0].method == "DELETE"


@pytest.mark.parametrize("fault", [CUT_BEFORE, CUT_AFTER, 429, 500, 401])
@pytest.mark.in_process
def test_a_load_rides_out_a_fault_on_every_request(tasks, namespace, viewer, proxy, fault):
    attempts = {}

    def every_first_try(request):
        attempt = attempts.setdefault((request.method, request.path), itertools.count())
        return None if next(attempt) % 2 else fault

    proxy.fault = every_first_try
    assert tasks.ok("pvc_data", name="data", size="1Gi", sources=[EARLIER], **proxy.connection)["changed"]

    assert not namespace.names("pods")
    assert viewer().files() == {"set/data": sha256(b"earlier")}


def test_a_load_rides_out_expired_watches_and_lists(tasks, namespace, proxy):
    expired = set()

    def once_each(request):
        kind = "watch" if request.is_watch else "list" if "limit=" in request.path else None
        if kind and kind not in expired:
            expired.add(kind)
            return 410
        return None

    proxy.fault = once_each
    assert tasks.ok("pvc_data", name="data", size="1Gi", sources=[EARLIER], **proxy.connection)["changed"]
    assert expired == {"watch", "list"} and not namespace.names("pods")


@pytest.mark.slow
@pytest.mark.early
def test_a_loader_outlasts_its_idle_limit_only_while_it_is_in_use(tasks, namespace, web, proxy, background):
    proxy.fail_write(1, CUT_AFTER, stay_down=True)
    tasks.fails("pvc_data", name="left", size="1Gi", sources=[EARLIER], **proxy.connection)
    source = {"url": web.publish("data", DATA, stall_at=1 << 20)}
    loading = background(tasks.ok, "pvc_data", name="data", size="1Gi", sources=[source])
    web.await_stall()

    time.sleep(loader_boot.IDLE_SECONDS + 10)
    web.behave("data")

    assert loading.result()["changed"] and "reconnecting" not in tasks.output
    assert [pod["status"]["phase"] for pod in namespace.list("pods", LOADERS)] == ["Succeeded"]
    tasks.ok("pvc_data", name="left", sources=[EARLIER])
    assert not namespace.names("pods", LOADERS)
