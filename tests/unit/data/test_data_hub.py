import json
import os
import threading

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.problem import Problem
from support.archives import read_files
from support.hub_server import HubServer
from support.web_server import reply

WEIGHTS = os.urandom(300_000)
MODEL = {"config.json": b"{}", "model.safetensors": WEIGHTS, "onnx/model.onnx": b"onnx"}
NEWER = {"config.json": b'{"v": 2}', "model.safetensors": WEIGHTS}
TOKEN = "hf_" + "s3cret" * 6


@pytest.fixture
def hub(tmp_path):
    with HubServer(tmp_path / "hub") as server:
        server.commit = server.publish("org/net", MODEL)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def source(hub):
    return {"url": "hf://org/net", "endpoint": hub.url}


@pytest.fixture
def with_token(claim, source):
    claim.secret("hub", {"HF_TOKEN": TOKEN})
    return {**source, "secret": "hub"}


def refusal(status, *headers):
    return reply(b"", *headers, status=status)


def listing(*entries, link=""):
    return reply(json.dumps(entries).encode(), *[f'Link: <{link}>; rel="next"'] * bool(link))


def entry(path, **fields):
    """An empty file, with the hash that Git gives one."""
    return {"type": "file", "path": path, "size": 0, "oid": "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", **fields}


def test_a_model_arrives_whole_from_one_commit(claim, hub, source):
    (record,) = claim.load({**source, "dest": "net"}).records

    assert claim.files == {f"net/{name}": content for name, content in MODEL.items()}
    assert (record.commit, record.origin, record.files) == (hub.commit, "hf://org/net", 3)
    assert [request.path for request in hub.log] == [
        "/api/models/org/net/revision/main",
        f"/api/models/org/net/tree/{hub.commit}?recursive=true",
        *(f"/org/net/resolve/{hub.commit}/{name}" for name in MODEL),
    ]


def test_hashes_are_those_of_git_and_git_lfs(claim, hub, source):
    lfs = {"oid": "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03", "size": 6}
    plain = entry("plain", size=6, oid="ce013625030ba8dba906f756967f9e9ca394464a")
    hub.replies["/tree/"] = [listing({"type": "directory", "path": "d"}, plain, entry("d/large", lfs=lfs))]
    hub.replies["/resolve/"] = [reply(b"hello\n")]
    claim.load(source)
    assert claim.files == {"plain": b"hello\n", "d/large": b"hello\n"}


@pytest.mark.parametrize(
    ("url", "folder"),
    [
        ("hf://datasets/org/net", "datasets/org/net"),
        ("hf://gpt2", "gpt2"),
        ("hf://org/net@v1.0", "org/net@v1.0"),
        ("hf://org/net@refs/pr/3", "org/net@refs%2Fpr%2F3"),
    ],
)
def test_data_sets_tags_and_odd_file_names(claim, hub, source, url, folder):
    files = {"a b/100% #1?.csv": b"1", "données/猫.txt": b"2", "twin": b"2", "empty": b"", ".gitattributes": b"*"}
    hub.publish(folder, files)
    claim.load({**source, "url": url})
    assert claim.files == files


def test_a_commit_is_not_looked_up_nor_refreshed(claim, hub, source):
    hub.move_main("org/net", NEWER)
    pinned = {**source, "url": f"hf://org/net@{hub.commit}", "refresh": "changed"}
    claim.load(pinned)
    assert claim.files == MODEL and "/tree/" in hub.log[0].path

    hub.log.clear()
    assert not claim.load(pinned).written and not hub.log


@pytest.mark.parametrize(
    ("patterns", "names"),
    [
        ({"include": ["*.json", "*.safetensors"]}, ["config.json", "model.safetensors"]),
        ({"include": ["*.onnx"]}, ["onnx/model.onnx"]),
        ({"exclude": ["onnx/", "*.absent"]}, ["config.json", "model.safetensors"]),
        ({"include": ["*model*"], "exclude": ["*.onnx"]}, ["model.safetensors"]),
    ],
)
def test_only_the_chosen_files_are_fetched(claim, hub, source, patterns, names):
    claim.load({**source, **patterns})
    assert sorted(claim.files) == hub.downloads == names


