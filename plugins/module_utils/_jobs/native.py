# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the native backends share: a `batch/v1` Job as the anchor, and Indexed Jobs for roles."""

from __future__ import annotations

from .._errors import InputError
from .._kube.client import Client
from .._kube.helper_pods import merge_template
from .._kube.resources import JOB, SERVICE, Object, dig, true_condition, without_empty
from .backend import FAILED, PENDING, RUNNING, SUCCEEDED, Backend, Job, State, suspended_state
from .intent import Intent
from .names import KIND_LABEL, OWNER_UID_LABEL, ROLE_LABEL, SUPERVISOR_ROLE, VERDICT_ANNOTATION
from .record import anchor_metadata, read_annotation

#: The limit on restarts where the policy asks for them and `backoff_limit` is not given.
DEFAULT_RESTARTS = 6


class NativeBackend(Backend):
    name = "native"
    resource = JOB

    def state(self, anchor: Object, pods: list[Object]) -> State:
        started, ended = dig(anchor, "status", "startTime"), true_condition(anchor, "Complete", "Failed")
        verdict = read_annotation(anchor, VERDICT_ANNOTATION)
        if verdict:
            return State(verdict["phase"], verdict["reason"], verdict["message"], started, verdict["time"], bool(ended))
        outcome = ended or true_condition(anchor, "SuccessCriteriaMet", "FailureTarget")
        if outcome:
            when = outcome.get("lastTransitionTime")
            if outcome["type"] in ("Complete", "SuccessCriteriaMet"):
                return State(SUCCEEDED, SUCCEEDED, "", started, when, bool(ended))
            return State(FAILED, outcome.get("reason", FAILED), outcome.get("message", ""), started, when, bool(ended))
        if anchor["spec"].get("suspend"):
            return suspended_state(anchor)
        deciding = self.deciding_role(Job(self, anchor)) if pods else None
        running = any(self.pod_place(pod)[0] == deciding and pod["status"].get("phase") != PENDING for pod in pods)
        return State(RUNNING if running else PENDING, start_time=started)

    def live_patch(self, client: Client, intent: Intent, job: Job) -> Object:
        if intent.queue and is_supervised(job.anchor):
            refuse_supervised_queue(intent)
        wanted = intent.live.suspended
        return {} if job.is_queued(intent) or wanted == bool(job.anchor["spec"].get("suspend")) else {"suspend": wanted}

    def converge_workloads(self, client: Client, intent: Intent, job: Job, check_mode: bool) -> bool:
        """A supervisor that is down cannot free the roles' GPUs, so suspension does not rely on it."""
        if not (intent.live.suspended and is_supervised(job.anchor)):
            return False
        roles = client.list(JOB, job.namespace, f"{OWNER_UID_LABEL}={job.uid}").items
        running = [
            role for role in roles if not (role["spec"].get("suspend") or true_condition(role, "Complete", "Failed"))
        ]
        for role in [] if check_mode else running:
            client.patch(JOB, job.namespace, role["metadata"]["name"], {"spec": {"suspend": True}})
        return bool(running)

    def listing_labels(self) -> str:
        return f"{KIND_LABEL}={self.kind}"


def is_supervised(anchor: Object) -> bool:
    return bool(dig(anchor, "spec", "template", "metadata", "labels", ROLE_LABEL) == SUPERVISOR_ROLE)


def refuse_supervised_queue(intent: Intent) -> None:
    raise InputError(
        f"labels: {intent.name} cannot join queue {intent.queue} on the native backend, because Kueue would charge"
        " only its supervisor and not its training pods. Use backend: operator, or one role with default policies."
    )


def anchor_job(intent: Intent, run_name: str | None, spec: Object) -> Object:
    lifetime = {
        "activeDeadlineSeconds": intent.policy.get("active_deadline_seconds"),
        "ttlSecondsAfterFinished": intent.policy.get("ttl_seconds_after_finished"),
        "suspend": intent.live.suspended,
    }
    return JOB.manifest(anchor_metadata(intent, run_name), spec={**spec, **without_empty(lifetime)})


def indexed_job_spec(intent: Intent, role: str, template: Object, independent: bool = False) -> Object:
    """The spec of a Job that runs one role. The pods of an `independent` role fail without taking the others down."""
    settings = intent.roles[role]
    policy = settings.get("restart_policy", "Never")
    in_place = policy in ("OnFailure", "Always")
    limit = intent.policy.get("backoff_limit", 0 if policy == "Never" else DEFAULT_RESTARTS)
    spec = {
        "completionMode": "Indexed",
        "completions": settings["replicas"],
        "parallelism": settings["replicas"],
        "backoffLimitPerIndex" if independent and not in_place else "backoffLimit": limit,
        # An evicted pod counts as failed at once: waiting would take its clean exit on SIGTERM for finished training.
        # A failure policy allows only the other setting.
        "podReplacementPolicy": "Failed" if policy == "ExitCode" else "TerminatingOrFailed",
        "activeDeadlineSeconds": intent.policy.get("active_deadline_seconds"),
        "template": merge_template(template, {"spec": {"restartPolicy": "OnFailure" if in_place else "Never"}}),
    }
    if policy == "ExitCode":
        permanent = {"containerName": intent.container, "operator": "In", "values": list(range(1, 128))}
        spec["podFailurePolicy"] = {"rules": [{"action": "FailJob", "onExitCodes": permanent}]}
    return without_empty(spec)


def peers_name(job: str) -> str:
    """Not the job's own name, which the Service of the trained model may well have."""
    return f"{job}-peers"


def peers_service(intent: Intent) -> Object:
    """Gives each pod whose subdomain it is a DNS name, from before it is ready."""
    spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": intent.own_labels}
    return SERVICE.manifest({"name": peers_name(intent.name)}, spec=spec)
