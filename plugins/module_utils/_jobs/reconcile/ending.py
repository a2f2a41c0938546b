# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a task does for a finished job that no supervisor has seen to: its verdict, its sidecars and its pods' TTL."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from ..._core.errors import KubetrainError
from ..._kube.client import ignoring
from ..._kube.resources import POD
from ..._programs.common.objects import is_deleted
from ..._programs.common.times import later, now
from ..observe.logs import with_logs
from ..observe.status import Observation
from ..observe.verdicts import lacks_verdict, store_verdict
from ..runs.run import RECORDED_LINES
from .converge import Converger


def conclude(converger: Converger, seen: Observation, secrets: Collection[str] = ()) -> None:
    """No pod is touched before the verdict is stored."""
    client, job, ended = converger.client, seen.job, seen.state.completion_time
    if converger.check_mode or not (seen.state.finished and job.is_ours):
        return
    if lacks_verdict(seen) and not seen.logs:
        seen = with_logs(client, seen, RECORDED_LINES)
    if not store_verdict(client, seen, secrets):
        return
    pods = [pod for pod in seen.present if seen.trains(pod) and not is_deleted(pod)]
    if not (job.is_supervised or job.is_over):  # Its controller would wait for a sidecar, or train again for one.
        with suppress(KubetrainError):
            converger.suspended(job.name, False, job.uid)
    ttl = job.record.identity.get("ttl_seconds_after_finished") if job.record else None
    with ignoring(403):
        for pod in pods if ttl is not None and ended and now() >= later(ended, ttl) else ():
            client.delete(POD, pod, "Background")
