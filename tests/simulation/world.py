"""One cluster with one job, and the record of what happens in it."""

import contextlib
import json

from . import product
from .clock import Clock
from .controllers import GarbageCollector, NodeController, Scheduler, StatefulSetController
from .invariants import Invariants
from .job_controller import JobController
from .jobs import SHAPES
from .kubelet import Node, Process
from .objects import name_of, role_of
from .store import Store, merged
from .supervisors import SupervisorProcess
from .trainers import Trainer

NODES = ("node-1", "node-2", "node-3")
SIDECAR = "agent"


class World:
    def __init__(self, job, log, is_strict):
        """A strict world waives no invariant."""
        self.is_strict = is_strict
        #: Those of evictions by kubelets.
        self.events = []
        self.job, self.shape, self.clock = job, SHAPES[job.shape], Clock()
        self.log = lambda words: log(f"{self.clock.now:8.1f}  {words}")
        self.store = store = Store(self.clock)
        self.nodes = {name: Node(name, store, self._run) for name in NODES}
        self.job_controller, self.node_controller = JobController(store), NodeController(store)
        self._controllers = GarbageCollector(store), StatefulSetController(store), Scheduler(store, self.nodes)
        self.trainers, self.supervisors = [], []
        self.verdict, self._attempt = None, 0
        self.invariants = Invariants(self)
        store.watchers.append(self._notice)
        if job.sidecar != "none":
            store.webhooks.append(_with_sidecar)
        self._patches = contextlib.ExitStack()
        self._patches.enter_context(product.running_on(self.clock))

    @property
    def anchor(self):
        return self.store.get("Job", product.NAME)

    def was_watched_since(self, moment):
        """Whether one supervisor has seen every change since then."""
        return any(process.hears_since <= moment for process in self.supervisors if process.hears)

    def submit(self):
        workloads = product.submit(self.job, self.store.create)
        for manifest in workloads if self.job.task_dies == "never" else workloads[: int(self.job.task_dies)]:
            self.store.create(manifest)

    def close(self):
        self.log = lambda _words: None
        for process in self.supervisors:
            process.kill()
        self._patches.close()

    def _run(self, sandbox, container):
        if container == SIDECAR:
            return Process(sandbox, container)
        if role_of(sandbox.pod) == "supervisor":
            self.supervisors.append(SupervisorProcess(sandbox, container, self))
            return self.supervisors[-1]
        trainer = Trainer(sandbox, container, self)
        self.invariants.on_start(trainer)
        self.trainers.append(trainer)
        return trainer

    def _notice(self, old, new):
        obj = new or old
        for process in self.supervisors:
            process.notice(old, new)
        if obj["kind"] == "Pod":
            self.invariants.on_pod(obj)
        elif name_of(obj) == product.NAME:
            if old and new and old["metadata"]["annotations"] != new["metadata"]["annotations"]:
                self._read(new["metadata"]["annotations"])
        elif not (old and new):
            self.log(f"{obj['kind']} {name_of(obj)} is {'created' if new else 'deleted'}")

    def _read(self, notes):
        ledger = json.loads(notes["kubetrain.io/attempts"])
        for attempt in ledger.get("ended", ()):
            if attempt["number"] >= self._attempt and attempt["cause"]:
                self.log(
                    f"attempt {attempt['number']} ends: {attempt['cause']}, retries spent: {ledger.get('crashes', 0)}"
                )
        self._attempt = ledger.get("number", 0)
        self.invariants.on_ledger(ledger)
        if self.verdict is None and "kubetrain.io/verdict" in notes:
            self.verdict = json.loads(notes["kubetrain.io/verdict"])
            self.log(f"verdict: {' '.join(dict.fromkeys((self.verdict['phase'], self.verdict['reason'])))}")
            self.invariants.on_verdict(self.verdict)


def _with_sidecar(pod):
    if role_of(pod) == "supervisor":
        return pod
    return merged(pod, {"spec": {"containers": [{"name": SIDECAR}, *pod["spec"]["containers"]]}})
