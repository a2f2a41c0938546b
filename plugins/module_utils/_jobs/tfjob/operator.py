# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A TensorFlow job as a `kubeflow.org/v1` TFJob, in the Training Operator's schema or in Arena's flat one."""

from __future__ import annotations

import time
from collections.abc import Iterator

from ..._errors import ApiError, InputError
from ..._kube.client import RETRY_DELAYS, Client
from ..._kube.helper_pods import merge_template
from ..._kube.resources import Object, Resource, dig, true_condition, without_empty
from ..backend import (
    FAILED,
    PENDING,
    RUNNING,
    SUCCEEDED,
    Backend,
    Draft,
    Job,
    State,
    Warn,
    suspended_state,
    template_gpus,
)
from ..code_sync import CONTAINER as SYNC_CONTAINER
from ..intent import Intent
from ..names import JOB_LABEL, ROLE_LABEL
from ..pod_builder import build_pod, variable
from ..record import anchor_metadata
from ..supervision import Fit, fitting, unchanged
from .intent import ROLES, deciding_role

TFJOB_RESOURCE = Resource("kubeflow.org/v1", "TFJob", "tfjobs")
#: Each operator release spells its pod labels in one of these ways.
_LABEL_PREFIXES = ("training.kubeflow.org/", "tf-", "")
_SCHEDULING_FIELDS = {
    "min_available": "minAvailable",
    "queue": "queue",
    "min_resources": "minResources",
    "priority_class": "priorityClass",
    "schedule_timeout_seconds": "scheduleTimeoutSeconds",
}


class OperatorTFJob(Backend):
    kind = "tfjob"
    name = "operator"
    resource = TFJOB_RESOURCE
    loses_logs = True

    def draft(self, client: Client, intent: Intent, run_name: str, warn: Warn) -> Draft:
        for warning in operator_advice(intent):
            warn(warning)
        run = variable("KUBETRAIN_RUN_NAME", run_name)
        spec = tfjob_spec(intent, run, has_run_policy(client), fitting(client, intent, warn))
        return Draft(self.resource.manifest(anchor_metadata(intent, run_name, arena_labels(intent)), spec=spec))

    def state(self, anchor: Object, pods: list[Object]) -> State:
        status = anchor.get("status") or {}
        # Conditions pile up and their order means nothing; success is final even if a pod fails after it.
        outcome = true_condition(anchor, SUCCEEDED, FAILED)
        if outcome:
            ended = status.get("completionTime") or outcome.get("lastTransitionTime")
            return State(
                outcome["type"], outcome.get("reason", ""), outcome.get("message", ""), status.get("startTime"), ended
            )
        if dig(anchor, "spec", "runPolicy", "suspend"):
            return suspended_state(anchor)
        running = true_condition(anchor, "Restarting", RUNNING)
        if running:
            restarting = running["type"] == "Restarting"
            reason, message = ("Restarting", running.get("message", "")) if restarting else ("", "")
            return State(RUNNING, reason, message, status.get("startTime"))
        if not status:
            message = "no operator has acted on it yet. If this lasts, check the operator, or use backend: native."
            return State(PENDING, "AwaitingOperator", message)
        return State(PENDING, start_time=status.get("startTime"))

    def deciding_role(self, job: Job) -> str:
        return deciding_role(self.role_sizes(job))

    def live_patch(self, client: Client, intent: Intent, job: Job) -> Object:
        spec = job.anchor["spec"]
        patch: Object = {}
        suspended = intent.live.suspended
        if not job.is_queued(intent) and suspended != bool(dig(spec, "runPolicy", "suspend")):
            if "runPolicy" not in spec:
                raise _unsupported_by_arena(["state: suspended"])
            patch["runPolicy"] = {"suspend": suspended}
        for role, replicas in intent.live.replicas.items():
            if dig(spec, "tfReplicaSpecs", ROLES[role], "replicas") != replicas:
                patch["tfReplicaSpecs"] = {ROLES[role]: {"replicas": replicas}}
        return patch

    def role_sizes(self, job: Job) -> dict[str, Object]:
        return {
            role.lower(): {"replicas": spec.get("replicas", 1), "gpus": template_gpus(spec.get("template"))}
            for role, spec in (dig(job.anchor, "spec", "tfReplicaSpecs") or {}).items()
        }

    def pod_labels(self, job: Job) -> dict[str, str]:
        if JOB_LABEL in job.labels:
            return super().pod_labels(job)
        return {f"{prefix}job-name": job.name for prefix in _LABEL_PREFIXES}

    def pod_place(self, pod: Object) -> tuple[str | None, int]:
        labels = pod["metadata"].get("labels") or {}
        role, index = (
            next((labels[prefix + name] for prefix in _LABEL_PREFIXES if prefix + name in labels), None)
            for name in ("replica-type", "replica-index")
        )
        return labels.get(ROLE_LABEL, role), int(index or 0)


