"""Real elastic Horovod, on separate pods."""

import itertools
import json
import re

import pytest
from ansible_collections.kubetrain.core.tools.cluster import ensure_image
from support.cluster import eventually
from support.elastic import DOCUMENT_COMMAND
from support.tasks import COLLECTION, run_playbook

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]


@pytest.fixture(scope="module")
def horovod():
    return ensure_image("horovod")


def steps_in(log):
    return [(int(step), int(size)) for step, size in re.findall(r"step (\d+) world_size (\d+)", log)]


def test_training_goes_on_unbroken_through_resizes_and_a_lost_worker(tasks, namespace, job, horovod):
    namespace.claim("models")
    variables = {
        "elastic_name": "et",
        "elastic_namespace": namespace.name,
        "elastic_base_image": horovod,
        "elastic_claim": "models",
        "elastic_steps": 100_000,
        "elastic_args": ["--pause", 0.2, "--stop-file", "/models/stop"],
        "elastic_wait_for": "running",
    }

    def play(**changes):
        done = run_playbook("kubetrain.core.train_elastic", "-e", json.dumps({**variables, **changes}))
        assert done.returncode == 0, done.stdout
        return done.stdout

    def log():
        return namespace.kubectl("logs", launcher, "-c", "et")

    def await_size(size, after=""):
        def reached():
            assert job.pods("launcher"), log()
            since = log().partition(after)[2] if after else log()
            return [world for _, world in steps_in(since)[-10:]] == [size] * 10

        try:
            eventually(reached, f"ten steps on {size} workers", timeout=600, interval=2)
        except AssertionError:
            print(log())
            raise

    play(elastic_workers=2)
    launcher = job.launcher
    await_size(2)
    tasks.ok("etjob_scale", name="et", workers=3, wait=True)
    await_size(3)
    namespace.kubectl("delete", "pod", "et-worker-1", "--grace-period=1")
    await_size(3, after="exit with status code")
    play(elastic_workers=1)
    assert "changed=0" in play()
    await_size(1)
    tasks.ok("etjob_scale", name="et", workers=2)  # Its pod has the name of one that Horovod saw fail.
    await_size(2)
    job.on_launcher("touch /models/stop")

    assert "changed=0" in play(elastic_workers=2, elastic_wait_for="finished")
    (finished,) = tasks.ok("job_info", names=["et"])["jobs"]
    steps = steps_in(log())
    print(*(f"step {step}: {size} workers" for (_, was), (step, size) in itertools.pairwise(steps) if size != was))
    print(log().splitlines()[-1])
    assert finished["phase"] == "Succeeded"
    # The lost worker may be replaced before the others miss it, which can take Gloo's 30 s.
    # Two workers that leave together may reach DNS one after the other.
    sizes = " ".join(str(size) for size, _ in itertools.groupby(size for _, size in steps))
    assert re.fullmatch("2 3 (2 3 )?(2 )?1 2", sizes)
    # The step in which a worker is lost may be taken again.
    assert [step for step, _ in itertools.groupby(step for step, _ in steps)] == list(range(1, steps[-1][0] + 1))
    assert float(re.search(r"accuracy ([\d.]+)", log())[1]) > 0.9
    eventually(lambda: not namespace.live_pods(), "the workers to stop")
    fetched = tasks.folder / "model.keras"
    tasks.ok("pvc_fetch", name="models", path=f"{finished['run_name']}/model.keras", dest=str(fetched))
    assert fetched.stat().st_size > 10_000


def test_the_command_of_arenas_guide_runs_as_it_is_written(tasks, horovod):
    trainer = {str(COLLECTION / "playbooks/files/elastic/train.py"): "/examples/elastic/tensorflow2_mnist_elastic.py"}
    options = {"image": horovod, "gpus": 1, "workers": 2, "max_workers": 9, "working_dir": "/examples"}
    # This command first probes the workers' networks, which on a busy machine outlasts Horovod's 30 s.
    options["env"] = {"HOROVOD_START_TIMEOUT": "300"}

    result = tasks.ok("etjob", name="et", **options, command=DOCUMENT_COMMAND, config_files=trainer, wait=True)

    assert steps_in("".join(result["job"]["logs"].values()))[-1] == (600, 2)
