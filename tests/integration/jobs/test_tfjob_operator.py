"""The operator backend against the real API server and the real CRDs, replaying what the real operators did."""

import json
import subprocess
from concurrent import futures
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from ansible_collections.kubetrain.core.tools.cluster.tools import install_venv
from support.cluster import eventually
from support.crds import ARENA_TFJOB, TRAINING_OPERATOR, installed, needs_upstream_schemas, set_status
from support.recordings import recorded_statuses, recording

pytestmark = pytest.mark.xdist_group("crds")
OPERATOR = {"backend": "operator"}
RECORDINGS = {TRAINING_OPERATOR: "tfjob-training-operator", ARENA_TFJOB: "tfjob-arena-tf-operator"}
#: The phase at each recorded step that holds a status.
PHASES = {
    "all-roles": ["Running", "Succeeded"],
    "failed": ["Failed"],
    "missing-image": ["Pending"],
    "restart-exitcode": ["Running", "Running", "Failed"],
    "restart-onfailure-backoff": ["Running", "Failed"],
    "success-all-workers": ["Running", "Succeeded"],
    "clean-running": ["Succeeded"],
}


def read_with_sdk(namespace, name):
    """In an environment of its own, since the SDK holds the `kubernetes` package back."""
    program = (
        "import json, sys; from kubeflow.training import TrainingClient;"
        " job = TrainingClient(namespace=sys.argv[1], job_kind='TFJob').get_job(sys.argv[2]);"
        " print(json.dumps(job.spec.to_dict()))"
    )
    python = install_venv("venv-sdk", ["kubeflow-training"]) / "bin/python"
    return json.loads(subprocess.check_output([python, "-c", program, namespace, name]))


def start_worker(namespace, index=0):
    """As the operator would."""
    job, name = namespace.get("tfjob", "train"), f"train-worker-{index}"
    template = job["spec"]["tfReplicaSpecs"]["Worker"]["template"]
    owner = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "name": "train", "uid": job["metadata"]["uid"]}
    metadata = {**template["metadata"], "name": name, "ownerReferences": [owner]}
    metadata["labels"] |= {"training.kubeflow.org/replica-index": str(index)}
    spec = {**template["spec"], "restartPolicy": "Never"}
    namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    eventually(lambda: namespace.get("pod", name)["status"]["phase"] == "Running", name)


@pytest.mark.in_process
def test_the_operators_pods_are_waited_for_on_resuming_shrinking_and_success(tfjob, namespace):
    running, succeeded = recorded_statuses("tfjob-training-operator/all-roles")
    options = {"enable_dynamic_worker": True, "grace_period": 60, "wait_timeout": 60, **OPERATOR}

    def remove(pod):
        namespace.kubectl("delete", "pod", pod, "--wait=false")
        namespace.kubectl("exec", pod, "--", "touch", "/tmp/exit", check=False)
        eventually(lambda: not namespace.get("pod", pod), f"{pod} to go")

    def ends_only_after(pod, **more):
        with ThreadPoolExecutor() as pool:
            task = pool.submit(tfjob.ok, **options, **more)
            assert not futures.wait([task], timeout=2).done
            remove(pod)
        return task.result()["job"]["phase"]

    with installed(TRAINING_OPERATOR):
        options["command"] = "trap '' TERM; until [ -e /tmp/exit ]; do sleep 0.3; done"
        tfjob.ok(state="suspended", worker={"replicas": 2}, **options)
        start_worker(namespace)
        namespace.kubectl("delete", "pod", "train-worker-0", "--wait=false")
        assert ends_only_after("train-worker-0", worker={"replicas": 2}) == "Pending"

        start_worker(namespace, 0)
        start_worker(namespace, 1)
        set_status(namespace, "tfjob", "train", running)
        assert ends_only_after("train-worker-1", worker={"replicas": 1}, wait=True, wait_for="running") == "Running"

        remove("train-worker-0")
        start_worker(namespace, 1)
        set_status(namespace, "tfjob", "train", succeeded)
        assert ends_only_after("train-worker-1", wait=True) == "Succeeded"


def test_without_an_operator_auto_is_native_and_asking_for_one_says_so(tfjob):
    with installed(without=[TRAINING_OPERATOR]):
        assert tfjob.ok(check=True, backend="auto")["job"]["backend"] == "native"
        assert "has no operator for TFJob kubeflow.org/v1" in tfjob.fails(backend="operator")["msg"]
        refusal = tfjob.fails(scheduling_policy={"min_available": 2}, backend="auto")["msg"]
        assert "scheduling_policy.min_available" in refusal


