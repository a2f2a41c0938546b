"""Real DDP on nodes that are lost, with pods that are evicted, and at changing sizes."""

import itertools

import pytest
from support.cluster import eventually
from support.interruptions import Fleet, causes, evict
from support.nodes import apart, on

pytestmark = [pytest.mark.nodes(lane=1), pytest.mark.timeout(1800)]

STEPS = 60


class Training:
    def __init__(self, tasks, namespace, options):
        self.tasks, self.namespace, self.options = tasks, namespace, options

    def start(self, **options):
        self._at_desk("echo 0 >/work/limit")
        self.submit(**options)

    def submit(self, **options):
        self.options |= options
        self.job = self.tasks.ok("torchjob", **self.options)["job"]

    def train_until(self, step, world=2):
        """Returns once the job has got that far, where it then stands still."""
        self._at_desk(f"echo {step} >/work/limit")
        eventually(
            lambda: (step, world) in [line[1:] for line in self.diary()], f"step {step}", timeout=400, interval=1
        )

    def await_world(self, world):
        """Takes single steps until one is taken by this many processes."""
        step = self.diary()[-1][1]
        while self.diary()[-1][2] != world:
            step += 1
            self._at_desk(f"sleep 2; echo {step} >/work/limit")
            eventually(lambda: self.diary()[-1][1] == step, f"step {step}", timeout=400, interval=1)  # noqa: B023
        return step

    def finish(self, steps=STEPS):
        self._at_desk(f"echo {steps} >/work/limit")
        return self.tasks.ok("torchjob", **self.options, wait=True)["job"]

    def diary(self):
        """Each step that rank 0 took: the attempt, the step, and the number of processes."""
        lines = self._at_desk(f"cat /work/{self.job['run_name']}/diary || true").splitlines()
        return [tuple(map(int, line.split())) for line in lines]

    def pod(self, index):
        pods = self.tasks.ok("job_info", names=[self.options["name"]])["jobs"][0]["pods"]
        return next(pod for pod in pods if (pod["index"], pod["phase"]) == (index, "Running"))

    def _at_desk(self, script):
        return self.namespace.sh("desk", script)


@pytest.fixture
def training(tasks, namespace, nodes, image, real_torch):
    Fleet(tasks, namespace, image).open(on(nodes.first))
    namespace.await_ready("desk")
    options = {**real_torch, "data": {"work": "/work"}, "node_loss_timeout": 5, "grace_period": 5}
    options |= {"command": ["torchrun", "ddp_steps.py", str(STEPS)], "helper_pod": {"nodeSelector": on(nodes.first)}}
    return Training(tasks, namespace, options)


def test_the_weights_are_the_same_after_lost_nodes_and_evictions(training, nodes, namespace):
    training.start(name="calm")
    calm = training.finish()
    assert causes(calm) == [None]

    for index in (0, 1):
        name = f"loses-{index}"
        training.start(name=name, node_selector=nodes.pool(name, nodes.second, nodes.third), pod_template=apart(name))
        training.train_until(22)
        lost = training.pod(index)["node"]
        nodes.pull_plug(lost)
        nodes.pool(name, nodes.first)
        job = training.finish()
        assert [(each["cause"], each["node"]) for each in job["attempts"]] == [("NodeLost", lost), (None, None)]
        assert (job["outputs"], (1, 21, 2) in training.diary()) == (calm["outputs"], True)
        nodes.bring_back(lost)

    training.start(name="evicted", node_selector={}, pod_template={})
    for step, index in ((10, 0), (25, 1), (43, 0)):
        training.train_until(step)
        victim = training.pod(index)["name"]
        evict(namespace, victim)
        namespace.kubectl("wait", "--for=delete", f"pod/{victim}", "--timeout=120s")
    job = training.finish()
    assert (causes(job), job["outputs"]) == (["Evicted"] * 3 + [None], calm["outputs"])


def test_an_elastic_job_grows_shrinks_and_loses_its_host_with_an_unbroken_step_count(training, nodes):
    steps, pool = 150, nodes.pool("elastic", nodes.second)
    training.start(min_nodes=1, max_nodes=3, node_selector=pool, command=["torchrun", "ddp_steps.py", str(steps)])
    training.train_until(8)
    host = training.pod(0)["name"]

    for size in (3, 1):
        training.submit(nodes=size)
        training.train_until(training.await_world(size) + 8, size)
    assert (training.pod(0)["name"], {attempt for attempt, _, _ in training.diary()}) == (host, {0})
    nodes.pull_plug(nodes.second)
    nodes.pool("elastic", nodes.third)

    job = training.finish(steps)
    history = job["outputs"]["history"]
    assert [step for step, _ in history] == list(range(1, steps + 1))
    assert [world for world, _ in itertools.groupby(world for _, world in history)] == [2, 3, 1]
    assert causes(job) == ["NodeLost", None]
    assert min(step for attempt, step, _ in training.diary() if attempt == 1) > 16
