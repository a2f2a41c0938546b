# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keeps `ttl_seconds_after_finished` from deleting an anchor, which holds the outcome."""

from __future__ import annotations

from ..._kube.client import Client, ignoring
from ..._kube.resources import Object, without_empty
from ..model.job import Job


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
