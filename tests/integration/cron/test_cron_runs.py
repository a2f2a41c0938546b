"""Crons that really fire. They share one namespace and the same two ticks, so the file takes under three minutes."""

import os
import time
from datetime import datetime, timezone

import pytest
from support.cluster import Namespace, eventually
from support.tasks import Tasks

pytestmark = pytest.mark.xdist_group("cron-runs")

FOREVER = "trap 'exit 1' TERM; sleep 3600 & wait"
LISTEN = "import socket, signal, sys; signal.signal(15, lambda *_: sys.exit()); s = socket.create_server(('', 2222))\n"
LISTEN += "while True: s.accept()"
REACH_PS = """
import json, os, socket, time
host, port = json.loads(os.environ["TF_CONFIG"])["cluster"]["ps"][0].split(":")
while True:
    try:
        socket.create_connection((host, int(port)), 2)
        break
    except OSError:
        time.sleep(0.5)
print("reached", host)
json.dump({"run": os.environ["KUBETRAIN_RUN_NAME"]}, open("/dev/termination-log", "w"))
"""
MEET = "until getent hosts $MASTER_ADDR; do sleep 0.5; done; echo $RANK of $WORLD_SIZE at $MASTER_ADDR"
REPORT = 'echo "{\\"run\\": \\"$KUBETRAIN_RUN_NAME\\"}" > /dev/termination-log'


class Crons:
    def __init__(self, namespace, folder, image):
        self.namespace, self.folder = namespace, folder
        self.tasks = Tasks(folder, defaults={"namespace": namespace.name})
        self.options = {}
        self.common = {"image": image, "schedule": "* * * * *"}

    def put(self, name, module="cron_tfjob", **options):
        self.options[name] = {**self.common, **self.options.get(name, {}), **options}
        return self.tasks.ok(module, name=name, **self.options[name])

    def info(self, name, **options):
        return self.tasks.ok("job_info", names=[name], **options)["jobs"][0]

    def runs(self, name):
        return self.namespace.names("jobs", f"kubetrain.io/cron={name}")

    def pods(self, name):
        return self.namespace.live_pods(f"kubetrain.io/job={name}")

    def running(self, name, role="worker"):
        pods = self.namespace.list("pods", f"kubetrain.io/job={name},kubetrain.io/role={role}")
        return [pod["metadata"]["name"] for pod in pods if pod["status"]["phase"] == "Running"]


