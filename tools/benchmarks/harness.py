"""What the benchmarks share: a namespace, the peer collection, timing, and the table's rows."""

import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.cluster import Namespace
from support.link import cluster_behind_link
from support.tasks import run_playbook_cold

REPEATS = 3
ROUND_TRIP = 0.03
LOOPBACK, DISTANT = "loopback", "30 ms"
#: Bytes a second for each connection, where a row has a cap.
CAP = 25_000_000


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    beside: str
    #: Empty for a row that has a target only on the other link.
    target: str = ""
    met: bool = False


@contextmanager
def fresh_namespace():
    namespace = Namespace(f"bench-{os.urandom(3).hex()}")
    try:
        with namespace:
            yield namespace
    finally:
        namespace.kubectl("delete", "namespace", namespace.name)  # Awaited, so that it cannot slow the next row.


def distant_cluster(folder, cap=None):
    return cluster_behind_link(folder, ROUND_TRIP, cap)


def both_links(folder):
    """Yields each link's title and its kubeconfig."""
    yield LOOPBACK, os.environ["KUBECONFIG"]
    with distant_cluster(folder) as link:
        yield DISTANT, str(link.kubeconfig)


def peer_environment():
    """Variables under which playbooks find `kubernetes.core`, which comes in the `ansible` package, and pipeline."""
    folder = Path(os.environ["KUBETRAIN_CACHE"]) / "peer"
    if not (folder / "ansible_collections/kubernetes/core").is_dir():
        install = ["install", "--quiet", "--no-deps", "--no-compile", "--upgrade", "--target", folder, "ansible"]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return {"ANSIBLE_COLLECTIONS_PATH": f"{os.environ['ANSIBLE_COLLECTIONS_PATH']}:{folder}", "ANSIBLE_PIPELINING": "1"}


def peer_version():
    manifest = Path(os.environ["KUBETRAIN_CACHE"]) / "peer/ansible_collections/kubernetes/core/MANIFEST.json"
    return json.loads(manifest.read_text())["collection_info"]["version"]


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def medians(works, repeats=REPEATS):
    """Each work's median time. They take turns, so that a change in the machine's load reaches all alike."""
    rounds = [{name: seconds(work) for name, work in works.items()} for _ in range(repeats)]
    return {name: statistics.median(times[name] for times in rounds) for name in works}


def unchanged_run(playbook, *arguments, env=None):
    """A function that runs the playbook, and checks that it changed nothing."""

    def run():
        done = run_playbook_cold(playbook, *arguments, env=env)
        assert done.returncode == 0 and "changed=1" not in done.stdout and "changed: [" not in done.stdout, done.stdout

    return run


@contextmanager
def audited(namespace):
    """Yields a list that afterwards holds the requests that the collection made meanwhile, from the audit log."""
    requests = {}
    with open(os.environ["KUBETRAIN_AUDIT_LOG"]) as log:
        log.seek(0, os.SEEK_END)
        found = []
        yield found
        time.sleep(1)
        for line in log:
            event = json.loads(line) if line.endswith("\n") else {}
            if event.get("userAgent") == "kubetrain.core" and namespace.name in event["requestURI"]:
                requests[event["auditID"]] = event
    found += requests.values()
