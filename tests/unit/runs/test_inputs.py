from types import SimpleNamespace

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import KubetrainError
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.inputs import INPUTS_ANNOTATION, Inputs
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile import inputs
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile.past import Past
from ansible_collections.kubetrain.core.plugins.module_utils._pods.claim_contents import CHANGING, RECEIPT
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.receipt import SourceRecord, dump_receipt
from support.intents import intent_of

FORMAT_1 = '{"data":{"sets":{"raw":["0123456789abcdef"]}},"images":{"train:latest":"sha256:ab"},"version":1}'


def holding(text):
    return {"metadata": {"name": "pets", "annotations": {INPUTS_ANNOTATION: text}}}


def read(annotations, sub_path=None):
    claim = annotations and {"metadata": {"uid": "u", "annotations": annotations}}
    client = SimpleNamespace(namespace="ml", get=lambda *_: claim)
    intent = intent_of(data=[{"claim": "sets", "path": "/data", "sub_path": sub_path}])
    return inputs.InputReader(client, intent, Past(), False, {}, lambda _line: None)()


def receipt(sources):
    """Each source is written `dest:folder:version`."""
    parts = ((source, *source.split(":")) for source in sources.split())
    records = [SourceRecord(key, dest, "", version, "m", 1, 1, inner=inner) for key, dest, inner, version in parts]
    return {RECEIPT: dump_receipt(records, claim_uid="u")}


@pytest.mark.parametrize(
    ("sub_path", "before", "after", "has_changed"),
    [
        (None, "raw::1", "raw::2", True),
        (None, "raw::1 more::2", "raw::1", True),
        (None, "raw::1", "raw::1 raw::2", True),
        (None, "raw::1", "raw::1 more::2", False),
        (None, ":images:1", ":images:1 :images:2", True),
        (None, ":images:1", ":images:1 :labels:2", False),
        (None, "::1", "::1 ::2", True),
        ("raw/train", "raw::1", "raw::2", True),
        ("coco/train", ":coco/train:1 :coco/val:2", ":coco/train:1 :coco/val:3", False),
        # A receipt that did not know the folder has learnt it.
        ("coco/train", "::1 ::2", ":coco/train:1 :coco/val:2", False),
    ],
)
def test_what_counts_as_new_data(sub_path, before, after, has_changed):
    recorded = Inputs.of({"metadata": {"annotations": read(receipt(before), sub_path).annotation}})

    assert bool(recorded.changes(read(receipt(after), sub_path))) is has_changed


def test_a_claim_that_has_gone_or_was_restored_trains_nothing():
    restored = {RECEIPT: dump_receipt([], claim_uid="another")}

    assert [read(receipt("raw::1")).changes(read(now)) for now in (None, restored)] == [[], []]


def test_a_load_that_was_cut_off_stops_the_task(monkeypatch):
    monkeypatch.setattr(inputs, "CHANGING_SECONDS", 0)

    with pytest.raises(KubetrainError, match="Run its pvc_data task again"):
        read({CHANGING: "true"})


def test_format_1_opens_whole():
    stored = Inputs.of(holding(FORMAT_1))

    assert stored == Inputs({"sets": {"raw": ["0123456789abcdef"]}}, {"train:latest": "sha256:ab"})
    assert stored.annotation == {INPUTS_ANNOTATION: FORMAT_1}


@pytest.mark.parametrize(
    ("text", "complaint"), [('{"version":2}', "Upgrade"), ('{"version":1}', "damaged"), ("[", "damaged")]
)
def test_inputs_that_cannot_be_read_are_never_guessed_at(text, complaint):
    with pytest.raises(KubetrainError, match=complaint):
        Inputs.of(holding(text))
