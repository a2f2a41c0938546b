# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which jobs and runs a policy lets go. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .._core import values
from .._core.errors import InputError
from .._core.task import Params
from .._jobs.listing import ListedRun
from .._jobs.model.state import SUCCEEDED
from .._jobs.runs.run import Run
from .._programs.common.causes import DELETED
from .._programs.common.names import JOB_LABEL
from .._programs.common.times import seconds_between

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = re.compile(
    r"(\d{1,9}(?:\.\d{1,9})?) *(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?) *"
)


@dataclass(frozen=True)
class Policy:
    keep_last: int
    #: In seconds since a run's end.
    older_than: int
    delete_outputs: bool

    @classmethod
    def from_params(cls, params: Params) -> Policy:
        keep_last = values.whole_number(params["keep_last"], "keep_last")
        return cls(keep_last, _seconds(params["older_than"]), params["delete_outputs"])


def expired(entries: Sequence[ListedRun], policy: Policy, now: str) -> Iterator[tuple[ListedRun, str | None]]:
    """Those past `keep_last` and `older_than`, each with why its name still needs it. All come newest first."""
    names: dict[tuple[str, str], list[ListedRun]] = {}
    for entry in entries:
        names.setdefault((entry.result["kind"], entry.result["labels"][JOB_LABEL]), []).append(entry)
    found: dict[int, str | None] = {}
    for named in names.values():
        # A run that is out of the history takes the place of none that is in it.
        listed = [entry for entry in named if not _is_retired(entry)]
        found |= {id(entry): reason for entry, reason in _of_one_name(named, policy, now) if _is_retired(entry)}
        found |= {id(entry): reason for entry, reason in _of_one_name(listed, policy, now)}
    return ((entry, found[id(entry)]) for entry in entries if id(entry) in found)


def _is_retired(entry: ListedRun) -> bool:
    return entry.run is not None and entry.run.is_retired


def _of_one_name(entries: Sequence[ListedRun], policy: Policy, now: str) -> Iterator[tuple[ListedRun, str | None]]:
    counted, has_success = 0, False
    last_success = [entry.run for entry in entries if entry.run and entry.run.succeeded][:1]
    for entry in entries:
        result, run = entry.result, entry.run
        if entry.seen and (not entry.seen.state.finished or entry.seen.will_resume):
            continue
        if run and run.is_pruned and not policy.delete_outputs:
            continue
        if run and run.is_being_pruned:  # An earlier task was cut off, and the folder may be half gone.
            yield entry, None
            continue
        # A run whose claim has gone must not take the place of one that is of use.
        is_void = run is not None and entry.claim is None
        is_past = counted >= policy.keep_last
        # Nor must one whose job was deleted unfinished.
        counted += not is_void and result["reason"] != DELETED
        reason = None if is_void or not policy.keep_last else _still_needed(entry, has_success, last_success)
        has_success |= bool(run and entry.claim and run.succeeded)  # One without a folder leaves no model.
        age = seconds_between(result["completion_time"] or result["creation_time"], now)
        if (is_void or is_past) and max(age, 0) >= policy.older_than:
            yield entry, reason


def _still_needed(entry: ListedRun, has_later_success: bool, last_success: Sequence[Run]) -> str | None:
    if not has_later_success and entry.result["phase"] == SUCCEEDED:
        return "it is the newest success of its name"
    if not has_later_success and entry.result["reason"] == DELETED:
        return "no task saw it end, so it may be the newest success of its name"
    if entry.run and not entry.run.is_retired and entry.run.is_wanted_again(last_success):
        return "its task has gone back to it"
    return None


def _seconds(given: object) -> int:
    text = values.text(given).strip().lower()
    if text in ("", "0"):
        return 0
    # To some, 6M is six months.
    if len(text) > 100 or _PART.sub("", text) or re.search(r"\d *M(?![A-Za-z])", str(given)):
        raise InputError(f"older_than: {given!r} is not an age. Give it a unit, as in 90s, 30m, 12h, 14d or 2w.")
    return int(sum(float(amount) * _UNITS[unit[0]] for amount, unit in _PART.findall(text)))
