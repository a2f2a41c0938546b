# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read, plan, try, apply. Whoever creates the anchor owns the run, and everyone else plans again."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ..._core.errors import KubetrainError
from ..._core.task import Progress
from ..._kube.client import Client, ignoring
from ..._kube.namespaces import is_missing, prepare_namespace
from ..._kube.resources import SERVICE, Object
from ..model.backend import Adjustment, Backend
from ..model.inputs import Inputs
from ..model.intent import Intent, RerunPolicy
from ..model.job import Job, JobKind
from ..model.output import folders_named_in
from ..model.placement import Placement
from ..model.record import sub_paths_of
from ..model.state import SUSPENDED
from ..model.writes import CreateAnchor, Delete, RemoveAnchor
from ..observe.looking import look_at
from ..runs.holds import BeingPrunedError, Place, holding
from ..runs.run import Run
from ..runs.store import note_recall
from .apply import Application, LostRaceError
from .choice import choose
from .companions import Owner
from .discovery import NewJob, discover_kept, discover_new, new_run_name
from .dry_run import try_plan
from .expiry import spare_outcome
from .folders import require_folders
from .inputs import InputReader, note_inputs
from .lookup import find_job
from .past import Past, is_relabelled
from .plan import Action, Plan, plan_kept, plan_new, plan_removal
from .queueing import halting
from .rerun import RunDecision, decide_run
from .resumption import Bookmark, Resumption
from .siblings import is_precedent, plan_sibling
from .suspension import metered, plan_suspension, require_suspendable

ATTEMPTS = 8


@dataclass(frozen=True)
class Converged:
    action: Action
    before: Job | None
    #: In check mode, the job as it would be.
    job: Job | None
    restored: Sequence[str] = ()
    warnings: Sequence[str] = ()
    #: An earlier run that answers the task. There is then no `job`.
    recalled: Run | None = None
    #: For a job that was made, what jobs like it can go by.
    precedent: NewJob | None = None
    #: The inputs for which it trains again.
    changed_inputs: Sequence[str] = ()


