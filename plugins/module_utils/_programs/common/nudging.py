# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Wakes a Job that its controller has left alone. Pure.

The controller starts and stops no pod of a Job until it has seen those that it made. One that it first sees being
deleted, as after an outage of the API server, never counts as seen. It gives that pod up after five minutes, but only
a change to the Job makes it look again.
"""

from __future__ import annotations

from .names import NUDGED_ANNOTATION
from .objects import Object, has_ended, indexes_in, is_deleted, true_condition
from .times import later

#: `ExpectationsTimeout` of Kubernetes' controllers. A nudge does nothing for a younger Job.
EXPECTATION_SECONDS = 300
NUDGE_SECONDS = 60


def is_behind(job: Object) -> bool:
    """Whether a Job has more or fewer pods than it should. A back-off or a quota looks the same, and takes no harm."""
    if is_deleted(job) or has_ended(job) or true_condition(job, "SuccessCriteriaMet"):
        return False
    spec, status = job["spec"], job.get("status") or {}
    left = spec.get("completions", 1) - status.get("succeeded", 0) - len(indexes_in(status.get("failedIndexes")))
    wanted = 0 if spec.get("suspend") else max(min(spec.get("parallelism", 1), left), 0)
    return bool(status.get("active", 0) != wanted)


def nudge_patch(job: Object, now: str) -> Object | None:
    """None where no nudge is due."""
    metadata = job["metadata"]
    is_young = metadata.get("creationTimestamp", now) > later(now, -EXPECTATION_SECONDS)
    was_just_nudged = (metadata.get("annotations") or {}).get(NUDGED_ANNOTATION, "") > later(now, -NUDGE_SECONDS)
    if is_young or was_just_nudged or not is_behind(job):
        return None
    return {"metadata": {"uid": metadata["uid"], "annotations": {NUDGED_ANNOTATION: now}}}
