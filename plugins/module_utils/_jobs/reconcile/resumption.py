# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Carries a run on in a new job, since a Job that has failed cannot start again."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from ..._kube.client import Client, ignoring
from ..._kube.resources import SERVICE, Object, dig
from ..._programs.common.ledger import Ledger
from ..._programs.common.names import JOB_LABEL, PREFIX, RUN_ANNOTATION
from ..model.inputs import Inputs
from ..model.intent import Intent
from ..model.job import Job
from ..model.workload import Workload
from ..model.writes import Create, Delete, Write

_IDENTITY_ANNOTATION = f"{PREFIX}identity"


@dataclass(frozen=True)
class Resumption:
    run_name: str
    ledger: Ledger
    #: Those with which the run began.
    inputs: Inputs


@dataclass(frozen=True)
class Bookmark:
    """Holds a run's name between the deletion of one job and the creation of the next, in case the playbook dies.

    It is a Service, which every account that runs jobs may make.
    """

    #: What has its name now.
    holder: Object | None = None

    @classmethod
    def find(cls, client: Client, job: str) -> Bookmark:
        with ignoring(403):
            return cls(client.get(SERVICE, client.namespace, _bookmark_name(job)))
        return cls()

    @property
    def leftover(self) -> Object | None:
        return self.holder if dig(self.holder, "metadata", "annotations", _IDENTITY_ANNOTATION) else None

    def resumption(self, intent: Intent[Any], current: Inputs) -> Resumption | None:
        notes, ledger = dig(self.holder, "metadata", "annotations") or {}, Ledger.of(self.holder or {})
        wanted = notes.get(_IDENTITY_ANNOTATION) == _digest(intent) and intent.rerun_policy.rerun != "always"
        if not (wanted and ledger) or any((inputs := Inputs.of(self.holder)).changed_data(current)):
            return None
        return Resumption(notes[RUN_ANNOTATION], ledger, inputs)

    def writes(self, workload: Workload, resumption: Resumption | None) -> tuple[list[Write], list[Write]]:
        """Those before the earlier job is deleted, and those after the new one is made."""
        intent = workload.intent
        clearing: list[Write] = [Delete(SERVICE, self.leftover)] if self.leftover else []
        # With `output`, the run's record holds its name.
        if resumption is None or intent.output or (self.holder and not self.leftover):
            return clearing, []
        if resumption == self.resumption(intent, workload.placement.inputs):
            return [], clearing
        notes = {RUN_ANNOTATION: resumption.run_name, _IDENTITY_ANNOTATION: _digest(intent)}
        metadata = {
            "name": _bookmark_name(intent.name),
            "namespace": intent.namespace,
            "labels": {JOB_LABEL: intent.name},
            "annotations": {**notes, **resumption.ledger.annotation, **resumption.inputs.annotation},
        }
        service = SERVICE.manifest(metadata, spec={"clusterIP": "None"})
        return [*clearing, Create(service, tried=False, optional=True)], [Delete(SERVICE, service, optional=True)]


def used_bookmark(client: Client, job: Job) -> Object | None:
    """Left by a playbook that died just after it had made this job. It would revive the run once the job is gone."""
    floor = job.ledger.floor if job.ledger else 0
    leftover = Bookmark.find(client, job.name).leftover if floor else None
    ledger = leftover and Ledger.of(leftover)
    return leftover if ledger and ledger.number <= floor else None


def bookmarked_jobs(client: Client) -> set[str] | None:
    """The names of the jobs that have a bookmark, or None for an account that may not list Services."""
    with ignoring(403):
        services = client.list(SERVICE, client.namespace, JOB_LABEL).items
        return {service["metadata"]["labels"][JOB_LABEL] for service in services if Bookmark(service).leftover}
    return None


def _bookmark_name(job: str) -> str:
    return f"{job}-resume"


def _digest(intent: Intent[Any]) -> str:
    return hashlib.sha256(json.dumps([intent.kind, intent.identity], sort_keys=True).encode()).hexdigest()
