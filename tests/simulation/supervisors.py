"""The real supervisor as a process in a simulated pod, and the API client that it gets there."""

import threading

from . import product
from .kubelet import Process
from .objects import name_of

#: From a watch's event to the look that follows, and how long a request waits for a network that is silent.
REACTION_SECONDS, TIMEOUT_SECONDS = 0.1, 20


class KilledError(BaseException):
    """Unwinds the step of a process that no longer exists."""


class Api:
    def __init__(self, process):
        self.process, self.store = process, process.world.store

    def call(self, method, kind, name="", body=None, **_query):
        loses_reply = self.process.before_call()
        if kind == "Event":
            answer = {"items": self.process.world.events}
        elif method == "GET":
            answer = self.store.get(kind, name)
        elif method == "POST":
            answer = self.store.create(body)
            self.process.has_a_role_to_stop |= bool(self.process.world.anchor["spec"].get("suspend"))
        elif method == "PATCH":
            answer = self.store.patch(kind, name, body)
        else:
            assert (method, body["propagationPolicy"]) == ("DELETE", "Background")
            answer = self.store.delete(kind, name, body["preconditions"]["uid"], body.get("gracePeriodSeconds"))
        if loses_reply:
            raise ConnectionResetError
        return answer or {}

    def each(self, kind, labels):
        if self.process.before_call():
            raise ConnectionResetError
        key, value = labels.split("=")
        found = (obj for obj in self.store.all(kind) if obj["metadata"]["labels"].get(key) == value)
        return sorted(found, key=name_of)

    def log_tail(self, _pod, _container):
        return ""

    def kubelet_answers(self, pod):
        return self.process.node.is_reachable and self.process.world.nodes[pod["spec"]["nodeName"]].is_reachable


class SupervisorProcess(Process):
    def __init__(self, sandbox, container, world):
        super().__init__(sandbox, container)
        self.world, self.node = world, sandbox.node
        self.supervisor = product.supervisor_in(sandbox.pod, Api(self))
        #: What happens at one of its next calls: after how many, what, and for how long.
        self.mishap = None
        #: Whether it made a role after the job was suspended, and has not yet left of its own accord.
        self.has_a_role_to_stop = False
        self.hears_since, self._told_at, self._next_look = self.clock.now, None, None
        self._thread, self._resumed, self._yielded = None, threading.Semaphore(0), threading.Semaphore(0)
        self._result = None
        world.log(f"a supervisor starts on {self.node.name}")
        self._reconnect()

    @property
    def hears(self):
        return self.is_running and self.node.is_reachable and self.clock.now >= self.hears_since

    def notice(self, old, new):
        obj = new or old
        if not self.hears:
            return
        if obj["kind"] == "Pod":
            self.supervisor.notice(obj)
        self.supervisor.changed.set()
        self._look_in(REACTION_SECONDS)

    def break_watches(self, seconds):
        self.hears_since = max(self.hears_since, round(self.clock.now + seconds, 2))
        self.clock.after(seconds, self._reconnect)

    def _reconnect(self):
        """A new watch begins with what exists. What came and went in the meantime is lost."""
        for obj in (*self.world.store.all("Pod"), *self.world.store.all("Job")):
            self.notice(None, obj)

    def terminate(self):
        self._told_at = self.clock.now
        self._look_in(REACTION_SECONDS)

    def exit(self, code, reason=None):
        if self.is_running:
            super().exit(code, reason)
            self.world.log(f"the supervisor on {self.node.name} ends: exit {code}")
            if self._thread is not threading.current_thread():
                self._resume()

    def before_call(self):
        """Whether the reply will be lost."""
        calls, what, seconds = self.mishap or (None, None, None)
        if calls:
            self.mishap, what = (calls - 1, what, seconds), None
        elif what:
            self.mishap = None
        if what == "kill":
            self.kill()
        elif what == "stall" and self._thread:
            self.world.log(f"the supervisor on {self.node.name} stalls")
            self.clock.after(seconds, self._resume)
            self._yielded.release()
            self._resumed.acquire()
        if not self.is_running:
            raise KilledError
        if not self.node.is_reachable:
            raise TimeoutError
        return what == "lose-reply"

    def _look_in(self, seconds):
        due = round(self.clock.now + seconds, 2)
        if self._next_look is None or due < self._next_look:
            self._next_look = due
            self.clock.after(seconds, self._look, due)

    def _look(self, due):
        if due != self._next_look:
            return
        self._next_look = None
        if not self.is_running or self._thread:
            return
        if self.mishap and self.mishap[1] == "stall":
            # Only a thread can wait in the middle of a step. It never runs at the same time as this one.
            self._thread = threading.Thread(target=self._step_in_thread, daemon=True)
            self._thread.start()
            self._resume()
        else:
            self._step()

    def _resume(self):
        if self._thread:
            self._resumed.release()
            self._yielded.acquire()
            if isinstance(self._result, Exception):
                raise self._result

    def _step_in_thread(self):
        self._resumed.acquire()
        try:
            self._step()
        except Exception as error:
            self._result = error
        self._thread = None
        self._yielded.release()

    def _step(self):
        try:
            code, seconds = product.take_step(self.supervisor)
        except KilledError:
            return
        self.has_a_role_to_stop &= code is None
        if code is None and self._told_at is not None:
            seconds = 2
            if self.clock.now - self._told_at > product.HANDOVER_SECONDS:
                code = product.EXIT_INTERRUPTED
        if code is not None:
            self.exit(code)
        elif not self.node.is_reachable:
            self._look_in(TIMEOUT_SECONDS + seconds)
        else:
            self._look_in(REACTION_SECONDS if self.supervisor.changed.is_set() else seconds)