def operator_advice(intent: Intent) -> Iterator[str]:
    if intent.policy.get("success_policy") and deciding_role(intent.roles) != "worker":
        yield f"The operator ignores success_policy here: the {deciding_role(intent.roles)} alone decides."
    if intent.policy.get("backoff_limit") and not any("restart_policy" in role for role in intent.roles.values()):
        yield "The operator counts only restarts against backoff_limit. Set restart_policy: OnFailure to get retries."


def arena_labels(intent: Intent) -> dict[str, str]:
    """What `arena list`, `get` and `logs` look for."""
    return {"app": "tfjob", "release": intent.name}


def has_run_policy(client: Client) -> bool:
    """Which schema the cluster has, learnt without the right to read CRDs."""
    delays = list(RETRY_DELAYS)
    while True:
        try:
            schemas = client.request("GET", f"/openapi/v3/apis/{TFJOB_RESOURCE.api_version}")["components"]["schemas"]
            return "runPolicy" in (dig(schemas, "org.kubeflow.v1.TFJob", "properties", "spec", "properties") or {})
        except ApiError as error:
            if error.status != 404 or not delays:
                raise
            time.sleep(delays.pop(0))  # A CRD is published here a moment after it is served.


def tfjob_spec(intent: Intent, run_variable: Object, run_policy: bool, fit: Fit = unchanged) -> Object:
    """The TFJob's spec. `run_variable` is the definition of KUBETRAIN_RUN_NAME."""
    policy, extra = intent.policy, intent.policy.get("operator_fields", {})
    shared = {
        "cleanPodPolicy": intent.clean_pod_policy,  # The operators' defaults differ, and Arena's panics without it.
        "backoffLimit": policy.get("backoff_limit"),
        "activeDeadlineSeconds": policy.get("active_deadline_seconds"),
        "ttlSecondsAfterFinished": policy.get("ttl_seconds_after_finished"),
        **extra,
    }
    replicas = {ROLES[role]: _replica_spec(intent, role, run_variable, run_policy, fit) for role in intent.roles}
    spec = {"tfReplicaSpecs": replicas, "successPolicy": policy.get("success_policy")}
    if not run_policy:
        refused: list[str] = [key for key in ("enable_dynamic_worker", "scheduling_policy") if key in policy]
        refused += ["state: suspended"] * intent.live.suspended
        refused += ["runtime_class"] * any("runtime_class" in settings for settings in intent.roles.values())
        if refused:
            raise _unsupported_by_arena(refused)
        return without_empty({**spec, **shared})
    scheduling = {_SCHEDULING_FIELDS[key]: value for key, value in policy.get("scheduling_policy", {}).items()}
    spec["runPolicy"] = without_empty({**shared, "suspend": intent.live.suspended, "schedulingPolicy": scheduling})
    return without_empty({**spec, "enableDynamicWorker": policy.get("enable_dynamic_worker")})


def _replica_spec(intent: Intent, role: str, run_variable: Object, run_policy: bool, fit: Fit) -> Object:
    # The Training Operator notices a job's deadline only when something else happens, such as a pod reaching its own.
    deadline = without_empty({"activeDeadlineSeconds": intent.policy.get("active_deadline_seconds")})
    pod = build_pod(intent, role, [run_variable], {"spec": deadline})
    pod = merge_template({"metadata": {"labels": arena_labels(intent)}}, pod)
    for container in [] if run_policy else pod["spec"].get("initContainers", []):
        if container["name"] == SYNC_CONTAINER:
            container["securityContext"].pop("seccompProfile", None)  # Arena's pod schema predates it.
    settings = intent.roles[role]
    restart_policy = settings.get("restart_policy", "Never")
    return {"replicas": settings["replicas"], "restartPolicy": restart_policy, "template": fit(role, pod)}


def _unsupported_by_arena(options: list[str]) -> InputError:
    return InputError(
        f"This cluster's TFJob operator (Arena's) cannot honour {', '.join(options)}."
        " Remove it, or run the job with backend: native."
    )
