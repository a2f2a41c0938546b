# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Edits a schedule in place, without harming its runs."""

from __future__ import annotations

import json
from typing import Any

from ..._core.errors import KubetrainError
from ..._kube.client import Client, ignoring
from ..._kube.resources import CONFIG_MAP, CRON_JOB, Object, Resource, dig, without_empty
from ..._pods.volumes import config_map_name
from ..._programs.common.names import JOB_LABEL
from ..._programs.common.objects import owner_uids
from ..model.backend import Adjuster, Adjustment, Reading
from ..model.intent import Intent
from ..model.job import Job
from ..model.sealing import changes
from ..model.state import SUSPENDED
from ..model.workload import Workload
from ..model.writes import Delete
from .backend import is_overdue, scheduler_of
from .end_timer import renewing_timer, timer_name
from .timing import has_ended, run_intent, schedule_of, timing_of


class Editor(Adjuster):
    def read(self, client: Client, workload: Workload, job: Job) -> Reading:
        intent, scheduler = workload.intent, scheduler_of(job)
        related: dict[Resource, list[Object]] = {}
        if not scheduler.keeps_end_time:
            timer = client.get(CRON_JOB, job.namespace, timer_name(intent))
            related[CRON_JOB] = [timer] if timer else []
        if is_outdated(intent, job) or _timing_patch(intent, job):
            with ignoring(403, 404):
                maps = client.list(CONFIG_MAP, job.namespace, f"{JOB_LABEL}={job.name}").items
                if maps:
                    resource = scheduler.run_backend.resource
                    related[resource] = client.list(resource, job.namespace, scheduler.run_selector(job)).items
                    related[CONFIG_MAP] = maps
        return Reading(job, related)

    def plan(self, workload: Workload, reading: Reading) -> Adjustment:
        intent, job = workload.intent, reading.job
        timer = renewing_timer(intent, job, reading.related[CRON_JOB]) if CRON_JOB in reading.related else []
        return Adjustment(
            patch=without_empty({"spec": _timing_patch(intent, job)}),
            render_anew=is_outdated(intent, job),
            writes=[*_removing_unused_files(intent, reading), *timer],
            restored=[f"{CRON_JOB.kind}/{timer_name(intent)}"] if timer else [],
            warnings=guard_catch_up(intent, job),
        )

    def halt(self, client: Client, job: Job) -> Adjustment:
        return Adjustment({} if job.anchor["spec"].get("suspend") else {"spec": {"suspend": True}})


def is_outdated(intent: Intent[Any], job: Job) -> bool:
    recorded = scheduler_of(job).template(job).record
    if job.record is None or recorded is None:
        return True
    return bool(changes(job.record.identity, intent.identity)) or recorded.live != run_intent(intent).live


def guard_catch_up(intent: Intent[Any], job: Job) -> list[str]:
    """Controllers apply a new schedule to the time since the last run, so an edit or a resume can start one at once.

    Returns the warning of that. Raises where it would stop a run unasked.
    """
    new, old = timing_of(intent), scheduler_of(job).timing(job)
    if intent.live.suspended or has_ended(new):
        return []
    resumed = job.state.phase == SUSPENDED
    moved = (old.schedule, old.time_zone or "UTC") != (new.schedule, new.time_zone or "UTC")
    unblocked = old.concurrency_policy == "Forbid" != new.concurrency_policy
    was, deadline = old.starting_deadline_seconds, new.starting_deadline_seconds
    extended = was is not None and (deadline is None or deadline > was)
    if not (resumed or moved or unblocked or extended) or not is_overdue(job, schedule_of(new), deadline):
        return []
    active = [run["name"] for run in dig(job.anchor, "status", "active") or []]
    if new.concurrency_policy == "Replace" and active and intent.rerun_policy.replace != "always":
        raise KubetrainError(
            f"{job} was left alone: after this change it would at once make up for a missed tick, and with Replace"
            f" that stops {', '.join(active)}. Let the run finish, or set replace: always."
        )
    return [f"{job} has missed a tick of {new.schedule!r}, so it starts one run as soon as it may."]


def _timing_patch(intent: Intent[Any], job: Job) -> Object:
    actual = {"suspend": False, **job.anchor["spec"]}
    return {key: value for key, value in scheduler_of(job).timing_fields(intent).items() if actual.get(key) != value}


def _removing_unused_files(intent: Intent[Any], reading: Reading) -> list[Delete]:
    """Each version of `config_files` is a ConfigMap. The previous one stays: a run of it may be starting just now."""
    job, maps = reading.job, reading.related.get(CONFIG_MAP, [])
    runs = reading.related.get(scheduler_of(job).run_backend.resource, [])
    mentions = json.dumps([config_map_name(intent.name, intent.mounts), *(run["spec"] for run in (job.anchor, *runs))])
    unused = (item for item in maps if job.uid in owner_uids(item) and item["metadata"]["name"] not in mentions)
    return [Delete(CONFIG_MAP, item) for item in unused]