@pytest.fixture(scope="module")
def crons(image, tmp_path_factory):
    """The crons, after their first tick."""
    with Namespace(f"test-{os.urandom(4).hex()}") as namespace:
        crons = Crons(namespace, tmp_path_factory.mktemp("crons"), image)
        (crons.folder / "settings").write_text("first")
        eventually(lambda: time.time() % 60 < 50, "time to make all crons before one tick")
        second_tick = datetime.fromtimestamp(time.time() // 60 * 60 + 120, timezone.utc)
        crons.put("ending", command=FOREVER, concurrency_policy="Replace", end_time=second_tick.isoformat())
        crons.put(
            "distributed", chief={"command": ["python3", "-c", REACH_PS]}, ps={"command": ["python3", "-c", LISTEN]}
        )
        crons.put("allow", command=FOREVER, config_files={str(crons.folder / "settings"): "/etc/settings"})
        crons.put("forbid", command=FOREVER, concurrency_policy="Forbid")
        crons.put("replace", command=FOREVER, concurrency_policy="Replace", chief={}, ps={})
        crons.put("history", command=REPORT, history_limit=1)
        crons.put("torch", "cron_torchjob", nodes=2, command=MEET)
        crons.put("paused", command="true", state="suspended")
        crons.first = {
            name: eventually(lambda name=name: crons.runs(name), f"a run of {name}")[0]
            for name in crons.options
            if name != "paused"
        }
        yield crons


def test_a_scheduled_chief_and_ps_succeed_and_leave_nothing_running(crons):
    name = crons.first["distributed"]
    crons.put("distributed", state="suspended")

    run = crons.info(name, wait=True, wait_timeout=300)

    assert (run["phase"], run["run_name"], run["outputs"]) == ("Succeeded", name, {"run": name})
    assert f"reached {name}-ps-0." in "".join(run["logs"].values())
    eventually(lambda: not crons.pods("distributed"), "the parameter server and the supervisor to stop")
    nested = crons.info("distributed", logs=True)["runs"][0]
    assert (nested["name"], nested["outputs"]) == (name, {"run": name})
    assert [pod["role"] for pod in nested["pods"]] == ["chief", "ps"]
    assert "reached" in "".join(nested["logs"].values())


def test_the_nodes_of_a_scheduled_torchjob_meet_at_the_first_of_their_own_run(crons):
    name = crons.first["torch"]
    crons.put("torch", "cron_torchjob", state="suspended")

    run = crons.info(name, wait=True, wait_timeout=300)

    assert (run["kind"], run["phase"], crons.info("torch")["kind"]) == ("torchjob", "Succeeded", "cron_torchjob")
    assert f"1 of 2 at {name}-worker-0." in "".join(run["logs"].values())


def test_an_edit_leaves_the_run_in_progress_and_its_files_alone(crons):
    pod = eventually(lambda: crons.running("allow"), "the first run's pod")[0]
    files = crons.namespace.names("configmaps", "kubetrain.io/job=allow")

    for text in ("second", "third", "fourth"):
        (crons.folder / "settings").write_text(text)
        edited = crons.put("allow")

    assert (edited["action"], edited["job"]["runs"][0]["name"]) == ("patched", crons.first["allow"])
    assert crons.namespace.kubectl("exec", pod, "--", "cat", "/etc/settings") == "first"
    assert set(files) < set(crons.namespace.names("configmaps", "kubetrain.io/job=allow"))


def test_the_tfjob_module_leaves_a_run_alone(crons):
    name = crons.first["forbid"]

    for options in ({"state": "absent"}, {"image": "other", "replace": "always"}):
        assert "was made by cron_tfjob" in crons.tasks.fails("tfjob", name=name, **options)["msg"]


def test_replace_removes_the_old_run_and_all_its_pods(crons):
    old = crons.first["replace"]

    new = eventually(lambda: [run for run in crons.runs("replace") if run != old], "the second run")[0]
    crons.put("replace", state="suspended")

    eventually(lambda: not any(name.startswith(old) for name in crons.namespace.names("pods")), "the old pods to go")
    eventually(lambda: crons.running("replace", "chief") and crons.running("replace", "ps"), "the new run's pods")
    assert old not in crons.runs("replace")
    assert crons.running("replace", "chief")[0].startswith(new)


def test_allow_overlaps_runs_and_the_later_one_has_the_edit(crons):
    eventually(lambda: len(crons.running("allow")) >= 2, "two runs at once")
    cron = crons.info("allow")
    newest = max(eventually(lambda: crons.running("allow"), "pods"))
    crons.put("allow", state="suspended")

    assert cron["phase"] == "Running"
    assert [run["phase"] for run in cron["runs"][:2]] == ["Running", "Running"]
    assert crons.namespace.kubectl("exec", newest, "--", "cat", "/etc/settings") != "first"


def test_forbid_starts_no_second_run(crons):
    eventually(lambda: "JobAlreadyActive" in str(crons.namespace.list("events")), "a tick to be held back")

    assert crons.runs("forbid") == [crons.first["forbid"]]


def test_a_change_that_would_replace_the_run_at_once_needs_consent(crons):
    eventually(lambda: "JobAlreadyActive" in str(crons.namespace.list("events")), "a tick to be held back")
    options = {**crons.options["forbid"], "name": "forbid", "concurrency_policy": "Replace"}

    refused = crons.tasks.fails("cron_tfjob", **options)
    allowed = crons.tasks.ok("cron_tfjob", **options, replace="always", check=True)

    assert f"stops {crons.first['forbid']}" in refused["msg"]
    assert allowed["action"] == "patched"
    assert crons.namespace.get("cronjob", "forbid")["spec"]["concurrencyPolicy"] == "Forbid"


def test_history_is_trimmed_oldest_first_and_each_run_has_its_own_name(crons):
    eventually(lambda: crons.first["history"] not in crons.runs("history"), "the oldest run to go")

    kept = crons.put("history", state="suspended")["job"]["runs"][0]

    assert kept["name"] > crons.first["history"]
    assert (kept["phase"], kept["outputs"]) == ("Succeeded", {"run": kept["name"]})


def test_no_run_starts_from_the_end_time_on_and_the_last_one_goes_on(crons):
    eventually(lambda: len(crons.runs("allow")) >= 2, "the tick at the end time")
    eventually(lambda: len(crons.pods("ending")) == 2, "the timer to leave the run's pod and its supervisor")

    again = crons.put("ending")

    assert crons.namespace.get("cronjob", "ending")["spec"]["suspend"]
    assert (again["changed"], again["job"]["reason"], again["job"]["next_runs"]) == (False, "Ended", [])
    assert [(run["name"], run["phase"]) for run in again["job"]["runs"]] == [(crons.first["ending"], "Running")]


def test_resuming_makes_up_one_missed_run_and_a_wait_reports_its_failure(crons):
    assert crons.runs("paused") == []
    options = {**crons.options["paused"], "state": "present", "command": "echo no data; exit 3"}

    failed = crons.tasks.fails("cron_tfjob", name="paused", **options, wait=True, wait_timeout=300)

    assert "has missed a tick" in " ".join(failed["warnings"])
    assert "no data" in failed["msg"]
    assert (failed["changed"], failed["run"]["pods"][0]["exit_code"]) == (True, 3)
    assert failed["job"]["runs"][0]["name"] == failed["run"]["name"]


def test_deleting_a_cron_stops_its_runs(crons):
    eventually(lambda: crons.running("replace", "ps"), "a run in progress")

    deleted = crons.tasks.ok("cron_tfjob", name="replace", state="absent")

    assert deleted["action"] == "deleted"
    assert crons.namespace.list("pods,cronjobs", "kubetrain.io/job=replace") == []
    eventually(lambda: not crons.namespace.list("jobs,services", "kubetrain.io/job=replace"), "the rest to go")
