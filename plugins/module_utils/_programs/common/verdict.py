# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The verdict: a job's outcome and the evidence for it, kept on its anchor. Nothing else writes one."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from typing import NamedTuple

from .causes import Loss
from .ledger import MOST_STALLS
from .masking import MASK, SHORTEST_SECRET, masked, masked_outputs, secret_forms
from .names import INDEX_ANNOTATION, VERDICT_ANNOTATION
from .objects import Object, main_name

FORMAT_VERSION = 1
SUCCEEDED, FAILED = "Succeeded", "Failed"
INTERRUPTED, UNCONFIRMED = "Interrupted", "Unconfirmed"
RECORDED_PODS = 16
#: All of an object's annotations share 256 KiB.
LARGEST = 150_000
_KEPT_LABELS = ("role", "index", "attempt", "container", "runner")


class Outcome(NamedTuple):
    phase: str
    reason: str
    message: str


class Evidence(NamedTuple):
    """A pod as `summary` keeps it, and the end of its log."""

    pod: Object
    log: str


class Verdict(NamedTuple):
    """As it is stored. The pods' termination messages hold the job's outputs."""

    phase: str
    reason: str
    message: str
    time: str | None
    pods: list[Object]
    #: By pod name.
    logs: dict[str, str]

    @classmethod
    def of(cls, anchor: Object) -> Verdict | None:
        try:
            stored = json.loads(anchor["metadata"]["annotations"][VERDICT_ANNOTATION])
            return cls._make({"time": None, "pods": [], "logs": {}, **stored}[key] for key in cls._fields)
        except (AttributeError, KeyError, TypeError, ValueError):
            return None


def interrupted(loss: Loss, stalls: int = 0) -> Outcome:
    if stalls < MOST_STALLS:
        return Outcome(FAILED, INTERRUPTED, f"it was interrupted: {loss}.")
    how = loss.recurring or "before it ran"
    return Outcome(FAILED, INTERRUPTED, f"it was interrupted {stalls} times in a row {how}: {loss}.")


def evidence_of(pod: Object, log: str, longest_log: int, secrets: Collection[str]) -> Evidence:
    """The log is masked first: a secret that has been cut in two would be missed."""
    return Evidence(summary(pod), _masked(log, secrets)[-longest_log:])


def summary(pod: Object) -> Object:
    """What a later reader needs of a pod that may be gone by then."""
    metadata, status = pod["metadata"], pod["status"]
    fields = ("name", "state", "lastState", "restartCount")
    notes = metadata.get("annotations", {})
    return {
        "metadata": {
            **{key: metadata[key] for key in ("name", "uid", "creationTimestamp")},
            "labels": {key: value for key, value in metadata["labels"].items() if key.endswith(_KEPT_LABELS)},
            "annotations": {key: value for key, value in notes.items() if key == INDEX_ANNOTATION},
        },
        "spec": {
            "nodeName": pod["spec"].get("nodeName"),
            "containers": [{"name": main_name(pod)}],
        },
        "status": {
            **{key: status[key] for key in ("phase", "reason", "message") if key in status},
            **{
                group: [{key: item[key] for key in fields if key in item} for item in status.get(group, [])]
                for group in ("initContainerStatuses", "containerStatuses")
            },
        },
    }


def verdict_patch(
    uid: str, outcome: Outcome, time: str | None, evidence: Iterable[Evidence], secrets: Collection[str]
) -> Object:
    """The patch that records this on the anchor with this UID. Where room is short, the first logs are kept."""

    def with_message_masked(fields: Object) -> Object:
        mask = _masked_message if "exitCode" in fields else _masked
        return {**fields, "message": mask(fields["message"], secrets)} if "message" in fields else fields

    kept = list({each.pod["metadata"]["name"]: each for each in evidence}.items())[:RECORDED_PODS]
    verdict = {"version": FORMAT_VERSION, **outcome._asdict(), "time": time, "pods": [each.pod for _, each in kept]}
    verdict = json.loads(json.dumps(verdict), object_hook=with_message_masked)
    logs = {name: each.log for name, each in kept if each.log}
    while len(text := json.dumps({**verdict, "logs": logs})) > LARGEST and logs:
        logs.popitem()
    return {"metadata": {"uid": uid, "annotations": {VERDICT_ANNOTATION: text}}}


def _masked_message(text: str, secrets: Collection[str]) -> str:
    """A termination message holds a job's outputs, or else text that may have been cut."""
    try:
        json.loads(text.lstrip("\ufeff"))
    except (ValueError, RecursionError):
        return _masked(text, secrets)
    return masked_outputs(text.encode(errors="replace"), _forms(secrets)).decode(errors="replace")


def _masked(text: str, secrets: Collection[str]) -> str:
    """Also a secret's end, where the text was cut off in the middle of it."""
    forms = _forms(secrets)
    data = masked(text.encode(errors="replace"), forms)
    head = data[:SHORTEST_SECRET]
    ends = (form[at:] for form in forms for at in range(len(form) - SHORTEST_SECRET + 1) if form.startswith(head, at))
    cut = max((len(end) for end in ends if data.startswith(end)), default=0) if head else 0
    return (MASK * bool(cut) + data[cut:]).decode(errors="replace")


def _forms(secrets: Collection[str]) -> list[bytes]:
    """Short ones too: a task knows a password in a URL for one."""
    return secret_forms([secret.encode(errors="replace") for secret in secrets], shortest=1)
