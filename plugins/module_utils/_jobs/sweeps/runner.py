# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Brings the jobs of a sweep in line with its points, a limited number at a time."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ..._core.errors import KubetrainError
from ..._kube.resources import CLAIM, POD
from ..._pods.diagnosis import Finding
from ..._programs.common.names import JOB_LABEL, SWEEP_LABEL
from ..._programs.common.objects import is_active
from ..listing import jobs_by_backend
from ..model.intent import RerunPolicy
from ..model.job import Job
from ..model.placement import Placement
from ..model.state import FAILED, SUSPENDED
from ..observe.logs import with_logs
from ..observe.looking import look_at, observe
from ..observe.status import Observation
from ..observe.wait import Report, WaitOptions, wait_for_jobs
from ..reconcile.account import forget_refusals, has_own_account, is_without_account
from ..reconcile.companions import wanted_companions
from ..reconcile.converge import Converged, Converger
from ..reconcile.discovery import NewJob, as_far_as_it_applies
from ..reconcile.ending import conclude
from ..reconcile.giving_back import free_gpus
from ..reconcile.nudging import Nudger
from ..reconcile.past import Past
from ..reconcile.plan import Action, metadata_patch
from ..reconcile.quota import never_fits, unless_over_quota
from ..reconcile.removal import force_delete_stranded
from ..reconcile.rerun import decide_run
from ..reconcile.resumption import bookmarked_jobs
from ..runs.run import RECORDED_LINES, Run
from ..runs.store import is_recorded, list_runs, record_run
from .trials import Trial

T = TypeVar("T")
AT_ONCE = 16


