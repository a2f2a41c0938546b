import os

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._data import session
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.wire import DataReader
from support.archives import read_files, write_files
from support.fault_proxy import CUT_BEFORE


@pytest.mark.ansible
def test_a_folder_comes_back_once_for_each_version(tasks, namespace, trainer, proxy, tmp_path):
    namespace.claim("data")
    job = trainer()
    job.sh("mkdir -p model/empty model/old; printf w1 >model/weights; printf s >model/old/shard; printf n >model/notes")
    job.sh("printf v >vocabulary; ln -s ../vocabulary model/vocabulary; ln -s weights model/best; ln -s model latest")
    dest = tmp_path / "results/model"
    args = {"name": "data", "path": "latest", "dest": str(dest), **proxy.connection}
    expected = {"weights": b"w1", "old/shard": b"s", "notes": b"n", "vocabulary": b"v", "best": "weights"}

    assert tasks.ok("pvc_fetch", version_key="1", check=True, **args)["changed"]
    assert not dest.parent.exists() and not proxy.writes
    first = tasks.ok("pvc_fetch", version_key="1", **args)
    assert (first["changed"], first["files"], read_files(dest)) == (True, 5, expected)
    assert (dest / "empty").is_dir() and sorted(os.listdir(dest.parent)) == [".model.kubetrain-fetch", "model"]

    proxy.requests.clear()
    for check in (True, False):
        assert tasks.ok("pvc_fetch", version_key="1", check=check, **args) == {**first, "changed": False}
    assert not tasks.ok("pvc_fetch", check=True, **args)["changed"]
    assert tasks.ok("pvc_fetch", version_key="2", check=True, **args)["changed"]
    assert not proxy.writes
    assert not tasks.ok("pvc_fetch", **args)["changed"]

    job.sh("printf w2 >model/weights; rm -r model/old model/notes")
    write_files(dest, {"mine": b"m", "notes": b"edited"})
    assert tasks.ok("pvc_fetch", version_key="2", **args)["digest"] != first["digest"]
    expected = {"weights": b"w2", "vocabulary": b"v", "best": "weights", "mine": b"m", "notes": b"edited"}
    assert read_files(dest) == expected

    write_files(dest, {"weights": b"xx"})
    assert tasks.ok("pvc_fetch", version_key="2", **args)["changed"]
    assert read_files(dest) == expected
    assert namespace.names("pods") == [job.name]

    namespace.kubectl("delete", "pod", job.name)
    namespace.kubectl("delete", "pvc", "data")
    tasks.ok("pvc_data", name="data", size="1Gi", sources=[{"content": "n", "dest": "latest/new"}])
    tasks.ok("pvc_fetch", **args)
    assert read_files(dest) == {"mine": b"m", "notes": b"edited", "new": b"n"}
    (rescued,) = dest.parent.glob("model.earlier-claim-*")
    assert read_files(rescued) == {"weights": b"w2", "vocabulary": b"v", "best": b"w2"}


def test_one_file_comes_back_and_what_cannot_is_explained(tasks, namespace, trainer, tmp_path):
    args = {"name": "data", "dest": f"{tmp_path}/out/"}
    assert "no such claim" in tasks.fails("pvc_fetch", path="x", **args)["msg"]
    assert "leads outside" in tasks.fails("pvc_fetch", path="../x", **args)["msg"]
    namespace.claim("data")
    trainer().sh("mkdir run; printf m >run/model.h5; chmod 600 run/model.h5")

    assert "'run' holds 'model.h5'" in tasks.fails("pvc_fetch", path="run/modle.h5", **args)["msg"]
    chosen = {"securityContext": {"runAsUser": 99}}
    assert "runAsUser to 1234" in tasks.fails("pvc_fetch", path="run/model.h5", helper_pod=chosen, **args)["msg"]
    namespace.kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    result = tasks.ok("pvc_fetch", path="run/model.h5", **args)

    assert result["dest"] == f"{tmp_path}/out/model.h5"
    assert read_files(tmp_path / "out") == {"model.h5": b"m"}


@pytest.mark.in_process
def test_a_cut_fetch_leaves_the_earlier_copy_and_the_next_completes(tasks, namespace, proxy, tmp_path, monkeypatch):
    data = os.urandom(40 << 20)
    tasks.ok("pvc_data", name="data", size="1Gi", sources=[{"src": write_files(tmp_path / "in", {"model": data})}])
    args = {"name": "data", "path": ".", "dest": write_files(tmp_path / "out", {"model": b"earlier"})}
    take = DataReader.take

    def cut_once_data_flows(self, size):
        for piece in take(self, size):
            proxy.fault = lambda request: CUT_BEFORE if "/exec" in request.path else None
            proxy.cut_open_connections()
            yield piece

    with monkeypatch.context() as patch:
        patch.setattr(session, "RECONNECT_DELAYS", (0,))
        patch.setattr(DataReader, "take", cut_once_data_flows)
        assert (
            "connection through the API server was lost" in tasks.fails("pvc_fetch", **args, **proxy.connection)["msg"]
        )
    assert read_files(tmp_path / "out") == {"model": b"earlier"}

    tasks.ok("pvc_fetch", **args)
    assert read_files(tmp_path / "out") == {"model": data}
    assert not namespace.names("pods")
