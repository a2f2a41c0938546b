# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options of an elastic job, as an intent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..._errors import InputError
from ..._kube import values
from ..._kube.resources import Object, without_empty
from ..._task import Params
from ..intent import MAX_REPLICAS, Intent, build_intent, check_name_length
from ..options import JOB_OPTIONS, ROLE_OPTION, Options
from ..pod_settings import role_settings

KIND = "etjob"
CONTAINER = "et"
LAUNCHER, WORKER = "launcher", "worker"

ETJOB_OPTIONS: Options = {
    **JOB_OPTIONS,
    "name": {"type": "str", "required": True},
    "workers": {"type": "int"},
    "min_workers": {"type": "int"},
    "max_workers": {"type": "int"},
    "attach_mode": {"type": "str", "choices": ["ssh", "kubexec"], "default": "ssh"},
    "ssh_secret": {"type": "str", "no_log": False},
    LAUNCHER: ROLE_OPTION,
    WORKER: ROLE_OPTION,
}


@dataclass(frozen=True)
class Limits:
    minimum: int = 1
    maximum: int = 1000

    @classmethod
    def of(cls, settings: Object) -> Limits:
        """From options, or from a job's recorded or wanted policy."""
        return cls(settings.get("min_workers") or cls.minimum, settings.get("max_workers") or cls.maximum)

    def require(self, workers: int, subject: str) -> None:
        if not self.minimum <= workers <= self.maximum:
            broken = "below min_workers" if workers < self.minimum else "above max_workers"
            raise InputError(
                f"workers: {workers} is {broken} of {subject}. Choose a size from {self.minimum} to {self.maximum}."
            )


def etjob_intent(params: Params, namespace: str) -> Intent:
    launcher, worker = params.get(LAUNCHER) or {}, params.get(WORKER) or {}
    limits, asked = _limits(params), _workers(params.get("workers"), worker.get("replicas"))
    if asked is not None:
        limits.require(asked, f"{KIND} {namespace}/{params['name']}")
    if launcher.get("replicas") not in (None, 1):
        raise InputError("launcher.replicas: an elastic job has exactly one launcher. Remove it.")
    without_command = {**params, "command": None, "args": None}
    roles = {
        LAUNCHER: {"replicas": 1, **role_settings(params, launcher, LAUNCHER, trains=False)},
        WORKER: {"replicas": asked or limits.minimum, **role_settings(without_command, worker, WORKER)},
    }
    if roles[LAUNCHER].get("restart_policy") == "Always":
        raise InputError("restart_policy: with Always, the launcher could never finish the job. Set it on worker only.")
    if "args" in roles[WORKER] and "command" not in roles[WORKER]:
        raise InputError("worker.args needs worker.command: without one, a worker only waits for the launcher.")
    policy = {
        "min_workers": None if limits.minimum == Limits.minimum else limits.minimum,
        "max_workers": None if limits.maximum == Limits.maximum else limits.maximum,
        "attach_mode": "kubexec" if params.get("attach_mode") == "kubexec" else None,
        "ssh_secret": params.get("ssh_secret") and values.object_name(params["ssh_secret"], "ssh_secret"),
    }
    intent = build_intent(KIND, CONTAINER, params, namespace, roles, without_empty(policy), (WORKER,))
    check_name_length(intent.name, [f"-{WORKER}-{limits.maximum - 1}"])
    if intent.queue:
        raise InputError(f"labels: Kueue cannot queue an elastic job. Remove queue {intent.queue} from {intent.name}.")
    return replace(intent, unsized=(WORKER,) * (asked is None))


def etjob_advice(intent: Intent) -> Iterator[str]:
    if intent.clean_pod_policy == "None":
        yield f"With clean_pod_policy None, the workers of {intent.name} keep running after it has finished."


def _limits(params: Params) -> Limits:
    given = {key: params[key] for key in ("min_workers", "max_workers") if params.get(key) is not None}
    limits = Limits.of({key: values.whole_number(given[key], key, 1, MAX_REPLICAS) for key in given})
    if limits.minimum > limits.maximum:
        raise InputError(f"min_workers: {limits.minimum} is above max_workers ({limits.maximum}). Change one of them.")
    return limits


def _workers(workers: int | None, replicas: int | None) -> int | None:
    if None not in (workers, replicas) and workers != replicas:
        raise InputError(f"workers is {workers} and worker.replicas is {replicas}, but they are one setting. Keep one.")
    return replicas if workers is None else workers
