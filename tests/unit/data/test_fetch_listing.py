import os

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader import tree
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.problem import Problem
from support.archives import write_files


@pytest.fixture
def fetch(claim, tmp_path):
    """Brings `path` to a folder through the real loader, after making these links on the claim."""

    def run(path, files, links):
        write_files(claim.root, files)
        for name, target in links.items():
            (claim.root / name).parent.mkdir(parents=True, exist_ok=True)
            os.symlink(target, claim.root / name)
        with claim.session() as session:
            listed = session.ask("scan", path=path)
            manifest, writer = tree.parse_manifest(listed["manifest"]), tree.TreeWriter(str(tmp_path / "out"))
            paths = [name for name, entry in manifest.items() if entry.is_file]
            with session.download(paths, tree.total_size(manifest)) as data:
                assert all(writer.add_described(name, entry, data.take) for name, entry in manifest.items())
        return tmp_path / "out", listed.get("warnings", [])

    return run


@pytest.mark.parametrize(
    "target",
    ["/root/.cache/wandb/logs/model", "/etc/passwd", "../../../elsewhere", "/tmp/odd", "..", "/data", "../gone"],
)
def test_a_link_that_leads_nowhere_useful_is_left_out_with_a_warning(fetch, target):
    out, warnings = fetch("run", {"run/model": b"m"}, {"run/odd": target})

    assert (os.listdir(out), (out / "model").read_bytes()) == (["model"], b"m")
    assert len(warnings) == 1 and "'run/odd' was left out" in warnings[0]


def test_a_pipe_is_left_out_and_many_warnings_are_counted(fetch, claim):
    os.mkfifo(claim.root / "a-pipe")

    out, warnings = fetch("", {"model": b"m"}, {f"link-{number}": "/gone" for number in range(30)})

    assert os.listdir(out) == ["model"]
    assert "'a-pipe' was left out" in warnings[0] and len(warnings) == 11 and warnings[-1].startswith("21 more")


@pytest.mark.parametrize("mounted", ["/data/runs/7", "/mnt/team/pets/runs/7", "/output/7", "/data/./runs//7"])
def test_a_trainers_absolute_links_to_its_own_checkpoints_arrive_working(fetch, mounted):
    links = {"runs/7/last": f"{mounted}/steps/30", "runs/7/steps/best.pt": f"{mounted}/last/weights"}

    out, warnings = fetch("runs/7", {"runs/7/steps/30/weights": b"w"}, links)

    assert (os.readlink(out / "last"), os.readlink(out / "steps/best.pt")) == ("steps/30", "30/weights")
    assert ((out / "steps/best.pt").read_bytes(), warnings) == (b"w", [])


def test_a_link_to_elsewhere_on_the_claim_brings_the_data_and_a_guess_is_admitted(fetch):
    files = {"steps/30/weights": b"w", "vocabulary": b"v"}

    out, warnings = fetch("latest", files, {"latest": "/output/steps/30", "steps/30/words": "/output/vocabulary"})

    assert {path.name: path.read_bytes() for path in out.iterdir()} == {"weights": b"w", "words": b"v"}
    assert "'/output/vocabulary', which was taken to be 'vocabulary'" in warnings[1]


def test_links_inside_a_linked_folder_are_read_from_where_they_really_are(fetch):
    links = {"hub/snapshots/abc/config": "../../blobs/1", "run/a/base": "../../hub/snapshots/abc"}

    out, warnings = fetch("run", {"hub/blobs/1": b"c"}, links)

    assert ((out / "a/base/config").read_bytes(), warnings) == (b"c", [])


@pytest.mark.parametrize("links", [{"a": "/etc"}, {"a": "b", "b": "a"}, {"a": "../scratch"}])
def test_a_path_that_is_itself_a_link_out_of_the_claim_is_refused(fetch, links):
    with pytest.raises(Problem, match="outside the claim"):
        fetch("a", {}, links)
