# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Waits for jobs by watching them, and ends as soon as the outcome is known. It changes nothing itself."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..._core import values
from ..._core.task import Params, Progress
from ..._kube.client import Client
from ..._kube.resources import EVENT, POD, Object
from ..._kube.watch import View, Watcher
from ..._pods.admission import still_holds
from ..._pods.diagnosis import Finding
from ..._pods.queues import entries_among, entry_resource, entry_selector
from ..._programs.common.causes import AFTERSHOCK_SECONDS, finished_at, is_stranded, is_unreachable
from ..._programs.common.objects import is_active, is_deleted
from ..._programs.common.times import now
from ..model.job import Job
from ..model.state import FAILED, SUCCEEDED, SUSPENDED
from .logs import LogFollower, with_logs
from .looking import entries_of, groups_of, observe
from .narration import Narrator
from .pods import by_owner, list_pods, pod_selectors
from .status import JobProblem, Observation
from .volumes import with_claims

#: How long a job that has succeeded gets to stop its other pods, so that the next task finds its claims free.
SETTLE_SECONDS = 15
#: A missing object may be about to be made, by this playbook or by another.
MISSING_SECONDS = 2
#: How often to look at a pod that is being deleted: nothing reports that it has become overdue.
LEAVING_SECONDS = 5

#: Deletes those of these pods that a lost node would keep for ever.
ForceDelete = Callable[[list[Object]], object]


@dataclass(frozen=True)
class WaitOptions:
    #: `finished`, `running`, or `suspended`: until no pod is left.
    until: str = "finished"
    timeout: int | None = None
    start_timeout: int | None = None
    log_lines: int = 50
    force_delete: ForceDelete | None = None
    #: Is shown each job at every look, to wake one that Kubernetes has forgotten.
    nudge: Callable[[Observation], None] = lambda _seen: None
    #: Says why a job that a quota holds up could never fit into it.
    never_fits: Callable[[Observation, Finding], Finding | None] = lambda _seen, _refusal: None
    #: Is shown each job that ends, while the wait goes on for the others.
    on_end: Callable[[Observation], None] | None = None

    def after(self, seconds: float) -> WaitOptions:
        """For a further wait under the same deadline."""
        return replace(self, timeout=self.timeout and max(self.timeout - int(seconds), 1))

    @classmethod
    def from_params(cls, params: Params) -> WaitOptions:
        limits = [params[key] and values.whole_number(params[key], key) for key in ("wait_timeout", "start_timeout")]
        lines = values.whole_number(params["log_lines"], "log_lines", maximum=10_000)
        return cls(params["wait_for"], limits[0] or None, limits[1] or None, lines)


@dataclass(frozen=True)
class Report:
    seen: Observation
    #: Why the wait for this job went wrong, as a sentence; None when it did not.
    failure: str | None = None
    timed_out: bool = False
    #: What keeps the job from ever starting.
    obstacle: JobProblem | None = None

    def message(self) -> str:
        """The failure, with the end of the log that bears on it."""
        name = self.seen.culprit["metadata"]["name"] if self.seen.culprit else ""
        log, fault = self.seen.logs.get(name, "").rstrip(), self.seen.fault_of(self.seen.culprit)
        if fault and fault.excerpt:
            return f"{self.failure}\nFrom the log of {name}:\n{fault.excerpt}"
        return f"{self.failure}\nLast lines of {name}:\n{log}" if log else str(self.failure)


#: Whether one job's report ends the wait for the others too.
Ending = Callable[[Report], bool]


def finished_report(seen: Observation) -> Report:
    return Report(seen, f"{seen.job} failed: {seen.explanation[1]}" if seen.state.phase == FAILED else None)


def wait_for_jobs(
    client: Client, jobs: list[Job], options: WaitOptions, progress: Progress, ends_all: Ending = lambda _report: False
) -> list[Report]:
    """One report for each job, with logs, under one deadline."""
    followed: dict[str, str] = {}
    with client.waiting(options.timeout):
        ended = observe(client, jobs).values() if all(job.state.finished and job.state.settled for job in jobs) else []
        if ended and not any(seen.is_being_cleaned_up for seen in ended):
            reports = list(map(finished_report, ended))
        else:
            with Watcher(client) as watcher:
                waiting = _Wait(watcher, jobs, options, progress)
                reports = waiting.run(ends_all)
                followed = waiting.follower.tails
        reports = [replace(each, seen=with_logs(client, each.seen, options.log_lines, followed)) for each in reports]
    return [finished_report(report.seen) if report.seen.faults else report for report in reports]


def _may_have_lost_a_peer(seen: Observation) -> bool:
    """A crash may follow from a lost node. That shows in a peer there, which does not stop when it is told to."""
    job, culprit = seen.job, seen.culprit if seen.state.phase == FAILED else None
    if not culprit or seen.is_resumable or seen.state.kept_crashes is None or job.verdict or not job.ledger:
        return False
    elsewhere = (
        pod for pod in seen.present if pod["spec"].get("nodeName") not in (None, culprit["spec"].get("nodeName"))
    )
    return any(is_active(pod) and not is_unreachable(pod) for pod in elsewhere if seen.trains(pod))


