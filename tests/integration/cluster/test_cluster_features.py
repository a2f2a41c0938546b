"""What the other tests rely on the test cluster for."""

import json
import os
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.tools.cluster import restart_api_server
from ansible_collections.kubetrain.core.tools.cluster.private.first_process import GUARD
from ansible_collections.kubetrain.core.tools.cluster.provider import Cluster
from support.cluster import eventually


def start_pod(namespace, image, storage_class=None, size="1Gi", limits=None):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    claim["storageClassName"] = storage_class
    namespace.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim})
    container = {
        "name": "main",
        "image": image,
        "command": ["sleep", "600"],
        "resources": {"limits": limits or {}},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    spec = {
        "containers": [container],
        "securityContext": {"runAsUser": 4321},
        "terminationGracePeriodSeconds": 0,
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    }
    namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": spec})
    namespace.await_ready("pod")


def bytes_written(namespace, wanted):
    script = f"head -c {wanted} /dev/zero >/data/file; stat -c %s /data/file"
    return int(namespace.kubectl("exec", "pod", "--", "sh", "-c", script))


def test_any_user_can_write_to_a_default_volume_which_goes_with_its_claim(namespace, image):
    start_pod(namespace, image, limits={"nvidia.com/gpu": 1})
    assert bytes_written(namespace, 1000) == 1000
    volume = namespace.get("pvc", "data")["spec"]["volumeName"]

    namespace.kubectl("delete", "pod/pod", "pvc/data")

    eventually(lambda: namespace.get("pv", volume) is None, "the volume to go")


def test_a_limited_volume_fills_up_and_grows(namespace, image):
    start_pod(namespace, image, "limited", "1Mi")
    assert bytes_written(namespace, 2 << 20) == 1 << 20

    namespace.patch("pvc", "data", {"spec": {"resources": {"requests": {"storage": "3Mi"}}}})

    eventually(lambda: namespace.get("pvc", "data")["status"]["capacity"]["storage"] == "3Mi", "the claim to grow")
    assert bytes_written(namespace, 2 << 20) == 2 << 20


def test_a_privileged_pod_cannot_change_the_machines_kernel_settings(namespace):
    if Cluster.current().engine in ("docker", "podman"):
        pytest.skip("kind on your own engine has no such guard")
    pod = namespace.kubectl("get", "pods", "-n", "kube-system", "-l", "app=volume-provisioner", "-o", "name").strip()
    check = (GUARD / "check-kernel-settings").read_text() + "grep CapEff /proc/self/status"

    capabilities = namespace.kubectl("exec", "-n", "kube-system", pod, "--", "sh", "-c", check)

    sys_admin = 1 << 21
    assert int(capabilities.split()[1], 16) & sys_admin


def test_a_pods_start_leaves_the_machines_null_device_alone(namespace, image):
    # crun sets the owner of a container's streams. A later pod can set the owner back, so look at the time.
    changed = Path(os.devnull).stat().st_ctime_ns

    start_pod(namespace, image)

    assert Path(os.devnull).stat().st_ctime_ns == changed


def test_the_audit_log_records_requests(namespace):
    with Path(os.environ["KUBETRAIN_AUDIT_LOG"]).open("rb") as log:
        log.seek(0, os.SEEK_END)
        namespace.get("configmap", namespace.name)
        line = eventually(
            lambda: next((x for x in log if f"configmaps/{namespace.name}".encode() in x), None), "a line"
        )

    event = json.loads(line)
    assert (event["verb"], event["responseStatus"]["code"]) == ("get", 404)


@pytest.mark.disruptive
def test_a_restart_of_the_api_server_keeps_the_objects(namespace):
    def start_time():
        return next(
            line for line in namespace.kubectl("get", "--raw=/metrics").splitlines() if line.startswith("process_start")
        )

    before = start_time()

    restart_api_server()

    assert start_time() != before
    assert namespace.get("serviceaccount", "default")