@dataclass(frozen=True)
class Converger:
    client: Client
    kind: JobKind
    #: The name of a backend, or `auto`.
    requested: str
    check_mode: bool
    #: For a deletion.
    timeout: int | None
    progress: Progress
    #: The kind that ran the job before, if the task says so.
    formerly: str | None = None
    #: As `Task.forecast`.
    forecast: Mapping[str, str] = field(default_factory=dict)

    def inputs_of(self, intent: Intent[Any], past: Past) -> InputReader:
        return InputReader(self.client, intent, past, self.check_mode, self.forecast, self.progress)

    def present(self, intent: Intent[Any], create_namespace: bool = False) -> Converged:
        if create_namespace and is_missing(self.client):
            preview = self._preview(intent)  # First, so that bad input makes no namespace.
            prepare_namespace(self.client, True, self.check_mode)
            if self.check_mode:
                return preview
        return self._converge(intent, only_resume=False)

    def present_like(self, precedent: NewJob, intent: Intent[Any], may_resume: bool) -> Converged:
        """For the sibling of a job that was just made. The caller has seen no job, pod or run of its name."""
        if intent.output or not (may_resume and Bookmark.find(self.client, intent.name).leftover):
            plan = plan_sibling(precedent, intent)
            assert plan.rendered is not None
            with suppress(LostRaceError):
                return self._apply(plan, _unmade(self.kind, plan.backend, plan.rendered.anchor), is_clear=True)
        return self.present(replace(intent, rerun_policy=replace(intent.rerun_policy, rerun="never")))

    def resumed(self, intent: Intent[Any]) -> Converged:
        """Carries on the job that a wait has seen interrupted or without its account, unless someone else has."""
        return self._converge(replace(intent, rerun_policy=RerunPolicy(replace="never")), only_resume=True)

    def _converge(self, intent: Intent[Any], only_resume: bool) -> Converged:
        for _attempt in range(ATTEMPTS):
            job = self._find(intent.name)
            past = Past.read(self.client, intent)
            inputs = self.inputs_of(intent, past)
            decision = decide_run(intent, job, past, partial(look_at, self.client), Inputs if only_resume else inputs)
            is_gone = (job is None or job.being_deleted) and decision.makes_job
            if only_resume and is_gone and (intent.output or not Bookmark.find(self.client, intent.name).leftover):
                raise KubetrainError(f"{intent} was interrupted, and then deleted while the task waited.")
            try:
                outcome = self._follow(decision, intent, job, past, only_resume)
                warnings = [*inputs.warnings, *decision.warnings, *outcome.warnings]
                return replace(outcome, warnings=warnings, changed_inputs=decision.changed_inputs)
            except LostRaceError:
                # The winner's run is the one that was asked for.
                intent = replace(intent, rerun_policy=replace(intent.rerun_policy, rerun="never"))
        raise KubetrainError(f"{intent} keeps being changed by others. Try again.")

    def suspended(self, name: str, force: bool, uid: str | None = None) -> Converged:
        """With a `uid`, no later job of that name is touched."""
        for _attempt in range(ATTEMPTS):
            job = self._find(name)
            if job is None or job.being_deleted or uid not in (None, job.uid):
                raise KubetrainError(
                    f"{self.kind.name} {self.client.namespace}/{name} does not exist, so it cannot be suspended."
                    " Check the name, or give its image and other options to create it suspended."
                )
            require_suspendable(job, force)
            adjustment = Adjustment() if job.is_over else halting(self.client, job)
            with suppress(LostRaceError):
                return self._carry_out(metered(self.client, plan_suspension(job, adjustment)))
        raise KubetrainError(f"{job} keeps being changed by others. Try again.")

    def absent(self, name: str, force: bool) -> Converged:
        job = self._find(name)
        nothing = Plan(Action.NONE, Owner(self.kind.name, name), self.kind, self.kind.backends[0], None, [])
        plan = plan_removal(job, force) if job else nothing
        if leftover := None if self.kind.runs else Bookmark.find(self.client, name).leftover:
            plan = replace(plan, writes=[Delete(SERVICE, leftover), *plan.writes])  # Or it would revive the run.
        return self._carry_out(plan) if plan.writes else Converged(Action.NONE, None, None)

    def _find(self, name: str) -> Job | None:
        return find_job(self.client, self.kind, name, self.requested, self.formerly)

    def _preview(self, intent: Intent[Any]) -> Converged:
        """The job as it would be made in a namespace that has no rules."""
        choice = choose(self.client, self.kind, self.requested, intent, Placement(new_run_name(intent)), None)
        backend = choice.backend
        installed, workload = backend.as_installed(self.client), self.kind.connected(intent, backend, choice.placement)
        warnings = [*choice.warnings, *workload.warnings, *installed.review(workload)]
        anchor = installed.render(workload, lambda _role, template: template).anchor
        return Converged(Action.CREATED, None, _unmade(self.kind, backend, anchor), warnings=warnings)

    def _follow(
        self, decision: RunDecision, intent: Intent[Any], job: Job | None, past: Past, in_a_wait: bool
    ) -> Converged:
        if decision.recalled:
            return self._recall(intent, job, decision.recalled, past, decision.inputs)
        if not (job and decision.keeps):
            return self._make(decision, intent, job, past)
        plan = plan_kept(discover_kept(self.client, intent, job, doubts_account=in_a_wait))
        starts = job.state.phase == SUSPENDED and not (job.state.start_time or intent.live.suspended)
        with self._mounting(intent) if plan.rendered or starts else nullcontext():
            outcome = self._carry_out(metered(self.client, plan) if intent.live.suspended else plan)
        if not self.check_mode:
            spare_outcome(self.client, outcome.job or job)
            note_inputs(self.client, job, past, decision.inputs)
        return outcome

    def _recall(self, intent: Intent[Any], job: Job | None, run: Run, past: Past, inputs: Inputs) -> Converged:
        action = Action.PATCHED if is_relabelled(run, intent) else Action.NONE
        noted = replace(run.labelled(intent.live.labels), inputs=inputs)
        if (past.needs_note(run, intent) or inputs != run.inputs) and not self.check_mode:
            with ignoring(*[403] * (action is Action.NONE)):  # An account that may only read still gets its answer.
                if not note_recall(self.client, noted, past.runs):
                    raise LostRaceError
        return Converged(action, job, None, warnings=_running_on(job), recalled=noted)

    def _make(self, decision: RunDecision, intent: Intent[Any], job: Job | None, past: Past) -> Converged:
        # In check mode an earlier task may be the one that makes it.
        if intent.output and not (past.claim or intent.timing or self.check_mode):
            raise KubetrainError(
                f"{intent} was not started: its output claim {intent.output.claim} does not exist. Create it"
                " (pvc_data does), or correct the name."
            )
        if decision.changed_inputs:
            self.progress(f"{intent} is out of date: {', '.join(decision.changed_inputs)} changed")
        plan = plan_new(
            discover_new(self.client, self.kind, self.requested, intent, decision.inputs, job, decision.resumption)
        )
        # A probe might find no room beside the job that this one replaces.
        has_run = job and job.state.start_time and (decision.resumption or not job.state.finished)
        in_use = sub_paths_of(job.record.identity) if has_run and job and job.record else []
        with self._holding_own(intent, decision.resumption, past), self._mounting(intent, in_use):
            return self._carry_out(plan)

    @contextmanager
    def _mounting(self, intent: Intent[Any], in_use: Sequence[Place] = ()) -> Iterator[None]:
        """The folders that its pods are going to read are there, and no prune takes them before it sees the job."""
        mounts, named = intent.claim_mounts, folders_named_in(json.dumps(intent.identity))
        places = [(mount.claim, path) for mount in mounts for path in (mount.sub_path or "", *named)]
        with holding(self.client, str(intent), places, self.check_mode) as runs:
            if not (self.check_mode or intent.live.suspended):
                trained = ((run.claim, run.folder) for run in runs.values() if run.succeeded)
                require_folders(self.client, intent, [*in_use, *trained], self.timeout, self.progress)
            yield

    @contextmanager
    def _holding_own(self, intent: Intent[Any], resumption: Resumption | None, past: Past) -> Iterator[None]:
        """The recorded run that it resumes. If a prune was quicker, the next round starts a new one."""
        own = [(run.claim, run.folder) for run in past.runs if resumption and run.run_name == resumption.run_name]
        with ExitStack() as held:
            try:
                runs = held.enter_context(holding(self.client, str(intent), own, self.check_mode))
            except BeingPrunedError:
                raise LostRaceError from None
            if len(runs) < len(own):
                raise LostRaceError
            yield

    def _carry_out(self, plan: Plan) -> Converged:
        return self._apply(*try_plan(self.client, plan, self.check_mode))

    def _apply(self, plan: Plan, job: Job | None, is_clear: bool = False) -> Converged:
        """`job` is the one that check mode reports."""
        action = plan.action
        if not self.check_mode:
            application = Application(self.client, plan, self.timeout, self.progress, is_clear)
            try:
                application.run()
            except KubetrainError as error:
                raise _half_done(error, plan, application) from None
            job, action = application.job, action if application.made else Action.NONE
        precedent = plan.found if plan.found and is_precedent(plan.found) else None
        return Converged(action, plan.before, job, plan.restored, plan.warnings, precedent=precedent)


