"""Volumes to which the kubelet applies `fsGroup`, as it does to disks and to NFS and CephFS shares."""

import pytest
from support.api import api
from support.archives import read_files

NOTE = {"content": "v1", "dest": "note"}
THEIRS = "mkdir -m 700 home; echo key >home/id; chmod 600 home/id; chown -R 1000:1000 home"
STATE = "stat -c '%u:%g %a' . home home/id"
VIEWER = {"kubetrain.io/role": "tensorboard"}


@pytest.fixture
def share(namespace):
    """The claim `data`, made by an administrator. ReadWriteOnce beside it makes the test driver honour `fsGroup`."""
    source = {"driver": "node-disk.test.kubetrain.io", "volumeHandle": namespace.name, "fsType": "ext4"}
    spec = {"accessModes": ["ReadWriteOnce", "ReadWriteMany"], "capacity": {"storage": "1Gi"}, "csi": source}
    spec |= {"storageClassName": namespace.name}
    volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": namespace.name}, "spec": spec}
    api().request("POST", "/api/v1/persistentvolumes", volume)
    namespace.claim("data", storage_class=namespace.name, mode="ReadWriteMany")
    yield
    api().request("DELETE", f"/api/v1/persistentvolumes/{namespace.name}")


def restrict(namespace):
    namespace.kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")


@pytest.mark.usefixtures("share")
def test_a_load_a_job_a_fetch_and_a_prune_leave_other_files_of_a_share_untouched(
    tasks, namespace, trainer, image, tmp_path
):
    root = trainer(user=0, labels=VIEWER)
    before = root.sh(f"{THEIRS}; chmod 777 .; {STATE}")
    restrict(namespace)
    job = {"name": "train", "image": image, "command": "echo w >$KUBETRAIN_OUTPUT_DIR/model", "wait": True}

    tasks.ok("pvc_data", name="data", sources=[NOTE])
    assert root.sh(STATE) == before
    output = tasks.ok("batch_job", **job, output={"claim": "data"})["job"]["output"]
    assert root.sh(STATE) == before
    tasks.ok("pvc_fetch", name="data", path=output["path"], dest=str(tmp_path / "out"))
    tasks.ok("job_prune", names=["train"], keep_last=0, delete_outputs=True)

    assert read_files(tmp_path / "out") == {"model": b"w\n"}
    assert root.sh(f"ls runs; {STATE}") == before


@pytest.mark.usefixtures("share")
def test_a_share_that_is_open_to_a_group_is_loaded_as_a_member_of_it(tasks, namespace, trainer):
    root = trainer(user=0, labels=VIEWER)
    before = root.sh(f"{THEIRS}; chown 0:2000 .; chmod 2770 .; {STATE}")
    restrict(namespace)

    tasks.ok("pvc_data", name="data", sources=[NOTE])

    assert root.sh(f"cat note; {STATE}") == f"v1{before}"


@pytest.mark.slow
@pytest.mark.usefixtures("share")
def test_a_closed_share_with_files_is_refused_and_not_taken_over(tasks, namespace, trainer):
    root = trainer(user=0, labels=VIEWER)
    before = root.sh(f"{THEIRS}; {STATE}")
    restrict(namespace)

    assert "securityContext.fsGroup in helper_pod" in tasks.fails("pvc_data", name="data", sources=[NOTE])["msg"]
    assert root.sh(STATE) == before


@pytest.mark.slow
def test_a_new_disk_is_loaded_without_root_and_later_loads_need_one_pod(tasks, namespace):
    restrict(namespace)

    tasks.ok("pvc_data", name="data", size="1Gi", storage_class="node-disk", sources=[NOTE])
    tasks.ok("pvc_data", name="data", sources=[{**NOTE, "content": "v2"}])

    assert "going on" not in tasks.progress


@pytest.mark.slow
@pytest.mark.usefixtures("share")
def test_a_job_writes_to_a_new_disk_and_leaves_the_share_that_it_reads_untouched(tasks, namespace, trainer, image):
    root = trainer(user=0, labels=VIEWER)
    before = root.sh(f"{THEIRS}; {STATE}")
    namespace.claim("disk", storage_class="node-disk")
    restrict(namespace)
    data = [{"claim": "data", "path": "/data", "read_only": True}, {"claim": "disk", "path": "/disk"}]

    tasks.ok("batch_job", name="train", image=image, command="ls /data >/disk/seen", data=data, wait=True)

    assert root.sh(STATE) == before


@pytest.mark.slow
def test_a_run_on_a_disk_of_the_trainers_own_group_is_pruned_and_the_disk_keeps_that_group(
    tasks, namespace, trainer, image
):
    namespace.claim("data", storage_class="node-disk")
    restrict(namespace)
    own = {"spec": {"securityContext": {"runAsUser": 1000, "fsGroup": 1000}}}
    job = {"name": "train", "image": image, "command": "echo w >$KUBETRAIN_OUTPUT_DIR/model", "pod_template": own}
    tasks.ok("batch_job", **job, output={"claim": "data"}, wait=True)

    tasks.ok("job_prune", names=["train"], keep_last=0, delete_outputs=True)

    assert trainer().sh("ls runs; stat -c %g . runs") == "1000\n1000\n"
