# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A job as a resource of Kubeflow's Training Operator, in its own schema or in Arena's flat one."""

from __future__ import annotations

import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace

from ...._core.errors import ApiError, InputError
from ...._core.records import as_record
from ...._kube.client import RETRY_DELAYS, Client
from ...._kube.resources import Object, Resource, dig, without_empty
from ...._pods.builder import build_pod
from ...._pods.templates import template_gpus
from ...._programs.common.objects import true_condition
from ...._programs.common.times import seconds_between
from ...model.backend import Adjuster, Adjustment, Backend, Fit, PodLabels, Reading, Rendered
from ...model.job import Job
from ...model.record import anchor_metadata
from ...model.state import FAILED, PENDING, RUNNING, SUCCEEDED, SUSPENDED_STATE, Size, State
from ...model.workload import Decides, Group, Workload
from .. import operators
from ..run_variables import run_variables
from ..training_pods import training_pod, with_pins

_API = "kubeflow.org/v1"
LABEL_PREFIX = "training.kubeflow.org/"
_GANG_FIELDS = {
    "min_available": "minAvailable",
    "queue": "queue",
    "min_resources": "minResources",
    "priority_class": "priorityClass",
    "schedule_timeout_seconds": "scheduleTimeoutSeconds",
}


class Kubeflow(Backend):
    name = operators.NAME
    loses_logs = True
    #: Whether the cluster has Arena's schema, which lacks runPolicy.
    flat = False
    #: What each pod gets besides the name of its run.
    pod_variables: Sequence[Object] = ()

    def __init__(self, kind: str, prefix: str, replica_types: Mapping[str, str]) -> None:
        """`prefix` starts the name of the field that holds the roles, and the labels of Arena's operator."""
        self.resource = Resource(_API, kind, f"{kind.lower()}s")
        self.needs = (self.resource,)
        self._prefix, self._specs, self._types = prefix, f"{prefix}ReplicaSpecs", replica_types
        self.adjuster = _SpecEditor(self._specs, replica_types, kind)
        # Each release of the operator spells its labels in one of these ways.
        spellings = (LABEL_PREFIX, f"{prefix}-", "")
        names = ("job-name", "replica-type", "replica-index")
        self.pod_labels = PodLabels(*(tuple(spelling + name for spelling in spellings) for name in names))

    @abstractmethod
    def own_fields(self, workload: Workload) -> Object:
        """The fields of the spec that only its kind has."""

    def as_installed(self, client: Client) -> Kubeflow:
        installed = copy(self)
        installed.flat = "runPolicy" not in _fields_of_spec(client, self.resource)
        return installed

    def review(self, workload: Workload) -> Iterator[str]:
        intent, groups = workload.intent, workload.groups
        needs_run_policy = {
            "enable_dynamic_worker": any(group.resizable for group in groups),
            "scheduling_policy": as_record(workload.gang),
            "state: suspended": intent.live.suspended,
            "runtime_class": any(group.pod.settings.runtime_class for group in groups),
        }
        if self.flat and any(needs_run_policy.values()):
            raise _unsupported_by_arena(self.resource.kind, [key for key, used in needs_run_policy.items() if used])
        yield from _on_retries(workload)
        if workload.queue:
            yield (
                f"The operator fails {intent.name} if Kueue admits it again while a preempted pod is still stopping."
                " A waiting playbook or the next run resumes it then. JobSet has no such fault."
            )
        yield from operators.on_interruptions(workload)

    def render(self, workload: Workload, fit: Fit) -> Rendered:
        intent, groups, policy = workload.intent, workload.groups, workload.intent.policy
        labels = operators.arena_labels(self.resource.kind.lower(), intent.name)
        name_label = f"{self._prefix}-job-name" if self.flat else f"{LABEL_PREFIX}job-name"
        run = [
            *self.pod_variables,
            *run_variables(workload.placement.run_name, name_label, workload.placement.ledger.number),
        ]
        # The operator notices a job's deadline only when something else happens, such as a pod reaching its own.
        deadline = without_empty({"activeDeadlineSeconds": policy.active_deadline_seconds})

        def replica_spec(group: Group) -> Object:
            pod = training_pod(build_pod(group.pod.adding(run, {"spec": deadline})))
            pod = operators.with_default_labels(with_pins(pod, workload.placement), labels)
            template = fit(group.role, operators.for_old_schema(pod) if self.flat else pod)
            return {"replicas": group.replicas, "restartPolicy": group.restart_policy, "template": template}

        spec: Object = {
            self._specs: {self._types[group.role]: replica_spec(group) for group in groups},
            **self.own_fields(workload),
        }
        run_policy = {
            "cleanPodPolicy": policy.clean_pod_policy,  # The operators' defaults differ, and Arena's panics without it.
            "backoffLimit": policy.backoff_limit,
            "ttlSecondsAfterFinished": workload.anchor_ttl,
            **deadline,
            **workload.operator_fields,
        }
        if self.flat:
            spec |= run_policy
        else:
            gang = {_GANG_FIELDS[key]: value for key, value in as_record(workload.gang).items()}
            spec["runPolicy"] = without_empty(
                {**run_policy, "suspend": intent.live.suspended, "schedulingPolicy": gang}
            )
        return Rendered(
            self.resource.manifest(anchor_metadata(intent, workload.placement, labels), spec=without_empty(spec))
        )

    @abstractmethod
    def decides(self, spec: Object) -> Decides | None:
        """As `State.decides`."""

    def state(self, job: Job, pods: Sequence[Object]) -> State:
        return replace(self._state(job, pods), decides=self.decides(job.anchor["spec"]))

    def _state(self, job: Job, pods: Sequence[Object]) -> State:
        anchor, status = job.anchor, job.anchor.get("status") or {}
        # Conditions pile up and their order means nothing; success is final even if a pod fails after it.
        outcome = true_condition(anchor, SUCCEEDED, FAILED)
        if outcome:
            ended = status.get("completionTime") or outcome.get("lastTransitionTime")
            reason, message = outcome.get("reason", ""), outcome.get("message", "")
            started, deadline = (
                status.get("startTime"),
                anchor["spec"].get("runPolicy", anchor["spec"]).get("activeDeadlineSeconds"),
            )
            if (
                outcome["type"] == FAILED
                and deadline
                and started
                and ended
                and seconds_between(started, ended) >= deadline
            ):
                reason = "DeadlineExceeded"
            return State(outcome["type"], reason, message, started, ended)
        if dig(anchor, "spec", "runPolicy", "suspend"):
            return SUSPENDED_STATE
        running = true_condition(anchor, "Restarting", RUNNING)
        if running:
            restarting = running["type"] == "Restarting"
            reason, message = ("Restarting", running.get("message", "")) if restarting else ("", "")
            return State(RUNNING, reason, message, status.get("startTime"), resizing=operators.has_surplus(job, pods))
        return State(PENDING, start_time=status.get("startTime")) if status else operators.awaiting_operator(job)

    def sizes(self, job: Job) -> dict[str, Size]:
        return {
            role.lower(): Size(spec.get("replicas", 1), template_gpus(spec.get("template")))
            for role, spec in (dig(job.anchor, "spec", self._specs) or {}).items()
        }


