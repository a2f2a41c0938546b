"""What the options promise reaches the pods."""

import json

import pytest
from support.cluster import eventually

AWKWARD = ["0,1", '{"a": [1, "b"]}', 'it\'s "quoted"', "two\nlines", "$(HOME) $$ $HOME", "{{ 7 * 7 }}", " é ", ""]


def python(code):
    return ["python3", "-c", f"import json, os, socket, sys, time\n{code}"]


def reporting(expression):
    return python(f"open('/dev/termination-log', 'w').write(json.dumps({expression}))")


@pytest.mark.ansible
def test_values_arrive_byte_for_byte_through_the_supervisor(tfjob):
    env = {f"V{index}": value for index, value in enumerate(AWKWARD)} | {"COUNT": 5, "FLAG": True}
    command = reporting(f"[sys.argv[1:], {{name: os.environ[name] for name in {list(env)}}}]")

    job = tfjob.ok(command=command, args=AWKWARD, env=env, clean_pod_policy="All", wait=True)["job"]
    assert job["outputs"] == [AWKWARD, {**env, "COUNT": "5", "FLAG": "true"}]


def test_a_shell_command_takes_arguments_and_windows_line_endings(tfjob):
    job = tfjob.ok(command="cd /tmp\r\nprintf '%s|' $(pwd) \"$@\"\r\n", args=["a b", "$HOME"], wait=True)["job"]
    assert list(job["logs"].values()) == ["/tmp|a b|$HOME|"]


def test_every_role_finds_every_other_through_tf_config(tfjob):
    serve = """
config = json.loads(os.environ['TF_CONFIG'])
server = socket.create_server(('', 2222))
while True:
    server.accept()[0].sendall(json.dumps([config['task'], os.environ['KUBETRAIN_RUN_NAME']]).encode())
"""
    visit = """
def ask(address):
    while True:
        try:
            return json.loads(socket.create_connection(address.split(':')).recv(999))
        except OSError:
            time.sleep(0.3)
cluster = json.loads(os.environ['TF_CONFIG'])['cluster']
del cluster['master']
open('/dev/termination-log', 'w').write(json.dumps([ask(peer) for role in sorted(cluster) for peer in cluster[role]]))
"""
    roles = {"master": {"command": python(visit)}, "ps": {}, "worker": {"replicas": "2"}, "evaluator": {}}
    job = tfjob.ok(command=python(serve), chief={"replicas": 0}, wait=True, **roles)["job"]

    expected = [("evaluator", 0), ("ps", 0), ("worker", 0), ("worker", 1)]
    assert job["outputs"] == [[{"type": role, "index": index}, job["run_name"]] for role, index in expected]
    assert not tfjob.namespace.live_pods()