class Sweep:
    """All that it must know is in the jobs and their records, so a later task carries on where one was killed."""

    def __init__(self, converger: Converger, name: str, trials: Sequence[Trial], max_parallel: int | None) -> None:
        self._converger, self._client, self._max_parallel = converger, converger.client, max_parallel
        self.name, self.trials = name, trials
        self._by_name = {trial.intent.name: trial for trial in trials}
        #: The jobs of points that it no longer has, by name.
        self.dropped: dict[str, Job] = {}
        #: What was done to those.
        self.other_actions: dict[str, Action] = {}
        self.warnings: list[str] = []
        self._outdated: list[Trial] = []
        self._nudge = Nudger(self._client)
        #: The UIDs of dropped jobs that will never run, and so take no place.
        self._stuck: set[str] = set()
        self._has_asked_again = False

    def __str__(self) -> str:
        return f"sweep {self._client.namespace}/{self.name}"

    def read(self) -> None:
        """Reads all points in a few requests, and raises for any that could not be converged unasked."""
        jobs = self._jobs()
        seen = observe(self._client, list(jobs.values()))
        pasts = self._pasts()
        # The points differ only in their variables.
        readers = [self._converger.inputs_of(trial.intent, pasts(trial)) for trial in self.trials[:1]]
        for trial in self.trials:
            job, past = jobs.pop(trial.intent.name, None), pasts(trial)
            if job and job.kind is not self._converger.kind:
                raise KubetrainError(f"{self} has made {job}. To change its kind, remove it first with state: absent.")
            decision = decide_run(trial.intent, job, past, lambda job: seen[job.uid], readers[0])
            trial.run, trial.is_due = decision.recalled, decision.makes_job
            trial.is_new = decision.makes_job and not (job or decision.resumption)
            trial.has_failed = bool(job and job.state.phase == FAILED and not seen[job.uid].is_resumable)
            if run := decision.recalled:
                self._outdated += [trial] * (past.needs_note(run, trial.intent) or decision.inputs != run.inputs)
            if job and decision.keeps:
                trial.seen, trial.run = seen[job.uid], past.of_job(job)
                is_held = job.state.phase == SUSPENDED and not trial.intent.live.suspended
                trial.is_due = is_held or (trial.seen.is_resumable and _resumes(trial))
                is_outdated = decision.inputs != job.inputs or _is_outdated(trial.seen, trial)
                self._outdated += [trial] * (not trial.is_due and is_outdated)
            elif job and not job.state.finished and job.state.phase != SUSPENDED:
                # It has a place already, and keeps it.
                self._outdated += [trial] * trial.is_due
                self.dropped |= {} if trial.is_due else {job.name: job}
                trial.is_due = False
        self.dropped |= jobs
        self.warnings += [self._in_general(text, self.trials[0]) for reader in readers for text in reader.warnings]

    def converge(self, all_at_once: bool) -> None:
        """Starts as many points as may run."""
        self._record([trial for trial in self.trials if trial.seen])
        for trial in self.trials:
            if trial.seen and not self._converger.check_mode:
                self._nudge(trial.seen)
        outdated, self._outdated = self._outdated, []
        self._each(self._present, outdated)
        self._start(all_at_once)

    def wait(self, options: WaitOptions) -> None:
        """Until every point has ended, or with `until` until those that were started are so."""
        began = time.monotonic()
        options = replace(
            options,
            log_lines=0,
            force_delete=partial(force_delete_stranded, self._client),
            nudge=self._nudge,
            on_end=self._take,
        )
        for trial in self.trials[:1]:  # The points differ only in their variables.
            options = replace(options, never_fits=partial(self._never_fits, trial))
        while jobs := self._running(with_dropped=self._has_backlog):
            reports = wait_for_jobs(
                self._client, jobs, options.after(time.monotonic() - began), self._converger.progress, self._ends_round
            )
            for report in reports:
                self._take(report.seen)
            is_restored = self._restore_account(reports)
            for report in (report for report in reports if report.failure and not report.seen.state.finished):
                if report.seen.job.name in self.dropped and not report.timed_out:
                    self._stuck.add(report.seen.job.uid)
                elif not (is_restored and is_without_account(report)):
                    said = self._free_gpus(report)
                    raise KubetrainError(f"{report.failure}{said}\nThe next run of this task carries {self} on.")
            if options.until != "finished" and not (is_restored or any(each.seen.state.finished for each in reports)):
                return
            if options.timeout and time.monotonic() - began >= options.timeout and self._has_backlog:
                raise KubetrainError(f"{self} is not done after wait_timeout ({options.timeout} s). Run it again.")
            self._start(all_at_once=False)

    def _never_fits(self, trial: Trial, seen: Observation, refusal: Finding) -> Finding | None:
        return None if seen.job.name in self.dropped else never_fits(self._client, trial.intent, seen, refusal)

    def _restore_account(self, reports: Sequence[Report]) -> bool:
        """Whether the supervisors' account had gone missing, and may be back, by this task or by another."""
        names = (report.seen.job.name for report in reports if is_without_account(report))
        trial = next((self._by_name[name] for name in names if name not in self.dropped), None)
        if trial is None or has_own_account(trial.intent):
            return False
        if self._converger.resumed(trial.intent).restored:
            trial.act(Action.PATCHED)
        elif self._has_asked_again:
            return False
        self._has_asked_again = True
        for job in self._running(with_dropped=False):
            forget_refusals(self._client, job)
        return True

    def _free_gpus(self, report: Report) -> str:
        """What keeps one point from starting keeps the others too."""
        if report.obstacle is None:
            return ""
        stuck = self._by_name[report.seen.job.name]
        others = [job for job in self._running(with_dropped=False) if job.uid != report.seen.job.uid]
        alike = list(observe(self._client, others).values())
        said, suspended = free_gpus(self._converger, stuck.intent, report.seen, report.obstacle, alike)
        for name in suspended:
            self._by_name[name].act(Action.PATCHED)
        return said

    def suspend_dropped(self) -> None:
        unfinished = [job for job in self.dropped.values() if not (job.state.finished or job.being_deleted)]
        self._to_dropped(unfinished, lambda converger, job: converger.suspended(job.name, False, job.uid))

    def remove_dropped(self) -> None:
        self._to_dropped(list(self.dropped.values()), lambda converger, job: converger.absent(job.name, False))

    def _to_dropped(self, jobs: list[Job], change: Callable[[Converger, Job], Converged]) -> None:
        def apply(job: Job) -> None:
            outcome = change(replace(self._converger, kind=job.kind, requested=job.backend.name), job)
            self.other_actions |= {} if outcome.action is Action.NONE else {job.name: outcome.action}
            self.dropped[job.name] = outcome.job or job
            self.warnings += outcome.warnings

        self._each(apply, jobs)

    def _jobs(self) -> dict[str, Job]:
        """Where one backend has every point, the others are not asked."""
        jobs: dict[str, Job] = {}
        names = self._by_name.keys()
        for found in jobs_by_backend(self._client, self._converger.kind, f"{SWEEP_LABEL}={self.name}"):
            jobs |= {job.name: job for job in found}
            if names and names <= jobs.keys():
                break
        return jobs

    def _pasts(self) -> Callable[[Trial], Past]:
        output = self.trials[0].intent.output if self.trials else None
        claim = self._client.get(CLAIM, self._client.namespace, output.claim) if output else None
        runs: dict[str, list[Run]] = {}
        for run in list_runs(self._client, self._client.namespace, f"{SWEEP_LABEL}={self.name}") if output else ():
            runs.setdefault(run.name, []).append(run)
        return lambda trial: Past(claim, runs.get(trial.intent.name, []))

    @property
    def _has_backlog(self) -> bool:
        return any(trial.is_due for trial in self.trials)

    def _running(self, with_dropped: bool) -> list[Job]:
        dropped = [job for job in self.dropped.values() if not job.state.finished and job.state.phase != SUSPENDED]
        dropped = [job for job in dropped if job.uid not in self._stuck]
        return [*(trial.seen.job for trial in self.trials if trial.seen and trial.is_active), *dropped * with_dropped]

    def _start(self, all_at_once: bool) -> None:
        """A point that turns out to be done, by another task or in a record, leaves its place to the next."""
        while due := [trial for trial in self.trials if trial.is_due]:
            limit = None if all_at_once else self._max_parallel
            room = len(due) if limit is None else limit - len(self._running(with_dropped=True))
            if room <= 0:
                return
            # What has begun comes first, and another try last.
            self._present_all(sorted(due, key=lambda trial: (trial.has_failed, trial.seen is None))[:room])

    def _present_all(self, trials: list[Trial]) -> None:
        """What a new point shows of the cluster holds for the other new ones."""
        new = [trial for trial in trials if trial.is_new]
        self._each(self._present, [trial for trial in trials if not trial.is_new])
        precedent = self._present(new[0]).precedent if new else None
        if not (precedent and new[1:]):
            self._each(self._present, new[1:])
            return
        taken, bookmarked = self._names_in_use(), bookmarked_jobs(self._client)

        def present_like(trial: Trial) -> None:
            name = trial.intent.name
            self._present(trial, None if name in taken else precedent, bookmarked is None or name in bookmarked)

        self._each(present_like, new[1:])

    def _names_in_use(self) -> set[str]:
        """By pods, which may outlive their jobs for a while, and by runs that others have made since they were read."""
        labels, client = f"{SWEEP_LABEL}={self.name}", self._client
        pods = filter(is_active, client.list(POD, client.namespace, labels).items)
        runs = list_runs(client, client.namespace, labels) if self.trials[0].intent.output else []
        return {*(pod["metadata"]["labels"].get(JOB_LABEL) for pod in pods), *(run.name for run in runs)}

    def _present(self, trial: Trial, precedent: NewJob | None = None, may_resume: bool = True) -> Converged:
        converger, intent, trial.is_new = self._converger, trial.intent, False
        outcome = converger.present_like(precedent, intent, may_resume) if precedent else converger.present(intent)
        # Whatever follows is for the run that has just been asked for.
        trial.intent = replace(trial.intent, rerun_policy=RerunPolicy(replace="never"))
        trial.act(outcome.action)
        self.warnings += [self._in_general(warning, trial) for warning in outcome.warnings]
        trial.is_due, trial.run, trial.seen = False, outcome.recalled, None
        if outcome.job:
            is_new = outcome.action in (Action.CREATED, Action.REPLACED, Action.RESUMED)
            trial.seen = Observation(outcome.job) if is_new else look_at(self._client, outcome.job)
        return outcome

    def _in_general(self, warning: str, trial: Trial) -> str:
        return warning.replace(trial.intent.name, f"{self.name}-*")

    def _ends_round(self, report: Report) -> bool:
        is_stuck = bool(report.failure) and not report.seen.state.finished
        return is_stuck or report.seen.is_resumable or (self._has_backlog and report.seen.state.finished)

    def _take(self, seen: Observation) -> None:
        trial = self._by_name.get(seen.job.name)
        if seen.job.name in self.dropped:
            self.dropped[seen.job.name] = seen.job
        elif trial and trial.is_active:
            trial.seen = with_logs(self._client, seen, RECORDED_LINES) if seen.state.finished else seen
            trial.is_due = seen.is_resumable and _resumes(trial)
            self._record([trial] * seen.state.finished)

    def _record(self, trials: Sequence[Trial]) -> None:
        """The scores must outlast the pods, which go with their nodes."""
        unrecorded = (
            f"A ResourceQuota has no room for the records of {self}, which are ConfigMaps. Make room, and run the task"
            " again before its jobs are deleted."
        )

        def record(trial: Trial) -> None:
            assert trial.seen is not None
            seen, job = trial.seen, trial.seen.job
            if job.output and not is_recorded(trial.run, job, seen.state.finished):
                with unless_over_quota(lambda _why: self.warnings.append(unrecorded)):
                    trial.run = record_run(self._client, seen)
            conclude(self._converger, seen)

        self._each(record, [] if self._converger.check_mode else trials)

    def _each(self, work: Callable[[T], object], items: Sequence[T]) -> None:
        """The first goes alone, so that a mistake in what they share shows before the others are touched."""
        for first in items[:1]:
            work(first)
        with ThreadPoolExecutor(AT_ONCE) as pool:
            try:
                list(pool.map(work, items[1:]))
            finally:
                pool.shutdown(cancel_futures=True)


def _resumes(trial: Trial) -> bool:
    return trial.intent.resumes and not trial.intent.live.suspended


def _is_outdated(seen: Observation, trial: Trial) -> bool:
    """False where the lists show that a job's own task would write nothing."""
    job, intent = seen.job, as_far_as_it_applies(trial.intent, seen.job)
    if metadata_patch(intent, Placement(), job) or intent.live.tensorboard:
        return True
    if job.state.finished:
        return False
    if job.is_supervised and any(not is_active(pod) for pod in seen.present if not seen.trains(pod)):
        return True  # Its account may have gone.
    if intent.live.suspended:
        return job.state.phase != SUSPENDED or any(is_active(pod) for pod in seen.present if seen.trains(pod))
    return bool(wanted_companions(job.kind.connected(intent, job.backend, Placement(job.run_name))))
