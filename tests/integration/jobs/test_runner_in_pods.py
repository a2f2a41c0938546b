"""The runner as a container's first process."""

import pytest
from support.cluster import eventually
from support.interruptions import causes, evict

TOKEN = "hf_s3cr3tT0kenOfTwenty"
#: The image's programs, Python among them, can then be found only by their paths.
NO_PYTHON = {"env": {"PATH": "/nowhere"}}
EXITS_0 = """import os, signal, time
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
print("attempt", os.environ["KUBETRAIN_ATTEMPT"], flush=True)
time.sleep(600 * (os.environ["KUBETRAIN_ATTEMPT"] == "0"))"""


@pytest.mark.parametrize(
    "options",
    [
        {"command": ["/usr/bin/env", "python3", "-c", EXITS_0]},
        {"command": '/usr/bin/python3 -c "$1" | /bin/cat', "args": [EXITS_0], **NO_PYTHON},
    ],
    ids=["env", "no python"],
)
def test_a_trainer_that_exits_0_on_sigterm_has_not_finished(tfjob, namespace, options):
    (pod,) = tfjob.running(**options, on_interruption="resume")["pods"]
    eventually(lambda: namespace.logs(pod["name"]), "the trainer to start")

    evict(namespace, pod["name"])

    job = tfjob.ok(**options, on_interruption="resume", wait=True)["job"]
    assert (causes(job), list(job["logs"].values())) == (["Evicted", None], ["attempt 1\n"])


@pytest.mark.parametrize("options", [{}, NO_PYTHON], ids=["python", "no python"])
def test_a_child_that_is_killed_for_memory_fails_the_job(tfjob, options):
    script = "/usr/bin/python3 -c 'b\"x\" * 2**30' || true"

    assert "exit code 137" in tfjob.fails(command=script, memory="64Mi", backoff_limit=0, wait=True, **options)["msg"]


def test_a_failure_in_a_pipe_fails_the_job(tfjob):
    command = ["bash", "-c", "python3 -c 'exit(3)' | gzip >/tmp/log.gz"]

    assert "exit code 3" in tfjob.fails(command=command, backoff_limit=0, wait=True)["msg"]


def test_a_script_that_cannot_be_made_to_fail_is_refused_before_any_write(tfjob, namespace):
    assert "add a line `wait`" in tfjob.fails(command="train &")["msg"]
    assert namespace.names("jobs,configmaps,serviceaccounts", "app.kubernetes.io/managed-by") == []


def test_a_missing_launcher_is_named(tfjob):
    message = tfjob.fails(command=["torchrun", "train.py"], backoff_limit=0, wait=True)["msg"]

    assert 'could not run its command: "torchrun"' in message and "exists in the image" in message


def test_it_masks_secrets_reaps_orphans_and_sets_what_only_the_pod_knows(tfjob, namespace):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "hub"}, "stringData": {"TOKEN": TOKEN}}
    namespace.create(secret)
    script = """orphan=$(true & echo $!)
while [ -e /proc/$orphan ]; do sleep 0.1; done
touch ~/cache
echo $TOKEN $OMP_NUM_THREADS | tee /dev/termination-log"""
    user = {"securityContext": {"runAsUser": 4242}}

    job = tfjob.ok(command=script, secret_env={"TOKEN": {"secret": "hub"}}, cpu="300m", pod_template=user, wait=True)

    name = job["job"]["pods"][0]["name"]
    ended = namespace.get("pod", name)["status"]["containerStatuses"][0]["state"]["terminated"]
    assert namespace.logs(name) == ended["message"] == "******** 1\n"
