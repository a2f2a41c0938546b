"""Jobs on several nodes, with disks that serve one node at a time."""

import pytest
from support.cluster import eventually
from support.nodes import on

pytestmark = [pytest.mark.nodes, pytest.mark.calm]


def test_pods_that_cannot_share_a_disk_fail_the_wait_with_the_volume_named(nodes, tfjob, namespace):
    namespace.claim("disk", storage_class="cloud-disk")
    apart = {"chief": {"node_selector": on(nodes.second)}, "worker": {"node_selector": on(nodes.third)}}

    failed = tfjob.fails(data={"disk": "/data"}, wait=True, **apart)

    assert namespace.get("pvc", "disk")["spec"]["volumeName"] in failed["msg"]
    assert "cannot attach the volume of claim disk: Multi-Attach error" in failed["msg"]
    assert "use ReadWriteMany, or keep its pods on one node" in failed["msg"]


@pytest.mark.parametrize("storage_class", ["cloud-disk", "node-disk"])
def test_pods_that_share_a_disk_gather_on_one_node(nodes, tfjob, tmp_path, storage_class):
    source = {"content": "rows", "dest": "in/rows"}
    tfjob.tasks.ok("pvc_data", name="disk", size="1Gi", storage_class=storage_class, sources=[source])

    job = tfjob.running(data={"disk": "/data"}, chief={}, worker={"replicas": 3})
    tfjob.tasks.ok("pvc_data", name="disk", sources=[{"content": "more", "dest": "more"}], force=True)
    tfjob.tasks.ok("pvc_fetch", name="disk", path="in", dest=str(tmp_path / "in"))

    assert len({pod["node"] for pod in job["pods"] if pod["role"] != "supervisor"}) == 1
    assert (tmp_path / "in/rows").read_text() == "rows"


def test_tensorboard_switched_on_later_gives_the_disk_up_to_the_next_run(nodes, tfjob, namespace):
    namespace.claim("disk", storage_class="cloud-disk")
    options = {"data": {"disk": "/data"}, "command": "true", "wait": True}
    tfjob.ok(**options, node_selector=on(nodes.second))
    tfjob.ok(**options, node_selector=on(nodes.second), tensorboard=True)
    eventually(lambda: any(pod["status"]["phase"] == "Running" for pod in tfjob.pods("tensorboard")), "TensorBoard")

    done = tfjob.ok(**options, node_selector=on(nodes.third), tensorboard=True, run_key="next")

    assert [pod["node"] for pod in done["job"]["pods"]] == [nodes.third]
    namespace.kubectl("rollout", "status", "deployment/train-tensorboard", "--timeout=180s")
