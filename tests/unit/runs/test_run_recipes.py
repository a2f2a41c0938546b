"""What is part of a recipe, and what a task does about the runs that it finds."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError, KubetrainError
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.inputs import Inputs
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.sealing import sealed
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile.past import Past
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile.rerun import decide_run
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.runs.recipe import has_recipe
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.runs.run import Run
from support.intents import intent_of, is_kept, job_of, pod_of, render

OUTPUT = {"output": {"claim": "runs"}, "env": {"API_TOKEN": "tok-9f8e7d6c5b"}}
STORED = json.loads((Path(__file__).parent / "stored" / "run-format-1.json").read_text())
CLAIM = {"metadata": {"uid": "claim-1"}}
SHARED_MEMORY = {
    "containers": [{"name": "tensorflow", "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}]}],
    "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}],
}


def in_container(**fields):
    return {"pod_template": {"containers": [fields]}}


@pytest.mark.parametrize(
    ("options", "is_same"),
    [
        ({"cpu": 2, "memory": "1Gi", "shm_size": "1Gi"}, True),
        ({"node_selector": {"a": "b"}, "tolerations": ["all"], "priority_class": "high", "queue": "q"}, True),
        ({"backoff_limit": 3, "restart_policy": "OnFailure", "active_deadline_seconds": 9, "grace_period": 1}, True),
        ({"scheduling_policy": {"queue": "q"}, "ttl_seconds_after_finished": 5, "labels": {"a": "b"}}, True),
        ({"worker": {"memory": "1Gi"}}, True),
        (in_container(name="tensorflow", resources={"limits": {"memory": "1Gi"}}), True),
        ({"pod_template": {"affinity": {"nodeAffinity": {}}, "tolerations": [{"operator": "Exists"}]}}, True),
        (in_container(resources={"limits": {"nvidia.com/gpu": 1}}), False),
        (in_container(workingDir="/a"), False),
        ({"gpus": 1}, False),
        ({"worker": {"replicas": 2}}, False),
        ({"run_key": "new"}, False),
        ({"image": "train:2"}, False),
        ({"env": {"API_TOKEN": "tok-another-one"}}, True),
        ({"env": {}, "secret_env": {"API_TOKEN": {"secret": "hub"}}}, True),
        ({"secret_env": {"DATA_URL": {"secret": "hub"}}}, False),
        ({"image_pull_secrets": ["a"], "rdma": True, "gcs_credentials": {"secret": "b"}}, True),
        ({"pod_template": {"imagePullSecrets": [{"name": "a"}], "schedulingGates": [{"name": "b"}]}}, True),
        (in_container(name="tensorflow", resources={"limits": {"hugepages-2Mi": "1Gi", "rdma/ib": 1}}), True),
        ({"pod_template": SHARED_MEMORY}, True),
        ({"worker": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}}, True),
        ({"worker": {"annotations": {"example.com/gpus": "2"}}}, False),
        ({"output": {"claim": "other"}}, False),
    ],
)
def test_what_is_part_of_a_recipe(options, is_same):
    recorded, wanted = intent_of(**OUTPUT).identity, intent_of(**{**OUTPUT, **options}).identity

    assert has_recipe(sealed(recorded), wanted) is has_recipe(sealed(wanted), recorded) is is_same


def run(phase, age=1, **fields):
    stored = Run.read(STORED)
    result = {**stored.result, "phase": phase, "run_name": f"run-{age}", "creation_time": f"2026-01-0{age}T00:00:00Z"}
    return replace(stored, **{"identity": sealed(intent_of(**OUTPUT).identity), "result": result, **fields})


PRUNED = {"metadata": {"annotations": {"kubetrain.io/pruning": "true"}}}


@pytest.mark.parametrize(
    ("runs", "options", "expected"),
    [
        ([run("Succeeded")], {"memory": "1Gi", "rerun": "failed"}, ("recalls", "run-1")),
        ([run("Succeeded"), run("Succeeded", 2), run("Failed", 3)], {}, ("recalls", "run-2")),
        ([run("Succeeded")], {"rerun": "always"}, None),
        ([run("Succeeded")], {"run_key": "new"}, None),
        ([run("Succeeded", claim_uid="earlier")], {}, None),
        ([run("Succeeded", stored=PRUNED)], {}, None),
        ([run("Succeeded", kind="torchjob")], {}, None),
        ([run("Failed")], {}, ("recalls", "run-1")),
        ([run("Failed")], {"memory": "1Gi"}, ("resumes", "run-1")),
        ([run("Failed")], {"rerun": "failed"}, ("resumes", "run-1")),
        ([run("Failed", resumable=True)], {}, ("resumes", "run-1")),
        ([run("Failed", resumable=True)], {"on_interruption": "fail"}, ("recalls", "run-1")),
        ([run("Running")], {}, ("resumes", "run-1")),
    ],
)
def test_the_course_once_the_job_is_gone(runs, options, expected):
    decision = decide_run(intent_of(**OUTPUT, **options), None, Past(CLAIM, runs), None, Inputs)

    recalled = decision.recalled and ("recalls", decision.recalled.run_name)
    assert (recalled or (decision.resumption and ("resumes", decision.resumption.run_name))) == expected


@pytest.mark.parametrize(("env", "version"), [({"HF_TOKEN": f"hf_{'a' * 34}"}, 1), ({"DB_PASSWORD": "hunter2"}, 2)])
def test_a_record_that_an_earlier_release_would_misread_has_a_later_format(env, version):
    intent = intent_of(**{**OUTPUT, "env": env})
    job = job_of(render(intent).anchor)
    stored = replace(Run.read(STORED), identity=job.record.identity).manifest()

    assert json.loads(job.anchor["metadata"]["annotations"]["kubetrain.io/intent"])["version"] == version
    assert json.loads(stored["data"]["run.json"])["version"] == version
    assert is_kept(intent, job) and has_recipe(Run.read(stored).identity, intent.identity)


def test_format_1_opens_whole():
    stored = Run.read(STORED)

    assert (stored.succeeded, stored.is_on(CLAIM), stored.result["outputs"]) == (True, True, {"loss": 1, "starts": 1})
    assert (stored.folder, stored.ledger.number) == (stored.result["output"]["path"], 1)
    assert stored.manifest() == STORED


@pytest.mark.parametrize(
    ("text", "complaint"),
    [('{"version": 3}', "Upgrade"), ('{"version": 1}', "damaged"), ("[", "damaged"), ("7", "damaged")],
)
def test_a_record_that_cannot_be_read_is_never_guessed_at(text, complaint):
    with pytest.raises(KubetrainError, match=complaint):
        Run.read({**STORED, "data": {"run.json": text}})


@pytest.mark.parametrize(("module", "backend"), [("tfjob", "operator"), ("torchjob", "jobset"), ("etjob", "operator")])
def test_every_backend_mounts_the_runs_folder(module, backend):
    intent = intent_of(module, command="train", output={"claim": "runs", "path": "/out/"})

    text = json.dumps(render(intent, backend).anchor["spec"])

    assert '"mountPath": "/out", "subPath": "runs/run"' in text
    assert '{"name": "KUBETRAIN_OUTPUT_DIR", "value": "/out"}' in text


def test_a_claim_that_is_both_data_and_output_is_one_volume():
    assert len(pod_of(intent_of(data={"runs": "/data"}, **OUTPUT), "worker")["spec"]["volumes"]) == 1


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"output": {"path": "/out"}}, "output.claim"),
        ({"output": {"claim": "runs", "path": "out"}}, "absolute"),
        ({"worker": {"data": {"a": "/output"}}}, "mounted twice"),
        ({"env": {"KUBETRAIN_RUN_NAME": "mine"}}, "Leave it out"),
    ],
)
def test_a_bad_output_is_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        intent_of(**{**OUTPUT, **options})
