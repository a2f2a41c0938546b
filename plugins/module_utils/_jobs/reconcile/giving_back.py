# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Suspends the jobs that a wait has found unable to start, so that they hold no GPU in vain."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..._core.errors import KubetrainError
from ..._kube.resources import dig
from ..._pods.templates import template_gpus
from ..._programs.common.objects import is_active
from ..._programs.common.times import later, now
from ..model.intent import Intent
from ..model.state import PENDING
from ..model.workload import Decides, Restarts
from ..observe.status import JobProblem, Observation
from .converge import Converger
from .quota import TOO_LARGE

#: Up to this age, a job has little work to lose.
YOUNG_SECONDS = 300


def free_gpus(
    converger: Converger,
    intent: Intent[Any],
    seen: Observation,
    obstacle: JobProblem,
    alike: Sequence[Observation] = (),
) -> tuple[str, list[str]]:
    """Returns what to say, and the names of the jobs that it has suspended. Those `alike` share the obstacle."""
    is_too_large = obstacle.finding.reason == TOO_LARGE  # Its pods count against the quota, on a node or not.
    jobs = [
        seen,
        *(each for each in alike if not each.started and (is_too_large or _has_not_begun(each, obstacle, seen))),
    ]
    pods = (pod for each in jobs for pod in each.present if is_active(pod))
    held = sum(template_gpus(pod) for pod in pods if is_too_large or pod["spec"].get("nodeName"))
    if not (held or is_too_large):
        return "", []
    gpus, suspended = f"{held} GPU{'s' * (held != 1)}", []
    for each in jobs if is_too_large or _is_in_vain(intent, seen, obstacle) else ():
        with suppress(KubetrainError):
            converger.suspended(each.job.name, False, each.job.uid)
            suspended.append(each.job.name)
    if not suspended:
        return f" Its pods hold {gpus} meanwhile; state: suspended or absent frees them." * bool(held), []
    if more := len(suspended) - 1:
        freeing = f" to free their {gpus}" * bool(held)
        return f" It and {more} more were suspended{freeing}, and the next run of this task resumes them.", suspended
    freeing = f" to free its {gpus}" * bool(held)
    return f" It was suspended{freeing}, and the next run of this task resumes it.", suspended


def _is_in_vain(intent: Intent[Any], seen: Observation, obstacle: JobProblem) -> bool:
    job, stuck = seen.job, obstacle.pod
    if stuck and not seen.trains(stuck):  # Nothing could end it, but a training that has got far is left to run.
        return not seen.ledger.staffed and now() < later(job.anchor["metadata"]["creationTimestamp"], YOUNG_SECONDS)
    leader = next(group for group in job.kind.framework.workload(intent).groups if group.role == job.deciding_role)
    all_are_needed = leader.decides is Decides.ALL and leader.restarts is Restarts.TOGETHER
    # Pods that do not need each other have work of their own, and so may a leader that runs.
    is_awaited = seen.is_leader_stuck and (leader.hosts or leader.decides is Decides.FIRST)
    has_no_work = stuck is not None and seen.place(stuck)[0] == leader.role and _has_not_begun(seen, obstacle, seen)
    return is_awaited or has_no_work or (all_are_needed and dig(stuck, "status", "phase") == PENDING)


def _has_not_begun(other: Observation, obstacle: JobProblem, seen: Observation) -> bool:
    """Whether no pod of `other` runs in the role that is stuck in `seen`."""
    role = obstacle.pod and seen.place(obstacle.pod)[0]
    pods = (pod for pod in other.present if is_active(pod) and other.place(pod)[0] == role)
    return role is not None and all(pod["status"].get("phase", PENDING) == PENDING for pod in pods)
