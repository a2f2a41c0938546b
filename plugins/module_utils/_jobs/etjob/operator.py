# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""An elastic job as et-operator's TrainingJob."""

from __future__ import annotations

from collections.abc import Callable

from ..._errors import InputError
from ..._kube.client import Client
from ..._kube.helper_pods import merge_template
from ..._kube.resources import Object, dig, true_condition, without_empty
from ..backend import FAILED, PENDING, RUNNING, SUCCEEDED, SUSPENDED, Draft, Job, State, Warn, template_gpus
from ..code_sync import CONTAINER as SYNC_CONTAINER
from ..code_sync import with_pinned_commit
from ..intent import Intent
from ..names import COMMIT_ANNOTATION, JOB_LABEL, ROLE_LABEL
from ..native import DEFAULT_RESTARTS
from ..pod_builder import main_container, variable
from ..pod_settings import GPU_RESOURCE
from ..record import anchor_metadata
from ..supervision import Fit, fitting, unchanged
from . import horovod, scalers
from .backend import ElasticBackend
from .intent import KIND, LAUNCHER, WORKER, Limits

_SSH_SECRET_ANNOTATION = "arena.kubeflow.org/ssh-secret"


class OperatorETJob(ElasticBackend):
    name = "operator"
    resource = scalers.TRAINING_JOB

    def draft(self, client: Client, intent: Intent, run_name: str, warn: Warn) -> Draft:
        return Draft(render(intent, run_name, fitting(client, intent, warn)))

    def companions(self, intent: Intent) -> list[Object]:
        return [*horovod.ssh_secrets(intent), horovod.shared_config_map(intent, horovod.DISCOVERY_PATHS[1])]

    def state(self, anchor: Object, pods: list[Object]) -> State:
        status, spec = anchor.get("status") or {}, anchor["spec"]
        phase, started = status.get("phase"), status.get("startTime")
        retries = spec.get("restartPolicy") == "OnFailure"
        if phase == FAILED and retries and status.get("restartCount", 0) < spec.get("backoffLimit", DEFAULT_RESTARTS):
            return State(PENDING, "Restarting", "its launcher failed, and the operator is starting it again.", started)
        if phase in (SUCCEEDED, FAILED):
            outcome = true_condition(anchor, phase) or {}
            # After a restart, completionTime is still that of the first failure.
            ended = outcome.get("lastTransitionTime") or status.get("completionTime")
            return State(phase, outcome.get("reason", phase), outcome.get("message", ""), started, ended)
        if phase == SUSPENDED:
            message = "the operator has suspended it and cannot resume it. Delete it with state: absent."
            return State(SUSPENDED, SUSPENDED, message, started)
        if not status:
            message = "no operator has acted on it yet. If this lasts, check the operator, or use backend: native."
            return State(PENDING, "AwaitingOperator", message)
        return State(RUNNING if phase in (RUNNING, scalers.SCALING) else PENDING, start_time=started)

    def live_patch(self, client: Client, intent: Intent, job: Job) -> Object:
        """The operator ignores edits of the spec. This only refuses, before any write, what cannot be done."""
        _refuse(["state: suspended"] * intent.live.suspended)
        if WORKER not in intent.unsized:
            scalers.plan_resize(client, job, intent.live.replicas[WORKER])
        return {}

    def converge_workloads(self, client: Client, intent: Intent, job: Job, check_mode: bool) -> bool:
        return WORKER not in intent.unsized and scalers.resize(client, job, intent.live.replicas[WORKER], check_mode)

    def await_changes(
        self, client: Client, intent: Intent, job: Job, timeout: int | None, progress: Callable[[str], None]
    ) -> Job:
        if WORKER in intent.unsized:
            return job
        return scalers.await_size(client, job, intent.live.replicas[WORKER], timeout, progress)

    def role_sizes(self, job: Job) -> dict[str, Object]:
        specs = dig(job.anchor, "spec", "etReplicaSpecs")
        sizes = {LAUNCHER: 1, WORKER: scalers.size_of(job.anchor)}
        return {role: {"replicas": sizes[role], "gpus": template_gpus(dig(specs, role, "template"))} for role in sizes}

    def limits(self, job: Job) -> Limits:
        worker = dig(job.anchor, "spec", "etReplicaSpecs", WORKER) or {}
        return Limits.of({"min_workers": worker.get("minReplicas"), "max_workers": worker.get("maxReplicas")})

    def pod_labels(self, job: Job) -> dict[str, str]:
        return super().pod_labels(job) if JOB_LABEL in job.labels else {"training-job-name": job.name}

    def pod_place(self, pod: Object) -> tuple[str | None, int]:
        labels = pod["metadata"].get("labels") or {}
        return labels.get(ROLE_LABEL, labels.get("training-job-role")), int(labels.get("replica-index") or 0)


