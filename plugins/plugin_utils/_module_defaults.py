# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads the `module_defaults` around a task, which Ansible itself only merges into the task's arguments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils._core.task import Params


class ModuleDefaults:
    """As Ansible has it: an inner entry replaces an outer one of its name, and a module's own beat its groups'."""

    def __init__(self, task: Any, templar: Any, task_vars: Mapping[str, Any]) -> None:
        self._entries = {name: values for level in task.module_defaults or [] for name, values in level.items()}
        self._groups = task.get_play()._action_groups
        self._templar = templar
        # Before ansible-core 2.19, `omit` is a text that stays in place.
        self._unset = (None, task_vars.get("omit"))

    def of(self, module: str, options: Iterable[str]) -> Params:
        """Those of the options that have a default, from the module's groups or its own entry."""
        groups = {f"group/{group}" for group in self._groups.get(f"kubetrain.core.{module}", [])}
        defaults: Params = {}
        for name in [*(name for name in self._entries if name in groups), f"kubetrain.core.{module}"]:
            values = self._entries.get(name) or {}
            defaults.update(values if isinstance(values, Mapping) else self._templar.template(values) or {})
        # Only these are templated: another may use what a role has yet to publish.
        wanted = self._templar.template({option: defaults[option] for option in options if option in defaults})
        return {option: value for option, value in wanted.items() if value not in self._unset}
