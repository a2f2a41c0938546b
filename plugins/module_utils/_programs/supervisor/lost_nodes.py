# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds out whether a crash follows from a lost node. Peers notice one long before Kubernetes does."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from ..common.causes import AFTERSHOCK_SECONDS, NODE_LOST, Loss, is_unreachable
from ..common.objects import Object, is_active
from ..common.times import later
from ..judge.model import UndecidedError
from .model import Snapshot

#: Kubernetes calls a node unreachable after 50 s. One that stays silent for this long only keeps its logs from us.
PATIENCE_SECONDS = 120
#: The longest that a supervisor takes to notice that it is cut off: its time between looks, and a request's.
_UNNOTICED_SECONDS = 60


class LostNodes:
    def __init__(self, answers: Callable[[Object], bool], own_pod: str = "") -> None:
        """`answers` says whether a pod's kubelet does."""
        self._answers, self._own_pod = answers, own_pod
        #: When this supervisor first and last had no answer itself.
        self._cut_off: tuple[str, str] | None = None
        self._attempt = -1
        #: By node: those that did not answer after a crash, and those that Kubernetes has called unreachable.
        self._silent: dict[str, Loss] = {}
        self._unreachable: dict[str, Loss] = {}

    def note(self, seen: Snapshot) -> None:
        if self._attempt != seen.ledger.number:
            self._attempt, self._silent, self._unreachable, self._cut_off = seen.ledger.number, {}, {}, None
        for pod in filter(is_unreachable, seen.fresh_pods):
            self._unreachable[pod["spec"]["nodeName"]] = _lost(pod, seen.now)

    def note_own(self, now: str) -> None:
        goes_on = self._cut_off and now <= later(self._cut_off[1], _UNNOTICED_SECONDS)
        self._cut_off = (self._cut_off[0] if self._cut_off and goes_on else now, now)

    def inquire(self, seen: Snapshot, crash: Loss) -> Loss | None:
        if loss := self._lost_with_us(seen, crash):
            return loss
        for loss in self._unreachable.values():
            if seen.now <= later(loss.time or seen.now, AFTERSHOCK_SECONDS):
                return loss
        running = [pod for pod in seen.fresh_pods if is_active(pod) and pod["spec"].get("nodeName")]
        others = {pod["spec"]["nodeName"]: pod for pod in running if pod["spec"]["nodeName"] != crash.node}
        with ThreadPoolExecutor(16) as pool:
            silent = {node for node, answer in zip(others, pool.map(self._answers, others.values())) if not answer}
        for node in self._silent.keys() - silent:
            return self._silent[node]  # It is back, or its pod has gone.
        # Where neither the crashed pod's node nor our own answers, the fault lies on the way to all of them.
        known = [
            pod for pod in (*seen.fresh_pods, *seen.helpers) if pod["metadata"]["name"] in (crash.pod, self._own_pod)
        ]
        if not silent or (known and not any(map(self._answers, known))):
            return None
        since = [self._silent.setdefault(node, _lost(others[node], seen.now)).time or seen.now for node in silent]
        if seen.now <= later(max(since), PATIENCE_SECONDS):
            raise UndecidedError(f"{crash}, and node {min(silent)} does not answer")
        return None

    def _lost_with_us(self, seen: Snapshot, crash: Loss) -> Loss | None:
        """A node that is back shows no sign of having been away, and nobody else was there to see it."""
        if not self._cut_off:
            return None
        first, last = later(self._cut_off[0], -_UNNOTICED_SECONDS), later(self._cut_off[1], _UNNOTICED_SECONDS)
        here = {pod["spec"].get("nodeName") for pod in seen.helpers if pod["metadata"]["name"] == self._own_pod}
        beside = [pod for pod in seen.fresh_pods if pod["spec"].get("nodeName") in here]
        if first <= (crash.time or "") <= last and 0 < len(beside) < len(seen.fresh_pods):
            return _lost(beside[0], seen.now)
        return None


def _lost(pod: Object, now: str) -> Loss:
    return Loss(NODE_LOST, pod["metadata"]["name"], pod["spec"]["nodeName"], now)