@pytest.mark.parametrize(
    ("patterns", "cause"),
    [({"include": ["*.json", "*.bin"]}, r"no file matches '\*\.bin'"), ({"exclude": ["*"]}, "exclude leaves no file")],
)
def test_patterns_that_miss_are_answered_with_the_files_there_are(claim, hub, source, patterns, cause):
    with pytest.raises(Problem, match=f"{cause}.* holds 'config.json', 'model.safetensors'"):
        claim.load({**source, **patterns})
    assert not hub.downloads


@pytest.mark.parametrize("dest", ["", "net"])
def test_other_patterns_fetch_what_is_new_and_drop_the_rest(claim, hub, source, dest):
    claim.load({**source, "dest": dest, "exclude": ["onnx/"]})
    claim.load({**source, "dest": dest, "exclude": ["*.json"]})
    assert sorted(claim.files) == [os.path.join(dest, name) for name in ("model.safetensors", "onnx/model.onnx")]
    assert hub.downloads == list(MODEL)


def test_every_page_of_the_list_is_read(claim, hub, source):
    hub.page_size = 1
    claim.load(source)
    assert claim.files == MODEL
    assert sum("/tree/" in request.path for request in hub.log) == 3


def test_a_branch_is_followed_only_on_request_and_unchanged_files_stay(claim, hub, source):
    following = {**source, "refresh": "changed"}
    claim.load(source)
    hub.log.clear()
    assert not claim.load(following).written and len(hub.log) == 1

    newer = hub.move_main("org/net", NEWER)
    assert not claim.load(source).written and claim.files == MODEL

    assert claim.load(following).records[0].commit == newer
    assert (claim.files, hub.downloads) == (NEWER, ["config.json"])


@pytest.mark.parametrize("edit", [{"exclude": ["onnx/"]}, {"include": ["*.json", "*.safetensors"]}])
@pytest.mark.parametrize("dest", [".", "net"])
def test_choosing_other_files_stays_at_the_loaded_commit(claim, hub, source, edit, dest):
    claim.load({**source, "dest": dest})
    hub.move_main("org/net", {**MODEL, **NEWER})

    (record,) = claim.load({**source, "url": "hf://org/net@main", "dest": dest, **edit}).records

    assert record.commit == hub.commit
    assert read_files(claim.root / dest) == {"config.json": b"{}", "model.safetensors": WEIGHTS}


@pytest.mark.parametrize("edit", [{"url": "hf://org/net@v2"}, {"exclude": ["onnx/"], "refresh": "changed"}])
def test_another_revision_or_refresh_leaves_the_loaded_commit(claim, hub, source, edit):
    claim.load(source)
    hub.move_main("org/net", NEWER)
    hub.publish("org/net@v2", NEWER)
    claim.load({**source, **edit})
    assert claim.files == NEWER


def test_a_second_task_for_other_files_of_a_repository_does_not_remove_the_firsts(claim, source):
    claim.load({**source, "include": ["*.json"]})
    weights = {**source, "include": ["*.safetensors"]}

    with pytest.raises(Problem, match="would remove the other files"):
        claim.load(weights)

    claim.load({**weights, "replace": True})
    assert list(claim.files) == ["model.safetensors"]


def test_a_commit_that_touches_no_chosen_file_is_no_change(claim, hub, source):
    source |= {"include": ["*.safetensors"], "refresh": "changed"}
    (before,) = claim.load(source).records
    newer = hub.move_main("org/net", NEWER)
    again = claim.load(source)
    assert (again.written, again.records[0].digest, again.records[0].commit) == (0, before.digest, newer)


def test_refresh_always_downloads_again(claim, hub, source):
    claim.load(source)
    assert not claim.load({**source, "refresh": "always"}).written
    assert hub.downloads == [*MODEL, *MODEL]


def test_verify_mends_from_the_commit_that_was_loaded(claim, hub, source):
    claim.load(source)
    hub.move_main("org/net", NEWER)
    (claim.root / "config.json").write_bytes(b"[]")

    assert claim.load(source, verify=True).damaged == ["config.json"]
    assert (claim.files, hub.downloads[3:]) == (MODEL, ["config.json"])


def test_verify_says_when_that_commit_is_gone(claim, hub, source):
    claim.load(source)
    hub.publish("org/net", NEWER)
    (claim.root / "config.json").unlink()
    with pytest.raises(Problem, match=f"{hub.commit}, which the repository no longer has. Set refresh: changed"):
        claim.load(source, verify=True)


