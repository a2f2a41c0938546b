"""A Secret's content stays in the cluster, and what a job reports stays whole but for credentials."""

import base64
import urllib.request

import pytest
from support.cluster import eventually

TOKEN = "hf_Zq8LmN3vXc7Rt2Yw9Kb4"
#: Nothing shows it to be a secret but where it comes from.
PRINTED = "correct horse battery"


def test_a_task_sees_that_a_secret_exists_without_being_sent_its_content(tfjob, namespace, proxy, tmp_path):
    # `kubectl apply` copies the content into the metadata.
    manifest = f"{{apiVersion: v1, kind: Secret, metadata: {{name: hub}}, stringData: {{T: {TOKEN}}}}}"
    (tmp_path / "secret.yml").write_text(f"---\n{manifest}")
    namespace.kubectl("apply", "-f", tmp_path / "secret.yml")

    result = tfjob.ok(secret_env={"T": {"secret": "hub"}}, secrets={"lost": "/lost"}, check=True, **proxy.connection)

    assert [warning.split(",")[0] for warning in result["warnings"]] == ["Secret lost does not exist"]
    (asked,) = (request for request in proxy.requests if "/secrets/hub" in request.path)
    again = urllib.request.Request(proxy.url + asked.path, headers={"Accept": asked.headers["accept"]})
    with urllib.request.urlopen(again) as response:
        answer = response.read()
    assert TOKEN.encode() not in answer and base64.b64encode(TOKEN.encode()) not in answer


@pytest.mark.parametrize(
    "start",
    [{"command": ["timeout", "60", "sh", "-c"]}, {"command": ["/bin/sh", "-c"], "env": {"PATH": "/nowhere"}}],
    ids=["no runner", "no python"],
)
def test_a_secret_that_its_pod_cannot_mask_is_in_no_result_or_record(tfjob, namespace, start):
    result, stored = _after_printing_a_secret(tfjob, namespace, **start)

    assert "the key is ********" in result["msg"] and "the key is ********" in stored
    assert PRINTED not in str(result) + stored


def test_without_a_supervisor_or_a_runner_the_log_of_a_job_with_a_secret_is_not_stored(tfjob, namespace, as_editor):
    result, stored = _after_printing_a_secret(tfjob, namespace, command=["timeout", "60", "sh", "-c"])

    assert not result["job"]["supervised"] and "the key is" in result["msg"]
    assert "kubetrain.io/verdict" in stored and "run.json" in stored and PRINTED not in stored


def _after_printing_a_secret(tfjob, namespace, **start):
    """The failed task's result, and the job and the run's record as text."""
    namespace.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"K": PRINTED}})
    namespace.claim("runs")
    options = {"secret_env": {"K": {"secret": "db"}}, "output": {"claim": "runs"}, "backoff_limit": 0, "wait": True}
    result = tfjob.fails(**start, args=['echo "the key is" "$K"; exit 3'], **options)
    return result, str(namespace.kubectl("get", "jobs,configmaps", "-o", "json"))


def test_outputs_keep_their_paths_and_hide_a_token_with_and_without_their_pods(tfjob, namespace):
    report = """printf '{"model": "/data/postgres/1", "used": "%s"}' "$HF_TOKEN" >/dev/termination-log"""
    options = {"command": report, "env": {"DB_PASSWORD": "postgres", "HF_TOKEN": TOKEN}, "wait": True}
    tfjob.ok(name="kept", **options)
    tfjob.ok(name="cleaned", clean_pod_policy="All", **options)
    eventually(lambda: not any(name.startswith("cleaned-worker") for name in namespace.names("pods")), "the clean-up")

    jobs = tfjob.tasks.ok("job_info")["jobs"]

    assert [job["outputs"] for job in jobs] == [{"model": "/data/postgres/1", "used": "********"}] * 2


def test_a_servers_metrics_come_back_as_they_were_given(lab):
    metrics = {"iou": 0.5, "report": "precision and recall\n" * 60}
    lab.store("a")

    assert lab.serve("a", metrics=metrics)["metrics"] == metrics
