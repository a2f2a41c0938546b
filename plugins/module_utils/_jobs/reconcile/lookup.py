# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds a job by name on any backend of its kind, and chooses the backend of a new one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

from ..._core import values
from ..._core.errors import ApiError, KubetrainError
from ..._core.task import Params
from ..._kube.client import Client, ignoring
from ..._kube.resources import Resource
from ..model.backend import Backend
from ..model.job import Job, JobKind

AUTO = "auto"
BACKEND_NAMES = (AUTO, "native", "operator", "jobset")


def requested_backend(kind: JobKind, params: Params) -> str:
    """KUBETRAIN_BACKEND speaks to every kind, so one that lacks that backend chooses its own."""
    variable = os.environ.get("KUBETRAIN_BACKEND", "").strip() or AUTO
    name = params.get("backend") or values.choice(variable, "KUBETRAIN_BACKEND", BACKEND_NAMES)
    return name if any(backend.name == name for backend in kind.backends) else AUTO


def find_job(
    client: Client,
    kind: JobKind,
    name: str,
    requested: str = AUTO,
    formerly: str | None = None,
    pool: Executor | None = None,
) -> Job | None:
    """The job of this name: the collection's own if there is one, else whatever holds the name.

    With a `pool`, all backends are asked at once, which is quicker where no job is expected.
    """
    stranger, refusals = None, []
    # Every cluster has the backends that need nothing, so they are the likeliest to hold it.
    backends = sorted(kind.backends, key=lambda backend: (backend.name != requested, bool(backend.needs)))
    reads = [partial(client.get, backend.resource, client.namespace, name) for backend in backends]
    for backend, read in zip(backends, [pool.submit(read).result if pool else read for read in reads], strict=True):
        try:
            anchor = read()
        except ApiError as error:
            # A user need have rights on one backend only.
            refusals.append(error)
            if error.status != 403 or backend.name == requested or len(refusals) == len(kind.backends):
                raise refusals[0] from None
            continue
        job = Job(kind, backend, anchor) if anchor else None
        if job and formerly and job.is_inherited:
            return replace(job, is_taken_over=True)
        if job and job.is_ours:
            return job
        stranger = stranger or job
    return stranger


def usable_backends(
    client: Client, kind: JobKind, requested: str, previous: Job | None, without_account: bool = False
) -> Iterator[Backend]:
    """The one that is asked for; for `auto`, the job's own and then the kind's that the user may use."""
    if requested != AUTO:
        backend = kind.backend(requested)
        if lacking := _first_lacking(client, backend):
            raise _no_operator(client, lacking)
        yield backend
        return
    own = [previous.backend] if previous and previous.is_ours else []
    yield from own
    # A Job without a supervisor promises the least.
    ordered = sorted(kind.backends, key=lambda backend: without_account and not backend.needs)
    yield from (backend for backend in ordered if backend not in own and _is_usable(client, backend))


def _is_usable(client: Client, backend: Backend) -> bool:
    if not backend.needs:
        return True
    return not _first_lacking(client, backend) and client.allowed("create", backend.resource, client.namespace)


def _first_lacking(client: Client, backend: Backend) -> Resource | None:
    return next((resource for resource in backend.needs if not _is_served(client, resource)), None)


def _is_served(client: Client, resource: Resource) -> bool:
    with ignoring(403, 404):
        served = client.request("GET", f"/apis/{resource.api_version}")["resources"]
        return any(item["name"] == resource.plural for item in served)
    return False


def _no_operator(client: Client, resource: Resource) -> KubetrainError:
    versions = []
    with ignoring(404):
        versions = [item["version"] for item in client.request("GET", f"/apis/{resource.group}")["versions"]]
    served = f" (of {resource.group} it serves {', '.join(versions)})" if versions else ""
    return KubetrainError(
        f"backend: the cluster has no operator for {resource.kind} {resource.api_version}{served}."
        " Install the operator, or use backend: native."
    )
