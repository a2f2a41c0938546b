# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The supervisor's side of a native job: its Job, and the account that it runs as."""

from __future__ import annotations

import json
from collections.abc import Callable

from .._errors import InputError, KubetrainError
from .._kube.admission import admit
from .._kube.client import Client, ignoring
from .._kube.helper_pods import PYTHON_IMAGE, helper_container, helper_image, program_source
from .._kube.resources import ROLE, ROLE_BINDING, SERVICE_ACCOUNT, Object, Resource
from .._kube.values import literal
from .._programs import supervisor
from .._secrets import secrets_in
from .._yaml import as_yaml
from .backend import Warn
from .helper_template import helper_template
from .intent import Intent
from .names import JOB_LABEL, ROLE_LABEL, SUPERVISOR_ROLE
from .pod_builder import field_variable, variable

ACCOUNT = "kubetrain-supervisor"
#: Linux's limit on one variable is 128 KiB.
MAX_ROLE_BYTES = 125_000

#: Fits the pod template of a role, or of the supervisor, to the cluster.
Fit = Callable[[str, Object], Object]


def unchanged(_role: str, template: Object) -> Object:
    return template


def fitting(client: Client, intent: Intent, warn: Warn) -> Fit:
    """A Fit that tries each template on the API server."""

    def fit(role: str, template: Object) -> Object:
        spec = dict(template["spec"])
        # The shared account may be made only after this trial.
        account = spec.pop("serviceAccountName") if spec.get("serviceAccountName") == ACCOUNT else None
        subject = f"{intent.kind} {intent.namespace}/{intent.name} ({role})"
        fitted = admit(client, {**template, "spec": spec}, subject, warn, helper=role not in intent.roles)
        return {**fitted, "spec": {**fitted["spec"], "serviceAccountName": account}} if account else fitted

    return fit


def role_workload(intent: Intent, role: str, resource: Resource, spec: Object) -> Object:
    """A role's Job or StatefulSet. The supervisor names it after the anchor, and makes the anchor its owner."""
    labels = {JOB_LABEL: intent.name, ROLE_LABEL: role}
    return resource.manifest(
        {"name": f"{intent.name}-{role}", "namespace": intent.namespace, "labels": labels}, spec=spec
    )


def supervisor_job_spec(
    intent: Intent, workloads: dict[str, Object], deciders: dict[str, str], fit: Fit, sharing: Object | None = None
) -> Object:
    """The spec of an anchor that runs these roles. Each decider needs its `first` pod, or `all`, to succeed.

    `sharing` names a `config_map` in which the supervisor keeps the roles' sizes, and the role, `commit_from`, whose
    synced commit it adds before it starts the others.
    """
    plan = {"clean": intent.clean_pod_policy, "deciders": deciders, "mask": sorted(set(secrets_in(intent.identity)))}
    plan.update(sharing or {})
    env = [
        field_variable("KUBETRAIN_NAMESPACE", "metadata.namespace"),
        field_variable("KUBETRAIN_JOB_NAME", "metadata.labels['batch.kubernetes.io/job-name']"),
        field_variable("KUBETRAIN_JOB_UID", "metadata.labels['batch.kubernetes.io/controller-uid']"),
        variable("KUBETRAIN_PLAN", literal(json.dumps(plan))),
    ]
    for role, workload in workloads.items():
        text = json.dumps(workload, separators=(",", ":"))
        if len(text) > MAX_ROLE_BYTES:
            raise InputError(f"The pod of {role} exceeds {MAX_ROLE_BYTES:,} bytes. Move long values to config_files.")
        env.append(variable(f"KUBETRAIN_ROLE_{role.upper()}", literal(text)))
    image = helper_image(intent.helpers.supervisor_image, "KUBETRAIN_SUPERVISOR_IMAGE", PYTHON_IMAGE)
    pod = {
        "restartPolicy": "Never",
        "serviceAccountName": intent.helpers.supervisor_service_account or ACCOUNT,
        "automountServiceAccountToken": True,
        "enableServiceLinks": False,
        "containers": [
            helper_container(SUPERVISOR_ROLE, image, ["python3", "-c", program_source(supervisor)], "256Mi", env=env)
        ],
    }
    verdict = {"containerName": SUPERVISOR_ROLE, "operator": "In", "values": [supervisor.EXIT_FAILED]}
    return {
        # Losing a supervisor must never fail the training, nor may two run at once.
        "backoffLimit": 1_000_000,
        "podReplacementPolicy": "Failed",
        "podFailurePolicy": {"rules": [{"action": "FailJob", "onExitCodes": verdict}]},
        "template": fit(SUPERVISOR_ROLE, helper_template(intent, SUPERVISOR_ROLE, pod, grace_seconds=30)),
    }


def account_objects(namespace: str, name: str = ACCOUNT) -> list[Object]:
    """The account comes last, so that finding it means that its permissions are in place."""
    workload_verbs = ["get", "list", "watch", "create", "patch", "delete"]
    rules = [
        {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": workload_verbs},
        {"apiGroups": ["batch"], "resources": ["cronjobs"], "verbs": ["get", "patch"]},  # To end a schedule.
        {"apiGroups": ["apps"], "resources": ["statefulsets"], "verbs": list(workload_verbs)},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch", "delete"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "patch"]},  # To tell late pods the size.
        {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]},
    ]
    metadata = {"name": name, "namespace": namespace}
    return [
        ROLE.manifest(dict(metadata), rules=rules),
        ROLE_BINDING.manifest(
            dict(metadata),
            roleRef={"apiGroup": ROLE.group, "kind": ROLE.kind, "name": name},
            subjects=[{"kind": SERVICE_ACCOUNT.kind, **metadata}],
        ),
        SERVICE_ACCOUNT.manifest(dict(metadata)),
    ]


def account_yaml(namespace: str, name: str = ACCOUNT) -> str:
    return "".join(f"---\n{as_yaml(manifest)}" for manifest in account_objects(namespace, name))


def missing_account(client: Client, intent: Intent) -> list[Object]:
    """What must be created for the supervisor to run. Refuses, with the remedy, where the user may not create it."""
    if intent.helpers.supervisor_service_account or _account_is_ready(client, intent.namespace):
        return []
    if all(client.allowed("create", resource, intent.namespace) for resource in (ROLE, ROLE_BINDING, SERVICE_ACCOUNT)):
        return account_objects(intent.namespace)
    manifests = account_yaml(intent.namespace)
    raise KubetrainError(
        f"{intent.kind} {intent.namespace}/{intent.name} needs a supervisor pod, and you may not create its"
        " ServiceAccount, Role and RoleBinding. Set supervisor_service_account to an account with these permissions,"
        f" or ask an administrator to run `kubectl apply -f` once on:\n{manifests}",
        admin_yaml=manifests,
    )


def _account_is_ready(client: Client, namespace: str) -> bool:
    for resource in (SERVICE_ACCOUNT, ROLE_BINDING, ROLE):
        with ignoring(403):  # What the user cannot see, the supervisor reports if it is missing.
            if client.get(resource, namespace, ACCOUNT) is None:
                return False
    return True
