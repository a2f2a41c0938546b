"""Runs the collection's modules the ways users do."""

import base64
import importlib
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from ansible_collections.kubetrain.core.plugins.plugin_utils._in_process import plain, run_in_process, task_surroundings

from support.forked_ansible import can_fork, run_forked

#: `direct` calls the controller path's function without Ansible. The others are the ways in which Ansible runs a task.
PATHS = ("direct", "controller", "module", "async")
COLLECTION = Path(__file__).resolve().parents[2]


class Unsafe(str):
    """Text that Ansible must not template."""


yaml.SafeDumper.add_representer(Unsafe, lambda dumper, text: dumper.represent_scalar("!unsafe", str(text)))


def untemplated(value):
    if isinstance(value, dict):
        return {key: untemplated(item) for key, item in value.items()}
    if isinstance(value, list):
        return [untemplated(item) for item in value]
    return Unsafe(value) if isinstance(value, str) and ("{{" in value or "{%" in value) else value


def operation_of(module):
    action = importlib.import_module(f"ansible_collections.kubetrain.core.plugins.action.{module}")
    return action.ActionModule.operation


def write_playbook(folder, tasks, **play):
    path = Path(folder) / f"play-{os.urandom(4).hex()}.yml"
    path.write_text(
        yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, **play, "tasks": tasks}], width=10**6)
    )
    return path


def start_playbook(playbook, *arguments, env=None):
    """A running ansible-playbook, with its output on one pipe."""
    return subprocess.Popen(
        [str(Path(sys.executable).with_name("ansible-playbook")), str(playbook), *arguments],
        env={**os.environ, "ANSIBLE_NOCOLOR": "1", "PYTHONUNBUFFERED": "1", **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def run_playbook(playbook, *arguments, env=None, timeout=900):
    if can_fork(env or {}):
        return run_forked([playbook, *arguments], env, timeout)
    return run_playbook_cold(playbook, *arguments, env=env, timeout=timeout)


def run_playbook_cold(playbook, *arguments, env=None, timeout=900):
    """With all of Ansible's start, as a benchmark needs it."""
    process = start_playbook(playbook, *arguments, env=env)
    try:
        output, _ = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        process.terminate()  # Which, unlike SIGKILL, Ansible passes on to its workers.
        raise
    return subprocess.CompletedProcess(process.args, process.returncode, output)


def other_interpreter(folder):
    """An interpreter that is not the controller's by its path, so that tasks take the module path."""
    path = Path(folder) / "python"
    path.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    path.chmod(0o755)
    return str(path)


@dataclass
class Tasks:
    """`tasks.ok("tfjob", name=...)` returns a result that did not fail; `tasks.fails(...)` one that did."""

    folder: Path
    path: str = "direct"
    #: Options given to every module that has them.
    defaults: dict = field(default_factory=dict)
    #: Everything that the last task printed.
    output: str = ""

    def __post_init__(self):
        assert self.path in PATHS, f"KUBETRAIN_TEST_PATH takes {', '.join(PATHS)}"

    def run(self, module, *, check=False, diff=False, environment=None, **args):
        operation = operation_of(module)
        known = {key: value for key, value in self.defaults.items() if key in operation.argument_spec}
        args = plain({**known, **args})
        if self.path != "direct":
            return {"failed": False, **self._through_ansible(module, args, check, diff, environment)}
        lines = []
        if environment:
            with task_surroundings(environment, os.getcwd()):
                result = run_in_process(operation, args, check, diff, lines.append)
        else:
            result = run_in_process(operation, args, check, diff, lines.append)
        self.output = "\n".join([*lines, json.dumps(result)])
        return {"failed": False, **json.loads(json.dumps(result))}

    @property
    def progress(self):
        """What the last task printed before its result."""
        return re.split(r"^(?:ok|changed|fatal): \[|^\[ERROR\]|^\{", self.output, maxsplit=1, flags=re.MULTILINE)[0]

    def ok(self, module, **args):
        result = self.run(module, **args)
        assert not result["failed"], result["msg"]
        return result

    def fails(self, module, **args):
        result = self.run(module, **args)
        assert result["failed"], f"{module} should have failed: {result}"
        return result

    def _through_ansible(self, module, args, check, diff, environment):
        task = {f"kubetrain.core.{module}": untemplated(args), "register": "result", "ignore_errors": True}
        task |= {"check_mode": check, "diff": diff, "environment": environment or {}}
        if self.path == "module":
            task["vars"] = {"ansible_python_interpreter": other_interpreter(self.folder)}
        if self.path == "async" and not check:  # Ansible refuses async in check mode.
            task |= {"async": 900, "poll": 1, "vars": {"ansible_async_dir": str(self.folder / "async")}}
        show = {"ansible.builtin.debug": {"msg": "RESULT {{ result | to_json | b64encode }}"}}
        playbook = write_playbook(self.folder, [task, show], vars={"ansible_pipelining": True})
        done = run_playbook(playbook, "-vvv")
        assert done.returncode == 0, done.stdout
        self.output, result = re.fullmatch(r"(.*)RESULT ([\w+/=]+).*", done.stdout, re.DOTALL).groups()
        return json.loads(base64.b64decode(result))
