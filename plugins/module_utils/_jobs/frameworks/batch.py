# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The plain framework: a container that runs to its end, in one pod or in several that must all succeed."""

from __future__ import annotations

from typing import ClassVar

from ..._core import values
from ..._core.errors import InputError
from ..._core.task import Params
from ..._pods.settings import pod_settings
from ..model.framework import Framework
from ..model.intent import MAX_REPLICAS, Intent, Role
from ..model.options import REQUIRED_NAME, Options
from ..model.workload import Decides, Group, Workload

#: As in a tfjob without roles, so that the two record the same work alike and one can take over from the other.
WORKER = "worker"


class Batch(Framework[None]):
    options: ClassVar[Options] = {**REQUIRED_NAME, "replicas": {"type": "int"}}
    container = "main"
    leaders = (WORKER,)

    def read(self, params: Params, subject: str) -> tuple[dict[str, Role], None]:
        count = params.get("replicas")
        replicas = 1 if count is None else values.whole_number(count, "replicas", 1, MAX_REPLICAS)
        pod = pod_settings(params, {}, WORKER)
        if not (pod.image or pod.pod_template):
            raise InputError("image is required.")
        if pod.restart_policy == "Always":
            raise InputError(f"restart_policy: with Always, {subject} could never finish. Use OnFailure.")
        return {WORKER: Role(pod, replicas)}, None

    def workload(self, intent: Intent[None]) -> Workload:
        return Workload(intent, [Group.of(intent, WORKER, Decides.ALL)])
