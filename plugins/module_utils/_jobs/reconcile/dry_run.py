# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Has the API server try a plan's writes before the first is made. In check mode that is all that happens."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ..._core.errors import ApiError, KubetrainError, UnreachableError
from ..._core.threads import side_by_side
from ..._kube.client import Client
from ..._kube.resources import CONFIG_MAP, Object, resource_of
from ..._pods.admission import temporary_name
from ..._pods.templates import merge_template
from ..model.job import Job
from ..model.output import folder_of
from ..model.reading import RUN_SUFFIX
from ..model.state import SUCCEEDED
from ..model.writes import Create, CreateAnchor, Own, Patch, PatchAnchor, RecordRun, RemoveAnchor, RequireData
from ..runs.run import record_name
from ..runs.store import find_run, require_rights
from .apply import patch_anchor
from .companions import holder_of_name
from .expectations import unmet
from .fitting import Fitting
from .plan import Plan
from .quota import unless_over_quota


def try_plan(client: Client, plan: Plan, check_mode: bool) -> tuple[Plan, Job | None]:
    """The plan with its companions' pods fitted to the namespace, and the job as it would leave it."""
    for write in plan.writes:
        if isinstance(write, RequireData):
            problems = list(unmet(client, plan.owner.title(client.namespace), write.expected))
            if problems and not check_mode:  # In check mode, an earlier task may be the one that loads it.
                raise KubetrainError(problems[0])
            plan = replace(
                plan, warnings=[*plan.warnings, *(f"Unless an earlier task loads it: {x}" for x in problems)]
            )
    if RecordRun() in plan.writes:
        plan = _try_recording(client, plan)
    fitting = Fitting(client, plan.followed_claims)
    writes = [Own(fitting.fit_companion(write.manifest)) if isinstance(write, Own) else write for write in plan.writes]
    later = plan.rendered.later if plan.rendered else ()
    owned = (*later, *(write.manifest for write in writes if isinstance(write, Own)))
    with side_by_side() as pool:
        trials = pool.map(partial(_try_owning, client, plan), owned)
        try:
            run = plan.rendered and plan.rendered.unchecked_run
            warnings = [*plan.warnings, *(_try_a_run(client, plan, run) if run else ()), *fitting.warnings]
            job = _try_in_turn(client, plan, check_mode)
        except ApiError:
            list(trials)  # Their refusal says more than the anchor's.
            raise
        list(trials)
    return replace(plan, writes=writes, warnings=warnings), job


def _try_owning(client: Client, plan: Plan, manifest: Object) -> None:
    holder_of_name(client, plan.owner, manifest)
    _try_creating(client, manifest)


def _try_in_turn(client: Client, plan: Plan, check_mode: bool) -> Job | None:
    job = plan.before
    for write in plan.writes:
        if isinstance(write, Create) and write.tried:
            _try_creating(client, write.manifest)
        elif isinstance(write, Patch) and write.tried:
            client.patch(write.resource, client.namespace, write.name, write.patch, dry_run=True)
        elif isinstance(write, RemoveAnchor):
            job = None
        elif isinstance(write, CreateAnchor) or (isinstance(write, PatchAnchor) and (write.tried or check_mode)):
            job = _try_anchor(client, plan, job, write)
    return job


def _try_recording(client: Client, plan: Plan) -> Plan:
    """A job that cannot be recorded is still removed. But a task that only replaces it must not forget a model."""
    job, writes, refusals = plan.before, list(plan.writes), list[str]()
    try:
        require_rights(client, plan.owner.title(client.namespace))
        if not (job and job.output and job.run_name and RemoveAnchor() in writes) or find_run(client, job):
            return plan
        with unless_over_quota(refusals.append):
            metadata = {"name": temporary_name(record_name(job.run_name)), "namespace": client.namespace}
            client.create(CONFIG_MAP, CONFIG_MAP.manifest(metadata), dry_run=True)
            return plan
    except KubetrainError as error:
        if plan.found or isinstance(error, UnreachableError):
            raise
        refusals.append(str(error).rstrip("."))
    assert job and job.output and job.run_name
    writes.remove(RecordRun())
    if plan.found and plan.found.workload.placement.run_name == job.run_name:  # The new job carries the run on.
        return replace(plan, writes=writes)
    fact = f"The run {job.run_name} of {job} cannot be recorded: {refusals[0]}."
    if plan.found and job.state.phase == SUCCEEDED:
        raise KubetrainError(
            f"{fact} Only its job knows of its model, so that was not replaced. Make room with job_prune and"
            " delete_outputs, or ask for more quota, or remove the job with state: absent."
        )
    folder = f"{job.output.claim}:{folder_of(job.run_name)}"
    warning = f"{fact} Its folder {folder} stays, but no task will answer from it, resume it or prune it."
    return replace(plan, writes=writes, warnings=[*plan.warnings, warning])


def _try_anchor(client: Client, plan: Plan, job: Job | None, write: CreateAnchor | PatchAnchor) -> Job:
    try:
        if isinstance(write, CreateAnchor):
            return Job(plan.kind, plan.backend, _try_creating(client, write.manifest))
        assert job is not None
        return patch_anchor(client, job, write, dry_run=True)
    except ApiError as error:
        if plan.backend.needs and "unknown field" in error.server_message:
            raise KubetrainError(
                f"{error} This operator cannot honour it: remove it, or use backend: native."
            ) from None
        raise


def _try_creating(client: Client, manifest: Object) -> Object:
    """The object as it would be stored."""
    resource, name = resource_of(manifest), manifest["metadata"]["name"]
    trial = temporary_name(name)
    try:
        stored = client.create(resource, merge_template(manifest, {"metadata": {"name": trial}}), dry_run=True)
    except ApiError as error:
        if "exceeded quota" in error.server_message and client.get(resource, client.namespace, name):
            return {**manifest, "metadata": {**manifest["metadata"], "uid": ""}}  # It takes its predecessor's place.
        raise ApiError(str(error).replace(trial, name), error.status, error.reason, error.server_message) from None
    return {**stored, "metadata": {**stored["metadata"], "name": name, "uid": ""}}


def _try_a_run(client: Client, plan: Plan, run: Object) -> list[str]:
    """A bad one would only fail to appear at each tick. Returns warnings."""
    owner, resource = plan.owner, resource_of(run)
    identity = {"name": temporary_name(owner.name + "0" * RUN_SUFFIX), "namespace": client.namespace}
    try:
        client.create(resource, merge_template(run, {"metadata": identity}), dry_run=True)
    except ApiError as error:
        if f'cannot create resource "{resource.plural}"' in error.server_message:
            return [f"You may not create {resource.kind}s, so the runs of {owner.name} could not be tried beforehand."]
        if "exceeded quota" not in error.server_message:
            cause = str(error).partition(": ")[2]
            raise KubetrainError(
                f"The cluster would refuse the runs of {owner.title(client.namespace)}: {cause}"
                " Correct what it names, or use backend: native."
            ) from None
    return []
