"""From what was read to the list of writes, without a cluster."""

import base64
import json
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError, KubetrainError
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.kinds import KINDS
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.backend import Adjustment, Reading
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.placement import Placement
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.writes import Create
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile.discovery import Draft, KeptJob, NewJob
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile.lookup import find_job
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile.plan import (
    plan_kept,
    plan_new,
    plan_removal,
)
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile.queueing import Standing
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.schedule.kind import scheduled
from ansible_collections.kubetrain.core.plugins.module_utils._kube.resources import DEPLOYMENT, JOB
from ansible_collections.kubetrain.core.plugins.module_utils._pods.single_node import claims_of
from support.intents import intent_of, is_kept, job_of, pod_of, render, workload_of

KEY = {"gcs_credentials": {"content": {"id": "new"}}}


def kept(job, intent, **found):
    return KeptJob(job, workload_of(intent), Adjustment(), Standing(intent), **found)


def existing(condition=None, made_by="tfjob", seen_by=None, **options):
    anchor = render(intent_of(made_by, **options)).anchor
    anchor["metadata"]["uid"] = "uid"
    anchor["status"] = {"conditions": [{"type": condition, "status": "True"}] if condition else []}
    return job_of(anchor, seen_by or made_by)


def steps(plan):
    return [f"{type(write).__name__} {getattr(write, 'manifest', {}).get('kind', '')}".strip() for write in plan.writes]


@pytest.mark.parametrize(
    ("condition", "options", "kept"),
    [
        (None, {}, True),
        (None, {"rerun": "always"}, True),
        (None, {"labels": {"a": "b"}, "state": "suspended"}, True),
        (None, {"run_key": 2}, "has not finished, differs in run_key"),
        (None, {"run_key": 2, "replace": "always"}, False),
        ("Complete", {"rerun": "failed"}, True),
        ("Complete", {"rerun": "always"}, False),
        ("Complete", {"run_key": 2}, False),
        ("Complete", {"run_key": 2, "replace": "never"}, "replace is never"),
        ("Failed", {}, True),
        ("Failed", {"rerun": "failed"}, False),
    ],
)
def test_a_job_is_thrown_away_only_with_consent(condition, options, kept):
    if isinstance(kept, str):
        with pytest.raises(KubetrainError, match=kept):
            is_kept(intent_of(**options), existing(condition))
    else:
        assert is_kept(intent_of(**options), existing(condition)) is kept


@pytest.mark.parametrize(
    ("made_by", "made_with", "formerly", "taken"),
    [
        ("tfjob", {}, "tfjob", True),
        ("tfjob", {}, None, False),
        ("tfjob", {"worker": {"replicas": 2}}, "tfjob", False),
        ("tfjob", {"chief": {}, "ps": {}}, "tfjob", False),
        ("etjob", {}, "tfjob", False),
    ],
)
def test_formerly_takes_over_a_tfjob_of_one_pod_and_nothing_else(made_by, made_with, formerly, taken):
    anchor = existing("Complete", made_by, **made_with).anchor
    client = SimpleNamespace(namespace="ml", get=lambda resource, *_: anchor if resource == JOB else None)
    job = find_job(client, KINDS["batch_job"], "pets", formerly=formerly)
    intent = intent_of("batch_job", **({"formerly": formerly} if formerly else {}))

    if taken:
        assert is_kept(intent, job)
        assert steps(plan_removal(job, False)) == ["RemoveAnchor"]
    else:
        for attempt in (lambda: is_kept(intent, job), lambda: plan_removal(job, False)):
            with pytest.raises(KubetrainError, match=f"was made by {made_by} and was left alone"):
                attempt()


def test_tfjob_deletes_only_a_batch_job_that_took_its_place():
    successor = existing(made_by="batch_job", seen_by="tfjob", formerly="tfjob")

    assert steps(plan_removal(successor, False)) == ["RemoveAnchor"]
    with pytest.raises(KubetrainError, match="was made by batch_job"):
        plan_removal(existing(made_by="batch_job", seen_by="tfjob"), False)


def test_a_replacement_gets_its_account_before_the_old_job_goes_and_its_companions_after_the_lock():
    intent, kind = intent_of(**KEY), KINDS["tfjob"]
    draft = Draft(render(intent), prerequisites=[Create({"kind": "Role"})])

    plan = plan_new(NewJob(kind, kind.backend("native"), workload_of(intent), draft, existing("Complete")))

    assert plan.action == "replaced"
    assert steps(plan) == [
        "Create Role",
        "RemoveAnchor",
        "CreateAnchor Job",
        "Create Secret",
        "Own Service",
        "StartRoles",
    ]


