# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The attempts of a job, and whether one that no supervisor guards was interrupted. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..._kube.resources import Object, dig
from ..._pods.diagnosis import restart_count
from ..._pods.queues import Ticket
from ..._programs.common.causes import (
    AFTERSHOCK_SECONDS,
    CRASHED,
    DELETED,
    NODE_LOST,
    SUSPENDED,
    UNKNOWN,
    Loss,
    finished_at,
    is_stranded,
    is_unreachable,
    last_restart,
    loss_of,
)
from ..._programs.common.ledger import Ledger
from ..._programs.common.objects import indexes_in, is_deleted
from ..._programs.common.times import later
from ..model import state as phases
from ..model.job import Job
from ..model.state import Retries, State
from .gpu_time import gpu_seconds


@dataclass(frozen=True)
class History:
    job: Job
    #: As its backend has it.
    state: State
    #: The training pods that are known, oldest first.
    pods: Sequence[Object]
    #: Pods as a wait first saw them being deleted while they ran, in that order.
    taken: Sequence[Object] = ()
    ticket: Ticket | None = None

    @cached_property
    def interruption(self) -> Loss | None:
        """What ended the job, if that was not its program."""
        if self.job.is_supervised or self.job.verdict or not self.state.finished:
            return None
        if self.state.phase == phases.SUCCEEDED:
            return self._false_success()
        if self.state.retries is None:
            return self._admitted_too_soon() or self._first_to_fail() or self._counted_while_stopping() or self._reboot
        return self._exhausting(self.state.retries) if self.state.reason == "BackoffLimitExceeded" else None

    @cached_property
    def ledger(self) -> Ledger:
        """The anchor's, with what has happened since it was written."""
        job, state, ledger = self.job, self.state, self.job.ledger or Ledger()
        if job.ledger and (job.is_supervised or job.verdict):
            unclosed = state.finished and ledger.start_time and state.completion_time
            return ledger.closing(None, state.completion_time).holding(0, unclosed) if unclosed else ledger
        for loss in self._requeued:
            ledger = ledger.closing(loss, None)
        if not state.start_time:
            return ledger
        spent = ledger.gpu_seconds + gpu_seconds(job, state, self.pods)
        ledger = replace(ledger, start_time=state.start_time, gpu_seconds=spent)
        for loss in self._replaced():
            ledger = ledger.closing(loss, loss.time)
            ledger = replace(ledger, start_time=loss.time or state.start_time)
        ledger = replace(ledger, crashes=ledger.crashes + sum(not self._excuses(crash) for crash in self._crashes))
        if state.finished:
            crash = self._crashes[-1] if self._crashes and state.phase == phases.FAILED else None
            return ledger.closing(self.interruption or crash, state.completion_time)
        return ledger.closing(Loss(SUSPENDED), None) if state.phase == phases.SUSPENDED else ledger

    def was_superseded(self, pod: Object) -> bool:
        """Whether the job succeeded with another pod in this one's place. That one may be gone, and this one not."""
        retries, loss, phase = self.state.retries, self._losses.get(pod["metadata"]["uid"]), pod["status"].get("phase")
        if self.state.phase != phases.SUCCEEDED or phase == "Succeeded" or not (retries and loss):
            return False
        cannot_have_finished = phase == "Failed" or is_stranded(pod, self.state.completion_time or "")
        completed = indexes_in(dig(self.job.anchor, "status", "completedIndexes"))
        if self._decides(pod) or self.job.place(pod)[1] in completed:
            return cannot_have_finished
        leader = self._leader
        if leader is None or loss.time is None:
            return False
        # A pod that the kubelet stops counts as failed only once it has ended.
        counted = loss.time if is_deleted(pod) else finished_at(pod) or loss.time
        is_replaced = bool(retries.spent) and later(counted, _pause(retries.spent)) < (finished_at(leader) or "")
        return is_replaced or loss.time < leader["metadata"]["creationTimestamp"]

    def _decides(self, pod: Object) -> bool:
        (role, index), retries = self.job.place(pod), self.state.retries
        return role == self.job.deciding_role and (index == 0 or (retries is not None and retries.all_decide))

    @cached_property
    def _leader(self) -> Object | None:
        """The newest pod in the first place, unless that has been superseded."""
        pod = next((pod for pod in reversed(self.pods) if self.job.place(pod) == (self.job.deciding_role, 0)), None)
        return None if pod is None or self.was_superseded(pod) else pod

    @property
    def _requeued(self) -> list[Loss]:
        return self.ticket.losses if self.ticket else []

    def _admitted_too_soon(self) -> Loss | None:
        """An operator takes the end of a preempted pod for a failure, once Kueue has admitted the job again."""
        admitted = self.ticket.admitted_at if self.ticket and self._requeued and not self._crashes else None
        grace = (self.job.record and self.job.record.live.grace_period) or 0
        in_time = admitted and (self.state.completion_time or "~") <= later(admitted, AFTERSHOCK_SECONDS + grace)
        return self._requeued[-1] if in_time else None

    @cached_property
    def _losses(self) -> dict[str, Loss]:
        """By UID. A pod that has ended no longer shows that it was taken away, and a lost node shows only late."""
        found = (
            (pod["metadata"]["uid"], _loss(pod))
            for pod in (*self.pods, *self.taken, *filter(is_unreachable, self.pods))
        )
        return {uid: loss for uid, loss in found if loss}

    @cached_property
    def _crashes(self) -> list[Loss]:
        return sorted((loss for loss in self._losses.values() if loss.cause == CRASHED), key=_time)

    @cached_property
    def _disruptions(self) -> list[Loss]:
        """The losses that cannot be the work of a Job that ends."""
        return sorted((loss for loss in self._losses.values() if loss.cause not in (CRASHED, DELETED)), key=_time)

    @cached_property
    def _reboot(self) -> Loss | None:
        """The restart of a node that spent the last retry: Kubernetes takes its containers' new start for a crash."""
        if "backoff limit" not in self.state.message:
            return None
        restarts = sorted(filter(None, map(last_restart, (*self.pods, *self.taken))), key=_time)
        return next((loss for loss in restarts if loss.cause == NODE_LOST and _explains(loss, restarts[-1])), None)

    def _excuses(self, crash: Loss) -> list[Loss]:
        return [loss for loss in self._disruptions if self.job.pod_count > 1 and _explains(loss, crash)]

    def _latest(self) -> dict[tuple[str | None, int], Object]:
        newest = {self.job.place(pod): pod for pod in self.pods}
        return {place: pod for place, pod in newest.items() if not self.was_superseded(pod)}

    def _false_success(self) -> Loss | None:
        if self.state.any_decides:
            ended = [pod for pod in self.pods if pod["status"].get("phase") == "Succeeded"]
            losses = [self._losses.get(pod["metadata"]["uid"]) for pod in ended]
            return losses[0] if losses and all(losses) else None
        for pod in filter(self._decides, self._latest().values()):
            if pod["status"].get("phase") != "Failed" and pod["metadata"]["uid"] in self._losses:
                return self._losses[pod["metadata"]["uid"]]
        if self.state.retries is None or self.state.retries.all_decide or self._leader is None:
            return None
        # The first pod may have saved and exited 0 because a peer was taken away.
        latest, end = {pod["metadata"]["name"] for pod in self._latest().values()}, finished_at(self._leader) or ""
        return next((loss for loss in self._disruptions if loss.pod in latest and _time(loss) <= end), None)

    def _first_to_fail(self) -> Loss | None:
        """An operator deletes pods itself, so a deletion counts only where the pod then failed the job."""
        failed = [pod for pod in self._latest().values() if pod["status"].get("phase") == "Failed"]
        first = min(failed, key=lambda pod: finished_at(pod) or "~", default=None)
        loss = first and self._losses.get(first["metadata"]["uid"])
        if not first or not loss or loss.cause == CRASHED or restart_count(first):
            return None
        in_time = (finished_at(first) or "~") <= (self.state.completion_time or "")
        was_seen = any(pod["metadata"]["uid"] == first["metadata"]["uid"] for pod in self.taken)
        return loss if in_time and (was_seen or loss.cause != DELETED) else None

    def _counted_while_stopping(self) -> Loss | None:
        """An operator may fail the job as soon as a pod is told to stop."""
        if self._crashes or any(map(restart_count, self.pods)) or "replica(s) failed" not in self.state.message:
            return None
        latest = {pod["metadata"]["uid"] for pod in self._latest().values()}
        losses = (loss for uid, loss in self._losses.items() if uid in latest and loss in self._disruptions)
        return next((loss for loss in losses if _time(loss) <= (self.state.completion_time or "")), None)

    def _exhausting(self, retries: Retries) -> Loss | None:
        """A Job keeps the pods that crash, so failures beyond those were interruptions."""
        size, known = self.job.pod_count, self._disruptions
        if self._crashes and (excuses := self._excuses(self._crashes[-1])):
            return excuses[-1]
        if retries.in_place:  # A crash loop ends with every pod deleted, and counted as failed.
            if retries.spent <= retries.limit or sum(map(restart_count, self.pods)) >= max(retries.limit, 1):
                return self._reboot
        elif len(self._crashes) > retries.limit:
            return None
        # The others are deleted once the Job has failed, and look no different.
        latest = {pod["metadata"]["uid"] for pod in self._latest().values()}
        deleted = (self._losses.get(pod["metadata"]["uid"]) for pod in (self.taken if size > 1 else self.pods))
        names = {pod["metadata"]["name"] for pod in self.pods if pod["metadata"]["uid"] in latest}
        suspects = [loss for loss in (*known, *deleted) if loss and loss.pod in names and loss.cause != CRASHED]
        return next(iter(suspects), Loss(UNKNOWN) if self.job.ledger else None)

    def _replaced(self) -> list[Loss]:
        """The losses that Kubernetes has made good by itself."""
        retries, latest = self.state.retries, {pod["metadata"]["name"] for pod in self._latest().values()}
        count = min(retries.spent, retries.limit) if retries else 0
        if (
            retries
            and retries.in_place
            and self.state.phase == phases.FAILED
            and self.interruption in (None, self._reboot)
        ):
            count = min(count, max(retries.spent - self.job.pod_count, 0))
        losses = [loss for loss in self._losses.values() if not (self.state.finished and loss.pod in latest)]
        if retries and retries.restarts:  # Each deletes the pods that had no part in it.
            count = retries.restarts
            losses = [
                loss for loss in losses if loss.cause != DELETED and (loss.cause != CRASHED or not self._excuses(loss))
            ]
        known = sorted(losses, key=_time)[:count]
        return [*[Loss(UNKNOWN)] * (count - len(known)), *known]


def _loss(pod: Object) -> Loss | None:
    lost = Loss(NODE_LOST, pod["metadata"]["name"], pod["spec"].get("nodeName"))
    return loss_of(pod) or (lost if is_unreachable(pod) else None)


def _explains(loss: Loss, crash: Loss) -> bool:
    """Peers notice a lost node before Kubernetes does."""
    if not (loss.time and crash.time):
        return loss.cause == NODE_LOST
    earliest = later(loss.time, -AFTERSHOCK_SECONDS) if loss.cause == NODE_LOST else loss.time
    return earliest <= crash.time <= later(loss.time, AFTERSHOCK_SECONDS)


def _pause(failures: int) -> int:
    """The most seconds that a Job waits before it replaces a pod."""
    return min(10 << (failures - 1), 600)


def _time(loss: Loss) -> str:
    return loss.time or "~"
