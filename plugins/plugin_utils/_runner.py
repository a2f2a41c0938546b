# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The action plugin behind every module: runs it inside the controller where that gives the same result.

Most of a Kubernetes task's time goes to starting Python and importing the client. Ansible imports an action plugin
before it forks its workers, so imports at module level are paid once a playbook.
"""

from __future__ import annotations

import os
import sys
from contextlib import nullcontext
from functools import partial
from typing import Any, ClassVar

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils._core.entry import FORECAST_KEY, VAULTED_KEY, packed, unpacked
from ..module_utils._core.secrets import vaulted, vaulted_in
from ..module_utils._core.task import Operation, Params, Result
from ..module_utils._kube.connection import HAS_KUBERNETES
from ._forecast import Forecast, drop_forecast, with_forecast
from ._in_process import plain, run_in_process, task_surroundings
from ._playbook_watch import ending_with_playbook
from ._progress import showing_progress
from ._task_options import task_arguments
from ._vault import decrypted_values
from ._warm_up import warm_up

warm_up()

#: Larger inputs, and folders, are not copied to a remote host: their paths are read there.
MAX_COPIED_BYTES = 8 * 1024 * 1024


class OperationAction(ActionBase):  # type: ignore[misc,unused-ignore]
    """Subclasses name their module's `operation`."""

    operation: ClassVar[Operation]
    _supports_check_mode = True
    _supports_async = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        task_vars = task_vars or {}
        super().run(tmp, task_vars)
        # `async` is the way to ask for a task that outlives its playbook.
        ending = nullcontext() if self._task.async_val else ending_with_playbook()
        with ending, vaulted(decrypted_values(self._loader, [self._task.args, task_vars])):
            return self._run_operation(task_vars)

    def _run_operation(self, task_vars: dict[str, Any]) -> Result:
        args = self.operation.locate_files(plain(task_arguments(self._task.args)), self._locate)
        run = self._in_controller if self._runs_in_controller(task_vars) else partial(self._as_module, task_vars)
        try:
            result = with_forecast(partial(run, args)) if self._task.check_mode else run(args, {})
        finally:
            if not self._wraps_async:
                self._remove_tmp_path(self._connection._shell.tmpdir)
        if result.get("changed") and not (self._task.check_mode or task_vars.get("ansible_check_mode")):
            drop_forecast()  # A real run has moved on from what its single tasks in check mode foresaw.
        return result

    def _in_controller(self, args: Params, forecast: Forecast) -> Result:
        environment: dict[str, Any] = {}
        self._compute_environment_string(environment)
        folder, is_silent = self._loader.get_basedir(), bool(self._task.no_log)
        with task_surroundings(environment, folder), showing_progress(is_silent) as show:
            check_mode, diff_mode = bool(self._task.check_mode), bool(self._task.diff)
            return run_in_process(self.operation, args, check_mode, diff_mode, show, forecast)

    def _as_module(self, task_vars: dict[str, Any], args: Params, forecast: Forecast) -> Result:
        private = {FORECAST_KEY: forecast and packed(forecast), VAULTED_KEY: vaulted_in(args)}
        args = {**args, **{key: value for key, value in private.items() if value}}
        result: Result = self._execute_module(module_args=args, task_vars=task_vars, wrap_async=self._wraps_async)
        forecast.update(unpacked(result.pop(FORECAST_KEY, None)))
        return result

    @property
    def _wraps_async(self) -> bool:
        return bool(self._task.async_val) and not self._connection.has_native_async

    @property
    def _is_local(self) -> bool:
        return bool(self._connection.transport == "local")

    def _runs_in_controller(self, task_vars: dict[str, Any]) -> bool:
        if not (HAS_KUBERNETES and self._is_local) or self._connection.become or self._task.async_val:
            return False
        if self._task.delegate_to:
            task_vars = task_vars.get("ansible_delegated_vars", {}).get(self._task.delegate_to, {})
        configured = constants.config.get_config_value("INTERPRETER_PYTHON", variables=task_vars)
        interpreter = str(self._templar.template(configured) or "auto")
        # Two virtual environments can link to one binary, so the folder must match too.
        return interpreter.startswith("auto") or (
            os.path.dirname(interpreter) == os.path.dirname(sys.executable)
            and os.path.realpath(interpreter) == os.path.realpath(sys.executable)
        )

    def _locate(self, path: str) -> str:
        """Finds an input as `copy` does, and returns the path at which the module can read it."""
        try:
            found = str(self._find_needle("files", os.path.expanduser(path))) if path else ""
        except AnsibleError:
            return path  # The module looks on its own host, and reports what it does not find.
        if self._is_local:
            return found
        if not os.path.isfile(found) or os.path.getsize(found) > MAX_COPIED_BYTES:
            return path
        shell = self._connection._shell
        if shell.tmpdir is None:
            self._make_tmp_path()
        folder = shell.join_path(shell.tmpdir, os.urandom(4).hex())
        self._low_level_execute_command(f"mkdir {shell.quote(folder)}", sudoable=False)
        copy = str(shell.join_path(folder, os.path.basename(found)))
        self._transfer_file(found, copy)
        self._fixup_perms2((shell.tmpdir, folder, copy))
        return copy
