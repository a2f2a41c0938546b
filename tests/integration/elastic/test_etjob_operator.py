"""The operator backend against the real CRDs, and against what Arena was recorded to make."""

import itertools
import json
import posixpath
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.backends.elastic_operator import scalers
from ansible_collections.kubetrain.core.plugins.module_utils._pods.disruption import AUTOSCALER_ANNOTATIONS
from support.cluster import eventually
from support.crds import ET_OPERATOR, installed, needs_upstream_schemas
from support.elastic import DISCOVERY, DOCUMENT_COMMAND, FAULTS
from support.et_operator import EtOperator
from support.fault_proxy import CUT_BEFORE
from support.recordings import recording

pytestmark = pytest.mark.xdist_group("trainingjob-crd")

OPTIONS = {"name": "et", "backend": "operator", "image": "example.com/train:1", "command": "true", "max_workers": 9}
EXAMPLE = {
    "name": "elastic-training",
    "gpus": 1,
    "workers": 3,
    "min_workers": 1,
    "max_workers": 9,
    "image": "registry.cn-hangzhou.aliyuncs.com/ai-samples/horovod:"
    "0.20.0-tf2.3.0-torch1.6.0-mxnet1.6.0.post0-py3.7-cuda10.1",
    "image_pull_policy": "Always",
    "working_dir": "/examples",
    "command": DOCUMENT_COMMAND,
}
ALL_OPTIONS = {
    "name": "et-all",
    "image": "example.com/train:1",
    "image_pull_policy": "IfNotPresent",
    "image_pull_secrets": ["regcred"],
    "command": "python train.py",
    "working_dir": "/app",
    "env": {"A": 1, "B": "two"},
    "labels": {"team": "ml"},
    "annotations": {
        "note": "x",
        "job-supervisor.kube-ai.io/spot-instance": True,
        "job-supervisor.kube-ai.io/max-wait-time": 600,
        "scheduling.x-k8s.io/suspend": True,
    },
    "tolerations": ["gpu=true:NoSchedule"],
    "data": {"pets": "/data"},
    "data_dirs": {"/mnt/host": "/host"},
    "priority_class": "system-cluster-critical",
    "rdma": True,
    "sync": {"mode": "git", "source": "https://example.com/org/repo.git", "image": "example.com/git-sync:1"},
    "tensorboard": True,
    "tensorboard_image": "example.com/tensorboard:1",
    "log_dir": "/data/logs",
    "gpus": 1,
    "workers": 2,
    "min_workers": 1,
    "max_workers": 4,
    "cpu": 2,
    "memory": "4Gi",
    "restart_policy": "OnFailure",
    "backoff_limit": 3,
    "ssh_secret": "my-ssh",
    "pod_template": {
        "schedulerName": "my-scheduler",
        "dnsPolicy": "ClusterFirstWithHostNet",
        **dict.fromkeys(("hostNetwork", "hostIPC", "hostPID"), True),
    },
    "launcher": {
        "node_selector": {"role": "launcher"},
        "annotations": {"l": 1},
        "labels": {
            "pod-group.scheduling.sigs.k8s.io/name": "etjob-et-all",
            "pod-group.scheduling.sigs.k8s.io/min-available": 2,
        },
    },
    "worker": {
        "node_selector": {"disk": "ssd"},
        "annotations": {"w": 1},
        "pod_template": {
            "containers": [{"resources": {part: {"example.com/npu": 1} for part in ("requests", "limits")}}]
        },
    },
}
#: Each tool's own notes. The operator reads the Secret's name from the job alone, where it is compared by itself.
BOOKKEEPING = (
    *("arena.kubeflow.org/", "chart", "createdBy", "heritage", "master-pod-name", "requestGPUsOfJobOwner", "kubectl."),
    *("kubetrain.io/", "sidecar.istio.io/", "linkerd.io/"),
)
GPU_TOLERATION = {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}


