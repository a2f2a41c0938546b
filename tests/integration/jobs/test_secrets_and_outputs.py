"""A Secret's content stays in the cluster, and what a job reports stays whole but for credentials."""

import base64
import urllib.request

from support.cluster import eventually

TOKEN = "hf_Zq8LmN3vXc7Rt2Yw9Kb4"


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
