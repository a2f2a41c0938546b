import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

sys.path.insert(0, str(Path(__file__).parent))  # For `support`.

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