@pytest.fixture(scope="module", autouse=True)
def crds():
    with installed(*ET_OPERATOR):
        yield


@pytest.fixture
def operator(tasks, namespace):
    """A running job of two workers."""
    tasks.ok("etjob", **OPTIONS, workers=2)
    operator = EtOperator(namespace)
    operator.run(2)
    return operator


def notes(metadata):
    return {
        part: {key: value for key, value in metadata.get(part, {}).items() if not key.startswith(BOOKKEEPING)}
        for part in ("labels", "annotations")
    }


def pod_meaning(template):
    """A pod with its names resolved, less the differences that docs/elastic.md lists."""
    spec = dict(template["spec"])
    volumes = {volume.pop("name"): volume for volume in spec.pop("volumes")}
    (container,) = spec.pop("containers")
    env = {item["name"]: item["value"] for item in container.pop("env")}
    container["mounts"] = {
        mount["mountPath"]: volumes[mount["name"]]
        for mount in container.pop("volumeMounts")
        if mount["mountPath"] != DISCOVERY
    }
    container["env"] = {name: env[name] for name in env if not name.startswith(("KUBETRAIN_", "NVIDIA_"))}
    if "command" in container:
        words = container["command"]
        words = words[max(at for at, word in enumerate(words[:-2]) if word in ("sh", "/bin/sh")) :]  # Past the runner.
        container["command"] = (posixpath.basename(words[0]), words[words.index("-c") + 1].replace("$$", "$"))
    container["resources"] = {
        part: {name: str(amount) for name, amount in amounts.items()}
        for part, amounts in container.get("resources", {}).items()
    }
    spec["tolerations"] = [item for item in spec.get("tolerations", []) if item != GPU_TOLERATION]
    spec["initContainers"] = [
        (item["image"], item["volumeMounts"][0]["mountPath"], ALL_OPTIONS["sync"]["source"] in json.dumps(item))
        for item in spec.get("initContainers", [])
    ]
    own = {k: v for k, v in template["metadata"].get("annotations", {}).items() if k not in AUTOSCALER_ANNOTATIONS}
    return {**notes({**template["metadata"], "annotations": own}), **spec, "container": container}


def meaning(job):
    roles = job["spec"]["etReplicaSpecs"]
    roles["launcher"].setdefault("restartPolicy", "Never")
    for role in roles.values():
        role["template"] = pod_meaning(role["template"])
    return {"name": job["metadata"]["name"], **notes(job["metadata"]), **job["spec"]}


@needs_upstream_schemas
@pytest.mark.parametrize(("scenario", "options"), [("example", EXAMPLE), ("all-options", ALL_OPTIONS)])
def test_the_manifest_passes_the_crd_and_means_what_arenas_does(tasks, namespace, scenario, options):
    arena = recording(f"arena-cli/submit-etjob-{scenario}")["objects"][0]

    created = tasks.ok("etjob", **options, backend="operator")

    stored = namespace.get("trainingjob", options["name"])
    secret = stored["metadata"]["annotations"]["arena.kubeflow.org/ssh-secret"]
    assert meaning(stored) == meaning(arena)
    assert (created["job"]["backend"], created["job"]["reason"]) == ("operator", "AwaitingOperator")
    assert not tasks.ok("etjob", **options)["changed"]
    if "ssh_secret" in options:
        assert (secret, namespace.names("secrets")) == ("my-ssh", [])
        assert namespace.names("deployments") == ["et-all-tensorboard"]
    else:
        assert sorted(namespace.get("secret", secret)["data"]) == ["config", "id_rsa", "id_rsa.pub"]
        script = namespace.get("configmap", "elastic-training-elastic")["data"]["discover_hosts.sh"]
        assert script.endswith("exec /etc/edl/discover_hosts.sh\n")


