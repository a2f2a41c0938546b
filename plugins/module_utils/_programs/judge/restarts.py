# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What follows from lost pods: who restarts, at what cost and when, or that the job has failed. Pure."""

from __future__ import annotations

from dataclasses import replace

from ..common.causes import AFTERSHOCK_SECONDS, CRASHED, DELETED, NODE_LOST, SUSPENDED, UNKNOWN, Loss
from ..common.ledger import MOST_STALLS, Ledger
from ..common.names import TOGETHER
from ..common.objects import attempt_of
from ..common.times import later
from ..common.verdict import FAILED, Outcome, interrupted
from .model import Case, Replica, Ruling
from .success import cut_short

Losses = list[tuple[Replica, Loss]]

#: As Kubernetes waits after a failure, so that a fault that passes does not use up all retries.
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 10, 360
LONGEST_STALL_SECONDS = 60
_MOST_COUNTED = 500


def recover(case: Case) -> Ruling | None:
    """The ledger with the attempt ended, and the outcome if none follows. None where nothing new is lost."""
    replicas, ledger, servers, resumes = case.replicas, case.ledger, case.lost_servers, case.resumes
    # Once only independent pods have work left, the others are not missed, and what is done is not done again.
    peers_matter = cut_short(replicas) or any(
        each.decides and not each.is_done and not each.is_independent for each in replicas
    )
    losses = [(replica, replica.loss) for replica in replicas if replica.loss and (peers_matter or replica.decides)]
    losses = [(replica, loss) for replica, loss in losses if not _is_given_up(replica, loss, ledger, resumes)]
    if not losses and not servers:
        return None
    broke_up = any(replica.is_elastic and loss.cause == CRASHED for replica, loss in losses)
    crashes = [(replica, loss) for replica, loss in losses if loss.cause == CRASHED]
    taken = [(replica, loss) for replica, loss in losses if loss.cause != CRASHED]
    if crashes and not any(_stops_all(replica, loss) for replica, loss in taken):
        are_independent = all(replica.is_independent for replica, _ in crashes)
        losses = taken + (crashes + _lost_peers(case, crashes) if are_independent else _excusing(case, crashes))
    together = broke_up or any(_stops_all(replica, loss) for replica, loss in losses)
    taken = [(replica, loss) for replica, loss in losses if loss.cause != CRASHED]
    charged = _charged(losses, together)
    first = min([loss for _, loss in charged or taken] or servers.values(), key=_precedence)

    for replica, crash in charged:
        ledger = _charging(ledger, replica)
        if failure := _failure(replica, crash, ledger):
            return Ruling(ledger.closing(crash, case.now), failure)
    ledger = ledger.closing(first, min(first.time or case.now, case.now) if first.cause == SUSPENDED else case.now)
    fatal = [loss for replica, loss in taken if not resumes and loss.cause != SUSPENDED and not replica.is_dispensable]
    if fatal or ledger.stalls >= MOST_STALLS:
        return Ruling(ledger, interrupted(min(fatal or [first], key=_precedence), ledger.stalls))

    ledger = replace(ledger, due=max(ledger.due or "", later(case.now, _delay(ledger, charged))))
    if together or len(losses) == len(replicas):
        return Ruling(ledger.restarting_all())
    floors = {**ledger.seat_floors, **{replica.name: ledger.number for replica, _ in losses}}
    return Ruling(replace(ledger, seat_floors=floors, counted=[*ledger.counted, *servers][-_MOST_COUNTED:]))


def _is_given_up(replica: Replica, loss: Loss, ledger: Ledger, resumes: bool) -> bool:
    if not replica.is_dispensable or loss.cause == SUSPENDED or _is_permanent(replica, loss):
        return False
    return ledger.seat_crashes.get(replica.name, 0) >= replica.policy.retries if loss.cause == CRASHED else not resumes