@pytest.mark.parametrize(
    ("begun", "ranges"),
    [(WEIGHTS[:100_000], ["bytes=100000-"]), (bytes(100_000), ["bytes=100000-", None])],
    ids=["sound", "damaged"],
)
def test_the_next_run_continues_a_download(claim, hub, source, begun, ranges):
    hub.tamper = lambda name, content: begun if content == WEIGHTS else content
    with pytest.raises(Problem, match=r"at 'model\.safetensors', the connection was cut after 97\.7 KiB of 293\.0"):
        claim.load(source)
    assert claim.files == {}

    hub.tamper, hub.log = lambda name, content: content, []
    claim.load(source)

    assert claim.files == MODEL and "config.json" not in hub.downloads
    assert [request.range for request in hub.log if request.path.endswith(".safetensors")] == ranges


def test_passing_errors_and_a_short_rate_limit_are_waited_out(claim, hub, source):
    hub.replies["/revision/"] = [refusal(503), None]
    hub.replies["/tree/"] = [listing(entry("a"))[:-5], None]
    hub.replies["config"] = [refusal(429, 'RateLimit: "resolvers";r=0;t=0'), None]
    claim.load(source)
    assert claim.files == MODEL


def test_the_token_goes_only_to_the_endpoint_and_is_kept_nowhere(claim, hub, web, with_token, capfd):
    web.files["blob"], hub.page_size = WEIGHTS, 1
    hub.replies[r"recursive=true$"] = [listing(entry("empty"), link=f"{web.url}/tree?cursor=0")]
    hub.replies[r"safetensors$"] = [refusal(302, f"Location: {web.url}/blob?signature=1")]
    hub.replies[r"json$"] = [refusal(307, "Location: /api/resolve-cache/config")]
    hub.replies["resolve-cache"] = [reply(MODEL["config.json"])]

    claim.load(with_token)

    assert claim.files == {**MODEL, "empty": b""}
    assert {request.authorization for request in hub.log} == {f"Bearer {TOKEN}"}
    assert [(request["name"], request["authorization"]) for request in web.log] == [("blob", None)]
    assert not any(TOKEN.encode() in path.read_bytes() for path in claim.root.rglob("*") if path.is_file())
    assert TOKEN not in "".join(capfd.readouterr())


@pytest.mark.parametrize(
    "secret",
    [
        {"HUGGING_FACE_HUB_TOKEN": f"\ufeff{TOKEN}\r\n"},
        {"token": f"Bearer {TOKEN}"},
        {"GITHUB_TOKEN": "ghp_other", "token": "other", "hf-token": TOKEN},
        {"anything": TOKEN},
    ],
)
def test_the_token_is_found_under_the_usual_keys(claim, hub, source, secret):
    claim.secret("hub", secret)
    claim.load({**source, "secret": "hub"})
    assert {request.authorization for request in hub.log} == {f"Bearer {TOKEN}"}


@pytest.mark.parametrize(
    ("secret", "cause"),
    [({"GITHUB_TOKEN": "ghp_other"}, "needs HF_TOKEN"), ({"HF_TOKEN": f"{TOKEN}\nmore"}, "line break")],
)
def test_an_unusable_secret_is_not_sent(claim, hub, source, secret, cause):
    claim.secret("hub", secret)
    with pytest.raises(Problem, match=cause) as caught:
        claim.load({**source, "secret": "hub"})
    assert not hub.log and TOKEN not in str(caught.value)


@pytest.fixture
def refused(claim, hub, source):
    """Why an update fails. The claim's files and its receipt must stay as they were."""
    receipt = claim.root / ".kubetrain/receipt.json"
    claim.load(source)
    before = receipt.read_bytes()
    hub.move_main("org/net", {"config.json": b"[]", "model.safetensors": WEIGHTS[::-1]})

    def refused(given):
        with pytest.raises(Problem) as caught:
            claim.load({**given, "refresh": "changed"})
        assert (claim.files, receipt.read_bytes()) == (MODEL, before)
        assert TOKEN not in str(caught.value)
        return str(caught.value)

    return refused


