"""What a release is made to store. Between them, the scenes give every stored field another value than its default."""

from pathlib import Path

from ansible_collections.kubetrain.core.tools.manifests.cases import EVERYTHING
from support.cluster import eventually
from support.interruptions import evict
from support.jobs import HOLD
from support.recorded_kueue import RecordedKueue
from support.runs import Lab
from support.tasks import Tasks

LEAP_DAY = "0 2 29 2 *"
_POD = {"gpu_resource": "amd.com/gpu", "service_account": "default", "restart_policy": "OnFailure"}
_POD |= {"priority_class": "system-cluster-critical", "runtime_class": "stored"}
_JOB = {**EVERYTHING, **_POD, "image": "train:1", "state": "suspended", "output": {"claim": "runs", "path": "/out"}}
_JOB |= {"backoff_limit": 2, "on_interruption": "resume", "grace_period": 7, "node_loss_timeout": 9}
_LIMITS = {"active_deadline_seconds": 3600, "ttl_seconds_after_finished": 600, "clean_pod_policy": "All"}
_ROLE = {"labels": {"a": "b"}, "annotations": {"c": "d"}, "data": {"runs": "/own"}}
_GANG = {"min_available": 1, "queue": "q", "min_resources": {"cpu": 1}, "priority_class": "high"}
_GANG["schedule_timeout_seconds"] = 5
_TIMING = {"schedule": LEAP_DAY, "time_zone": "Asia/Tokyo", "concurrency_policy": "Forbid", "history_limit": 3}
_TIMING |= {"end_time": "2099-01-01", "starting_deadline_seconds": 60}


class Scene(Lab):
    def __init__(self, namespace, proxy, image):
        super().__init__(
            Tasks(Path.cwd(), defaults={"namespace": namespace.name, **proxy.connection}), namespace, image
        )
        self.proxy, self.pinned = proxy, []
        namespace.claim("runs", storage_class="shared", mode="ReadWriteMany")

    def pin(self, module, **options):
        """Later releases must answer this task as this one does once the scene is over."""
        self.pinned.append((module, options))

    def make(self, module, fails=False, **options):
        options |= {"backend": "native"} if module.endswith("job") and "backend" not in options else {}
        result = (self.tasks.fails if fails else self.tasks.ok)(module, **options)
        self.pin(
            module, **{key: value for key, value in options.items() if key not in ("wait", "wait_for", "wait_timeout")}
        )
        return result

    def running(self, module, **options):
        options = {"image": self.image, "command": HOLD, "wait": True, "wait_for": "running", **options}
        return self.make(module, **options)["job"]

    def evict(self, job, attempts=2):
        evict(self.namespace, job["pods"][-1]["name"])

        def has_resumed():
            (now,) = self.tasks.ok("job_info", name=job["name"])["jobs"]
            return len(now["attempts"]) == attempts and now["phase"] == "Running" and not now["reason"] and now

        return eventually(has_resumed, "the next attempt")


def _manifest(kind, specs, container, **spec):
    pod = {
        "spec": {
            "containers": [{"name": container, "image": "train:1", "resources": {"limits": {"nvidia.com/gpu": 2}}}]
        }
    }
    spec |= {specs: {"Worker": {"replicas": 2, "template": pod}}, "runPolicy": {"managedBy": "example.com/other"}}
    return {"apiVersion": "kubeflow.org/v1", "kind": kind, "spec": spec}


def options(scene):
    runtime = {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": "stored"},
        "handler": "runc",
    }
    scene.namespace.create(runtime)
    tensorflow = {"chief": _ROLE, "worker": {"replicas": 2}, "evaluator": {}, "wait_for_evaluator": True}
    scene.make("tfjob", name="tf", **_JOB, **_LIMITS, **tensorflow, success_policy="AllWorkers")
    scene.make("torchjob", name="torch", **_JOB, nodes=2, procs_per_node=2, min_nodes=1, max_nodes=4)
    scene.make(
        "batch_job", name="batch", **{k: v for k, v in _JOB.items() if "board" not in k and k != "log_dir"}, replicas=2
    )
    scene.make("etjob", name="et", **_JOB, workers=3, min_workers=2, max_workers=8, ssh_secret="my-ssh")
    helpers = {"supervisor_service_account": "default", "sync": {**_JOB["sync"], "image": "git:1"}}
    scene.make("cron_torchjob", name="cron-torch", **_JOB | helpers, **_TIMING, nodes=2, procs_per_node=2)
    scene.make(
        "cron_tfjob", name="cron-tf", image="train:1", **_TIMING, chief={}, worker={}, enable_dynamic_worker=True
    )
    scene.namespace.delete("runtimeclass", "stored")
    scene.pin("job_info")


def other_backends(scene):
    usual = {"image": "train:1", "command": "train", "gpus": 1}
    for module, own in {
        "tfjob": {"chief": {}, "ps": {}},
        "torchjob": {"nodes": 2},
        "batch_job": {"replicas": 2},
    }.items():
        scene.make(module, name=f"{module[:5]}-set", backend="jobset", **usual, **own)
    operator = {"backend": "operator", "scheduling_policy": _GANG}
    scene.make("tfjob", name="tf", **operator, definition=_manifest("TFJob", "tfReplicaSpecs", "tensorflow"))
    scene.make(
        "torchjob", name="torch", **operator, definition=_manifest("PyTorchJob", "pytorchReplicaSpecs", "pytorch")
    )
    scene.make("etjob", name="et", backend="operator", **usual, attach_mode="kubexec")
    scene.make("cron_tfjob", name="cron-tf", backend="operator", schedule=LEAP_DAY, **usual)
    scene.make("cron_torchjob", name="cron-torch", backend="operator", schedule=LEAP_DAY, **usual, nodes=2)
    scene.pin("job_info")


