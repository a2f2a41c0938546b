# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which release a server should have. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._core.errors import InputError, KubetrainError
from .._jobs.model.sealing import changes, sealed
from .._pods.folders import Folder
from .intent import Condition, ServerIntent
from .links import linked_mounts
from .record import Model, Release, Serving


@dataclass(frozen=True)
class Promotion:
    #: None where nothing is served, and the task's model does not qualify.
    release: Release | None
    #: How the task's model compares, as a sentence. Empty where nothing was compared.
    message: str = ""
    warnings: Sequence[str] = ()
    is_rollback: bool = False


def decide(intent: ServerIntent, serving: Serving, check_mode: bool = False, folder: Folder | None = None) -> Promotion:
    """Without the `folder` that the task's model has now, it is taken to be as the server last saw it."""
    served = serving.served
    offered = intent.model or (served and served.model)
    if not offered:
        raise InputError(f"{intent} does not exist. Give model and image to create it.")
    known = _known(intent, serving, offered, folder)
    wanted = release_of(intent, offered, known)
    wanted = _as_found(intent, wanted, offered, folder) if folder else wanted
    if served and known is served:
        _require_own_scores(intent, served, wanted, folder)
        return Promotion(wanted)
    wanted = replace(wanted, replicas=intent.replicas or _replicas(served))
    if intent.condition is None:
        return Promotion(wanted, is_rollback=wanted.model in serving.earlier)
    if wanted.model in serving.withdrawn:
        message = f"{wanted.model} was rolled back, so it is not promoted. To serve it again, leave out promote_if."
        return _kept(intent, served, message, [])
    if check_mode and not wanted.metrics:
        return Promotion(wanted, warnings=["There are no metrics yet, so check mode takes the model to be better."])
    is_better, message = _compare(intent, intent.condition, wanted, served)
    if is_better:
        return Promotion(wanted, message)
    return _kept(intent, served, message, [message] * (intent.condition.objective.score(wanted.metrics) is None))


def needs_vetting(release: Release, served: Release | None) -> bool:
    """New pods are about to load its files, or other scores put in doubt that those are still the same."""
    return served is None or (release.revision, release.metrics) != (served.revision, served.metrics)


def _known(intent: ServerIntent, serving: Serving, offered: Model, folder: Folder | None) -> Release | None:
    """The release that the task means, if the server has had it."""
    for release in serving.releases:
        if release.model == (replace(offered, path=folder.path) if folder else offered):
            return release
    if serving.served and serving.served.model == offered:  # That folder has become a link, or always was one.
        return serving.served
    # With other scores, a link has probably moved.
    unmoved = (each for each in serving.releases if not folder and each.metrics == (intent.metrics or each.metrics))
    return next((release for release in unmoved if release.was_offered_as(offered)), None)


def _as_found(intent: ServerIntent, release: Release, offered: Model, folder: Folder) -> Release:
    if not folder.is_readable:
        return release
    return replace(
        release,
        model=replace(offered, path=folder.path),
        metrics=(intent.metrics or {}) if release.has_other_files(folder.fingerprint) else release.metrics,
        files=folder.fingerprint,
        alias=release.alias if folder.path == offered.path else offered.path,
        linked=linked_mounts(intent, folder.links),
    )


def _require_own_scores(intent: ServerIntent, served: Release, wanted: Release, folder: Folder | None) -> None:
    """Other files in the served folder are another model. Only a task that names it outright may serve that."""
    if intent.model and not intent.condition:
        return
    if served.has_other_files(wanted.files):
        cause = "that folder holds other files than its pods loaded"
    elif wanted.files and not served.files and intent.condition and _is_worse(intent.condition, wanted, served):
        cause = "that folder is offered with a worse score than before, and may hold other files than its pods loaded"
    elif folder and not folder.is_readable and intent.condition and _is_rescored(intent.condition, wanted, served):
        cause = "that folder is offered with another score, and cannot be listed to see whether it holds other files"
    else:
        return
    raise KubetrainError(
        f"{intent} serves {served.model}, but {cause}. A pod that restarts will load what is there now. Give each"
        " model a folder of its own, as a job's output does. To serve these files, name the model without promote_if."
    )


def _is_rescored(condition: Condition, wanted: Release, served: Release) -> bool:
    return condition.objective.score(served.metrics) not in (None, condition.objective.score(wanted.metrics))


def _is_worse(condition: Condition, wanted: Release, served: Release) -> bool:
    new, old = (condition.objective.score(release.metrics) for release in (wanted, served))
    return old is not None and (new is None or condition.objective.gain(new, old) < 0)


def _kept(intent: ServerIntent, served: Release | None, message: str, warnings: list[str]) -> Promotion:
    if served and (waiting := changes(served.settings, intent.settings)):
        warnings.append(
            f"{intent} keeps its {', '.join(change.field for change in waiting[:12])} with its model. To change that"
            " without a better model, run the task without model, metrics and promote_if."
        )
    return Promotion(served and replace(served, replicas=intent.replicas or served.replicas), message, warnings)


def release_of(intent: ServerIntent, model: Model, known: Release | None) -> Release:
    """What the task leaves unsaid stays as the `known` release of that model has it."""
    stays = known is not None and (intent.pod is None or not changes(known.settings, intent.settings))
    return replace(
        known or Release(model, {}, {}),
        metrics=intent.metrics or (known.metrics if known else {}),
        settings=known.settings if known and stays else sealed(intent.settings),
        replicas=intent.replicas or _replicas(known),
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
