# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a schedule adds to a job's result: its timing, its next ticks and its runs."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict
from itertools import islice, takewhile

from ..._core.errors import KubetrainError
from ..._kube.client import Client, ignoring
from ..._kube.resources import Object, dig
from ..model.job import Job
from ..model.state import SUSPENDED
from ..observe.logs import with_logs
from ..observe.looking import observe
from .backend import last_tick, scheduler_of
from .expressions import format_time, now, read_schedule
from .timing import end_of

NEXT_RUNS = 5


def next_runs(job: Job) -> list[str] | None:
    """None where the schedule cannot be read: another's invalid one, or without the library."""
    timing = scheduler_of(job).timing(job)
    with suppress(KubetrainError):
        schedule, end = read_schedule(timing.schedule, timing.time_zone), end_of(timing)
        ticks = () if job.state.phase == SUSPENDED else schedule.times_after(now(), last_tick(job))
        return [format_time(tick) for tick in takewhile(lambda tick: not end or tick < end, islice(ticks, NEXT_RUNS))]
    return None


def describe_schedule(client: Client, job: Job, runs: list[Job], log_lines: int) -> Object:
    timing = asdict(scheduler_of(job).timing(job))
    del timing["starting_deadline_seconds"]
    observed = list(observe(client, runs).values())
    return {
        **timing,
        "history_limit": scheduler_of(job).history_limit(job),
        "last_schedule_time": dig(job.anchor, "status", "lastScheduleTime"),
        "next_runs": next_runs(job),
        "runs": [with_logs(client, seen, log_lines).as_result() for seen in observed],
    }


def runs_of(client: Client, job: Job) -> list[Job]:
    scheduler = scheduler_of(job)
    with ignoring(403, 404):
        listed = client.list(scheduler.run_backend.resource, job.namespace, scheduler.run_selector(job))
        return scheduler.own_runs(job, listed.items)
    return []
