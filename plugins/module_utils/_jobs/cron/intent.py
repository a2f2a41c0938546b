# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options of cron_tfjob as an intent: a tfjob's, with the schedule in its policy."""

from __future__ import annotations

from dataclasses import asdict, replace
from datetime import datetime

from ..._kube import values
from ..._kube.resources import Object, without_empty
from ..._task import Params
from ..intent import Intent
from ..options import Options
from ..tfjob.intent import TFJOB_OPTIONS, tfjob_intent
from .schedule import Schedule, format_time, now, read_schedule, read_time

KIND = "cron_tfjob"
DEFAULT_HISTORY = 10
#: The operator appends a dash and Unix seconds. A CronJob appends less, but a name should fit both backends.
RUN_SUFFIX = 11
#: The CronJob controller may miss a shorter deadline every time.
SHORTEST_DEADLINE = 10

SCHEDULE_OPTIONS: Options = {
    "schedule": {"type": "str"},
    "time_zone": {"type": "str"},
    "concurrency_policy": {"type": "str"},
    "history_limit": {"type": "int"},
    "end_time": {"type": "str"},
    "starting_deadline_seconds": {"type": "int"},
}
CRON_OPTIONS: Options = {**TFJOB_OPTIONS, **SCHEDULE_OPTIONS}


def cron_intent(params: Params, namespace: str) -> Intent:
    settings = _schedule_settings(params)
    intent = tfjob_intent(params, namespace, KIND, RUN_SUFFIX)
    # Unlike a job, a cron goes on making helper pods, so their options must reach it.
    helpers = without_empty(asdict(intent.helpers))
    return replace(intent, policy=without_empty({**intent.policy, **settings, "helpers": helpers}))


def run_intent(intent: Intent) -> Intent:
    """What each run is. Suspension and TensorBoard belong to the cron."""
    policy = {key: value for key, value in intent.policy.items() if key not in (*SCHEDULE_OPTIONS, "helpers")}
    return replace(intent, policy=policy, live=replace(intent.live, suspended=False, tensorboard={}))


def schedule_of(settings: Object) -> Schedule:
    return Schedule(settings["schedule"], settings.get("time_zone"))


def end_of(settings: Object) -> datetime | None:
    return read_time(settings["end_time"], "end_time") if settings.get("end_time") else None


def has_ended(settings: Object) -> bool:
    end = end_of(settings)
    return end is not None and end <= now()


def _schedule_settings(params: Params) -> Object:
    schedule = read_schedule(params.get("schedule"), params.get("time_zone"))
    choices = ("Allow", "Forbid", "Replace")
    policy = values.choice((params.get("concurrency_policy") or "").strip() or "Allow", "concurrency_policy", choices)
    end, history, deadline = (params.get(key) for key in ("end_time", "history_limit", "starting_deadline_seconds"))
    return {
        "schedule": schedule.expression,
        "time_zone": schedule.zone,
        "concurrency_policy": policy,
        "history_limit": DEFAULT_HISTORY if history is None else values.whole_number(history, "history_limit"),
        "end_time": format_time(read_time(end, "end_time", schedule.zone)) if end and end.strip() else None,
        "starting_deadline_seconds": (
            None if deadline is None else values.whole_number(deadline, "starting_deadline_seconds", SHORTEST_DEADLINE)
        ),
    }
