"""What a claim's annotations, and check mode, tell the jobs that mount it."""

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._data import load
from ansible_collections.kubetrain.core.plugins.module_utils._pods.claim_contents import (
    CHANGING,
    RECEIPT,
    noted_records,
)
from ansible_collections.kubetrain.core.plugins.plugin_utils._in_process import run_in_process
from support.archives import tar_of
from support.tasks import operation_of
from support.web_pod import SharedWeb


@pytest.mark.in_process
def test_a_claim_is_marked_before_its_readers_are_listed_and_until_its_files_have_moved(
    tasks, namespace, monkeypatch, tmp_path
):
    def notes():
        return {RECEIPT, CHANGING} & set(namespace.get("pvc", "data")["metadata"].get("annotations", {}))

    def readers_of(*arguments, real=load.readers_of):
        seen.append(notes())
        return real(*arguments)

    seen = []
    monkeypatch.setattr(load, "readers_of", readers_of)
    (tmp_path / "train.tar").write_bytes(tar_of({"coco/train/1": b"1", "coco/train/2": b"2"}))
    tasks.ok("pvc_data", name="data", size="1Gi")
    assert not notes()

    tasks.ok("pvc_data", name="data", sources=[{"src": str(tmp_path / "train.tar"), "extract": True}])

    assert (seen, notes()) == ([{CHANGING}], {RECEIPT})
    assert [record.place for record in noted_records(namespace.get("pvc", "data"))] == ["coco/train"]


def test_a_task_in_check_mode_starts_from_what_earlier_ones_would_have_loaded(tasks):
    def would_change(content):
        args = {"name": "data", "namespace": claim["namespace"], "sources": [{"content": content, "dest": "a"}]}
        return run_in_process(operation_of("pvc_data"), args, True, False, print, forecast)["changed"]

    claim, forecast = (
        tasks.ok("pvc_data", name="data", size="1Gi", sources=[{"content": "1", "dest": "a"}])["claim"],
        {},
    )

    assert not would_change("1") and not forecast
    assert [would_change(content) for content in "221"] == [True, False, True]
    assert list(forecast) == [claim["uid"]]


def test_check_mode_says_that_a_url_has_new_data_and_starts_no_pod(tasks, web, proxy):
    with SharedWeb(web) as shared:
        source = {"url": shared.publish("reviews.csv", b"1"), "refresh": "changed"}
        args = {"name": "data", "size": "1Gi", "sources": [source], "helper_pod": shared.helper_pod}
        first = tasks.ok("pvc_data", **args)
        same = tasks.ok("pvc_data", check=True, **args)
        shared.publish("reviews.csv", b"2")
        new = tasks.ok("pvc_data", check=True, **args, **proxy.connection)

    assert (same["changed"], same["digest"], same.get("warnings", [])) == (False, first["digest"], [])
    assert new["changed"] and new["sources"][0]["changed"] and new["digest"] != first["digest"]
    assert not proxy.writes
    unreachable = tasks.ok("pvc_data", check=True, **args)
    assert not unreachable["changed"] and "cannot reach its server" in unreachable["warnings"][0]
