import hashlib
import json
from dataclasses import replace
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._pods.claim_contents import (
    RECEIPT,
    data_digest,
    holds,
    noted_records,
    parts_annotation,
)
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.receipt import SourceRecord, dump_receipt


class Claim:
    """A claim's annotations, as tasks of pvc_data leave them."""

    def __init__(self):
        self.records, self.annotations = {}, {}
        self.object = {"metadata": {"uid": "u", "annotations": self.annotations}}

    def load(self, version, *dests):
        for dest in dests:
            key = f"{dest} {version}"
            self.records[dest] = SourceRecord(key, dest, "", hashlib.sha256(key.encode()).hexdigest(), "", 1, 1)
        self.note()
        keys = [self.records[dest].key for dest in dests]
        self.annotations.update(parts_annotation(self.object, keys))
        return data_digest(self.records.values(), keys)

    def note(self):
        self.annotations[RECEIPT] = dump_receipt(self.records.values(), claim_uid="u")


@pytest.mark.parametrize("mine", [1, 3, 40])
@pytest.mark.parametrize("others", [1, 9, 200])
def test_a_digest_is_held_beside_other_dests_until_one_of_its_own_is_replaced(mine, others):
    claim, dests = Claim(), [f"mine/{index}" for index in range(mine)]
    digest = claim.load(1, *dests)
    theirs = claim.load(1, *(f"theirs/{index}" for index in range(others)))
    assert (holds(claim.object, digest), holds(claim.object, theirs)) == (True, True)
    assert claim.load(1, *dests) == digest

    claim.load(2, dests[0])

    assert (holds(claim.object, digest), holds(claim.object, theirs)) == (False, True)


def test_a_source_that_lost_files_to_another_task_is_not_held():
    claim = Claim()
    digest = claim.load(1, "a")
    claim.records["a"] = replace(claim.records["a"], key="")
    claim.load(1, "b")

    assert holds(claim.object, digest) is False
    assert holds(claim.object, data_digest(noted_records(claim.object))) is True


def test_notes_stay_small_and_an_unchanged_task_adds_none():
    claim, dests = Claim(), [str(index) for index in range(300)]
    digests = [claim.load(version, *dests) for version in range(15)]

    assert sum(map(len, claim.annotations.values())) < 100_000
    assert not parts_annotation(claim.object, [record.key for record in claim.records.values()])
    assert [holds(claim.object, digests[index]) for index in (0, -2, -1)] == [None, False, True]


@pytest.mark.parametrize(
    "receipt", ["", "{", '{"version":1,"claim_uid":"other","sources":[]}', '{"version":99,"claim_uid":"u"}']
)
def test_without_a_valid_receipt_nothing_can_be_told(receipt):
    assert holds({"metadata": {"uid": "u", "annotations": {RECEIPT: receipt}}}, "sha256:0") is None


def test_the_digest_of_a_released_receipt_stays_the_same():
    claim = json.loads((Path(__file__).parent / "receipt-1/claim.json").read_text())
    lines = f'"{"1" * 64}"\n"{"2" * 64}"\n'
    digest = f"sha256:{hashlib.sha256(lines.encode()).hexdigest()}"
    keys = ["e74c0b7a494eff4b57ad407e88cc651b", "3080a4cca4ca0a6f167e260a706ae6dc"]

    assert data_digest(noted_records(claim), keys) == digest
    assert holds(claim, digest) is True
    assert holds(claim, data_digest(noted_records(claim), [*keys, "not loaded yet"])) is False
