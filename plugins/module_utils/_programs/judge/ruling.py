# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one judge of every job: from its replicas and its ledger to the outcome, or to who restarts. Pure."""

from __future__ import annotations

from dataclasses import replace

from ..common.objects import as_intervals
from ..common.verdict import SUCCEEDED, Outcome
from .model import Case, Ruling
from .restarts import recover
from .success import has_succeeded, is_finishing


def judge(case: Case) -> Ruling | None:
    """None where nothing new has happened. Success comes first: peers often crash after it."""
    if not has_succeeded(case.replicas):
        return recover(case) or _noting_who_is_done(case)
    deciding = [replica for replica in case.replicas if replica.decides]
    if any(is_finishing(replica, case.now) for replica in deciding):
        return _noting_who_is_done(case) or Ruling(case.ledger)
    roles = " and ".join(dict.fromkeys(replica.role for replica in deciding))
    return Ruling(case.ledger.closing(None, case.now), Outcome(SUCCEEDED, SUCCEEDED, f"{roles} succeeded"))


def _noting_who_is_done(case: Case) -> Ruling | None:
    """Those that their Job cannot vouch for once their pods have gone."""
    done: dict[str, list[int]] = {}
    for replica in (replica for replica in case.replicas if replica.is_done):
        has_a_doubtful_pod = any(pod["status"].get("phase") != SUCCEEDED for pod in replica.pods[-1:])
        if has_a_doubtful_pod or not replica.policy.has_runner or case.ledger.is_done(replica.role, replica.index):
            done.setdefault(replica.role, []).append(replica.index)
    noted = {role: as_intervals(indexes) for role, indexes in done.items()}
    return None if noted == case.ledger.done else Ruling(replace(case.ledger, done=noted))