def queued(scene):
    kueue = RecordedKueue(scene.namespace, scene.proxy)
    kueue.add_queue("gpus")
    usual = {"image": scene.image, "command": HOLD, "queue": "gpus", "backend": "auto"}
    admitted = scene.make("torchjob", name="admitted", **usual, nodes=2, queue_priority="urgent")["job"]
    kueue.replay(admitted, "job", "admitted")
    scene.tasks.ok("job_info", name="admitted", wait=True, wait_for="running")
    scene.make("batch_job", name="waiting", **usual)
    scene.make("tfjob", name="roles", **usual, chief={}, ps={})
    scene.make("tfjob", name="parked", **usual, state="suspended")
    scene.pin("job_info")


def running(scene):
    scene.evict(scene.running("torchjob", name="torch", nodes=2, gpus=1, output={"claim": "runs"}))
    scene.evict(scene.running("batch_job", name="batch", replicas=2))
    scene.running("tfjob", name="plain")
    scene.running("etjob", name="et")
    scene.tasks.ok("etjob_scale", name="et", workers=2, wait=True)
    scene.make("cron_torchjob", name="nightly", image=scene.image, command=HOLD, schedule=LEAP_DAY)
    scene.namespace.kubectl("create", "job", "nightly-1", "--from=cronjob/nightly")
    scene.tasks.ok("job_info", name="nightly-1", wait=True, wait_for="running")
    scene.pin("job_info", history=True)


def finished(scene):
    usual = {"image": scene.image, "wait": True, "clean_pod_policy": "All", "gpus": 1}
    report = "sleep 2; echo trained; echo '{\"loss\": 0.5}' >/dev/termination-log"
    scene.make("torchjob", name="succeeded", **usual, command=report, nodes=2)
    scene.make("batch_job", fails=True, name="crashed", **usual, command="echo bad shard; exit 3", backoff_limit=1)
    scene.pin(*scene.pinned[-1][:1], **scene.pinned[-1][1], rerun="resume")
    scene.make("batch_job", name="step", image=scene.image, command=report, formerly="tfjob", wait=True)
    scene.pin("tfjob", name="step", state="absent")
    eventually(lambda: not scene.namespace.live_pods(), "the supervisors to end")
    scene.pin("job_info", logs=True)


def interrupted(scene):
    """One job waits for its next task, and that task of another died between the old job and the new."""
    for name in ("evicted", "cut"):
        evict(scene.namespace, scene.running("tfjob", name=name)["pods"][0]["name"])
        eventually(lambda: scene.tasks.ok("job_info", name=name)["jobs"][0]["phase"] == "Failed", "its end")  # noqa: B023
    scene.proxy.fault = lambda request: 400 if request.is_write and "/jobs?" in request.path else None
    scene.tasks.fails("tfjob", **scene.pinned[-1][1])
    scene.proxy.heal()


def runs(scene):
    for model in ("a", "b", "c"):
        scene.make("torchjob", **scene.job(model, labels={"team": "vision"}))
    scene.tasks.ok("torchjob", **scene.job("a", labels={"team": "vision"}))
    scene.make("batch_job", fails=True, **scene.job(name="failed", command="echo no data; exit 3"))
    scene.running("batch_job", name="deleted", output={"claim": "runs"})
    for name in ("failed", "deleted"):
        scene.tasks.ok("batch_job", name=name, state="absent")
    scene.pin("job_info", history=True)
    scene.pin("job_prune", names=["train"], keep_last=1)


def sweeps(scene):
    best = {"metric": "loss", "goal": "min", "wait": True}
    job = {key: value for key, value in scene.job().items() if key in ("image", "command", "output")}
    scene.make("sweep", name="kept", kind="torchjob", job={**job, "backend": "native"}, grid={"LOSS": [0.5, 2]}, **best)
    scene.namespace.delete("job", scene.namespace.names("jobs", "!kubetrain.io/owner-uid")[0])
    job = {"image": scene.image, "command": "true", "backend": "native"}
    scene.make("sweep", name="plain", kind="batch_job", job=job, points=[{"A": 1, "B": True}, {"A": "x"}], wait=True)
    scene.pin("sweep", name="plain", kind="batch_job", job=job, points=[{"A": "x"}])
    eventually(lambda: not scene.namespace.live_pods(), "the supervisors to end")


def servers(scene):
    scene.store("a", "b")
    usual = {"port": 8080, "labels": {"team": "vision"}, "env": {"HF_TOKEN": "hunter2-hunter2"}, "replicas": 2}
    scene.serve("a", **usual, metrics={"iou": 0.1})
    scene.make("model_server", **scene.server("b", **usual, metrics={"iou": 0.2}))
    scene.pin("model_server", name="serve")
    worse = {"metrics": {"iou": 0.15}, "promote_if": {"metric": "iou", "goal": "max"}}
    scene.pin("model_server", **scene.server("c", **usual, **worse))
    eventually(lambda: len(scene.namespace.list("pods")) == 2, "the first model's pods to go")


def claims(scene):
    scene.make("pvc_data", name="data", size="1Gi", sources=[{"content": "a", "dest": "a.txt"}, {"src": "train.cfg"}])
    eventually(lambda: not scene.namespace.list("pods"), "the loader to go")


SCENES = (options, other_backends, queued, running, finished, interrupted, runs, sweeps, servers, claims)
