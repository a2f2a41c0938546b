"""How soon every pod runs again after an interruption, beside a plain Indexed Job with retries."""

import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from support.cluster import eventually
from support.interruptions import evict
from support.nodes import Nodes, on
from support.tasks import Tasks

from ..cluster import nodes as cluster_nodes
from .harness import Row, fresh_namespace
from .pods import PODS, SCRIPT, plain_job, running, selector, watching

EVICTIONS, MANY_PODS = 5, 2000
OURS = {
    "a script": SCRIPT,
    "a list": ["env", "sh", "-c", SCRIPT],
    "a list that gets no runner": ["perl", "-e", "exec 'sh', '-c', @ARGV", SCRIPT],
}


def after_events(folder):
    with fresh_namespace() as namespace:
        nodes = Nodes(namespace) if len(cluster_nodes.names()) >= 3 else None
        place = nodes.pool("doomed", nodes.second) if nodes else {}
        helper = {"nodeSelector": on(nodes.first)} if nodes else {}
        tasks, image = Tasks(folder, defaults={"namespace": namespace.name}), os.environ["KUBETRAIN_TEST_IMAGE"]
        common = {"image": image, "worker": {"replicas": PODS}, "helper_pod": helper}
        names = {form: f"ours-{number}" for number, form in enumerate(OURS)}
        for form, name in names.items():
            tasks.ok("tfjob", name=name, command=OURS[form], node_selector=place, **common)
        # One for each event, since evictions lengthen a Job's waits.
        namespace.create(plain_job("evicted-worker", image, helper.get("nodeSelector")))
        namespace.create(plain_job("lost-worker", image, place))
        try:
            ours = {form: _after_evictions(namespace, name) for form, name in names.items()}
            with ThreadPoolExecutor() as pool:  # The plain Jobs spend minutes doing nothing.
                plain = pool.submit(_after_evictions, namespace, "evicted-worker")
                node_loss = _node_loss_row(namespace, nodes, [*names.values(), "lost-worker"])
            return [*(_eviction_row(form, times, plain.result()) for form, times in ours.items()), node_loss]
        finally:
            if nodes:
                nodes.bring_all_back()


def _all_running(namespace, job):
    return eventually(lambda: len(pods := running(namespace.list("pods", selector(job)))) == PODS and pods, job)


def _moment_of_recovery(states, lost):
    """When the job is whole again without any of these pods, with none left that is about to be replaced."""
    for pods in states:
        found = running(pods)
        attempts = {pod["metadata"]["labels"].get("kubetrain.io/attempt") for pod in found}
        if len(found) == PODS and len(attempts) == 1 and not lost & {pod["metadata"]["uid"] for pod in found}:
            return time.perf_counter()
    raise RuntimeError("the watch ended")


def _after_eviction(namespace, job):
    victim = _all_running(namespace, job)[0]["metadata"]
    with watching(namespace, job) as states:
        next(states)
        started = time.perf_counter()
        evict(namespace, victim["name"])
        return _moment_of_recovery(states, {victim["uid"]}) - started


def _after_evictions(namespace, job):
    return [_after_eviction(namespace, job) for _ in range(EVICTIONS)]


def _eviction_row(form, ours, plain):
    listed = [", ".join(f"{seconds:.1f}" for seconds in times) + " s" for times in (ours, plain)]
    # Kubernetes reports pods about once a second, which is all the precision that there is.
    steady = ours[-1] <= statistics.median(ours) + 1
    met = ours[0] <= plain[0] / 2 and statistics.mean(ours) <= statistics.mean(plain) / 2 and steady
    work = f"From each of {EVICTIONS} evictions to every pod running, with {form} as the command"
    return Row(work, listed[0], f"Indexed Job: {listed[1]}", "half; the last within 1 s of the median", met)


def _node_loss_row(namespace, nodes, jobs):
    work, target = "From a node being marked unreachable to every pod running", "a third"
    if nodes is None:
        return Row(work, "not measured: needs `make cluster NODES=3`", "", target, False)
    lost = {pod["metadata"]["uid"] for job in jobs for pod in _all_running(namespace, job)}

    def recovery(job):
        with watching(namespace, job) as states:
            return _moment_of_recovery(states, lost)

    with ThreadPoolExecutor() as pool:
        moments = pool.map(recovery, jobs)
        nodes.pull_plug(nodes.second)
        nodes.pool("doomed", nodes.third)
        nodes.wait_until_lost(nodes.second)
        marked = time.perf_counter()
        *ours, plain = (moment - marked for moment in moments)
    return Row(work, f"{max(ours):.0f} s", f"Indexed Job: {plain:.0f} s", target, max(ours) <= plain / 3)


def supervisor_memory(folder):
    """The pods fit no node, and the supervisor reads them as it would any."""
    with fresh_namespace() as namespace:
        options = {"name": "many", "image": os.environ["KUBETRAIN_TEST_IMAGE"], "replicas": MANY_PODS, "gpus": 64}
        Tasks(folder, defaults={"namespace": namespace.name}).ok("batch_job", **options)

        def has_all():
            return (namespace.get("job", "many-worker") or {}).get("status", {}).get("active") == MANY_PODS

        eventually(has_all, "the pods", timeout=900, interval=2)
        namespace.kubectl("delete", "pod", namespace.names("pods", "batch.kubernetes.io/job-completion-index=7")[0])
        eventually(lambda: namespace.get("job", "many-worker-7"), "a pod to be replaced", interval=2)
        (supervisor,) = namespace.names("pods", "kubetrain.io/role=supervisor")
        peak = (
            int(namespace.kubectl("exec", supervisor, "--", "grep", "VmHWM", "/proc/1/status").split()[1]) * 1024 / 1e6
        )
    return [Row(f"The supervisor's peak memory with {MANY_PODS:,} pods", f"{peak:.0f} MB", "", "100 MB", peak < 100)]
