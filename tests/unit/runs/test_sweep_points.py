import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError
from ansible_collections.kubetrain.core.plugins.module_utils._core.scores import Objective
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.sweeps.points import read_points
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.sweeps.trials import best_of


def names(grid=None, points=None):
    return list(read_points({"grid": grid, "points": points}, "lr"))


def test_a_points_name_is_stored_and_does_not_depend_on_how_it_is_written():
    assert names({"A": [1, "1"], "B": True}) == names(points=[None, {"B": "true", " A": "1"}]) == ["lr-7718f259"]


def test_null_and_the_empty_point_are_points_and_rename_no_other():
    assert names({"A": [1, None], "B": True}) == ["lr-7718f259", *names(points=[{"A": None, "B": True}])]
    assert len(names(points=[{}, {"A": 1}])) == 2


@pytest.mark.parametrize(
    "axis",
    ["[0.1, 0.01]", " [1]", "0.1,0.01", "0,1; 0,2", "1e-3 1e-4", "a\nb", "(1, 2)", "range(0, 3)", {"values": [1, 2]}],
)
def test_several_values_that_are_no_list_are_refused_and_in_a_list_are_one(axis):
    with pytest.raises(InputError, match=r"(?s)grid\.A: .* is no list"):
        names({"A": axis})
    assert len(names({"A": [axis]})) == 1


@pytest.mark.parametrize("grid", [{"A": [None, ""]}, {"A": [1, 2], "A ": [3]}, {"A": None}, {"A": []}])
def test_a_grid_that_would_lose_a_point_is_refused(grid):
    with pytest.raises(InputError):
        names(grid)


def test_a_new_value_renames_no_point():
    assert set(names({"A": [1, 2], "B": [3]})) < set(names({"B": [4, 3], "A": [2, 1]}))


@pytest.mark.parametrize(("goal", "best"), [("min", 2), ("max", 3)])
def test_the_best_is_the_first_with_the_best_finite_score_that_succeeded(goal, best):
    scores = [None, "nan", -1, "10", -1, 9, True, {}]
    jobs = [{"phase": "Succeeded", "outputs": {"eval": {"loss": score}}} for score in scores]
    jobs += [
        {"phase": "Succeeded", "outputs": [1]},
        *({"phase": "Failed", "outputs": {"eval.loss": x}} for x in (-9, 99)),
    ]
    points = [{"job": job} for job in jobs]

    assert best_of(points, Objective.read("eval.loss", goal)) is points[best]
