import pytest
from support.cluster import eventually
from support.tasks import COLLECTION

FIRST = [{"content": "1", "dest": "set/a"}, {"content": "1", "dest": "other/a"}]
NEW = [{"content": "2", "dest": "set/a"}]
REMOVAL = {"name": "data", "state": "absent", "delete_data": True}
THROUGH_TEMPLATE = {
    "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}],
    "containers": [{"volumeMounts": [{"name": "v", "mountPath": "/set", "subPath": "set"}]}],
}


@pytest.mark.in_process
def test_a_suspended_job_of_any_kind_keeps_the_paths_that_it_mounts(tasks, namespace, image, tmp_path):
    tasks.ok("pvc_data", name="data", size="1Gi", sources=FIRST)
    held = {"image": image, "command": ["true"], "state": "suspended"}
    data = [{"claim": "data", "path": "/set", "sub_path": "set"}]
    jobs = [
        ("batch_job", {"name": "batch", "data": data}),
        ("etjob", {"name": "elastic", "data": data}),
        ("tfjob", {"name": "supervised", "ps": {"replicas": 1}, "chief": {"pod_template": THROUGH_TEMPLATE}}),
    ]
    for module, options in jobs:
        tasks.ok(module, **held, **options)
    tasks.ok("cron_tfjob", name="nightly", schedule="0 0 1 1 *", data={"data": "/data"}, **held)
    for name in ("role.yml", "data-role.yml"):
        namespace.kubectl("apply", "-f", COLLECTION / "docs/awx" / name)
    awx = namespace.account("awx", tmp_path, role="awx-training-data")
    named = "jobs batch (Suspended), elastic (Suspended), supervised (Suspended)"

    assert f"in use by {named}" in tasks.fails("pvc_data", name="data", sources=NEW, **awx)["msg"]
    assert f"held by {named}" in tasks.fails("pvc_data", **REMOVAL)["msg"]
    elsewhere = [{"content": "2", "dest": "other/a"}, {"content": "2", "dest": "set/added"}]
    result = tasks.ok("pvc_data", name="data", sources=elsewhere, **awx)
    assert result["changed"] and result["in_use_by"] == [{"pod": "", "job": options["name"]} for _, options in jobs]

    namespace.patch("role", "awx-training-data", {"rules": namespace.get("role", "awx-training-data")["rules"][:4]})
    eventually(lambda: not tasks.ok("pvc_data", name="data", **awx)["in_use_by"], "the older Role to hold")
    assert "may not list jobs" in tasks.fails("pvc_data", name="data", sources=NEW, **awx)["msg"]

    for module, options in jobs:
        tasks.ok(module, name=options["name"], state="absent")
    assert "schedule nightly cannot start" in tasks.ok("pvc_data", **REMOVAL)["warnings"][0]


@pytest.mark.in_process
def test_a_finished_job_frees_the_data_and_its_teardown_can_be_previewed(tasks, namespace, image):
    tasks.ok("pvc_data", name="data", size="1Gi", sources=FIRST)
    tasks.ok("batch_job", name="done", image=image, command=["true"], data={"data": "/data"}, wait=True)
    assert tasks.ok("pvc_data", name="data", sources=NEW, check=True)["in_use_by"] == []

    tasks.ok("batch_job", name="done", state="absent", check=True)
    preview = tasks.ok("pvc_data", check=True, **REMOVAL)

    assert preview["changed"] and "job done" in preview["warnings"][0]
    assert "remove their jobs first" in tasks.fails("pvc_data", **REMOVAL)["msg"]
    assert "deletionTimestamp" not in namespace.get("pvc", "data")["metadata"]
