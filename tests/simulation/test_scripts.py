import pytest

from .script import SCRIPTS, transcript


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_a_script_happens_as_it_is_written(path):
    text, broken = transcript(path)

    assert text == path.read_text(), "If the change is meant, run `make scripts` and read the diff."
    assert bool(broken) == (path.parent.name == "limits")
