"""The watch, against a client that plays what an API server and a network may do."""

import json
import queue

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import ApiError, UnreachableError
from ansible_collections.kubetrain.core.plugins.module_utils._kube import watch
from ansible_collections.kubetrain.core.plugins.module_utils._kube.client import ObjectList
from ansible_collections.kubetrain.core.plugins.module_utils._kube.resources import POD
from ansible_collections.kubetrain.core.plugins.module_utils._kube.watch import Watcher


def item(uid, version):
    return {"metadata": {"uid": uid, "resourceVersion": version}}


def line(change, obj):
    return json.dumps({"type": change, "object": obj}).encode() + b"\n"


class Response:
    def __init__(self, chunks):
        self.stream = lambda _size: chunks

    def close(self):
        pass


class ScriptedClient:
    """Each list takes the next of `listings`, and each watch the next of `streams`. An exception is raised."""

    def __init__(self, listings, streams=()):
        self.listings, self.streams = list(listings), queue.SimpleQueue()
        self.watched_from = []
        for stream in streams:
            self.streams.put(stream)

    def list(self, *_selection):
        return self._played(self.listings.pop(0))

    def open(self, _method, _path, query, **_settings):
        self.watched_from.append(query["resourceVersion"])
        return Response(self._played(self.streams.get()))

    @staticmethod
    def _played(answer):
        if isinstance(answer, Exception):
            raise answer
        return answer


def uids(items):
    return sorted(each["metadata"]["uid"] for each in items)


def followed(client, watches):
    """The view, once this many watches have been asked for."""
    with Watcher(client) as watcher:
        view = watcher.view(POD, "ml")
        assert any(len(client.watched_from) >= watches for _waited in watcher.looks(60, every=0.01))
    return view


FIRST = ObjectList([item("a", "1")], "1")


def test_changes_are_applied_however_the_stream_is_cut_and_the_next_watch_resumes():
    text = line("ADDED", item("b", "2")) + line("MODIFIED", item("b", "3")) + line("DELETED", item("a", "4"))
    text += line("BOOKMARK", {"metadata": {"resourceVersion": "9"}}) + line("ADDED", item("c", "10"))[:-9]
    client = ScriptedClient([FIRST], [[text[at : at + 7] for at in range(0, len(text), 7)]])

    view = followed(client, watches=2)

    assert (view.items, view.deleted, client.watched_from) == ([item("b", "3")], {"a": item("a", "4")}, ["1", "9"])


@pytest.mark.parametrize("expiry", [ApiError("gone", 410), [line("ERROR", {"message": "too old"})]])
def test_an_expired_watch_lists_again_and_notices_what_went_meanwhile(expiry):
    client = ScriptedClient([FIRST, ObjectList([item("b", "7")], "7")], [expiry])

    view = followed(client, watches=2)

    assert (uids(view.items), list(view.deleted), client.watched_from) == (["b"], ["a"], ["1", "7"])


@pytest.mark.parametrize(
    "fault", [UnreachableError("down"), ApiError("busy", 503), ApiError("new", 403), [b"<html>\n"]]
)
def test_a_passing_fault_loses_nothing(fault):
    client = ScriptedClient([FIRST], [fault, [line("ADDED", item("b", "2"))]])

    assert uids(followed(client, watches=3).items) == ["a", "b"]


@pytest.mark.parametrize("fault", [UnreachableError("down"), ApiError("bad selector", 400)])
def test_a_lasting_fault_ends_the_wait_with_its_cause(fault, monkeypatch):
    monkeypatch.setattr(watch, "OUTAGE_SECONDS", 0)

    with pytest.raises(type(fault), match=str(fault)):
        followed(ScriptedClient([FIRST], [fault]), watches=2)


def test_only_an_optional_view_may_be_forbidden():
    with Watcher(ScriptedClient([ApiError("no", 403)] * 2)) as watcher:
        assert watcher.view(POD, "ml", optional=True).items == []
        with pytest.raises(ApiError):
            watcher.view(POD, "ml")


def test_a_change_wakes_a_wait_that_has_no_other_reason_to_look():
    client = ScriptedClient([FIRST])
    with Watcher(client) as watcher:
        view, looks = watcher.view(POD, "ml"), watcher.looks(every=3600)
        next(looks)
        client.streams.put([line("ADDED", item("b", "2"))])
        next(looks)

    assert uids(view.items) == ["a", "b"]


def test_a_wait_looks_once_more_at_its_timeout():
    assert len(list(Watcher(None).looks(0))) == 1
    assert list(Watcher(None).looks(0.05))[-1] >= 0.049


def test_a_wait_can_ask_for_an_earlier_look():
    watcher = Watcher(None)
    looks = watcher.looks(every=3600)
    next(looks)
    watcher.look_in(0.01)
    watcher.look_in(3000)

    assert next(looks) < 3000


def test_at_its_timeout_a_wait_does_not_believe_a_silent_watch():
    with Watcher(ScriptedClient([FIRST, ObjectList([], "2")])) as watcher:
        view = watcher.view(POD, "ml")

        assert [uids(view.items) for _waited in watcher.looks(0.05)][-1] == []


def test_a_view_forgets_all_but_the_latest_deletions(monkeypatch):
    monkeypatch.setattr(watch, "MOST_DELETED", 2)
    client = ScriptedClient([FIRST], [[line("DELETED", item(uid, "2")) for uid in "bcde"]])

    assert list(followed(client, watches=2).deleted) == ["d", "e"]
