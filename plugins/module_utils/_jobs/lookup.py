# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds a job by name on either backend, and chooses the backend of a new one."""

from __future__ import annotations

import os

from .._errors import ApiError, KubetrainError
from .._kube import values
from .._kube.client import Client, ignoring
from .._kube.resources import Resource
from .._task import Params
from .backend import Backend, Job, JobKind


def requested_backend(params: Params) -> str:
    variable = os.environ.get("KUBETRAIN_BACKEND", "").strip() or "auto"
    return str(params.get("backend") or values.choice(variable, "KUBETRAIN_BACKEND", ("auto", "native", "operator")))


def find_job(client: Client, kind: JobKind, name: str, requested: str = "auto") -> Job | None:
    """The job of this name: the collection's own if there is one, else whatever holds the name."""
    stranger, forbidden = None, None
    for backend in (kind.operator, kind.native) if requested == "operator" else (kind.native, kind.operator):
        try:
            anchor = client.get(backend.resource, client.namespace, name)
        except ApiError as error:
            # A user need have rights on one backend only.
            if error.status != 403 or backend.name == requested or forbidden:
                raise forbidden or error from None
            anchor, forbidden = None, error
        if anchor and Job(backend, anchor).is_ours:
            return Job(backend, anchor)
        stranger = stranger or (Job(backend, anchor) if anchor else None)
    return stranger


def choose_backend(client: Client, kind: JobKind, requested: str, previous: Job | None = None) -> Backend:
    if requested == "auto" and previous and previous.is_ours:
        return previous.backend
    if requested == "native":
        return kind.native
    needed = (kind.operator.resource, *kind.operator.also_needs)
    resource = next((item for item in needed if not is_served(client, item)), None)
    if requested == "auto":
        usable = resource is None and client.allowed("create", kind.operator.resource, client.namespace)
        return kind.operator if usable else kind.native
    if resource is None:
        return kind.operator
    versions = []
    with ignoring(404):
        versions = [item["version"] for item in client.request("GET", f"/apis/{resource.group}")["versions"]]
    served = f" (of {resource.group} it serves {', '.join(versions)})" if versions else ""
    raise KubetrainError(
        f"backend: the cluster has no operator for {resource.kind} {resource.api_version}{served}."
        " Install the operator, or use backend: native."
    )


def is_served(client: Client, resource: Resource) -> bool:
    with ignoring(403, 404):
        return any(
            item["name"] == resource.plural
            for item in client.request("GET", f"/apis/{resource.api_version}")["resources"]
        )
    return False
