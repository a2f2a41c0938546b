"""A Node object of a test's own, to drain and taint in place of the shared one. It has room for no scheduled pod."""

import argparse
import json
import os
import runpy
import subprocess
import threading
import time
from datetime import datetime, timezone
from pathlib import Path

HEARTBEAT_SECONDS = 15


def kubectl(*arguments, manifest=None):
    text = json.dumps(manifest) if manifest else None
    done = subprocess.run(["kubectl", *arguments], input=text, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


class PretendNode:
    """Reports what a kubelet would. Given a disposable host, it follows that host's reboots."""

    def __init__(self, name, host=None):
        self.name, self.host = name, host
        self.gpus, self.boot_id = 1, "first"
        self._stopped = threading.Event()
        self._reporter = threading.Thread(target=self.follow, daemon=True)

    def start(self):
        self.register()._reporter.start()
        return self

    def register(self):
        metadata = {"name": self.name, "labels": {"kubernetes.io/hostname": self.name}}
        kubectl("create", "-f", "-", manifest={"apiVersion": "v1", "kind": "Node", "metadata": metadata})
        self.boot_id = self._host_boot_id()
        self.report()
        return self

    def delete(self):
        self._stopped.set()
        if self._reporter.is_alive():
            self._reporter.join()
        kubectl("delete", "node", self.name, "--ignore-not-found")

    def get(self):
        return json.loads(kubectl("get", "node", self.name, "-o", "json"))

    def is_cordoned(self):
        return self.get()["spec"].get("unschedulable", False)

    def report(self):
        now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        room = {"pods": "0", "cpu": "0", "memory": "0", "nvidia.com/gpu": str(self.gpus)}
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": now}
        status = {"capacity": room, "allocatable": room, "conditions": [ready], "nodeInfo": {"bootID": self.boot_id}}
        patch = json.dumps({"status": status})
        kubectl("patch", "node", self.name, "--subresource=status", "--type=merge", "-p", patch)

    def follow(self):
        reported = time.monotonic()
        while not self._stopped.wait(0.3) and (self.host is None or self.host.is_running()):
            boot_id = self._host_boot_id()
            if boot_id != self.boot_id:
                self._note_boot()
            elif time.monotonic() - reported < HEARTBEAT_SECONDS:
                continue
            self.boot_id, reported = boot_id, time.monotonic()
            self.report()

    def _host_boot_id(self):
        return (self.host and self.host.path("/run/boot_id").read_text().strip()) or self.boot_id

    def _note_boot(self):
        cordoned = kubectl("get", "nodes", "--field-selector=spec.unschedulable=true", "-o", "name").split()
        with self.host.path("/var/log/events").open("a") as events:
            events.write(f"booted while cordoned: {' '.join(cordoned)}\n")


def main():
    parser = argparse.ArgumentParser(description="Keep a pretend node alive for as long as its host runs.")
    parser.add_argument("name")
    parser.add_argument("folder")
    options = parser.parse_args()
    host = runpy.run_path(str(Path(__file__).with_name("disposable_host.py")))["DisposableHost"](options.folder)
    node = PretendNode(options.name, host).register()
    if os.fork() == 0:
        os.setsid()
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        node.follow()


if __name__ == "__main__":
    main()