def _unmade(kind: JobKind, backend: Backend, anchor: Object) -> Job:
    return Job(kind, backend, {**anchor, "metadata": {**anchor["metadata"], "uid": ""}})


def _running_on(other: Job | None) -> list[str]:
    if other is None or other.being_deleted or other.state.finished:
        return []
    return [f"An earlier run has this recipe. {other}, which has another and has not finished, was left alone."]


def _half_done(error: KubetrainError, plan: Plan, application: Application) -> KubetrainError:
    """The error, with what the writes before it have done."""
    made, job, details = {type(write) for write in application.made}, application.job, dict(error.details)
    done = ""
    if job and CreateAnchor in made:
        gpus = 0 if job.kind.runs or job.state.phase == SUSPENDED else job.gpus
        holding = f", and its pods may hold {gpus} GPU{'s' * (gpus != 1)}" if gpus else ""
        done = f" {job} was {plan.action.value} before that{holding}. Run the task again, or set state: absent."
        details["action"] = plan.action.value
    elif RemoveAnchor in made:
        done = f" The earlier {plan.before} was deleted before that. Run the task again to make the new one."
        details["action"] = Action.DELETED.value
    reported = KubetrainError(f"{error}{done}", **{**details, "changed": bool(made or details.get("changed"))})
    reported.warnings += plan.warnings  # The next run may find the job in place, and not repeat them.
    return reported
