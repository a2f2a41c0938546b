# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Bounded tails of pods' logs: read at the end, or followed during a wait in case the pod is deleted."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..._core.credentials import MASK
from ..._core.errors import KubetrainError
from ..._core.masking import Mask
from ..._core.secrets import secrets_in
from ..._core.task import Progress
from ..._core.text import printable
from ..._kube.client import Client
from ..._kube.resources import POD, Object
from ..._kube.watch import Watcher
from ..._pods.templates import secret_variables
from ..._programs.common.causes import has_runner, is_unreachable
from ..._programs.common.logs import extended
from ..._programs.common.names import PLAN_VARIABLE
from ..._programs.common.verdict import INTERRUPTED
from ..model.job import Job
from ..model.state import FAILED
from .live_lines import LiveLines
from .status import STOPPED, JobProblem, Observation

MOST_PODS = 20


def job_secrets(job: Job) -> set[str]:
    """Secrets in the job's own specification, which its pods may print."""
    return {secret.replace("$$", "$") for secret in _specified_secrets(job.anchor["spec"])}


def _specified_secrets(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and "image" in value:
        plans = [item["value"] for item in value.get("env", []) if item["name"] == PLAN_VARIABLE]
        # A supervisor holds its roles as text, and a list of their secrets.
        yield from json.loads(plans[0])["mask"] if plans else secrets_in(value)
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _specified_secrets(item)


def _as_text(log: bytes) -> str:
    return printable(extended(b"", log).decode(errors="replace"))


def _stored_log(job: Job, pod: str) -> str:
    return _as_text(job.verdict.logs.get(pod, "").encode(errors="replace")) if job.verdict else ""


def last_lines(text: str, count: int) -> str:
    return "".join(text.splitlines(keepends=True)[-count:])


def with_logs(client: Client, seen: Observation, lines: int, followed: dict[str, str] | None = None) -> Observation:
    framework, crashed = seen.job.kind.framework, seen.state.phase == FAILED and seen.state.reason != INTERRUPTED
    logs = _collect(client, seen, max(lines, framework.fault_lines) if lines and crashed else lines, followed)
    faults = {name: fault for name, log in logs.items() if crashed and (fault := framework.fault_in(log))}
    return replace(seen, logs={name: last_lines(log, lines) for name, log in logs.items()}, faults=faults)


def logs_to_store(seen: Observation) -> dict[str, str]:
    """No task reads a Secret. So of a job with `secret_env`, only what a supervisor or a runner has masked is kept."""
    job = seen.job
    if not _has_secret_env(job.anchor["spec"]):
        return seen.logs
    if job.is_supervised and job.verdict:
        return {name: log for name in seen.logs if (log := _stored_log(job, name))}
    masked = {pod["metadata"]["name"] for pod in seen.pods if has_runner(pod)}
    return {name: log for name, log in seen.logs.items() if name in masked}


def _has_secret_env(spec: Any) -> bool:
    """Each backend has its pods at another depth. A supervisor has the variables of its roles."""
    if isinstance(spec, dict) and "containers" in spec:
        return any(map(secret_variables, spec["containers"][:1]))
    parts = spec.values() if isinstance(spec, dict) else spec if isinstance(spec, list) else ()
    return any(map(_has_secret_env, parts))


def _shows_a_secret(job: Job, own: str, kept: str) -> bool:
    """Whether the supervisor's copy of a log masks something that neither the pod has, nor a task can."""
    if not (MASK in kept and _has_secret_env(job.anchor["spec"])):
        return False
    shown = Mask(job_secrets(job)).text(own)
    return any(MASK in line and line not in shown for line in kept.splitlines())


def _collect(client: Client, seen: Observation, lines: int, followed: dict[str, str] | None) -> dict[str, str]:
    """The tail of each pod that has one, those that matter most first."""
    blamed: dict[str, JobProblem] = {}
    for problem in seen.problems:
        if problem.pod:
            blamed.setdefault(problem.pod["metadata"]["uid"], problem)
    candidates = [
        seen.culprit,
        *(problem.pod for problem in blamed.values()),
        seen.deciding_pod,
        *seen.cut_off,
        *seen.current,
    ]
    pods = list({pod["metadata"]["uid"]: pod for pod in candidates if pod}.values())
    present = {pod["metadata"]["uid"] for pod in seen.present if not is_unreachable(pod)}
    logs = {}
    for pod in pods[:MOST_PODS] if lines else []:
        uid, name = pod["metadata"]["uid"], pod["metadata"]["name"]
        container = blamed[uid].finding.container if uid in blamed else None
        kept, tail = _stored_log(seen.job, name), None
        if uid in present and (container or pod["status"].get("phase") != "Pending"):
            tail = client.log_tail(seen.job.namespace, name, container or seen.job.main_container(pod), lines)
        own = tail or (followed or {}).get(uid)
        if tail is not None or own or kept:
            logs[name] = last_lines(own if own and not _shows_a_secret(seen.job, own, kept) else kept, lines)
    return logs


class LogFollower:
    """Follows logs in the background, keeping the end of each, and shows one of them as it is written."""

    def __init__(self, watcher: Watcher, show: Progress) -> None:
        self._watcher, self._show = watcher, show
        self._tails: dict[str, bytes] = {}
        self._followed: set[tuple[str, int]] = set()
        self._open: set[tuple[str, int]] = set()

    @property
    def tails(self) -> dict[str, str]:
        """By pod UID."""
        return {uid: _as_text(tail) for uid, tail in self._tails.copy().items()}

    def follow(self, pod: Object, name: str, shown: bool) -> None:
        """Does nothing for a container that is followed already, or has not started."""
        status: Object = next((item for item in pod["status"].get("containerStatuses", []) if item["name"] == name), {})
        attempt = (pod["metadata"]["uid"], status.get("restartCount", 0))
        begun = status.get("state", {}).keys() & {"running", "terminated"}
        if (
            begun
            and pod["status"].get("phase") != STOPPED
            and attempt not in self._followed
            and len(self._open) < MOST_PODS
        ):
            self._followed.add(attempt)
            self._open.add(attempt)
            self._watcher.spawn(lambda: self._read(pod, name, attempt, shown), optional=True)

    def _read(self, pod: Object, container: str, attempt: tuple[str, int], shown: bool) -> None:
        metadata = pod["metadata"]
        path = f"{POD.path(metadata['namespace'], metadata['name'])}/log"
        query = {"container": container, "follow": "true", "tailLines": 200}
        tail, live = b"", LiveLines()

        def show(lines: list[str]) -> None:
            for line in lines if not self._watcher.closed.is_set() else []:
                self._show(f"{metadata['name']} | {line}")

        try:
            for chunk in self._watcher.stream(path, query, None):
                tail = self._tails[metadata["uid"]] = extended(tail, chunk)
                if shown:
                    show(live.feed(chunk, time.monotonic()))
            show(live.skipped())
        except KubetrainError:
            self._followed.discard(attempt)  # The next change of the job follows it again.
        finally:
            self._open.discard(attempt)