def test_an_absolute_size_becomes_one_request_worked_out_from_the_status(tasks, operator):
    assert tasks.ok("etjob_scale", name="et", workers=4, check=True)["changed"]
    assert operator.scalers() == []

    assert tasks.ok("etjob_scale", name="et", workers=4)["changed"]
    assert not tasks.ok("etjob_scale", name="et", workers=4)["changed"]
    assert not tasks.ok("etjob", **OPTIONS, workers=4)["changed"]
    assert "is still being resized by et-" in tasks.fails("etjob", **OPTIONS, workers=3)["msg"]
    assert operator.requests() == [2]
    operator.carry_out()
    assert not tasks.ok("etjob_scale", name="et", workers=4, wait=True)["changed"]

    operator.run(5)  # As after `arena scaleout`.
    kept = tasks.ok("etjob", **OPTIONS)
    assert (kept["changed"], kept["job"]["workers"]) == (False, 5)
    assert tasks.ok("etjob", **OPTIONS, workers=2)["action"] == "patched"
    assert (operator.requests(), len(operator.scalers())) == ([-3], 2)


@pytest.mark.parametrize(("module", "options"), [("etjob_scale", {"name": "et"}), ("etjob", OPTIONS)])
def test_a_failed_scale_fails_the_task_and_the_next_run_tries_again(tasks, operator, module, options):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(tasks.fails, module, **options, workers=3, wait=True, wait_timeout=120)
        operator.carry_out(failure="execution timeout")
        assert "execution timeout. It trains on with 2" in waiting.result()["msg"]
        assert waiting.result()["changed"]

        waiting = pool.submit(tasks.ok, "etjob_scale", name="et", workers=3, wait=True, wait_timeout=120)
        operator.carry_out()
        assert waiting.result()["job"]["workers"] == 3


def test_a_wait_takes_its_turn_after_someone_elses_request(tasks, namespace, operator):
    spec = {"selector": {"name": "et"}, "toAdd": {"count": 3}}
    namespace.create(
        {"apiVersion": operator.job["apiVersion"], "kind": "ScaleOut", "metadata": {"name": "x"}, "spec": spec}
    )
    assert not tasks.ok("etjob_scale", name="et", workers=5)["changed"]

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(tasks.ok, "etjob_scale", name="et", workers=4, wait=True, wait_timeout=120)
        operator.carry_out()
        assert eventually(operator.requests, "the next request") == [-1]
        operator.carry_out()
        assert waiting.result()["job"]["workers"] == 4


@pytest.mark.parametrize("sizes", [[4] * 6, [4, 1] * 3])
@pytest.mark.in_process
def test_playbooks_that_race_make_one_request(tasks, operator, sizes):
    with ThreadPoolExecutor(len(sizes)) as pool:
        results = list(pool.map(lambda size: tasks.run("etjob_scale", name="et", workers=size), sizes))

    (request,) = operator.requests()
    assert [not result["failed"] for result in results] == [size == 2 + request for size in sizes]


@pytest.mark.in_process
@pytest.mark.slow
def test_a_fault_at_any_write_never_scales_twice(tasks, operator, proxy):
    size = 2
    # The writes are the claim, the scaler and the record.
    for write, (fault, dies) in itertools.product(range(3), FAULTS):
        wanted = 6 - size
        hit = proxy.fail_write(write, fault, stay_down=dies)
        first = tasks.run("etjob_scale", name="et", workers=wanted, **proxy.connection)
        proxy.heal()
        assert hit
        assert first["failed"] == (dies or fault == 410), first

        tasks.ok("etjob_scale", name="et", workers=wanted)

        assert operator.requests() == [wanted - size], (write, fault)
        operator.carry_out()
        size = wanted
    assert len(operator.scalers()) == 3 * len(FAULTS)


@pytest.mark.in_process
def test_a_dead_playbooks_claim_is_not_carried_out_for_another_size(tasks, operator, proxy, monkeypatch):
    monkeypatch.setattr(scalers, "CLAIM_SECONDS", 0)
    proxy.fail_write(1, CUT_BEFORE, stay_down=True)
    tasks.fails("etjob_scale", name="et", workers=9, **proxy.connection)

    tasks.ok("etjob_scale", name="et", workers=1)

    assert operator.requests() == [-1]


