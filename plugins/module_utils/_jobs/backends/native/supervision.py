# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The anchor of a job of several Jobs: a supervisor that carries their manifests."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ...._core.errors import InputError
from ...._core.records import as_record
from ...._core.secrets import secrets_in
from ...._kube.resources import Object
from ...._pods.disruption import leaving_lost_nodes
from ...._pods.runner import has_runner
from ...._pods.templates import (
    field_variable,
    literal,
    main_container,
    merge_template,
    secret_variables,
    template_gpus,
    variable,
)
from ...._programs.common.names import PLAN_VARIABLE, ROLE_VARIABLE_PREFIX, SECRET_VARIABLE_PREFIX, SUPERVISOR_ROLE
from ...._programs.judge.model import RolePolicy
from ...._programs.supervisor import main as program
from ...model.backend import Fit
from ...model.helper_template import helper_template, program_pod
from ...model.intent import Intent
from ...model.workload import Group, Workload
from .. import indexed_jobs

#: Linux's limit on one variable is 128 KiB.
MAX_ROLE_BYTES = 125_000


def supervisor_job_spec(workload: Workload, roles: dict[str, Object], fit: Fit) -> Object:
    env = [
        field_variable("KUBETRAIN_JOB_NAME", "metadata.labels['batch.kubernetes.io/job-name']"),
        field_variable("KUBETRAIN_JOB_UID", "metadata.labels['batch.kubernetes.io/controller-uid']"),
        field_variable("KUBETRAIN_POD_NAME", "metadata.name"),
        variable(PLAN_VARIABLE, literal(json.dumps(_policies(workload, roles)))),
        *_secrets_to_mask(roles),
    ]
    for role, manifest in roles.items():
        text = json.dumps(manifest, separators=(",", ":"))
        if len(text) > MAX_ROLE_BYTES:
            raise InputError(f"The pod of {role} exceeds {MAX_ROLE_BYTES:,} bytes. Move long values to config_files.")
        env.append(variable(f"{ROLE_VARIABLE_PREFIX}{role.upper()}", literal(text)))
    template = supervisor_template(workload.intent, bool(workload.placement.queueing), env)
    return {
        # Losing a supervisor must never fail the training. To fail the job, it lowers this itself.
        "backoffLimit": 1_000_000,
        # One on a lost node never ends.
        "podReplacementPolicy": "TerminatingOrFailed",
        "template": fit(SUPERVISOR_ROLE, template),
    }


def supervisor_template(
    intent: Intent[Any], is_queued: bool, env: Sequence[Object] = (), command: Sequence[str] = ()
) -> Object:
    pod = {**program_pod(intent, program, "256Mi", env=env), "restartPolicy": "Never", "enableServiceLinks": False}
    (container,) = pod["containers"]
    container["command"] = list(command) or container["command"]
    if is_queued:  # It takes none of the quota, which the job may need all of.
        container["resources"]["requests"] = {"cpu": "0", "memory": "0"}
    template, timeout = helper_template(intent, SUPERVISOR_ROLE, pod, grace_seconds=30), intent.live.node_loss_timeout
    return leaving_lost_nodes(template, indexed_jobs.NODE_LOSS_SECONDS if timeout is None else timeout)


def _secrets_to_mask(roles: dict[str, Object]) -> Iterator[Object]:
    """A pod that has no runner, or no Python for it, prints these as they are. The verdict must not keep them."""
    containers = (main_container(manifest["spec"]["template"]) for manifest in roles.values())
    sources = {str(entry["valueFrom"]): entry["valueFrom"] for each in containers for entry in secret_variables(each)}
    for number, source in enumerate(sources.values()):
        optional = merge_template(source, {"secretKeyRef": {"optional": True}})
        yield {"name": f"{SECRET_VARIABLE_PREFIX}{number}", "valueFrom": optional}


def _rules(workload: Workload, group: Group, manifest: Object) -> RolePolicy:
    template = manifest["spec"]["template"]
    return RolePolicy(
        restarts=group.restarts.value,
        retries=indexed_jobs.retries(workload, group),
        by_exit_code=group.restart_policy == "ExitCode",
        hosts=group.hosts,
        dispensable=group.resizable,
        gpus=template_gpus(template),
        grace_seconds=template["spec"].get("terminationGracePeriodSeconds", RolePolicy.grace_seconds),
        has_runner=has_runner(template),
    )


def _policies(workload: Workload, roles: dict[str, Object]) -> Object:
    """The fields of the supervisor's Assignment."""
    intent = workload.intent
    deciders = {group.role: group.decides.value for group in workload.groups if group.decides}
    secrets = sorted(set(secrets_in(intent.identity)))
    policies: Object = {"clean": intent.policy.clean_pod_policy, "deciders": deciders, "mask": secrets}
    policies["rules"] = {group.role: as_record(_rules(workload, group, roles[group.role])) for group in workload.groups}
    policies["resumes"] = intent.policy.backoff_limit != 0
    if held := len(list(_secrets_to_mask(roles))):
        policies["secret_variables"] = held
    if workload.pods_ttl is not None:
        policies["ttl"] = workload.pods_ttl
    if workload.shared_config_map:
        policies["config_map"] = workload.shared_config_map
    return policies
