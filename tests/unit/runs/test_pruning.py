import os

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.runs.run import RECALLED_ANNOTATION, Run
from ansible_collections.kubetrain.core.plugins.module_utils._pods.volumes import overlap
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.ledger import Ledger
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.problem import Problem
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.removal import remove_folder
from ansible_collections.kubetrain.core.plugins.module_utils._pruning.choice import Policy


def policy(older_than):
    return Policy.from_params({"keep_last": 1, "older_than": older_than, "delete_outputs": False})


@pytest.mark.parametrize(
    ("given", "seconds"), [(None, 0), (0, 0), ("90s", 90), (" 1D 12H", 129600), ("1.5 weeks", 907200)]
)
def test_an_age_as_people_write_it(given, seconds):
    assert policy(given).older_than == seconds


@pytest.mark.parametrize("given", [7, "7", "-1d", "1 month", "6M", "1y", "d", "1d" * 100])
def test_what_is_no_age_is_refused(given):
    with pytest.raises(InputError, match="older_than"):
        policy(given)


@pytest.mark.parametrize(
    ("other", "expected"), [("", True), ("runs", True), ("runs/a/model", True), ("runs/ab", False)]
)
def test_folders_overlap_by_whole_names(other, expected):
    assert overlap("runs/a", other) is overlap(other, "runs/a") is expected


def run_made(second, **annotations):
    result = {"creation_time": f"2026-01-01T00:00:{second}Z", "run_name": f"train-{second}", "phase": "Succeeded"}
    return Run("tfjob", {}, result, None, Ledger(), stored={"metadata": {"annotations": annotations}})


@pytest.mark.parametrize(("second", "is_spared"), [(29, True), (30, True), (31, False)])
def test_a_run_that_was_gone_back_to_is_spared_until_another_is_surely_later(second, is_spared):
    recalled = run_made(10, **{RECALLED_ANNOTATION: "2026-01-01T00:00:30Z"})

    assert recalled.is_wanted_again([recalled, run_made(second)]) is is_spared


@pytest.fixture
def claim(tmp_path):
    for folder in ("keep", "runs/a/deep"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "file").write_text("x")
    return tmp_path


def remove(claim, path):
    remove_folder(str(claim), path, lambda _count: None)


def test_links_in_a_folder_are_removed_and_never_followed(claim):
    (claim / "runs/a/folder").symlink_to(claim / "keep")
    (claim / "runs/a/file").symlink_to("../../keep/file")
    os.link(claim / "keep/file", claim / "runs/a/hard")
    (claim / "runs/b").symlink_to("../keep")

    for path in ("runs/a", "runs/b", "runs/missing", "missing/a"):
        remove(claim, path)

    assert sorted(str(path.relative_to(claim)) for path in claim.rglob("*")) == ["keep", "keep/file", "runs"]


def test_nothing_is_deleted_behind_a_link(claim):
    (claim / "runs").rename(claim / "elsewhere")
    (claim / "runs").symlink_to("elsewhere")

    with pytest.raises(Problem, match="'runs' is a link"):
        remove(claim, "runs/a")

    assert (claim / "elsewhere/a/deep/file").exists()
