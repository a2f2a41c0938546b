"""Random histories. One that breaks an invariant is shrunk, and shown as a script."""

import contextlib

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from .jobs import CHOICES, Job
from .script import Script
from .world import NODES

STEPS = 12
JOBS = st.builds(Job, **{name: st.sampled_from(choices) for name, choices in CHOICES.items()})
#: Around the delays of the kubelet, the Job controller, a back-off, a grace period and a lost node.
PAUSES = st.sampled_from([0, 0.2, 0.6, 1, 2, 3, 5, 12, 35, 70, 130])
PLACES = st.integers(0, 2)
MISHAPS = st.builds(
    "{} after={}".format,
    st.sampled_from(["kill-supervisor", "lose-reply", "stall-supervisor 3", "stall-supervisor 18"]),
    st.integers(0, 14),
) | st.builds("{} {}".format, st.sampled_from(["delay-job-controller", "break-watches"]), st.sampled_from([5, 40]))


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.script, self.is_broken = Script(), False

    @initialize(job=JOBS, pause=st.sampled_from([5, 15, 0, 0.6, 1.4, 2]))
    def submit(self, job, pause):
        self._run(str(job), pause)

    @rule(place=st.none() | PLACES, pause=PAUSES)
    def finish(self, place, pause):
        self._run("finish" if place is None else f"finish {self._replica(place)}", pause)

    @rule(how=st.sampled_from(["crash", "exhaust-memory", "overfill", "crash-sidecar"]), place=PLACES, pause=PAUSES)
    def fail(self, how, place, pause):
        self._run(f"{how} {self._replica(place)}", pause)

    @rule(how=st.sampled_from(["evict", "delete", "preempt", "press"]), place=PLACES, pause=PAUSES)
    def take_pod(self, how, place, pause):
        self._run(f"{how} {self._replica(place)}", pause)

    @rule(
        how=st.sampled_from(["power-off", "cut-off", "shut-down", "remove"]), node=st.sampled_from(NODES), pause=PAUSES
    )
    def lose_node(self, how, node, pause):
        self._run(f"{how} {node}", pause)

    @rule(pause=PAUSES)
    def mend(self, pause):
        world = self.script.world
        lost = [node.name for node in world.nodes.values() if not node.is_reachable and not node.is_removed]
        self._run("resume" if world.anchor["spec"].get("suspend") else f"bring-back {lost[0]}" if lost else "", pause)

    @rule(pause=PAUSES)
    def suspend(self, pause):
        self._run("suspend", pause)

    @rule(how=st.sampled_from(["kill-supervisor", "evict supervisor", "delete supervisor"]), pause=PAUSES)
    def take_supervisor(self, how, pause):
        """One that is told to stop stays on beside its successor."""
        self._run(how, pause)

    @rule(mishap=MISHAPS, how=st.sampled_from(["evict", "delete", "crash", "finish"]), place=PLACES, pause=PAUSES)
    def race(self, mishap, how, place, pause):
        """A mishap matters only when there is something to do."""
        self._run(mishap)
        self._run(f"{how} {self._replica(place)}", pause)

    @rule(mishap=MISHAPS)
    def trip(self, mishap):
        self._run(mishap)

    def teardown(self):
        with self.script:
            if self.script.world and not self.is_broken:
                self._run("settle")

    def _replica(self, place):
        replicas = self.script.world.shape.replicas
        return replicas[place % len(replicas)]

    def _run(self, line, pause=0):
        with self._showing_the_script():
            for each in filter(None, (line, pause and f"wait {pause}")):
                self.script.run(each)

    @contextlib.contextmanager
    def _showing_the_script(self):
        try:
            yield
        except Exception as error:
            self.is_broken = True
            raise AssertionError(f"{error}\n\n{self.script}") from error


def play(histories, seed, shrink=True):
    phases = [hypothesis.Phase.generate, *[hypothesis.Phase.shrink] * shrink]
    settings = hypothesis.settings(
        max_examples=histories, stateful_step_count=STEPS, phases=phases, report_multiple_bugs=False
    )
    run_state_machine_as_test(hypothesis.seed(seed)(lambda: History()), settings=settings)
