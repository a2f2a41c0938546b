import json
import os

import pytest
from ansible_collections.kubetrain.core.tools.cluster import ensure_image
from support.archives import sha256, tar_of, zip_of
from support.object_stores import GcsEmulator, SeaweedS3
from support.releases import changes


@pytest.fixture(autouse=True)
def rclone_image(monkeypatch):
    monkeypatch.setenv("KUBETRAIN_RCLONE_IMAGE", ensure_image("rclone"))


def secret(namespace, name, values):
    namespace.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values})


@pytest.mark.slow
@pytest.mark.ansible
def test_s3_objects_and_prefixes_load_with_the_right_keys_only(tasks, namespace, viewer):
    store = SeaweedS3(namespace, "sets")
    archive, big = tar_of({"a/1": b"1"}, "xz"), os.urandom(6 << 20)
    for name, data in {"a set#1.txz": archive, "days/1": b"mon", "days/sub/2": big}.items():
        store.put(name, data)
    secret(namespace, "right", {**dict(store.KEYS), "AWS_ENDPOINT_URL": store.endpoint})
    secret(namespace, "wrong", {**dict(store.KEYS), "AWS_SECRET_ACCESS_KEY": "not-the-key"})
    days = {"url": "s3://sets/days", "dest": "days", "refresh": "changed", "secret": "right"}
    sources = [{"url": "s3://sets/a set#1.txz", "checksum": sha256(archive), "extract": True, "secret": "right"}, days]
    args = {"name": "data", "size": "1Gi"}

    refused = tasks.fails("pvc_data", sources=[{**days, "secret": "wrong", "endpoint": store.endpoint}], **args)
    assert "403" in refused["msg"] and "Secret wrong" in refused["msg"] and "not-the-key" not in tasks.output
    assert "no such" in tasks.fails("pvc_data", sources=[{**days, "url": "s3://sets/absent"}], **args)["msg"]

    first = tasks.ok("pvc_data", sources=sources, **args)
    assert store.KEY not in tasks.output + json.dumps(namespace.list("pvc"))
    pod = viewer()
    assert pod.files() == {"a/1": sha256(b"1"), "days/1": sha256(b"mon"), "days/sub/2": sha256(big)}
    assert not tasks.ok("pvc_data", sources=sources, **args)["changed"]

    store.put("days/1", b"tue")
    store.remove("days/sub/2")
    assert tasks.ok("pvc_data", sources=sources, **args)["digest"] != first["digest"]
    assert pod.files() == {"a/1": sha256(b"1"), "days/1": sha256(b"tue")}


@pytest.mark.slow
def test_gcs_is_read_anonymously_or_with_a_key_file(tasks, namespace, viewer):
    store = GcsEmulator(namespace, ["open", "private-sets"])
    store.put("open", "days/1", b"mon")
    store.put("private-sets", "issues.zip", zip_of({"issues.csv": b"a,b"}))
    secret(namespace, "user-gcp-sa", {"user-gcp-sa.json": store.key_file()})
    private = {"url": "gs://private-sets/issues.zip", "extract": True, "endpoint": store.endpoint}
    sources = [
        {"url": "gs://open/days/", "dest": "days", "endpoint": store.endpoint},
        {**private, "secret": "user-gcp-sa"},
    ]
    args = {"name": "data", "size": "1Gi"}

    assert "401" in tasks.fails("pvc_data", sources=[private], **args)["msg"]
    assert (
        "Secret absent does not exist"
        in tasks.fails("pvc_data", sources=[{**private, "secret": "absent"}], **args)["msg"]
    )
    assert tasks.ok("pvc_data", sources=sources, **args)["changed"]

    assert viewer().files() == {"days/1": sha256(b"mon"), "issues.csv": sha256(b"a,b")}
    assert not tasks.ok("pvc_data", sources=sources, **args)["changed"]


@pytest.mark.slow
@pytest.mark.parametrize("release", ["1.1.0"], indirect=True)
def test_a_prefix_without_its_slash_fills_dest_and_what_1_1_loaded_stays_where_it_is(
    tasks, namespace, viewer, release, proxy, tmp_path
):
    store = GcsEmulator(namespace, ["open"])
    store.put("open", "days/1", b"mon")
    old, new = ({"url": "gs://open/days", "dest": dest, "endpoint": store.endpoint} for dest in ("old/", "new/"))
    changes(tmp_path, [("pvc_data", {"name": "data", "size": "1Gi", "sources": [old]})], tasks.defaults, release)
    assert not tasks.ok("pvc_data", name="data", sources=[old])["changed"]

    first = tasks.ok("pvc_data", name="data", sources=[old, new])

    pod = viewer()
    assert set(pod.files()) == {"old/days/1", "new/1"}
    assert [source["dest"] for source in first["sources"]] == ["old/days", "new"]
    again = tasks.ok("pvc_data", name="data", sources=[old, new], **proxy.connection)
    assert (again["changed"], again["digest"], proxy.writes) == (False, first["digest"], [])
    store.put("open", "days/2", b"tue")
    tasks.ok("pvc_data", name="data", sources=[{**source, "refresh": "changed"} for source in (old, new)])
    assert set(pod.files()) == {"old/days/1", "old/days/2", "new/1", "new/2"}
