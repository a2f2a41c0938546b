# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether a job that exists may be thrown away. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._core.errors import KubetrainError
from ..model.intent import Intent
from ..model.job import Job
from ..model.sealing import changes


def require_replaceable(
    intent: Intent[Any], job: Job, changed_inputs: Sequence[str] = (), resumes: bool = False
) -> None:
    """For a job that is to give way to a new one. `resumes` says that the new one would carry on its run."""
    policy, state = intent.rerun_policy, job.state
    if job.record is None or not job.is_ours:
        if not policy.force or policy.replace == "never":
            raise left_alone(job)
        return
    found = changes(job.record.identity, intent.identity)
    differences = [*map(str, found), *changed_inputs]
    if not differences or policy.replace == "always" or (policy.replace == "finished" and state.finished):
        return
    if state.finished:
        situation, remedy = "has finished", "replace is never. Set replace: finished to train again, or use a new name"
    else:
        situation = "has not finished"
        remedy = "was left alone. Let it finish, use a new name, or set replace: always to stop it and start again"
        remedy += " from what it has saved in its folder" * resumes
    listed = "; ".join(differences[:12]) + ("; and more" if len(differences) > 12 else "")
    raise KubetrainError(
        f"{job} {situation}, differs in {listed}, and {remedy}.",
        differences=[*(change.field for change in found), *changed_inputs],
    )


def left_alone(stranger: Job) -> KubetrainError:
    maker = f"by {stranger.record.kind}" if stranger.record else "outside this collection"
    taking_over = f" set formerly: {stranger.record.kind} to take it over," if stranger.record else ""
    return KubetrainError(
        f"{stranger.backend.resource.kind} {stranger.namespace}/{stranger.name} was made {maker} and was left alone."
        f" Use another name,{taking_over * stranger.is_inherited} or set force: true to replace or delete it."
    )
