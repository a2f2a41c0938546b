"""From submitting a job of two nodes until both its pods run, beside a plain Indexed Job."""

import json
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from ansible_collections.kubetrain.core.plugins.module_utils._kube import pool
from ansible_collections.kubetrain.core.plugins.module_utils._pods.programs import bundled
from support.tasks import Tasks

from .harness import Row, both_links, fresh_namespace
from .pods import PODS, SCRIPT, plain_job, running, watching

#: A kubelet reports pods once a second, and each round begins just after a report. These spread the rounds evenly.
DELAYS = [tenths / 10 for tenths in range(10)]


def torchjob(folder):
    """Without Ansible's start. Each job is the first of its namespace, so ours also makes its supervisor's account."""
    image, rows = os.environ["KUBETRAIN_TEST_IMAGE"], []
    for title, kubeconfig in both_links(folder):

        def ours(namespace, kubeconfig=kubeconfig):
            pool._last = None  # As in a task's own process, no connection is open and no program is packed.
            bundled.cache_clear()
            tasks = Tasks(folder, defaults={"namespace": namespace.name, "kubeconfig": kubeconfig})
            tasks.ok("torchjob", name="start", image=image, command=SCRIPT, nodes=PODS)

        def plain(namespace, kubeconfig=kubeconfig):
            manifest = json.dumps(plain_job("start-worker", image))
            namespace.kubectl("--kubeconfig", kubeconfig, "create", "--validate=false", "-f", "-", stdin=manifest)

        rounds = [(_until_running(ours, delay), _until_running(plain, delay)) for delay in DELAYS]
        took, peer = map(statistics.mean, zip(*rounds, strict=True))
        work = f"From submitting a two-node `torchjob` to both pods running, {title}"
        rows.append(Row(work, f"{took:.2f} s", f"Indexed Job: {peer:.2f} s", "at most 0.5 s more", took <= peer + 0.5))
    return rows


def _until_running(submit, delay):
    with fresh_namespace() as namespace, ThreadPoolExecutor() as threads, watching(namespace, "start") as states:
        moment = threads.submit(next, (time.perf_counter() for pods in states if len(running(pods)) == PODS))
        time.sleep(0.3 + delay)  # The watch needs a moment to open.
        started = time.perf_counter()
        submit(namespace)
        took = moment.result(timeout=120) - started
        # A namespace that still has pods waits out their whole grace period.
        namespace.kubectl("delete", "jobs", "--all", "--cascade=foreground")
        return took
