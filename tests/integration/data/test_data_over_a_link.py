"""Large transfers, which take several connections."""

import errno
import filecmp
import os

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._data.lanes import FEWEST_BYTES, LANES
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.tree import TreeWriter
from support.cluster import eventually
from support.link import cluster_behind_link


@pytest.fixture
def big(tmp_path):
    (tmp_path / "big").write_bytes(os.urandom(2 * FEWEST_BYTES))
    return tmp_path / "big"


@pytest.mark.in_process
def test_a_large_file_shares_out_over_connections_and_survives_the_loss_of_one(tasks, big, tmp_path, background):
    def lanes():
        return [flow for flow in link.flows if flow.carried > 2 << 20]

    with cluster_behind_link(tmp_path, 0.03) as link:
        claim = {"name": "data", "kubeconfig": str(link.kubeconfig)}
        for module, options in (
            ("pvc_data", {"size": "1Gi", "sources": [{"src": str(big)}]}),
            ("pvc_fetch", {"path": "big", "dest": str(tmp_path / "back")}),
        ):
            link.flows.clear()
            link.cap = 1_000_000
            moving = background(tasks.ok, module, **claim, **options)
            eventually(lambda: len(lanes()) == LANES, "data on every lane")

            lanes()[1].cut()
            link.cap = None

            assert moving.result()["changed"] and "reconnecting" in tasks.output

    assert filecmp.cmp(big, tmp_path / "back", shallow=False)


@pytest.mark.slow
@pytest.mark.in_process
def test_a_loader_that_is_deleted_during_a_large_upload_is_named_as_the_cause(
    tasks, namespace, big, tmp_path, background
):
    with cluster_behind_link(tmp_path, 0.03, 500_000) as link:
        options = {"name": "data", "size": "1Gi", "sources": [{"src": str(big)}]}
        loading = background(tasks.fails, "pvc_data", kubeconfig=str(link.kubeconfig), **options)
        eventually(lambda: sum(flow.carried > 1 << 20 for flow in link.flows) == LANES, "data on every lane")

        namespace.kubectl("delete", "pod", "data-load-pod", "--wait=false")

        assert "was deleted or evicted" in loading.result()["msg"]
    assert tasks.ok("pvc_data", **options)["sources"][0]["bytes"] == big.stat().st_size


@pytest.mark.slow
@pytest.mark.in_process
def test_a_disk_that_fills_during_a_large_fetch_is_named_and_frees_the_claim(
    tasks, namespace, big, tmp_path, monkeypatch
):
    def fill_up(_writer, _path, entry, take):
        next(take(entry.size))
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    tasks.ok("pvc_data", name="data", size="1Gi", sources=[{"src": str(big)}])
    monkeypatch.setattr(TreeWriter, "add_described", fill_up)

    assert "No space left" in tasks.fails("pvc_fetch", name="data", path="big", dest=str(tmp_path / "back"))["msg"]
    eventually(lambda: not namespace.names("pods"), "the loader to go")
