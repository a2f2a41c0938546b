# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gathers the pods and logs that go into the verdict."""

from __future__ import annotations

from collections.abc import Callable

from ..common.causes import CRASHED, has_runner, is_unreachable, loss_of
from ..common.objects import Object, is_deleted, main_name
from ..common.verdict import RECORDED_PODS, Evidence, evidence_of, summary
from .model import Assignment, role_of

LONG_LOG, SHORT_LOG = 8000, 2000


class EvidenceKeeper:
    def __init__(self, job: Assignment, read_log: Callable[[str, str], str]) -> None:
        """`read_log` takes the names of a pod and of a container."""
        self._job, self._read_log = job, read_log
        self._crashes: dict[str, Evidence] = {}

    def keep_crashes(self, pods: list[Object]) -> None:
        """Kubernetes deletes a pod that reaches its restart limit, so each crash is kept as it is seen."""
        for pod in filter(_has_crashed, pods):
            name = pod["metadata"]["name"]
            earlier = self._crashes.get(name, Evidence({}, ""))
            if summary(pod) != earlier.pod and not (earlier.pod and is_deleted(pod)):
                latest = self._read(pod, LONG_LOG)
                self._crashes[name] = Evidence(latest.pod, latest.log or earlier.log)
        # Of the pods that have gone, only the latest can still go into the verdict.
        present = {pod["metadata"]["name"] for pod in pods}
        for name in set(list(self._crashes)[: -RECORDED_PODS // 2]) - present:
            del self._crashes[name]

    def for_verdict(self, pods: list[Object], blamed: str | None = None) -> list[Evidence]:
        """The latest crashes, then the pod that is blamed, those that decide, and the others."""
        kept = dict(list(self._crashes.items())[-RECORDED_PODS // 2 :])
        named = {pod["metadata"]["name"]: pod for pod in pods}
        leading = {name for name, pod in named.items() if name == blamed or role_of(pod) in self._job.deciders}
        for name in sorted(named, key=lambda name: (name != blamed, name not in leading, name)):
            if len(kept) < RECORDED_PODS and name not in kept:
                kept[name] = self._read(named[name], LONG_LOG if name in leading else SHORT_LOG)
        return list(kept.values())

    def _read(self, pod: Object, longest_log: int) -> Evidence:
        may_leak = self._job.unknown_secrets and not has_runner(pod)
        log = "" if may_leak or is_unreachable(pod) else self._read_log(pod["metadata"]["name"], _container(pod))
        return evidence_of(pod, log, longest_log, self._job.mask)


def _has_crashed(pod: Object) -> bool:
    containers = pod["status"].get("containerStatuses", []) + pod["status"].get("initContainerStatuses", [])
    loss = loss_of(pod)
    has_failed = pod["status"].get("phase") == "Failed" or (loss is not None and loss.cause == CRASHED)
    return has_failed or any(item.get("restartCount") for item in containers)


def _container(pod: Object) -> str:
    """The main container, or the init container that has kept it from starting."""
    status, main = pod["status"], main_name(pod)
    if any("containerID" in item for item in status.get("containerStatuses", [])):
        return main
    return str(next((item["name"] for item in status.get("initContainerStatuses", []) if not item.get("ready")), main))
