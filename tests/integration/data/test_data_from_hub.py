import json
import os
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.tools import hub_mirror
from support.archives import sha256, tar_of
from support.cluster import eventually
from support.hub_relay import HUB, HubRelay, ask_hub
from support.object_stores import ServerPod

TOKEN = "hf_" + "s3cret" * 6
RESNET = "timm/resnet18.a1_in1k"
RESNET_WEIGHTS = "sha256:80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"


def assert_second_run_starts_no_pod(tasks, proxy, first, args):
    again = tasks.ok("pvc_data", **args, **proxy.connection)
    assert (again["changed"], again["digest"]) == (False, first["digest"])
    assert again["sources"] == [{**source, "changed": False} for source in first["sources"]]
    assert proxy.requests and not proxy.writes


@pytest.mark.ansible
def test_a_model_loads_once_from_a_mirror(tasks, namespace, image, proxy, viewer):
    commit, files = "c0ffee00" * 5, {"config.json": b"{}", "model.safetensors": os.urandom(200_000)}
    published = tar_of({f"org/net@{commit}/{name}": data for name, data in {**files, "onnx/model": b"1"}.items()})
    program = Path(hub_mirror.__file__).read_text()
    mirror = ServerPod(namespace, "hub", image, 8080, ["python3", "-c", program, "/mnt", "8080"])
    eventually(lambda: namespace.get("pod", "hub")["status"]["phase"] == "Running", "the mirror's pod")
    mirror.run("tar", "xC", "/mnt", stdin=published)
    eventually(lambda: mirror.http_get(f"api/models/org/net/revision/{commit}"), "the mirror")
    namespace.kubectl("create", "secret", "generic", "hub", f"--from-literal=HF_TOKEN={TOKEN}")
    source = {"url": f"hf://org/net@{commit}", "endpoint": mirror.endpoint, "secret": "hub", "exclude": ["onnx/"]}
    args = {"name": "data", "size": "1Gi", "sources": [{**source, "dest": "net"}]}

    first = tasks.ok("pvc_data", **args)

    assert first["changed"] and first["sources"][0]["commit"] == commit
    assert TOKEN not in tasks.output + json.dumps(namespace.list("pvc"))
    assert_second_run_starts_no_pod(tasks, proxy, first, args)
    assert viewer().files() == {f"net/{name}": sha256(data) for name, data in files.items()}


@pytest.fixture
def resnet_commit():
    try:
        with ask_hub(f"/api/models/{RESNET}/revision/main") as response:
            if response.status != 200:
                pytest.skip(f"{HUB} answers HTTP {response.status} for {RESNET}")
            return json.load(response)["sha"]
    except OSError as error:
        pytest.skip(f"{HUB} cannot be reached from this machine: {error}")


@pytest.mark.slow
def test_a_real_model_loads_once_from_the_hub(resnet_commit, tasks, namespace, image, proxy, viewer):
    with HubRelay(namespace, image) as relay:
        source = {"url": f"hf://{RESNET}", "endpoint": relay.endpoint, "include": ["config.json", "*.safetensors"]}
        args = {"name": "data", "size": "1Gi", "sources": [source]}

        first = tasks.ok("pvc_data", **args)
        relay.paths.clear()

        assert first["changed"] and first["sources"][0]["commit"] == resnet_commit
        assert_second_run_starts_no_pod(tasks, proxy, first, args)
        assert not relay.paths
    pod = viewer()
    files = pod.files()
    assert sorted(files) == ["config.json", "model.safetensors"] and files["model.safetensors"] == RESNET_WEIGHTS
    assert json.loads(pod.sh("cat config.json"))["architecture"] == "resnet18"
