import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._pods.diagnosis import diagnose, diagnose_creation
from support.pods import container, pod


def waiting(reason, message=""):
    return pod(phase="Pending", containers=[container(waiting={"reason": reason, "message": message})])


def ended(code, reason="Error", **fields):
    return pod(phase="Failed", containers=[container(terminated={"exitCode": code, "reason": reason, **fields})])


def unscheduled(message):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return pod(phase="Pending", conditions=[condition], requests={"nvidia.com/gpu": "2", "cpu": "1"})


def event(reason, message, uid="uid-train-worker-0", time="1"):
    return {"reason": reason, "message": message, "involvedObject": {"uid": uid}, "lastTimestamp": time}


CREATING = waiting("ContainerCreating")
LOOPING = container(restarts=2, earlier={"exitCode": 3}, waiting={"reason": "CrashLoopBackOff"})
SANDBOX_MADE = {"type": "PodReadyToStartContainers", "status": "True"}
SYNC_FAILED = container("sync", terminated={"exitCode": 128})


@pytest.mark.parametrize(
    ("subject", "events"),
    [
        (pod(containers=[container(running={})]), [event("FailedMount", "long ago")]),
        (pod(phase="Succeeded", init=[container("sidecar", terminated={"exitCode": 137})]), []),
        (pod(containers=[container(restarts=1, earlier={"exitCode": 1}, running={})]), []),
        (CREATING, []),
        (pod(phase="Pending", conditions=[SANDBOX_MADE]), [event("FailedAttachVolume", "Multi-Attach error")]),
        (CREATING, [event("FailedMount", "of another pod", uid="other")]),
        (pod(phase="Pending", init=[container("sync", running={})]), [event("FailedMount", "mended since")]),
    ],
)
def test_nothing_is_wrong(subject, events):
    assert diagnose(subject, events) is None


@pytest.mark.parametrize(
    ("subject", "events", "reason", "hopeless", "says"),
    [
        (ended(3), [], "Error", False, "exit code 3 in container main. Read its log"),
        (ended(127), [], "Error", False, "Check that the command exists"),
        (ended(137, "OOMKilled"), [], "OOMKilled", False, "Raise memory"),
        (ended(0, "OOMKilled"), [], "OOMKilled", False, "ran out of memory"),
        (ended(128, "StartError", message="no such file"), [], "StartError", False, "its command: no such file"),
        (pod(containers=[LOOPING]), [], "Error", False, "exit code 3 in container main and has been restarted 2 times"),
        (pod(phase="Failed", init=[SYNC_FAILED]), [], "Error", False, "in container sync"),
        (pod(phase="Failed", reason="Evicted", message="low on disk"), [], "Evicted", False, "low on disk"),
        (waiting("ErrImagePull", "not found"), [], "ErrImagePull", True, "cannot pull image train:1"),
        (waiting("ErrImagePull", "dial tcp: lookup r: no such host"), [], "ErrImagePull", False, "does not answer"),
        (waiting("ErrImagePull", "dial tcp: i/o timeout"), [], "ErrImagePull", False, "does not answer"),
        (waiting("ImagePullBackOff", 'Back-off pulling image "a"'), [], "ImagePullBackOff", False, "Back-off"),
        (unscheduled("1 Insufficient nvidia.com/gpucores"), [], "Unschedulable", False, "Check node_selector"),
        (waiting("ErrImagePull", "toomanyrequests"), [], "ErrImagePull", False, "toomanyrequests"),
        (
            waiting("ImagePullBackOff", "Back-off"),
            [event("Failed", "Failed to pull: denied"), event("Failed", "Failed to pull: 503 busy", time="2")],
            "ImagePullBackOff",
            False,
            "503 busy",
        ),
        (waiting("CreateContainerConfigError", 'secret "k" not found'), [], "MissingSecret", True, "needs Secret k"),
        (waiting("CreateContainerConfigError", "has runAsNonRoot"), [], "CreateContainerConfigError", True, "USER"),
        (waiting("CreateContainerConfigError", "timed out"), [], "CreateContainerConfigError", False, "timed out"),
        (unscheduled("1 Insufficient nvidia.com/gpu. preemption: no"), [], "Unschedulable", False, "gpu. It needs 2 "),
        (unscheduled("1 had untolerated taint"), [], "Unschedulable", False, "Check node_selector and tolerations"),
        (unscheduled('persistentvolumeclaim "d" not found'), [], "MissingPersistentVolumeClaim", True, "pvc_data"),
        (CREATING, [event("FailedAttachVolume", "Multi-Attach error")], "FailedAttachVolume", False, "ReadWriteMany"),
        (CREATING, [event("FailedMount", "hostPath type check failed")], "FailedMount", True, "Check the volume"),
        (CREATING, [event("FailedCreatePodSandBox", "no runtime")], "FailedCreatePodSandBox", False, "runtime_class"),
    ],
)
def test_the_cause_and_the_next_step(subject, events, reason, hopeless, says):
    finding = diagnose(subject, events)

    assert (finding.reason, finding.hopeless) == (reason, hopeless)
    assert says in str(finding) and "pod train-worker-0" in str(finding)


