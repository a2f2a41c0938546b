"""A lost node holds nothing up, is never shown as running, and is not the fault of the pods that notice it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile.account import account_objects
from support.cluster import eventually
from support.interruptions import causes
from support.jobs import HOLD
from support.nodes import on

pytestmark = [pytest.mark.nodes(lane=2), pytest.mark.in_process, pytest.mark.timeout(900)]

#: Each pod serves, and crashes once a peer that has answered does so no more. The second attempt ends by itself.
NEEDS_PEERS = """
import json, os, socket, sys, time
cluster = json.loads(os.environ["TF_CONFIG"])["cluster"]
listener, met = socket.create_server(("", 2222), backlog=4096), set()
while os.environ["KUBETRAIN_ATTEMPT"] == "0":
    for host in sum(cluster.values(), []):
        try:
            socket.create_connection((host.partition(":")[0], 2222), 3).close()
            print("met", host, flush=True) if host not in met else None
            met.add(host)
        except OSError:
            sys.exit("lost a peer") if host in met else None
    time.sleep(1)
"""


def own_account(namespace):
    """Under another name, so that the namespace's other jobs still lack theirs."""
    for manifest in account_objects(namespace.name, "own"):
        namespace.create(manifest)
    return "own"


def test_peers_that_crash_before_the_node_is_missed_cost_no_retry(tfjob, nodes, namespace, tmp_path):
    doomed = nodes.pool("doomed", nodes.second)
    common = {"command": ["python3", "-c", NEEDS_PEERS], "node_loss_timeout": 5, "grace_period": 1}
    supervised = {"name": "supervised", "helper_pod": {"nodeSelector": on(nodes.first)}, **common}
    supervised |= {"chief": {"node_selector": on(nodes.first)}, "worker": {"node_selector": doomed}}
    apart = {"labelSelector": {"matchLabels": {"kubetrain.io/job": "plain"}}, "topologyKey": "kubernetes.io/hostname"}
    spread = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}}
    plain = {"name": "plain", "worker": {"replicas": 2}, "pod_template": spread, **common}
    plain |= {"node_selector": nodes.pool("pair", nodes.first, nodes.second), **namespace.account("editor", tmp_path)}
    supervised["supervisor_service_account"] = own_account(namespace)
    for options in (plain, supervised):
        for pod in tfjob.running(**options)["pods"]:
            eventually(lambda pod=pod: namespace.logs(pod["name"]).count("met") == 2, "the pods to meet")
    nodes.pool("doomed", nodes.third)
    nodes.pool("pair", nodes.third)

    with ThreadPoolExecutor() as pool:
        waits = [pool.submit(tfjob.ok, wait=True, wait_timeout=300, **options) for options in (supervised, plain)]
        nodes.pull_plug(nodes.second)

    for wait in waits:
        job = wait.result()["job"]
        assert (causes(job), job["attempts"][0]["node"]) == (["NodeLost", None], nodes.second)


def test_a_node_that_is_back_in_time_restarts_nothing(tfjob, nodes):
    options = {"chief": {"node_selector": on(nodes.second)}, "ps": {"node_selector": on(nodes.first)}}
    options |= {"node_loss_timeout": 600, "helper_pod": {"nodeSelector": on(nodes.first)}}
    job = tfjob.running(**options)

    nodes.cut_off(nodes.second)

    away = eventually(lambda: (found := tfjob.ok(**options)["job"])["reason"] and found, "the loss to show", interval=2)
    assert (away["reason"], [pod["phase"] for pod in away["pods"]]) == ("NodeLost", ["Unknown", "Running"])
    assert f"is on node {nodes.second}, which does not answer" in away["message"]
    nodes.bring_back(nodes.second)
    back = tfjob.running(**options)
    assert (back["pods"], causes(back)) == (job["pods"], [None])


def test_a_reboot_spends_no_retry(tfjob, nodes):
    options = {"command": 'test "$KUBETRAIN_ATTEMPT" != 0 || sleep 1000', "node_selector": on(nodes.second)}
    options |= {"restart_policy": "OnFailure", "backoff_limit": 1, "grace_period": 1, "node_loss_timeout": 600}
    first = tfjob.running(**options)

    nodes.pull_plug(nodes.second)
    nodes.bring_back(nodes.second)

    tfjob.await_condition("Complete")
    job = tfjob.ok(**options)["job"]
    assert (job["uid"], causes(job)) == (first["uid"], ["NodeLost", None])


