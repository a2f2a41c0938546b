# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

from ..module_utils._jobs.operations.job import job_operation
from ..plugin_utils._runner import OperationAction


class ActionModule(OperationAction):
    operation = job_operation("batch_job")
