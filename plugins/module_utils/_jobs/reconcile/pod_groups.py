# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether Kueue would admit a supervised job's pods as a group, and what it would make of the supervisor."""

from __future__ import annotations

from typing import Any

from ..._core.errors import ApiError
from ..._kube.client import Client, ignoring, is_transient
from ..._kube.resources import JOB, POD, Object, Resource, dig
from ..._pods.admission import temporary_name
from ..._pods.templates import merge_template
from ..._programs.common.names import KEEPER_ROLE, KUEUE_PREFIX, QUEUE_LABEL
from ..._programs.common.pod_group import Queueing, is_gated
from ..backends.native.keeper import keeper_template
from ..model.intent import Intent
from .fitting import Fitting


def queueing_for(client: Client, intent: Intent[Any], queue: str) -> Queueing | None:
    """None where Kueue leaves the namespace's pods alone. If that cannot be tried, it is taken to be as shipped."""
    keeper = keeper_template(intent)
    with ignoring(404):  # In check mode, the namespace may be yet to come.
        keeper = Fitting(client).fit(keeper, f"{intent} ({KEEPER_ROLE})", helper=True)
    trial = merge_template(keeper, {"metadata": {"labels": {QUEUE_LABEL: queue}}})
    trial["spec"].pop("serviceAccountName")  # So may the account.
    pod = _tried(client, POD, trial)
    labels = {key: value for key, value in intent.live.labels.items() if key.startswith(KUEUE_PREFIX)}
    return Queueing({**labels, QUEUE_LABEL: queue}, keeper) if pod is None or is_gated(pod) else None


def supervisors_queue(client: Client, queueing: Queueing) -> str | None:
    """None unless Kueue takes every Job of the namespace: then its default queue, or else the job's own."""
    job = _tried(client, JOB, {"metadata": {"labels": {"trial": "true"}}, "spec": {"template": queueing.keeper}})
    if not dig(job, "spec", "suspend"):
        return None
    return dig(job, "metadata", "labels", QUEUE_LABEL) or queueing.queue


def _tried(client: Client, resource: Resource, fields: Object) -> Object | None:
    """As it would be stored. The dry run of the job itself explains a refusal that lasts."""
    metadata = {**fields["metadata"], "name": temporary_name("trial"), "namespace": client.namespace}
    try:
        return client.create(resource, resource.manifest(metadata, spec=fields["spec"]), dry_run=True)
    except ApiError as error:
        if is_transient(error):
            raise
    return None