@pytest.mark.parametrize(
    ("stored", "expected"), [('{ "id": "new" }', []), ('{"id": "old"}', ["Patch"]), ("x", ["Patch"])]
)
def test_a_key_is_stored_only_when_it_differs(stored, expected):
    ours = {"manager": "kubetrain", "fieldsV1": {"f:data": {"f:user-gcp-sa.json": {}}}}
    data = {"user-gcp-sa.json": base64.b64encode(stored.encode()).decode()}
    secret = {"metadata": {"managedFields": [ours]}, "data": data}

    plan = plan_kept(kept(existing(**KEY), intent_of(**KEY), key_secret=secret))

    assert (steps(plan), plan.action) == (expected, "patched" if expected else "none")


def test_an_outdated_tensorboard_goes_before_the_record_forgets_it():
    found = kept(existing(tensorboard=True), intent_of(), outdated=[(DEPLOYMENT, {})])

    assert steps(plan_kept(found)) == ["Delete", "PatchAnchor"]


@pytest.mark.parametrize(("options", "exact"), [({}, True), ({"workers": 1}, False)])
def test_a_size_that_was_read_is_written_back_only_to_the_version_that_had_it(options, exact):
    intent = intent_of("etjob", labels={"a": "b"}, **options)

    (write,) = plan_kept(kept(existing(made_by="etjob"), intent)).writes

    assert (write.exact, write.patch["metadata"]["uid"]) == (exact, "uid")


def test_suspending_halts_the_roles_that_still_run():
    roles = {"chief": {}, "ps": {}, "worker": {}}
    job, workload = existing(**roles), workload_of(intent_of(state="suspended", **roles))
    found = [
        {"metadata": {"name": "runs"}, "spec": {"suspend": False}},
        {"metadata": {"name": "halted"}, "spec": {"suspend": True}},
        {"metadata": {"name": "ended"}, "spec": {}, "status": {"conditions": [{"type": "Complete", "status": "True"}]}},
    ]

    adjustment = job.backend.adjuster.plan(workload, Reading(job, {JOB: found}))

    assert adjustment.patch == {"spec": {"suspend": True}}
    assert [(write.name, write.patch) for write in adjustment.writes] == [("runs", {"spec": {"suspend": True}})]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicas": 0}, "replicas: 0 is not a whole number of at least 1"),
        ({"replicas": 2001}, "from 1 to 2000"),
        ({"image": " "}, "image is required."),
        ({"restart_policy": "always"}, "batch_job ml/pets could never finish"),
        ({"name": "x" * 55}, "Use at most 54"),
        ({"pod_template": {"containers": [{"name": "tensorflow"}]}}, "The main one is named main"),
    ],
)
def test_bad_options_of_a_batch_job_are_refused_by_name(options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        render(intent_of("batch_job", **options))


def test_a_roles_claims_are_its_own_and_a_digest_makes_no_job_different():
    digest = "sha256:" + "a" * 64
    plain = intent_of(data={"all": "/data"}, chief={"data": {"own": "/data", "out": "/out"}}, ps={})
    checked = intent_of(
        data=[{"claim": "all", "path": "/data", "digest": digest.upper()}, {"claim": "other", "digest": "a" * 64}],
        chief={"data": {"own": "/data", "out": "/out"}},
        ps={"data": {"claim": "other", "digest": digest}},
    )

    assert checked.identity == plain.identity
    assert [(each.claim, each.digest) for each in checked.expected_data] == [("all", digest), ("other", digest)]
    assert [claims_of(pod_of(plain, role)) for role in ("chief", "ps")] == [["out", "own"], ["all"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": [{"claim": "a", "path": "/a", "digest": "v2"}]}, "is not one that pvc_data returns"),
        ({"data": [{"claim": "a", "sub_path": "b", "digest": "a" * 64}]}, "not an absolute path"),
        ({"secrets": {"a": "/x"}, "worker": {"data": {"b": "/x"}}}, "mounted twice"),
        ({"worker": {}, "evaluator": {}, "wait_for_evaluator": True}, "cannot wait for the evaluator"),
    ],
)
def test_bad_data_and_what_the_operator_cannot_do_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        render(intent_of(**options), "operator")


def test_any_kind_can_be_scheduled():
    kind = scheduled(KINDS["batch_job"])
    timing = intent_of("cron_tfjob", schedule="@daily").timing
    intent, (backend,) = (
        replace(intent_of("batch_job", replicas=3, backoff_limit=0), kind=kind.name, timing=timing),
        kind.backends,
    )

    run = backend.render(kind.connected(intent, backend, Placement()), lambda _role, pod: pod).anchor["spec"][
        "jobTemplate"
    ]

    assert (kind.name, run["metadata"]["labels"]["kubetrain.io/kind"]) == ("cron_batch_job", "batch_job")
    assert '\\"completions\\":3' in json.dumps(run["spec"]) and "successPolicy" not in run["spec"]
