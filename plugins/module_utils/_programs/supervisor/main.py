# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs in a job's anchor: reads the cluster, carries out what `decide` says, and exits with the verdict.

All that it must know is in the cluster, so it can be killed at any point and its successor carries on. The two may
overlap, so each write is conditional.
"""

from __future__ import annotations

import json
import os
import signal
import ssl
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from urllib.error import HTTPError

from ..common.api import NETWORK_ERRORS, Api
from ..common.causes import EVICTED, has_finished_its_work
from ..common.evictions import EVENT_SELECTOR, evicted_among, may_hide_an_eviction
from ..common.names import (
    CONTROLLER_UID_LABEL,
    KEEPER_ROLE,
    OWNER_UID_LABEL,
    ROLE_LABEL,
    TENSORBOARD_ROLE,
    WAITING_ANNOTATION,
)
from ..common.objects import Object, index_of, is_active, is_deleted, true_condition
from ..common.pod_group import group_of
from ..common.times import now
from ..common.verdict import SUCCEEDED, verdict_patch
from ..judge.model import UndecidedError
from .blocking import giving_back, is_in_the_way, next_look_around
from .calls import deleting
from .evidence import EvidenceKeeper
from .lost_nodes import LostNodes
from .model import EXIT_INTERRUPTED, Assignment, Call, Decision, Snapshot, outline, role_of, workload_outline
from .queueing import releasing
from .reconcile import after_refusal, decide
from .replicas import is_accounted_for, role_workloads

#: How long it may be refused, or never have had an answer. An API server that restarts refuses everyone for a moment.
PATIENCE_SECONDS = 20
#: Of its grace period of 30 s, how long one that is told to stop stays on. A successor may run before it watches.
HANDOVER_SECONDS = 25
_MOST_NOTICED = 2000


def say(message: str) -> None:
    sys.stdout.write(f"{message}\n")
    sys.stdout.flush()


class Supervisor:
    def __init__(self, api: Api, job: Assignment) -> None:
        self.api, self.job = api, job
        self.mine = f"{OWNER_UID_LABEL}={job.uid}"
        self.pod_selectors = (self.mine, f"{CONTROLLER_UID_LABEL}={job.uid}")
        self.kinds = sorted({manifest["kind"] for manifest in job.roles.values()})
        self.evidence = EvidenceKeeper(job, api.log_tail)
        self.own_pod = os.environ["KUBETRAIN_POD_NAME"]
        self.lost_nodes = LostNodes(api.kubelet_answers, self.own_pod)
        self.changed = threading.Event()
        self.noticed: dict[str, Object] = {}
        self.succeeded: dict[str, str] = {}
        self.told_to_stop: list[float] = []
        self.look_around_at = ""
        self.asked_about: set[str] = set()

    def run(self) -> int:
        # A handler must not touch the event's lock, which the interrupted code may hold.
        signal.signal(signal.SIGTERM, lambda *_: self.told_to_stop.append(time.monotonic()))
        say(f"Supervising. For the training's log: kubectl logs job/{self.job.name}-{next(iter(self.job.deciders))}")
        for kind in self.kinds:
            self.api.watch(kind, lambda _: self.changed.set(), labelSelector=self.mine)
        for labels in self.pod_selectors:
            self.api.watch("Pod", self.notice, labelSelector=labels)
        self.api.watch("Job", lambda _: self.changed.set(), fieldSelector=f"metadata.name={self.job.name}")
        in_contact, refused_since = False, None
        while True:
            self.changed.clear()
            signals, is_waiting = len(self.told_to_stop), True
            try:
                decision = self.step()
                if decision.exit_code is not None:
                    return decision.exit_code
                in_contact, refused_since, is_waiting = True, None, decision.is_waiting
            except UndecidedError as doubt:
                say(f"Waiting: {doubt}")
            except NETWORK_ERRORS as error:
                in_contact |= getattr(error, "code", None) == 409
                say(f"Retrying: {error}")
                if is_silence(error):
                    self.lost_nodes.note_own(now())
                is_refused = not in_contact or getattr(error, "code", None) == 403
                refused_since = (refused_since or time.monotonic()) if is_refused else None
                if refused_since and time.monotonic() - refused_since > PATIENCE_SECONDS:
                    return give_up(error)
            if signals and time.monotonic() - self.told_to_stop[0] > HANDOVER_SECONDS:
                return EXIT_INTERRUPTED
            deadline = time.monotonic() + (2 if is_waiting or signals else 30)
            while time.monotonic() < deadline and signals == len(self.told_to_stop) and not self.changed.wait(0.25):
                pass

    def notice(self, pod: Object) -> None:
        """A pod may be gone before the next look, and with it its success or the cause of its loss."""
        policy = self.job.rules.get(role_of(pod))
        # Kubernetes first fails the pod of a node that was removed, and then deletes it at once.
        is_taken = is_deleted(pod) and (is_active(pod) or true_condition(pod, "DisruptionTarget"))
        has_news = is_taken or (
            has_finished_its_work(pod) and policy and (not index_of(pod) or not policy.has_runner or is_active(pod))
        )
        if (
            policy
            and (has_news or (is_over_its_limit(pod) and not policy.has_runner))
            and len(self.noticed) < _MOST_NOTICED
        ):
            self.noticed.setdefault(pod["metadata"]["uid"], outline(pod))
        if pod["status"].get("phase") == SUCCEEDED and (group := group_of(pod)):
            self.succeeded[pod["metadata"]["uid"]] = group
        self.changed.set()

    def step(self) -> Decision:
        """Moves the job one step on from what the cluster holds now."""
        seen = self.look()
        if seen is None:
            with suppress(*NETWORK_ERRORS):
                for call in releasing([pod for pod in self.api.each("Pod", self.mine) if role_of(pod) == KEEPER_ROLE]):
                    self.api.call(*call)
            return Decision(exit_code=EXIT_INTERRUPTED)
        evicted = [pod for pod in seen.noticed if is_over_its_limit(pod) and not seen.is_stale(pod)]
        self.evidence.keep_crashes([*evicted, *seen.fresh_pods])
        self.lost_nodes.note(seen)
        for pod in seen.noticed:
            if is_accounted_for(self.job, seen, pod):
                del self.noticed[pod["metadata"]["uid"]]
        decision = decide(self.job, seen, partial(self.lost_nodes.inquire, seen))
        if decision.ledger and decision.ledger.number > seen.ledger.number:
            self.confirm_workloads(seen)
        return self.carry_out(self.making_room(seen) or decision if decision.is_refused else decision, seen)

    def confirm_workloads(self, seen: Snapshot) -> None:
        """A pod may have gone with its role, which was deleted after it was read. That is not a loss to resume."""
        present = {each["metadata"]["uid"] for each in self.owned() if not is_deleted(each)}
        for workload in role_workloads(seen).values():
            if workload["metadata"]["uid"] not in present:
                raise UndecidedError(f"{workload['metadata']['name']} has just been deleted")

    def making_room(self, seen: Snapshot) -> Decision | None:
        """Where supervisors fill a quota of pods, the younger ones leave. Kubernetes brings them back."""
        own = next((pod for pod in seen.helpers if pod["metadata"]["name"] == self.own_pod), None)
        if own is None or (seen.now < self.look_around_at and not seen.fresh_pods):
            return None
        self.look_around_at = next_look_around(own, seen.now)
        pods = self.api.each("Pod", f"{ROLE_LABEL},{ROLE_LABEL}!={TENSORBOARD_ROLE},{ROLE_LABEL}!={KEEPER_ROLE}")
        if not is_in_the_way(self.job, own, pods, seen.now):
            return None
        say("Leaving for a while: the job's pods are refused, and an older job may need this place in the quota")
        self.record(giving_back(self.job, seen), seen)
        calls = [deleting(each["kind"], each) for each in seen.workloads]
        return Decision([*calls, *releasing(seen.keepers, seen.keeper_jobs)], exit_code=EXIT_INTERRUPTED)

    def look(self) -> Snapshot | None:
        """None once the anchor is deleted. Pods come last, so that they are no older than what is said of them."""
        api, job = self.api, self.job
        anchor = api.call("GET", "Job", job.name)
        if anchor.get("metadata", {}).get("uid") != job.uid or is_deleted(anchor):
            return None
        succeeded = self.succeeded.copy()
        owned = self.owned()
        workloads, keeping = (
            [each for each in owned if (role_of(each) in job.roles) == is_role] for is_role in (True, False)
        )
        pods = [outline(pod) for labels in self.pod_selectors for pod in api.each("Pod", labels)]
        training, helpers = ([pod for pod in pods if (role_of(pod) in job.roles) == trains] for trains in (True, False))
        shared = api.call("GET", "ConfigMap", job.config_map) if job.config_map else {}
        noticed = self.noticed.copy()
        for pod in self.hidden_evictions([*noticed.values(), *training]):
            noticed[pod["metadata"]["uid"]] = self.noticed[pod["metadata"]["uid"]] = pod
        return Snapshot(anchor, now(), workloads, training, helpers, list(noticed.values()), shared, keeping, succeeded)

    def owned(self) -> list[Object]:
        return [workload_outline(kind, item) for kind in self.kinds for item in self.api.each(kind, self.mine)]

    def hidden_evictions(self, pods: list[Object]) -> list[Object]:
        """It asks once for each pod. The Role of release 1.1 may not."""
        doubtful = [pod for pod in pods if may_hide_an_eviction(pod) and pod["metadata"]["uid"] not in self.asked_about]
        try:
            events = self.api.call("GET", "Event", fieldSelector=EVENT_SELECTOR)["items"] if doubtful else []
        except HTTPError as error:
            if error.code != 403:
                raise
            events = None
        self.asked_about.update(pod["metadata"]["uid"] for pod in doubtful)
        return list(evicted_among(doubtful, events, now()))

    def carry_out(self, decision: Decision, seen: Snapshot) -> Decision:
        for call in decision.calls:
            if call.method != "POST":
                self.api.call(*call)
            elif instead := self.start(call, seen):
                return self.carry_out(instead, seen)
        if decision.ledger or decision.outcome:
            self.record(decision, seen)
            self.changed.set()
        for call in decision.nudges:
            with suppress(*NETWORK_ERRORS):
                self.api.call(*call)
        return decision

    def record(self, decision: Decision, seen: Snapshot) -> None:
        job, ledger, outcome = self.job, decision.ledger or seen.ledger, decision.outcome
        loss, notes = ledger.last_loss if ledger.number > seen.ledger.number else None, ledger.annotation
        notes.update({WAITING_ANNOTATION: decision.obstacle} if decision.obstacle else {})
        if outcome:
            finished = [pod for pod in seen.noticed if has_finished_its_work(pod) and not seen.is_stale(pod)]
            evidence = self.evidence.for_verdict([*finished, *seen.fresh_pods], loss and loss.pod)
            notes.update(verdict_patch(job.uid, outcome, seen.now, evidence, job.mask)["metadata"]["annotations"])
        version = seen.anchor["metadata"]["resourceVersion"]
        self.api.call("PATCH", "Job", job.name, {"metadata": {"resourceVersion": version, "annotations": notes}})
        if loss:
            say(f"Attempt {seen.ledger.number} has ended: {loss}")
        if ledger.group and ledger.group.name != (seen.ledger.group and seen.ledger.group.name):
            say(f"Queueing {'anew ' * bool(ledger.group.number)}in {ledger.group.queue} as {ledger.group.name}")
        if outcome:
            say(f"{outcome.phase}: {outcome.message}")

    def start(self, call: Call, seen: Snapshot) -> Decision | None:
        """What to do instead, if the workload is refused."""
        try:
            self.api.call(*call, fieldValidation="Strict")
        except HTTPError as error:
            message = str(json.load(error).get("message"))
            instead = after_refusal(self.job, seen, role_of(call.body), error.code, message)
            if instead is None:
                raise
            return instead
        say(f"Started {call.body['metadata']['name']}")
        return None


def is_over_its_limit(pod: Object) -> bool:
    """Where its program then exits 0, the kubelet says so only for a moment, and goes on to call the pod Succeeded."""
    return bool(pod["status"].get("reason") == EVICTED and not true_condition(pod, "DisruptionTarget"))


def is_silence(error: Exception) -> bool:
    """An API server that restarts refuses or drops a connection. On a node that is cut off, nothing comes back."""
    cause = getattr(error, "reason", error)
    return isinstance(cause, OSError) and not isinstance(cause, (ConnectionError, ssl.SSLError))


def give_up(error: Exception) -> int:
    """Not a verdict: roles may be training, and the next supervisor may find the cause mended."""
    with open("/dev/termination-log", "w", encoding="utf-8") as log:
        log.write("Forbidden" if getattr(error, "code", None) == 403 else str(error))
    return 1


def main() -> None:
    raise SystemExit(Supervisor(Api(os.environ["KUBETRAIN_NAMESPACE"]), Assignment.from_environment(os.environ)).run())
