# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The points of a sweep, from `grid` or `points`. Pure."""

from __future__ import annotations

import hashlib
import itertools
import json
import math
import re
from dataclasses import dataclass
from typing import Any

from ..._core import values
from ..._core.errors import InputError
from ..._core.task import Params

MAX_POINTS = 1000
MAX_PARAMETERS = 100
SUFFIX_LENGTH = 8
#: Text that lists values, as `-e`, a survey or a quoted template delivers it.
_SEVERAL = re.compile(r"^[\[({]|^range\(|[,;\n]|^[-+.\deE]+(?:\s+[-+.\deE]+)+$")


@dataclass(frozen=True)
class Point:
    #: As they were given.
    parameters: dict[str, Any]

    @property
    def env(self) -> dict[str, str]:
        return {name: values.text(value) for name, value in self.parameters.items()}

    def job_name(self, sweep: str) -> str:
        """Stored in clusters. It depends on neither the other points nor their order."""
        digest = hashlib.sha256(json.dumps(self.env, sort_keys=True).encode()).hexdigest()
        return f"{sweep}-{digest[:SUFFIX_LENGTH]}"

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.env.items()) or "no values"


def read_points(params: Params, sweep: str) -> dict[str, Point]:
    """By the names of their jobs. A point that is given twice counts once."""
    listed = [point for point in params["points"] or [] if point not in (None, "")]
    given = _of_grid(params["grid"]) if params["grid"] else listed
    if not any(given):
        raise InputError("A sweep needs grid or points, with at least one point.")
    _require_within_limit(len(given), "points")
    points: dict[str, Point] = {}
    for parameters in given:
        if not isinstance(parameters, dict) or len(parameters) > MAX_PARAMETERS:
            raise InputError(f"points: each is a dictionary of at most {MAX_PARAMETERS} values, as in {{RATE: 0.1}}.")
        point = Point({name.strip(): value for name, value in parameters.items()})
        if len(point.parameters) < len(parameters):
            raise InputError(f"The point {point} has a name twice, with and without a space. Remove one.")
        if (first := points.setdefault(point.job_name(sweep), point)).env != point.env:
            raise InputError(f"The points {first} and {point} would get the same job name. Change one slightly.")
    return points


def _of_grid(grid: dict[str, Any]) -> list[Any]:
    axes = {name: _axis(given, f"grid.{name}") for name, given in grid.items()}
    _require_within_limit(math.prod(map(len, axes.values())), "grid")
    return [dict(zip(axes, choice, strict=True)) for choice in itertools.product(*axes.values())]


def _axis(given: Any, option: str) -> list[Any]:
    if given in (None, []):
        raise InputError(f"{option} has no value. Give it a list, or remove it.")
    if isinstance(given, dict) or (isinstance(given, str) and _SEVERAL.search(given.strip())):
        raise InputError(
            f"{option}: {given!r} is no list. For several points write one without quotes, as in [0.1, 0.01], or pass"
            " text through the filter from_yaml. If it is one value, put it in a list."
        )
    listed = given if isinstance(given, list) else [given]
    if None in listed and "" in listed:
        raise InputError(f"{option}: null and '' both reach a job as an empty variable. Use a word for one of them.")
    distinct: dict[str, Any] = {}
    for value in listed:
        distinct.setdefault(values.text(value), value)
    return list(distinct.values())


def _require_within_limit(count: int, option: str) -> None:
    if count > MAX_POINTS:
        shown = f"{count:,}" if count < 10**12 else "over a trillion"
        raise InputError(f"{option}: {shown} points are more than the limit of {MAX_POINTS:,}. Try fewer values.")