def test_new_workers_are_pinned_to_the_launchers_commit(tasks, namespace):
    owner = tasks.ok("etjob", **OPTIONS, sync={"source": "https://example.com/app.git"})["job"]
    operator = EtOperator(namespace)
    operator.run(1)
    template = operator.job["spec"]["etReplicaSpecs"]["launcher"]["template"]
    template["metadata"]["labels"]["kubetrain.io/owner-uid"] = owner["uid"]
    spec = {**template["spec"], "schedulerName": "none"}
    namespace.create(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {**template["metadata"], "name": "l"}, "spec": spec}
    )
    synced = {"name": "sync", "state": {"terminated": {"exitCode": 0, "message": "abc12" * 8}}}
    namespace.patch("pod", "l", {"status": {"initContainerStatuses": [synced]}}, "status")

    tasks.ok("etjob_scale", name="et", workers=2)

    worker = operator.job["spec"]["etReplicaSpecs"]["worker"]["template"]
    source = {"fieldRef": {"fieldPath": "metadata.annotations['kubetrain.io/commit']"}}
    assert worker["metadata"]["annotations"]["kubetrain.io/commit"] == "abc12" * 8
    assert {"name": "KUBETRAIN_SYNC_COMMIT", "valueFrom": source} in worker["spec"]["initContainers"][0]["env"]


def test_what_the_operator_cannot_do_is_refused_without_a_write(tasks, namespace, operator, proxy):
    def refusal(module, **options):
        return tasks.fails(module, **options, **proxy.connection)["msg"]

    new = {**OPTIONS, "name": "new"}
    assert "above max_workers" in refusal("etjob_scale", name="et", workers=10)
    assert "cannot honour state: suspended" in refusal("etjob", **OPTIONS, state="suspended")
    assert "cannot honour active_deadline_seconds" in refusal("etjob", **new, active_deadline_seconds=60)
    assert "service_account on the launcher" in refusal("etjob", **new, service_account="default")
    operator.set_status(phase="Created")
    assert "resizes only a running job" in refusal("etjob", **OPTIONS, workers=3)
    operator.set_status(phase="Succeeded")
    assert "has finished" in refusal("etjob_scale", name="et", workers=3)
    namespace.create({**operator.job, "metadata": {"name": "arenas"}})
    EtOperator(namespace, "arenas").run(2)
    assert "Set force: true" in refusal("etjob_scale", name="arenas", workers=3)
    assert "above max_workers" in refusal("etjob_scale", name="arenas", workers=10, force=True)
    assert proxy.writes == []

    assert tasks.ok("etjob_scale", name="arenas", workers=3, force=True)["changed"]
    assert operator.requests() == [1]


def test_workers_that_die_at_their_start_fail_the_wait_with_their_log(tasks, namespace, image):
    uid = tasks.ok("etjob", **OPTIONS)["job"]["uid"]
    operator = EtOperator(namespace)
    operator.set_status(phase="Created")
    owner = {"apiVersion": "kai.alibabacloud.com/v1alpha1", "kind": "TrainingJob", "name": "et", "uid": uid}
    metadata = operator.job["spec"]["etReplicaSpecs"]["worker"]["template"]["metadata"]
    sshd = {"name": "et", "image": image, "command": ["sh", "-c", "echo sshd: no hostkeys available; exit 1"]}
    pod = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [sshd], "restartPolicy": "Never"}}
    namespace.create({**pod, "metadata": {**metadata, "name": "et-worker-0", "ownerReferences": [owner]}})

    message = tasks.fails("etjob", **OPTIONS, wait=True, wait_timeout=60)["msg"]

    assert "cannot start" in message and "no hostkeys available" in message
