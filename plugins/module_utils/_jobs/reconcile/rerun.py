# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one decision of every job task: answer with a run that exists, carry it on, or start a new one.

A run is the task's own if it has the task's recipe and inputs. It is known by its job, or by its record.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from ..._programs.common.causes import DELETED
from ..model.inputs import Inputs
from ..model.intent import Intent
from ..model.job import Job
from ..model.output import folder_of
from ..model.record import require_known_format
from ..model.sealing import changes
from ..model.state import FAILED
from ..observe.status import Observation
from ..runs.recipe import has_recipe, recipe_changes
from ..runs.run import Run, next_ledger
from .past import Past
from .replacing import require_replaceable
from .resumption import Resumption

Look = Callable[[Job], Observation]
#: It is called only where the decision depends on it, and should remember its answer.
CurrentInputs = Callable[[], Inputs]


class Stage(Enum):
    UNFINISHED = auto()
    SUCCEEDED = auto()
    INTERRUPTED = auto()
    FAILED = auto()


class Step(Enum):
    #: Report it as it is, or wait for it.
    KEEP = auto()
    #: Carry it on, with the retries that it has left.
    RESUME = auto()
    #: Carry it on, with all its retries.
    RETRY = auto()
    START = auto()


KEEP, RESUME, RETRY, START = Step
_RERUN = ("never", "resume", "failed", "always")
#: By the stage of the task's own run and whether it has the task's other settings too: a step for each `rerun`.
_TABLE = {
    (Stage.UNFINISHED, True): (KEEP, KEEP, KEEP, KEEP),
    (Stage.UNFINISHED, False): (RETRY, RETRY, RETRY, START),
    (Stage.SUCCEEDED, True): (KEEP, KEEP, KEEP, START),
    (Stage.SUCCEEDED, False): (KEEP, KEEP, KEEP, START),
    (Stage.INTERRUPTED, True): (RESUME, RETRY, RETRY, START),
    (Stage.INTERRUPTED, False): (RETRY, RETRY, RETRY, START),
    (Stage.FAILED, True): (KEEP, RETRY, RETRY, START),
    (Stage.FAILED, False): (RETRY, RETRY, RETRY, START),
}


@dataclass(frozen=True)
class RunDecision:
    """With nothing set, a new run starts."""

    keeps: bool = False
    #: The earlier run that answers the task.
    recalled: Run | None = None
    resumption: Resumption | None = None
    #: For a job that is made, the inputs as they are now. For a run that answers, those that its record lacks too.
    inputs: Inputs = field(default_factory=Inputs)
    #: The inputs that make a run with the task's recipe out of date.
    changed_inputs: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def makes_job(self) -> bool:
        return not (self.keeps or self.recalled)


@dataclass(frozen=True)
class _Candidate:
    """A run with the task's recipe."""

    source: Job | Run
    stage: Stage
    identity: dict[str, Any]

    def changed_inputs(self, current: Inputs) -> list[str]:
        """A tag that moves does not throw away the work of a run that has not ended."""
        has_ended = self.stage in (Stage.SUCCEEDED, Stage.FAILED)
        return self.source.inputs.changes(current) if has_ended else list(self.source.inputs.changed_data(current))

    def step(self, intent: Intent[Any]) -> Step:
        rerun = intent.rerun_policy.rerun
        # Without a folder of its own, a failed run may have spoilt whatever it would go on from.
        if (self.stage, rerun, intent.output) == (Stage.FAILED, "failed", None):
            return START
        step = _TABLE[self.stage, not changes(self.identity, intent.identity)][_RERUN.index(rerun)]
        return step if step is KEEP or self.source.run_name else START


