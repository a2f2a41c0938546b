"""The operator backend against the upstream CRDs. No operator runs: a test makes the runs as it would."""

import json

import pytest
from ansible_collections.kubetrain.core.plugins.filter.job_table import job_table
from support.crds import ARENA_CRON, ARENA_TFJOB, CRON_OPERATOR, TRAINING_OPERATOR, installed, needs_upstream_schemas
from support.recordings import recording
from support.tasks import COLLECTION

pytestmark = pytest.mark.xdist_group("crds")

PAIRS = [
    pytest.param((CRON_OPERATOR, TRAINING_OPERATOR), id="upstream"),
    pytest.param((ARENA_CRON, ARENA_TFJOB), id="arena"),
    pytest.param((CRON_OPERATOR, ARENA_TFJOB), id="cron-operator-with-arena", marks=pytest.mark.slow),
    pytest.param((ARENA_CRON, TRAINING_OPERATOR), id="arena-with-training-operator", marks=pytest.mark.slow),
]


@pytest.fixture
def options(image):
    return {"name": "nightly", "image": image, "command": "true", "schedule": "0 2 29 2 *", "backend": "operator"}


def start_run(namespace, cron, name):
    """Creates a TFJob from the template, under strict validation."""
    workload = cron["spec"]["template"]["workload"]
    owner = {"apiVersion": cron["apiVersion"], "kind": "Cron", "controller": True, "blockOwnerDeletion": True}
    metadata = {
        **workload.get("metadata", {}),
        "name": name,
        "labels": {**workload.get("metadata", {}).get("labels", {}), "kubedl.io/cron-name": cron["metadata"]["name"]},
        "ownerReferences": [{**owner, "name": cron["metadata"]["name"], "uid": cron["metadata"]["uid"]}],
    }
    return namespace.create({**workload, "metadata": metadata})


