"""What an interruption costs, who resumes the run, and what a crash still does."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.cluster import eventually
from support.fault_proxy import CUT_AFTER
from support.interruptions import causes, delete, evict
from support.tasks import COLLECTION

#: Its first attempt runs until it is stopped, and exits 0 then.
SECOND_TIME = [
    "env",
    "sh",
    "-c",
    "trap 'exit 0' TERM; echo attempt $KUBETRAIN_ATTEMPT; [ $KUBETRAIN_ATTEMPT != 0 ] || { sleep 600 & wait; }",
]


def test_a_waiting_playbook_resumes_a_job_that_has_no_supervisor(tfjob, namespace, proxy, as_editor):
    job = tfjob.running(command=SECOND_TIME)
    with ThreadPoolExecutor() as pool:
        wait = pool.submit(tfjob.ok, command=SECOND_TIME, wait=True, **proxy.connection)
        eventually(lambda: any("follow=true" in request.path for request in proxy.requests), "the wait")
        evict(namespace, job["pods"][0]["name"])

    ended = wait.result()["job"]
    assert (wait.result()["action"], ended["phase"], ended["run_name"]) == ("resumed", "Succeeded", job["run_name"])
    assert (causes(ended), ended["attempts"][0]["pod"]) == (["Evicted", None], job["pods"][0]["name"])
    assert [*ended["logs"].values()] == ["attempt 1\n"]
    assert (ended["supervised"], namespace.names("services")) == (False, ["train-peers"])


@pytest.mark.in_process
def test_the_next_run_resumes_it_even_if_the_one_before_died_half_way(tfjob, namespace, proxy, as_editor):
    job = tfjob.running(command=SECOND_TIME)
    delete(namespace, job["pods"][0]["name"])
    tfjob.await_condition("Failed")

    (listed,) = tfjob.tasks.ok("job_info")["jobs"]
    assert (listed["phase"], listed["reason"]) == ("Failed", "Interrupted")
    assert tfjob.ok(command=SECOND_TIME, check=True)["action"] == "resumed"
    proxy.fail_write(1, CUT_AFTER, stay_down=True)
    tfjob.fails(command=SECOND_TIME, wait_timeout=3, **proxy.connection)
    eventually(lambda: not tfjob.anchor, "the first job to go")
    bookmark = namespace.get("service", "train-resume")

    ended = tfjob.ok(command=SECOND_TIME, wait=True)["job"]
    assert (ended["run_name"], len(ended["attempts"]), ended["phase"]) == (job["run_name"], 2, "Succeeded")
    assert namespace.names("services") == ["train-peers"]

    # As if that run had died before its last write.
    namespace.create({**bookmark, "metadata": {**bookmark["metadata"], "resourceVersion": None}})
    tfjob.ok(command=SECOND_TIME)
    assert namespace.names("services") == ["train-peers"]


def test_elastic_trainers_that_save_and_exit_0_do_not_end_the_training(tasks, namespace, image):
    trainer = "trap 'exit 0' TERM; echo training; sleep 600 >/dev/null 2>&1 & wait"
    script = f'[ $KUBETRAIN_ATTEMPT != 0 ] || ssh $(discover_hosts.sh | cut -d: -f1) "{trainer}"'
    options = {"name": "train", "image": image, "command": script, "workers": 1, "grace_period": 3}
    tasks.ok("etjob", **options, wait=True, wait_for="running")
    eventually(lambda: "training" in namespace.kubectl("logs", "-lkubetrain.io/role=launcher", "-c", "et"), "training")

    evict(namespace, "train-worker-0")

    job = tasks.ok("etjob", **options, wait=True)["job"]
    assert {*causes(job)} == {"Evicted", None}
    assert "training" not in "".join(job["logs"].values()), "the first launcher decided"


@pytest.mark.parametrize(
    "options",
    [{"worker": {"replicas": 2}, "backoff_limit": 0}, {"chief": {}, "ps": {}, "on_interruption": "fail"}],
    ids=["alone", "supervised"],
)
def test_where_it_may_not_resume_the_cause_is_named_with_that_pods_log(request, tfjob, namespace, proxy, options):
    if "worker" in options:
        request.getfixturevalue("as_editor")
    script = "trap 'sleep 1; exit 1' TERM; echo I am $HOSTNAME; [ $KUBETRAIN_ATTEMPT != 0 ] || { sleep 600 & wait; }"
    options = {"command": ["sh", "-c", script], **options}
    job = tfjob.running(**options)
    pod = job["pods"][-1]
    with ThreadPoolExecutor() as pool:
        wait = pool.submit(tfjob.fails, wait=True, **options, **proxy.connection)
        eventually(lambda: any("follow=true" in request.path for request in proxy.requests), "the wait")
        delete(namespace, pod["name"])

    message = wait.result()["msg"]
    assert f"pod {pod['name']} was deleted from node {pod['node']}" in message
    assert f"I am {pod['name'].rpartition('-')[0]}" in message
    assert "rerun: resume" in message and "correct the program" not in message
    assert tfjob.fails(**options)["job"]["reason"] == "Interrupted"

    ended = tfjob.ok(rerun="resume", wait=True, **options)["job"]
    assert (ended["run_name"], causes(ended)) == (job["run_name"], ["Deleted", None])


def test_a_crash_costs_one_retry_for_all_and_fails_with_its_own_log(tfjob):
    crash = "sleep 2; echo bad data in attempt $KUBETRAIN_ATTEMPT; exit 3"
    options = {"chief": {}, "worker": {"replicas": 2, "command": crash}, "backoff_limit": 1}

    failed = tfjob.fails(wait=True, **options)

    assert causes(failed["job"]) == ["Crashed", "Crashed"]
    assert "exit code 3" in failed["msg"] and "bad data in attempt 1" in failed["msg"]
    tfjob.await_condition("Failed")
    assert not tfjob.namespace.live_pods()


def test_a_crash_is_not_resumed_once_its_pod_has_been_cleared_away(tfjob, namespace, as_editor):
    tfjob.ok(command="echo the cause; exit 3")
    tfjob.await_condition("Failed")
    first = tfjob.fails(command="echo the cause; exit 3")
    namespace.kubectl("delete", "pods", "--all")

    later = tfjob.fails(command="echo the cause; exit 3")

    assert (later["changed"], later["msg"], causes(later["job"])) == (False, first["msg"], ["Crashed"])


@pytest.mark.slow
def test_a_pod_that_is_evicted_for_its_own_use_of_disk_has_failed(tfjob):
    scratch = {"volumes": [{"name": "tmp", "emptyDir": {"sizeLimit": "1Mi"}}]}
    scratch["containers"] = [{"volumeMounts": [{"name": "tmp", "mountPath": "/scratch"}]}]
    command = "head -c 5000000 /dev/zero >/scratch/big; sleep 600"

    failed = tfjob.fails(command=command, pod_template=scratch, wait=True)

    assert (causes(failed["job"]), "exceeds the limit" in failed["msg"]) == (["Crashed"], True)


@pytest.mark.slow
@pytest.mark.early
def test_a_job_that_never_gets_to_run_ends_with_that_cause(tfjob, namespace):
    options = {"gpus": 64}
    tfjob.ok(**options)

    def has_given_up():
        namespace.kubectl("delete", "pods", "--selector=kubetrain.io/role=worker")
        return "kubetrain.io/verdict" in tfjob.anchor["metadata"]["annotations"]

    eventually(has_given_up, "the supervisor to give up", timeout=500, interval=2)
    assert "interrupted 10 times in a row before it ran: pod train-worker-0" in tfjob.fails(**options)["msg"]


def test_a_shard_restarts_alone_and_one_that_has_finished_never_does(tasks, namespace, image):
    script = "echo $KUBETRAIN_INDEX $JOB_COMPLETION_INDEX $HOSTNAME $KUBETRAIN_ATTEMPT; "
    script += "[ $KUBETRAIN_INDEX = 0 ] || [ $KUBETRAIN_ATTEMPT = 2 ] || sleep 600"
    options = {"name": "shards", "image": image, "command": script, "replicas": 2}

    def second_shard(attempts):
        job = tasks.ok("batch_job", **options)["job"]
        is_there = [pod["phase"] for pod in job["pods"]] == ["Succeeded", "Running"]
        return is_there and len(job["attempts"]) == attempts and job["pods"][1]["name"]

    evicted = eventually(lambda: second_shard(1), "the first shard to finish")
    evict(namespace, evicted)
    # The evicted pod is still listed as running when its attempt ends.
    eventually(lambda: second_shard(2) not in (False, evicted), "the second to start again")
    tasks.ok("batch_job", **options, state="suspended", wait=True)
    ended = tasks.ok("batch_job", **options, wait=True)["job"]

    assert causes(ended) == ["Evicted", "Suspended", None]
    assert {"0 0 shards-worker-0 0\n", "1 1 shards-worker-1 2\n"} <= {*ended["logs"].values()}


def test_the_guides_trainer_saves_on_sigterm_and_carries_on(tfjob, namespace, tmp_path):
    (trainer,) = re.findall(r"```python\n(.*?)```", (COLLECTION / "docs/spot-nodes.md").read_text(), re.DOTALL)
    (tmp_path / "train.py").write_text(trainer)
    namespace.claim("checkpoints")
    options = {"command": "cd /\npython3 -u train.py | tee /tmp/log\necho exported >>/checkpoints/exports"}
    options["command"] += '\necho "{\\"exports\\": $(wc -l </checkpoints/exports)}" >/dev/termination-log'
    options |= {"config_files": {str(tmp_path / "train.py"): "/"}, "data": {"checkpoints": "/checkpoints"}}
    options |= {"grace_period": 20}
    pod = tfjob.running(**options)["pods"][0]["name"]
    eventually(lambda: "step 0" in namespace.logs(pod), "the trainer to begin", interval=0.1)

    evict(namespace, pod)

    ended = tfjob.ok(wait=True, **options)["job"]
    step = int(re.search(r"attempt 1 starts at step (\d+)", json.dumps(ended["logs"]))[1])
    assert 0 < step < 100, "only SIGTERM makes it save before step 100"
    assert (causes(ended), ended["outputs"]) == (["Evicted", None], {"exports": 1})


def test_without_an_account_a_job_warns_and_runs(tasks, namespace, image, tmp_path):
    user = namespace.account("scientist", tmp_path)

    done = tasks.ok("batch_job", name="shard", image=image, command="true", wait=True, **user)

    assert "runs without a supervisor, because you may not create its account" in done["warnings"][0]
    assert (causes(done["job"]), namespace.names("roles")) == ([None], [])
