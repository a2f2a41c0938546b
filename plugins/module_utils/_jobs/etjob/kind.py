# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The `etjob` kind and its module's operation."""

from __future__ import annotations

from ..._kube.client import Client
from ..._kube.resources import dig
from ..._task import Operation, Result, Task
from ..backend import JobKind
from ..intent import Intent
from ..job_task import run_job_task
from ..options import locate_job_files
from .intent import ETJOB_OPTIONS, WORKER, etjob_advice, etjob_intent
from .native import NativeETJob
from .operator import OperatorETJob

ETJOB = JobKind(NativeETJob(), OperatorETJob())


def etjob(task: Task) -> Result:
    def read_intent(client: Client) -> Intent:
        intent = etjob_intent(task.params, client.namespace)
        for warning in etjob_advice(intent):
            task.warn(warning)
        return intent

    result = run_job_task(task, ETJOB, read_intent)
    policy = (dig(task.params, WORKER, "restart_policy") or "").strip()
    if policy.lower() == "never" and dig(result, "job", "backend") == ETJOB.native.name:
        task.warn("worker.restart_policy Never has no effect on the native backend, which replaces every lost worker.")
    return result


OPERATION = Operation(ETJOB_OPTIONS, etjob, locate_files=locate_job_files)
