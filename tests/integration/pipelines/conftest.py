import json
import os
import re

import pytest
from ansible_collections.kubetrain.core.tools.cluster import ensure_image
from support.tasks import run_playbook, start_playbook


class Playbook:
    """A playbook of the collection, called by its name from a working folder of the test's own."""

    def __init__(self, name, prefix, **variables):
        self.name, self.prefix, self.variables = f"kubetrain.core.{name}", prefix, variables
        self.output = ""

    def start(self, **variables):
        return start_playbook(self.name, *self._arguments(variables))

    def changes(self, *arguments, env=None, **variables):
        done = run_playbook(self.name, *self._arguments(variables), *arguments, env=env)
        self.output = done.stdout
        assert done.returncode == 0, done.stdout
        return int(re.findall(r" changed=(\d+)", done.stdout)[-1])

    def failure(self, *arguments, **variables):
        done = run_playbook(self.name, *self._arguments(variables), *arguments)
        assert done.returncode == 2, done.stdout
        return done.stdout

    def _arguments(self, variables):
        prefixed = {f"{self.prefix}_{name}": value for name, value in (self.variables | variables).items()}
        return ["--extra-vars", json.dumps(prefixed)]


@pytest.fixture
def playbook(namespace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(name, prefix, recipe="tensorflow", **variables):
        return Playbook(name, prefix, namespace=namespace.name, base_image=ensure_image(recipe), **variables)

    return make


@pytest.fixture
def own_registry(namespace):
    """For a playbook of an earlier release, which may push over the image that another test has just pushed."""
    return f"{os.environ['KUBETRAIN_REGISTRY']}/{namespace.name}"


@pytest.fixture
def pods_started(namespace):
    """The number of pods that the namespace has had, deleted ones included."""
    return lambda: len({event["involvedObject"]["uid"] for event in namespace.list("events") if _is_of_pod(event)})


def _is_of_pod(event):
    return event["involvedObject"]["kind"] == "Pod"