def test_the_main_containers_crash_outranks_the_sidecar_that_was_killed_for_it():
    sidecar = container("sidecar", terminated={"exitCode": 137})

    assert (
        diagnose(pod(phase="Failed", containers=[container(terminated={"exitCode": 3})], init=[sidecar])).container
        == "main"
    )


def test_what_the_cluster_says_cannot_steer_a_terminal():
    assert "\x1b" not in str(diagnose(waiting("ErrImagePull", "\x1b[2Jgone")))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("is forbidden: exceeded quota: gpus", ("QuotaExceeded", False)),
        ('is forbidden: serviceaccount "trainer" not found', ("MissingServiceAccount", True)),
        ("is forbidden: violates PodSecurity", ("FailedCreate", True)),
        ("failed calling webhook", ("FailedCreate", False)),
        ("already exists", None),
    ],
)
def test_a_pod_that_could_not_be_created(message, expected):
    finding = diagnose_creation({"metadata": {"uid": "job"}}, [event("FailedCreate", message, uid="job")])

    assert (finding and (finding.reason, finding.hopeless)) == expected


@pytest.mark.parametrize(
    ("subject", "events", "lasts"),
    [
        (CREATING, [event("FailedAttachVolume", 'Multi-Attach error for volume "pvc-1"')], 150),
        (unscheduled("1 Insufficient nvidia.com/gpu, 2 node(s) had volume node affinity conflict"), [], None),
    ],
)
def test_a_volume_that_keeps_a_pod_from_starting_is_named(subject, events, lasts):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "pets"}}]

    finding = diagnose({**subject, "spec": {**subject["spec"], "volumes": volumes}}, events)

    assert "volume of claim pets" in str(finding) and "add a node" not in str(finding)
    assert (finding.hopeless, finding.hopeless_after) == (False, lasts)


TAKEN = ("FailedAttachVolume", 'Multi-Attach error for volume "pvc-1" Volume is already used by pod(s) other')
NO_SECRET = ("FailedMount", 'MountVolume.SetUp failed for volume "keys" : secret "keys" not found')
SLOW_CACHE = ("FailedMount", 'MountVolume.SetUp failed for volume "kube-api-access" : failed to sync configmap cache')


@pytest.mark.parametrize(
    ("oldest_first", "says"),
    [
        ([TAKEN, SLOW_CACHE], "Multi-Attach"),
        ([SLOW_CACHE, TAKEN], "Multi-Attach"),
        ([TAKEN, ("FailedMount", "Unable to attach or mount volumes: timed out")], "Multi-Attach"),
        ([NO_SECRET, SLOW_CACHE], "needs Secret keys"),
        ([TAKEN, NO_SECRET], "needs Secret keys"),
        ([TAKEN, ("FailedMount", 'MountVolume.MountDevice failed for volume "pvc-1" : busy')], "busy"),
        ([TAKEN, ("FailedCreatePodSandBox", "no address")], "no address"),
        ([("FailedCreatePodSandBox", "no address"), SLOW_CACHE], "configmap cache"),
    ],
)
def test_a_lasting_fault_of_a_volume_stands_until_an_event_shows_that_it_has_passed(oldest_first, says):
    events = [event(*told, time=str(time)) for time, told in enumerate(oldest_first)]

    assert says in str(diagnose(CREATING, events))