def _has_let_go(pod: Object) -> bool:
    return not is_active(pod) or is_stranded(pod, now())


class _Wait:
    def __init__(self, watcher: Watcher, jobs: list[Job], options: WaitOptions, progress: Progress) -> None:
        self.watcher, self.client, self.options = watcher, watcher.client, options
        self.jobs = {job.uid: job for job in jobs}
        self.began = time.monotonic()
        namespace, only = self.client.namespace, f"metadata.name={jobs[0].name}" if len(jobs) == 1 else ""
        resources = {job.backend.resource for job in jobs}
        self.anchors: dict[object, View] = {item: watcher.view(item, namespace, fields=only) for item in resources}
        self.pods = [watcher.view(POD, namespace, labels) for labels in pod_selectors(jobs)]
        self.events = watcher.view(EVENT, namespace, fields="type=Warning", optional=True)
        self.entries = entries_of(self.client, jobs)
        kueue = entry_resource(self.client) if any(not each.is_hidden for each in self.entries.values()) else None
        owners = "" if any(job.queueing for job in jobs) else entry_selector(self.entries)
        self.entry_view = kueue and watcher.view(kueue, namespace, owners, optional=True)
        self.narrator = Narrator(progress)
        self.follower = LogFollower(watcher, self.narrator.log)
        self.watched = {job.uid for job in jobs if not job.state.finished}
        self.has_started: set[str] = set()
        #: For each job, its pods by UID as they were first seen being deleted while they ran.
        self.taken: dict[str, dict[str, Object]] = {uid: {} for uid in self.jobs}
        self.claims: dict[str, Object] = {}
        #: When each condition that needs patience was first seen.
        self.since: dict[object, float] = {}
        self.expired: set[int | None] = set()
        self.disproved: set[object] = set()

    def run(self, ends_all: Ending) -> list[Report]:
        reports: dict[str, Report] = {}
        for _waited in self.watcher.looks():
            self.note_expiries()
            waiting = self.observe([uid for uid in self.jobs if uid not in reports])
            for seen in waiting:
                self.options.nudge(seen)
            reports |= self.confirmed(list(filter(None, map(self.judge, waiting))))
            for seen in waiting:
                self.narrate(seen, is_last=seen.job.uid in reports)
                if self.options.on_end and seen.job.uid in reports and seen.state.finished:
                    self.options.on_end(reports[seen.job.uid].seen)
            if len(reports) == len(self.jobs) or any(map(ends_all, reports.values())):
                break
        others = self.refreshed([Report(seen) for seen in waiting if seen.job.uid not in reports])
        reports |= {report.seen.job.uid: report for report in others}
        return [reports[uid] for uid in self.jobs]

    def confirmed(self, reports: list[Report]) -> dict[str, Report]:
        """By job UID. Where a sidecar has just ended, the job is its controller's again, and the wait goes on."""
        pairs = zip(reports, self.refreshed(reports), strict=True)
        return {new.seen.job.uid: new for old, new in pairs if new.seen.state.finished or not old.seen.state.finished}

    def note_expiries(self) -> None:
        for timeout in {self.options.timeout, self.options.start_timeout} - self.expired:
            if self.elapsed(timeout):
                self.expired.add(timeout)
                self.watcher.read_afresh()

    def observe(self, uids: list[str]) -> list[Observation]:
        present = by_owner(pod for view in self.pods for pod in view.items)
        departed = by_owner(pod for view in self.pods for pod in view.deleted.copy().values())
        for uid in uids:
            view = self.anchors[self.jobs[uid].backend.resource]
            anchor = view.by_uid(uid) or view.deleted.get(uid)
            if anchor and anchor is not self.jobs[uid].anchor:
                self.jobs[uid] = replace(self.jobs[uid], anchor=anchor)
        events = self.events.items
        for uid in uids:
            self.note_leaving(self.jobs[uid], [pod for pod in present[uid] if is_deleted(pod) and is_active(pod)])
            if any(is_active(pod) and finished_at(pod) for pod in present[uid]):
                self.watcher.look_in(LEAVING_SECONDS)  # Nothing reports that a sidecar's time is up.
        if self.entry_view:
            self.entries = entries_among(self.entry_view.items, self.entries, groups_of(self.jobs.values()))
        seen = (
            Observation(
                self.jobs[uid],
                present[uid],
                departed[uid],
                events,
                taken=list(self.taken[uid].values()),
                entry=self.entries.get(uid),
                is_watched=uid in self.watched,
            )
            for uid in uids
        )
        return [with_claims(self.client, each, self.claims) for each in seen]

    def note_leaving(self, job: Job, pods: list[Object]) -> None:
        """A supervisor that runs sees to its own, and must find the cause in them."""
        if not pods or (job.is_supervised and job.ledger and job.state.phase != SUSPENDED):
            return
        self.watcher.look_in(LEAVING_SECONDS)
        for pod in sorted(pods, key=lambda pod: pod["metadata"]["resourceVersion"].zfill(20)):
            self.taken[job.uid].setdefault(pod["metadata"]["uid"], pod)
        if self.options.force_delete:
            # One that is only overdue may yet show that its node is lost, and so explain a crash.
            self.options.force_delete(list(filter(is_unreachable, pods)) if job.state.phase == FAILED else pods)

    def refreshed(self, reports: list[Report]) -> list[Report]:
        """Pods and anchors come on separate watches, so a job can be seen to end before its last pod is."""
        ended = [report.seen.job for report in reports if report.seen.state.finished]
        pods = list_pods(self.client, ended)
        departed = by_owner(pod for view in self.pods for pod in view.deleted.copy().values())

        def refresh(seen: Observation) -> Report:
            known = {pod["metadata"]["uid"]: pod for pod in (*seen.present, *departed[seen.job.uid])}
            return finished_report(replace(seen, present=pods[seen.job.uid], departed=list(known.values())))

        return [refresh(report.seen) if report.seen.state.finished else report for report in reports]

    def narrate(self, seen: Observation, is_last: bool) -> None:
        why = seen.explanation[1] if not seen.state.finished or _may_have_lost_a_peer(seen) else ""
        self.narrator.state(seen, why, is_last)
        self.watcher.look_in(self.narrator.seconds_until_due(seen))
        if self.options.log_lines and not seen.state.finished:
            present = {pod["metadata"]["uid"] for pod in seen.present}
            for pod in seen.current:
                shown = pod is seen.deciding_pod and len(self.jobs) == 1
                at_risk = seen.job.backend.loses_logs or pod["spec"].get("restartPolicy") == "OnFailure"
                at_risk = at_risk or pod["metadata"]["uid"] in self.taken[seen.job.uid]
                if pod["metadata"]["uid"] in present and (shown or at_risk):
                    self.follower.follow(pod, seen.job.main_container(pod), shown)

    def elapsed(self, seconds: float | None, condition: object = None) -> bool:
        """Whether this long has passed since the condition was first seen; if not, the wait wakes when it has."""
        if seconds is None:
            return False
        due = (self.began if condition is None else self.since.setdefault(condition, time.monotonic())) + seconds
        remaining = due - time.monotonic()
        if remaining > 0:
            self.watcher.look_in(remaining)
        return remaining <= 0

    def judge(self, seen: Observation) -> Report | None:
        job, state, options = seen.job, seen.state, self.options
        gone = job.being_deleted or self.anchors[job.backend.resource].by_uid(job.uid) is None
        if _may_have_lost_a_peer(seen) and not gone and not self.elapsed(AFTERSHOCK_SECONDS, job.uid):
            return None
        if state.finished:
            stopping = not gone and ((state.phase == SUCCEEDED and not state.settled) or seen.is_being_cleaned_up)
            return None if stopping and not self.elapsed(SETTLE_SECONDS, job.uid) else finished_report(seen)
        if gone:
            return Report(seen, f"{job} was deleted while the task waited, so its outcome is unknown.")
        if seen.started:
            self.has_started.add(job.uid)
        training = (pod for pod in seen.present if seen.trains(pod))
        reached = {
            "running": seen.started,
            "suspended": state.phase == SUSPENDED and all(map(_has_let_go, training)),
        }
        if reached.get(options.until):
            return Report(seen)
        hopeless = self.hopeless(seen)
        if hopeless:
            remedy = "The job is still in place; to correct its options, set replace: always."
            remedy = remedy if job.is_ours or job.is_inherited else "The job is still in place until you delete it."
            cannot = "cannot be supervised" if seen.started else "cannot start"
            return Report(seen, f"{job} {cannot}: {hopeless.finding} {remedy}", obstacle=hopeless)
        detail = f"{seen.summary()}{'; ' + seen.explanation[1] if seen.explanation[1] else '.'}"
        if job.uid not in self.has_started and options.start_timeout in self.expired:
            limit = f"start_timeout ({options.start_timeout} s)"
            return Report(seen, f"{job} did not start within {limit}: {detail} The job is still in place.", True)
        if options.timeout in self.expired:
            message = (
                f"{job} is still {state.phase} after wait_timeout ({options.timeout} s): {detail}"
                f" Its {job.deciding_role} decides success. The job goes on: run the task again to keep"
                " waiting, or bound jobs with active_deadline_seconds."
            )
            return Report(seen, message, timed_out=True)
        return None

    def hopeless(self, seen: Observation) -> JobProblem | None:
        for problem in seen.problems:
            finding = problem.finding
            key: tuple[object, ...] = (seen.job.uid, finding.cause)
            if finding.hopeless_after and self.elapsed(finding.hopeless_after, key):
                return problem
            if finding.reason == "QuotaExceeded" and key not in self.disproved:
                if for_good := self.options.never_fits(seen, finding):
                    return JobProblem(for_good)
                self.disproved.add(key)
            if not finding.hopeless or key in self.disproved:
                continue
            if finding.missing and not self.elapsed(MISSING_SECONDS, key):
                continue
            if still_holds(self.client, seen.job.namespace, finding):
                return problem
            self.disproved.add(key)
        return None
