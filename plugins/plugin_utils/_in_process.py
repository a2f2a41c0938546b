# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Does for an operation in the controller's process what AnsibleModule does for a module."""

from __future__ import annotations

import datetime
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.errors import UnsupportedError

from ..module_utils._core.masking import Mask
from ..module_utils._core.task import Operation, Params, Result, Task
from ..module_utils._core.text import printable


def plain(args: Mapping[str, Any]) -> Params:
    """The arguments as a module would receive them: through JSON, without Ansible's own types."""

    def convert(value: Any) -> Any:
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, (set, frozenset)):
            return list(value)
        if isinstance(value, datetime.date):
            return value.isoformat()
        return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)

    converted: Params = json.loads(json.dumps(args, default=convert))
    return converted


@contextmanager
def task_surroundings(environment: Mapping[str, Any], folder: str) -> Iterator[None]:
    """The task's `environment:`, and the working folder that a local module starts in."""
    before, previous_folder = {name: os.environ.get(name) for name in environment}, os.getcwd()
    os.environ.update({name: str(value) for name, value in environment.items()})
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(previous_folder)
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def run_in_process(
    operation: Operation,
    args: Params,
    check_mode: bool,
    diff_mode: bool,
    show: Callable[[str], None],
    forecast: dict[str, str] | None = None,
) -> Result:
    """Validates the arguments, runs the operation, and masks secrets in its progress and its result."""
    validation = ArgumentSpecValidator(operation.argument_spec, **operation.rules).validate(args)
    secrets = validation._no_log_values | operation.secret_values(args)
    warnings: list[str] = []

    def progress(line: str) -> None:
        # Escape sequences go first: one inside a secret would hide it from the mask.
        show(Mask(set(secrets)).text(printable(line)))

    if validation.error_messages:
        prefix = "Unsupported parameters: " if isinstance(validation.errors[0], UnsupportedError) else ""
        result: Result = {"changed": False, "failed": True, "msg": prefix + validation.errors.msg}
    else:
        params, forecast = validation.validated_parameters, {} if forecast is None else forecast
        task = Task(params, check_mode, diff_mode, progress, warnings.append, secrets.add, forecast)
        result = operation.execute(task)
    if warnings:
        result["warnings"] = list(dict.fromkeys(warnings))
    return dict(Mask(secrets).result(result))
