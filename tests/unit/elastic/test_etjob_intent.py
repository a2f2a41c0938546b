import ast
import json
import subprocess
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.backends.elastic_operator import scalers
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.placement import Placement
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.status import Observation
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile.plan import metadata_patch
from ansible_collections.kubetrain.core.plugins.module_utils._programs import elastic_pod
from support.elastic import DOCUMENT_COMMAND
from support.intents import intent_from, is_kept, job_of, render, workload_of
from support.recordings import recording


def intent_of(**options):
    return intent_from({"name": "et", "image": "train:1", **options}, module="etjob")


def native_pods(intent):
    workloads = render(intent).later
    return {item["metadata"]["labels"]["kubetrain.io/role"]: item["spec"]["template"]["spec"] for item in workloads}


def operator_pods(intent):
    roles = render(intent, "operator").anchor["spec"]["etReplicaSpecs"]
    return {role: spec["template"]["spec"] for role, spec in roles.items()}


def operator_job(anchor):
    return job_of(anchor, "etjob", "operator")


def variables(pod):
    return {item["name"]: item.get("value") for item in pod["containers"][0]["env"]}


on_both_backends = pytest.mark.parametrize("pods_of", [native_pods, operator_pods])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_workers": 3, "workers": 2}, "2 is below min_workers"),
        ({"max_workers": 3, "workers": 4}, "4 is above max_workers"),
        ({"workers": 0}, "0 is below min_workers"),
        ({"min_workers": 0}, "min_workers: 0 is not a whole number of at least 1"),
        ({"max_workers": 2001}, "from 1 to 2000"),
        ({"min_workers": 3, "max_workers": 2}, "3 is above max_workers"),
        ({"workers": 2, "worker": {"replicas": 3}}, "one setting"),
        ({"launcher": {"replicas": 2}}, "exactly one launcher"),
        ({"restart_policy": "Always"}, "could never finish"),
        ({"worker": {"args": ["-v"]}}, "needs worker.command"),
        ({"labels": {"kueue.x-k8s.io/queue-name": "gpus"}}, "Kueue cannot queue"),
        ({"name": "x" * 46}, "Use at most 45"),
    ],
)
def test_bad_options_are_refused_with_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        native_pods(intent_of(**options))


def test_the_size_and_spelt_out_defaults_do_not_make_a_different_job():
    spelt_out = intent_of(worker={"replicas": "3"}, min_workers="1", max_workers=1000, attach_mode="ssh")

    assert spelt_out.identity == intent_of(workers=2).identity == intent_of().identity
    assert (spelt_out.live.replicas, intent_of(min_workers=2).live.replicas) == ({"worker": 3}, {"worker": 2})


@on_both_backends
def test_each_role_gets_its_own_placement_and_only_workers_get_gpus(pods_of):
    roles = {"launcher": {"node_selector": {"capacity": "fixed"}}, "worker": {"node_selector": {"capacity": "spot"}}}

    pods = pods_of(intent_of(command=["train"], gpus=2, node_selector={"zone": "a"}, **roles))

    launcher, worker = (pods[role]["containers"][0] for role in ("launcher", "worker"))
    assert pods["launcher"]["nodeSelector"] == {"zone": "a", "capacity": "fixed"}
    assert pods["worker"]["nodeSelector"] == {"zone": "a", "capacity": "spot"}
    assert (launcher.get("resources"), worker["resources"]["limits"]) == (None, {"nvidia.com/gpu": "2"})
    assert launcher["command"] == ["train"] != worker.get("command")


@on_both_backends
@pytest.mark.parametrize(("gpus", "counts"), [(2, "-np 6 --min-np 2 --max-np 18"), (0, "-np 3 --min-np 1 --max-np 9")])
def test_the_folded_command_of_arenas_guide_counts_processes(pods_of, gpus, counts):
    launcher = pods_of(intent_of(command=f"echo {DOCUMENT_COMMAND}", gpus=gpus, workers=3, max_workers=9))["launcher"]
    command = [word.replace("$$", "$") for word in launcher["containers"][0]["command"]]

    printed = subprocess.check_output(
        command, env={**variables(launcher), "workers": "3", "KUBETRAIN_ATTEMPT": "0"}, text=True
    )

    assert printed.startswith(f"horovodrun {counts} --host-discovery-script ")


@on_both_backends
def test_a_program_on_cpus_is_told_that_it_has_no_gpus(pods_of):
    for pod in pods_of(intent_of(command="train --gpus $gpus")).values():
        assert (variables(pod)["gpus"], variables(pod)["KUBETRAIN_SLOTS"]) == ("0", "1")


