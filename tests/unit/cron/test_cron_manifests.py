import json
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError, KubetrainError
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.kinds import KINDS
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.backend import Reading
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.operations.job import job_operation
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.schedule.backend import is_overdue
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.schedule.editing import guard_catch_up, is_outdated
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.schedule.expressions import (
    Schedule,
    format_time,
    now,
)
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.schedule.status import next_runs
from support.intents import intent_from, job_of, render, workload_of

#: Crons as release 1.0.0 stored them. Never regenerate this file: add another for a new format.
STORED = json.loads((Path(__file__).parent / "fixtures" / "stored_v1.json").read_text())
JOB = {
    "name": "pets",
    "image": "pets:1",
    "command": "train --rate $RATE",
    "env": {"RATE": 0.1},
    "labels": {"team": "vision"},
    "annotations": {"owner": "ml"},
    "data": {"pets": "/data"},
    "worker": {"replicas": 2, "gpus": 1},
    "node_selector": {"pool": "gpu"},
    "ttl_seconds_after_finished": 600,
    "active_deadline_seconds": 3600,
    "backoff_limit": 2,
}
RETRIED = {"restart_policy": "OnFailure"}
#: What tells one run from another, or a cron's pods from a job's.
OWN_TO_A_RUN = ("KUBETRAIN_RUN_NAME", "TF_CONFIG", "kubetrain.io/kind", "createdBy", "ttlSecondsAfterFinished", "ttl")


def cron_intent(options):
    return intent_from(options, module="cron_tfjob")


def intent_of(**options):
    return cron_intent({**JOB, "schedule": "0 2 * * *", **options})


def native_cron(intent):
    return render(intent).anchor


def shared(value):
    if isinstance(value, str) and value.startswith('{"'):  # What a supervisor carries.
        return shared(json.loads(value))
    if isinstance(value, list):
        return [shared(item) for item in value if not (isinstance(item, dict) and item.get("name") in OWN_TO_A_RUN)]
    if isinstance(value, dict):
        return {key: shared(item) for key, item in value.items() if key not in OWN_TO_A_RUN}
    return value


def test_a_cron_takes_every_option_of_a_tfjob():
    once, scheduled = (job_operation(module).argument_spec for module in ("tfjob", "cron_tfjob"))

    # No scheduler starts a JobSet.
    assert [name for name in once if once[name] != scheduled[name]] == ["backend"]


def test_a_native_run_is_the_job_that_tfjob_would_make():
    job = render(intent_from(JOB)).anchor

    run = native_cron(intent_of())["spec"]["jobTemplate"]

    assert shared(run["spec"]) == shared(job["spec"])
    assert (run["spec"]["ttlSecondsAfterFinished"], run["metadata"]["labels"]["team"]) == (600, "vision")


@pytest.mark.parametrize(("flat", "label"), [(False, "training.kubeflow.org/job-name"), (True, "tf-job-name")])
def test_an_operator_run_is_the_job_that_tfjob_would_make(flat, label, monkeypatch):
    monkeypatch.setattr(job_of({}, backend="operator").backend, "flat", flat)
    job = render(intent_from({**JOB, **RETRIED}), "operator").anchor["spec"]

    run = render(intent_of(**RETRIED), "operator").anchor["spec"]["template"]["workload"]

    assert shared(run["spec"]) == shared(job)
    name = run["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]["env"][0]
    assert name == {
        "name": "KUBETRAIN_RUN_NAME",
        "valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{label}']"}},
    }


def test_suspending_a_cron_does_not_suspend_its_runs():
    spec = native_cron(intent_of(state="suspended"))["spec"]

    assert (spec["suspend"], spec["jobTemplate"]["spec"]["suspend"]) == (True, False)


def test_secrets_reach_no_annotation():
    cron = native_cron(intent_of(env={"HF_TOKEN": "hunter2-hunter2"}))

    assert "hunter2" not in json.dumps([cron["metadata"], cron["spec"]["jobTemplate"]["metadata"]])


@pytest.mark.parametrize(("roles", "longest"), [({}, 43), ({"worker": {"replicas": 11}}, 42), ({"evaluator": {}}, 40)])
def test_a_name_must_leave_room_for_its_runs(roles, longest):
    assert intent_of(name="n" * longest, **roles).name == "n" * longest
    with pytest.raises(InputError, match=f"Use at most {longest}"):
        intent_of(name="n" * (longest + 1), **roles)


@pytest.mark.parametrize("backend", ["native", "operator"])
def test_a_cron_stored_by_the_first_release_needs_no_change(backend):
    job = job_of(STORED[backend], "cron_tfjob", backend)
    intent = cron_intent(STORED["options"])

    assert job.is_ours
    assert not is_outdated(intent, job)
    assert job.backend.adjuster.plan(workload_of(intent, backend), Reading(job)).patch == {}
    for edit in ({"image": "pets:2"}, {"end_time": None}, {"labels": {}}, {"env": {"HF_TOKEN": "another-token"}}):
        assert is_outdated(cron_intent({**STORED["options"], **edit}), job)


@pytest.mark.parametrize(
    ("minutes_ago", "deadline", "overdue"), [(50, None, False), (80, None, True), (80, 600, False)]
)
def test_a_missed_tick_is_overdue_until_its_starting_deadline(minutes_ago, deadline, overdue):
    status = {"lastScheduleTime": format_time(now() - timedelta(minutes=minutes_ago))}

    assert is_overdue(job_of({"status": status}, "cron_tfjob"), Schedule("@every 1h"), deadline) is overdue


def test_dropping_a_starting_deadline_does_not_replace_a_run_without_consent():
    hourly = {"schedule": "@every 1h", "concurrency_policy": "Replace"}
    status = {"lastScheduleTime": format_time(now() - timedelta(minutes=80)), "active": [{"name": "run-1"}]}
    job = job_of({**native_cron(intent_of(starting_deadline_seconds=600, **hourly)), "status": status}, "cron_tfjob")

    assert guard_catch_up(intent_of(starting_deadline_seconds=600, image="pets:2", **hourly), job) == []
    with pytest.raises(KubetrainError, match="that stops run-1"):
        guard_catch_up(intent_of(**hourly), job)


def test_only_cron_tfjob_needs_the_schedule_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "cronsim", None)

    job = job_of(STORED["native"], "cron_tfjob")

    assert (job.backend.timing(job).schedule, next_runs(job)) == ("0 2 * * MON-FRI", None)
    with pytest.raises(KubetrainError, match="cronsim"):
        intent_of()


def test_job_info_does_not_import_the_schedule_library():
    program = "import sys, ansible_collections.kubetrain.core.plugins.modules.job_info; print('cronsim' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


@pytest.mark.parametrize("module", ["cron_tfjob", "cron_torchjob"])
def test_a_cron_is_listed_only_under_the_kind_of_its_runs(module):
    intent = intent_from({"name": "pets", "image": "train:1", "schedule": "@daily"}, module=module)
    cron = render(intent, "operator").anchor
    schedules = [kind for kind in KINDS.values() if kind.runs]

    assert [kind.name for kind in schedules if kind.backend("operator").is_of_its_kind(cron)] == [module]
