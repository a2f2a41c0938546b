# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Facts about Jobs and pods that the modules and the programs in pods must read alike."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from .names import (
    ATTEMPT_LABEL,
    CONTAINER_LABEL,
    INDEX_ANNOTATION,
    JOBSET_PREFIX,
    OWNER_UID_LABEL,
    POD_INDEX_LABEL,
    QUEUE_LABEL,
)

Object = dict[str, Any]


def true_condition(obj: Object, *types: str) -> Object | None:
    """The condition of the first of these types whose status is True."""
    conditions = (obj.get("status") or {}).get("conditions") or []
    holding = {item["type"]: item for item in conditions if item.get("status") == "True"}
    return next((holding[name] for name in types if name in holding), None)


def is_deleted(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def is_active(pod: Object) -> bool:
    return pod["status"].get("phase") not in ("Succeeded", "Failed")


def index_of(obj: Object) -> int | None:
    """That of a pod, or of the Job of one pod."""
    notes, labels = (obj["metadata"].get(part) or {} for part in ("annotations", "labels"))
    index = notes.get(INDEX_ANNOTATION, labels.get(POD_INDEX_LABEL))
    return None if index is None else int(index)


def attempt_of(obj: Object) -> int:
    return int((obj["metadata"].get("labels") or {}).get(ATTEMPT_LABEL, 0))


def indexes_in(intervals: str | None) -> set[int]:
    """Of a list such as `0-2,5`, as a Job's status has them."""
    bounds = [interval.split("-") for interval in (intervals or "").split(",") if interval]
    return {index for each in bounds for index in range(int(each[0]), int(each[-1]) + 1)}


def as_intervals(indexes: Iterable[int]) -> str:
    runs = ([index for _, index in run] for _, run in groupby(enumerate(sorted(indexes)), lambda at: at[1] - at[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def main_name(pod: Object) -> str:
    """That of its main container. A webhook may have put a sidecar first."""
    return str((pod["metadata"].get("labels") or {}).get(CONTAINER_LABEL) or pod["spec"]["containers"][0]["name"])


def owner_uids(obj: Object) -> set[str]:
    metadata = obj["metadata"]
    owners = {owner["uid"] for owner in metadata.get("ownerReferences", [])}
    labels = metadata.get("labels") or {}
    return owners | {labels[name] for name in (OWNER_UID_LABEL, f"{JOBSET_PREFIX}jobset-uid") if name in labels}


def halting(kind: str) -> Object:
    """The fields that stop a role's Job or StatefulSet. A stopped Job keeps its finished pods."""
    return {"replicas": 0} if kind == "StatefulSet" else {"suspend": True}


def is_queued(workload: Object) -> bool:
    """A namespace's default queue takes a supervisor's roles one by one. Only Kueue may stop and start them then."""
    return QUEUE_LABEL in (workload["metadata"].get("labels") or {})


def is_halted(workload: Object) -> bool:
    return not is_queued(workload) and halting(workload["kind"]).items() <= workload["spec"].items()


def has_ended(workload: Object) -> bool:
    return true_condition(workload, "Complete", "Failed", "FailureTarget") is not None


def needs_fields(workload: Object, fields: Object) -> bool:
    """Whether a role's Job or StatefulSet lacks these fields of its spec, and can still take them."""
    return not has_ended(workload) and any(workload["spec"].get(key) != value for key, value in fields.items())
