# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: the `pvc_data` operation."""

from __future__ import annotations

from .._core.errors import InputError, KubetrainError
from .._core.task import Operation, Result, Task
from .._core.values import object_name
from .._kube.client import Client, connect, ignoring
from .._kube.connection import CONNECTION_OPTIONS
from .._kube.namespaces import NAMESPACE_OPTIONS, prepare_namespace
from .._kube.resources import CLAIM, Object
from .._kube.watch import await_removal
from .._pods.claim_contents import as_forecast, data_digest, noted_records, parts_annotation
from .._programs.loader.problem import Problem
from .._programs.loader.receipt import SourceRecord
from . import claim as claims
from .holders import Users, holders_of, readers_of, schedules_of, users_of
from .load import Load, Loaded, unseen_jobs
from .loader_pod import LOADER_OPTIONS, remove_pod
from .placement import asked_placement
from .sources import SOURCE_OPTIONS, Source, locate_sources, match_receipt, parse_sources, source_secrets

_DELETE_SECONDS = 300


def run(task: Task) -> Result:
    if task.params["state"] == "absent":
        return _remove(task)
    intent = claims.ClaimIntent.from_params(task.params)
    sources = parse_sources(task.params["sources"], reread=task.params["verify"])
    asked_placement(task.params)  # Refuses a bad one before the claim is made.
    with connect(task) as client:
        try:
            return _converge(client, task, intent, sources)
        except Problem as problem:
            raise KubetrainError(f"Cannot load claim {client.namespace}/{intent.name}: {problem}") from None


def _converge(client: Client, task: Task, intent: claims.ClaimIntent, sources: list[Source]) -> Result:
    found, claim = _find_or_create(client, task, intent)
    claims.require_usable(claim)
    forecast = task.forecast if task.check_mode and found else {}
    claim = as_forecast(claim, forecast)
    sources = match_receipt(sources, noted_records(claim) or [])
    patch = claims.claim_patch(intent, claim) if found else {}
    if not task.check_mode:
        Load(client, task.params, claim, sources).refuse_swap_under_job()
    if patch:
        claim = as_forecast(claims.patch_claim(client, claim, patch, task.check_mode), forecast)
    load = Load(client, task.params, claim, sources)
    outcome = load.predict() if task.check_mode else load.run(task.progress)
    sources = load.sources
    if task.check_mode and outcome.changed:
        forecast[claim["metadata"]["uid"]] = claims.receipt_text(claim, outcome.after)
    if not task.check_mode and (parts := parts_annotation(outcome.claim, [source.order.key for source in sources])):
        with ignoring(403):  # An account that may only read finds its data unchanged.
            claims.patch_claim(client, outcome.claim, {"metadata": {"annotations": parts}})
    for warning in outcome.warnings:
        task.warn(warning)
    _warn_of_removals(task, outcome, sources)
    result = {"changed": not found or bool(patch) or outcome.changed, **_report(outcome, sources)}
    result["in_use_by"] = readers_of(client, claim).as_result()
    if task.diff_mode and result["changed"]:
        result["diff"] = {"before": _summary(found, outcome.before), "after": _summary(outcome.claim, outcome.after)}
    return result


def _find_or_create(client: Client, task: Task, intent: claims.ClaimIntent) -> tuple[Object | None, Object]:
    """The claim as it was found, if it was, and as it is now."""
    while not (found := client.get(CLAIM, client.namespace, intent.name)):
        manifest = claims.claim_manifest(intent, client.namespace)
        if prepare_namespace(client, task.params["create_namespace"], task.check_mode) and task.check_mode:
            return None, {**manifest, "metadata": {**manifest["metadata"], "uid": ""}, "status": {"phase": "Pending"}}
        with ignoring(409):  # Another playbook was quicker.
            return None, client.create(CLAIM, manifest, task.check_mode)
    return found, found


def _warn_of_removals(task: Task, outcome: Loaded, sources: list[Source]) -> None:
    origins = {record.origin for record in outcome.after} | {source.order.origin for source in sources}
    asked_for = {source.order.dest for source in sources if source.order.replace}
    for record in outcome.before:
        if record.origin not in origins and record.dest not in asked_for:
            task.warn(f"The files of {record.origin} in {record.dest or '.'} give way to this task's sources.")
    for record in outcome.after:
        if not record.key and record not in outcome.before:
            task.warn(
                f"With force, this task overwrote files of {record.origin} in {record.dest or '.'}. If a task still"
                " loads that, give one of the two another dest."
            )


