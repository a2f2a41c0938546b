import gc
import os
import sys
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.tools.cluster.environment import NO_OUTSIDE_REGISTRY
from hypothesis import HealthCheck, settings

sys.path.insert(0, str(Path(__file__).parent))  # For `support`.

from support import releases

os.environ.update(NO_OUTSIDE_REGISTRY)  # Also in a shell whose .sandbox/env is out of date.

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Or each collection of garbage would walk all the tests and their libraries.


@pytest.fixture(scope="session")
def reference_folder():
    """The folder of reference data that a variable names. Without it a test is skipped, unless CI should have it."""

    def find(variable):
        folder = os.environ.get(variable, "")
        if folder and Path(folder).is_dir():
            return Path(folder)
        why = f"{variable} names no folder; see docs/testing.md"
        if os.environ.get("CI") and (Path(__file__).parents[2] / "shared").is_dir():
            pytest.fail(why)
        return pytest.skip(why)

    return find


@pytest.fixture(scope="session", params=releases.COMMITS)
def release(request, tmp_path_factory):
    """Each earlier release in turn. Without its commit a test is skipped, except in CI."""
    if not releases.has_history(request.param):
        why = f"release {request.param} is not in this clone's history; run `git fetch --unshallow`"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(why)
    return releases.unpack(request.param, tmp_path_factory.mktemp("release"))
