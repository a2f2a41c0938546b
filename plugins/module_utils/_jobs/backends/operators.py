# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the backends that hand a job to an operator have in common."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..._kube.resources import Object
from ..._pods.templates import merge_template
from ..._programs.common.causes import is_being_cleared, is_stranded
from ..._programs.common.names import SYNC_CONTAINER
from ..._programs.common.objects import is_active
from ..._programs.common.times import now, seconds_between
from ..model.job import Job
from ..model.state import PENDING, State
from ..model.workload import Workload

NAME = "operator"
#: An operator that runs has acted on a new job well within this.
_PROMPT_SECONDS = 10


def awaiting_operator(job: Job) -> State:
    made = job.anchor["metadata"].get("creationTimestamp")
    is_late = made and seconds_between(made, now()) > _PROMPT_SECONDS
    late = "no operator has acted on it. Check the operator, or use backend: native."
    return State(PENDING, "AwaitingOperator", late if is_late else "")


def has_surplus(job: Job, pods: Sequence[Object]) -> bool:
    """Whether pods that a resize removes have yet to go."""
    there = (pod for pod in pods if (is_active(pod) and not is_stranded(pod, now())) or is_being_cleared(pod, now()))
    counts = Counter(job.place(pod)[0] for pod in there)
    return any(counts[role] > size.replicas for role, size in job.sizes.items())


def on_interruptions(workload: Workload) -> list[str]:
    warning = (
        f"Under an operator, only a playbook that waits for {workload.intent.name} can tell an interruption from a"
        " crash and resume it. For a job that resumes by itself, use backend: native."
    )
    return [warning] * (workload.intent.live.on_interruption == "resume")


def arena_labels(app: str, job: str) -> dict[str, str]:
    """What `arena list`, `get` and `logs` look for."""
    return {"app": app, "release": job}


def with_default_labels(pod: Object, labels: dict[str, str]) -> Object:
    return dict(merge_template({"metadata": {"labels": labels}}, pod))


def for_old_schema(pod: Object) -> Object:
    """The pod schemas of Arena's operators predate the seccompProfile that the sync container has."""
    if all(container["name"] != SYNC_CONTAINER for container in pod["spec"].get("initContainers", [])):
        return pod
    without = {"name": SYNC_CONTAINER, "securityContext": {"seccompProfile": None}}
    return dict(merge_template(pod, {"spec": {"initContainers": [without]}}))
