# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Puts a job that another controller runs before the judge, with the pods that were seen of it. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..._kube.resources import Object
from ..._pods.queues import QueueEntry
from ..._programs.common import causes
from ..._programs.common.causes import AFTERSHOCK_SECONDS, CRASHED, DELETED, NODE_LOST, Loss, finished_at, loss_of
from ..._programs.common.ledger import Ledger
from ..._programs.common.names import ALONE, TOGETHER
from ..._programs.common.objects import is_active
from ..._programs.common.times import later, now, seconds_between
from ..._programs.common.verdict import INTERRUPTED, UNCONFIRMED, Outcome, interrupted
from ..._programs.judge.fate import with_fate
from ..._programs.judge.model import Case, Replica, RolePolicy
from ..._programs.judge.ruling import judge
from ..model.job import Job
from ..model.state import FAILED, SUCCEEDED, SUSPENDED, State
from ..model.workload import Decides

_UNCONFIRMED = Outcome(
    FAILED,
    UNCONFIRMED,
    "its controller counts it as succeeded, but its pod is gone and had no runner, so it may have exited 0 only because"
    " it was told to stop. Give it a command, or wait for it, or use the native backend with its account.",
)


@dataclass(frozen=True)
class Delegated:
    """Its controller does all the retrying. The judge says only how it has ended, and whose fault that was."""

    job: Job
    #: As its controller has it.
    claimed: State
    #: The training pods that are known, oldest first.
    pods: Sequence[Object]
    #: Pods as a wait first saw them being deleted while they ran, in that order.
    taken: Sequence[Object] = ()
    entry: QueueEntry | None = None
    #: Whether a wait has followed its pods, and so would have seen one deleted while it ran.
    is_watched: bool = False

    @cached_property
    def state(self) -> State:
        outcome, claimed = self._ending[0], self.claimed
        if outcome is None or (outcome.phase == claimed.phase and outcome.reason != INTERRUPTED):
            return claimed
        ended = claimed.completion_time or max(filter(None, map(finished_at, self.pods)), default=now())
        return replace(claimed, **outcome._asdict(), completion_time=ended)

    @cached_property
    def ledger(self) -> Ledger:
        """The anchor's, with an attempt for each loss that was seen since."""
        job, state, ledger = self.job, self.state, self.job.ledger or Ledger()
        first = ledger.number
        for loss in self.entry.losses if self.entry else ():
            ledger = ledger.closing(loss, None)
        if not state.start_time:
            return ledger
        began = min(filter(None, (state.start_time, *map(causes.started_at, self.pods))))
        ledger = replace(ledger, start_time=began, gpu_seconds=ledger.gpu_seconds + self._gpu_seconds())
        for loss in self._made_good:
            ledger = replace(ledger.closing(loss, loss.time), start_time=loss.time or state.start_time)
        last = self._ending[1]
        crashes = sum(loss.cause == CRASHED for loss in (*self._made_good, last) if loss)
        ledger = replace(ledger, number=max(ledger.number, first + state.restarts), crashes=ledger.crashes + crashes)
        if state.finished:
            return ledger.closing(last, state.completion_time)
        return ledger.closing(Loss(causes.SUSPENDED), None) if job.state.phase == SUSPENDED else ledger

    def was_replaced(self, pod: Object) -> bool:
        """Whether a later pod took its place. That one may be gone by now, and this one not."""
        if _uid(self._newest.get(self.job.place(pod), pod)) != _uid(pod):
            return True
        loss, claimed = self._losses.get(_uid(pod)), self.claimed
        if claimed.phase != SUCCEEDED or loss is None or pod["status"].get("phase") == SUCCEEDED:
            return False
        if pod["status"].get("reason") == causes.EVICTED and loss.cause == CRASHED and not loss.exit_code:
            return False  # It exited 0 on that, which its controller took for success.
        if self._decides(*self.job.place(pod)):
            return not is_active(pod) or causes.is_stranded(pod, claimed.completion_time or "")
        # A peer whose loss had cut the training short would have been lost just before its end.
        leader = self._newest.get((self.job.deciding_role, 0))
        ended = (leader and finished_at(leader)) or claimed.completion_time or now()
        earliest = max(later(ended, -AFTERSHOCK_SECONDS), leader["metadata"]["creationTimestamp"] if leader else "")
        return (loss.time or "~") < earliest

    @cached_property
    def _ending(self) -> tuple[Outcome | None, Loss | None]:
        """The judge's outcome and the loss behind it. While the controller goes on, only a sidecar calls for one."""
        claimed = self.claimed
        if self.job.verdict or self.job.is_supervised or claimed.reason == "DeadlineExceeded":
            return None, None
        is_held_up = any(map(_is_held_up, self._newest.values()))
        if not (claimed.finished or is_held_up):
            return None, None
        ledger = Ledger(stalls=self.job.ledger.stalls if self.job.ledger else 0)
        ruling = judge(Case(self._replicas(), ledger, now(), resumes=False))
        outcome, loss = (ruling.outcome, ruling.ledger.last_loss) if ruling else (None, None)
        if not claimed.finished:
            # If the sidecars end by themselves, the controller sees the crash, and may retry.
            since = later(now(), -self._grace_seconds)
            overdue = (pod for pod in self.pods if is_active(pod) and (finished_at(pod) or "~") < since)
            unseen_crash = (
                loss and loss.cause == CRASHED and any(pod["metadata"]["name"] == loss.pod for pod in overdue)
            )
            is_final = outcome and (outcome.phase == SUCCEEDED or unseen_crash)
            return (outcome, loss) if is_final else (None, None)
        if claimed.phase == SUCCEEDED and loss and loss.cause == causes.UNKNOWN:
            return _UNCONFIRMED, None
        if (
            claimed.phase == FAILED
            and (outcome is None or (loss and loss.cause == CRASHED))
            and (unseen := self._unseen_loss())
        ):
            return interrupted(unseen), unseen
        return outcome, loss

    def _unseen_loss(self) -> Loss | None:
        """What must have failed a job whose pods do not show enough to."""
        claimed, entry, record = self.claimed, self.entry, self.job.record
        crashes = sum(loss.cause == CRASHED for loss in self._losses.values())
        if claimed.kept_crashes is not None:
            return Loss(causes.UNKNOWN) if self.job.ledger and crashes <= claimed.kept_crashes else None
        # An operator takes the end of a preempted pod for a failure, once Kueue has admitted the job again.
        if crashes or not (entry and entry.losses and entry.admitted_at):
            return None
        patience = AFTERSHOCK_SECONDS + ((record and record.live.grace_period) or 0)
        return entry.losses[-1] if (claimed.completion_time or "~") <= later(entry.admitted_at, patience) else None

    @property
    def _grace_seconds(self) -> int:
        given = self.job.record.live.grace_period if self.job.record else None
        return RolePolicy.grace_seconds if given is None else given

    def _replicas(self) -> list[Replica]:
        job, grace = self.job, self._grace_seconds
        live = job.record.live if job.record else None
        replicas = []
        for role, size in job.sizes.items():
            comes_and_goes = live is not None and role in live.replicas and role != job.deciding_role
            policy = RolePolicy(ALONE if comes_and_goes else TOGETHER, grace_seconds=grace, has_runner=job.has_runner)
            replicas += [self._replica(role, index, policy) for index in range(size.replicas)]
        return replicas

    def _replica(self, role: str, index: int, policy: RolePolicy) -> Replica:
        pod, decides = self._newest.get((role, index)), self._decides(role, index)
        completed = decides and self.claimed.phase == SUCCEEDED
        if pod is None or self.was_replaced(pod) or (_is_in_doubt(pod) and not self.is_watched):
            return with_fate(Replica(role, index, policy, decides), completed)
        replica, loss = (
            with_fate(Replica(role, index, policy, decides, pods=[pod]), completed),
            self._losses.get(_uid(pod)),
        )
        if causes.has_runner(pod) and causes.has_finished_its_work(pod):
            return replica
        if loss and not decides and self._is_clean_up(loss):
            return replace(replica, loss=None)
        return replace(replica, loss=loss, is_done=replica.is_done and not loss)

    def _is_clean_up(self, loss: Loss) -> bool:
        """By the control plane's clock alone. By a node's, the training may have ended in that second or later."""
        is_after_the_end = (loss.time or "") >= (self.claimed.completion_time or "~")
        return self.claimed.phase == SUCCEEDED and loss.cause == DELETED and is_after_the_end

    def _decides(self, role: str | None, index: int) -> bool:
        decides = self.claimed.decides
        if role != self.job.deciding_role:
            return role in self.claimed.awaited
        if decides is not None:
            return decides is Decides.ALL or index == 0
        # Any one pod's success ends it.
        ended = [place for place, pod in self._newest.items() if _has_exited_well(pod)]
        best = min(ended, key=lambda place: _uid(self._newest[place]) in self._losses, default=None)
        return (role, index) == best

    @cached_property
    def _newest(self) -> dict[tuple[str | None, int], Object]:
        return {self.job.place(pod): pod for pod in self.pods}

    @cached_property
    def _losses(self) -> dict[str, Loss]:
        """By UID, without those that came after the job had been brought down."""
        states: dict[str, list[Object]] = defaultdict(list)
        for pod in (*filter(causes.is_unreachable, self.pods), *self.taken, *self.pods):
            states[_uid(pod)].append(pod)
        losses = {uid: loss for uid, pods in states.items() if (loss := next(filter(None, map(_loss, pods)), None))}
        restarted = {_uid(pod) for pod in self.pods if causes.last_restart(pod)} & losses.keys()
        if latest := max((losses[uid].time or "" for uid in restarted), default=None):
            # Its pod lived through a restart in place that was long before the last.
            lived = {uid for uid in restarted if (losses[uid].time or "") < later(latest, -AFTERSHOCK_SECONDS)}
            losses = {uid: loss for uid, loss in losses.items() if uid not in lived}
        newest = set(map(_uid, self._newest.values()))
        last = {uid: loss for uid, loss in losses.items() if uid in newest}
        first = min(last.values(), key=_order, default=None)
        return {uid: loss for uid, loss in losses.items() if not (first and uid in last and self._follows(loss, first))}

    def _follows(self, loss: Loss, first: Loss) -> bool:
        """A controller deletes the pods that are left, and peers notice a lost node long before Kubernetes does."""
        if loss.cause == DELETED:
            return loss is not first or (loss.time or "~") > (self.claimed.completion_time or "~")
        if loss.cause == CRASHED or first.cause != CRASHED or not (loss.time and first.time):
            return False
        return loss.time > later(first.time, AFTERSHOCK_SECONDS if loss.cause == NODE_LOST else 0)

    @cached_property
    def _made_good(self) -> list[Loss]:
        """The losses after which its controller went on."""
        past = (pod for pod in self.pods if not self.state.finished or self.was_replaced(pod))
        lost = (pod for pod in past if _uid(pod) in self._losses and (not is_active(pod) or self.was_replaced(pod)))
        found: list[Loss] = []
        for pod in sorted(lost, key=lambda pod: _order(self._losses[_uid(pod)])):
            loss, last = self._losses[_uid(pod)], found[-1].time if found else None
            # Pods that go down together end one attempt.
            made = pod["metadata"].get("creationTimestamp", "")
            if not (last and made <= last and (loss.time or last) <= later(last, AFTERSHOCK_SECONDS)):
                found.append(loss)
        return found

    def _gpu_seconds(self) -> int:
        """Of the pods that were seen, since the ledger was last written."""
        job, total = self.job, 0
        for pod in self.pods:
            size, start = job.sizes.get(str(job.place(pod)[0])), causes.started_at(pod)
            end = (self.state.completion_time or now()) if is_active(pod) else finished_at(pod)
            if size and start and end:
                total += size.gpus * max(seconds_between(max(start, (job.ledger and job.ledger.metered) or ""), end), 0)
        return total


