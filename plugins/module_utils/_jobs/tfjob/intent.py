# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options of a TensorFlow job, as an intent."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._errors import InputError
from ..._kube import values
from ..._kube.resources import Object, without_empty
from ..._task import Params
from ..intent import MAX_REPLICAS, Intent, build_intent
from ..options import JOB_OPTIONS, ROLE_OPTION, Options
from ..pod_settings import role_settings

CONTAINER = "tensorflow"
#: Each role's key in a TFJob.
ROLES = {"chief": "Chief", "master": "Master", "worker": "Worker", "ps": "PS", "evaluator": "Evaluator"}

TFJOB_OPTIONS: Options = {
    **JOB_OPTIONS,
    **dict.fromkeys(ROLES, ROLE_OPTION),
    "success_policy": {"type": "str"},
    "enable_dynamic_worker": {"type": "bool"},
    "scheduling_policy": {
        "type": "dict",
        "options": {
            "min_available": {"type": "int"},
            "queue": {"type": "str"},
            "min_resources": {"type": "dict"},
            "priority_class": {"type": "str"},
            "schedule_timeout_seconds": {"type": "int"},
        },
    },
    "definition": {"type": "raw"},
    "src": {"type": "path"},
}
TFJOB_RULES = {"mutually_exclusive": [("definition", "src")]}


def tfjob_intent(params: Params, namespace: str, kind: str = "tfjob", run_suffix: int = 0) -> Intent:
    """`params` have any definition merged in already."""
    roles = _roles(params)
    success = values.choice(params.get("success_policy") or "Default", "success_policy", ("Default", "AllWorkers"))
    dynamic = bool(params.get("enable_dynamic_worker"))
    if (success == "AllWorkers" or dynamic) and "worker" not in roles:
        raise InputError(
            f"{'enable_dynamic_worker' if dynamic else 'success_policy'} needs workers. Add a worker role."
        )
    policy = {
        "success_policy": success if success == "AllWorkers" else None,
        "enable_dynamic_worker": dynamic or None,
        "scheduling_policy": _scheduling_policy(params.get("scheduling_policy") or {}),
        "operator_fields": params.get("operator_fields"),
    }
    return build_intent(kind, CONTAINER, params, namespace, roles, policy, ("worker",) * dynamic, run_suffix)


def deciding_role(roles: Collection[str]) -> str:
    return next((role for role in ("chief", "master") if role in roles), "worker")


def tfjob_advice(intent: Intent) -> Iterator[str]:
    if intent.clean_pod_policy == "None" and "ps" in intent.roles:
        yield f"With clean_pod_policy None, the parameter servers of {intent.name} keep running after it has finished."


def _roles(params: Params) -> dict[str, Object]:
    given = {role: params[role] for role in ROLES if params.get(role) is not None} or {"worker": {}}
    roles = {}
    for role, options in given.items():
        count = options.get("replicas")
        limit = 1 if role in ("chief", "master") else MAX_REPLICAS
        replicas = 1 if count is None else values.whole_number(count, f"{role}.replicas", maximum=limit)
        if replicas:
            roles[role] = {"replicas": replicas, **role_settings(params, options, role, trains=role != "ps")}
    if "chief" in roles and "master" in roles:
        raise InputError("chief and master are two names for the pod that decides a job. Keep one.")
    decider = deciding_role(roles)
    if decider not in roles:
        raise InputError("The job could never finish: give it a chief, a master or a worker with at least 1 replica.")
    if roles[decider].get("restart_policy") == "Always":
        raise InputError(f"restart_policy: with Always, {decider} could never finish the job. Use OnFailure.")
    return roles


def _scheduling_policy(given: Params) -> Object:
    resources = given.get("min_resources") or {}
    quantities = {
        name: values.quantity(resources[name], f"scheduling_policy.min_resources.{name}") for name in resources
    }
    counts = {
        key: values.whole_number(given[key], f"scheduling_policy.{key}")
        for key in ("min_available", "schedule_timeout_seconds")
        if given.get(key) is not None
    }
    return without_empty({**given, **counts, "min_resources": quantities})
