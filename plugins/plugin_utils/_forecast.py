# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Carries `Task.forecast` from one task in check mode to the next, whose worker is another process."""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ansible import constants

from ..module_utils._core.task import Result

Forecast = dict[str, str]


def with_forecast(run: Callable[[Forecast], Result]) -> Result:
    """Runs a task in check mode on the playbook's forecast, and keeps what the task changed in it."""
    while True:
        with _stored() as stored:
            before, after = dict(stored), dict(stored)
        result = run(after)
        changes = {claim: receipt for claim, receipt in after.items() if receipt != before.get(claim)}
        if result.get("failed") or not changes:
            return result
        with _stored() as stored:
            # Where another host was quicker with the same claim, this task must build on what that one would leave.
            if all(stored.get(claim) in (before.get(claim), receipt) for claim, receipt in changes.items()):
                stored.update(changes)
                return result


def drop_forecast() -> None:
    _path().unlink(missing_ok=True)


def _path() -> Path:
    """Ansible makes the folder for one run, and removes it. A program that forks several playbooks shares it."""
    return Path(constants.DEFAULT_LOCAL_TMP) / f"kubetrain-forecast-{os.getppid()}.json"


@contextmanager
def _stored() -> Iterator[Forecast]:
    with _path().open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        forecast = json.loads(file.read() or "{}")
        yield forecast
        file.truncate(0)
        json.dump(forecast, file)
