# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The record of a run, and the versioned ConfigMap in which it outlives its job. Pure."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

from ..._core.errors import KubetrainError
from ..._core.masking import Mask
from ..._kube.resources import CONFIG_MAP, Object, dig
from ..._programs.common.causes import DELETED, Loss
from ..._programs.common.ledger import Ledger
from ..._programs.common.names import CRON_LABEL, JOB_LABEL, PREFIX, PRIORITY_LABEL, QUEUE_LABEL
from ..._programs.common.sources import Sources
from ..._programs.common.times import later, now
from ..model.inputs import Inputs
from ..model.job import Job
from ..model.output import folder_of
from ..model.sealing import FORMATS, format_of
from ..model.state import FAILED, SUCCEEDED
from ..observe.logs import job_secrets, last_lines
from ..observe.sources import describe_sources
from ..observe.status import Observation
from .recipe import recipe_of

RECORD_LABEL = f"{PREFIX}record"
#: On a record whose folder is being deleted.
PRUNING_ANNOTATION = f"{PREFIX}pruning"
#: On a record: when a task went back to its run from a later one.
RECALLED_ANNOTATION = f"{PREFIX}recalled"
#: On a record that was pruned without its folder. It stays only so that a later prune can reach that.
RETIRED_ANNOTATION = f"{PREFIX}retired"
#: On a record, with a suffix for each task: since when that task has been about to use the run.
HOLD_PREFIX = f"{PREFIX}hold-"
#: That of a task which was killed lapses.
HOLD_SECONDS = 3600
RECORDED_LINES = 50
_KEY = "run.json"
_KUEUES = (QUEUE_LABEL, PRIORITY_LABEL)
_LISTED_PODS = 100
_KEPT_LOGS, _LONGEST_LOG = 4, 4000


