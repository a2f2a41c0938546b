"""pytest fixtures that run Ansible against disposable hosts."""

import json
import os
from pathlib import Path

import pytest
from support.tasks import run_playbook, write_playbook

from .disposable_host import HERE, DisposableHost, missing_requirement

SERVER = "http://127.0.0.1:8000"  # The host's own loopback.
HOST_VARIABLES = {
    "ansible_connection": "disposable_host",
    "ansible_user": "root",
    "ansible_python_interpreter": "/usr/bin/python3",
    "gpu_node_driver_repository": f"{SERVER}/driver",
    "gpu_node_driver_key": f"{SERVER}/repository.asc",
    "gpu_node_toolkit_repository": f"{SERVER}/toolkit",
    "gpu_node_toolkit_key": f"{SERVER}/repository.asc",
    "gpu_node_kubernetes": False,
}


class Fleet:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.hosts = []
        self.variables = {}

    def add(self, variables=None, **hardware):
        host = DisposableHost(self.folder / f"host-{len(self.hosts)}")
        self.hosts.append(host)
        own = {"disposable_host_folder": str(host.folder), **(variables or {})}
        self.variables[host.folder.name] = {**HOST_VARIABLES, **own}
        return host.start(**hardware)

    def play(self, playbook, *arguments):
        inventory = self.folder / "inventory.json"
        inventory.write_text(json.dumps({"gpu_nodes": {"hosts": self.variables}}))
        env = {"ANSIBLE_CONNECTION_PLUGINS": str(HERE / "connection_plugins"), "ANSIBLE_PIPELINING": "1"}
        return run_playbook(playbook, "-i", str(inventory), *arguments, env=env)

    def role(self, *arguments, **variables):
        return self.play("kubetrain.core.setup_gpu_nodes", "-e", json.dumps(variables), *arguments)

    def tasks(self, tasks, *arguments):
        return self.play(write_playbook(self.folder, tasks, hosts="gpu_nodes"), *arguments)


def install_driver(host, version, loaded=None):
    """A driver as an earlier day left it. `loaded` is the version in the kernel, if that differs."""
    names = ("libcuda1", "nvidia-driver-cuda", "nvidia-kernel-open-dkms")
    host.run(f"cd /srv/packages/driver && dpkg -i {' '.join(f'{name}_{version}-1.deb' for name in names)}")
    host.run("modprobe --remove nouveau && modprobe nvidia && : >/var/log/events")
    if loaded:
        host.write("/sys/module/nvidia/version", loaded)


@pytest.fixture
def fleet(tmp_path):
    if missing_requirement():
        # A machine that runs the local cluster has all that it takes.
        (pytest.fail if os.environ.get("CI") and os.geteuid() == 0 else pytest.skip)(missing_requirement())
    fleet = Fleet(tmp_path)
    yield fleet
    for host in fleet.hosts:
        host.stop()
