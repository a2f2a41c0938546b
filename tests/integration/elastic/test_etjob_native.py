import base64
import json
import os

import pytest
from support.cluster import eventually
from support.elastic import DISCOVERY, UNTIL_TOLD

RUNNING = {"wait": True, "wait_for": "running", "wait_timeout": 240}


@pytest.mark.ansible
def test_a_job_is_reached_by_ssh_resized_in_place_and_stopped_with_its_launcher(tasks, namespace, image, job, proxy):
    options = {
        "name": "et",
        "image": image,
        "max_workers": 3,
        "working_dir": "/usr",
        "command": f'echo "np=$((${{workers}}*${{gpus}})) from $minWorkers to $maxWorkers"; {UNTIL_TOLD}',
        "worker": {"env": {"ONLY_HERE": "two words"}},
    }
    assert tasks.ok("etjob", **options, workers=2, check=True)["action"] == "created"
    assert namespace.names("jobs,secrets,services") == []

    created = tasks.ok("etjob", **options, workers=2, diff=True, **RUNNING)

    key = namespace.get("secret", "et-ssh")["data"]["id_rsa"]
    shown = tasks.output + json.dumps(namespace.list("jobs,statefulsets,configmaps,pods"))
    assert key not in shown
    assert base64.b64decode(key).decode().splitlines()[1] not in shown
    assert [created["job"][field] for field in ("workers", "min_workers", "max_workers")] == [2, 1, 3]
    assert {line.split(":")[1] for line in job.hosts(2)} == {"1"}
    assert job.on_launcher("/etc/edl/discover_hosts.sh") == job.on_launcher(DISCOVERY)
    assert job.on_workers(2, "echo $(hostname) $PWD $ONLY_HERE") == [f"et-worker-{n} /usr two words" for n in (0, 1)]
    launcher, first = job.uids("launcher"), job.uids("worker")

    assert tasks.ok("etjob_scale", name="et", workers=3, check=True)["changed"]
    grown = tasks.ok("etjob_scale", name="et", workers=3, wait=True, diff=True)
    assert (grown["previous_workers"], grown["job"]["workers"], grown["diff"]["after"]) == (2, 3, "workers: 3\n")
    assert first.items() < job.uids("worker").items()
    assert job.on_workers(3, "hostname") == ["et-worker-0", "et-worker-1", "et-worker-2"]

    assert not tasks.ok("etjob_scale", name="et", workers=3, **proxy.connection)["changed"]
    kept = tasks.ok("etjob", **options, **proxy.connection)
    assert (kept["changed"], kept["job"]["workers"], proxy.writes) == (False, 3, [])

    namespace.kubectl("delete", "pod", "et-worker-1")
    assert job.on_workers(3, "hostname") == ["et-worker-0", "et-worker-1", "et-worker-2"]

    assert tasks.ok("etjob", **options, workers=1, **RUNNING)["action"] == "patched"
    assert job.uids("worker") == {"et-worker-0": first["et-worker-0"]}
    assert (len(job.hosts(1)), job.uids("launcher")) == (1, launcher)
    assert namespace.get("secret", "et-ssh")["data"]["id_rsa"] == key

    job.end()
    done = tasks.ok("etjob", **options, wait=True)["job"]
    assert (done["phase"], done["uid"]) == ("Succeeded", created["job"]["uid"])
    assert "np=2 from 1 to 3" in done["logs"][next(iter(launcher))]
    eventually(lambda: not namespace.live_pods(), "the workers to stop")
    assert not tasks.ok("etjob", **options, workers=2, **proxy.connection)["changed"]
    assert "has finished (Succeeded)" in tasks.fails("etjob_scale", name="et", workers=2, **proxy.connection)["msg"]
    assert proxy.writes == []
    assert [(item["kind"], item["workers"]) for item in tasks.ok("job_info")["jobs"]] == [("etjob", 1)]

    tasks.ok("etjob", name="et", state="absent")
    eventually(lambda: not namespace.names("all,secrets,configmaps", "kubetrain.io/job=et"), "its objects to go")


