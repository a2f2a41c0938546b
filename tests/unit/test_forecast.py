"""What tasks in check mode hand on to each other, seen through a module that only reads and adds to it."""

import json
import os
import re

import pytest
from support.tasks import other_interpreter, run_playbook, write_playbook

CORE = "ansible_collections.kubetrain.core.plugins"
OPERATION = f"""
import time
from {CORE}.module_utils._core.task import Operation

def run(task):
    seen, word = task.forecast.get("uid", ""), task.params["add"]
    time.sleep(task.params["seconds"])
    if word and task.check_mode:
        task.forecast["uid"] = seen + word
    return dict(changed=bool(word), seen=sorted(seen.split(" ")[:-1]), length=len(seen))

SPEC = dict(add=dict(), seconds=dict(type="float", default=0), token=dict(no_log=True))
OPERATION = Operation(SPEC, run)
"""
MODULE = f"{OPERATION}\nfrom {CORE}.module_utils._core.entry import run_module\nrun_module(OPERATION)\n"
ACTION = f"""{OPERATION}
from {CORE}.plugin_utils._runner import OperationAction

class ActionModule(OperationAction):
    operation = OPERATION
"""
READ = [{"probe": {}, "register": "read"}, {"ansible.builtin.debug": {"msg": "READ {{ read | to_json }} END"}}]


@pytest.fixture
def play(tmp_path):
    """Runs tasks on a host of each path, and returns the output and what a last task read on each."""
    for name, source in {"library": MODULE, "action_plugins": ACTION}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "probe.py").write_text(source)
    (tmp_path / "hosts").write_text(f"controller\nmodule ansible_python_interpreter={other_interpreter(tmp_path)}\n")

    def run(tasks, *arguments):
        playbook = write_playbook(tmp_path, tasks, hosts="all", connection="local", vars={"ansible_pipelining": True})
        # With the fact cache that AWX uses, which outlives a run.
        env = {"ANSIBLE_CACHE_PLUGIN": "jsonfile", "ANSIBLE_CACHE_PLUGIN_CONNECTION": os.fspath(tmp_path / "facts")}
        done = run_playbook(playbook, "-i", tmp_path / "hosts", *arguments, env=env)
        assert done.returncode == 0, done.stdout
        read = [json.loads(json.loads(f'"{text}"')) for text in re.findall(r'"READ (.*) END"', done.stdout)]
        assert len(read) == 2
        return done.stdout, read

    return run


def test_a_forecast_reaches_later_tasks_of_its_own_run_on_every_host_and_never_shows(play):
    # Both hosts add to one claim at once, and masking must leave alone what equals a secret.
    secret = "s3cr3t-t0k3n-0123"
    adding = [
        {"probe": {"add": "{{ inventory_hostname }}{{ item }} ", "seconds": 0.2}, "loop": [1, 2]},
        {"probe": {"add": secret, "token": secret}, "when": "inventory_hostname == 'module'"},
    ]

    output, read = play([*adding, *READ], "--check", "-vvv")
    _output, next_run = play(READ, "--check")

    words = ["controller1", "controller2", "module1", "module2"]
    assert [(each["seen"], each["length"]) for each in read] == [(words, len(" ".join([*words, secret])))] * 2
    assert '"_forecast"' not in output and "WARNING" not in output
    assert [each["seen"] for each in next_run] == [[], []]


def test_a_real_change_ends_the_forecast_of_a_single_task_in_check_mode(play):
    checked = {"block": READ, "check_mode": True}

    _output, read = play([{"probe": {"add": "foreseen "}, "check_mode": True}, {"probe": {"add": "real"}}, checked])

    assert [each["seen"] for each in read] == [[], []]