class TestWithBothOperators:
    @pytest.fixture(scope="class", params=PAIRS, autouse=True)
    def crds(self, request):
        with installed(*request.param):
            yield request.param

    @needs_upstream_schemas
    def test_the_cron_and_its_tfjob_pass_the_installed_schemas(self, tasks, namespace, options, crds):
        options |= {"time_zone": "Asia/Tokyo", "concurrency_policy": "forbid", "end_time": "2099-01-01 09:00"}
        options |= {"chief": {}, "worker": {"replicas": 2}, "ps": {}, "gpus": 1, "ttl_seconds_after_finished": 60}
        options |= {"labels": {"team": "vision"}}

        created, again = tasks.ok("cron_tfjob", **options), tasks.ok("cron_tfjob", **options)

        assert (created["job"]["backend"], again["changed"]) == ("operator", False)
        cron = namespace.get("crons.apps.kubedl.io", "nightly")
        assert {key: value for key, value in cron["spec"].items() if key != "template"} == {
            "schedule": "CRON_TZ=Asia/Tokyo 0 2 29 2 *",
            "concurrencyPolicy": "Forbid",
            "historyLimit": 10,
            "deadline": "2099-01-01T00:00:00Z",
            "suspend": False,
        }
        assert "name" not in cron["spec"]["template"]["workload"]["metadata"]
        run = start_run(namespace, cron, "nightly-1798174440")
        policy = run["spec"]["runPolicy"] if TRAINING_OPERATOR in crds else run["spec"]
        assert (policy["ttlSecondsAfterFinished"], run["metadata"]["labels"]["team"]) == (60, "vision")
        job = tasks.ok("job_info", kind="cron_tfjob")["jobs"][0]
        assert (job["time_zone"], job["next_runs"][0][4:]) == ("Asia/Tokyo", "-02-28T17:00:00Z")
        assert [(run["run_name"], run["gpus"]) for run in job["runs"]] == [("nightly-1798174440", 3)]

    def test_edits_and_suspension_keep_the_runs(self, tasks, namespace, options):
        first = tasks.ok("cron_tfjob", **options, ps={}, worker={}, end_time="2099-01-01")
        run = start_run(namespace, namespace.get("crons.apps.kubedl.io", "nightly"), "nightly-1")

        edited = tasks.ok("cron_tfjob", **options, state="suspended")

        spec = namespace.get("crons.apps.kubedl.io", "nightly")["spec"]
        assert (edited["action"], edited["job"]["uid"]) == ("patched", first["job"]["uid"])
        assert (spec["suspend"], "deadline" in spec, edited["job"]["next_runs"]) == (True, False, [])
        assert list(spec["template"]["workload"]["spec"]["tfReplicaSpecs"]) == ["Worker"]
        assert '"suspend": true' not in json.dumps(spec["template"])
        assert namespace.get("tfjob", "nightly-1") == run
        assert "made by cron_tfjob" in tasks.fails("tfjob", name="nightly-1", state="absent")["msg"]

    @needs_upstream_schemas
    def test_what_the_operators_cannot_honour_is_refused(self, tasks, namespace, options, crds):
        late = tasks.fails("cron_tfjob", **options, starting_deadline_seconds=60)
        assert "cannot honour starting_deadline_seconds" in late["msg"]
        if ARENA_TFJOB in crds:  # Its pod schema is older than this field.
            unknown = tasks.fails("cron_tfjob", **options, pod_template={"spec": {"hostUsers": True}})
            assert "would refuse the runs" in unknown["msg"]
            assert "hostUsers" in unknown["msg"]

        assert namespace.names("crons.apps.kubedl.io") == []

    def test_the_awx_role_can_schedule_and_list(self, tasks, namespace, options, tmp_path, image):
        namespace.kubectl("apply", "-f", COLLECTION / "docs" / "awx" / "role.yml")
        tasks.defaults |= namespace.account("awx", tmp_path, role="awx-training")
        worker = {"template": {"spec": {"containers": [{"name": "tensorflow", "image": image}]}}}
        theirs = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "metadata": {"name": "theirs"}}
        namespace.create({**theirs, "spec": {"tfReplicaSpecs": {"Worker": worker}}})

        assert tasks.ok("cron_tfjob", **options)["job"]["backend"] == "operator"
        assert tasks.ok("tfjob", name="once", image=image, backend="operator")["job"]["backend"] == "operator"

        assert [line.split()[:3] for line in job_table(tasks.ok("job_info")["jobs"])[1:]] == [
            ["nightly", "cron_tfjob", "Scheduled"],
            ["once", "tfjob", "Pending"],
            ["theirs", "tfjob", "Pending"],
        ]
        assert tasks.ok("cron_tfjob", name="nightly", state="absent")["action"] == "deleted"

    def test_crons_that_others_made_are_listed_and_left_alone(self, tasks, namespace, options, crds):
        allow, bad = (recording(f"cron-cron-operator/{name}") for name in ("allow", "bad-schedule"))
        namespace.create(bad["submitted"])
        cron = namespace.create(allow["submitted"])
        status = allow["steps"][2]["status"]
        namespace.patch("crons.apps.kubedl.io", "allow", {"status": status}, "status")
        if ARENA_TFJOB in crds:
            start_run(namespace, cron, status["active"][0]["name"])

        jobs = {job["name"]: job for job in tasks.ok("job_info")["jobs"]}

        assert (jobs["allow"]["phase"], jobs["allow"]["message"]) == ("Running", "2 runs are in progress.")
        assert len(jobs["allow"]["runs"]) == len(jobs) - 2 == (ARENA_TFJOB in crds)
        assert jobs[bad["submitted"]["metadata"]["name"]]["next_runs"] is None
        assert "made outside" in tasks.fails("cron_tfjob", **{**options, "name": "allow"})["msg"]


def test_without_a_tfjob_operator_the_cron_operator_is_of_no_use(tasks, options):
    with installed(CRON_OPERATOR, without=[TRAINING_OPERATOR]):
        refused = tasks.fails("cron_tfjob", **options)
        chosen = tasks.ok("cron_tfjob", **{**options, "backend": "auto"})

    assert "no operator for TFJob" in refused["msg"]
    assert chosen["job"]["backend"] == "native"