@pytest.mark.parametrize("tasks", ["module"], indirect=True)
def test_a_failing_launcher_fails_the_task_with_its_log(tasks, namespace, image):
    result = tasks.fails("etjob", name="et", image=image, gpus=1, command=f"{DISCOVERY}; exit 3", wait=True)

    assert "et-launcher-0" in result["msg"]
    assert "exit code 3" in result["msg"]
    assert result["msg"].count(":1\n") == 1
    assert result["job"]["gpus"] == 1
    eventually(lambda: not namespace.live_pods(), "the workers to stop")


def test_an_image_without_sshd_is_named_as_the_cause(tasks):
    result = tasks.fails("etjob", name="et", image=os.environ["KUBETRAIN_BASE_IMAGE"], command="true", **RUNNING)

    assert "the image of pod et-worker-0 has no sshd" in result["msg"]
    assert "openssh-server" in result["msg"]
    assert result["job"]["reason"] == "MissingSshd"


@pytest.mark.slow
def test_late_workers_and_a_resumed_launcher_get_the_first_commit_and_the_present_size(
    tasks, namespace, image, job, tmp_path
):
    commit = "echo {0} > version; git add .; git -c user.name=t -c user.email=t@example.org commit -qm {0}"
    serve = f"git init -q /srv/app; cd /srv/app; {commit.format('one')}; exec git daemon --export-all --base-path=/srv"
    container = {"name": "git", "image": image, "command": ["sh", "-ec", serve]}
    container["readinessProbe"] = {"tcpSocket": {"port": 9418}, "periodSeconds": 1}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 1}
    namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "git"}, "spec": spec})
    namespace.await_ready("git")
    source = f"git://{namespace.get('pod', 'git')['status']['podIP']}/app"
    options = {"name": "et", "image": image, "command": UNTIL_TOLD, "sync": {"source": source}, **RUNNING}
    tasks.ok("etjob", **options, workers=1)
    namespace.kubectl("exec", "git", "--", "sh", "-ec", f"cd /srv/app; {commit.format('two')}")

    tasks.ok("etjob_scale", name="et", workers=2, wait=True)
    assert job.on_workers(2, "cat $KUBETRAIN_CODE_DIR/version") == ["one", "one"]

    assert tasks.ok("etjob", **options, state="suspended")["job"]["phase"] == "Suspended"
    assert job.pods("worker") == []
    tasks.ok("etjob", **options)
    assert job.on_launcher("echo $workers $(cat $KUBETRAIN_CODE_DIR/version)") == "2 one\n"


def test_a_job_runs_in_a_restricted_namespace(tasks, namespace, image):
    namespace.kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    command = f"ssh $({DISCOVERY} | cut -d: -f1) 'echo $(hostname) $(id -u)'"

    result = tasks.ok("etjob", name="et", image=image, command=command, wait=True, wait_timeout=240)

    assert "et-worker-0 65532\n" in result["job"]["logs"].values()


def test_bad_sizes_are_refused_without_a_write(tasks, image, proxy):
    options = {"name": "et", "image": image, "command": "true", "min_workers": 2, "max_workers": 4}
    made = tasks.ok("etjob", **options, state="suspended", worker={"restart_policy": "Never"})
    assert "replaces every lost worker" in str(made["warnings"])
    tasks.ok("tfjob", name="other", image=image, state="suspended")
    refusals = [
        ("etjob", {**options, "name": "new", "workers": 1}, "1 is below min_workers"),
        ("etjob", {**options, "workers": 5}, "5 is above max_workers"),
        ("etjob", {**options, "max_workers": 5, "workers": 5}, "differs in max_workers (4 -> 5)"),
        ("etjob", {**options, "name": "new", "attach_mode": "kubexec"}, "cannot honour attach_mode"),
        ("etjob_scale", {"name": "et", "workers": 5}, "Choose a size from 2 to 4"),
        ("etjob_scale", {"name": "et", "workers": 0}, "0 is below min_workers"),
        ("etjob_scale", {"name": "absent", "workers": 2}, "/absent does not exist"),
        ("etjob_scale", {"name": "other", "workers": 2, "force": True}, "was not made by etjob"),
    ]

    for module, arguments, cause in refusals:
        result = tasks.fails(module, **arguments, **proxy.connection)
        assert cause in result["msg"]
        assert not result["changed"]

    assert proxy.writes == []
