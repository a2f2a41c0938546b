"""gpu_runtime against a real containerd in a disposable host."""

import os

import pytest
import tomlkit

CONFIG = "/etc/containerd/config.toml"
CRI = {2: "io.containerd.grpc.v1.cri", 3: "io.containerd.cri.v1.runtime"}
NVIDIA = "/usr/bin/nvidia-container-runtime"
RESTART = "systemctl restart containerd"

WITH_IMPORTS = {
    CONFIG: """# Kept by the platform team.
version = 2
imports = ["/etc/containerd/conf.d/*.toml"]
oom_score = 5
[plugins."io.containerd.grpc.v1.cri"]
  max_concurrent_downloads = 7
""",
    "/etc/containerd/conf.d/10-registry.toml": """version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "registry.test/pause:1"  # mirrored
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]
  endpoint = ["https://mirror.test"]
[plugins."io.containerd.grpc.v1.cri".registry.configs."mirror.test".auth]
  username = "ci"
  password = "hunter2{{ 7 * 7 }}"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options = { SystemdCgroup = true }
""",
    "/etc/containerd/conf.d/20-metrics.toml": "version = 2\n[metrics]\n  grpc_histogram = true\n",
}
VERSION_3_WITH_IMPORTS = {
    CONFIG: """version = 3
imports = ["/etc/containerd/conf.d/*.toml"]
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]
  SystemdCgroup = true
""",
    "/etc/containerd/conf.d/10-registry.toml": """version = 3
[plugins.'io.containerd.cri.v1.images'.registry]
  config_path = '/etc/containerd/certs.d'
[plugins.'io.containerd.cri.v1.runtime'.containerd]
  default_runtime_name = 'runc'
""",
}


def configure(**options):
    return {"kubetrain.core.gpu_runtime": options}


def prepare(host, start):
    if start == "missing":
        host.run(f"rm {CONFIG}")
    elif start == "default":
        host.run(f"containerd config default >{CONFIG}")
    elif start != "packaged":
        for path, text in start.items():
            host.write(path, text)


def flatten(table, prefix=()):
    for key, value in table.items():
        yield from flatten(value, (*prefix, key)) if isinstance(value, dict) else [((*prefix, key), value)]


def dump(host):
    path = CONFIG if host.path(CONFIG).exists() else "/dev/null"
    return tomlkit.parse(host.run(f"containerd --config {path} config dump")).unwrap()


def check_every_start(fleet, starts, version, containerd=None):
    hosts = [fleet.add(containerd=containerd) for _ in starts]
    for host, start in zip(hosts, starts, strict=True):
        prepare(host, start)
    earlier = [dump(host) for host in hosts]

    done = fleet.tasks([configure(), configure()], "-Dvvv")

    assert done.returncode == 0, done.stdout[-5000:]
    assert done.stdout.count("changed=1 ") == len(hosts)
    assert "hunter2" not in done.stdout
    for host, start, before in zip(hosts, starts, earlier, strict=True):
        after = dump(host)
        cri = after["plugins"][CRI[version]]["containerd"]
        assert cri["default_runtime_name"] == "nvidia"
        assert cri["runtimes"]["nvidia"]["options"]["BinaryName"] == NVIDIA
        systemd = start not in ("default", "packaged")
        assert [cri["runtimes"][name]["options"]["SystemdCgroup"] for name in ("runc", "nvidia")] == [systemd] * 2
        kept = dict(flatten(after))
        lost = {key[-1] for key, value in flatten(before) if value and kept.get(key) != value}
        assert lost - {"imports"} == {"default_runtime_name"}
        assert host.events().count(RESTART) == 1
    return hosts


def test_containerd_1_gains_the_runtime_and_keeps_every_setting(fleet):
    *_, imported = check_every_start(fleet, ["missing", "default", WITH_IMPORTS], version=2)

    assert imported.path(CONFIG).read_text() == WITH_IMPORTS[CONFIG]
    fragment = imported.path("/etc/containerd/conf.d/10-registry.toml").read_text()
    assert "# mirrored" in fragment
    assert "hunter2{{ 7 * 7 }}" in fragment


