# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs an operation as an ordinary module. Nothing below this file sees AnsibleModule."""

from __future__ import annotations

from ansible.module_utils.basic import AnsibleModule

from ._task import Operation, Task


def run_module(operation: Operation) -> None:
    """Validates the task's arguments, runs the operation and exits with its result."""

    class Module(AnsibleModule):  # type: ignore[misc,unused-ignore]
        def _load_params(self) -> None:
            # Validation errors and the system log echo the arguments, so masking must start before either.
            super()._load_params()
            self.no_log_values.update(operation.secret_values(self.params))

    module = Module(argument_spec=dict(operation.argument_spec), supports_check_mode=True, **operation.rules)
    result = operation.execute(
        Task(module.params, module.check_mode, module._diff, warn=module.warn, hide=module.no_log_values.add)
    )
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)
