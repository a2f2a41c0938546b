# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What is known of the earlier runs of a job's name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..._kube.client import Client
from ..._kube.resources import CLAIM, Object
from ..._programs.common.names import JOB_LABEL
from ..model.intent import Intent
from ..model.job import Job
from ..runs.recipe import has_recipe
from ..runs.run import Run, has_written_to
from ..runs.store import list_runs


@dataclass(frozen=True)
class Past:
    """The output claim of a job, and the records of its name, oldest first. Without `output` there are none."""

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

    def usable(self, intent: Intent[Any]) -> list[Run]:
        """Those of the task's kind that still have their folders, as they read without their jobs."""
        return [
            run.without_job()
            for run in self.runs
            if run.kind in (intent.kind, intent.formerly) and run.is_on(self.claim) and not run.is_pruned
        ]

    def of_recipe(self, intent: Intent[Any]) -> list[Run]:
        return [run for run in self.usable(intent) if has_recipe(run.identity, intent.identity)]

    def needs_note(self, recalled: Run, intent: Intent[Any]) -> bool:
        """Whether the record lacks the task's labels, or would pass for outdated."""
        is_latest = recalled.run_name == self.runs[-1].run_name
        return is_relabelled(recalled, intent) or not (is_latest or recalled.is_wanted_again(self.runs))

    def has_folder_of(self, job: Job) -> bool:
        if not (job.output and job.state.finished):
            return True
        run = self.of_job(job)
        if run and (run.is_being_pruned or run.has_outcome):
            return run.is_on(self.claim) and not run.is_being_pruned
        return self.claim is not None and has_written_to(job, self.claim)


def is_relabelled(run: Run, intent: Intent[Any]) -> bool:
    return bool(run.labelled(intent.live.labels).result["labels"] != run.result["labels"])