def test_mounts_and_resources(tfjob, tmp_path):
    tfjob.namespace.claim("data")
    tfjob.namespace.kubectl("create", "secret", "generic", "hub", "--from-literal=token=abc")
    (tmp_path / "train.cfg").write_bytes(b"rate = $(X)\r\n")
    (tmp_path / "weights.bin").write_bytes(b"\xff\x00")
    checks = """
touch /out/written && test -e /data/runs/written
if touch /data/x; then exit 1; fi
test -e /etc/passwd && test -e /host/null
printf 'rate = $(X)\\r\\n' | cmp - /etc/train.cfg
printf '\\377\\000' | cmp - /opt/weights.bin
test "$(cat /secret/hub/token) $HUB" = "abc abc"
grep -q service_account "$GOOGLE_APPLICATION_CREDENTIALS"
df -k /dev/shm | grep -q 102400
test "$PWD" = /opt
"""
    options = {
        "command": checks,
        "data": [
            {"claim": "data", "path": "/data", "read_only": "yes"},
            {"claim": "data", "path": "/out", "sub_path": "runs"},
        ],
        "data_dirs": {"/dev": "/host"},
        "config_files": {str(tmp_path / "train.cfg"): "/etc/train.cfg", str(tmp_path / "weights.bin"): "/opt/"},
        "secrets": {"hub": "/secret/hub"},
        "secret_env": {"HUB": {"secret": "hub", "key": "token"}},
        "working_dir": "/opt",
        "shm_size": "100Mi",
        "gpus": 1,
        "wait": True,
    }
    job = tfjob.ok(gcs_credentials={"content": '{"type": "service_account", "id": 1}'}, **options)["job"]
    assert job["gpus"] == 1
    (pod,) = tfjob.namespace.list("pods", "kubetrain.io/role=worker")
    assert pod["metadata"]["labels"]["sidecar.istio.io/inject"] == "false"
    assert {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"} in pod["spec"]["tolerations"]

    rotated = tfjob.ok(gcs_credentials={"content": '{"type": "service_account", "id": 2}'}, **options)
    assert (rotated["action"], rotated["job"]["uid"]) == ("patched", job["uid"])


def test_several_pods_on_a_read_write_once_claim_get_a_warning(tfjob):
    tfjob.namespace.claim("data")
    result = tfjob.ok(data={"data": "/data"}, worker={"replicas": 2}, check=True)
    assert "ReadWriteOnce" in result["warnings"][0]


SERVE_CODE = """
git init -q -b main /srv/repo && cd /srv/repo
commit() { echo "$1" > version; git add .; git -c user.name=test -c user.email=test@example.org commit -qm "$1"; }
commit one; git tag v1; commit two; git rev-parse --short HEAD~ > /srv/first
git daemon --detach --export-all --base-path=/srv
printf '[code]\\npath = /srv/repo\\nuse chroot = no\\n' > /srv/rsyncd.conf
printf 'auth users = trainer\\nsecrets file = /srv/users\\n' >> /srv/rsyncd.conf
echo trainer:open-sesame > /srv/users; chmod 600 /srv/users
rsync --daemon --config=/srv/rsyncd.conf
touch /srv/ready; sleep 600
"""


def test_code_is_synced_from_git_and_rsync(tfjob, image):
    namespace = tfjob.namespace
    namespace.kubectl(
        "run",
        "server",
        f"--image={image}",
        "--overrides",
        '{"spec":{"terminationGracePeriodSeconds":1}}',
        "--command",
        "--",
        "sh",
        "-ec",
        SERVE_CODE,
    )
    namespace.kubectl("create", "secret", "generic", "login", "--from-literal=password=open-sesame")
    eventually(lambda: namespace.kubectl("exec", "server", "--", "ls", "/srv/ready", check=False), "the code server")
    address, short = (
        eventually(lambda: namespace.get("pod", "server")["status"].get("podIP"), "its address"),
        namespace.kubectl("exec", "server", "--", "cat", "/srv/first"),
    )
    git = f"git://{address}/repo"
    syncs = {
        "head": {"source": git},
        "tag": {"source": git, "ref": "v1"},
        "commit": {"source": git, "ref": short.strip()},
        "rsync": {"mode": "rsync", "source": f"rsync://trainer@{address}/code/", "secret": "login"},
        "wrong": {"source": git, "ref": "nowhere"},
    }
    for name, sync in syncs.items():
        tfjob.ok(name=name, sync=sync, working_dir="/app", command="cat $KUBETRAIN_CODE_DIR/version; ls /app")

    jobs = tfjob.tasks.ok("job_info", names=list(syncs), wait=True)["jobs"]
    logs = {job["name"]: "".join(job["logs"].values()) for job in jobs}
    assert "Cannot check out nowhere" in logs.pop("wrong")
    assert logs == {"head": "two\ncode\n", "tag": "one\ncode\n", "commit": "one\ncode\n", "rsync": "two\ncode\n"}


def test_a_manifest_from_a_file_runs_with_the_options_beside_it(tfjob, image, tmp_path):
    container = {
        "name": "tensorflow",
        "image": "registry.example/old:1",
        "command": reporting("[os.environ['A'], os.environ['B']]"),
    }
    container["env"] = [{"name": "A", "value": "file"}, {"name": "B", "value": "file"}]
    spec = {"tfReplicaSpecs": {"Worker": {"template": {"spec": {"containers": [container]}}}}}
    manifest = {"apiVersion": "kubeflow.org/v1beta1", "kind": "TFJob", "metadata": {"name": "brought"}, "spec": spec}
    (tmp_path / "job.json").write_text(json.dumps(manifest))
    beside = {"image": image, "env": {"B": "task"}, "wait": True}

    job = tfjob.tasks.ok("tfjob", src=str(tmp_path / "job.json"), **beside)["job"]
    assert (job["name"], job["outputs"]) == ("brought", ["file", "task"])
    assert not tfjob.tasks.ok("tfjob", definition=manifest, **beside)["changed"]
    assert tfjob.tasks.ok("tfjob", definition=manifest, state="absent")["action"] == "deleted"
