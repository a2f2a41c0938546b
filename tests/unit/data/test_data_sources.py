import json
import shutil
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError
from ansible_collections.kubetrain.core.plugins.module_utils._data.holders import Users
from ansible_collections.kubetrain.core.plugins.module_utils._data.loader_pod import LOAD, loader_manifest, pod_name
from ansible_collections.kubetrain.core.plugins.module_utils._data.sources import source_secrets
from ansible_collections.kubetrain.core.plugins.module_utils._pods.claim_contents import noted_records
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.problem import Problem
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.receipt import MAX_SOURCES
from support.archives import write_files

HEX = "ab" * 32
URL = "https://data.invalid/sets/pets.tar"
FORMAT_1 = Path(__file__).with_name("receipt-1")


@pytest.mark.parametrize(
    "spellings",
    [
        [
            {"url": URL, "checksum": c}
            for c in (f"sha256:{HEX}", HEX.upper(), f" SHA-256: {HEX}\r\n", f"{HEX}  pets.tar")
        ],
        [{"url": URL, "dest": d} for d in ("a/pets.tar", "/a/pets.tar", "./a//pets.tar", "a/", " a/pets.tar\n")],
        [{"url": URL, "dest": d, "extract": True} for d in (None, "", ".", "/", "./")],
        [{"url": u} for u in (URL, f" {URL}\r\n", URL.replace("https://data", "HTTPS://u:pw@DATA"), f"{URL}#top")],
        [{"url": f"{URL}?v=2&X-Amz-Date={n}&X-Amz-Signature={n}"} for n in "12"] + [{"url": f"{URL}?v=2"}],
        [{"url": f"{URL}?sv={n}&se={n}&sig={n}"} for n in "12"],
        [{"url": f"https://{host}.invalid/pets.tar", "checksum": HEX} for host in ("one", "mirror")],
        [{"url": URL}, {"url": URL, "src": "", "content": "", "checksum": "", "secret": "", "refresh": "Never"}],
    ],
)
def test_equal_spellings_are_one_source(parse, spellings):
    assert len({parse(spelling)[0].order.key for spelling in spellings}) == 1


def test_whatever_selects_other_data_is_another_source(parse):
    given = [{"url": URL}, {"url": f"{URL}?id=1"}, {"url": f"{URL}?id=2"}, {"url": URL, "dest": "b"}]
    given += [{"url": URL, "extract": True}, {"url": "s3://b/k"}, {"url": "s3://b/k", "endpoint": "http://s3.invalid"}]
    given += [{"url": URL, "extract": True, "name_encoding": "gbk"}]
    assert len({parse(source)[0].order.key for source in given}) == len(given)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({}, "exactly one of"),
        ({"url": URL, "content": "x"}, "it has url and content"),
        ({"url": "ftp://data.invalid/x"}, "must start with"),
        ({"url": "https:///x"}, "needs a host"),
        ({"url": "https://data.invalid:port/x"}, "not a valid URL"),
        ({"url": "s3://key:secret@bucket/x"}, "only a bucket"),
        ({"url": "https://data.invalid/"}, "no file name"),
        ({"url": URL, "dest": "../x"}, "leads outside"),
        ({"url": URL, "dest": ".kubetrain/x"}, "receipt"),
        ({"url": URL, "checksum": "sha256:abc"}, "not a checksum"),
        ({"url": URL, "checksum": f"md5:{HEX}"}, "not a checksum"),
        ({"url": URL, "refresh": "allways"}, "Did you mean always"),
        ({"url": URL, "region": "eu"}, "applies only"),
        ({"url": URL, "name_encoding": "gbk"}, "applies only"),
        *(({"url": URL, "extract": True, "name_encoding": e}, "no encoding") for e in ("chinese?x", "utf-16", "hex")),
        ({"content": "x"}, "Give dest"),
        ({"content": "x", "dest": "f", "checksum": HEX}, "checksum mismatch"),
        ({"src": "/no/such/file"}, "no file or folder"),
    ],
)
def test_bad_sources_are_refused_by_name(parse, source, cause):
    with pytest.raises(InputError, match=cause) as caught:
        parse({"url": URL, "dest": "first"}, source)
    assert "sources[1]" in str(caught.value)


