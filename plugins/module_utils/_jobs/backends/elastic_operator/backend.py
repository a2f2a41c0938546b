# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A launcher and the pods that serve it as et-operator's TrainingJob."""

from __future__ import annotations

from collections.abc import Sequence

from ...._core.errors import InputError
from ...._core.task import Progress
from ...._kube.client import Client
from ...._kube.resources import Object, dig, without_empty
from ...._pods.builder import build_pod
from ...._pods.code_sync import with_pinned_commit
from ...._pods.settings import GPU_RESOURCE
from ...._pods.templates import main_container, template_gpus
from ...._programs.common.names import COMMIT_ANNOTATION
from ...._programs.common.objects import true_condition
from ...model.backend import Adjuster, Adjustment, Backend, Fit, PodLabels, Reading, Rendered
from ...model.intent import Limits
from ...model.job import Job
from ...model.record import anchor_metadata
from ...model.state import FAILED, PENDING, RUNNING, SUCCEEDED, SUSPENDED, Size, State
from ...model.workload import DEFAULT_RESTARTS, Group, Workload
from .. import operators
from ..run_variables import run_variables
from ..training_pods import training_pod, with_pins
from . import scalers
from .scalers import LAUNCHER, TRAINING_JOB, WORKER

#: What the operator takes where a TrainingJob gives no limits.
_LIMITS = Limits(1, 1000)
_JOB_NAME_LABEL = "training-job-name"
_SSH_SECRET_ANNOTATION = "arena.kubeflow.org/ssh-secret"


class _Resizer(Adjuster):
    """The operator ignores edits of the spec, and resizes on request only."""

    def read(self, client: Client, workload: Workload, job: Job) -> Reading:
        _refuse(["state: suspended"] * workload.intent.live.suspended)
        workers = _asked_size(workload)
        return scalers.read(client, job, workers) if workers else Reading(job)

    def plan(self, workload: Workload, reading: Reading) -> Adjustment:
        workers = _asked_size(workload)
        return scalers.plan(reading, workers) if workers else Adjustment()

    def halt(self, client: Client, job: Job) -> Adjustment:
        _refuse(["state: suspended"])
        return Adjustment()

    def settle(self, client: Client, workload: Workload, job: Job, timeout: int | None, progress: Progress) -> Job:
        workers = _asked_size(workload)
        return scalers.await_size(client, job, workers, timeout, progress) if workers else job


