# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A TensorFlow job without an operator: Indexed Jobs, a headless Service and TF_CONFIG."""

from __future__ import annotations

import json

from ..._errors import InputError
from ..._kube.client import Client
from ..._kube.resources import JOB, Object
from ..._kube.values import literal
from ..backend import Draft, Job, Warn
from ..intent import Intent
from ..names import ANCHOR_LABEL, INDEX_ANNOTATION
from ..native import NativeBackend, anchor_job, indexed_job_spec, peers_name, peers_service, refuse_supervised_queue
from ..pod_builder import build_pod, field_variable, main_container, variable
from ..supervision import Fit, fitting, missing_account, role_workload, supervisor_job_spec, unchanged
from .intent import deciding_role

PORT = 2222
_INDEX = "$(KUBETRAIN_INDEX)"


class NativeTFJob(NativeBackend):
    kind = "tfjob"

    def draft(self, client: Client, intent: Intent, run_name: str | None, warn: Warn) -> Draft:
        for role, settings in intent.roles.items():
            if settings.get("restart_policy") == "Always":
                warn(f"restart_policy Always acts as OnFailure on the native backend: {role} stays down after exit 0.")
        draft = render(intent, run_name, fitting(client, intent, warn))
        return Draft(draft.anchor, missing_account(client, intent) if draft.workloads else [], draft.workloads)

    def companions(self, intent: Intent) -> list[Object]:
        return [peers_service(intent)]

    def deciding_role(self, job: Job) -> str:
        return deciding_role(self.role_sizes(job))


def render(intent: Intent, run_name: str | None, fit: Fit = unchanged) -> Draft:
    """Without a `run_name` the anchor is a template: its pods learn their Job's name when they start, and use that."""
    _refuse_operator_options(intent)
    all_workers = intent.policy.get("success_policy") == "AllWorkers"
    if not needs_supervisor(intent):
        (role,) = intent.roles
        spec = indexed_job_spec(intent, role, fit(role, _pod(intent, role, run_name)))
        if intent.pod_count > 1 and not all_workers:
            spec["successPolicy"] = {"rules": [{"succeededIndexes": "0"}]}
        return Draft(anchor_job(intent, run_name, spec))
    if intent.queue:
        refuse_supervised_queue(intent)
    workloads = {}
    for role in intent.roles:
        spec = indexed_job_spec(intent, role, fit(role, _pod(intent, role, run_name)), role in intent.live.replicas)
        workloads[role] = role_workload(intent, role, JOB, spec)
    deciders = {deciding_role(intent.roles): "first", **({"worker": "all"} if all_workers else {})}
    anchor = anchor_job(intent, run_name, supervisor_job_spec(intent, workloads, deciders, fit))
    return Draft(anchor, workloads=list(workloads.values()))


def needs_supervisor(intent: Intent) -> bool:
    """A Job by itself stops its running pods at the end and keeps its finished ones: clean_pod_policy Running."""
    cleans_alike = intent.clean_pod_policy == "Running" or (intent.clean_pod_policy == "None" and intent.pod_count == 1)
    return len(intent.roles) > 1 or not cleans_alike or bool(intent.live.replicas)


def _refuse_operator_options(intent: Intent) -> None:
    fields = [f"scheduling_policy.{key}" for key in intent.policy.get("scheduling_policy", {})]
    fields += [f"the definition's {key}" for key in intent.policy.get("operator_fields", {})]
    if fields:
        raise InputError(f"The native backend cannot honour {', '.join(fields)}. Remove it, or use backend: operator.")


def _pod(intent: Intent, role: str, run_name: str | None) -> Object:
    env = [field_variable("KUBETRAIN_INDEX", f"metadata.annotations['{INDEX_ANNOTATION}']")]
    anchor = intent.name
    if run_name is None:
        label = ANCHOR_LABEL if needs_supervisor(intent) else "batch.kubernetes.io/job-name"
        env.append(field_variable("KUBETRAIN_RUN_NAME", f"metadata.labels['{label}']"))
        anchor = "$(KUBETRAIN_RUN_NAME)"
    else:
        env.append(variable("KUBETRAIN_RUN_NAME", literal(run_name)))
    env.append(variable("TF_CONFIG", _tf_config(intent, role, anchor)))
    return build_pod(intent, role, env, {"spec": {"subdomain": peers_name(intent.name)}})


def _tf_config(intent: Intent, role: str, anchor: str) -> str:
    """As the operators write it. Kubernetes fills in each pod's index."""

    def address(of: str, index: object, port: int) -> str:
        job = f"{anchor}-{of}" if needs_supervisor(intent) else anchor
        return f"{job}-{index}.{peers_name(intent.name)}.{intent.namespace}.svc:{port}"

    ports = {each: _port(intent, each) for each in intent.roles}
    cluster: Object = {
        each: [address(each, index, ports[each]) for index in range(settings["replicas"])]
        for each, settings in intent.roles.items()
    }
    if role in intent.live.replicas:
        # Workers come and go, so each knows only itself among them.
        cluster[role] = {_INDEX: address(role, _INDEX, ports[role])}
    config = {"cluster": cluster, "task": {"type": role, "index": None}, "environment": "cloud"}
    return json.dumps(config, separators=(",", ":")).replace('"index":null', f'"index":{_INDEX}')


def _port(intent: Intent, role: str) -> int:
    ports = main_container(build_pod(intent, role)).get("ports", [])
    return int(next((port.get("containerPort", PORT) for port in ports if port.get("name") == "tfjob-port"), PORT))
