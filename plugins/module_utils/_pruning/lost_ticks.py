# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gives a record to each folder of a scheduled run whose job went before a task saw it.

`Replace` deletes such jobs, and so does the controller's limit on history. Only the claim still knows of them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from .._jobs.listing import ListedRun
from .._jobs.model.output import folder_of
from .._jobs.model.state import PENDING
from .._jobs.runs.run import Run
from .._jobs.runs.store import annotate
from .._kube.client import Client, ignoring
from .._kube.resources import CONFIG_MAP
from .._programs.common.ledger import Ledger
from .._programs.common.names import CRON_LABEL, PREFIX
from .._programs.common.times import later, now

#: On the record of a schedule's run: every earlier folder of that schedule has been given a record.
_SEARCHED_ANNOTATION = f"{PREFIX}searched"
#: No schedule had `output` before. It tells the minutes in a run's name from a date such as 20260131.
_EARLIEST = "2025-01-01T00:00:00Z"
_UNKNOWN = {"uid": "", "phase": PENDING, "reason": "", "message": "", "start_time": None, "completion_time": None}
_EMPTY = {"gpu_hours": 0, "attempts": [], "pods": [], "logs": {}, "outputs": {}}


def unsearched(entries: Iterable[ListedRun]) -> list[ListedRun]:
    """Of each schedule and claim the newest recorded run, if folders before it may lack a record."""
    newest: dict[tuple[str, str], ListedRun] = {}
    for entry in entries:
        if entry.run and entry.run.stored and entry.claim and CRON_LABEL in entry.result["labels"]:
            newest.setdefault((entry.run.name, entry.run.claim), entry)
    return [entry for entry in newest.values() if entry.run and _SEARCHED_ANNOTATION not in entry.run.notes]


def record_lost(client: Client, newest: Run, folders: Sequence[str]) -> None:
    """`folders` are those of no listed run. A record that exists stays."""
    for name, time in _ticks(newest.name, folders):
        if time < newest.age[0] and name != newest.run_name:
            own = {"name": name, "run_name": name, "creation_time": time}
            output = {"claim": newest.claim, "path": folder_of(name)}
            result = {**newest.result, **_UNKNOWN, **_EMPTY, **own, "output": output}
            with ignoring(409):
                client.create(CONFIG_MAP, replace(newest, result=result, ledger=Ledger(), resumable=False).manifest())
    annotate(client, newest, {_SEARCHED_ANNOTATION: now()}, exact=False)


def _ticks(schedule: str, folders: Iterable[str]) -> Iterator[tuple[str, str]]:
    """A CronJob names a run by the Unix minute, and the cron operator by the second."""
    for name in folders:
        of, _dash, stamp = name.rpartition("-")
        if of == schedule and stamp.isascii() and stamp.isdigit() and len(stamp) in (8, 10):
            time = later("1970-01-01T00:00:00Z", int(stamp) * (60 if len(stamp) == 8 else 1))
            yield from [(name, time)] * (time >= _EARLIEST)
