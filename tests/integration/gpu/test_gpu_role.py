"""The gpu_node role in disposable hosts. The molecule scenario of the same name walks the main path."""

import pytest
from gpu_host.disposable_host import V100
from gpu_host.fixtures import SERVER, install_driver

# Only one node in a cluster may be drained at a time, so tests that drain take turns.
takes_turns = pytest.mark.xdist_group("gpu-nodes")


def verdict(done, host):
    """What Ansible printed when this host failed."""
    return next((line for line in done.stdout.splitlines() if line.startswith(f"fatal: [{host.folder.name}")), "")


def in_cluster(node, namespace, image):
    return {
        "gpu_node_kubernetes": True,
        "gpu_node_name": node.name,
        "gpu_node_device_plugin_namespace": namespace.name,
        "gpu_node_device_plugin_image": image,
    }


@pytest.fixture
def join(fleet, add_node, namespace, image):
    def add():
        host = fleet.add()
        node = add_node(host)
        fleet.variables[host.folder.name] |= in_cluster(node, namespace, image)
        return host, node

    yield add
    namespace.kubectl("delete", "runtimeclass", "nvidia", "--ignore-not-found")


@takes_turns
def test_a_host_that_cannot_be_set_up_is_told_why_and_left_as_it_was(fleet, join, add_pod):
    no_gpu, unsupported, mismatch, dockers = fleet.add(gpus=()), fleet.add(), fleet.add(), fleet.add()
    training, node = join()
    unsupported.run("sed -i 's/12/11/; s/bookworm/bullseye/' /usr/lib/os-release; echo 11.9 >/etc/debian_version")
    install_driver(mismatch, "580.95.05", loaded="580.82.07")
    dockers.write("/etc/containerd/config.toml", 'disabled_plugins = ["cri"]\n')
    install_driver(training, "570.172.08")
    fleet.variables[training.folder.name]["gpu_node_allow_reboot"] = True
    add_pod(node, "trainer", gpus=1)
    before = [host.fingerprint() for host in fleet.hosts]

    done = fleet.role()

    assert [host.fingerprint() for host in fleet.hosts] == before
    assert verdict(done, no_gpu) == ""
    assert "runs Debian 11 on" in verdict(done, unsupported), done.stdout
    assert "mismatch: the kernel runs 580.82.07 (open) but 580.95.05" in verdict(done, mismatch)
    assert "gpu_node_allow_reboot" in verdict(done, mismatch)
    assert "disables containerd's CRI plugin" in verdict(done, dockers)
    assert "/trainer), and a reboot would interrupt it" in verdict(done, training)
    assert not node.is_cordoned()


def test_nothing_runs_once_the_disposable_host_is_gone(fleet):
    fleet.add().stop()

    done = fleet.tasks([{"ansible.builtin.ping": {}}])

    assert "No disposable host is running" in done.stdout
    assert "unreachable=1" in done.stdout


@pytest.mark.slow
@takes_turns
def test_hosts_change_driver_one_at_a_time_and_drained(fleet, join, add_pod, namespace):
    (old_branch, first), (mismatch, second) = join(), join()
    install_driver(old_branch, "590.48.01")
    old_branch.run("apt-mark hold libcuda1 nvidia-driver-cuda nvidia-kernel-open-dkms")
    install_driver(mismatch, "580.95.05", loaded="580.82.07")
    add_pod(first, "web")

    done = fleet.role(gpu_node_allow_reboot=True)

    assert done.returncode == 0, done.stdout
    assert namespace.get("pod", "web") is None
    for host, node in ((old_branch, first), (mismatch, second)):
        assert [event for event in host.events() if "boot" in event] == [
            "reboot",
            f"booted while cordoned: node/{node.name}",
        ]
        assert host.path("/sys/module/nvidia/version").read_text() == "580.95.05\n"
        assert not node.is_cordoned()
        upgrade = host.run("apt-get update -qq && apt-get --simulate dist-upgrade")
        assert "0 upgraded, 0 newly installed" in upgrade


@pytest.mark.slow
@takes_turns
def test_a_node_that_comes_back_broken_stops_the_others_and_is_finished_later(fleet, join):
    joined = join(), join()
    for host in fleet.hosts:
        install_driver(host, "580.95.05", loaded="580.82.07")
        host.write("/etc/secure-boot", "")

    done = fleet.role(gpu_node_allow_reboot=True)

    # Whichever host answers first goes first.
    (broken, first), (waiting, second) = sorted(joined, key=lambda pair: "reboot" not in pair[0].events())
    assert "stays drained" in verdict(done, broken), done.stdout
    assert "Secure Boot" in verdict(done, broken)
    assert f"node {first.name} still is" in verdict(done, waiting)
    assert "reboot" not in waiting.events()
    assert (first.is_cordoned(), second.is_cordoned()) == (True, False)

    for host in fleet.hosts:
        host.run("rm /etc/secure-boot")
    done = fleet.role(gpu_node_allow_reboot=True)

    assert done.returncode == 0, done.stdout
    assert (first.is_cordoned(), second.is_cordoned()) == (False, False)


@pytest.mark.slow
@takes_turns
def test_a_branch_that_does_not_exist_gives_the_node_back_with_its_driver_held(fleet, join):
    host, node = join()
    install_driver(host, "580.95.05")

    done = fleet.role(gpu_node_allow_reboot=True, gpu_node_driver_branch=999)

    assert "999" in verdict(done, host), done.stdout
    assert "reboot" not in host.events()
    assert not node.is_cordoned()
    assert "libcuda1" in host.run("apt-mark showhold")


