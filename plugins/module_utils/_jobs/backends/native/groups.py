# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A group of pods as an Indexed Job, or as a StatefulSet where they only serve."""

from __future__ import annotations

from ...._kube.resources import JOB, STATEFUL_SET, Object, Resource, dig, without_empty
from ...._pods.disruption import leaving_lost_nodes
from ...._pods.helper_pods import UNPRIVILEGED_USER
from ...._pods.templates import merge_template
from ...._programs.common.names import ANCHOR_LABEL, JOB_LABEL, ROLE_LABEL
from ...model.backend import Fit
from ...model.workload import Group, Workload
from .. import indexed_jobs
from ..run_variables import run_variables
from ..training_pods import training_pod, with_pins
from . import layout


def resource_for(group: Group) -> Resource:
    return STATEFUL_SET if group.serves else JOB


def group_manifest(workload: Workload, group: Group, fit: Fit) -> Object:
    """The supervisor names it after the anchor, and makes the anchor its owner."""
    intent, template = workload.intent, fit(group.role, _pod(workload, group))
    if dig(template, "spec", "securityContext", "runAsUser") == UNPRIVILEGED_USER:
        template = merge_template(template, group.as_unknown_user)
    labels = {JOB_LABEL: intent.name, ROLE_LABEL: group.role}
    metadata = {"name": f"{intent.name}-{group.role}", "namespace": intent.namespace, "labels": labels}
    spec = _stateful_set_spec(group, template) if group.serves else _job_spec(workload, group, template)
    return resource_for(group).manifest(metadata, spec=spec)


def _pod(workload: Workload, group: Group) -> Object:
    supervised = layout.has_supervisor(workload)
    if supervised:
        run = run_variables(workload.placement.run_name, ANCHOR_LABEL, None)
    else:
        run = run_variables(
            workload.placement.run_name, "batch.kubernetes.io/job-name", workload.placement.ledger.number
        )
    pod = indexed_jobs.indexed_pod(workload, group, run)
    pod = pod if group.serves else training_pod(pod)
    if supervised and workload.intent.resumes:
        pod = leaving_lost_nodes(pod, indexed_jobs.NODE_LOSS_SECONDS)
    return pod if supervised else with_pins(pod, workload.placement)


def _job_spec(workload: Workload, group: Group, template: Object) -> Object:
    intent, supervised = workload.intent, layout.has_supervisor(workload)
    # A supervisor replaces pods itself: at once, and knowing what took them.
    left = max(indexed_jobs.retries(workload, group) - workload.placement.ledger.crashes, 0)
    spec = {
        **indexed_jobs.indexed_fields(group),
        **({"backoffLimitPerIndex": 0} if supervised else {"backoffLimit": left}),
        # An evicted pod counts as failed at once: waiting would take its clean exit on SIGTERM for finished training.
        "podReplacementPolicy": "TerminatingOrFailed",
        "activeDeadlineSeconds": intent.policy.active_deadline_seconds,
        "template": merge_template(template, {"spec": {"restartPolicy": "Never"}}),
    }
    return without_empty(spec)


def _stateful_set_spec(group: Group, template: Object) -> Object:
    return {
        "replicas": group.replicas,
        "serviceName": layout.service_name(group),
        "podManagementPolicy": "Parallel",
        # The supervisor pins the template for later pods, which must not replace those that run.
        "updateStrategy": {"type": "OnDelete"},
        "selector": {"matchLabels": layout.group_labels(group)},
        "template": template,
    }