def decide_run(intent: Intent[Any], job: Job | None, past: Past, look: Look, current: CurrentInputs) -> RunDecision:
    """Raises where the task would destroy something unasked."""
    job = None if job is None or job.being_deleted else job
    if job:
        require_known_format(job.anchor)
    if job and job.is_ours and intent.timing:  # A schedule is edited in place.
        return RunDecision(keeps=True)
    of_job = _of_job(intent, job, past, look) if job else None
    if of_job and of_job.stage is Stage.UNFINISHED and of_job.step(intent) is KEEP:
        return RunDecision(keeps=True, inputs=current() if of_job.source.inputs == Inputs() else of_job.source.inputs)
    records = (run for run in past.of_recipe(intent) if not (of_job and run.run_name == of_job.source.run_name))
    own, changed = _own_run(intent, of_job, [_of_record(intent, run) for run in records], current())
    step = own.step(intent) if own else START
    if own and step is KEEP:
        inputs = own.source.inputs.completed(current())
        return (
            RunDecision(recalled=own.source, inputs=inputs)
            if isinstance(own.source, Run)
            else RunDecision(True, inputs=inputs)
        )
    if job:
        require_replaceable(intent, job, changed if of_job else (), resumes=own is of_job and step is not START)
    if own is None or step is START:
        return RunDecision(
            inputs=current(), changed_inputs=changed, warnings=list(_left_behind(intent, job, past, changed))
        )
    source = own.source
    ledger = source.ledger if isinstance(source, Run) else next_ledger(look(source))
    resumption = Resumption(str(source.run_name), ledger.carried_on(afresh=step is RETRY), source.inputs)
    return RunDecision(resumption=resumption, inputs=current())


def _of_job(intent: Intent[Any], job: Job, past: Past, look: Look) -> _Candidate | None:
    if not (
        job.record and job.is_ours and has_recipe(job.record.identity, intent.identity) and past.has_folder_of(job)
    ):
        return None
    # Until a verdict is stored, the judge may not share its controller's view.
    state = look(job).state if job.state.finished and not job.verdict else job.state
    if state.phase == FAILED:
        stage = Stage.INTERRUPTED if _goes_on(intent) and look(job).is_resumable else Stage.FAILED
    else:
        stage = Stage.SUCCEEDED if state.finished else Stage.UNFINISHED
    return _Candidate(job, stage, job.record.identity)


def _of_record(intent: Intent[Any], run: Run) -> _Candidate:
    is_interrupted = run.result["reason"] == DELETED or (run.resumable and _goes_on(intent))
    stage = Stage.SUCCEEDED if run.succeeded else Stage.INTERRUPTED if is_interrupted else Stage.FAILED
    return _Candidate(run, stage, run.identity)


def _goes_on(intent: Intent[Any]) -> bool:
    return intent.resumes and not intent.live.suspended


def _own_run(
    intent: Intent[Any], of_job: _Candidate | None, recorded: list[_Candidate], current: Inputs
) -> tuple[_Candidate | None, list[str]]:
    """The job, or else the last success, or else the last run. Where none is current, also what has changed."""
    known = [*recorded, *([of_job] if of_job else [])]
    changed = next(filter(None, (each.changed_inputs(current) for each in reversed(known))), [])
    # An input that a record lacks counts as unchanged only until another run shows that something has changed.
    fresh = [
        each
        for each in recorded
        if not each.changed_inputs(current) and not (changed and _lacks(each.source.inputs, current))
    ]
    best = max(reversed(fresh), key=lambda each: each.stage is Stage.SUCCEEDED, default=None)
    if of_job and not of_job.changed_inputs(current):
        is_outdone = best and best.stage is Stage.SUCCEEDED and of_job.stage is Stage.FAILED
        return best if is_outdone and intent.rerun_policy.rerun == "never" else of_job, []
    return best, [] if best else changed


def _lacks(recorded: Inputs, current: Inputs) -> bool:
    return recorded.completed(current) != recorded


def _left_behind(intent: Intent[Any], job: Job | None, past: Past, changed: Sequence[str]) -> Iterator[str]:
    """For a task that asks to resume, where the last run has failed and is another's."""
    last = next((run for run in reversed(past.usable(intent))), None)
    if job and job.record and job.is_ours:
        name, identity, has_failed = job.run_name, job.record.identity, job.state.phase == FAILED
    elif last:
        name, identity, has_failed = last.run_name, last.identity, not last.succeeded
    else:
        return
    differences = [*(change.field for change in recipe_changes(identity, intent.identity)), *changed]
    if not (intent.rerun_policy.rerun == "resume" and has_failed and name and differences):
        return
    if claim := identity.get("output", {}).get("claim"):
        mount = f"{{claim: {claim}, sub_path: {folder_of(name)}, path: /previous, read_only: true}}"
        way = f"add {mount} to data, and have the trainer load them from /previous"
    else:
        way = f"point the trainer to where it saved them under KUBETRAIN_RUN_NAME={name}"
    yield (
        f"{intent} does not resume its failed run {name}, which differs in {', '.join(differences[:12])}: it starts a"
        f" new run, with an empty folder. To go on from the old checkpoints, {way}."
    )
