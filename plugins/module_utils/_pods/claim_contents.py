# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a claim's annotations say that it holds, and the `digest` by which `pvc_data` names a task's part of that.

A digest does not say which sources it covers. Among a few, every choice is tried; among many, `pvc_data` notes it.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from .._kube.resources import Object, dig
from .._programs.loader.problem import Problem
from .._programs.loader.receipt import SourceRecord, parse_receipt
from .._programs.loader.tree import digest_of

RECEIPT = "kubetrain.io/receipt"
#: In the place of the receipt, while a load moves files or after one was cut off in that.
CHANGING = "kubetrain.io/changing"
#: On a claim of many sources: for each recent digest, how the digests of its sources begin.
DIGEST_PARTS = "kubetrain.io/digest-parts"
_FEW_SOURCES = 12
_MAX_NOTES_BYTES = 32_000
_PART_LENGTH = 8


def noted_records(claim: Object) -> list[SourceRecord] | None:
    """The receipt as the claim's annotation has it; None where only the volume can tell."""
    try:
        records, document = parse_receipt(dig(claim, "metadata", "annotations", RECEIPT) or "")
    except ValueError:
        return None
    # A claim made from a saved manifest carries the annotation, but not the data.
    return records if document.get("claim_uid") == claim["metadata"]["uid"] else None


def as_forecast(claim: Object, forecast: Mapping[str, str]) -> Object:
    """The claim with the receipt that earlier tasks in check mode would have left on it; see `Task.forecast`."""
    metadata = claim["metadata"]
    if metadata["uid"] not in forecast:
        return claim
    notes = {key: value for key, value in (metadata.get("annotations") or {}).items() if key != CHANGING}
    return {**claim, "metadata": {**metadata, "annotations": {**notes, RECEIPT: forecast[metadata["uid"]]}}}


def data_digest(records: Iterable[SourceRecord], keys: Collection[str] = ()) -> str:
    """Of the sources with these keys, or of all. One that is not loaded yet is stood in for by its key."""
    return _combined(_parts(records, keys))


def holds(claim: Object, digest: str) -> bool | None:
    """Whether the claim still holds the sources of the task that returned `digest`, whatever else it holds.

    None where that cannot be told: the claim has no valid receipt (as while a load moves files), or it has many
    sources and no note of this digest.

    A digest from check mode may be of data that is not loaded yet, or a stand-in for it,
    so in check mode False is no reason to refuse.
    """
    try:
        records = noted_records(claim)
    except Problem:  # A later release wrote it.
        return None
    if records is None:
        return None
    if digest == data_digest(records):
        return True
    # A record without a key has lost files to another task.
    whole = {record.digest for record in records if record.key}
    if len(whole) <= _FEW_SOURCES:
        return _is_made_of_some(digest, whole)
    notes = _noted_parts(claim)
    if digest in notes:
        return digest == _combined(part for part in whole if part[:_PART_LENGTH] in notes[digest])
    # Its task may have run while the sources were still few.
    noted = {start for starts in notes.values() for start in starts}
    rest = {part for part in whole if part[:_PART_LENGTH] not in noted}
    return (len(rest) <= _FEW_SOURCES and _is_made_of_some(digest, rest)) or None


def parts_annotation(claim: Object, keys: Collection[str]) -> dict[str, str]:
    """The annotation that `holds` still lacks to judge the digest of these sources; mostly none."""
    records = noted_records(claim) or []
    digest, notes = data_digest(records, keys), _noted_parts(claim)
    if len(records) <= _FEW_SOURCES or digest in notes:
        return {}
    notes[digest] = sorted(part[:_PART_LENGTH] for part in _parts(records, keys))
    while len(text := json.dumps(notes, separators=(",", ":"))) > _MAX_NOTES_BYTES:
        del notes[next(iter(notes))]
    return {DIGEST_PARTS: text}


def _parts(records: Iterable[SourceRecord], keys: Collection[str]) -> set[str]:
    digests = {record.key: record.digest for record in records}
    return {digests.get(key, key) for key in keys or digests}


def _combined(parts: Iterable[str]) -> str:
    return f"sha256:{digest_of(sorted(parts))}"


def _is_made_of_some(digest: str, parts: set[str]) -> bool:
    choices = (choice for count in range(len(parts) + 1) for choice in itertools.combinations(parts, count))
    return any(_combined(choice) == digest for choice in choices)


def _noted_parts(claim: Object) -> dict[str, list[str]]:
    with suppress(ValueError, TypeError, AttributeError):
        notes = json.loads(dig(claim, "metadata", "annotations", DIGEST_PARTS) or "{}")
        return {digest: [str(start) for start in starts] for digest, starts in notes.items()}
    return {}
