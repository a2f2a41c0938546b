"""One large file onto a claim and back, beside `kubectl cp`, on loopback and over a link that caps each connection.

Ours are whole playbooks, which also start a pod and checksum both ends; a load makes the claim and flushes it.
The peer copies to and from a pod that is already running. Every copy is checked afterwards, outside the timing.
"""

import hashlib
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from support.tasks import write_playbook
from support.usage import measure

from .harness import CAP, REPEATS, Row, distant_cluster, fresh_namespace

PEER = "peer"
DIRECTIONS = {"up": "onto a claim", "back": "back from it"}


def gibibyte(folder):
    source = folder / "data.bin"
    checksum = _write_random(source, 1024)
    time.sleep(3)  # A file that has only just changed is read each time.
    with fresh_namespace() as namespace, distant_cluster(folder, CAP) as link:
        _start_peer_pod(namespace)
        near = _measure(namespace, source, checksum, {}, REPEATS)
        far = _measure(namespace, source, checksum, {"KUBECONFIG": str(link.kubeconfig)}, 1)
    links = (("loopback", near, 1.15), (f"30 ms and {CAP // 10**6} MB/s for each connection", far, 0.5))
    return [
        _row(f"1 GiB {words}, {title}", runs["ours", direction], runs[PEER, direction], target)
        for title, runs, target in links
        for direction, words in DIRECTIONS.items()
    ]


def _row(work, ours, peer, target):
    took, peer_took = (statistics.median(run.seconds for run in runs) for runs in (ours, peer))
    peak, peer_peak = (max(run.peak_mb for run in runs) for runs in (ours, peer))
    return Row(
        work,
        f"{took:.1f} s ({took / peer_took:.2f} times), {peak:.0f} MB",
        f"`kubectl cp`: {peer_took:.1f} s, {peer_peak:.0f} MB",
        f"at most {target} times, under 200 MB",
        took <= target * peer_took and peak < 200,
    )


def _measure(namespace, source, checksum, env, repeats):
    copy, remote = source.with_name("copy.bin"), f"/data/{source.name}"
    claim, kubectl_cp = {"name": "ours", "namespace": namespace.name}, ["kubectl", "-n", namespace.name, "cp"]
    load = {**claim, "size": "4Gi", "sources": [{"src": str(source), "checksum": checksum}]}
    commands = {
        ("ours", "up"): _playbook(source.parent, "pvc_data", load),
        (PEER, "up"): [*kubectl_cp, source, f"{PEER}:{remote}"],
        ("ours", "back"): _playbook(source.parent, "pvc_fetch", {**claim, "path": source.name, "dest": str(copy)}),
        (PEER, "back"): [*kubectl_cp, f"{PEER}:{remote}", copy],
    }
    runs = defaultdict(list)
    for _ in range(repeats):
        cache = {"XDG_CACHE_HOME": str(source.with_name(os.urandom(4).hex()))}  # So that each load reads the file.
        for (who, direction), command in commands.items():
            os.sync()  # Or one would wait for the disk to take what another wrote.
            runs[who, direction].append(measure(command, env | cache))
            if direction == "back":
                if not subprocess.check_output(["sha256sum", copy], text=True).startswith(checksum):
                    raise RuntimeError(f"{command[0]} delivered a damaged copy")
                copy.unlink()
        namespace.kubectl("delete", "pvc", "ours")
        namespace.kubectl("exec", PEER, "--", "rm", remote)
    return runs


def _write_random(path, mebibytes):
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for _ in range(mebibytes):
            block = os.urandom(1 << 20)
            digest.update(block)
            file.write(block)
    return digest.hexdigest()


def _start_peer_pod(namespace):
    namespace.claim(PEER, "4Gi")
    container = {"name": "main", "image": os.environ["KUBETRAIN_TEST_IMAGE"], "command": ["sleep", "infinity"]}
    spec = {
        "containers": [{**container, "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": PEER}}],
        "terminationGracePeriodSeconds": 1,
    }
    namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": PEER}, "spec": spec})
    namespace.kubectl("wait", "--for=condition=Ready", f"pod/{PEER}", "--timeout=180s")


def _playbook(folder, module, arguments):
    tasks = [{f"kubetrain.core.{module}": arguments}]
    return [Path(sys.executable).with_name("ansible-playbook"), write_playbook(folder, tasks)]
