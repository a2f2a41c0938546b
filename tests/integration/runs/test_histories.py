"""Random sequences of train, fail, go back, promote, roll back, schedule and prune, with cuts and two actors."""

import os
import random

import pytest
from support.histories import History

SEED = int(os.environ.get("KUBETRAIN_CHAOS_SEED", "1"))
SHORT, LONG = 5, 20


@pytest.mark.in_process
@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    ("seed", "steps"),
    [(SEED, SHORT), *(pytest.param(SEED + more, LONG, marks=pytest.mark.slow) for more in (1, 2, 3))],
)
def test_nothing_needed_is_lost_and_nothing_trains_twice(lab, proxy, seed, steps):
    history = History(lab, proxy, random.Random(seed))

    history.play(steps)

    print(*history.told, f"{history.cuts} cuts, {history.overlaps} overlaps", sep="\n")
    assert steps == SHORT or (history.cuts and history.overlaps)
