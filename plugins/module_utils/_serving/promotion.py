# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which release a server should have. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._core.errors import InputError, KubetrainError
from .._jobs.model.sealing import changes, sealed
from .intent import Condition, ServerIntent
from .record import Model, Release, Serving


@dataclass(frozen=True)
class Decision:
    #: None where nothing is served, and the task's model does not qualify.
    release: Release | None
    #: How the task's model compares, as a sentence.
    message: str = ""
    warnings: Sequence[str] = ()


def decide(intent: ServerIntent, serving: Serving, check_mode: bool = False) -> Decision:
    served = serving.served
    if intent.model is None or (served and intent.model == served.model):
        if served is None:
            raise InputError(f"{intent} does not exist. Give model and image to create it.")
        return Decision(release_of(intent, served.model, served), f"{served.model} is served.")
    known = serving.previous if serving.previous and serving.previous.model == intent.model else None
    wanted = replace(release_of(intent, intent.model, known), replicas=intent.replicas or _replicas(served))
    if intent.condition is None:
        return Decision(wanted, f"{wanted.model} is served.")
    if check_mode and not wanted.metrics:
        return Decision(wanted, warnings=["There are no metrics yet, so check mode takes the model to be better."])
    is_better, message = _compare(intent, intent.condition, wanted, served)
    if is_better:
        return Decision(wanted, message)
    warnings = [message] * (intent.condition.objective.score(wanted.metrics) is None)
    if served and (waiting := changes(served.settings, intent.settings)):
        warnings.append(
            f"{intent} keeps its {', '.join(change.field for change in waiting[:12])} with its model. To change that"
            " without a better model, run the task without model, metrics and promote_if."
        )
    return Decision(served and replace(served, replicas=wanted.replicas), message, warnings)


def release_of(intent: ServerIntent, model: Model, known: Release | None) -> Release:
    """What the task leaves unsaid stays as the `known` release of that model has it."""
    stays = known is not None and (intent.pod is None or not changes(known.settings, intent.settings))
    return Release(
        model,
        intent.metrics or (known.metrics if known else {}),
        known.settings if known and stays else sealed(intent.settings),
        intent.replicas or _replicas(known),
    )


def _replicas(release: Release | None) -> int:
    return release.replicas if release else 1


def _compare(intent: ServerIntent, condition: Condition, wanted: Release, served: Release | None) -> tuple[bool, str]:
    objective = condition.objective
    metric, new = objective.metric, objective.score(wanted.metrics)
    if not objective.is_in(wanted.metrics):
        has = ", ".join(sorted(wanted.metrics)[:12]) or "nothing"
        raise InputError(f"promote_if.metric: metrics has no {metric}. It has {has}.")
    if new is None:
        return False, f"{wanted.model} was not promoted: its {metric} is no finite number, so it may have diverged."
    if served is None:
        return True, f"{wanted.model} is the first model, with {metric} {new}."
    old = objective.score(served.metrics)
    if old is None:
        raise KubetrainError(
            f"{intent} has no {metric} for {served.model}, which it serves, so nothing can be compared with it. Run"
            " the task once with that model and its metrics, or without promote_if."
        )
    gain = objective.gain(new, old)
    is_better = gain > 0 and gain >= condition.least_gain
    margin = f" by {condition.least_gain}" if condition.least_gain else ""
    verb = "beats" if is_better else "does not beat"
    return is_better, f"{wanted.model}, with {metric} {new}, {verb} the {old} of {served.model}{margin}."
