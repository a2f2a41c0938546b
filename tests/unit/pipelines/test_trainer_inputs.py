"""The parts of the trainers that read users' files. They need no TensorFlow."""

import importlib.util
import sys
import tarfile
import zipfile

import jinja2
import pytest
from support.tasks import COLLECTION


def load(path):
    name = path.replace("/", "_").removesuffix(".py")
    spec = importlib.util.spec_from_file_location(name, COLLECTION / path)
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


pipeline, oxford = load("playbooks/files/pets/pipeline.py"), load("playbooks/files/pets/oxford.py")
pets_sample, issues = load("demo/pets_sample.py"), load("playbooks/files/issue_summarizer/issues.py")
CONFIG = jinja2.Template((COLLECTION / "playbooks/templates/pets_pipeline.config.j2").read_text()).render(
    pets_mount_path="/100% pets", pets_steps="300"
)
TABLE = 'issue_url,issue_title,body\nu1,Crash,"It says ""no"",\nthen dies"\nu2,Slow start,Très lent\n'


def test_the_pipeline_config_reads_the_same_from_any_editor(tmp_path):
    (tmp_path / "clean").write_text(CONFIG)
    (tmp_path / "typed").write_text(CONFIG.replace("steps = 300", "  Steps: 3e2 # few"), "utf-16", newline="\r\n")

    clean = pipeline.read_pipeline(tmp_path / "clean")

    assert (str(clean.records_dir), clean.steps) == ("/100% pets/records", 300)
    assert pipeline.read_pipeline(tmp_path / "typed") == clean


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("steps = 300", "steps = many", "steps is 'many'"),
        ("steps = 300", "steps = 0.5", "a whole number"),
        ("steps = 300", "stepz = 300", "unknown setting stepz"),
        ("steps = 300", "", "lacks steps"),
        ("share = 0.2", "share = 20", "below 1"),
        ("size = 64", "size = 60", "a multiple of 8"),
        ("[pipeline]", "", "Cannot read"),
    ],
)
def test_a_bad_pipeline_config_names_the_setting(tmp_path, old, new, cause):
    (tmp_path / "config").write_text(CONFIG.replace(old, new))

    with pytest.raises(SystemExit, match=cause):
        pipeline.read_pipeline(tmp_path / "config")


def test_the_sample_is_the_same_each_time_and_its_oddities_are_survived(tmp_path, capsys):
    for folder in ("a", "b"):
        pets_sample.write_sample(tmp_path / folder, count=8, seed=1)
    for name in ("images.tar.gz", "annotations.tar.gz"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
        with tarfile.open(tmp_path / "a" / name) as archive:
            archive.extractall(tmp_path, filter="data")
    box = "<object><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>{0}</xmax><ymax>{0}</ymax></bndbox></object>"
    (tmp_path / "annotations/xmls/cartoon_cat_1.xml").write_text(f"<a>{box.format(9)}{box.format(50)}</a>")
    (tmp_path / "annotations/xmls/cartoon_dog_6.xml").write_text("<cut")
    (tmp_path / "images/cartoon_cat_7.jpg").unlink()

    pets = list(oxford.boxed_pets(tmp_path))

    assert [pet.name[-1] for pet in pets] == ["1", "3", "2", "4", "8"]
    assert pets[0].box == (2, 1, 50, 50)
    assert capsys.readouterr().out.count("Skipping") == 3


@pytest.mark.parametrize(
    "content",
    [
        TABLE.encode(),
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        TABLE.replace(",", "\t").encode("utf-16"),
        TABLE.replace(",", ";").replace("issue_title", " Issue Title").encode(),
        f"Exported issues\n\n{TABLE},,\n\nu3,No body,\n".encode(),
        TABLE.encode("cp1252"),
    ],
)
@pytest.mark.parametrize("zipped", [False, True])
def test_issues_read_the_same_however_they_were_saved(tmp_path, content, zipped):
    path = tmp_path / "input"
    path.write_bytes(content)
    if zipped:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("export/Issues.CSV", content)
            archive.writestr("__MACOSX/._Issues.csv", b"")

    assert sorted(issues.sample_issues(path, 10, "input")) == [
        (["crash"], ["it", "says", "no", "then", "dies"]),
        (["slow", "start"], ["très", "lent"]),
    ]


def test_the_sample_of_issues_comes_from_the_whole_file(tmp_path):
    (tmp_path / "input").write_text("title,body\n" + "".join(f"{number},text\n" for number in range(1000)))

    numbers = {int(issue.title[0]) for issue in issues.sample_issues(tmp_path / "input", 50, "input")}

    assert len(numbers) == 50
    assert min(numbers) < 200 < 800 < max(numbers)


@pytest.mark.parametrize(("content", "cause"), [(b"<html>", "issue_title and body"), (b"PK\3\4cut", "not a zip")])
def test_unusable_issues_are_refused_by_name(tmp_path, content, cause):
    (tmp_path / "input").write_bytes(content)

    with pytest.raises(SystemExit, match=f"gs://bucket/issues: .*{cause}"):
        issues.sample_issues(tmp_path / "input", 10, "gs://bucket/issues")
