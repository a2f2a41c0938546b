# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs an operation as an ordinary module. Nothing below this file sees AnsibleModule."""

from __future__ import annotations

import base64
import json
from contextlib import ExitStack

from ansible.module_utils.basic import AnsibleModule

from .masking import Mask, is_wordlike
from .secrets import vaulted
from .task import Operation, Task

try:
    # From ansible-core 2.22 on, `no_log_values` masks nothing, and this takes its place.
    from ansible.module_utils.secrets import register_secret
except ImportError:
    register_secret = None

#: Carries `Task.forecast` in the arguments and in the result. Neither end lets Ansible show it.
FORECAST_KEY = "_forecast"
#: Carries the parts of the arguments that came out of Ansible Vault, which only the controller can tell.
VAULTED_KEY = "_vaulted"


def packed(forecast: dict[str, str]) -> str:
    """Encoded, so that masking finds no secret in it to replace."""
    return base64.b64encode(json.dumps(forecast).encode()).decode()


def unpacked(text: str | None) -> dict[str, str]:
    return dict(json.loads(base64.b64decode(text))) if text else {}


def run_module(operation: Operation) -> None:
    """Validates the task's arguments, runs the operation and exits with its result."""
    forecast: dict[str, str] = {}
    warnings: list[str] = []
    lasting = ExitStack()

    class Module(AnsibleModule):  # type: ignore[misc,unused-ignore]
        def _load_params(self) -> None:
            # Validation errors and the system log echo the arguments, so masking must start before either.
            super()._load_params()
            forecast.update(unpacked(self.params.pop(FORECAST_KEY, None)))
            lasting.enter_context(vaulted(self.params.pop(VAULTED_KEY, ())))
            for secret in operation.secret_values(self.params):
                self.hide(secret)

        def hide(self, secret: str) -> None:
            self.no_log_values.add(secret)
            if register_secret is not None and not is_wordlike(secret):
                register_secret(secret)

    module = Module(argument_spec=dict(operation.argument_spec), supports_check_mode=True, **operation.rules)
    task = Task(
        module.params, module.check_mode, module._diff, warn=warnings.append, hide=module.hide, forecast=forecast
    )
    with lasting:
        outcome = operation.execute(task)
    mask = Mask(module.no_log_values)
    result = mask.result(outcome)
    for warning in warnings:
        module.warn(mask.text(warning))
    # Ansible would change values that a playbook goes on to use. It echoes the arguments, so those are masked here.
    module.params = mask.result(module.params, "invocation")
    module.no_log_values.clear()
    if module.check_mode and forecast:
        result[FORECAST_KEY] = packed(forecast)
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)
