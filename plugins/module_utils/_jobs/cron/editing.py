# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keeps an edit of a cron from harming its runs."""

from __future__ import annotations

import json

from ..._errors import KubetrainError
from ..._kube.client import Client, ignoring
from ..._kube.resources import CONFIG_MAP, dig
from ..._task import Task
from ..backend import SUSPENDED, Job
from ..intent import Intent
from ..names import JOB_LABEL
from ..pods import owner_uids
from .backend import CronBackend, is_overdue
from .intent import has_ended, schedule_of


def guard_catch_up(task: Task, intent: Intent, job: Job) -> None:
    """Controllers apply a new schedule to the time since the last run, so an edit or a resume can start one at once."""
    assert isinstance(job.backend, CronBackend)
    policy, before = intent.policy, job.backend.settings(job)
    if intent.live.suspended or has_ended(policy):
        return
    resumed = job.state.phase == SUSPENDED
    moved = (before["schedule"], before["time_zone"] or "UTC") != (policy["schedule"], policy.get("time_zone", "UTC"))
    replaces = policy["concurrency_policy"] == "Replace"
    unblocked = before["concurrency_policy"] == "Forbid" != policy["concurrency_policy"]
    was, deadline = job.anchor["spec"].get("startingDeadlineSeconds"), policy.get("starting_deadline_seconds")
    extended = was is not None and (deadline is None or deadline > was)
    if not (resumed or moved or unblocked or extended) or not is_overdue(job, schedule_of(policy), deadline):
        return
    active = [run["name"] for run in dig(job.anchor, "status", "active") or []]
    if replaces and active and task.params["replace"] != "always":
        raise KubetrainError(
            f"{job} was left alone: after this change it would at once make up for a missed tick, and with Replace"
            f" that stops {', '.join(active)}. Let the run finish, or set replace: always."
        )
    task.warn(f"{job} has missed a tick of {policy['schedule']!r}, so it starts one run as soon as it may.")


def remove_unused_files(client: Client, before: Job, job: Job) -> None:
    """Each version of `config_files` is a ConfigMap. The previous one stays: a run of it may be starting just now."""
    assert isinstance(job.backend, CronBackend)
    with ignoring(403, 404):
        maps = client.list(CONFIG_MAP, job.namespace, f"{JOB_LABEL}={job.name}").items
        if len(maps) > 1:
            runs = client.list(job.backend.run_backend.resource, job.namespace, job.backend.run_selector(job)).items
            mentions = json.dumps([anchor["spec"] for anchor in (before.anchor, job.anchor, *runs)])
            for config_map in maps:
                if job.uid in owner_uids(config_map) and config_map["metadata"]["name"] not in mentions:
                    client.delete(CONFIG_MAP, config_map, "Background")
