"""How soon a wait hears of a failure, and how little it asks meanwhile."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from support.jobs import HOLD, TFJob
from support.tasks import Tasks, run_playbook_cold, start_playbook, write_playbook

from .harness import REPEATS, Row, audited, fresh_namespace, peer_environment, seconds

QUIET_SECONDS = 120
PEER_TIMEOUT = 20


def failure(folder):
    image = os.environ["KUBETRAIN_TEST_IMAGE"]
    with fresh_namespace() as namespace:
        delays = [_delay(folder, namespace, image, f"fails-{number}") for number in range(REPEATS)]
        peer = {"kind": "Job", "api_version": "batch/v1", "name": "fails-0", "namespace": namespace.name}
        peer |= {"wait": True, "wait_timeout": PEER_TIMEOUT, "wait_condition": {"type": "Complete"}}
        playbook, env = write_playbook(folder, [{"kubernetes.core.k8s": peer}]), peer_environment()
        peer_delay = seconds(lambda: run_playbook_cold(playbook, env=env))
    beside = f"`k8s` with a {PEER_TIMEOUT} s timeout: {peer_delay:.0f} s"
    work = "From the pod's recorded failure to the task's end, worst of 3"
    return [Row(work, f"{max(delays):.2f} s", beside, "under 2 s", max(delays) < 2)]


def _delay(folder, namespace, image, name):
    options = {"name": name, "namespace": namespace.name, "image": image, "command": "sleep 4; exit 1", "wait": True}
    phases = ["get", "pods", "--watch", "-l", f"kubetrain.io/job={name}", "-o", r'jsonpath={.status.phase}{"\n"}']

    def moment(lines, text):
        return next(time.perf_counter() for line in lines if text in line)

    with subprocess.Popen(["kubectl", "-n", namespace.name, *phases], stdout=subprocess.PIPE, text=True) as watch:
        playbook = start_playbook(
            write_playbook(folder, [{"kubetrain.core.tfjob": options}]), env={"PYTHONUNBUFFERED": "1"}
        )
        with ThreadPoolExecutor() as pool:
            failed, ended = pool.submit(moment, watch.stdout, "Failed"), pool.submit(moment, playbook.stdout, "fatal:")
            delay = ended.result() - failed.result()
        watch.terminate()
        playbook.communicate()
    return delay


def quiet(folder):
    with fresh_namespace() as namespace, ThreadPoolExecutor() as pool:
        tfjob = TFJob(
            Tasks(folder, defaults={"namespace": namespace.name}), namespace, os.environ["KUBETRAIN_TEST_IMAGE"]
        )
        job = tfjob.running(command=HOLD)
        wait = pool.submit(tfjob.ok, wait=True)
        time.sleep(5)
        with audited(namespace) as requests:
            time.sleep(QUIET_SECONDS)
        tfjob.end(job, "worker")
        wait.result()
    rate = len(requests) * 60 / QUIET_SECONDS
    work = f"Requests while waiting on a quiet job for {QUIET_SECONDS} s"
    return [Row(work, f"{rate:.1f} a minute", "", "at most 2 a minute", rate <= 2)]