def _report(outcome: Loaded, sources: list[Source]) -> Result:
    records = {record.key: record for record in outcome.after if record.manifest}
    entries = []
    for order in (source.order for source in sources):
        record = records.get(order.key)
        entries.append(
            {
                "origin": order.origin,
                "dest": order.dest or ".",
                "changed": order.key in outcome.written,
                "files": record.files if record else None,
                "bytes": record.size if record else None,
                **({"commit": record.commit if record else None} if order.kind == "hf" else {}),
            }
        )
    return {
        "digest": data_digest(outcome.after, [source.order.key for source in sources]),
        "claim": claims.describe(outcome.claim),
        "sources": entries,
        "mended": outcome.damaged,
    }


def _summary(claim: Object | None, records: list[SourceRecord]) -> Object:
    if not claim:
        return {}
    settings = {key: value for key, value in claims.describe(claim).items() if key not in ("uid", "phase")}
    held = [f"{r.dest or '.'} <- {r.origin} ({r.digest[:12] if r.manifest else 'new'})" for r in records]
    return {**settings, "sources": sorted(held)}


def _remove(task: Task) -> Result:
    name = object_name(task.params["name"], "name")
    if not task.params["delete_data"]:
        raise InputError(f"Removing claim {name} deletes all that is on it. Set delete_data: true if you mean that.")
    with connect(task) as client:
        claim = client.get(CLAIM, client.namespace, name)
        if not claim:
            return {}
        holders = [h for h in holders_of(client, claim) if "deletionTimestamp" not in h.pod["metadata"]]
        _require_unused(task, claim, users_of(client, claim, [holder for holder in holders if not holder.is_loader]))
        if schedules := schedules_of(client, claim):
            task.warn(f"Without {claims.title(claim)}, the runs of schedule {', '.join(schedules)} cannot start.")
        if not task.check_mode:
            for holder in holders:
                remove_pod(client, holder.pod)
            _delete(client, claim)
    diff = {"before": _summary(claim, []), "after": {}}
    return {"changed": True, **({"diff": diff} if task.diff_mode else {})}


def _require_unused(task: Task, claim: Object, users: Users) -> None:
    """Kubernetes would accept the deletion, and carry it out whenever the last pod happens to go."""
    if users.partial and not users and not task.params["force"]:
        raise unseen_jobs(claim, "deleted")
    if not users:
        return
    held = f"The {claims.title(claim)} is held by {users}"
    # Check mode has removed no job, although an earlier task may be there to do so.
    if task.check_mode and all(holder.pod["metadata"].get("ownerReferences") for holder in users.pods):
        task.warn(f"{held}. A real run deletes it only if an earlier task has removed their jobs.")
        return
    raise KubetrainError(
        f"{held}, so it was not deleted. Suspended jobs and finished pods hold a claim too: remove their jobs first."
    )


def _delete(client: Client, claim: Object) -> None:
    client.delete(CLAIM, claim, "Background")
    if not await_removal(client, CLAIM, claim, _DELETE_SECONDS):
        holders = holders_of(client, claim)
        cause = f"it is held by {Users(holders)}" if holders else "look at its finalizers"
        raise KubetrainError(f"The {claims.title(claim)} is still being deleted: {cause}.", changed=True)


OPERATION = Operation(
    argument_spec={
        **CONNECTION_OPTIONS,
        **LOADER_OPTIONS,
        **NAMESPACE_OPTIONS,
        "name": {"type": "str", "required": True},
        "namespace": {"type": "str"},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "size": {"type": "str"},
        "storage_class": {"type": "str"},
        "access_modes": {"type": "list", "elements": "str"},
        "labels": {"type": "dict"},
        "sources": {"type": "list", "elements": "dict", "options": SOURCE_OPTIONS},
        "verify": {"type": "bool", "default": False},
        "force": {"type": "bool", "default": False},
        "delete_data": {"type": "bool", "default": False},
        "rclone_image": {"type": "str"},
    },
    run=run,
    secrets=source_secrets,
    locate_files=locate_sources,
)
