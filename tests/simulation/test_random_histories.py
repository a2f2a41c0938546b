import os

import pytest

from . import product
from .machine import play
from .script import Script

SEED = int(os.environ.get("KUBETRAIN_CHAOS_SEED", 0)) * 1000


@pytest.mark.parametrize("part", range(2))
def test_300_histories_break_no_invariant(part):
    play(150, SEED + part)


@pytest.mark.slow
@pytest.mark.parametrize("part", range(2, 22))
def test_10_000_histories_break_no_invariant(part):
    play(500, SEED + part)


@pytest.mark.parametrize(("put_in", "invariant"), product.FAULTS.items(), ids=product.FAULTS.values())
def test_a_fault_that_is_put_in_on_purpose_is_found(monkeypatch, put_in, invariant):
    put_in(monkeypatch)

    with pytest.raises(AssertionError, match=f"^({invariant}): ") as found:
        play(2000, seed=0, shrink=False)

    text = str(found.value).partition("\n\n")[2]
    with Script() as script, pytest.raises(AssertionError, match=f"^({invariant}): "):
        script.replay(text)
    monkeypatch.undo()
    with Script() as script:
        script.replay(text)
