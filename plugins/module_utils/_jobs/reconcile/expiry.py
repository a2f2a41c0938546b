# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""`ttl_seconds_after_finished` for the pods that no supervisor has seen to. The anchor stays, with the outcome."""

from __future__ import annotations

from ..._kube.client import Client, ignoring
from ..._kube.resources import POD, Object, dig, without_empty
from ..._programs.common.names import VERDICT_ANNOTATION
from ..._programs.common.objects import is_deleted
from ..._programs.common.times import later, now
from ..model.job import Job
from ..observe.evidence import keep_evidence
from ..observe.logs import job_secrets, with_logs
from ..observe.status import Observation
from ..runs.run import RECORDED_LINES


def spare_outcome(client: Client, job: Job) -> None:
    """Takes the TTL off an anchor that was stored with one. It is no change to what the task asked for."""
    patch = _without_ttl(job.anchor["spec"]) if job.output or not job.kind.runs else {}
    if patch:
        with ignoring(403, 404, 409, 422):
            client.patch(job.backend.resource, job.namespace, job.name, {"metadata": {"uid": job.uid}, "spec": patch})


def _without_ttl(spec: Object) -> Object:
    """Each backend and schedule has it at another depth."""
    nested = {key: _without_ttl(value) for key, value in spec.items() if isinstance(value, dict)}
    return without_empty(nested) | dict.fromkeys(spec.keys() & {"ttlSecondsAfterFinished"})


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
