# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""ResourceQuotas: tells a job that can never fit from one that waits for room, and a refusal from other errors."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from ..._core.errors import ApiError
from ..._core.values import format_quantity, parse_quantity
from ..._kube.client import Client, ignoring
from ..._kube.resources import Object, Resource, dig
from ..._pods.diagnosis import Finding
from ..._programs.common.names import SUPERVISOR_ROLE
from ..model.intent import Intent
from ..model.workload import Group, Restarts
from ..observe.status import Observation

QUOTA = Resource("v1", "ResourceQuota", "resourcequotas")
TOO_LARGE = "TooLargeForQuota"
_REFUSAL = re.compile(r'pods "([^"]+)" is forbidden: exceeded quota: (\S+), requested: (\S+), used')
_POD_COUNTS = ("pods", "count/pods")


def never_fits(client: Client, intent: Intent[Any], seen: Observation, refusal: Finding) -> Finding | None:
    """The quota is read afresh, as it may have been raised since. One that may not be read is waited out."""
    said, quota = _REFUSAL.search(refusal.cause), None
    with ignoring(403):
        quota = said and client.get(QUOTA, seen.job.namespace, said[2])
    if not (said and quota):
        return None
    needed = {group.role: _needed_at_once(group) for group in seen.job.kind.framework.workload(intent).groups}
    refused = _role_of(said[1], seen)
    is_scoped = quota["spec"].get("scopes") or quota["spec"].get("scopeSelector")  # It may not count the other roles.
    others = {} if is_scoped else {seen.place(pod)[0]: pod for pod in seen.present if seen.place(pod)[0] != refused}
    needed[SUPERVISOR_ROLE] = 1
    for resource, _equals, amount in (item.partition("=") for item in said[3].split(",")):
        hard = dig(quota, "spec", "hard", resource)
        # A namespace that allows no pod at all is closed for a while, and no job is to blame.
        if hard is None or (resource in _POD_COUNTS and hard == "0"):
            continue
        shares = {role: needed.get(str(role), 0) * _usage(pod, resource) for role, pod in others.items()}
        total = needed.get(str(refused), 0) * _number(amount) + sum(shares.values())
        if total > _number(hard):
            own = shares.get(SUPERVISOR_ROLE)
            cause = (
                f"it needs at least {format_quantity(total)} of {resource} at once"
                f"{f' ({format_quantity(own)} for its supervisor)' if own else ''},"
                f" and ResourceQuota {said[2]} allows {hard} in all"
            )
            return Finding(TOO_LARGE, cause, "Ask for less, or for more quota.", hopeless=True)
    return None


@contextmanager
def unless_over_quota(note: Callable[[str], object] = str) -> Iterator[None]:
    """Ends the block where a quota refuses an object, and gives `note` the server's words."""
    try:
        yield
    except ApiError as error:
        if "exceeded quota" not in error.server_message:
            raise
        note(error.server_message.partition("is forbidden: ")[2])


def _needed_at_once(group: Group) -> int:
    if group.limits:
        return group.limits.minimum
    return group.replicas if group.restarts is Restarts.TOGETHER else int(bool(group.decides))


def _role_of(pod: str, seen: Observation) -> str | None:
    """By its name, since it was never made. None for a supervisor."""
    job = seen.job
    if len(job.sizes) == 1 and not job.is_supervised:
        return next(iter(job.sizes))
    return next((role for role in job.sizes if pod.startswith(f"{job.name}-{role}-")), None)


def _usage(pod: Object, resource: str) -> Decimal:
    """At least what the quota counts for it."""
    if resource in _POD_COUNTS:
        return Decimal(1)
    part, name = (
        ("limits" if resource.startswith("limits.") else "requests"),
        re.sub(r"^(limit|request)s\.", "", resource),
    )
    return sum((_number(dig(each, "resources", part, name) or 0) for each in pod["spec"]["containers"]), Decimal())


def _number(amount: object) -> Decimal:
    return parse_quantity(amount, "a quota")