class _SpecEditor(Adjuster):
    def __init__(self, specs: str, replica_types: Mapping[str, str], kind: str) -> None:
        self._specs, self._types, self._kind = specs, replica_types, kind

    def plan(self, workload: Workload, reading: Reading) -> Adjustment:
        spec = reading.job.anchor["spec"]
        suspension = reading.job.suspension(workload, spec.get("runPolicy"))
        if suspension and "runPolicy" not in spec:
            raise _unsupported_by_arena(self._kind, ["state: suspended"])
        resized = {
            self._types[group.role]: {"replicas": group.replicas}
            for group in workload.groups
            if group.resizable and dig(spec, self._specs, self._types[group.role], "replicas") != group.replicas
        }
        patch = without_empty({"spec": without_empty({"runPolicy": suspension, self._specs: resized})})
        # The operator would take the end of a pod that is still stopping for the job's.
        return Adjustment(patch, awaits_pods=suspension.get("suspend") is False)

    def halt(self, client: Client, job: Job) -> Adjustment:
        if "runPolicy" not in job.anchor["spec"]:
            raise _unsupported_by_arena(self._kind, ["state: suspended"])
        is_halted = job.anchor["spec"]["runPolicy"].get("suspend")
        return Adjustment({} if is_halted else {"spec": {"runPolicy": {"suspend": True}}})


def _on_retries(workload: Workload) -> Iterator[str]:
    limit, policies = workload.intent.policy.backoff_limit, {group.restart_policy for group in workload.groups}
    if limit and policies == {"Never"}:
        raise InputError(
            "backoff_limit: the operator retries only with restart_policy: OnFailure. Set that, or use backend: native."
        )
    if limit is not None and "ExitCode" in policies:
        raise InputError(
            "backoff_limit: with restart_policy: ExitCode, the operator retries exit codes from 128 without end."
            " Set active_deadline_seconds in its place, or use backend: native."
        )
    if limit and "OnFailure" in policies:
        yield (
            "With a backoff_limit, the operator may fail the job at its first eviction. A waiting playbook resumes it"
            " then; for a job that resumes by itself, use backend: native."
        )


def _fields_of_spec(client: Client, resource: Resource) -> Object:
    """Learnt without the right to read CRDs."""
    delays = list(RETRY_DELAYS)
    while True:
        try:
            schemas = client.request("GET", f"/openapi/v3/apis/{_API}")["components"]["schemas"]
            return dig(schemas, f"org.kubeflow.v1.{resource.kind}", "properties", "spec", "properties") or {}
        except ApiError as error:
            if error.status != 404 or not delays:
                raise
            time.sleep(delays.pop(0))  # A CRD is published here a moment after it is served.


def _unsupported_by_arena(kind: str, options: list[str]) -> InputError:
    return InputError(
        f"This cluster's {kind} operator (Arena's) cannot honour {', '.join(options)}."
        " Remove it, or run the job with backend: native."
    )
