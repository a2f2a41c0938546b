# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The `tfjob` kind and its module's operation."""

from __future__ import annotations

from dataclasses import replace

from ..._kube.client import Client
from ..._task import Operation, Result, Task
from ..backend import JobKind
from ..intent import Intent
from ..job_task import run_job_task
from ..options import locate_job_files
from .definition import definition_secrets, with_definition
from .intent import TFJOB_OPTIONS, TFJOB_RULES, tfjob_advice, tfjob_intent
from .native import NativeTFJob
from .operator import OperatorTFJob

TFJOB = JobKind(NativeTFJob(), OperatorTFJob())


def tfjob(task: Task) -> Result:
    task = replace(task, params=with_definition(task))

    def read_intent(client: Client) -> Intent:
        intent = tfjob_intent(task.params, client.namespace)
        for warning in tfjob_advice(intent):
            task.warn(warning)
        return intent

    return run_job_task(task, TFJOB, read_intent)


OPERATION = Operation(TFJOB_OPTIONS, tfjob, TFJOB_RULES, definition_secrets, locate_job_files)