def render(intent: Intent, run_name: str, fit: Fit = unchanged) -> Object:
    launcher, worker, policy = intent.roles[LAUNCHER], intent.roles[WORKER], intent.policy
    refused: list[str] = [key for key in ("active_deadline_seconds", "ttl_seconds_after_finished") if key in policy]
    refused += ["state: suspended"] * intent.live.suspended
    refused += ["service_account on the launcher (worker may have one)"] * ("service_account" in launcher)
    refused += ["restart_policy ExitCode on the launcher"] * (launcher.get("restart_policy") == "ExitCode")
    _refuse(refused)
    limits, pods = Limits.of(policy), {role: fit(role, _pod(intent, role, run_name)) for role in intent.roles}
    # The operator counts slots by NVIDIA's resource alone.
    counted = int(dig(main_container(pods[WORKER]), "resources", "limits", GPU_RESOURCE) or 1)
    workers = {
        "replicas": worker["replicas"],
        "minReplicas": limits.minimum,
        "maxReplicas": limits.maximum,
        "restartPolicy": worker.get("restart_policy"),
        "template": pods[WORKER],
    }
    spec = {
        "cleanPodPolicy": intent.clean_pod_policy,
        "restartPolicy": "OnFailure" if policy.get("backoff_limit", "restart_policy" in launcher) else "Never",
        "backoffLimit": policy.get("backoff_limit"),
        "launcherAttachMode": policy.get("attach_mode"),
        "slotsPerWorker": None if counted == horovod.slots(intent) else horovod.slots(intent),
        "etReplicaSpecs": {
            # Unless told Never, the operator leaves a job Running for ever when its launcher is deleted.
            LAUNCHER: {"replicas": 1, "restartPolicy": "Never", "template": pods[LAUNCHER]},
            WORKER: without_empty(workers),
        },
    }
    metadata = anchor_metadata(intent, run_name, _arena_labels(intent))
    if "attach_mode" not in policy:
        metadata["annotations"].setdefault(_SSH_SECRET_ANNOTATION, horovod.ssh_secret_name(intent))
    return scalers.TRAINING_JOB.manifest(metadata, spec=without_empty(spec))


def _pod(intent: Intent, role: str, run_name: str) -> Object:
    extra: Object = {}
    if role == LAUNCHER:
        script = horovod.shared_files(intent, {horovod.DISCOVERY_PATHS[0]: horovod.DISCOVERY_KEY})
        extra = {"spec": {"containers": [{"volumeMounts": script}], "volumes": [horovod.shared_volume(intent)]}}
    workers = variable("workers", str(intent.roles[WORKER]["replicas"]))
    pod = horovod.elastic_pod(intent, role, run_name, workers, extra)
    pod = with_pinned_commit(pod, {"fieldRef": {"fieldPath": f"metadata.annotations['{COMMIT_ANNOTATION}']"}})
    pod = merge_template({"metadata": {"labels": _arena_labels(intent)}}, pod)
    for container in pod["spec"].get("initContainers", []):
        if container["name"] == SYNC_CONTAINER:
            container["securityContext"].pop("seccompProfile", None)  # The CRD's pod schema predates it.
    return pod


def _arena_labels(intent: Intent) -> dict[str, str]:
    """What `arena list`, `get` and `logs` look for."""
    return {"app": KIND, "release": intent.name}


def _refuse(options: list[str]) -> None:
    if options:
        raise InputError(f"et-operator cannot honour {', '.join(options)}. Remove it, or use backend: native.")
