"""Runs the unit tests and the core integration tests on the oldest and the newest supported ansible-core."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path

from .cluster import paths, tools
from .cluster.shell import ClusterError, run, say

VERSIONS = {"oldest": ("3.10", ["ansible-core==2.16.*", "kubernetes==35.*"]), "newest": ("3.13", ["ansible-core"])}
# They do not depend on the version, and would hold ansible-core to the versions that they support.
CHECKERS = {"ansible", "ansible-core", "ansible-lint", "molecule", "mypy", "ruff"}
# The tests that meet Ansible itself: each way of running a module, ansible-runner, the roles and the main playbook.
CORE_TESTS = (
    "[controller]",
    "[module]",
    "test_tfjob_paths",
    "under_ansible_runner",
    "test_dataset_role",
    "test_gpu_role",
    "test_the_role_builds",
    "test_pets_playbook",
)
# Side by side, since the second often waits.
SELECTIONS = (
    ("-n2", "tests/unit", "tests/release/test_examples.py", "-m", "not slow"),
    ("-n4", "tests/integration", "-m", "not slow and not disruptive and not nodes", "-k", " or ".join(CORE_TESTS)),
)


def environment_for(name: str) -> Path:
    version, pins = VERSIONS[name]
    packages = [line for line in tools.requirements() if re.split(r"[^\w.-]", line)[0] not in CHECKERS]
    return tools.install_venv(f"venv-{name}", [*pins, *packages], tools.conda_python(version))


def passes(name: str) -> bool:
    programs = environment_for(name) / "bin"
    say(f"Testing on {run(programs / 'ansible', '--version').splitlines()[0]}, Python {VERSIONS[name][0]}")
    env = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "KUBETRAIN_TEST_PATH": "controller"}
    pytest = [str(programs / "pytest"), "--dist=loadgroup"]
    runs = [subprocess.Popen([*pytest, *tests], cwd=paths.CHECKOUT, env=env) for tests in SELECTIONS]
    statuses = [process.wait() for process in runs]
    return not any(statuses)


def main() -> None:
    names = sys.argv[1:] or list(VERSIONS)
    if not set(names) <= set(VERSIONS):
        sys.exit(f"VERSIONS takes {' and '.join(VERSIONS)}.")
    try:
        failed = [name for name in names if not passes(name)]
    except ClusterError as error:
        sys.exit(str(error))
    if failed:
        sys.exit(f"Tests failed on the {' and the '.join(failed)} ansible-core.")


if __name__ == "__main__":
    main()
