# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a module does, stated once for both ways of running it: as a module, or inside the controller."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .errors import KubetrainError
from .secrets import secrets_in
from .text import printable

Params = dict[str, Any]
Result = dict[str, Any]
Locate = Callable[[str], str]
Progress = Callable[[str], None]


def _ignore(_text: str) -> None:
    return None


@dataclass(frozen=True)
class Task:
    """One run of an operation. The task's `environment:` is in `os.environ`."""

    params: Params
    check_mode: bool = False
    diff_mode: bool = False
    #: Shows a line while the task runs. Silent on the module path and under `no_log`.
    progress: Progress = _ignore
    warn: Callable[[str], None] = _ignore
    #: Masks a secret that was learnt while running, such as one read from a file.
    hide: Callable[[str], None] = _ignore
    #: In check mode: by a claim's UID, the receipt that the playbook's earlier tasks would have left on it. A task adds
    #: its own for the later ones.
    forecast: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Operation:
    """A module's options and behaviour."""

    argument_spec: Mapping[str, Any]
    run: Callable[[Task], Result]
    #: `mutually_exclusive`, `required_if` and their like.
    rules: Mapping[str, Any] = field(default_factory=dict)
    #: Secrets inside options that are not `no_log` as a whole. Gets the arguments before validation.
    secrets: Callable[[Params], Iterable[str]] = lambda _args: ()
    #: Returns the arguments with each path of a controller-side input file passed through `Locate`.
    locate_files: Callable[[Params, Locate], Params] = lambda args, _locate: args

    def secret_values(self, args: Params) -> set[str]:
        """What must be masked besides the `no_log` options."""
        return {*secrets_in(args), *_kubeconfig_secrets(args.get("kubeconfig")), *self.secrets(args)} - {""}

    def execute(self, task: Task) -> Result:
        """Runs the operation, and turns the collection's errors into a failed result."""
        try:
            return {"changed": False, **self.run(task)}
        except KubetrainError as error:
            for warning in error.warnings:
                task.warn(warning)
            return {"changed": False, **error.details, "failed": True, "msg": printable(str(error))}


_KUBECONFIG_SECRETS = {"token", "password", "client-key-data", "client-secret"} | {
    f"{kind}-token" for kind in ("id", "access", "refresh")
}


def _kubeconfig_secrets(value: Any) -> Iterable[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from [item] if key in _KUBECONFIG_SECRETS and isinstance(item, str) else _kubeconfig_secrets(item)
    elif isinstance(value, list):
        for item in value:
            yield from _kubeconfig_secrets(item)
    elif isinstance(value, str) and ("\n" in value or value.startswith("{")):
        yield value  # A whole kubeconfig as text.
