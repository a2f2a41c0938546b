# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What Kueue says of a job or a pod. Its Workload is called an entry here, since a job has a Workload of ours too."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from .._core.errors import ApiError
from .._kube.client import Client
from .._kube.resources import Object, Resource, dig
from .._programs.common.causes import EVICTED, PREEMPTED, SUSPENDED, Loss
from .._programs.common.objects import true_condition
from .diagnosis import Finding

_QUEUED = "Queued"
_GROUP = "kueue.x-k8s.io"
_OWNER_LABEL = f"{_GROUP}/job-uid"
_MOST_NAMED = 30
#: Kueue makes an entry within a second or so.
ENTRY_SECONDS = 20
#: Kueue may not have seen a queue that the last task made.
_NEWS_SECONDS = 3
_NEVER_FITS = re.compile(r"maximum capacity|unavailable in ClusterQueue|untolerated taint|doesn't match node affinity")
_MAY_FIT = re.compile(r"insufficient unused quota|[Pp]ending the preemption")
_REFUSED = re.compile(r"doesn't match ClusterQueue selector|validation failed|didn't satisfy LimitRange")
_CAUSES = {"Preempted": PREEMPTED, "Deactivated": SUSPENDED}


def kueue_resource(client: Client, kind: str, plural: str) -> Resource | None:
    """None on a cluster without Kueue."""
    versions = (f"{_GROUP}/{version}" for version in ("v1beta2", "v1beta1") if client.serves(_GROUP))
    return next((Resource(version, kind, plural) for version in versions if client.serves(version)), None)


def entry_resource(client: Client) -> Resource | None:
    return kueue_resource(client, "Workload", "workloads")


@dataclass(frozen=True)
class QueueEntry:
    #: Empty where Kueue has made none, or the user may not read it.
    stored: Object
    is_hidden: bool = False

    @property
    def name(self) -> str:
        return str(self.stored["metadata"]["name"])

    @property
    def is_active(self) -> bool:
        return dig(self.stored, "spec", "active") is not False

    @property
    def admitted_at(self) -> str | None:
        return (true_condition(self.stored, "Admitted") or {}).get("lastTransitionTime")

    @property
    def losses(self) -> list[Loss]:
        """Each time that Kueue has stopped it. It keeps the count, and not the times."""
        evictions = dig(self.stored, "status", "schedulingStats", "evictions") or []
        return [Loss(_CAUSES.get(each["reason"], EVICTED)) for each in evictions for _ in range(each["count"])]

    def finding(self, queue: str, priority: str | None = None) -> Finding:
        """Why it waits. One that only an administrator or other options can help has `hopeless_after`."""
        waits = f"it is queued in {queue}"
        if self.is_hidden:
            return Finding(_QUEUED, f"{waits} until Kueue admits it", "The right to read its Workload would show why.")
        if not self.stored:
            named = f"WorkloadPriorityClass {priority} exists and " if priority else ""
            advice = f"If that lasts, check that {named}Kueue runs."
            return Finding(
                _QUEUED, f"{waits}, and no Workload has appeared for it", advice, hopeless_after=ENTRY_SECONDS
            )
        if not self.is_active:
            advice = "Whoever did that can set its spec.active to true."
            return Finding(_QUEUED, f"{waits}, where its Workload {self.name} is deactivated", advice)
        if eviction := true_condition(self.stored, "Evicted"):
            waits = f"it was {'preempted' if eviction['reason'] == 'Preempted' else 'stopped'}, and waits in {queue}"
        said = self._reason(eviction)
        advice = _way_out(said)
        cause = f"{waits}: {said}" if said else f"{waits} until Kueue admits it"
        return Finding(_QUEUED, cause, advice, hopeless_after=_NEWS_SECONDS if advice else None)

    def _reason(self, eviction: Object | None) -> str:
        status = self.stored.get("status") or {}
        refusal = {each["type"]: each for each in status.get("conditions", [])}.get("QuotaReserved", {})
        if refusal.get("message", "").endswith("is deactivated"):  # Kueue has not yet seen it reactivated.
            return ""
        if refusal.get("status") == "False":
            return str(refusal.get("message", ""))
        checks = (check for check in status.get("admissionChecks", []) if check.get("state") != "Ready")
        pending = [
            f"check {check['name']} is {check.get('state')} {check.get('message', '')}".strip() for check in checks
        ]
        return str(eviction.get("message", "")) if eviction else "; ".join(pending)


def _way_out(said: str) -> str:
    """Empty where waiting will do. A pod set fits if any one flavor may take it."""
    if re.search(r"LocalQueue \S+ doesn't exist", said):
        return "Name one that `kubectl get localqueues` lists, or have it made."
    if re.search(r"ClusterQueue \S+ doesn't exist", said) or _REFUSED.search(said):
        return "Choose another queue, or ask its administrator."
    pod_sets = said.split("couldn't assign flavors")
    if any(_NEVER_FITS.search(each) and not _MAY_FIT.search(each) for each in pod_sets):
        return "It cannot fit as the queue stands: ask for less, choose another queue, or have its quota raised."
    return ""


def entry_selector(uids: Collection[str]) -> str:
    return _OWNER_LABEL if len(uids) > _MOST_NAMED else f"{_OWNER_LABEL} in ({','.join(sorted(uids))})"


def entries_among(
    stored: Iterable[Object], uids: Iterable[str], groups: Mapping[str, str] | None = None
) -> dict[str, QueueEntry]:
    """By their owners' UIDs. Of several, the newest counts. `groups` names the pod groups of those that have one."""
    ordered = sorted(stored, key=lambda each: each["metadata"].get("creationTimestamp", ""))
    found = {dig(each, "metadata", "labels", _OWNER_LABEL) or each["metadata"]["name"]: each for each in ordered}
    return {uid: QueueEntry(found.get((groups or {}).get(uid, uid), {})) for uid in uids}


def read_entries(
    client: Client, uids: Collection[str], groups: Mapping[str, str] | None = None
) -> dict[str, QueueEntry]:
    """Empty on a cluster without Kueue."""
    resource = entry_resource(client) if uids else None
    try:
        labels = "" if groups else entry_selector(uids)  # A pod group's Workload has no label.
        stored = client.list(resource, client.namespace, labels).items if resource else None
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return dict.fromkeys(uids, QueueEntry({}, is_hidden=True))
    return {} if stored is None else entries_among(stored, uids, groups)
