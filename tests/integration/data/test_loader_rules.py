"""The loader among a namespace's rules and a volume's permissions."""

import pytest
from support.archives import read_files
from support.cluster import Namespace

NOTE = {"content": "v1", "dest": "note"}


def enforce(namespace, level):
    label = f"pod-security.kubernetes.io/enforce={level}"
    namespace.kubectl("label", "--overwrite", "namespace", namespace.name, label)


@pytest.mark.in_process
def test_the_loader_fits_a_limit_range(tasks, namespace, tmp_path):
    limit = {"type": "Container", "min": {"cpu": "50m", "memory": "64Mi"}, "max": {"cpu": "2", "memory": "1Gi"}}
    spec = {"limits": [{**limit, "maxLimitRequestRatio": {"cpu": "2", "memory": "4"}}]}
    namespace.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "rules"}, "spec": spec})
    enforce(namespace, "restricted")

    assert tasks.ok("pvc_data", name="data", size="1Gi", sources=[NOTE])["sources"][0]["bytes"] == 2


@pytest.mark.in_process
def test_a_missing_namespace_is_named_previewed_and_made(tasks, namespace):
    new = Namespace(f"{namespace.name}-new")
    args = {"name": "data", "namespace": new.name, "size": "1Gi", "sources": [NOTE]}

    assert f"Namespace {new.name} does not exist" in tasks.fails("pvc_data", **args)["msg"]
    preview = tasks.ok("pvc_data", create_namespace=True, check=True, diff=True, **args)
    assert preview["diff"]["after"]["sources"] == ["note <- content (new)"]
    tasks.fails("pvc_data", create_namespace=True, **{**args, "size": None})
    assert not new.get("namespace", new.name)
    try:
        assert tasks.ok("pvc_data", create_namespace=True, **args)["claim"]["phase"] == "Bound"
    finally:
        new.kubectl("delete", "namespace", new.name, "--wait=false")


def test_private_files_of_root_and_of_others_are_fetched_where_the_namespace_allows(
    tasks, namespace, trainer, tmp_path
):
    namespace.claim("data")
    trainer(user=0).sh(
        "umask 077; mkdir run; printf w >run/a.safetensors; printf o >run/b; chown 1234 run/b;"
        " ln -s /root/.cache/wandb/debug.log run/debug.log"
    )
    args = {"name": "data", "path": "run", "dest": str(tmp_path / "out")}
    enforce(namespace, "baseline")

    result = tasks.ok("pvc_fetch", **args)

    assert read_files(tmp_path / "out") == {"a.safetensors": b"w", "b": b"o"}
    assert "'run/debug.log' was left out" in result["warnings"][0]
    enforce(namespace, "restricted")
    assert "allows no pod of user 0. Have the job open its files to others" in tasks.fails("pvc_fetch", **args)["msg"]


@pytest.mark.slow
def test_a_volume_whose_driver_ignores_fs_group_is_loaded_as_its_owner(tasks, namespace, trainer):
    """The test cluster's volumes are folders of the node, to which Kubernetes applies no fsGroup either."""
    namespace.claim("data")
    root = trainer(user=0, labels={"kubetrain.io/role": "tensorboard"})
    root.sh("chown 0:0 .; chmod 755 .")

    for content in ("v1", "v2"):
        tasks.ok("pvc_data", name="data", sources=[{**NOTE, "content": content}])
        assert root.sh("cat note; stat -c %a .") == f"{content}755\n"

    enforce(namespace, "restricted")
    refusal = tasks.fails("pvc_data", name="data", sources=[NOTE])["msg"]
    assert "the claim's root belongs to user 0" in refusal and "chmod 777" in refusal
    assert root.sh("cat note") == "v2"


@pytest.mark.in_process
@pytest.mark.slow
def test_a_loader_that_no_node_takes_names_the_volume(tasks, namespace):
    tasks.ok("pvc_data", name="data", size="1Gi", sources=[NOTE])

    refusal = tasks.fails("pvc_fetch", name="data", path=".", dest="out", node_selector={"zone": "b"}, start_timeout=2)

    assert f"volume {namespace.get('pvc', 'data')['spec']['volumeName']}, made for node" in refusal["msg"]
