"""The jobs that are simulated: a task's options, and what is true of their programs whatever the product thinks."""

from dataclasses import dataclass, field, fields


@dataclass(frozen=True)
class Shape:
    module: str
    options: dict
    replicas: tuple
    #: The training is done when these have finished.
    deciding: tuple
    #: Nobody can go on without these.
    vital: tuple = ()
    #: These only serve, and never finish.
    serving: tuple = ()
    #: Whether the first's finish is enough, since the others come and go.
    is_elastic: bool = False


WORKERS = ("worker-0", "worker-1", "worker-2")
PAIR, CHIEF = WORKERS[:2], ("chief-0",)
SHAPES = {
    "one-pod": Shape("tfjob", {}, WORKERS[:1], WORKERS[:1]),
    "parameter-server": Shape(
        "tfjob",
        {"chief": {}, "ps": {}, "worker": {}},
        (*CHIEF, "ps-0", "worker-0"),
        CHIEF,
        vital=(*CHIEF, "ps-0"),
        serving=("ps-0",),
    ),
    "all-reduce": Shape("tfjob", {"chief": {}, "worker": {"replicas": 2}}, CHIEF + PAIR, CHIEF, vital=CHIEF + PAIR),
    "dynamic-workers": Shape(
        "tfjob",
        {"chief": {}, "worker": {"replicas": 2}, "enable_dynamic_worker": True},
        CHIEF + PAIR,
        CHIEF,
        vital=CHIEF,
    ),
    "shards": Shape("batch_job", {"replicas": 3}, WORKERS, WORKERS),
    "torch": Shape("torchjob", {"nodes": 2}, PAIR, PAIR, vital=PAIR),
    "elastic-torch": Shape(
        "torchjob", {"nodes": 2, "min_nodes": 1, "max_nodes": 3}, PAIR, PAIR, vital=PAIR[:1], is_elastic=True
    ),
    "horovod": Shape("etjob", {"workers": 2}, ("launcher-0", *PAIR), ("launcher-0",), serving=PAIR),
}


def _one_of(*choices):
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True)
class Job:
    """The first line of a script. The first choice of each setting is its default."""

    shape: str = _one_of(*SHAPES)
    #: With the runner, or as an image's entrypoint.
    command: str = _one_of("string", "entrypoint")
    sigterm: str = _one_of("exits-0", "exits-143", "ignores")
    #: What a program does when it has lost a peer that it needs. It exits 0 only if that peer was taken away.
    alone: str = _one_of("crashes", "hangs", "exits-0")
    sidecar: str = _one_of("none", "stays")
    backoff_limit: str = _one_of("1", "0", "3")
    clean_pod_policy: str = _one_of("Running", "All")
    #: After how many of the first attempt's Jobs the task dies.
    task_dies: str = _one_of("never", "0", "1")

    def __post_init__(self):
        for name, choices in CHOICES.items():
            assert getattr(self, name) in choices, f"{name} must be one of {choices}"

    def __str__(self):
        changed = (name for name, choices in CHOICES.items() if name != "shape" and getattr(self, name) != choices[0])
        return " ".join(["job", self.shape, *(f"{name}={getattr(self, name)}" for name in changed)])

    @property
    def options(self):
        command = {"command": "torchrun train.py"} if self.command == "string" else {}
        policy = {
            "backoff_limit": int(self.backoff_limit),
            "on_interruption": "resume",
            "clean_pod_policy": self.clean_pod_policy,
        }
        scratch = {"volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": "1Gi"}}]}
        return {**SHAPES[self.shape].options, **command, **policy, "pod_template": scratch}


CHOICES = {each.name: each.metadata["choices"] for each in fields(Job)}
