# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Asks the API server whether a pod can start, and fits it to the namespace's security policy and resource rules.

A dry run of a Job misses what admission says about its pods: security levels, missing accounts and classes.
"""

from __future__ import annotations

import copy
import os
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from .._core.errors import ApiError, KubetrainError
from .._core.values import parse_quantity
from .._kube.client import Client, ignoring
from .._kube.resources import CLAIM, POD, Object, dig
from .diagnosis import Finding
from .helper_pods import CPU_LIMIT, NOBODY, SPARING_CPU_LIMITS, UNPRIVILEGED_USER, all_containers, helper_containers
from .resource_rules import Rules
from .security import hardened, user_of, with_assigned_user

# A full quota and a namespace's first seconds pass; a user may be allowed Jobs but no bare pods.
_NO_VERDICT = (
    "exceeded quota",
    "status unknown for quota",
    'serviceaccount "default" not found',
    'cannot create resource "pods"',
)
_OPENSHIFT_API = "security.openshift.io/v1"
#: Admission names the rules of one LimitRange or quota at a time.
_MOST_TRIALS = 8


@dataclass(frozen=True)
class Admitted:
    template: Object
    warnings: list[str]
    #: Whether a quota has no room for it just now.
    is_over_quota: bool


@dataclass(frozen=True)
class _Trial:
    #: The pod as it would be stored.
    pod: Object | None = None
    refusal: str = ""

    @property
    def is_refused(self) -> bool:
        return bool(self.refusal) and not any(text in self.refusal for text in _NO_VERDICT)


def temporary_name(name: str) -> str:
    """A free name of the same length, for a dry run while the real one is still taken."""
    suffix = os.urandom(4).hex()
    return f"{name[: max(len(name) - len(suffix), 1)].rstrip('-')}{suffix}"


def admit(client: Client, template: Object, subject: str, helper: bool = False) -> Admitted:
    """The template as the namespace will take it. Raises where it never would.

    The resources and the user of a `helper`, and of a training pod's sync container, give way to the namespace's rules.
    """
    fitted, rules = template, Rules()
    # An administrator's dry run passes with any user, but a controller makes the real pod with the account's rights.
    if helper_containers(template, helper) and client.serves(_OPENSHIFT_API):
        fitted = with_assigned_user(fitted, helper, (UNPRIVILEGED_USER, NOBODY))
    fitted, trial = _settled(client, fitted, helper, rules)
    if not trial.is_refused and (spared := _sparing_cpu(client, template, fitted, helper, rules)):
        fitted, trial = _settled(client, spared, helper, rules)
    if trial.is_refused:
        raise KubetrainError(
            f"The cluster would refuse the pods of {subject}: {trial.refusal} {_remedy(trial.refusal)}"
        )
    warnings = []
    if not helper and user_of(template) is None and user_of(fitted) is not None:
        warnings.append(
            f"Namespace {client.namespace} enforces the restricted Pod Security level, so the job's pods run"
            f" without privileges as user {UNPRIVILEGED_USER}. To choose the user, set"
            " spec.securityContext.runAsUser in pod_template."
        )
    return Admitted(fitted, warnings, "exceeded quota" in trial.refusal)


def still_holds(client: Client, namespace: str, finding: Finding) -> bool:
    """Kubernetes reports a missing object long after it was made, so look before believing it."""
    if finding.missing:
        with ignoring(403):
            return not client.exists(finding.missing[0], namespace, finding.missing[1])
    return True


def _settled(client: Client, template: Object, helper: bool, rules: Rules) -> tuple[Object, _Trial]:
    """Mends what each refusal names, until there is none or nothing more can be done."""
    trial = _try(client, template)
    for _attempt in range(_MOST_TRIALS):
        if "violates PodSecurity" in trial.refusal and '"restricted' in trial.refusal:
            mended = hardened(template, not client.serves(_OPENSHIFT_API), partial(_find_claim, client))
        elif "security context constraint" in trial.refusal:
            mended = with_assigned_user(template, helper, None)
        else:
            rules.learn(trial.refusal, whole_pod=helper)
            mended = _within(rules, template, helper)
        if mended == template:
            break
        template, trial = mended, _try(client, mended)
    return template, trial


def _find_claim(client: Client, name: str) -> Object | None:
    with ignoring(403):
        return client.get(CLAIM, client.namespace, name)
    return None


def _within(rules: Rules, template: Object, helper: bool) -> Object:
    fitted = copy.deepcopy(template)
    for container in helper_containers(fitted, helper):
        if "resources" in container:
            container["resources"] = rules.fitted(container["resources"])
    return fitted


def _sparing_cpu(client: Client, given: Object, template: Object, helper: bool, rules: Rules) -> Object | None:
    """Where the namespace insists on CPU limits, it may well count them against a quota that the job needs."""
    generous = {
        container["name"]
        for container in helper_containers(given, helper)
        if container["name"] in SPARING_CPU_LIMITS and _cpu_limit(container) == CPU_LIMIT
    }
    if not generous:
        return None
    unlimited, spared = copy.deepcopy(template), copy.deepcopy(template)
    for container, lowered in zip(all_containers(unlimited), all_containers(spared), strict=True):
        if container["name"] in generous:
            limit = min(container["resources"]["limits"].pop("cpu"), SPARING_CPU_LIMITS[container["name"]], key=_cores)
            requested = dig(container, "resources", "requests", "cpu") or "0"
            lowered["resources"]["limits"]["cpu"] = max(limit, requested, key=_cores)
    trial = _try(client, unlimited)
    defaulted = trial.pod and any(_cpu_limit(item) for item in all_containers(trial.pod) if item["name"] in generous)
    return _within(rules, spared, helper) if trial.is_refused or defaulted else None


def _cores(amount: str) -> Decimal:
    return parse_quantity(amount, "cpu")


def _cpu_limit(container: Object) -> str | None:
    limit: str | None = dig(container, "resources", "limits", "cpu")
    return limit


def _try(client: Client, template: Object) -> _Trial:
    metadata = {**template.get("metadata", {}), "name": temporary_name("trial"), "namespace": client.namespace}
    try:
        return _Trial(client.create(POD, POD.manifest(metadata, spec=template["spec"]), dry_run=True))
    except ApiError as error:
        if error.status not in (400, 403, 422):
            raise
        return _Trial(None, str(error).partition(": ")[2].replace(f'pods "{metadata["name"]}" is forbidden: ', ""))


def _remedy(refusal: str) -> str:
    if "PodSecurity" in refusal or "security context constraint" in refusal:
        return "Remove what it lists, or ask an administrator to relax the namespace's pod security."
    if "must specify" in refusal or " per Container is " in refusal or " per Pod is " in refusal:
        return "Set cpu and memory to what the namespace's LimitRange and quota allow."
    return "Correct the option that it names."
