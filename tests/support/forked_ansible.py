"""Runs the real ansible-playbook in a process that is forked from one which has imported it and the collection."""

import multiprocessing.forkserver
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["support.warm_ansible"])


def start_fork_server():
    """It takes its import path from the environment, and keeps the ANSIBLE_* variables of this moment."""
    path = os.pathsep.join([os.environ["PYTHONPATH"], str(Path(__file__).parents[1])])
    with mock.patch.dict(os.environ, PYTHONPATH=path, PYTHONUNBUFFERED="1", ANSIBLE_NOCOLOR="1"):
        multiprocessing.forkserver.ensure_running()


def can_fork(env):
    """Python and Ansible have read their own variables by the time of the fork."""
    return not any(name.startswith(("ANSIBLE_", "PYTHON", "TMPDIR")) for name in env)


def run_forked(arguments, env, timeout):
    arguments, environment = list(map(str, arguments)), {**os.environ, **(env or {})}
    with tempfile.NamedTemporaryFile("r") as log:
        process = _context.Process(target=_play, args=(arguments, log.name, os.getcwd(), environment))
        process.start()
        try:
            process.join(timeout)
        finally:
            process.terminate()  # Which, unlike SIGKILL, Ansible passes on to its workers.
        assert process.exitcode is not None, f"the playbook took over {timeout} s:\n{log.read()}"
        return subprocess.CompletedProcess(arguments, process.exitcode, log.read())


def _play(arguments, log, folder, environment):
    from ansible.cli.playbook import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with open(log, "w") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    main(["ansible-playbook", *arguments])