class ElasticOperator(Backend):
    name = operators.NAME
    resource = TRAINING_JOB
    needs = (TRAINING_JOB,)
    adjuster = _Resizer()
    pod_labels = PodLabels((_JOB_NAME_LABEL,), ("training-job-role",), ("replica-index",))

    def review(self, workload: Workload) -> Sequence[str]:
        intent, (launcher, _worker) = workload.intent, workload.groups
        asked = {
            "active_deadline_seconds": intent.policy.active_deadline_seconds is not None,
            "ttl_seconds_after_finished": intent.policy.ttl_seconds_after_finished is not None,
            "state: suspended": intent.live.suspended,
            "service_account on the launcher (worker may have one)": launcher.pod.settings.service_account,
            "restart_policy ExitCode on the launcher": launcher.restart_policy == "ExitCode",
        }
        _refuse([option for option, given in asked.items() if given])
        return operators.on_interruptions(workload)

    def render(self, workload: Workload, fit: Fit) -> Rendered:
        intent, (launcher, worker), shell = workload.intent, workload.groups, workload.remote_shell
        labels = operators.arena_labels(intent.kind, intent.name)
        run = run_variables(workload.placement.run_name, _JOB_NAME_LABEL, workload.placement.ledger.number)
        launcher_pod, worker_pod = (
            fit(group.role, with_pins(_pod(group, run, labels), workload.placement)) for group in workload.groups
        )
        limits, retries = worker.limits or _LIMITS, intent.policy.backoff_limit
        workers = {
            "replicas": worker.replicas,
            "minReplicas": limits.minimum,
            "maxReplicas": limits.maximum,
            "restartPolicy": None if worker.restart_policy == "Never" else worker.restart_policy,
            "template": worker_pod,
        }
        restarts = launcher.restart_policy != "Never" if retries is None else retries > 0
        # The operator counts slots by NVIDIA's resource alone.
        counted = int(dig(main_container(worker_pod), "resources", "limits", GPU_RESOURCE) or 1)
        spec = {
            "cleanPodPolicy": intent.policy.clean_pod_policy,
            "restartPolicy": "OnFailure" if restarts else "Never",
            "backoffLimit": retries,
            "launcherAttachMode": shell.mode if shell and shell.mode != "ssh" else None,
            "slotsPerWorker": None if counted == worker.slots else worker.slots,
            "etReplicaSpecs": {
                # Unless told Never, the operator leaves a job Running for ever when its launcher is deleted.
                LAUNCHER: {"replicas": 1, "restartPolicy": "Never", "template": launcher_pod},
                WORKER: without_empty(workers),
            },
        }
        metadata = anchor_metadata(intent, workload.placement, labels)
        if shell and shell.mode == "ssh":
            metadata["annotations"].setdefault(_SSH_SECRET_ANNOTATION, shell.secret)
        return Rendered(TRAINING_JOB.manifest(metadata, spec=without_empty(spec)))

    def state(self, job: Job, pods: Sequence[Object]) -> State:
        status, spec = job.anchor.get("status") or {}, job.anchor["spec"]
        phase, started = status.get("phase"), status.get("startTime")
        retries = spec.get("restartPolicy") == "OnFailure"
        if phase == FAILED and retries and status.get("restartCount", 0) < spec.get("backoffLimit", DEFAULT_RESTARTS):
            return State(PENDING, "Restarting", "its launcher failed, and the operator is starting it again.", started)
        if phase in (SUCCEEDED, FAILED):
            outcome = true_condition(job.anchor, phase) or {}
            # After a restart, completionTime is still that of the first failure.
            ended = outcome.get("lastTransitionTime") or status.get("completionTime")
            return State(phase, outcome.get("reason", phase), outcome.get("message", ""), started, ended)
        if phase == SUSPENDED:
            message = "the operator has suspended it and cannot resume it. Delete it with state: absent."
            return State(SUSPENDED, SUSPENDED, message, started)
        if not status:
            return operators.awaiting_operator(job)
        if phase in (RUNNING, scalers.SCALING):
            return State(RUNNING, start_time=started, resizing=operators.has_surplus(job, pods))
        workers = [pod["status"].get("phase") for pod in pods if job.place(pod)[0] == WORKER]
        return State(PENDING, start_time=started, stuck=bool(workers) and set(workers) == {FAILED})

    def sizes(self, job: Job) -> dict[str, Size]:
        launcher, worker = (dig(job.anchor, "spec", "etReplicaSpecs", role) or {} for role in (LAUNCHER, WORKER))
        limits = Limits(worker.get("minReplicas") or _LIMITS.minimum, worker.get("maxReplicas") or _LIMITS.maximum)
        return {
            LAUNCHER: Size(1, template_gpus(launcher.get("template"))),
            WORKER: Size(scalers.size_of(job.anchor), template_gpus(worker.get("template")), limits),
        }


def _pod(group: Group, env: list[Object], labels: dict[str, str]) -> Object:
    pod = build_pod(group.pod.adding(env))
    pod = pod if group.serves else training_pod(pod)
    pod = with_pinned_commit(pod, {"fieldRef": {"fieldPath": f"metadata.annotations['{COMMIT_ANNOTATION}']"}})
    return operators.for_old_schema(operators.with_default_labels(pod, labels))


def _asked_size(workload: Workload) -> int | None:
    _launcher, worker = workload.groups
    return None if workload.intent.roles[worker.role].unsized else worker.replicas


def _refuse(options: list[str]) -> None:
    if options:
        raise InputError(f"et-operator cannot honour {', '.join(options)}. Remove it, or use backend: native.")