def _excusing(case: Case, crashes: Losses) -> Losses:
    """Pods that need each other crash when one is lost, often before Kubernetes knows of that."""
    ledger = case.ledger
    bound = [(replica, crash) for replica, crash in crashes if not replica.is_independent]
    replica, crash = min(bound, key=lambda each: _precedence(each[1]))
    last, lived_through_it = ledger.last_loss, replica.holder and attempt_of(replica.holder) < ledger.number
    is_recent = last and last.time and (crash.time or "") <= later(last.time, AFTERSHOCK_SECONDS)
    earlier = [last] if last and last.cause != CRASHED and lived_through_it and is_recent else []
    if ledger.resized and (crash.time or "") <= later(ledger.resized, AFTERSHOCK_SECONDS):
        earlier.append(Loss(DELETED, time=ledger.resized))  # Its peers may not outlive one resize too many.
    excuse = next(iter([*case.lost_servers.values(), *earlier]), None) or case.inquire(crash)
    return [(replica, crash if excuse is None or replica.is_independent else excuse) for replica, crash in crashes]


def _lost_peers(case: Case, crashes: Losses) -> Losses:
    """A pod that nobody needs may itself need one on a silent node."""
    needed = [replica for replica in case.replicas if not replica.is_independent and not replica.is_done]
    loss = case.inquire(crashes[0][1]) if needed else None
    placed = ((replica, pod) for replica in needed for pod in replica.pods[-1:])
    return [
        (replica, loss._replace(pod=pod["metadata"]["name"]))
        for replica, pod in placed
        if loss and pod["spec"].get("nodeName") == loss.node
    ]


def _stops_all(replica: Replica, loss: Loss) -> bool:
    if replica.is_host or replica.policy.restarts == TOGETHER:
        return True
    return not replica.is_independent and loss.cause in (NODE_LOST, UNKNOWN)


def _charged(losses: Losses, together: bool) -> Losses:
    """The crashes that cost a retry. Of pods that restart together, that is the first, if nothing was taken away."""
    crashes = sorted(
        ((replica, loss) for replica, loss in losses if loss.cause == CRASHED), key=lambda x: _precedence(x[1])
    )
    if not together:
        return crashes
    if any(loss.cause != CRASHED and not replica.is_independent for replica, loss in losses):
        return []
    return [(replica, crash) for replica, crash in crashes if not replica.is_independent][:1]


def _precedence(loss: Loss) -> tuple[bool, bool, str, bool, bool]:
    """The likeliest root cause first. Within a second, a pod that was killed goes before those that noticed."""
    killed = (loss.exit_code or 0) >= 128
    return loss.cause != SUSPENDED, loss.cause == UNKNOWN, loss.time or "~", loss.cause == DELETED, not killed


def _charging(ledger: Ledger, replica: Replica) -> Ledger:
    if not replica.is_dispensable:
        return replace(ledger, crashes=ledger.crashes + 1)
    return replace(
        ledger, seat_crashes={**ledger.seat_crashes, replica.name: ledger.seat_crashes.get(replica.name, 0) + 1}
    )


def _is_permanent(replica: Replica, loss: Loss) -> bool:
    return replica.policy.by_exit_code and loss.cause == CRASHED and 0 < (loss.exit_code or 0) < 128


def _failure(replica: Replica, crash: Loss, ledger: Ledger) -> Outcome | None:
    if _is_permanent(replica, crash):
        return Outcome(FAILED, "PodFailurePolicy", f"{crash}, with an exit code that is not retried")
    if not replica.is_dispensable and ledger.crashes > replica.policy.retries:
        return Outcome(FAILED, "BackoffLimitExceeded", f"{crash}, and backoff_limit allows no further retry")
    return None


def _delay(ledger: Ledger, charged: Losses) -> int:
    crashes = [
        ledger.seat_crashes[replica.name] if replica.is_dispensable else ledger.crashes for replica, _ in charged
    ]
    if crashes:
        return int(min(FIRST_RETRY_SECONDS * 2 ** (max(crashes) - 1), LONGEST_RETRY_SECONDS))
    return int(min(2 ** (ledger.stalls - 1), LONGEST_STALL_SECONDS)) if ledger.stalls > 1 else 0
