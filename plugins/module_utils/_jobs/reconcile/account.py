# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The account that supervisors share in a namespace."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._core.errors import KubetrainError
from ..._core.yaml_text import as_yaml
from ..._kube.client import Client, ignoring
from ..._kube.resources import JOB, POD, ROLE, ROLE_BINDING, SERVICE_ACCOUNT, Object
from ..._programs.common.causes import has_runner
from ..._programs.common.evictions import disk_limits
from ..._programs.common.names import CONTROLLER_UID_LABEL, SUPERVISOR_ACCOUNT
from ..model.intent import Intent
from ..model.job import Job
from ..model.writes import Create, Patch
from ..observe.wait import Report

#: For evictions that a pod does not show.
_EVENTS = {"apiGroups": [""], "resources": ["events"], "verbs": ["list"]}


def account_objects(namespace: str, name: str = SUPERVISOR_ACCOUNT) -> list[Object]:
    """The account comes last, so that finding it means that its permissions are in place."""
    workload_verbs = ["get", "list", "watch", "create", "patch", "delete"]
    rules = [
        {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": workload_verbs},
        {"apiGroups": ["batch"], "resources": ["cronjobs"], "verbs": ["get", "patch"]},  # To end a schedule.
        {"apiGroups": ["apps"], "resources": ["statefulsets"], "verbs": list(workload_verbs)},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch", "delete"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "patch"]},  # To tell late pods the size.
        {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]},
        _EVENTS,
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


def account_yaml(namespace: str, name: str = SUPERVISOR_ACCOUNT) -> str:
    return "".join(f"---\n{as_yaml(manifest)}" for manifest in account_objects(namespace, name))


class NoAccountError(KubetrainError):
    """The supervisors' account is missing, and the user may not create it."""


def missing_account(client: Client, intent: Intent[Any]) -> list[Create]:
    """What must be created for the supervisor to run. Refuses, with the remedy, where the user may not create it."""
    if has_own_account(intent) or _account_is_ready(client, intent.namespace):
        return []
    if all(client.allowed("create", resource, intent.namespace) for resource in (ROLE, ROLE_BINDING, SERVICE_ACCOUNT)):
        # Not tried: a RoleBinding needs its Role.
        return [Create(manifest, tried=False) for manifest in account_objects(intent.namespace)]
    manifests = account_yaml(intent.namespace)
    raise NoAccountError(
        f"{intent} needs a supervisor pod, and you may not create its"
        " ServiceAccount, Role and RoleBinding. Set supervisor_service_account to an account with these permissions,"
        f" or ask an administrator to run `kubectl apply -f` once on:\n{manifests}",
        admin_yaml=manifests,
    )


def role_upgrade(client: Client, intent: Intent[Any], roles: Sequence[Object]) -> list[Patch]:
    """The Role of release 1.1 may not list events, without which the success of some pods cannot be confirmed."""
    pods = [role["spec"]["template"] for role in roles if role["kind"] == JOB.kind]
    if has_own_account(intent) or not any(has_runner(pod) is False and disk_limits(pod["spec"]) for pod in pods):
        return []
    role = None
    with ignoring(403):
        role = client.get(ROLE, intent.namespace, SUPERVISOR_ACCOUNT)
    if role is None or any({"events", "*"} & set(rule.get("resources", [])) for rule in role["rules"]):
        return []
    if not client.allowed("patch", ROLE, intent.namespace):
        manifests = account_yaml(intent.namespace)
        raise KubetrainError(
            f"{intent} has no runner and a limit on its disk, so its supervisor must read events to tell an eviction"
            f" from success. Give it a command, or ask an administrator to run `kubectl apply -f` on:\n{manifests}",
            admin_yaml=manifests,
        )
    return [Patch(ROLE, SUPERVISOR_ACCOUNT, {"rules": [*role["rules"], _EVENTS]})]


def has_own_account(intent: Intent[Any]) -> bool:
    return bool(intent.helpers.supervisor_service_account)


def is_without_account(report: Report) -> bool:
    """Whether a wait has ended because the job's supervisor is refused."""
    return report.obstacle is not None and report.obstacle.finding.reason == "Forbidden"


def forget_refusals(client: Client, job: Job) -> None:
    """Once the account is back: the job's ended supervisors would go on saying that it is missing."""
    pods = client.list(POD, job.namespace, f"{CONTROLLER_UID_LABEL}={job.uid}").items if job.is_supervised else []
    with ignoring(403):
        for pod in filter(_has_exited, pods):
            client.delete(POD, pod, "Background")


def _has_exited(pod: Object) -> bool:
    """Its phase says so only later."""
    return any("terminated" in status["state"] for status in pod["status"].get("containerStatuses", []))


def _account_is_ready(client: Client, namespace: str) -> bool:
    for resource in (SERVICE_ACCOUNT, ROLE_BINDING, ROLE):
        with ignoring(403):  # What the user cannot see, the supervisor reports if it is missing.
            if client.get(resource, namespace, SUPERVISOR_ACCOUNT) is None:
                return False
    return True
