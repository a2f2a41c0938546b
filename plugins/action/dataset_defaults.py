# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads `module_defaults` for a role, which cannot see them otherwise."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from ..plugin_utils._module_defaults import ModuleDefaults


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            _, args = self.validate_argument_spec({"options": {"type": "dict", "required": True}})
        except AnsibleActionFail as error:  # Raised, it would pass by failed_when.
            return {"changed": False, "failed": True, "msg": error.message}
        defaults = ModuleDefaults(self._task, self._templar, task_vars or {})
        found = {module: defaults.of(module, options) for module, options in args["options"].items()}
        return {"changed": False, "defaults": found}
