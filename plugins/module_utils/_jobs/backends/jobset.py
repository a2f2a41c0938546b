# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A JobSet: one Indexed Job for each role, which start, restart and queue as one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._core.errors import InputError
from ..._kube.resources import Object, Resource, dig, without_empty
from ..._pods.disruption import leaving_lost_nodes
from ..._pods.runner import has_runner
from ..._pods.templates import field_variable, merge_template, template_gpus
from ..._programs.common.names import ATTEMPT_VARIABLE, JOBSET_PREFIX
from ..._programs.common.objects import true_condition
from ..model.backend import Backend, Fit, PodLabels, Rendered
from ..model.job import Job
from ..model.reading import MAX_NAME
from ..model.record import anchor_metadata
from ..model.state import FAILED, PENDING, SUCCEEDED, SUSPENDED_STATE, Size, State
from ..model.workload import Group, Network, Workload
from . import indexed_jobs, operators
from .run_variables import run_variables
from .suspending import Suspender
from .training_pods import training_pod, with_pins

JOB_SET = Resource("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets")
_NAME_LABEL = f"{JOBSET_PREFIX}jobset-name"
#: In the words of a Job. Only a deadline makes a rule fail the set.
_REASONS = {"FailJobSetFailurePolicyAction": "DeadlineExceeded"}
_AT_DEADLINE = {"name": "deadline", "action": "FailJobSet", "onJobFailureReasons": ["DeadlineExceeded"]}
_RESTART_FREELY = {
    "name": "disruption",
    "action": "RestartJobSetAndIgnoreMaxRestarts",
    "onJobFailureReasons": ["PodFailurePolicy"],
}
_ON_DISRUPTION = {"rules": [{"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}]}


class JobSets(Backend):
    name = "jobset"
    resource = JOB_SET
    needs = (JOB_SET,)
    adjuster = Suspender()
    pod_labels = PodLabels((_NAME_LABEL,), (f"{JOBSET_PREFIX}replicatedjob-name",))
    shares_resource = True
    is_queued_by_default = True
    is_schedulable = False

    def review(self, workload: Workload) -> Iterator[str]:
        intent, groups, clean = workload.intent, workload.groups, workload.intent.policy.clean_pod_policy
        refused = [*indexed_jobs.operator_only(workload), *indexed_jobs.beyond_a_job(workload)]
        refused += [f"{group.role}s that come and go" for group in groups if group.resizable]
        refused += [f"clean_pod_policy: {clean}"] * (clean != "Running")
        if refused:
            raise InputError(f"JobSet cannot honour {', '.join(refused)}. Remove it, or use another backend.")
        longest = MAX_NAME - max(len(f"-{group.role}-0-{group.replicas - 1}-abcde") for group in groups)
        if len(intent.name) > longest:
            raise InputError(f"name: {intent.name!r} is too long for the pods of a JobSet. Use at most {longest}.")
        if intent.policy.active_deadline_seconds and (intent.resumes or _retries(workload)):
            yield f"JobSet counts active_deadline_seconds anew at each restart of {intent.name}."
        if intent.resumes:
            alone = "after an eviction or a preemption" if _restarts_freely(workload) else "only within backoff_limit"
            yield (
                f"JobSet restarts {intent.name} by itself {alone}. After any other interruption, such as a lost node,"
                " only a waiting playbook or the next run resumes it."
            )

    def network(self, workload: Workload) -> Network:
        names = {group.role: f"{workload.intent.name}-{group.role}-0" for group in workload.groups}
        return indexed_jobs.peer_network(workload, names)

    def render(self, workload: Workload, fit: Fit) -> Rendered:
        intent, groups, is_free = workload.intent, workload.groups, _restarts_freely(workload)
        spec = {
            "replicatedJobs": [_replicated_job(workload, group, fit, is_free) for group in groups],
            "successPolicy": {
                "operator": "All",
                "targetReplicatedJobs": [each.role for each in groups if each.decides],
            },
            "failurePolicy": {
                "maxRestarts": max(_retries(workload) - workload.placement.ledger.crashes, 0),
                # An old pod may be saving, and answers to the host name of its successor.
                "restartStrategy": "BlockingRecreate",
                "rules": [_AT_DEADLINE, *[_RESTART_FREELY] * is_free],
            },
            # Its own Service would outlive a change of backend unseen, so the job has the usual one.
            "network": {"enableDNSHostnames": False},
            "suspend": intent.live.suspended,
            "ttlSecondsAfterFinished": workload.anchor_ttl,
        }
        return Rendered(JOB_SET.manifest(anchor_metadata(intent, workload.placement), spec=without_empty(spec)))

    def state(self, job: Job, pods: Sequence[Object]) -> State:
        status, deciding = job.anchor.get("status") or {}, _job_specs(job).get(job.deciding_role, {})
        state = replace(
            _state(job, pods),
            decides=indexed_jobs.deciders_of(deciding),
            awaited=tuple(dig(job.anchor, "spec", "successPolicy", "targetReplicatedJobs") or ()),
            restarts=status.get("restarts", 0),
        )
        return replace(state, kept_crashes=0) if state.reason == "BackoffLimitExceeded" else state

    def sizes(self, job: Job) -> dict[str, Size]:
        specs = _job_specs(job).items()
        return {role: Size(spec.get("parallelism", 1), template_gpus(spec.get("template"))) for role, spec in specs}


def _state(job: Job, pods: Sequence[Object]) -> State:
    anchor = job.anchor
    made = [pod["metadata"].get("creationTimestamp") for pod in pods if job.place(pod)[0] in job.sizes]
    started = min(filter(None, made), default=None)
    if outcome := true_condition(anchor, "Completed", FAILED):
        times = started or anchor["metadata"].get("creationTimestamp"), outcome.get("lastTransitionTime")
        if outcome["type"] != FAILED:
            return State(SUCCEEDED, SUCCEEDED, "", *times)
        return State(FAILED, _REASONS.get(outcome["reason"], "BackoffLimitExceeded"), outcome["message"], *times)
    if anchor["spec"].get("suspend"):
        return SUSPENDED_STATE
    if not anchor.get("status"):
        return operators.awaiting_operator(job)
    return State(job.phase_by(pods) if started else PENDING, start_time=started)


def _job_specs(job: Job) -> dict[str, Object]:
    return {each["name"]: each["template"]["spec"] for each in dig(job.anchor, "spec", "replicatedJobs") or []}


def _retries(workload: Workload) -> int:
    return max(indexed_jobs.retries(workload, group) for group in workload.groups)


def _restarts_freely(workload: Workload) -> bool:
    """A Job that tells an eviction from a crash takes any exit with 0 for success, so ours must be the last word."""
    return workload.intent.resumes and all(has_runner(_pod(workload, group)) for group in workload.groups)


def _pod(workload: Workload, group: Group) -> Object:
    number = workload.placement.ledger.number
    name, attempt = run_variables(workload.placement.run_name, _NAME_LABEL, number)
    # JobSet counts from 0, and an attempt's number must never fall.
    counted = field_variable(ATTEMPT_VARIABLE, f"metadata.labels['{JOBSET_PREFIX}restart-attempt']")
    pod = indexed_jobs.indexed_pod(workload, group, [name, attempt if number else counted])
    return with_pins(training_pod(pod), workload.placement)


def _replicated_job(workload: Workload, group: Group, fit: Fit, is_free: bool) -> Object:
    pod = _pod(workload, group)
    pod = leaving_lost_nodes(pod, indexed_jobs.NODE_LOSS_SECONDS) if is_free else pod
    spec = {
        **indexed_jobs.indexed_fields(group),
        **indexed_jobs.success_fields(group),
        "backoffLimit": 0,
        **({"podFailurePolicy": _ON_DISRUPTION} if is_free else {"podReplacementPolicy": "TerminatingOrFailed"}),
        "activeDeadlineSeconds": workload.intent.policy.active_deadline_seconds,
        "template": merge_template(fit(group.role, pod), {"spec": {"restartPolicy": "Never"}}),
    }
    return {"name": group.role, "replicas": 1, "template": {"spec": without_empty(spec)}}
