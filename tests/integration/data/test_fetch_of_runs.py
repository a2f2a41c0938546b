"""What a folder holds after one fetch has followed another."""

import pytest
from support.archives import read_files, write_files
from support.releases import changes, from_1_1_on

SAVE = "cd $KUBETRAIN_OUTPUT_DIR; mkdir checkpoint-$MODEL empty-$MODEL; echo $MODEL | tee config checkpoint-$MODEL/w"


def files_of(step):
    return {"config": f"{step}\n".encode(), f"checkpoint-{step}/w": f"{step}\n".encode()}


@pytest.fixture
def fetch(tasks, tmp_path):
    return lambda path, **more: tasks.ok("pvc_fetch", name="runs", path=path, dest=str(tmp_path / "model"), **more)


def test_run_b_replaces_run_a_also_on_a_machine_without_the_cache(lab, fetch, tmp_path, monkeypatch):
    a, b = (lab.train(step, "batch_job", command=SAVE)["job"]["output"]["path"] for step in ("900", "300"))
    dest, mine = tmp_path / "model", {"notes": b"mine"}
    write_files(dest, mine)

    assert "also holds notes" in fetch(a, version_key="a")["warnings"][0]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another-machine"))
    fetch(b, version_key="b")

    assert read_files(dest) == {**files_of(300), **mine}
    assert sorted(path.name for path in dest.iterdir()) == ["checkpoint-300", "config", "empty-300", "notes"]
    assert not fetch(b, version_key="b")["changed"]


@pytest.mark.slow
def test_a_file_that_no_fetch_brought_stays_although_the_claim_had_its_like(lab, fetch, tmp_path):
    lab.sh("mkdir a b; echo same >a/mine; echo a >a/edited; mkdir a/new; echo a >a/new/old; echo b >b/new")
    dest = tmp_path / "model"
    write_files(dest, {"mine": b"same\n"})

    first = fetch("a")
    write_files(dest, {"edited": b"by hand"})
    lab.sh("rm a/mine a/edited")
    fetch("a")
    fetch("b")

    assert read_files(dest) == {"mine": b"same\n", "edited": b"by hand", "new": b"b\n"}
    assert "warnings" not in first


@pytest.mark.slow
def test_going_back_to_a_version_that_the_folder_holds_removes_the_later_one(lab, fetch, tmp_path):
    lab.sh("mkdir a b; echo 1 | tee a/first b/first; echo 2 >b/second")
    fetch("a", version_key="a")
    fetch("b", version_key="b")

    assert fetch("a", version_key="a", check=True)["changed"]
    assert fetch("a", version_key="a")["changed"]
    assert read_files(tmp_path / "model") == {"first": b"1\n"}


@pytest.mark.slow
def test_folders_of_one_run_share_a_dest_until_the_next_run_comes(lab, fetch, tmp_path):
    save = 'cd "$KUBETRAIN_OUTPUT_DIR"; mkdir model words; touch model/w-$MODEL words/v-$MODEL'
    a, b = (lab.train(model, "batch_job", command=save)["job"]["output"]["path"] for model in "ab")

    assert [fetch(f"{a}/{part}")["changed"] for part in ("model", "words", "model")] == [True, True, False]
    assert read_files(tmp_path / "model").keys() == {"w-a", "v-a"}
    fetch(f"{b}/model")
    assert read_files(tmp_path / "model").keys() == {"w-b"}


@pytest.mark.slow
@pytest.mark.parametrize("path", ["RUN", "runs", "latest"])
def test_a_run_that_a_prune_has_begun_to_delete_is_not_delivered(lab, tasks, namespace, fetch, tmp_path, path):
    folder = lab.train("900", "batch_job", command=SAVE)["job"]["output"]["path"]
    lab.sh(f"ln -s {folder} latest")
    path = path.replace("RUN", folder)
    fetch(path)
    whole = read_files(tmp_path / "model")
    (record,) = namespace.names("configmaps", "kubetrain.io/record")
    namespace.patch("configmap", record, {"metadata": {"annotations": {"kubetrain.io/pruning": "true"}}})
    lab.sh(f"rm {folder}/config")

    refusal = tasks.fails("pvc_fetch", name="runs", path=path, dest=str(tmp_path / "model"))["msg"]

    assert "job_prune is deleting" in refusal
    assert read_files(tmp_path / "model") == whole


@pytest.mark.slow
@from_1_1_on
def test_a_folder_that_a_release_filled_from_two_paths_is_taken_over_and_replaced_later(lab, fetch, release, tmp_path):
    lab.sh("mkdir a b c; echo 1 >a/first; echo 2 >b/second; echo 3 >c/third")
    play = [("pvc_fetch", {"name": "runs", "path": path, "dest": str(tmp_path / "model")}) for path in "ab"]
    assert changes(tmp_path, play, {"namespace": lab.namespace.name}, release) == 2

    assert [fetch(path)["changed"] for path in "aba"] == [False] * 3
    assert not list(tmp_path.glob(".model*"))
    fetch("c")
    assert read_files(tmp_path / "model") == {"third": b"3\n"}
