# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The records of a schedule's runs. Nothing in the cluster may write one, so a finished run waits for a task."""

from __future__ import annotations

from ..._kube.client import Client
from ..._programs.common.names import CRON_LABEL
from ..model.job import Job
from ..model.state import FAILED, SUCCEEDED
from ..observe.looking import observe
from ..runs.store import is_recorded, list_runs, record_run
from .backend import scheduler_of
from .status import runs_of


def record_ticks(client: Client, schedule: Job, trims: bool = True, unfinished: bool = False) -> None:
    """Records the runs that have ended, or all, and with `trims` applies `history_limit` in the controller's place."""
    if not (schedule.output and schedule.is_ours):
        return
    runs = [run for run in runs_of(client, schedule) if not run.being_deleted and (unfinished or run.state.finished)]
    records = {run.run_name: run for run in list_runs(client, schedule.namespace, f"{CRON_LABEL}={schedule.name}")}
    news = [run for run in runs if run.output and not is_recorded(records.get(run.name), run, run.state.finished)]
    for seen in observe(client, news).values():
        record_run(client, seen)
    limit = scheduler_of(schedule).history_limit(schedule)
    for phase in (SUCCEEDED, FAILED) if trims else ():
        for run in [run for run in reversed(runs) if run.state.phase == phase][limit:]:
            client.delete(run.backend.resource, run.anchor, "Background")
