# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Elastic Horovod: a launcher that starts processes on workers, which may come and go."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar

from ...._core.errors import InputError
from ...._core.task import Params
from ...._kube.resources import Object
from ...._pods.builder import build_pod
from ...._pods.diagnosis import Finding
from ...._pods.templates import template_gpus, variable
from ...model.framework import Framework
from ...model.intent import Intent, Limits, Role
from ...model.options import Options
from ...model.record import Record
from ...model.state import Size
from ...model.workload import Decides, Group, Network, RemoteShell, Workload
from .diagnosis import lack_in_image
from .options import CONTAINER, LAUNCHER, OPTIONS, WORKER, HorovodOptions, limits_in, read_options
from .shared_files import ssh_secret_name
from .wiring import connect_by_dns, connect_by_operator

SHM_SIZE = "2Gi"
_TIMES_GPUS = re.compile(r"\*\s*\$?\{?gpus\b|\bgpus\}?\s*\*")


class Horovod(Framework[HorovodOptions]):
    options: ClassVar[Options] = OPTIONS
    container = CONTAINER
    leaders = (LAUNCHER,)

    def read(self, params: Params, subject: str) -> tuple[dict[str, Role], HorovodOptions]:
        return read_options(params, subject)

    def workload(self, intent: Intent[HorovodOptions]) -> Workload:
        gpus = template_gpus(build_pod(intent.blueprint(WORKER))) or intent.roles[WORKER].pod.gpus or 0
        launcher = replace(_equipped(Group.of(intent, LAUNCHER, Decides.FIRST), intent, gpus), hosts=True)
        worker = replace(_equipped(Group.of(intent, WORKER), intent, gpus), serves=True, slots=gpus or 1)
        shell = RemoteShell(intent.own.attach_mode, ssh_secret_name(intent))
        return Workload(intent, [launcher, worker], numbered=False, remote_shell=shell)

    def connect(self, workload: Workload, network: Network | None) -> Workload:
        return connect_by_dns(workload, network) if network else connect_by_operator(workload)

    def advice(self, intent: Intent[HorovodOptions]) -> Iterator[str]:
        if intent.queue:
            raise InputError(
                f"labels: Kueue cannot queue an elastic job. Remove queue {intent.queue} from {intent.name}."
            )
        if intent.policy.clean_pod_policy == "None":
            yield f"With clean_pod_policy None, the workers of {intent.name} keep running after it has finished."

    def describe(self, sizes: Mapping[str, Size], record: Record | None) -> Object:
        limits, workers = worker_limits(sizes, record), sizes[WORKER].replicas if WORKER in sizes else 0
        return {"workers": workers, "min_workers": limits.minimum, "max_workers": limits.maximum}

    def diagnose(self, pod: Object, role: str | None, record: Record | None) -> Finding | None:
        return lack_in_image(pod, role, record)


def worker_limits(sizes: Mapping[str, Size], record: Record | None) -> Limits:
    held = sizes[WORKER].limits if WORKER in sizes else None
    return held or limits_in(record.identity if record else {})


def _equipped(group: Group, intent: Intent[HorovodOptions], gpus: int) -> Group:
    """With the variables that Arena's commands use, and enough shared memory."""
    settings, slots = group.pod.settings, gpus or 1
    # Those commands count processes as workers * gpus, which on CPUs would ask for none.
    counts_slots = group.role == LAUNCHER and _TIMES_GPUS.search(str([settings.command, settings.args]))
    env = [
        variable("KUBETRAIN_SLOTS", str(slots)),
        variable("workers", str(intent.size(WORKER))),
        variable("gpus", str(slots if counts_slots else gpus)),
        variable("minWorkers", str(intent.own.min_workers)),
        variable("maxWorkers", str(intent.own.max_workers)),
    ]
    if "/dev/shm" not in group.pod.mounts.paths:
        settings = replace(settings, shm_size=settings.shm_size or SHM_SIZE)
    return replace(group, pod=replace(group.pod, settings=settings).adding(env))