def test_the_operator_is_told_the_attach_mode_and_slots_that_it_cannot_count():
    intent = intent_of(attach_mode="kubexec", gpus=4, gpu_resource="amd.com/gpu")

    spec = render(intent, "operator").anchor["spec"]

    assert (spec["launcherAttachMode"], spec["slotsPerWorker"]) == ("kubexec", 4)
    assert [item["kind"] for item in workload_of(intent, "operator").companions] == ["ConfigMap"]


def test_each_job_gets_a_key_of_its_own():
    first, second = (workload_of(intent_of()).companions[0]["data"]["id_rsa"] for _ in range(2))
    assert first != second


def test_discovery_keeps_its_last_answer_while_dns_has_none(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(elastic_pod, "PRIVATE", str(tmp_path))
    printed = []
    for answer in ([], ["10.0.0.1", "10.0.0.2"], [], ["10.0.0.2"]):
        monkeypatch.setattr(elastic_pod, "ready_workers", lambda _service, answer=answer: answer)
        elastic_pod.discover("workers", "4")
        printed.append(capsys.readouterr().out)

    assert printed == ["", "10.0.0.1:4\n10.0.0.2:4\n", "10.0.0.1:4\n10.0.0.2:4\n", "10.0.0.2:4\n"]


def test_the_pods_program_is_written_for_the_python_of_old_horovod_images():
    source = Path(elastic_pod.__file__).read_text()
    ast.parse(source, feature_version=(3, 6))
    assert "__future__" not in source


def replay(scenario):
    recorded = recording(f"trainingjob-et-operator/{scenario}")
    steps = [step for step in recorded["steps"] if step.keys() & {"object", "status"}]
    return [
        operator_job(step.get("object") or {**recorded["createResponse"], "status": step["status"]}) for step in steps
    ]


class TestRecordedOperator:
    @pytest.mark.parametrize(
        ("scenario", "phases"),
        [
            ("succeeded", ["Running", "Succeeded", "Succeeded"]),
            ("failed", ["Failed"]),
            ("restart-onfailure", ["Running", "Failed"]),
            ("scale-errors", ["Running"] * 4),
            ("worker-without-sshd", ["Pending"]),
        ],
    )
    def test_the_phase(self, scenario, phases):
        assert [job.state.phase for job in replay(scenario)] == phases

    def test_the_size_follows_the_scalers(self):
        assert [Observation(job).as_result()["workers"] for job in replay("scale")] == [2, 3, 3, 4, 3, 1, 1, 2]

    def test_a_failure_that_will_be_retried_is_not_final(self):
        anchor = replay("restart-onfailure")[-1].anchor
        anchor["status"]["restartCount"] = 0
        assert not operator_job(anchor).state.finished

    def test_a_worker_without_sshd_is_diagnosed(self):
        labels = {"training-job-role": "worker", "replica-index": "0"}
        ended = {"name": "et", "state": {"terminated": {"exitCode": 127}}}
        pod = {
            "metadata": {"name": "worker-0", "uid": "1", "labels": labels},
            "spec": {"containers": [{"name": "et"}]},
            "status": {"phase": "Failed", "containerStatuses": [ended]},
        }

        (problem,) = Observation(replay("worker-without-sshd")[0], [pod]).problems

        assert (problem.finding.reason, problem.finding.hopeless) == ("MissingSshd", True)


class TestStoredFormat1:
    """This file is what release 1.0.0 stored. Never edit it: every later release must read it."""

    @pytest.fixture
    def stored(self):
        return json.loads(Path(__file__).with_name("stored").joinpath("etjob-format-1.json").read_text())

    def test_the_same_options_change_nothing(self, stored):
        intent, job = intent_of(**stored["options"], workers=5), job_of(stored["anchor"], "etjob")

        assert is_kept(intent, job)
        assert metadata_patch(intent, Placement(), job) == {}
        assert Observation(job).as_result().items() >= {"workers": 5, "min_workers": 2, "max_workers": 8}.items()

    def test_a_claimed_resize_names_the_same_scaler(self, stored):
        stored["anchor"]["metadata"]["annotations"]["kubetrain.io/resize"] = stored["operator_claim"]
        job = operator_job(stored["anchor"])

        scaler = scalers.Request.last_of(job).manifest(job)

        assert (scaler["metadata"]["name"], scaler["spec"]["toAdd"]) == (f"spirals-{job.uid[:8]}-3", {"count": 3})
