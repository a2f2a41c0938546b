"""Progress under ansible-runner, which AWX starts every playbook with. `make test-versions` repeats it on each core."""

import json
import os
import subprocess
import sys
import threading

import pytest
from ansible_collections.kubetrain.core.tools.cluster.tools import unpacked_python_package
from support.cluster import eventually
from support.tasks import write_playbook

#: AWX 24.6.1 has 2.4.0. The newest is among the tests' requirements.
RUNNERS = ("2.4.0", "newest")


class Launch:
    """A running playbook, and the text of its events so far."""

    def __init__(self, playbook, runner):
        older = [] if runner == "newest" else [str(unpacked_python_package(f"ansible-runner=={runner}"))]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "ansible_runner", "run", playbook.parent, f"--playbook={playbook}", "--json"],
            env={**os.environ, "PYTHONPATH": os.pathsep.join([*older, os.environ["PYTHONPATH"]])},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.output = ""
        self.reader = threading.Thread(target=self._read, daemon=True)
        self.reader.start()

    def _read(self):
        for line in self.process.stdout:
            self.output += json.loads(line).get("stdout", "") + "\n" if line.startswith('{"') else line

    def await_text(self, text):
        eventually(lambda: text in self.output or not self.reader.is_alive(), f"{text!r} to show", timeout=90)
        assert text in self.output


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_wait_shows_its_log_lines_under_ansible_runner_with_no_warning(tfjob, namespace, tmp_path, runner):
    jobs = {name: {"name": name, "namespace": namespace.name} for name in ("awaited", "followed")}
    tasks = [
        {"kubetrain.core.tfjob": tfjob.options(**jobs["followed"])},
        {"kubetrain.core.tfjob": tfjob.options(**jobs["awaited"], wait=True)},
        {"kubetrain.core.job_log": {**jobs["followed"], "follow": True}},
    ]
    (tmp_path / "inventory").write_text("localhost ansible_connection=local")
    launch = Launch(write_playbook(tmp_path, tasks), runner)

    try:
        for name in jobs:
            (pod,) = eventually(lambda name=name: _running(namespace, name), f"the pod of {name}")
            launch.await_text(f"{pod} | started")
            namespace.sh(pod, "echo 0 > /tmp/exit", check=False)  # Only now can the job end.
        launch.reader.join(90)
        assert launch.process.wait(10) == 0, launch.output
    finally:
        launch.process.terminate()

    assert "WARNING" not in launch.output


def _running(namespace, job):
    pods = [pod for pod in namespace.live_pods("kubetrain.io/role=worker") if pod["status"]["phase"] == "Running"]
    return [pod["metadata"]["name"] for pod in pods if pod["metadata"]["name"].startswith(job)]
