# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""`ttl_seconds_after_finished` for the pods that no supervisor has seen to. The anchor stays, with the outcome."""

from __future__ import annotations

from ..._kube.client import Client, ignoring
from ..._kube.resources import POD, dig
from ..._programs.common.names import VERDICT_ANNOTATION
from ..._programs.common.objects import is_deleted
from ..._programs.common.times import later, now
from ..observe.evidence import keep_evidence
from ..observe.logs import job_secrets, with_logs
from ..observe.status import Observation
from ..runs.run import RECORDED_LINES


def expire_pods(client: Client, seen: Observation) -> None:
    job, ended = seen.job, seen.state.completion_time
    ttl = job.record.identity.get("ttl_seconds_after_finished") if job.record else None
    pods = [pod for pod in seen.present if seen.trains(pod) and not is_deleted(pod)]
    if ttl is None or not (pods and ended and seen.state.finished) or now() < later(ended, ttl):
        return
    if not job.verdict:
        keep_evidence(client, with_logs(client, seen, RECORDED_LINES), job_secrets(job), always=True)
        anchor = client.get(job.backend.resource, job.namespace, job.name)
        if not dig(anchor, "metadata", "annotations", VERDICT_ANNOTATION):
            return
    with ignoring(403):
        for pod in pods:
            client.delete(POD, pod, "Background")
