# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the user wants, validated and normalised, the same for every backend."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._errors import InputError
from .._kube import values
from .._kube.resources import Object, without_empty
from .._task import Params
from .mount_settings import gcs_key, mount_settings, read_config_files
from .names import JOB_LABEL, KIND_LABEL, QUEUE_LABEL
from .pod_settings import absolute_path, template, user_annotations, user_labels

MAX_NAME = 63
MAX_REPLICAS = 2000
CLEAN_POD_POLICIES = ("Running", "All", "None")


@dataclass(frozen=True)
class Live:
    """Settings that change in place and never cause training."""

    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    suspended: bool = False
    #: The sizes of the roles that may be resized while they run.
    replicas: dict[str, int] = field(default_factory=dict)
    #: `log_dir` and, when given, `image`. Empty when TensorBoard is off.
    tensorboard: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Helpers:
    """How the collection's own pods run. No part of what a job is."""

    supervisor_image: str | None = None
    supervisor_service_account: str | None = None
    sync_image: str | None = None
    pod: Object = field(default_factory=dict)


@dataclass(frozen=True)
class Intent:
    kind: str
    name: str
    namespace: str
    #: The name of each pod's main container.
    container: str
    #: Each role's normalised Pod options and `replicas`.
    roles: dict[str, Object]
    mounts: Object
    #: `run_key`, the run policy and the kind's own options, without defaults.
    policy: Object
    live: Live
    helpers: Helpers
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    gcs_key: bytes | None = field(default=None, repr=False)
    #: Resizable roles for which the task gives no size, so that a job that exists keeps its own.
    unsized: tuple[str, ...] = ()

    @property
    def identity(self) -> Object:
        """Everything that makes this job the job that it is. A difference here means training again."""
        roles = {
            role: {key: item for key, item in settings.items() if key != "replicas" or role not in self.live.replicas}
            for role, settings in self.roles.items()
        }
        return {**self.policy, **self.mounts, "roles": roles}

    @property
    def own_labels(self) -> dict[str, str]:
        return {JOB_LABEL: self.name, KIND_LABEL: self.kind}

    @property
    def clean_pod_policy(self) -> str:
        return str(self.policy.get("clean_pod_policy", "Running"))

    @property
    def is_scheduled(self) -> bool:
        return "schedule" in self.policy

    @property
    def queue(self) -> str | None:
        return self.live.labels.get(QUEUE_LABEL)

    @property
    def pod_count(self) -> int:
        return sum(settings["replicas"] for settings in self.roles.values())


def job_name(params: Params) -> str:
    name = (params.get("name") or "").strip()
    if not name:
        raise InputError("name is required.")
    return name


def build_intent(
    kind: str,
    container: str,
    params: Params,
    namespace: str,
    roles: dict[str, Object],
    policy: Object,
    resizable: tuple[str, ...] = (),
    run_suffix: int = 0,
) -> Intent:
    """Adds the shared option families to a kind's roles and policy. A scheduler adds `run_suffix` characters."""
    name = values.service_name(job_name(params), "name")
    files = read_config_files(params)
    mounts = mount_settings(params, files)
    live = Live(
        labels=user_labels(params.get("labels"), "labels"),
        annotations=user_annotations(params.get("annotations"), "annotations"),
        suspended=params.get("state") == "suspended",
        replicas={role: roles[role]["replicas"] for role in resizable if role in roles},
        tensorboard=_tensorboard(params, mounts),
    )
    suffixes = ["x" * run_suffix + f"-{role}-{settings['replicas'] - 1}" for role, settings in roles.items()]
    check_name_length(name, suffixes + ["-tensorboard"] * bool(live.tensorboard))
    helpers = Helpers(
        supervisor_image=params.get("supervisor_image"),
        supervisor_service_account=params.get("supervisor_service_account") or None,
        sync_image=(params.get("sync") or {}).get("image"),
        pod=template(params.get("helper_pod") or {}, "helper_pod"),
    )
    policy = without_empty({**_run_policy(params), **policy})
    return Intent(kind, name, namespace, container, roles, mounts, policy, live, helpers, files, gcs_key(params))


def check_name_length(name: str, suffixes: list[str]) -> None:
    longest = max(suffixes, key=len)
    if len(name + longest) > MAX_NAME:
        raise InputError(
            f"name: {name!r} is too long. Its pods and Services get names like {name}{longest}, and Kubernetes allows"
            f" {MAX_NAME} characters. Use at most {MAX_NAME - len(longest)}."
        )


def _run_policy(params: Params) -> Object:
    clean = values.choice(params.get("clean_pod_policy") or "Running", "clean_pod_policy", CLEAN_POD_POLICIES)
    limits = {"backoff_limit": 0, "active_deadline_seconds": 1, "ttl_seconds_after_finished": 0}
    return {
        "run_key": values.text(params.get("run_key")),
        "clean_pod_policy": None if clean == "Running" else clean,
        **{key: values.whole_number(params[key], key, limits[key]) for key in limits if params.get(key) is not None},
    }


def _tensorboard(params: Params, mounts: Object) -> dict[str, str]:
    if not params.get("tensorboard"):
        return {}
    log_dir = (params.get("log_dir") or "").strip() or min(mounts.get("data", ["/training_logs"]))
    log_dir = log_dir if "://" in log_dir else absolute_path(log_dir, "log_dir")
    return without_empty({"log_dir": log_dir, "image": (params.get("tensorboard_image") or "").strip()})
