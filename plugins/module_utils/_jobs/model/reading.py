# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads a task's options as an intent: the framework its own, and this file the families that all jobs share."""

from __future__ import annotations

from typing import Any

from ..._core import values
from ..._core.errors import InputError
from ..._core.task import Params
from ..._kube.resources import dig
from ..._pods.blueprint import Helpers
from ..._pods.claim_mounts import expected_data
from ..._pods.mounts import read_mounts
from ..._pods.settings import template, user_annotations, user_labels
from ..._programs.common.names import PRIORITY_LABEL, QUEUE_LABEL, RUN_VARIABLE, TENSORBOARD_ROLE
from .intent import Intent, Live, RerunPolicy, Role, RunPolicy, TensorBoard, Timing
from .job import JobKind
from .output import read_output

MAX_NAME = 63
#: Of grace_period and node_loss_timeout: 30 days.
LONGEST_SECONDS = 30 * 24 * 3600
CLEAN_POD_POLICIES = ("Running", "All", "None")
#: The cron operator appends a dash and Unix seconds. A CronJob appends less, but a name should fit both backends.
RUN_SUFFIX = 11


def job_name(params: Params) -> str:
    name = (params.get("name") or "").strip()
    if not name:
        raise InputError("name is required.")
    return name


def read_intent(kind: JobKind, params: Params, namespace: str, timing: Timing | None = None) -> Intent[Any]:
    """`params` have any definition merged in already."""
    name = values.service_name(job_name(params), "name")
    roles, own = kind.framework.read(params, f"{kind.name} {namespace}/{name}")
    mounts = read_mounts(params)
    of_roles = [path for role in roles.values() for path in role.pod.data]
    output = read_output(params, [*mounts.paths, *of_roles])
    if output and any(role.pod.sets(RUN_VARIABLE) for role in roles.values()):
        raise InputError(f"env: {RUN_VARIABLE} names the run's folder on the output claim. Leave it out.")
    live = Live(
        **_labels_and_queue(params),
        annotations=user_annotations(params.get("annotations"), "annotations"),
        suspended=params.get("state") == "suspended",
        replicas={role: roles[role].replicas for role in roles if roles[role].resizable},
        tensorboard=_tensorboard(params, [output.path] if output else [*mounts.data] or of_roles),
        **_interruption_settings(params),
    )
    suffixes = ["x" * RUN_SUFFIX * bool(timing) + f"-{role}-{_largest(roles[role]) - 1}" for role in roles]
    _check_name_length(name, suffixes + [f"-{TENSORBOARD_ROLE}"] * bool(live.tensorboard))
    helpers = Helpers(
        supervisor_image=params.get("supervisor_image") or None,
        supervisor_service_account=params.get("supervisor_service_account") or None,
        sync_image=(params.get("sync") or {}).get("image") or None,
        pod=template(params.get("helper_pod") or {}, "helper_pod"),
    )
    data = [params.get("data"), *(dig(params, role, "data") for role in roles)]
    former = kind.predecessor if params.get("formerly") else None
    return Intent(
        kind=kind.name,
        name=name,
        namespace=namespace,
        # A pod_template that was written for the former kind names its container.
        container=(former or kind).framework.container,
        roles=roles,
        own=own,
        mounts=mounts,
        policy=_run_policy(params),
        live=live,
        helpers=helpers,
        rerun_policy=RerunPolicy(params["replace"], params["rerun"], params["force"]),
        output=output,
        timing=timing,
        formerly=former.name if former else None,
        expected_data=tuple(dict.fromkeys(item for given in data for item in expected_data(given))),
    )


def _largest(role: Role) -> int:
    return role.limits.maximum if role.limits else role.replicas


def _check_name_length(name: str, suffixes: list[str]) -> None:
    longest = max(suffixes, key=len)
    if len(name + longest) > MAX_NAME:
        raise InputError(
            f"name: {name!r} is too long. Its pods and Services get names like {name}{longest}, and Kubernetes allows"
            f" {MAX_NAME} characters. Use at most {MAX_NAME - len(longest)}."
        )


def _run_policy(params: Params) -> RunPolicy:
    clean = values.choice(params.get("clean_pod_policy") or "Running", "clean_pod_policy", CLEAN_POD_POLICIES)
    least = {"backoff_limit": 0, "active_deadline_seconds": 1, "ttl_seconds_after_finished": 0}
    limits = {key: values.whole_number(params[key], key, least[key]) for key in least if params.get(key) is not None}
    return RunPolicy(values.text(params.get("run_key")), clean, **limits)


def _interruption_settings(params: Params) -> dict[str, Any]:
    given = {key: params[key] for key in ("node_loss_timeout", "grace_period") if params.get(key) is not None}
    seconds = {key: values.whole_number(value, key, maximum=LONGEST_SECONDS) for key, value in given.items()}
    policy = (params.get("on_interruption") or "").strip() or None
    return {**seconds, "on_interruption": policy and values.choice(policy, "on_interruption", ("resume", "fail"))}


def _labels_and_queue(params: Params) -> dict[str, Any]:
    labels, options = user_labels(params.get("labels"), "labels"), {}
    for option, label in (("queue", QUEUE_LABEL), ("queue_priority", PRIORITY_LABEL)):
        if name := (params.get(option) or "").strip():
            options[option] = values.object_name(name, option)
            if len(name) > MAX_NAME:
                raise InputError(f"{option}: {name!r} is too long. Kueue takes at most {MAX_NAME} characters.")
            if labels.setdefault(label, options[option]) != options[option]:
                raise InputError(f"{option} is {name}, but the label {label} says {labels[label]}. Keep one.")
    return {"labels": labels, **options}


def _tensorboard(params: Params, claim_paths: list[str]) -> TensorBoard | None:
    if not params.get("tensorboard"):
        return None
    log_dir = (params.get("log_dir") or "").strip() or min(claim_paths, default="/training_logs")
    log_dir = log_dir if "://" in log_dir else values.absolute_path(log_dir, "log_dir")
    return TensorBoard(log_dir, (params.get("tensorboard_image") or "").strip() or None)
