# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether a native job is one Job or a supervisor's several, and the names that follow from that."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...._core.errors import InputError
from ...._programs.common.names import ROLE_LABEL, RUN_VARIABLE
from ...model.intent import Intent
from ...model.workload import Group, Network, Restarts, Workload
from ..indexed_jobs import beyond_a_job, headless, peer_network


def has_supervisor(workload: Workload) -> bool:
    return needs_supervisor(workload) or not (workload.placement.without_account or is_queued_as_a_job(workload))


def is_queued_as_a_job(workload: Workload) -> bool:
    """Whether it has a queue, and Kueue cannot be given its pods as a group."""
    return bool(workload.queue and not workload.placement.queueing)


def is_elastic(intent: Intent[Any]) -> bool:
    """A pod group cannot change its size."""
    return any(role.resizable for role in intent.roles.values())


def finishes_unevenly(workload: Workload) -> bool:
    """Whether it has shards that a Job can run alone. Kueue would stop a pod group of them once one had finished."""
    group = workload.groups[0]
    has_shards = group.replicas > 1 and group.restarts is Restarts.ALONE and not group.hosts
    return has_shards and not (needs_supervisor(workload) or beyond_a_job(workload))


def needs_supervisor(workload: Workload) -> bool:
    """A Job by itself stops its running pods at the end and keeps its finished ones: clean_pod_policy Running."""
    (first, *others), clean = workload.groups, workload.intent.policy.clean_pod_policy
    cleans_alike = clean == "Running" or (clean == "None" and first.replicas == 1)
    return bool(others) or not cleans_alike or first.resizable or first.serves


def supervised_queue_refusal(workload: Workload) -> InputError:
    why = (
        "Kueue cannot resize a group of pods"
        if is_elastic(workload.intent)
        else "Kueue would not count its training pods"
    )
    return InputError(
        f"{workload.intent.name} cannot join queue {workload.queue} on the native backend, because {why}. Make it anew"
        " with a fixed size where Kueue's pod integration is on, or use JobSet, or the operator."
    )


def network(workload: Workload) -> Network:
    intent, serving = workload.intent, [group for group in workload.groups if group.serves]
    anchor = f"$({RUN_VARIABLE})" if intent.timing else intent.name
    names = {group.role: f"{anchor}-{group.role}" if has_supervisor(workload) else anchor for group in workload.groups}
    peers = peer_network(workload, names)
    group_hosts = {group.role: f"{service_name(group)}.{intent.namespace}.svc" for group in serving}
    # A headless Service lists only the pods that are ready.
    services = [headless(service_name(group), selector=group_labels(group)) for group in serving]
    return replace(peers, group_hosts=group_hosts, services=[*services, *peers.services])


def service_name(group: Group) -> str:
    return f"{group.pod.job}-{group.role}s"


def group_labels(group: Group) -> dict[str, str]:
    return {**group.pod.own_labels, ROLE_LABEL: group.role}
