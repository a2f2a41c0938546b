# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a task changed, as its result and its diff."""

from __future__ import annotations

from ..._core.records import as_record
from ..._core.task import Result
from ..._core.text import printable
from ..._core.yaml_text import as_yaml
from ..._kube.resources import Object, without_empty
from ..._programs.common.names import PRIORITY_LABEL, QUEUE_LABEL
from ..model.job import Job
from ..model.record import given_settings
from ..model.sealing import sealed
from ..reconcile.converge import Converged
from ..reconcile.plan import Action
from ..runs.run import Run

_RUN_CHANGES = {Action.REPLACED: "a new one", Action.RESUMED: "resumed"}


def describe_changes(outcome: Converged, diff_mode: bool) -> Result:
    result: Result = {"changed": outcome.action is not Action.NONE, "action": outcome.action.value}
    if diff_mode and result["changed"] and (run := outcome.recalled):
        sides = {"before": Run.read(run.stored or {}), "after": run}
        result["diff"] = {side: as_yaml({"labels": each.result["labels"]}) for side, each in sides.items()}
    elif diff_mode and result["changed"]:
        before, after = (_shown(job) for job in (outcome.before, outcome.job))
        if outcome.restored:
            after["written"] = list(outcome.restored)
        if outcome.changed_inputs:
            after["changed_inputs"] = list(outcome.changed_inputs)
        if before == after:
            after["run"] = _RUN_CHANGES.get(outcome.action, "brought back in line")
        header = str(outcome.job or outcome.before)
        texts = [printable(as_yaml(side)) if side else "" for side in (before, after)]
        result["diff"] = {"before_header": header, "after_header": header, "before": texts[0], "after": texts[1]}
    return result


def _shown(job: Job | None) -> Object:
    """In the words of the module's options."""
    if job is None:
        return {}
    if job.record is None:
        return {"made_by": "someone else"}
    identity, live = job.record.identity, job.record.live
    roles = {role: dict(settings) for role, settings in identity["roles"].items()}
    for role, replicas in live.replicas.items():
        roles.setdefault(role, {})["replicas"] = replicas
    as_options = {QUEUE_LABEL: live.queue, PRIORITY_LABEL: live.queue_priority}
    settings = {
        **{key: value for key, value in identity.items() if key != "roles"},
        **roles,
        "state": "suspended" if live.suspended else "present",
        "labels": {key: value for key, value in live.labels.items() if not as_options.get(key)},
        "annotations": live.annotations,
        "tensorboard": as_record(live.tensorboard),
        **given_settings(live),
    }
    return dict(sealed(without_empty(settings)))
