# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether a job that exists is kept or thrown away. Pure."""

from __future__ import annotations

from typing import Any

from ..._core.errors import KubetrainError
from ..model.intent import Intent
from ..model.job import Job
from ..model.record import require_known_format
from ..model.sealing import changes
from ..model.state import FAILED


def is_kept(intent: Intent[Any], job: Job | None, resumes: bool = False) -> bool:
    """False where a new job is to be made. Raises where that would destroy something without consent.

    `resumes` says that the new job would carry on this one's run.
    """
    consent = intent.consent
    if job is None or job.being_deleted:
        return False
    require_known_format(job.anchor)
    if job.record is None or not job.is_ours:
        if not consent.force or consent.replace == "never":
            raise left_alone(job)
        return False
    if intent.timing:  # A schedule is edited in place.
        return True
    differences, state = changes(job.record.identity, intent.identity), job.state
    if not differences:
        again = consent.rerun == "always" or (consent.rerun in ("failed", "resume") and state.phase == FAILED)
        return not (again and state.finished)
    if consent.replace == "always" or (consent.replace == "finished" and state.finished):
        return False
    if state.finished:
        situation, remedy = "has finished", "replace is never. Set replace: finished to train again, or use a new name"
    else:
        situation = "has not finished"
        remedy = "was left alone. Let it finish, use a new name, or set replace: always to stop it and start again"
        remedy += " from what it has saved in its folder" * resumes
    listed = "; ".join(map(str, differences[:12])) + ("; and more" if len(differences) > 12 else "")
    raise KubetrainError(
        f"{job} {situation}, differs in {listed}, and {remedy}.", differences=[change.field for change in differences]
    )


def left_alone(stranger: Job) -> KubetrainError:
    maker = f"by {stranger.record.kind}" if stranger.record else "outside this collection"
    taking_over = f" set formerly: {stranger.record.kind} to take it over," if stranger.record else ""
    return KubetrainError(
        f"{stranger.backend.resource.kind} {stranger.namespace}/{stranger.name} was made {maker} and was left alone."
        f" Use another name,{taking_over * stranger.is_inherited} or set force: true to replace or delete it."
    )
