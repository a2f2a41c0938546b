# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Each point of a sweep with its job, and the best of them. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from ..._core.errors import InputError
from ..._core.scores import Objective
from ..._core.task import Params, Result
from ..._programs.common.names import SWEEP_LABEL
from ..model.intent import Intent
from ..model.job import JobKind
from ..model.reading import read_intent
from ..model.state import FAILED, SUCCEEDED
from ..observe.status import Observation
from ..reconcile.plan import Action
from ..runs.run import Run
from .points import SUFFIX_LENGTH, Point

_NAMED = 5


@dataclass
class Trial:
    """What a task knows of one point so far."""

    point: Point
    intent: Intent[Any]
    #: The job that trains it, or has.
    seen: Observation | None = None
    #: Its record, which may be all that is left.
    run: Run | None = None
    #: Whether it has yet to be started.
    is_due: bool = False
    #: Whether that would be another try of a point that has failed.
    has_failed: bool = False
    #: Whether it has had neither a job nor a run to carry on.
    is_new: bool = False
    action: Action = Action.NONE

    @property
    def is_active(self) -> bool:
        return not self.is_due and self.seen is not None and not self.seen.state.finished

    def act(self, action: Action) -> None:
        """The result names the first thing that was done."""
        self.action = action if self.action is Action.NONE else self.action


def read_trials(kind: JobKind, params: Params, namespace: str, sweep: str, points: dict[str, Point]) -> list[Trial]:
    """`params` are the job's, with any definition merged in."""
    try:
        shared = read_intent(kind, {**params, "name": next(iter(points))}, namespace)
    except InputError as error:
        is_of_name = str(error).startswith("name: ")
        hint = f" A point's job has {SUFFIX_LENGTH + 1} more than its sweep." if is_of_name else ""
        raise InputError(f"{'' if is_of_name else 'job: '}{error}{hint}") from None
    shared = replace(shared, live=replace(shared.live, labels={**shared.live.labels, SWEEP_LABEL: sweep}))
    return [Trial(point, _with_point(shared, name, point)) for name, point in points.items()]


def _with_point(shared: Intent[Any], name: str, point: Point) -> Intent[Any]:
    roles = {key: replace(role, pod=role.pod.with_env(point.env, "A point")) for key, role in shared.roles.items()}
    return replace(shared, name=name, roles=roles)


def best_of(points: Sequence[Result], objective: Objective) -> Result | None:
    """The first of those that are as good."""
    scored = [(score, point) for point in points if (score := _score(point, objective)) is not None]
    return max(scored, key=lambda pair: objective.gain(pair[0], Decimal()))[1] if scored else None


def left_out(points: Sequence[Result], objective: Objective | None) -> Iterator[str]:
    """A sentence for each reason for which points that have ended cannot be the best."""
    failed = [point for point in points if point["job"]["phase"] == FAILED]
    if failed:
        first = failed[0]["job"]
        yield f"{_some(failed)} failed. The first, {first['name']}: {first['message']}"
    trained = [point for point in points if point["job"]["phase"] == SUCCEEDED]
    if objective and (unscored := [point for point in trained if _score(point, objective) is None]):
        yield (
            f"{_some(unscored)} diverged or reported no {objective.metric}. A job reports it as a number, in JSON that"
            " it writes to /dev/termination-log."
        )


def _score(point: Result, objective: Objective) -> Decimal | None:
    return objective.score(point["job"]["outputs"]) if point["job"]["phase"] == SUCCEEDED else None


def _some(points: Sequence[Result]) -> str:
    listed = "; ".join(str(Point(point["parameters"])) for point in points[:_NAMED])
    return f"{len(points)} point{'s' * (len(points) != 1)} ({listed}{'; and more' * (len(points) > _NAMED)})"
