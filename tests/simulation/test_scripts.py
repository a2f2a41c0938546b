from pathlib import Path

import pytest

from .script import Script


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("scripts").glob("*.txt")), ids=lambda path: path.stem)
def test_a_script_happens_as_it_is_written(path):
    with Script() as script:
        script.replay(path.read_text())

    assert str(script) == path.read_text(), "If the change is meant, run `make scripts` and read the diff."
