"""The real rclone, against a bucket that behaves as Amazon's can."""

import threading

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.problem import Problem
from support.loader_process import program
from support.s3_server import S3Server

OBJECTS = {"days/1": b"mon", "days/2": b"tue"}


@pytest.fixture
def store(claim):
    (claim.scratch / "rclone").symlink_to(program("rclone"))
    with S3Server() as server:
        server.objects = dict(OBJECTS)
        server.source = lambda key, scheme="s3", **options: {
            "url": f"{scheme}://sets/{key}",
            "endpoint": f"http://127.0.0.1:{server.server_port}",
            **options,
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_an_object_under_kms_loads_at_the_first_try(claim, store):
    store.under_kms = {"days/1"}
    claim.load(store.source("days/1"))
    assert (claim.files, store.downloads) == ({"1": b"mon"}, ["days/1"])


def test_a_prefix_loads_when_only_its_later_objects_are_under_kms(claim, store):
    store.under_kms = {"days/2"}
    claim.load(store.source("days/", dest="days"))
    assert claim.files == OBJECTS


def test_any_other_object_that_differs_from_its_etag_is_refused(claim, store):
    store.etags["days/1"] = "0" * 32
    with pytest.raises(Problem, match="corrupted on transfer"):
        claim.load(store.source("days/1"))


@pytest.mark.parametrize("etag", ["", "0" * 32 + "-2"], ids=["one part", "several parts"])
def test_an_object_loads_without_the_right_to_list(claim, store, etag):
    store.may_list, store.etags["days/1"] = False, etag
    claim.load(store.source("days/1"))
    assert claim.files == {"1": b"mon"}


@pytest.mark.parametrize(("etag", "stored"), [("", "a77f56d92ccacaa7"), ("0" * 32 + "-2", "f145c2ffafb976a7")])
def test_an_objects_version_is_the_one_that_release_1_0_noted(claim, store, etag, stored):
    store.etags["days/1"] = etag
    assert claim.load(store.source("days/1", refresh="changed")).records[0].validator == stored


@pytest.mark.parametrize("scheme", ["s3", "gs"])
@pytest.mark.parametrize("prefix", ["all/d[a]ys", "all/d[a]ys/"])
def test_empty_objects_that_stand_for_folders_hide_nothing(claim, store, scheme, prefix):
    files = {"1": b"mon", "s*/2": b"tue", "sub": b"wed", "empty": b""}
    store.objects = {f"all/d[a]ys/{name}": data for name, data in {**files, "s*": b"", "": b""}.items()}
    store.objects |= {"all": b"", "all/d[a]ys": b"", "all/days/other": b"x"}

    claim.load(store.source(prefix, scheme, dest="d"))

    assert claim.files == {f"d/{name}": data for name, data in files.items()}


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_an_empty_object_with_nothing_under_it_is_a_file(claim, store, scheme):
    store.objects["empty"] = b""
    claim.load(store.source("empty", scheme))
    assert claim.files == {"empty": b""}


@pytest.mark.parametrize("scheme", ["s3", "gs"])
@pytest.mark.parametrize("key", ["days/a//b", "days//1", "days/a/../b", "days/./b", "days/sub"])
def test_a_key_that_can_be_no_file_is_named(claim, store, scheme, key):
    store.objects |= {key: b"data", "days/sub/3": b"wed"}
    with pytest.raises(Problem, match=f"the object '{key}'"):
        claim.load(store.source("days/", scheme))
    assert claim.files == {}


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_a_url_with_two_slashes_never_loads_another_object(claim, store, scheme):
    store.objects["days//1"] = b"other"
    with pytest.raises(Problem, match="'days//1' as another key"):
        claim.load(store.source("days//1", scheme))


@pytest.mark.parametrize(("dest", "folder"), [(None, ""), ("data/", "data/"), ("data", "data/")])
def test_a_prefix_fills_dest_with_or_without_its_slash(claim, store, dest, folder):
    claim.load(store.source("days", dest=dest))
    assert claim.files == {f"{folder}1": b"mon", f"{folder}2": b"tue"}