class TestWithOperator:
    @pytest.fixture(scope="class", params=list(RECORDINGS), ids=["training-operator", "arena"])
    def operator(self, request):
        with installed(request.param):
            yield SimpleNamespace(flat=request.param == ARENA_TFJOB, recordings=RECORDINGS[request.param])

    @needs_upstream_schemas
    def test_every_option_is_stored_in_the_installed_schema(self, operator, tfjob, tmp_path):
        (tmp_path / "a.cfg").write_text("a")
        options = {
            "chief": {}, "ps": {"restart_policy": "Always"}, "evaluator": {}, "worker": {"replicas": 2, "gpus": 1},
            "cpu": 1, "memory": "1Gi", "shm_size": "1Gi", "rdma": True, "tolerations": ["all"], "env": {"A": "$(B)"},
            "data": {"pets": "/data"}, "config_files": {str(tmp_path / "a.cfg"): "/etc/"}, "labels": {"team": "ml"},
            "sync": {"source": "git://code.invalid/repo"}, "clean_pod_policy": "All", "backoff_limit": 2,
            "active_deadline_seconds": 60, "restart_policy": "OnFailure", **OPERATOR,
        }  # fmt: skip
        job = tfjob.four_ways("created", **options)["job"]
        assert (job["backend"], job["reason"], job["gpus"]) == ("operator", "AwaitingOperator", 2)

        stored = tfjob.namespace.get("tfjob", "train")
        policies = stored["spec"] if operator.flat else stored["spec"]["runPolicy"]
        assert (policies["cleanPodPolicy"], policies["backoffLimit"], policies["activeDeadlineSeconds"]) == (
            "All",
            2,
            60,
        )
        worker = stored["spec"]["tfReplicaSpecs"]["Worker"]["template"]
        for labels in (stored["metadata"]["labels"], worker["metadata"]["labels"]):
            assert (labels["app"], labels["release"]) == ("tfjob", "train")
        if not operator.flat:  # The SDK knows only the Training Operator's schema.
            read = read_with_sdk(tfjob.namespace.name, "train")
            sizes = {role: item["replicas"] for role, item in read["tf_replica_specs"].items()}
            (main,) = read["tf_replica_specs"]["Worker"]["template"]["spec"]["containers"]
            assert sizes == {"Chief": 1, "Evaluator": 1, "PS": 1, "Worker": 2}
            assert (main["name"], main["resources"]["limits"]["nvidia.com/gpu"]) == ("tensorflow", "1")
            assert read["run_policy"]["backoff_limit"] == 2

        assert "stays on the operator backend" in tfjob.ok(**{**options, "backend": "native"})["warnings"][-1]
        assert "has not finished" in tfjob.fails(run_key="new", **options)["msg"]
        assert tfjob.ok(run_key="new", replace="always", **options)["job"]["uid"] != job["uid"]
        tfjob.four_ways("deleted", state="absent")
        assert not tfjob.namespace.list("tfjobs")

    @needs_upstream_schemas
    def test_live_settings_are_patched_or_refused_by_name(self, operator, tfjob):
        newer = {
            "enable_dynamic_worker": True,
            "scheduling_policy": {"min_available": "2", "min_resources": {"cpu": 2}},
        }
        if operator.flat:
            assert "enable_dynamic_worker, scheduling_policy" in tfjob.fails(**newer, **OPERATOR)["msg"]
            message = tfjob.fails(pod_template={"enableServiceLinks": False}, backend="operator")["msg"]
            assert "enableServiceLinks" in message
            assert "backend: native" in message
            tfjob.ok(**OPERATOR)
            assert "state: suspended" in tfjob.fails(state="suspended", **OPERATOR)["msg"]
            return
        tfjob.ok(**newer, **OPERATOR)
        assert (
            tfjob.four_ways("patched", worker={"replicas": 3}, state="suspended", **newer)["job"]["phase"]
            == "Suspended"
        )
        spec = tfjob.namespace.get("tfjob", "train")["spec"]
        assert (spec["tfReplicaSpecs"]["Worker"]["replicas"], spec["runPolicy"]["suspend"]) == (3, True)
        assert spec["runPolicy"]["schedulingPolicy"] == {"minAvailable": 2, "minResources": {"cpu": "2"}}

    def test_the_recorded_statuses_give_the_right_phases(self, operator, tfjob):
        scenarios = {**PHASES, **({} if operator.flat else {"suspend": ["Pending", "Running", "Pending"]})}
        for scenario, phases in scenarios.items():
            recorded = f"{operator.recordings}/{scenario}"
            brought = {"definition": recording(recorded)["submitted"], "name": scenario, "state": "present", **OPERATOR}
            tfjob.tasks.ok("tfjob", **brought)
            seen = []
            for status in recorded_statuses(recorded):
                set_status(tfjob.namespace, "tfjob", scenario, status)
                result = tfjob.tasks.run("tfjob", **brought)
                assert (result["changed"], result["failed"]) == (False, result["job"]["phase"] == "Failed")
                seen.append(result["job"]["phase"])
            assert seen == phases, scenario

    def test_what_an_operator_writes_to_the_spec_is_no_drift(self, operator, tfjob):
        tfjob.ok(**OPERATOR)
        theirs = {
            "successPolicy": "",
            "tfReplicaSpecs": {"Worker": {"template": {"spec": {"nodeSelector": {"a": "b"}}}}},
        }
        tfjob.namespace.patch("tfjob", "train", {"spec": theirs})
        tfjob.four_ways("none", **OPERATOR)

    def test_a_wait_keeps_the_log_of_a_pod_that_the_operator_cleans_up(self, operator, tfjob, proxy):
        options = {"command": "echo the cause; until [ -e /tmp/exit ]; do sleep 0.3; done; exit 3", **OPERATOR}
        tfjob.ok(**options)
        start_worker(tfjob.namespace)

        with ThreadPoolExecutor() as pool:
            wait = pool.submit(tfjob.fails, wait=True, **options, **proxy.connection)
            eventually(lambda: any("follow=true" in request.path for request in proxy.requests), "the log")
            tfjob.namespace.kubectl("exec", "train-worker-0", "--", "touch", "/tmp/exit")
            tfjob.await_no_training()
            tfjob.namespace.kubectl("delete", "pod", "train-worker-0")
            set_status(tfjob.namespace, "tfjob", "train", recorded_statuses(f"{operator.recordings}/failed")[-1])
        assert "pod train-worker-0 ended with exit code 3" in wait.result()["msg"]
        assert "the cause" in wait.result()["msg"]
        assert tfjob.fails(**options)["msg"] == wait.result()["msg"]

    def test_a_new_job_blames_no_operator_and_its_retries_are_warned_of(self, operator, tfjob):
        job = tfjob.ok(**OPERATOR)["job"]
        assert (job["reason"], "Check the operator" in job["message"]) == ("AwaitingOperator", False)
        retried = {"name": "other", "check": True, "backoff_limit": 1, **OPERATOR}
        assert "first eviction" in " ".join(tfjob.ok(restart_policy="OnFailure", **retried)["warnings"])
        assert "without end" in tfjob.fails(restart_policy="ExitCode", **retried)["msg"]

    def test_others_jobs_are_listed_and_left_alone_and_their_dumps_can_be_brought(self, operator, tfjob):
        recorded = f"{operator.recordings}/all-roles"
        submitted = recording(recorded)["submitted"]
        name = tfjob.namespace.create(submitted)["metadata"]["name"]
        set_status(tfjob.namespace, "tfjob", name, recorded_statuses(recorded)[0])

        assert [(job["name"], job["phase"]) for job in tfjob.tasks.ok("job_info")["jobs"]] == [(name, "Running")]
        assert "outside this collection" in tfjob.fails(name=name)["msg"]
        dump = tfjob.namespace.kubectl("get", "tfjobs", "-o", "yaml", "--show-managed-fields")
        assert tfjob.tasks.ok("tfjob", definition=dump, force=True, **OPERATOR)["action"] == "replaced"
        assert not tfjob.tasks.ok("tfjob", definition=submitted, **OPERATOR)["changed"]

    def test_auto_takes_the_operator_only_before_a_job_without_a_supervisor(self, operator, tfjob, tmp_path):
        user, auto = tfjob.namespace.account("user", tmp_path), {"backend": "auto"}
        plain = tfjob.ok(state="suspended", **user, **auto)["job"]
        assert (plain["backend"], plain["supervised"]) == ("native", False)
        assert tfjob.ok(state="suspended", **auto)["action"] == "none"

        tfjob.namespace.kubectl("create", "role", "tfjobs", "--verb=*", "--resource=tfjobs.kubeflow.org")
        tfjob.namespace.kubectl(
            "create", "rolebinding", "tfjobs", "--role=tfjobs", f"--serviceaccount={tfjob.namespace.name}:user"
        )
        assert tfjob.ok(name="second", **user, **auto)["job"]["backend"] == "operator"
        assert tfjob.ok(name="third", state="suspended", **auto)["job"]["supervised"]


@pytest.mark.slow
def test_a_run_on_the_operator_gets_its_folder_and_its_record(tfjob, namespace):
    options = {"output": {"claim": "runs"}, **OPERATOR}
    namespace.claim("runs")
    with installed(TRAINING_OPERATOR):
        job = tfjob.ok(**options)["job"]
        start_worker(namespace)
        mounts = namespace.kubectl("exec", "train-worker-0", "--", "grep", " /output ", "/proc/self/mountinfo")
        namespace.kubectl("delete", "pod", "train-worker-0")
        succeeded = recorded_statuses("tfjob-training-operator/all-roles")[-1]
        set_status(namespace, "tfjob", "train", {**succeeded, "completionTime": job["creation_time"]})
        tfjob.ok(state="absent", **OPERATOR)

        again = tfjob.ok(**options)

    assert (job["backend"], job["output"]["path"] in mounts) == ("operator", True)
    assert (again["changed"], again["job"]["run_name"], again["job"]["phase"]) == (False, job["run_name"], "Succeeded")
