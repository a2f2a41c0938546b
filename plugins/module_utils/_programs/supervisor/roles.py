# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gives every replica a pod: clears away what earlier attempts left, and creates and resizes the roles. Pure."""

from __future__ import annotations

import copy
from dataclasses import replace

from ..common.causes import is_stranded
from ..common.ledger import Ledger
from ..common.names import (
    ANCHOR_LABEL,
    ATTEMPT_LABEL,
    INDEX_ANNOTATION,
    OWNER_UID_LABEL,
    TRACKING_FINALIZER,
)
from ..common.objects import Object, index_of, is_active, is_deleted, is_halted, owner_uids
from ..common.times import later
from ..judge.model import Replica
from .calls import deleting, halting_all, setting
from .model import Assignment, Call, Decision, Snapshot, role_of, size_of
from .pinning import repinning, with_sources
from .replicas import role_workloads

#: How long a restart waits for Kubernetes to let go of the old pods.
RELEASE_SECONDS = 300


def run_replicas(job: Assignment, seen: Snapshot, replicas: list[Replica]) -> Decision:
    ledger, stale = seen.ledger, [workload for workload in seen.workloads if _is_unwanted(job, seen, workload)]
    if seen.now < (ledger.due or ""):  # Until then a pod that crashed stays, with its log.
        return Decision(halting_all(stale), is_waiting=True)
    # An old pod may be saving a checkpoint, and still answers to the host name of its successor.
    leaving = [pod for pod in seen.pods if seen.is_stale(pod) and is_active(pod)]
    # In a pod group, even one on a lost node takes up its successor's place.
    leaving = [pod for pod in leaving if ledger.group or not is_stranded(pod, seen.now)]
    calls = [deleting(workload["kind"], workload) for workload in stale if not is_deleted(workload)]
    calls += [deleting("Pod", pod) for pod in leaving if not is_deleted(pod)]
    if _awaits_release(seen):
        return Decision(calls, is_waiting=True)
    if leaving and not ledger.staffed:
        return Decision(calls)
    starting = _run_roles(job, seen)
    taken = {(role_of(pod), index_of(pod)) for pod in leaving}
    vacant = [
        replica
        for replica in replicas
        if ledger.staffed and not (replica.holder or replica.is_done) and (replica.role, replica.index) not in taken
    ]
    starting += [Call("POST", "Job", "", _single(job, replica, ledger)) for replica in vacant]
    resizes = any(call.method == "PATCH" and call.kind == "Job" for call in starting)
    resized = seen.now if resizes and any(replica.is_elastic for replica in replicas) else ledger.resized
    ledger = replace(ledger, staffed=True, start_time=ledger.start_time or seen.now, resized=resized)
    return Decision(calls + starting, ledger)


def _awaits_release(seen: Snapshot) -> bool:
    """Whether the Job controller has yet to notice that an old Job is gone, as after an outage of the API server.

    It would take a new Job of that name for an edit, and keep its finalizer on the old pods, which blocks every drain.
    """
    staying = {workload["metadata"]["uid"] for workload in seen.workloads if not seen.is_stale(workload)}
    orphans = [pod for pod in seen.pods if seen.is_stale(pod) and staying.isdisjoint(owner_uids(pod))]
    is_held = any(TRACKING_FINALIZER in pod["metadata"].get("finalizers", []) for pod in orphans)
    return bool(is_held and seen.ledger.due and seen.now < later(seen.ledger.due, RELEASE_SECONDS))


def _is_unwanted(job: Assignment, seen: Snapshot, workload: Object) -> bool:
    return seen.is_stale(workload) or (index_of(workload) or 0) >= max(seen.size(job, role_of(workload)), 1)


def _run_roles(job: Assignment, seen: Snapshot) -> list[Call]:
    calls, present, sources = _share(job, seen), role_workloads(seen), seen.ledger.sources
    for role, manifest in job.roles.items():
        size = seen.size(job, role)
        fields = {"replicas": size} if manifest["kind"] == "StatefulSet" else {"parallelism": size, "completions": size}
        wanted = stamped(with_sources(manifest, sources), job.name, job.uid, seen.ledger.floor, fields)
        if role in present:
            calls += repinning(present[role], wanted, sources)
            is_stopped = manifest["kind"] == "Job" and is_halted(present[role])
            must_wait = size > size_of(present[role]) and _is_shrinking(seen, present[role])
            calls += [] if is_stopped or must_wait else setting(present[role], fields)
        else:
            calls.append(Call("POST", manifest["kind"], "", wanted))
    return calls


def _is_shrinking(seen: Snapshot, workload: Object) -> bool:
    """Once it had grown again, a pod that it is still removing would pass for one that was taken away."""
    own = (pod for pod in seen.pods if workload["metadata"]["uid"] in owner_uids(pod) and is_active(pod))
    return any((index_of(pod) or 0) >= size_of(workload) for pod in own)


def _share(job: Assignment, seen: Snapshot) -> list[Call]:
    """Keeps the roles' sizes in the job's ConfigMap. That of an earlier run counts as absent."""
    if not seen.config_map or job.uid not in owner_uids(seen.config_map):
        return []
    wanted = {role: str(size) for role, size in seen.live.get("replicas", {}).items()}
    if wanted.items() <= seen.config_map.get("data", {}).items():
        return []
    return [Call("PATCH", "ConfigMap", seen.config_map["metadata"]["name"], {"data": wanted})]


def stamped(role: Object, anchor: str, uid: str, attempt: int, fields: Object) -> Object:
    """A role's manifest for one attempt of the anchor with this name and UID."""
    manifest = copy.deepcopy(role)
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": anchor, "uid": uid}
    manifest["metadata"].update(name=f"{anchor}-{role_of(role)}", ownerReferences=[owner])
    for metadata in (manifest["metadata"], manifest["spec"]["template"]["metadata"]):
        metadata["labels"].update({OWNER_UID_LABEL: uid, ANCHOR_LABEL: anchor, ATTEMPT_LABEL: str(attempt)})
    manifest["spec"].update(fields)
    return manifest


def _single(job: Assignment, replica: Replica, ledger: Ledger) -> Object:
    """A Job for one replica, with a pod like an Indexed Job's. The role's own would wait, and longer each time."""
    fields = {"completionMode": "NonIndexed", "completions": 1, "parallelism": 1, "backoffLimit": 0}
    manifest = stamped(with_sources(job.roles[replica.role], ledger.sources), job.name, job.uid, ledger.number, fields)
    manifest["metadata"]["name"] += f"-{replica.index}"
    del manifest["spec"]["backoffLimitPerIndex"]
    template, index = manifest["spec"]["template"], str(replica.index)
    for metadata in (manifest["metadata"], template["metadata"]):
        metadata.setdefault("annotations", {})[INDEX_ANNOTATION] = index
    template["metadata"]["labels"][INDEX_ANNOTATION] = index
    template["spec"]["hostname"] = manifest["metadata"]["name"]
    for container in (*template["spec"].get("initContainers", []), *template["spec"]["containers"]):
        container["env"] = [{"name": "JOB_COMPLETION_INDEX", "value": index}, *container.get("env", [])]
    return manifest