def test_a_success_stands_once_only_the_pod_that_a_reboot_ended_is_left(tfjob, nodes, namespace, as_editor):
    options = {"worker": {"replicas": 2}, "backoff_limit": 3, "node_selector": on(nodes.second), "grace_period": 1}
    lost = {pod["name"] for pod in tfjob.running(**options)["pods"]}
    nodes.pull_plug(nodes.second)
    nodes.bring_back(nodes.second)
    eventually(lambda: len({*namespace.names("pods")} - lost) == 2, "the pods to be replaced")
    tfjob.end(tfjob.running(**options), "worker")
    tfjob.await_condition("Complete")
    namespace.kubectl("delete", "pods", "--field-selector=status.phase=Succeeded")
    assert lost <= {*namespace.names("pods")}

    again = tfjob.ok(**options)

    assert (again["action"], again["job"]["phase"]) == ("none", "Succeeded")


def test_it_holds_up_no_verdict_deletion_or_replacement(tfjob, nodes, namespace, tmp_path, image):
    doomed, safe = nodes.pool("doomed", nodes.second), on(nodes.first)
    patient = {"node_loss_timeout": 600, "helper_pod": {"nodeSelector": safe}}
    finishing = {"name": "finishing", "chief": {"node_selector": safe}, "ps": {"node_selector": doomed}, **patient}
    elastic = {"name": "elastic", "image": image, "command": HOLD, "worker": {"node_selector": doomed}, **patient}
    elastic["launcher"] = {"node_selector": safe}
    job = tfjob.running(**finishing)
    for name in ("deleted", "replaced", "suspended", "not-forced"):
        tfjob.running(name=name, node_selector=doomed, **patient)
    tfjob.tasks.ok("etjob", **elastic, wait=True, wait_for="running")
    rights = ("--verb=get,list,watch,create,patch,delete", "--resource=jobs,services")
    namespace.kubectl("create", "role", "awx", *rights)
    namespace.kubectl("create", "rolebinding", "view", "--clusterrole=view", f"--serviceaccount={namespace.name}:awx")
    may_not_delete_pods = namespace.account("awx", tmp_path, role="awx")

    nodes.pull_plug(nodes.second)
    nodes.pool("doomed", nodes.third)
    nodes.wait_until_lost(nodes.second)

    tfjob.end(job, "chief")
    assert tfjob.ok(wait=True, wait_timeout=90, **finishing)["job"]["phase"] == "Succeeded"
    assert tfjob.ok(name="deleted", state="absent", wait_timeout=90)["action"] == "deleted"
    assert tfjob.ok(name="not-forced", state="absent", wait_timeout=90, **may_not_delete_pods)["action"] == "deleted"
    tfjob.ok(name="suspended", node_selector=doomed, **patient, state="suspended", wait=True, wait_timeout=90)
    anew = tfjob.running(name="replaced", node_selector=doomed, run_key=2, replace="always", wait_timeout=90)
    assert [pod["node"] for pod in anew["pods"]] == [nodes.third]
    assert tfjob.tasks.ok("etjob", name="elastic", state="absent", wait_timeout=90)["action"] == "deleted"
    namespace.kubectl("wait", "job/finishing", "--for=condition=Complete", "--timeout=90s")
    left = [pod["metadata"]["labels"]["kubetrain.io/job"] for pod in namespace.live_pods()]
    assert sorted(left) == ["not-forced", "replaced", "replaced"], "only the new job has a supervisor"


def test_a_disk_on_it_is_named_with_the_node(tfjob, nodes, namespace, tmp_path):
    doomed, jobs = nodes.pool("doomed", nodes.second), {}
    for disk in ("node-disk", "cloud-disk"):
        namespace.claim(disk, storage_class=disk)
        jobs[disk] = {"name": disk, "data": {disk: "/data"}, "node_selector": doomed}
        jobs[disk] |= {"node_loss_timeout": 1, "helper_pod": {"nodeSelector": on(nodes.first)}}
        tfjob.running(**jobs[disk])

    nodes.pull_plug(nodes.second)
    nodes.pool("doomed", nodes.third)

    for (disk, options), reason in zip(jobs.items(), ("Unschedulable", "FailedAttachVolume"), strict=True):

        def held_up(options=options, reason=reason):
            job = tfjob.fails(**options, wait=True, wait_timeout=3)["job"]
            return job["reason"] == reason and job["message"]

        message, volume = eventually(held_up, reason), namespace.get("pvc", disk)["spec"]["volumeName"]
        assert f"Claim {disk} has volume {volume}" in message
        assert f"ran on node {nodes.second}, which was lost" in message
    fetch = tfjob.tasks.fails("pvc_fetch", name="node-disk", path=".", dest=str(tmp_path / "a"), start_timeout=5)
    assert f"made for node {nodes.second}" in fetch["msg"]