def test_containerd_2_gains_the_runtime_and_keeps_every_setting(fleet):
    folder = os.environ.get("KUBETRAIN_CONTAINERD2")
    if not folder:
        pytest.skip("KUBETRAIN_CONTAINERD2 names no folder with a containerd 2.x program")

    starts = ["missing", "default", "packaged", WITH_IMPORTS, VERSION_3_WITH_IMPORTS]
    missing, *_ = check_every_start(fleet, starts, version=3, containerd=folder)

    assert missing.path(CONFIG).read_text().startswith("version = 3\n")


def test_a_broken_result_is_rolled_back(fleet):
    wont_start, wont_start_new, no_cri, rejected = hosts = [fleet.add() for _ in range(4)]
    for host in (wont_start, wont_start_new):
        host.write("/etc/break-with", "nvidia\n")
    prepare(wont_start_new, "missing")
    # With the edit, this containerd starts but its CRI plugin does not; the next one would lose a setting.
    wrapper = '#!/bin/sh\nif grep -q nvidia {config} && [ {when} ]; then {then}; fi\nexec /usr/bin/containerd "$@"\n'
    broken = f"sed '/default_runtime_name/s/nvidia/absent/' {CONFIG} >/run/c.toml; set -- --config /run/c.toml"
    no_cri.write("/usr/local/bin/containerd", wrapper.format(config=CONFIG, when="$# = 0", then=broken))
    lossy = '/usr/bin/containerd "$@" | grep -v bin_dir; exit'
    rejected.write("/usr/local/bin/containerd", wrapper.format(config=CONFIG, when="$# != 0", then=lossy))
    for host in (no_cri, rejected):
        host.run("chmod +x /usr/local/bin/containerd")
    settings = "find /etc/containerd -type f | xargs -r md5sum"
    before = [host.run(settings) for host in hosts]

    done = fleet.tasks([configure(restart_timeout=12)])

    assert done.stdout.count("failed=1") == 4, done.stdout
    assert [host.run(settings) for host in hosts] == before
    assert [host.events().count(RESTART) for host in hosts] == [2, 2, 2, 0]
    for host in hosts[:3]:
        assert host.run("systemctl is-active containerd") == "active\n"
    for cause in ("control process exited", "its CRI plugin did not load", "It would have changed", "cni.bin_dir"):
        assert cause in done.stdout


@pytest.mark.slow
def test_a_run_killed_before_the_restart_is_finished_by_the_next(fleet):
    host = fleet.add()
    host.run("rm /usr/local/sbin/systemctl; printf '#!/bin/sh\\nkill -9 $PPID\\n' >/usr/local/sbin/systemctl")
    host.run("chmod +x /usr/local/sbin/systemctl")
    assert fleet.tasks([configure()]).returncode != 0
    assert NVIDIA in host.path(CONFIG).read_text()
    host.run("ln -sf /opt/stand-ins/systemctl /usr/local/sbin/systemctl")

    done = fleet.tasks([configure(), configure()])

    assert "changed=1 " in done.stdout, done.stdout
    assert host.events().count(RESTART) == 1


def test_crio_gets_a_drop_in_that_is_removed_if_it_does_not_start(fleet):
    good, bad = fleet.add(), fleet.add()
    for host in (good, bad):
        host.write("/usr/bin/crio", "#!/bin/sh\ncat /etc/crio/crio.conf.d/*\n")  # A stand-in for `crio config`.
        host.run("chmod +x /usr/bin/crio")
        host.write("/etc/crio/crio.conf.d/10-crio.conf", '[crio.runtime.runtimes.crun]\nmonitor_path = "/opt/conmon"\n')
    bad.write("/etc/break-with", "nvidia\n")

    done = fleet.tasks([configure(runtime="crio"), configure(runtime="crio")])

    drop_in = "/etc/crio/crio.conf.d/99-nvidia.toml"
    nvidia = {"monitor_path": "/opt/conmon", "runtime_type": "oci", "runtime_path": NVIDIA}
    assert tomlkit.parse(good.path(drop_in).read_text()).unwrap() == {
        "crio": {"runtime": {"default_runtime": "nvidia", "runtimes": {"nvidia": nvidia}}}
    }
    assert good.events().count("systemctl restart crio") == 1
    assert not bad.path(drop_in).exists()
    assert done.stdout.count("failed=1") == 1, done.stdout