def test_a_gated_repository_says_where_to_ask(hub, source, with_token, refused):
    gated = f"the repository is gated. Ask for access at {hub.url}/org/net, and "
    hub.replies = {"safetensors": [refusal(401, "X-Error-Code: GatedRepo")]}
    assert f"{gated}give the source a secret that holds HF_TOKEN" in refused(source)
    hub.replies = {"safetensors": [refusal(403, "X-Error-Code: GatedRepo")]}
    assert f"{gated}see that the token in Secret hub may read it" in refused(with_token)
    hub.replies = {"/tree/": [listing(entry("model", lfs={"oid": "*" * 64, "size": 1}))]}
    assert gated in refused(source)


def test_what_is_missing_is_named(hub, source, refused):
    assert "no such repository, or it is private" in refused({**source, "url": "hf://org/absent"})
    assert "no branch, tag or commit 'v9'" in refused({**source, "url": "hf://org/net@v9"})
    assert "no branch, tag or commit '0000" in refused({**source, "url": f"hf://org/net@{'0' * 40}"})
    hub.replies = {"safetensors": [refusal(404, "X-Error-Code: EntryNotFound")]}
    assert "at 'model.safetensors', the server lists it, but does not have it" in refused(source)
    # The Hub's answer to a stranger, whether the repository is missing or private.
    hub.replies = {"": [refusal(401, "X-Error-Message: Invalid username or password.")]}
    assert "no such repository, or it is private" in refused(source)


@pytest.mark.parametrize(
    ("path", "headers", "advice", "tries"),
    [
        ("/revision/", ['RateLimit: "api";r=0;t=900'], "Run again in 900 s", 1),
        ("/tree/", ["Retry-After: 3600"], "Run again in 3600 s", 1),
        ("safetensors", [], "Run again later", 3),
    ],
)
def test_a_rate_limit_says_when_to_come_back(hub, source, refused, path, headers, advice, tries):
    hub.replies, hub.log = {path: [refusal(429, *headers)]}, []
    message = refused(source)
    assert "rate limit is reached" in message and advice in message and "HF_TOKEN raises the limit" in message
    assert sum(path in request.path for request in hub.log) == tries


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_a_file_whose_hash_is_wrong_is_named_and_not_kept(claim, hub, source, refused, name):
    hub.tamper = lambda sent, content: content[::-1] if sent == name else content
    assert f"at '{name}', the hash is wrong" in refused(source)

    hub.tamper = lambda sent, content: content
    claim.load({**source, "refresh": "changed"})
    assert claim.files == {"config.json": b"[]", "model.safetensors": WEIGHTS[::-1]}


def test_a_page_in_place_of_a_file_is_a_wrong_hash(hub, source, refused):
    for name in ("json", "safetensors"):
        hub.replies = {name: [reply(b"<html>Log in</html>")]}
        assert "the hash is wrong" in refused(source)


def test_other_refusals_are_named_without_the_servers_words(hub, web, with_token, refused):
    for answer, cause in (
        (refusal(401, f"X-Error-Message: Invalid token {TOKEN}"), "does not accept the token in Secret hub"),
        (refusal(403, "X-Error-Message: Access to this resource is disabled."), "has disabled this repository"),
        (reply(TOKEN.encode(), status=403), "access is denied (HTTP 403 Forbidden)"),
        (reply(TOKEN.encode(), status=400), "HTTP 400"),
        (refusal(502), "HTTP 502 Bad Gateway, 3 times in a row"),
        (refusal(302, f"Location: {web.url}/absent"), f"redirects to {web.url.removeprefix('http://')}"),
    ):
        hub.replies = {"safetensors": [answer]}
        assert cause in refused(with_token)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (reply(b"<html>"), "does not answer as the Hugging Face Hub does"),
        (listing("a"), "does not answer as"),
        (listing(entry("a", oid="../a")), "does not answer as"),
        (listing(entry("a", size="1")), "does not answer as"),
        (listing(), "has no files"),
        (listing(link="?recursive=true"), "go round in a circle"),
        (listing(entry("../a")), "leads outside"),
        (listing(entry("a"), entry("a/b")), "impossible path"),
        (listing(entry(".kubetrain/receipt.json")), "where the receipt is kept"),
        (listing(entry("a", size=1 << 70)), "raise the claim's size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_list_that_cannot_be_right_is_refused(claim, hub, source, answer, cause):
    hub.replies["/tree/"] = [answer]
    with pytest.raises(Problem, match=cause):
        claim.load(source)
    assert claim.files == {} and not hub.downloads