@pytest.mark.slow
def test_bare_hosts_get_the_versions_asked_for_and_no_needless_reboot(fleet):
    exact = fleet.add({"gpu_node_driver_version": "580.82.07", "gpu_node_toolkit_version": "1.17.8"}, gpus=[V100])
    forged = fleet.add({"gpu_node_driver_key": f"{SERVER}/stranger.asc"})
    busy = fleet.add()
    busy.write("/run/nouveau-busy", "")

    done = fleet.role(gpu_node_driver_branch=580)

    assert verdict(done, exact) == "", done.stdout
    assert exact.run("dpkg-query --show 'libcuda1' 'nvidia-kernel-dkms' 'libnvidia-container1'").split() == [
        *("libcuda1", "580.82.07-1", "libnvidia-container1", "1.17.8-1", "nvidia-kernel-dkms", "580.82.07-1")
    ]
    assert exact.run("nvidia-smi").startswith("GPU 0")
    assert "is not signed" in done.stdout
    assert "nvidia" not in forged.run("dpkg --list; ls /etc/apt/sources.list.d; apt-get update")
    assert "nouveau is in use, so the host needs a reboot" in verdict(done, busy)
    assert not any("reboot" in host.events() for host in fleet.hosts)


@takes_turns
def test_the_host_is_left_to_the_gpu_operator(fleet, join, namespace):
    host, node = join()
    labels = [f"nvidia.com/gpu.deploy.{part}=true" for part in ("driver", "container-toolkit", "device-plugin")]
    namespace.kubectl("label", "node", node.name, *labels)
    before = host.fingerprint()

    done = fleet.role()

    assert done.returncode == 0, done.stdout
    assert host.fingerprint() == before
    assert namespace.names("daemonsets") == []
    assert node.get()["metadata"]["labels"]["nvidia.com/gpu.present"] == "true"


@pytest.mark.slow
def test_ubuntu_takes_its_driver_from_its_own_archive(fleet):
    host = fleet.add({"gpu_node_driver_repository": ""})
    host.write("/usr/lib/os-release", 'NAME="Ubuntu"\nID=ubuntu\nVERSION_ID="24.04"\nVERSION_CODENAME=noble\n')
    host.run("sed -i 'p; s,/debian ,/ubuntu ,' /etc/apt/sources.list")

    done = fleet.role()

    assert done.returncode == 0, done.stdout
    assert {"nvidia-headless-580-server-open", "nvidia-utils-580-server"} <= set(host.run("apt-mark showhold").split())
    assert host.run("ls /etc/apt/sources.list.d").split() == ["kubetrain-nvidia-toolkit.sources"]


@pytest.mark.slow
def test_debian_13_gets_a_branch_that_its_repository_has_and_keeps_one_that_it_had(fleet):
    nvidias = {"gpu_node_driver_repository": ""}
    bare, set_up_earlier, old_gpu = fleet.add(nvidias), fleet.add(nvidias), fleet.add(nvidias, gpus=[V100])
    mirrored = fleet.add()
    for host in fleet.hosts:
        host.run("sed -i 's/12/13/; s/bookworm/trixie/' /usr/lib/os-release; echo 13.1 >/etc/debian_version")
    install_driver(set_up_earlier, "580.82.07")
    before = old_gpu.fingerprint()

    done = fleet.role(__gpu_node_cuda_repository=f"{SERVER}/debian13")

    drivers = [host.run("dpkg-query --show libcuda1 || true").split()[1:] for host in (bare, set_up_earlier, mirrored)]
    assert drivers == [["595.91.07-1"], ["580.82.07-1"], ["580.95.05-1"]], done.stdout
    assert "branch 595 cannot drive it" in verdict(done, old_gpu)
    assert old_gpu.fingerprint() == before


@pytest.mark.slow
@takes_turns
def test_empty_variables_leave_their_options_to_the_module_defaults(fleet, join, namespace, image):
    host, node = join()
    install_driver(host, "580.95.05")
    fleet.variables[host.folder.name] |= {"gpu_node_device_plugin_image": "", "gpu_node_device_plugin_namespace": ""}
    defaults = {
        "group/kubetrain.core.all": {"namespace": namespace.name},
        "kubetrain.core.gpu_node_setup": {"device_plugin_image": image, "labels": {"pool": "a100"}},
    }

    done = fleet.tasks(
        [{"ansible.builtin.import_role": {"name": "kubetrain.core.gpu_node"}, "module_defaults": defaults}]
    )

    assert done.returncode == 0, done.stdout
    (plugin,) = namespace.list("daemonsets")
    assert plugin["spec"]["template"]["spec"]["containers"][0]["image"] == image
    assert node.get()["metadata"]["labels"]["pool"] == "a100"


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_dnf_installs_locks_and_changes_branch(fleet):
    host = fleet.add({"gpu_node_allow_reboot": True, "gpu_node_interrupt_training": True}, manager="dnf")
    versions = "rpm --query --queryformat '%{VERSION} ' nvidia-driver-cuda nvidia-container-toolkit"

    done = fleet.role(gpu_node_driver_branch=570, gpu_node_toolkit_version="1.17.8")

    assert done.returncode == 0, done.stdout
    host.run("dnf --assumeyes upgrade")
    assert host.run(versions).split() == ["570.172.08", "1.17.8"]

    done = fleet.role(gpu_node_toolkit_version="1.18.2")

    assert done.returncode == 0, done.stdout
    assert host.run(versions).split() == ["580.95.05", "1.18.2"]
    assert host.events().count("reboot") == 1
    assert "changed=0 " in fleet.role().stdout