@dataclass(frozen=True)
class Run:
    #: The module whose task made it.
    kind: str
    #: As `Intent.identity` gave it for its last job, sealed.
    identity: Object
    #: That job as a task returns it.
    result: Object
    #: Of the claim that has its folder. None if that had gone already.
    claim_uid: str | None
    #: For a job that carries it on.
    ledger: Ledger
    #: Whether it ended by an interruption, after which a task may carry it on unasked.
    resumable: bool = False
    #: Which of the job's labels its task gave.
    label_keys: Sequence[str] = ()
    #: Its ConfigMap, if it has one yet.
    stored: Object | None = None
    inputs: Inputs = field(default_factory=Inputs)

    @classmethod
    def of(cls, seen: Observation, claim: Object | None) -> Run:
        job, result = seen.job, seen.as_result()
        assert job.record is not None
        result = Mask(job_secrets(job)).result(result)  # First: a secret that has been cut in two would be missed.
        logs = list(result["logs"].items())[:_KEPT_LOGS]
        result |= {"pods": result["pods"][:_LISTED_PODS], "logs": {pod: log[-_LONGEST_LOG:] for pod, log in logs}}
        claim_uid = claim["metadata"]["uid"] if claim and has_written_to(job, claim) else None
        record, ledger = job.record, next_ledger(seen)
        labels = sorted(record.live.labels)
        return cls(record.kind, record.identity, result, claim_uid, ledger, seen.is_resumable, labels, None, job.inputs)

    @classmethod
    def read(cls, stored: Object) -> Run:
        """Raises for a record that cannot be understood, since guessing could train again."""
        title = f"The run record {stored['metadata']['namespace']}/{stored['metadata']['name']}"
        try:
            fields = json.loads(stored["data"][_KEY])
            if fields["version"] not in FORMATS:
                raise KubetrainError(
                    f"{title} is in format {fields['version']}, and this release of kubetrain.core reads up to"
                    f" format {FORMATS[-1]}. Upgrade the collection."
                )
            kind, identity, result, claim_uid = (fields[key] for key in ("kind", "intent", "job", "claim_uid"))
            ledger = Ledger.of(stored) or Ledger()
            run = cls(kind, identity, result, claim_uid, ledger, fields["resumable"], fields["label_keys"], stored)
            run.as_history()
        except (AttributeError, KeyError, TypeError, ValueError):
            raise KubetrainError(f"{title} is damaged. Restore that ConfigMap, or delete it.") from None
        return replace(run, inputs=Inputs.of(stored))

    def manifest(self) -> Object:
        fields: Object = {"kind": self.kind, "intent": self.identity, "job": self.result, "claim_uid": self.claim_uid}
        fields |= {"resumable": self.resumable, "label_keys": self.label_keys}
        text = json.dumps({"version": format_of(self.identity), **fields}, sort_keys=True)
        metadata = {
            "name": record_name(self.run_name),
            "namespace": self.result["namespace"],
            # The job's, so that one selector finds both.
            "labels": {**self.result["labels"], RECORD_LABEL: "run"},
            "annotations": {**self.ledger.annotation, **self.inputs.annotation},
        }
        return CONFIG_MAP.manifest(metadata, data={_KEY: text})

    @property
    def name(self) -> str:
        """That which its task gave, as a schedule's for each of its runs."""
        return str(self.result["labels"][JOB_LABEL])

    @property
    def run_name(self) -> str:
        return str(self.result["run_name"])

    @property
    def claim(self) -> str:
        return str(self.identity["output"]["claim"])

    @property
    def folder(self) -> str:
        return folder_of(self.run_name)

    @property
    def has_outcome(self) -> bool:
        return self.result["phase"] in (SUCCEEDED, FAILED)

    @property
    def succeeded(self) -> bool:
        return bool(self.result["phase"] == SUCCEEDED)

    @property
    def notes(self) -> dict[str, str]:
        return dig(self.stored, "metadata", "annotations") or {}

    @property
    def is_being_pruned(self) -> bool:
        return PRUNING_ANNOTATION in self.notes

    @property
    def is_retired(self) -> bool:
        return RETIRED_ANNOTATION in self.notes

    @property
    def is_pruned(self) -> bool:
        """No task is answered from it, and no history lists it."""
        return self.is_being_pruned or self.is_retired

    @property
    def is_held(self) -> bool:
        lapsed = later(now(), -HOLD_SECONDS)
        return any(key.startswith(HOLD_PREFIX) and since > lapsed for key, since in self.notes.items())

    @property
    def recalled_at(self) -> str:
        return self.notes.get(RECALLED_ANNOTATION, "")

    @property
    def age(self) -> tuple[str, str]:
        """Sorts oldest first."""
        return self.result["creation_time"], self.run_name

    def is_on(self, claim: Object | None) -> bool:
        return claim is not None and claim["metadata"]["uid"] == self.claim_uid

    def is_wanted_again(self, others: Iterable[Run]) -> bool:
        """Whether a task has gone back to it since the last success of its name was made, as a loop does to each."""
        return bool(self.recalled_at) and all(run.age[0] <= self.recalled_at for run in others if run.succeeded)

    def labelled(self, labels: Mapping[str, str]) -> Run:
        """With these in the place of the labels that its task gave. Kueue's say where it ran, and stay."""
        given = {key: value for key, value in labels.items() if key not in _KUEUES}
        kept = {
            key: value for key, value in self.result["labels"].items() if key not in self.label_keys or key in _KUEUES
        }
        return replace(self, result={**self.result, "labels": {**kept, **given}}, label_keys=sorted(given))

    def without_job(self) -> Run:
        """What its record means once its job has gone."""
        result = {**self.result, "tensorboard": None}
        if not self.has_outcome:
            message = "its job was deleted before a task saw it end."
            message += " Its own task resumes it." * (CRON_LABEL not in self.result["labels"])
            result |= {
                "phase": FAILED,
                "reason": DELETED,
                "message": message,
                "attempts": list(map(asdict, self.ledger.attempts)),
            }
        return replace(self, result=result, resumable=self.resumable or not self.has_outcome)

    def with_lines(self, count: int) -> Object:
        """The result, with at most so many lines of each log."""
        logs = {pod: last_lines(log, count) for pod, log in self.result["logs"].items() if count}
        lacking_in_1_1 = {"supervised": None, "sources": describe_sources(Sources(), self.inputs)}
        return {**lacking_in_1_1, **self.result, "logs": logs}

    def completing(self, result: Object) -> Object:
        """The result of its finished job, with what has gone with that job's pods."""
        if not self.has_outcome or result["uid"] != self.result["uid"]:
            return result
        hours = max(result["gpu_hours"], self.result["gpu_hours"])
        return {**result, "outputs": result["outputs"] or self.result["outputs"], "gpu_hours": hours}

    def as_history(self, log_lines: int = RECORDED_LINES) -> Object:
        recipe = recipe_of(self.identity)
        return {**self.with_lines(log_lines), "recipe": {"name": self.name, **recipe.pop("roles"), **recipe}}


def record_name(run_name: str) -> str:
    return f"kubetrain-run-{run_name}"


def has_written_to(job: Job, claim: Object) -> bool:
    """A claim that was made after the job's end only has the name of the one that it wrote to."""
    return bool(claim["metadata"]["creationTimestamp"] <= (job.state.completion_time or "~"))


def next_ledger(seen: Observation) -> Ledger:
    """For the job that follows this one in its run."""
    ledger, moment = seen.ledger, now()
    if not seen.state.finished and (ledger.start_time or ledger.number == ledger.floor):
        ledger = ledger.holding(0, moment).closing(Loss(DELETED), moment if ledger.start_time else None)
    return ledger.carried_on()
