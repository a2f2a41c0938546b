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
from ..common.names import CONTROLLER_UID_LABEL, OWNER_UID_LABEL
from ..common.objects import Object, is_active, is_deleted
from ..common.times import now
from ..common.verdict import verdict_patch
from .model import EXIT_INTERRUPTED, Assignment, Call, Decision, Snapshot, outline, role_of, workload_outline
from .recovery import UndecidedError
from .seats import is_accounted_for
from .silence import Silence
from .steering import after_refusal, decide
from .witnesses import Witnesses

FIRST_CONTACT_SECONDS = 20
#: Of its grace period of 30 s, how long one that is told to stop stays on. A successor may run before it watches.
HANDOVER_SECONDS = 25
_MOST_TAKEN = 2000


def say(message: str) -> None:
    sys.stdout.write(f"{message}\n")
    sys.stdout.flush()


class Supervisor:
    def __init__(self, api: Api, job: Assignment) -> None:
        self.api, self.job = api, job
        self.mine = f"{OWNER_UID_LABEL}={job.uid}"
        self.pod_selectors = (self.mine, f"{CONTROLLER_UID_LABEL}={job.uid}")
        self.kinds = sorted({manifest["kind"] for manifest in job.roles.values()})
        self.witnesses = Witnesses(job, api.log_tail)
        self.silence = Silence(api.kubelet_answers, os.environ["KUBETRAIN_POD_NAME"])
        self.changed = threading.Event()
        self.taken: dict[str, Object] = {}
        self.told_to_stop: list[float] = []

    def run(self) -> int:
        # A handler must not touch the event's lock, which the interrupted code may hold.
        signal.signal(signal.SIGTERM, lambda *_: self.told_to_stop.append(time.monotonic()))
        for kind in self.kinds:
            self.api.watch(kind, lambda _: self.changed.set(), labelSelector=self.mine)
        for labels in self.pod_selectors:
            self.api.watch("Pod", self.notice, labelSelector=labels)
        self.api.watch("Job", lambda _: self.changed.set(), fieldSelector=f"metadata.name={self.job.name}")
        started, in_contact = time.monotonic(), False
        while True:
            self.changed.clear()
            signals, is_waiting = len(self.told_to_stop), True
            try:
                decision = self.step()
                if decision.exit_code is not None:
                    return decision.exit_code
                in_contact, is_waiting = True, decision.is_waiting
            except UndecidedError as doubt:
                say(f"Waiting: {doubt}")
            except NETWORK_ERRORS as error:
                in_contact |= getattr(error, "code", None) == 409
                say(f"Retrying: {error}")
                if is_silence(error):
                    self.silence.note_own(now())
                if not in_contact and time.monotonic() - started > FIRST_CONTACT_SECONDS:
                    return give_up(error)
            if signals and time.monotonic() - self.told_to_stop[0] > HANDOVER_SECONDS:
                return EXIT_INTERRUPTED
            deadline = time.monotonic() + (2 if is_waiting or signals else 30)
            while time.monotonic() < deadline and signals == len(self.told_to_stop) and not self.changed.wait(0.25):
                pass

    def notice(self, pod: Object) -> None:
        """A pod that is taken away may be gone before the next look, and with it the cause."""
        if is_deleted(pod) and is_active(pod) and len(self.taken) < _MOST_TAKEN and role_of(pod) in self.job.roles:
            self.taken.setdefault(pod["metadata"]["uid"], outline(pod))
        self.changed.set()

    def step(self) -> Decision:
        """Moves the job one step on from what the cluster holds now."""
        seen = self.look()
        if seen is None:
            return Decision(exit_code=EXIT_INTERRUPTED)
        self.witnesses.keep_crashes(seen.fresh_pods)
        self.silence.note(seen)
        for pod in seen.taken:
            if is_accounted_for(self.job, seen, pod):
                del self.taken[pod["metadata"]["uid"]]
        return self.carry_out(decide(self.job, seen, partial(self.silence.inquire, seen)), seen)

    def look(self) -> Snapshot | None:
        """None once the anchor is deleted. Pods come last, so that they are no older than what is said of them."""
        api, job = self.api, self.job
        anchor = api.call("GET", "Job", job.name)
        if anchor.get("metadata", {}).get("uid") != job.uid or is_deleted(anchor):
            return None
        workloads = [workload_outline(kind, item) for kind in self.kinds for item in api.each(kind, self.mine)]
        pods = [outline(pod) for labels in self.pod_selectors for pod in api.each("Pod", labels)]
        training, helpers = ([pod for pod in pods if (role_of(pod) in job.roles) == trains] for trains in (True, False))
        shared = api.call("GET", "ConfigMap", job.config_map) if job.config_map else {}
        return Snapshot(anchor, now(), workloads, training, helpers, list(self.taken.copy().values()), shared)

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
        if outcome:
            witnesses = self.witnesses.for_verdict(seen.fresh_pods, loss and loss.pod)
            notes.update(verdict_patch(job.uid, outcome, seen.now, witnesses, job.mask)["metadata"]["annotations"])
        version = seen.anchor["metadata"]["resourceVersion"]
        self.api.call("PATCH", "Job", job.name, {"metadata": {"resourceVersion": version, "annotations": notes}})
        if loss:
            say(f"Attempt {seen.ledger.number} has ended: {loss}")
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
