# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Nudges the anchors that Kubernetes has left without their pods, where no supervisor is left to do so."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from ..._core.errors import ApiError
from ..._kube.client import Client
from ..._kube.resources import JOB
from ..._programs.common.nudging import is_behind, nudge_patch
from ..._programs.common.times import now
from ..model.job import Job


def may_need_a_nudge(job: Job) -> bool:
    return job.backend.resource == JOB and is_behind(job.anchor)


def nudge(client: Client, jobs: Iterable[Job]) -> None:
    for job in filter(may_need_a_nudge, jobs):
        if patch := nudge_patch(job.anchor, now()):
            with suppress(ApiError):  # The job may be gone, or the account may only read.
                client.patch(JOB, job.namespace, job.name, patch)
