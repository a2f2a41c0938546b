"""What is shown and stored of a job whose program prints a value of `secret_env`."""

import json
from collections import defaultdict
from unittest.mock import Mock

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.logs import (
    last_lines,
    logs_to_store,
    with_logs,
)
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.status import Observation
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.verdict import Outcome, verdict_patch
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.evidence import EvidenceKeeper
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.model import Assignment
from support.intents import intent_of, job_of, render
from support.observing import failed, observe
from support.pods import ended

SECRET, SECRET_ENV = "correct horse battery", {"secret_env": {"KEY": {"secret": "db"}}}
POD, UUID = "train-worker-0", "550e8400-e29b-41d4-a716-446655440000"


def supervised(pod, log, secret=SECRET, **options):
    """The job once its supervisor has stored the verdict. Without a `secret`, that had yet to be made."""
    anchor = render(intent_of(**options)).anchor
    anchor["metadata"]["uid"] = "uid"
    variables = defaultdict(str)
    for entry in anchor["spec"]["template"]["spec"]["containers"][0]["env"]:
        if value := secret if "secretKeyRef" in entry.get("valueFrom", {}) else entry.get("value"):
            variables[entry["name"]] = value
    job = Assignment.from_environment(variables)
    evidence = EvidenceKeeper(job, lambda *_: last_lines(log, 100)).for_verdict([pod])
    patch = verdict_patch("uid", Outcome("Succeeded", "Succeeded", ""), None, evidence, job.mask)
    anchor["metadata"]["annotations"] |= patch["metadata"]["annotations"]
    return with_logs(Mock(log_tail=lambda *_: log), Observation(job_of(anchor), [pod]), 1000)


@pytest.mark.parametrize("runner", [False, True], ids=["no runner", "no python"])
def test_the_supervisors_copy_stands_in_for_a_log_with_a_secret(runner):
    seen = supervised(ended(runner=runner), f"{'*' * 40}\nkey {SECRET}\n", **SECRET_ENV)

    assert seen.logs == logs_to_store(seen) == {POD: f"{'*' * 40}\nkey ********\n"}


@pytest.mark.parametrize("options", [{}, SECRET_ENV])
def test_a_log_that_a_task_can_mask_is_shown_at_full_length(options):
    log = "step\n" * 999 + "wrote to postgres\n"

    assert supervised(ended(runner=True), log, env={"DB_PASSWORD": "postgres"}, **options).logs == {POD: log}


@pytest.mark.parametrize(("runner", "stored"), [(False, {}), (True, {POD: "key\n"})])
def test_a_supervisor_that_began_before_the_secret_stores_only_a_runners_log(runner, stored):
    assert logs_to_store(supervised(ended(runner=runner), "key\n", secret=None, **SECRET_ENV)) == stored


@pytest.mark.parametrize(
    ("secret", "outputs", "kept"),
    [
        ("123456", {"loss": 0.123456}, {"loss": 0.123456}),
        ("postgres", ["/data/postgres/1", "postgres"], ["/data/postgres/1", "********"]),
        ("postgres", ["user:\npostgres"], ["user:\n********"]),
        ("12345678", {"pin": 12345678, "a": "b: 12345678, c"}, {"pin": "********", "a": "b: ********, c"}),
        (UUID, [f"https://h/ping/{UUID}", f"key:\n{UUID}"], ["https://h/ping/********", "key:\n********"]),
        ("xK9mQ2vLp7Zr", ["/hook/xK9mQ2vLp7Zr/1"], ["/hook/********/1"]),
        (SECRET, {"used": f"with {SECRET}"}, {"used": "with ********"}),
    ],
)
@pytest.mark.parametrize("lead", ["\n", "\ufeff"])
def test_outputs_keep_their_numbers_and_paths(secret, outputs, kept, lead):
    pod = ended(runner=False)
    pod["status"]["containerStatuses"][0]["state"]["terminated"]["message"] = lead + json.dumps(outputs)

    assert supervised(pod, "", secret, **SECRET_ENV).as_result()["outputs"] == kept


@pytest.mark.parametrize(
    ("options", "runner", "is_stored"),
    [
        (SECRET_ENV, False, False),
        (SECRET_ENV, None, False),
        (SECRET_ENV, True, True),
        ({"sync": {"source": "https://git.example.com/code.git", "secret": "git"}}, False, True),
    ],
)
def test_without_a_supervisor_only_a_log_that_cannot_hold_a_secret_is_stored(options, runner, is_stored):
    seen = observe(options, failed(1), present=[ended(code=1, runner=runner)], logs={POD: "log\n"})

    assert bool(logs_to_store(seen)) is is_stored
