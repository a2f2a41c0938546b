"""A load deletes or overwrites only what its own source put there, unless it is told to."""

import pytest
from support.archives import sha256, tar_of
from support.tasks import COLLECTION


@pytest.fixture
def packed(tmp_path):
    def pack(name, files, **options):
        (tmp_path / name).write_bytes(tar_of(files))
        return {"name": "data", "size": "1Gi", "sources": [{"src": str(tmp_path / name), "extract": True, **options}]}

    return pack


@pytest.mark.parametrize(("dest", "top"), [(".", "coco/"), ("coco", "")], ids=["root", "named"])
def test_two_tasks_unpack_side_by_side_and_each_replaces_only_its_own_files(tasks, packed, viewer, dest, top):
    train = packed("train.tar", {f"{top}train/1": b"1"}, dest=dest)
    tasks.ok("pvc_data", **train)
    tasks.ok("pvc_data", **packed("val.tar", {f"{top}val/1": b"1"}, dest=dest))
    pod = viewer()
    assert set(pod.files()) == {"coco/train/1", "coco/val/1"}
    assert not tasks.ok("pvc_data", **train)["changed"]

    tasks.ok("pvc_data", **packed("train.tar", {f"{top}train/2": b"2"}, dest=dest))

    assert set(pod.files()) == {"coco/train/2", "coco/val/1"}


def test_a_reload_spares_what_a_job_saved_over_a_loaded_file_unless_forced(tasks, packed, viewer):
    tasks.ok("pvc_data", **packed("model.tar", {"weights": b"v1"}, dest="model"))
    pod = viewer()
    pod.sh("rm model/weights; printf tuned >model/weights")
    newer = packed("model.tar", {"weights": b"v2"}, dest="model")

    refusal = tasks.fails("pvc_data", **newer)["msg"]

    assert "'model/weights' has changed on the claim" in refusal and "force: true" in refusal
    assert pod.files() == {"model/weights": sha256(b"tuned")}
    tasks.ok("pvc_data", force=True, **newer)
    assert pod.files() == {"model/weights": sha256(b"v2")}


def test_an_account_that_cannot_list_jobs_adds_data_but_replaces_and_deletes_only_by_force(
    tasks, namespace, packed, tmp_path
):
    namespace.kubectl("apply", "-f", COLLECTION / "docs/awx/data-role.yml")
    rules = [rule for rule in namespace.get("role", "awx-training-data")["rules"] if rule["apiGroups"] == [""]]
    namespace.patch("role", "awx-training-data", {"rules": rules})
    blind = namespace.account("blind", tmp_path, role="awx-training-data")
    first = tasks.ok("pvc_data", **packed("a.tar", {"a": b"1"}), **blind)
    newer, removal = packed("a.tar", {"a": b"2"}), {"name": "data", "state": "absent", "delete_data": True}

    for args in (newer, removal):
        for check in (False, True):
            assert "may not list jobs" in tasks.fails("pvc_data", check=check, **args, **blind)["msg"]

    assert tasks.ok("pvc_data", name="data", **blind)["digest"] == first["digest"]
    assert tasks.ok("pvc_data", force=True, **newer, **blind)["changed"]
    assert tasks.ok("pvc_data", force=True, check=True, **removal, **blind)["changed"]
