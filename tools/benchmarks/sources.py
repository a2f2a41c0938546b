"""Sources that are large or many: a download from a server that caps each connection, and a folder of small files."""

import os
import re
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from support.object_stores import ServerPod
from support.tasks import Tasks, run_playbook_cold, write_playbook

from ..cluster.tools import conda_prefix
from .harness import CAP, Row, both_links, fresh_namespace, medians, seconds

DOWNLOAD_BYTES, FILES = 2 << 30, 100_000
SHARDS, SHARD_BYTES = 160, 64 << 20


def download(folder):
    """Ours is a whole playbook, which also makes the claim, starts its pod, checksums and flushes."""
    program = (Path(__file__).parent / "capped_server.py").read_text()
    command = ["python3", "-c", program, *map(str, (8080, DOWNLOAD_BYTES, CAP))]
    with fresh_namespace() as namespace:
        server = ServerPod(namespace, "store", os.environ["KUBETRAIN_TEST_IMAGE"], 8080, command)
        namespace.kubectl("wait", "--for=condition=Ready", "pod/store")
        task = {
            "name": "data",
            "namespace": namespace.name,
            "size": "4Gi",
            "sources": [{"url": f"{server.endpoint}/f"}],
        }
        playbook, runs = write_playbook(folder, [{"kubetrain.core.pvc_data": task}]), []
        ours = seconds(lambda: runs.append(run_playbook_cold(playbook)))
        assert runs[0].returncode == 0, runs[0].stdout
        forward = ["kubectl", "--namespace", namespace.name, "port-forward", "pod/store", ":8080"]
        with subprocess.Popen(forward, stdout=subprocess.PIPE, text=True) as tunnel:
            try:
                address = re.search(r"127\.0\.0\.1:\d+", tunnel.stdout.readline())[0]
                curl = ["curl", "--silent", "--fail", "--noproxy", "*", "--output", folder / "f", f"http://{address}/f"]
                peer = seconds(lambda: subprocess.run(curl, check=True))
            finally:
                tunnel.terminate()
    work = f"A 2 GiB download, at {CAP // 10**6} MB/s for each connection"
    shown = f"{ours:.1f} s ({peer / ours:.1f} times as fast)"
    return [Row(work, shown, f"`curl`: {peer:.1f} s", "3 times as fast", peer / ours >= 3)]


def many_files(folder):
    source = folder / "source"
    for number in range(FILES):
        path = source / f"{number % 100}" / f"{number}.bin"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(1000))
    for title, kubeconfig in both_links(folder):
        with _loader_of(source) as load:
            first = seconds(partial(load, True, kubeconfig))
            yield _unchanged_row(f"{FILES:,} files, {title}", source, partial(load, False, kubeconfig))
            path.write_bytes(os.urandom(1000))
            edited = seconds(partial(load, True, kubeconfig))
        changed = f"{edited:.1f} s", f"the first load: {first:.1f} s"
        yield Row(f"One changed file among them, {title}", *changed, "a fifth", edited <= first / 5)


def large_files(folder):
    source = folder / "source"
    source.mkdir()
    for number in range(SHARDS):
        with (source / f"{number}.bin").open("wb") as file:
            file.write(os.urandom(1000))
            file.truncate(SHARD_BYTES)  # Neither side reads the content in what is timed.
    with _loader_of(source) as load:
        load(True, os.environ["KUBECONFIG"])
        for title, kubeconfig in both_links(folder):
            what = f"{SHARDS * SHARD_BYTES >> 30} GiB in {SHARDS} files, {title}"
            yield _unchanged_row(what, source, partial(load, False, kubeconfig))


@contextmanager
def _loader_of(source):
    """Yields a function that loads the folder, without Ansible's start, and checks whether that changed the claim."""
    subprocess.run(["cp", "-aT", source, source.with_name("copy")], check=True)
    time.sleep(3)  # A file that has only just changed is read each time.
    os.sync()
    with fresh_namespace() as namespace:
        tasks = Tasks(source.parent, "direct", {"namespace": namespace.name})
        options = {"name": "data", "size": "12Gi", "sources": [{"src": str(source), "dest": "data"}]}

        cache = {"XDG_CACHE_HOME": str(source.with_name(namespace.name))}  # So that a first load reads each file.

        def load(changes, kubeconfig):
            result = tasks.ok("pvc_data", environment=cache, kubeconfig=kubeconfig, **options)
            assert result["changed"] is changes

        yield load


def _unchanged_row(what, source, ours):
    dry_run = [conda_prefix("rsync") / "bin" / "rsync", "-an", f"{source}/", source.with_name("copy")]
    took = medians({"ours": ours, "rsync": lambda: subprocess.run(dry_run, check=True)})
    ratio = took["ours"] / took["rsync"]
    times = f"{took['ours']:.2f} s ({ratio:.1f} times)", f"`rsync -an`: {took['rsync']:.2f} s"
    return Row(f"An unchanged local source of {what}", *times, "at most 3 times", ratio <= 3)