def _loss(pod: Object) -> Loss | None:
    """The deletion that ends a series of restarts in place is not their cause."""
    if causes.is_unreachable(pod):
        return loss_of(pod) or Loss(NODE_LOST, pod["metadata"]["name"], pod["spec"].get("nodeName"))
    loss = None if _is_in_doubt(pod) else loss_of(pod)
    return (causes.last_restart(pod) or loss) if loss and loss.cause == DELETED else loss


def _is_held_up(pod: Object) -> bool:
    """By a sidecar that runs on, or by one that has failed, for which its controller would train again."""
    if is_active(pod):
        return finished_at(pod) is not None
    return pod["status"].get("phase") == FAILED and causes.has_finished_its_work(pod)


def _has_exited_well(pod: Object) -> bool:
    return pod["status"].get("phase") == SUCCEEDED or causes.has_finished_its_work(pod)


def _is_in_doubt(pod: Object) -> bool:
    """Without the runner, a pod that was deleted after its success looks like one that exited 0 on being deleted."""
    loss = loss_of(pod)
    return loss is not None and loss.cause == DELETED and pod["status"].get("phase") == SUCCEEDED


def _order(loss: Loss) -> tuple[str, bool]:
    return loss.time or "~", loss.cause == DELETED


def _uid(pod: Object) -> str:
    return str(pod["metadata"]["uid"])
