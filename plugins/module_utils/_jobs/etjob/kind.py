# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The `etjob` kind and its module's operation."""

from __future__ import annotations

from ..._kube.client import Client
from ..._task import Operation, Result, Task
from ..backend import JobKind
from ..intent import Intent
from ..job_task import run_job_task
from ..options import locate_job_files
from .intent import ETJOB_OPTIONS, etjob_advice, etjob_intent
from .native import NativeETJob
from .operator import OperatorETJob

ETJOB = JobKind(NativeETJob(), OperatorETJob())


def etjob(task: Task) -> Result:
    def read_intent(client: Client) -> Intent:
        intent = etjob_intent(task.params, client.namespace)
        for warning in etjob_advice(intent):
            task.warn(warning)
        return intent

    return run_job_task(task, ETJOB, read_intent)


OPERATION = Operation(ETJOB_OPTIONS, etjob, locate_files=locate_job_files)
