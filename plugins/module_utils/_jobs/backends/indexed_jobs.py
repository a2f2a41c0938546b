# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The pods of a role as an Indexed Job, and the host names by which they find each other."""

from __future__ import annotations

from collections.abc import Mapping

from ..._core.records import as_record
from ..._kube.resources import SERVICE, Object
from ..._pods.builder import build_pod
from ..._pods.templates import field_variable
from ..._programs.common.names import INDEX_ANNOTATION
from ..model.workload import DEFAULT_RESTARTS, Decides, Group, Network, Workload

INDEX_VARIABLE = "KUBETRAIN_INDEX"
#: The default of node_loss_timeout, for a job that resumes by itself.
NODE_LOSS_SECONDS = 60


def operator_only(workload: Workload) -> list[str]:
    """The settings that an Indexed Job has no field for, as a refusal names them."""
    gang = [f"scheduling_policy.{key}" for key in as_record(workload.gang)]
    return [*gang, *(f"the definition's {key}" for key in workload.operator_fields)]


def beyond_a_job(workload: Workload) -> list[str]:
    """The settings that a Job cannot keep without a supervisor, as a refusal names them."""
    intent, groups = workload.intent, workload.groups
    asked = {
        "restart_policy: ExitCode": any(group.restart_policy == "ExitCode" for group in groups),
        "on_interruption: fail beside retries": not intent.resumes and any(retries(workload, each) for each in groups),
    }
    return [option for option, is_given in asked.items() if is_given]


def deciders_of(job_spec: Object) -> Decides:
    return Decides.FIRST if "successPolicy" in job_spec else Decides.ALL


def indexed_pod(workload: Workload, group: Group, run: list[Object]) -> Object:
    """`run` holds the variables that name the run and the attempt."""
    index = field_variable(INDEX_VARIABLE, f"metadata.annotations['{INDEX_ANNOTATION}']")
    named = {"spec": {"subdomain": _subdomain(workload)}} if workload.named else None
    return build_pod(group.pod.adding([index, *run] if workload.numbered else run, named))


def indexed_fields(group: Group) -> Object:
    return {"completionMode": "Indexed", "completions": group.replicas, "parallelism": group.replicas}


def success_fields(group: Group) -> Object:
    first_decides = group.replicas > 1 and group.decides is Decides.FIRST
    return {"successPolicy": {"rules": [{"succeededIndexes": "0"}]}} if first_decides else {}


def retries(workload: Workload, group: Group) -> int:
    limit = workload.intent.policy.backoff_limit
    return (0 if group.restart_policy == "Never" else DEFAULT_RESTARTS) if limit is None else limit


def peer_network(workload: Workload, job_names: Mapping[str, str]) -> Network:
    """`job_names` has the name of each role's Job."""
    intent, name = workload.intent, _subdomain(workload)
    hosts = {role: f"{job}-{{index}}.{name}.{intent.namespace}.svc" for role, job in job_names.items()}
    # It gives each pod whose subdomain it is a DNS name, from before it is ready.
    service = headless(name, publishNotReadyAddresses=True, selector=intent.own_labels)
    return Network(f"$({INDEX_VARIABLE})", hosts if workload.named else {}, {}, [service] * workload.named)


def headless(name: str, **spec: object) -> Object:
    return SERVICE.manifest({"name": name}, spec={"clusterIP": "None", **spec})


def _subdomain(workload: Workload) -> str:
    """Not the job's own name, which the Service of the trained model may well have."""
    return f"{workload.intent.name}-peers"
