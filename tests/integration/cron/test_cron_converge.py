"""Creating and editing a native cron. None of these crons fires."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from support.cluster import eventually
from support.jobs import carried_pod

LEAP_DAY = "0 2 29 2 *"
OURS = "cronjobs,jobs,services,configmaps,roles"


@pytest.fixture
def options(image):
    return {"name": "nightly", "image": image, "command": "true", "schedule": LEAP_DAY}


def pod_of(namespace, role="worker"):
    return carried_pod(namespace.get("cronjob", "nightly")["spec"]["jobTemplate"]["spec"], role)


@pytest.mark.parametrize("tasks", ["controller", "module"], indirect=True)
def test_a_cron_is_made_once(tasks, namespace, options):
    created = tasks.ok("cron_tfjob", **options, gpus=1, worker={"replicas": 2})
    again = tasks.ok("cron_tfjob", **options, gpus=1, worker={"replicas": 2}, history_limit="10")

    assert (created["action"], again["action"], again["changed"]) == ("created", "none", False)
    job = again["job"]
    assert (job["kind"], job["phase"], job["gpus"], job["runs"]) == ("cron_tfjob", "Pending", 2, [])
    assert [tick[4:] for tick in job["next_runs"]] == ["-02-29T02:00:00Z"] * 5


def test_check_mode_predicts_and_writes_nothing(tasks, namespace, options):
    predicted = tasks.ok("cron_tfjob", **options, chief={}, ps={}, end_time="2099-01-01", check=True)
    assert predicted["action"] == "created"
    assert namespace.names(OURS) == ["kube-root-ca.crt"]
    tasks.ok("cron_tfjob", **options)
    stored = namespace.get("cronjob", "nightly")

    edit = tasks.ok("cron_tfjob", **{**options, "schedule": "0 3 29 2 *"}, chief={}, ps={}, check=True, diff=True)

    assert edit["action"] == "patched"
    assert "schedule: 0 2 29 2 *" in edit["diff"]["before"]
    assert "schedule: 0 3 29 2 *" in edit["diff"]["after"]
    assert namespace.get("cronjob", "nightly") == stored


def test_after_any_edit_the_cron_is_what_a_new_one_would_be(tasks, namespace, options):
    rich = {"env": {"A": "1"}, "labels": {"team": "a"}, "node_selector": {"pool": "x"}, "starting_deadline_seconds": 60}
    edits = [
        rich,
        {"chief": {}, "ps": {}},
        {"chief": {}, "ps": {}, "supervisor_image": "other"},
        {"labels": {"b": "c"}},
    ]
    first = tasks.ok("cron_tfjob", **options)
    plain = namespace.get("cronjob", "nightly")

    for edit in (*edits, {}):
        edited = tasks.ok("cron_tfjob", **options, **edit)
        assert (edited["action"], edited["job"]["uid"]) == ("patched", first["job"]["uid"])
        assert not tasks.ok("cron_tfjob", **options, **edit)["changed"]
        assert (
            edit.get("labels", {}).items()
            <= pod_of(namespace, "chief" if "chief" in edit else "worker")["metadata"]["labels"].items()
        )

    final = namespace.get("cronjob", "nightly")
    assert final["spec"] == plain["spec"]
    assert all(final["metadata"][part] == plain["metadata"][part] for part in ("labels", "annotations"))


def test_a_schedule_changed_by_hand_is_put_back(tasks, namespace, options):
    tasks.ok("cron_tfjob", **options)
    namespace.patch("cronjob", "nightly", {"spec": {"suspend": True, "schedule": "0 5 29 2 *"}})

    job = tasks.ok("cron_tfjob", **options)["job"]

    assert (job["phase"], job["schedule"]) == ("Pending", LEAP_DAY)


@pytest.mark.in_process
def test_rival_edits_leave_one_whole_version(tasks, namespace, options):
    tasks.ok("cron_tfjob", **options)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda key: tasks.ok("cron_tfjob", **options, node_selector={key: "x"}), "abc"))

    recorded = json.loads(namespace.get("cronjob", "nightly")["metadata"]["annotations"]["kubetrain.io/intent"])
    assert pod_of(namespace)["spec"]["nodeSelector"] == recorded["intent"]["roles"]["worker"]["node_selector"]


@pytest.mark.parametrize(("zone", "applied"), [(None, "UTC"), ("asia/tokyo", "Asia/Tokyo")])
def test_the_result_says_whose_zone_applies_and_it_is_never_the_users(tasks, namespace, options, zone, applied):
    job = tasks.ok("cron_tfjob", **options, time_zone=zone, environment={"TZ": "America/Denver"})["job"]

    tick = datetime.strptime(job["next_runs"][0], "%Y-%m-%dT%H:%M:%S%z").astimezone(ZoneInfo(applied))
    assert job["time_zone"] == namespace.get("cronjob", "nightly")["spec"]["timeZone"] == applied
    assert (tick.month, tick.day, tick.hour) == (2, 29, 2)


def test_bad_input_is_refused_before_any_write(tasks, namespace, options):
    bad = {
        "not a valid hour": {"schedule": "0 25 * * *"},
        "would never run": {"schedule": "0 0 30 2 *"},
        "at most one run a minute": {"schedule": "@every 20s"},
        "Did you mean Europe/Berlin?": {"time_zone": "Europe/Berln"},
        "Use at most 43": {"name": "n" * 44},
        "is not a time": {"end_time": "tomorrow"},
        "not one of Allow, Forbid, Replace": {"concurrency_policy": "Skip"},
        "would refuse the pods": {"priority_class": "no-such-class"},
    }
    for complaint, change in bad.items():
        assert complaint in tasks.fails("cron_tfjob", **{**options, **change})["msg"]

    assert namespace.names(OURS) == ["kube-root-ca.crt"]


def test_a_bad_edit_leaves_the_cron_as_it_was(tasks, namespace, options):
    tasks.ok("cron_tfjob", **options)
    stored = namespace.get("cronjob", "nightly")

    tasks.fails("cron_tfjob", **options, pod_template={"spec": {"hostNetwrk": True}})

    assert namespace.get("cronjob", "nightly") == stored


@pytest.mark.in_process
def test_the_api_server_takes_every_form_of_schedule_that_the_client_does(tasks, options):
    forms = [
        "@Weekly",
        "@every 1h30m",
        "5/15 ? 1,,15 jan-Mar/2 MON-fri",
        "*/7 0-23/5 */2 * 6",
        "TZ=Asia/Tokyo 0 2 * * *",
    ]

    for schedule in forms:
        assert len(tasks.ok("cron_tfjob", **{**options, "schedule": schedule}, check=True)["job"]["next_runs"]) == 5


def test_a_wait_ends_when_no_run_can_come(tasks, options):
    tomorrow = (datetime.now(timezone.utc) + timedelta(days=1)).strftime("%Y-%m-%d %H:%M")
    month = (datetime.now(timezone.utc).month + 5) % 12 + 1
    result = tasks.ok(
        "cron_tfjob", **{**options, "schedule": f"0 0 1 {month} *"}, end_time=tomorrow, wait=True, wait_timeout=60
    )

    assert "run" not in result
    assert "no further tick" in result["warnings"][0]


def test_the_end_timer_follows_the_end_time(tasks, namespace, options):
    def timer():
        found = namespace.get("cronjob", "nightly-end")
        return found and found["spec"]["schedule"]

    tasks.ok("cron_tfjob", **options, end_time="2099-07-01 12:00", time_zone="Europe/Berlin")
    assert timer() == "50 9 1 7 *"
    assert [job["name"] for job in tasks.ok("job_info")["jobs"]] == ["nightly"]
    tasks.ok("cron_tfjob", **options, end_time="2099-01-01")
    assert timer() == "50 23 31 12 *"
    assert not tasks.ok("cron_tfjob", **options, end_time="2099-01-01T00:00:00Z")["changed"]
    namespace.kubectl("delete", "cronjob", "nightly-end")
    assert tasks.ok("cron_tfjob", **options, end_time="2099-01-01")["changed"]
    assert timer() == "50 23 31 12 *"

    ended = tasks.ok("cron_tfjob", **options, end_time=datetime.now(timezone.utc), wait=True)
    assert (ended["job"]["reason"], timer()) == ("Ended", None)
    assert namespace.get("cronjob", "nightly")["spec"]["suspend"]
    assert tasks.ok("cron_tfjob", **options)["job"]["reason"] == "Scheduled"


def test_old_config_files_do_not_pile_up(tasks, namespace, options, tmp_path):
    for version in "1234":
        (tmp_path / "settings").write_text(version)
        tasks.ok("cron_tfjob", **options, config_files={str(tmp_path / "settings"): "/etc/settings"})

    kept = namespace.list("configmaps", "kubetrain.io/job=nightly")
    assert sorted(text for config_map in kept for text in config_map["data"].values()) == ["3", "4"]


def test_a_wait_that_sees_no_run_says_when_one_is_due(tasks, namespace, options):
    failed = tasks.fails("cron_tfjob", **options, wait=True, wait_timeout=1)

    assert "-02-29T02:00:00Z" in failed["msg"]
    assert failed["changed"]
    assert namespace.get("cronjob", "nightly")


def test_someone_elses_cronjob_is_left_alone(tasks, namespace, options, image):
    namespace.kubectl("create", "cronjob", "nightly", f"--image={image}", f"--schedule={LEAP_DAY}")

    assert "was made outside this collection" in tasks.fails("cron_tfjob", **options)["msg"]
    assert tasks.ok("cron_tfjob", **options, force=True)["action"] == "replaced"


def test_a_job_and_a_cron_of_one_name_never_take_each_others_objects(tasks, namespace, options, image):
    tasks.ok("cron_tfjob", **options)
    service = namespace.get("service", "nightly-peers")

    refused = tasks.fails("tfjob", name="nightly", image=image, command="true")

    assert "which the cron_tfjob of the same name has" in refused["msg"]
    assert namespace.get("service", "nightly-peers") == service


def test_tensorboard_belongs_to_the_cron(tasks, namespace, options, image):
    board = {"tensorboard": True, "tensorboard_image": image, "log_dir": "s3://logs"}

    assert tasks.ok("cron_tfjob", **options, **board)["job"]["tensorboard"]["service"] == "nightly-tensorboard"
    assert namespace.get("deployment", "nightly-tensorboard")["metadata"]["ownerReferences"][0]["kind"] == "CronJob"
    tasks.ok("cron_tfjob", **options)
    eventually(lambda: not namespace.names("deployments"), "TensorBoard to go")


def test_a_definition_can_be_scheduled(tasks, namespace, image):
    worker = {"template": {"spec": {"containers": [{"name": "tensorflow", "image": image, "args": ["--fast"]}]}}}
    manifest = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "metadata": {"name": "nightly"}}

    tasks.ok("cron_tfjob", schedule=LEAP_DAY, definition={**manifest, "spec": {"tfReplicaSpecs": {"Worker": worker}}})

    assert pod_of(namespace)["spec"]["containers"][0]["args"] == ["--fast"]
