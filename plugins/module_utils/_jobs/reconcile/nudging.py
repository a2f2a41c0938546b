# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Nudges the Jobs that no supervisor sees to: an anchor, and the roles of a suspended job."""

from __future__ import annotations

import math
import time
from contextlib import suppress

from ..._core.errors import KubetrainError
from ..._kube.client import Client
from ..._kube.resources import JOB
from ..._programs.common.names import OWNER_UID_LABEL
from ..._programs.common.nudging import NUDGE_SECONDS, is_behind, nudge_patch
from ..._programs.common.objects import is_active, is_deleted
from ..._programs.common.times import now
from ..model.state import SUSPENDED
from ..observe.status import Observation


class Nudger:
    """May be shown a job at every look. It never fails a task: the job may be gone, or the account may only read."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._last_try: dict[str, float] = {}

    def __call__(self, seen: Observation) -> None:
        job, runs_on = seen.job, _runs_on(seen)
        if job.backend.resource != JOB or not (runs_on or is_behind(job.anchor)):
            return
        if time.monotonic() - self._last_try.get(job.uid, -math.inf) < NUDGE_SECONDS:
            return
        self._last_try[job.uid] = time.monotonic()
        with suppress(KubetrainError):
            roles = self._client.list(JOB, job.namespace, f"{OWNER_UID_LABEL}={job.uid}").items if runs_on else []
            for each in (job.anchor, *roles):
                if patch := nudge_patch(each, now()):
                    self._client.patch(JOB, job.namespace, each["metadata"]["name"], patch, retries=0)


def _runs_on(seen: Observation) -> bool:
    """Whether a suspended job has pods of a role that nothing has begun to stop."""
    pods = (pod for pod in seen.present if is_active(pod) and not is_deleted(pod) and seen.trains(pod))
    return seen.job.is_supervised and seen.job.state.phase == SUSPENDED and any(pods)
