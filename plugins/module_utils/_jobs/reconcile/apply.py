# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Makes a plan's writes, in order. It decides nothing: where a precondition fails, the plan is made anew."""

from __future__ import annotations

import time
from contextlib import nullcontext, suppress
from dataclasses import replace

from ..._core.errors import ApiError, KubetrainError
from ..._core.task import Progress
from ..._core.threads import side_by_side
from ..._kube.client import Client, ignoring
from ..._kube.resources import Object, dig, resource_of
from ..._pods.templates import merge_template
from ..._programs.common.ledger import Ledger
from ..._programs.common.names import OWNER_UID_LABEL
from ..._programs.common.objects import owner_uids
from ..._programs.supervisor.pinning import with_sources
from ..._programs.supervisor.roles import stamped
from ..model.job import Job
from ..model.writes import (
    AwaitPods,
    Create,
    CreateAnchor,
    Delete,
    Own,
    Patch,
    PatchAnchor,
    RecordRun,
    RemoveAnchor,
    RequireData,
    StartRoles,
    Write,
)
from ..observe.looking import look_at
from ..runs.store import record_run
from .companions import holder_of_name
from .expectations import unmet
from .lookup import find_job
from .plan import Plan
from .quota import unless_over_quota
from .removal import active_pods_of_name, await_leftovers, await_suspension, remove

#: After this, a supervisor may have run the whole job, and a Job that came late would run it again.
EARLY_SECONDS = 2


class LostRaceError(Exception):
    """Someone else changed the job between our read and our write."""


class Application:
    """One attempt at a plan. After a lost race it still tells what was written."""

    def __init__(
        self, client: Client, plan: Plan, timeout: int | None, progress: Progress, is_clear: bool = False
    ) -> None:
        """`is_clear` says that the caller has just seen no job and no pod of the name."""
        self._is_clear = is_clear
        self._client, self._plan, self._timeout, self._progress = client, plan, timeout, progress
        #: As the writes so far have left it.
        self.job = plan.before
        self._anchored_at = 0.0
        #: The writes that took effect. Another playbook may have been quicker with the others.
        self.made: list[Write] = []

    def run(self) -> None:
        for write in self._plan.writes:
            if self._make(write):
                self.made.append(write)

    def _make(self, write: Write) -> bool:
        client = self._client
        match write:
            case RequireData():
                for problem in unmet(client, self._plan.owner.title(client.namespace), write.expected):
                    raise KubetrainError(problem)
                return False
            case AwaitPods():
                await_suspension(client, self._existing, self._timeout, self._progress)
                return False
            case CreateAnchor():
                self.job = self._create_anchor(write.manifest)
            case StartRoles():
                self._start_roles(write)
            case PatchAnchor():
                self.job = patch_anchor(client, self._existing, write)
            case RecordRun():
                is_leaving = self.job is self._plan.before
                # While a job stays it holds its own outcome, and its task warns of the missing record.
                with nullcontext() if is_leaving else unless_over_quota():
                    record_run(client, look_at(client, self._existing), last=is_leaving)
                return False
            case RemoveAnchor():
                remove(client, self._existing, self._timeout, self._progress)
                self.job = None
            case Own():
                return self._own(write.manifest)
            case Create():
                with ignoring(*[403] * write.optional):
                    return self._create(write.manifest)
                return False
            case Patch():
                with ignoring(*[404] * write.optional):
                    client.patch(write.resource, client.namespace, write.name, write.patch)
            case Delete():
                with ignoring(*[403] * write.optional):
                    client.delete(write.resource, write.target, "Background")
        return True

    @property
    def _existing(self) -> Job:
        assert self.job is not None
        return self.job

    def _create_anchor(self, manifest: Object) -> Job:
        client, plan = self._client, self._plan
        leftovers = [] if self._is_clear else active_pods_of_name(client, plan.owner)
        # Read after the pods: pods that were there while no job was cannot be those of another task's run.
        with side_by_side() as pool:
            if not self._is_clear and find_job(client, plan.kind, plan.owner.name, plan.backend.name, pool=pool):
                raise LostRaceError
        if leftovers:
            await_leftovers(client, plan.owner, leftovers, self._timeout, self._progress)
        self._anchored_at = time.time()
        try:
            job = Job(plan.kind, plan.backend, client.create(plan.backend.resource, manifest))
        except ApiError as error:
            raise LostRaceError if error.status == 409 else error from None
        self._progress(f"{job}: {plan.action.value} on the {plan.backend.name} backend")
        return job

    def _start_roles(self, write: StartRoles) -> None:
        job, ledger = self._existing, self._existing.ledger or Ledger()
        for manifest in write.manifests:
            if time.time() - self._anchored_at < EARLY_SECONDS:
                with suppress(KubetrainError):
                    role = stamped(with_sources(manifest, ledger.sources), job.name, job.uid, ledger.floor, {})
                    self._client.request("POST", resource_of(role).path(job.namespace), None, role, retries=0)

    def _own(self, manifest: Object) -> bool:
        client, job = self._client, self._existing
        owned: Object = {"metadata": {"ownerReferences": [job.backend.resource.owner_reference(job.anchor)]}}
        if dig(manifest, "spec", "template"):
            owned["spec"] = {"template": {"metadata": {"labels": {OWNER_UID_LABEL: job.uid}}}}
        if self._is_clear and self._create(merge_template(manifest, owned)):
            return True
        found = holder_of_name(client, self._plan.owner, manifest)
        if found and job.uid in owner_uids(found):
            return False
        if found:  # An earlier run's, which the garbage collector has yet to reach, unless this run is the earlier one.
            if dig(client.get(job.backend.resource, job.namespace, job.name), "metadata", "uid") != job.uid:
                return False
            client.delete(resource_of(manifest), found, "Background")
        return self._create(merge_template(manifest, owned))

    def _create(self, manifest: Object) -> bool:
        with ignoring(409):  # Another playbook has just made it.
            self._client.create(resource_of(manifest), manifest)
            return True
        return False


def patch_anchor(client: Client, job: Job, write: PatchAnchor, dry_run: bool = False) -> Job:
    version = {"resourceVersion": job.anchor["metadata"]["resourceVersion"]} if write.exact else {}
    patch = {**write.patch, "metadata": {**write.patch.get("metadata", {}), **version}}
    try:
        return replace(job, anchor=client.patch(job.backend.resource, job.namespace, job.name, patch, dry_run))
    except ApiError as error:
        gone = error.status in (404, 409) or "metadata.uid" in error.server_message
        raise LostRaceError if gone else error from None
