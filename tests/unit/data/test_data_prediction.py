"""Check mode predicts the receipt that the real loader then leaves."""

import threading

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._data.prediction import predict
from support.archives import tar_of, write_files
from support.hub_server import HubServer
from support.web_server import reply


@pytest.fixture
def hub(tmp_path):
    with HubServer(tmp_path / "hub") as server:
        server.publish("org/net", {"config.json": b"1"})
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_local_files_are_predicted_with_their_real_digests(claim, parse, tmp_path):
    folder = {"src": write_files(tmp_path / "set", {"a/1": b"1", "a/2": b"2"})}
    held = claim.load(folder, {"content": "1", "dest": "note"}).records
    write_files(tmp_path / "set", {"a/2": b"3"})
    sources = folder, {"content": "2", "dest": "note"}

    predicted = predict(held, parse(*sources))

    real = claim.load(*sources).records
    assert {(r.key, r.digest, r.place) for r in predicted.records} == {(r.key, r.digest, r.place) for r in real}
    assert not predicted.warnings and predict(predicted.records, parse(*sources)).records == predicted.records


def test_a_moved_branch_is_noticed_with_one_request(claim, parse, hub):
    source = {"url": "hf://org/net", "endpoint": hub.url, "refresh": "changed"}
    held = claim.load(source).records
    assert predict(held, parse(source)).records == held
    hub.move_main("org/net", {"config.json": b"2"})
    hub.log.clear()

    (record,) = predict(held, parse(source)).records

    assert record.digest != held[0].digest and len(hub.log) == 1


def test_a_busy_hub_is_not_waited_for(claim, parse, hub):
    source = {"url": "hf://org/net", "endpoint": hub.url, "refresh": "changed"}
    held = claim.load(source).records
    hub.replies, hub.log = {"": [reply(b"", "Retry-After: 200", status=429)]}, []

    predicted = predict(held, parse(source))

    assert (predicted.records, len(hub.log)) == (held, 1) and "rate limit" in predicted.warnings[0]


@pytest.mark.parametrize(
    ("options", "rules", "cause"),
    [
        ({"secret": "login"}, {}, "only a pod reads Secret login"),
        ({}, {"plain": True}, "stated no ETag or date"),
        ({"refresh": "always"}, {}, "only a download can tell"),
    ],
)
def test_where_it_cannot_tell_it_says_so(claim, parse, web, options, rules, cause):
    claim.secret("login", {"token": "t"})
    web.files["set"], web.rules["set"] = b"1", rules
    source = {"url": f"{web.url}/set", "refresh": "changed", **options}
    held = claim.load(source).records

    predicted = predict(held, parse(source))

    assert predicted.records == held and cause in predicted.warnings[0]


def test_an_archive_at_the_root_is_predicted_to_replace_only_its_own_earlier_version(claim, parse, tmp_path):
    write_files(tmp_path, {f"{name}.tar": tar_of({f"coco/{name}/1": b"1"}) for name in ("train", "val")})
    train, val = ({"src": str(tmp_path / f"{name}.tar"), "extract": True} for name in ("train", "val"))
    held = claim.load(train, val).records
    write_files(tmp_path, {"train.tar": tar_of({"coco/train/2": b"2"})})

    predicted = predict(held, parse(train))

    assert {record.key for record in predicted.records} == {record.key for record in claim.load(train).records}
