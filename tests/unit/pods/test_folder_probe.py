import os

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.folder_probe import describe


@pytest.fixture
def claim(tmp_path):
    root = tmp_path / "claim"
    for name in ("a/weights", "a/deep/config", "blobs/1", "../outside/weights"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    (root / "hollow/deep").mkdir(parents=True)
    links = {"latest": "a", "away": "../outside", "loop": "loop", "a/inside": "deep/config"}
    for name, target in (links | {"a/deep/blob": "../../blobs/1", "a/log": "/nowhere"}).items():
        (root / name).symlink_to(target)
    return root


@pytest.mark.parametrize("contents", [True, False])
def test_it_tells_real_missing_and_empty_folders_apart(claim, contents):
    def seen(path):
        found = describe(str(claim), path, contents)
        return found["path"], found.get("exists", True), found["is_empty"]

    assert [seen(path) for path in ("", "latest/deep", "a/weights", "hollow")] == [
        *(("", True, False), ("a/deep", True, False), ("a/weights", True, False), ("hollow", True, True))
    ]
    for path in ("typo", "away", "loop", "a/weights/below"):
        assert seen(path) == (path, False, True)


def test_it_names_only_the_links_that_lead_out(claim):
    assert describe(str(claim), "latest", True)["links"] == [
        {"name": "log", "target": "/nowhere", "path": None},
        {"name": "deep/blob", "target": "../../blobs/1", "path": "blobs/1"},
    ]


@pytest.mark.parametrize("file", ["a/weights", "blobs/1"])
def test_a_file_that_is_written_again_changes_the_fingerprint_also_behind_a_link(claim, file):
    before, again = (describe(str(claim), path, True)["fingerprint"] for path in ("a", "latest"))

    os.utime(claim / file, (1, 1))

    assert before == again != describe(str(claim), "a", True)["fingerprint"]
