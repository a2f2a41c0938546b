# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writes that name their object by UID, since another supervisor may have made its successor."""

from __future__ import annotations

from ..common.nudging import nudge_patch
from ..common.objects import Object, halting, has_ended, is_deleted, is_queued, needs_fields
from .model import Call


def setting(workload: Object, fields: Object) -> list[Call]:
    metadata = workload["metadata"]
    patch = Call("PATCH", workload["kind"], metadata["name"], {"metadata": {"uid": metadata["uid"]}, "spec": fields})
    return [patch] if needs_fields(workload, fields) else []


def expiring(job: Object, seconds: int) -> Call:
    """Kubernetes deletes a Job that has ended so much later. One that was halted never ends."""
    metadata = job["metadata"]
    patch = {"metadata": {"uid": metadata["uid"]}, "spec": {"ttlSecondsAfterFinished": seconds}}
    return Call("PATCH", "Job", metadata["name"], patch)


def halting_all(workloads: list[Object]) -> list[Call]:
    return [call for workload in workloads for call in _halting(workload)]


def _halting(workload: Object) -> list[Call]:
    if not is_queued(workload):
        return setting(workload, halting(workload["kind"]))
    return [] if is_deleted(workload) or has_ended(workload) else [deleting(workload["kind"], workload)]


def nudging_all(workloads: list[Object], now: str) -> list[Call]:
    patches = ((job["metadata"]["name"], nudge_patch(job, now)) for job in workloads if job["kind"] == "Job")
    return [Call("PATCH", "Job", name, patch) for name, patch in patches if patch]


def deleting(kind: str, obj: Object, grace_seconds: int | None = None) -> Call:
    options = {"preconditions": {"uid": obj["metadata"]["uid"]}, "propagationPolicy": "Background"}
    return Call("DELETE", kind, obj["metadata"]["name"], {**options, "gracePeriodSeconds": grace_seconds})
