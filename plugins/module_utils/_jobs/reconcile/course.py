# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a task does about what it finds: keep the job, answer from a record, resume a run, or start a new one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..._kube.client import Client
from ..._kube.resources import CLAIM, Object
from ..._programs.common.causes import DELETED
from ..._programs.common.names import JOB_LABEL
from ..model.intent import Intent
from ..model.job import Job
from ..model.record import require_known_format
from ..model.sealing import changes
from ..model.state import FAILED
from ..observe.status import Observation
from ..runs.recipe import has_recipe
from ..runs.run import Run, has_written_to, next_ledger
from ..runs.store import list_runs
from .consent import is_kept
from .resumption import Resumption, resumption_of

Look = Callable[[Job], Observation]


@dataclass(frozen=True)
class Course:
    """With nothing set, a new run starts."""

    keeps: bool = False
    #: The earlier run that answers the task.
    recalled: Run | None = None
    resumption: Resumption | None = None

    @property
    def makes_job(self) -> bool:
        return not (self.keeps or self.recalled)


@dataclass(frozen=True)
class Past:
    """The output claim of a job, and the records of its name, oldest first."""

    claim: Object | None = None
    runs: Sequence[Run] = ()

    @classmethod
    def read(cls, client: Client, intent: Intent[Any]) -> Past:
        """Read it after the job: a run is recorded before its job is deleted."""
        if intent.output is None or intent.timing:
            return cls()
        claim = client.get(CLAIM, intent.namespace, intent.output.claim)
        return cls(claim, list_runs(client, intent.namespace, f"{JOB_LABEL}={intent.name}"))

    def of_job(self, job: Job) -> Run | None:
        return next((run for run in self.runs if run.result["uid"] == job.uid), None)

    def needs_note(self, recalled: Run, intent: Intent[Any]) -> bool:
        """Whether the record lacks the task's labels, or would pass for outdated."""
        is_latest = recalled.run_name == self.runs[-1].run_name
        return is_relabelled(recalled, intent) or not (is_latest or recalled.is_wanted_again(self.runs))

    def has_folder_of(self, job: Job) -> bool:
        if not job.state.finished:
            return True
        run = self.of_job(job)
        if run and (run.is_being_pruned or run.has_outcome):
            return run.is_on(self.claim) and not run.is_being_pruned
        return self.claim is not None and has_written_to(job, self.claim)


def is_relabelled(run: Run, intent: Intent[Any]) -> bool:
    return bool(run.labelled(intent.live.labels).result["labels"] != run.result["labels"])


def course_of(intent: Intent[Any], job: Job | None, past: Past, look: Look) -> Course:
    """Raises where the task would destroy something without consent."""
    job = None if job is None or job.being_deleted else job
    if intent.output is None or intent.timing:
        kept, resumption = is_kept(intent, job), resumption_of(intent, job, look) if job else None
        return Course(kept and not resumption, resumption=resumption)
    if job and job.record and job.is_ours:
        require_known_format(job.anchor)
        if has_recipe(job.record.identity, intent.identity) and past.has_folder_of(job):
            return _with_its_job(intent, job, past, look)
    run = _earlier_run(intent, past)
    if run and (run.succeeded or not _is_tried_again(intent, run)):
        return Course(recalled=run)
    is_kept(intent, job)
    if run is None:
        return Course()
    is_asked = intent.consent.rerun != "never" or bool(changes(run.identity, intent.identity))
    return Course(resumption=Resumption(run.run_name, run.ledger.carried_on(afresh=is_asked)))


def _with_its_job(intent: Intent[Any], job: Job, past: Past, look: Look) -> Course:
    """The job has the task's recipe, if perhaps other memory or placement."""
    rerun = intent.consent.rerun
    if not job.state.finished:
        if is_kept(intent, job, resumes=rerun != "always"):
            return Course(keeps=True)
    elif rerun == "always":
        is_kept(intent, job)
    elif job.state.phase != FAILED:
        return Course(keeps=True)
    elif rerun == "never" and (resumption := resumption_of(intent, job, look)):
        return Course(resumption=resumption)
    elif rerun == "never" and (earlier := _earlier_run(intent, past)) and earlier.succeeded:
        return Course(recalled=earlier)
    elif is_kept(intent, job):
        return Course(keeps=True)
    if rerun == "always":
        return Course()
    return Course(resumption=Resumption(str(job.run_name), next_ledger(look(job)).carried_on(afresh=True)))


def _earlier_run(intent: Intent[Any], past: Past) -> Run | None:
    """Of the task's recipe, the last that succeeded, or else the last."""
    if intent.consent.rerun == "always":
        return None
    runs = [
        run.without_job()
        for run in past.runs
        if run.kind in (intent.kind, intent.formerly) and run.is_on(past.claim) and not run.is_being_pruned
    ]
    matching = (run for run in runs if has_recipe(run.identity, intent.identity))
    return max(matching, key=lambda run: (run.succeeded, run.age), default=None)


def _is_tried_again(intent: Intent[Any], failed: Run) -> bool:
    if intent.consent.rerun != "never" or changes(failed.identity, intent.identity):
        return True
    return failed.result["reason"] == DELETED or (failed.resumable and intent.resumes and not intent.live.suspended)