def test_two_files_cannot_share_a_dest(parse):
    with pytest.raises(InputError, match="End a folder with /"):
        parse({"url": URL, "dest": "data"}, {"content": "x", "dest": "data"})


def test_odd_local_folders_are_refused(parse, tmp_path):
    with pytest.raises(InputError, match="is empty"):
        parse({"src": str(tmp_path)})
    (tmp_path / "loop").symlink_to(tmp_path)
    with pytest.raises(InputError, match="contains it"):
        parse({"src": str(tmp_path)})


def test_there_is_a_limit_on_sources(parse):
    with pytest.raises(InputError, match=f"at most {MAX_SOURCES}"):
        parse(*[{"content": "x", "dest": str(number)} for number in range(MAX_SOURCES + 1)])


def test_passwords_and_queries_are_masked_but_not_the_address():
    sources = [{"url": "https://ann:pw@data.invalid/x?rlkey=abcdef"}, {"url": "https://data.invalid/@scope/x"}]
    assert set(source_secrets({"sources": sources})) == {"ann:pw@", "rlkey=abcdef"}


def stored_claim():
    return json.loads((FORMAT_1 / "claim.json").read_text())


def stored_sources(folder):
    return [
        {"content": "batch: 32\n", "dest": "config.yml"},
        {"src": write_files(folder, {"a/1": b"1"}), "dest": "data"},
    ]


def test_an_annotation_of_format_1_still_vouches_for_its_sources(parse, tmp_path):
    remote = [
        {"url": f"{URL}?v=2", "extract": True},
        {"url": URL, "checksum": HEX},
        {"url": "s3://bucket/prefix/", "dest": "s3", "endpoint": "https://s3.invalid"},
    ]
    keys = {source.order.key for source in parse(*stored_sources(tmp_path), *remote)}
    assert {record.key for record in noted_records(stored_claim())} == keys


def test_a_volume_of_format_1_is_verified_and_updated(claim, tmp_path):
    shutil.copytree(FORMAT_1 / "state", claim.root / ".kubetrain")
    write_files(claim.root, {"config.yml": b"batch: 32\n", "data/a/1": b"1"})
    stored = json.loads((FORMAT_1 / "state/receipt.json").read_text())["sources"]
    assert claim.load(*stored_sources(tmp_path / "old"), verify=True).written == 0

    (claim.root / "config.yml").unlink()
    mended = claim.load(*stored_sources(tmp_path / "old"), verify=True)
    assert [record.digest for record in mended.records] == [source["digest"] for source in stored]

    claim.load({"src": write_files(tmp_path / "new", {"b": b"2"}), "dest": "data", "replace": True})
    assert claim.files == {"config.yml": b"batch: 32\n", "data/b": b"2"}


def test_an_annotation_copied_to_another_claim_vouches_for_nothing():
    copy = stored_claim()
    copy["metadata"]["uid"] = "another"
    assert noted_records(copy) is None


def test_a_receipt_from_a_later_release_is_left_alone(claim):
    write_files(claim.root, {".kubetrain/receipt.json": b'{"version": 2}'})
    with pytest.raises(Problem, match="later release"):
        claim.load({"content": "x", "dest": "f"})


def test_the_loader_opts_out_of_sidecars_and_takes_overrides():
    claim = {"metadata": {"name": "c", "namespace": "n"}, "spec": {"accessModes": ["ReadWriteOnce"]}}
    override = {"metadata": {"name": "mine"}, "spec": {"securityContext": {"runAsUser": 0, "fsGroup": None}}}

    pod = loader_manifest({"loader_image": "mirror/python", "helper_pod": override}, claim, LOAD, Users())

    assert (pod["metadata"]["name"], pod["metadata"]["labels"]["sidecar.istio.io/inject"]) == ("c-load-pod", "false")
    assert pod["spec"]["containers"][0]["image"] == "mirror/python"
    context = pod["spec"]["securityContext"]
    assert (context["runAsUser"], context["runAsNonRoot"], context.get("fsGroup")) == (0, False, None)


def test_long_claim_names_give_short_and_distinct_pod_names():
    names = {pod_name("a.b" * 80 + end, LOAD) for end in "12"}
    assert [len(name) <= 63 and "." not in name for name in names] == [True, True]
