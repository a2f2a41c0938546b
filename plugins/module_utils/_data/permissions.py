# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: runs the loader's work as a user that the claim's files admit, where the namespace allows that user."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from .._core.task import Params, Progress
from .._kube.resources import Object, dig
from .._pods.helper_pods import UNPRIVILEGED_USER
from .._pods.templates import as_pod_template, merge_template
from .._programs.loader.problem import Problem
from .loader_pod import CONTAINER, PodRefusedError
from .session import Denied

T = TypeVar("T")

#: The `baseline` level allows this capability.
_PASSES_ALL = {"name": CONTAINER, "securityContext": {"capabilities": {"add": ["DAC_OVERRIDE"]}}}
_OPEN_IT = "ask an administrator to run chmod 777 on the volume's root"


def as_permitted_user(params: Params, work: Callable[[Params], T], progress: Progress, writes: bool) -> T:
    """After each denial, `work` starts again in a pod with other ids. None of them changes a file that is there."""
    try:
        return work(params)
    except Denied as error:
        ways = _Ways(as_pod_template(params["helper_pod"]), writes, error)
    while way := ways.take():
        progress(f"permission denied; going on {way.words}")
        try:
            return work({**params, "helper_pod": merge_template(ways.template, {"spec": way.spec})})
        except PodRefusedError:
            ways.note_refusal(way)
        except Denied as error:
            ways.note_denial(way, error)
    raise Problem(f"{ways.denied} {ways.advice()}")


class _Way(NamedTuple):
    words: str
    spec: Object
    user: int | None = None


class _Ways:
    """A load joins the root folder's group, takes an empty volume by `fsGroup`, or goes on as the root folder's owner.

    It never takes a job's user to write in that job's folders. A fetch or a deletion goes on as the owner of what is in
    its way, and then as root, as there may be several.
    """

    def __init__(self, template: Object, writes: bool, denied: Denied) -> None:
        self.template, self.denied = template, denied
        self._writes, self._group = writes, denied.group
        self._context = dig(template, "spec", "securityContext") or {}
        self._tried: list[Object] = []
        self._was_an_owner = False
        self._outcome = ""

    def take(self) -> _Way | None:
        way = next((way for way in self._in_order() if way.spec not in self._tried), None)
        self._tried += [way.spec] if way else []
        return way

    def note_refusal(self, way: _Way) -> None:
        if way.user is not None:
            self._outcome = f"The namespace allows no pod of user {way.user}."

    def note_denial(self, way: _Way, denied: Denied) -> None:
        self.denied = denied
        if way.user is not None:
            self._was_an_owner, self._outcome = True, f"Asking for user {way.user} did not help."

    def advice(self) -> str:
        if not self._may_change_user:
            return f"Run it as the owner: set securityContext.runAsUser to {self.denied.owner} in helper_pod."
        if not self._writes:
            cure = (
                "Have the job open its files to others, as with chmod -R a+rwX, or run the job and this task as one"
                " user."
            )
        elif self.denied.is_empty:
            cure = f"The volume's driver ignores fsGroup: {_OPEN_IT}, or use a storage class that leaves it open."
        else:
            cure = (
                f"The volume holds files already: {_OPEN_IT}. Or set securityContext.fsGroup in helper_pod, with which"
                " Kubernetes may give every file on it to that group."
            )
        return f"{self._outcome} {cure}"

    @property
    def _may_change_user(self) -> bool:
        return not _names_a_user(self.template) and (self.denied.is_root_folder or not self._writes)

    def _in_order(self) -> Iterator[_Way]:
        own = self._context.get("supplementalGroups") or [UNPRIVILEGED_USER]
        groups = {} if self._group is None else {"supplementalGroups": sorted({*own, self._group})}
        as_member = [_Way(f"as a member of group {self._group}", {"securityContext": groups})] if groups else []
        if self._writes:
            yield from as_member
            if self.denied.is_empty and "fsGroup" not in self._context:
                yield _Way("with fsGroup, as the volume is empty", {"securityContext": {"fsGroup": UNPRIVILEGED_USER}})
        if self._may_change_user and not self._was_an_owner:
            owner = self.denied.owner
            yield _Way(f"as user {owner}", {"securityContext": {**groups, "runAsUser": owner}}, owner)
        if self._may_change_user and not self._writes:
            yield _Way("as user 0", {"securityContext": {"runAsUser": 0}, "containers": [_PASSES_ALL]}, 0)
        yield from as_member


def _names_a_user(template: Object) -> bool:
    spec = template.get("spec") or {}
    return any(dig(part, "securityContext", "runAsUser") is not None for part in (spec, *spec.get("containers", [])))
