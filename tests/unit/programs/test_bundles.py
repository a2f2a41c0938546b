"""A bundled program starts with nothing but a Python."""

import subprocess
import sys

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._pods.programs import bundled, bundled_sources
from ansible_collections.kubetrain.core.plugins.module_utils._programs import end_timer
from ansible_collections.kubetrain.core.plugins.module_utils._programs.runner import main as runner
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor import main as supervisor


def run(program, *arguments):
    command = [sys.executable, "-IS", "-c", bundled(program), *arguments]
    return subprocess.run(command, env={}, cwd="/", capture_output=True, text=True, check=False)


def test_it_gets_its_arguments():
    years_early = run(end_timer, "nightly", "nightly-end", "2999-01-01T00:00:00Z", "32472144000")

    assert (years_early.returncode, years_early.stderr) == (0, "")


def test_a_traceback_names_the_module():
    lines = run(supervisor).stderr.splitlines()

    assert lines[-1] == "KeyError: 'KUBETRAIN_NAMESPACE'"
    assert any("kubetrain.supervisor.main" in line for line in lines)


@pytest.mark.parametrize(("program", "kib"), [(supervisor, 64), (end_timer, 16), (runner, 12)])
def test_it_is_far_from_the_128_kib_of_one_argument_and_holds_no_other_program(program, kib):
    own = program.__name__.split("._programs.")[1].split(".")[0]

    assert len(bundled(program).encode()) < kib * 1024
    assert {name.split(".")[1] for name in bundled_sources(program)} - {"common", "judge"} == {own}
