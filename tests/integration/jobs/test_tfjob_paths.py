"""The controller path and the module path, through real Ansible under -vvv --diff."""

import base64
import json
import os
import sys

import pytest
from support.tasks import run_playbook, untemplated, write_playbook


@pytest.mark.parametrize(
    "tasks", ["controller", "module", pytest.param("async", marks=pytest.mark.slow)], indirect=True
)
def test_a_jobs_life_is_the_same_and_shows_no_secret(tfjob, tmp_path):
    account = tfjob.namespace.account("user", tmp_path, cluster_role="admin")
    authority = base64.b64encode((tmp_path / "ca.crt").read_bytes()).decode()
    kubeconfig = {
        "current-context": "here",
        "contexts": [{"name": "here", "context": {"cluster": "c", "user": "u", "namespace": tfjob.namespace.name}}],
        "clusters": [{"name": "c", "cluster": {"server": account["host"], "certificate-authority-data": authority}}],
        "users": [{"name": "u", "user": {"token": account["api_key"]}}],
    }
    secrets = [account["api_key"], "hunter2-token", "signed-0123456789", "very-private-key", "url-password"]
    (tmp_path / "train.cfg").write_text("{{ 6 * 7 }}")
    options = {
        "kubeconfig": kubeconfig,
        "namespace": None,
        "command": "true $@; echo $HUB_TOKEN; cat /etc/train.cfg; printf '\\033[2J'; exit 1",
        "args": ["--data", f"https://bucket.example/a.tar?X-Amz-Signature={secrets[2]}"],
        "env": {"HUB_TOKEN": secrets[1], "DATABASE": f"postgres://me:{secrets[4]}@db/runs", "RATE": "0.125"},
        "gcs_credentials": {"content": json.dumps({"private_key": secrets[3]})},
        "config_files": {"train.cfg": "/etc/"},
        "clean_pod_policy": "All",
        "wait": True,
        "diff": True,
    }
    outputs = []

    def run(**more):
        result = tfjob.fails(**{**options, **more})
        outputs.append(tfjob.tasks.output)
        return result

    created = run()
    assert (created["action"], created["job"]["namespace"]) == ("created", tfjob.namespace.name)
    assert list(created["job"]["logs"].values()) == ["********\n{{ 6 * 7 }}"]
    assert "0.125" in created["diff"]["after"]
    assert ("Using module file" in outputs[0]) == (tfjob.tasks.path != "controller")
    assert ("Running (worker" in outputs[0] or "Pending (" in outputs[0]) == (tfjob.tasks.path == "controller")
    assert (run()["changed"], run(gpus="many")["changed"]) == (False, False)

    stored = json.dumps([item["metadata"].get("annotations") for item in tfjob.namespace.list("jobs,pods,secrets")])
    assert [secret for secret in secrets if any(secret in text for text in (*outputs, stored))] == []
    assert "\033[2J" not in outputs[0]


@pytest.mark.parametrize("tasks", ["controller", "module", "async"], indirect=True)
def test_the_tasks_environment_and_check_mode_are_honoured(tfjob, tmp_path):
    account = tfjob.namespace.account("viewer", tmp_path, cluster_role="view")
    awx = {"K8S_AUTH_HOST": account["host"], "K8S_AUTH_API_KEY": account["api_key"], "K8S_AUTH_VERIFY_SSL": "False"}

    assert f"{tfjob.namespace.name}:viewer" in tfjob.fails(environment=awx)["msg"]
    assert tfjob.ok(check=True)["action"] == "created"
    assert tfjob.anchor is None


def test_no_log_silences_progress_and_cluster_text_is_never_templated(tfjob, tmp_path, tmp_path_factory):
    command = 'echo visible-only-in-the-pod; echo \'{"x": "{{ 6 * 7 }}"}\' > /dev/termination-log; sleep 2'
    job = untemplated(tfjob.options(command=command, wait=True))
    tasks = [
        {"kubetrain.core.tfjob": job, "no_log": True, "register": "done"},
        {"ansible.builtin.debug": {"msg": "got {{ done.job.outputs.x }}"}},
    ]
    defaults = {"group/kubetrain.core.all": {"namespace": tfjob.namespace.name}}
    scratch = tmp_path_factory.mktemp("t")  # Ansible makes a socket there, whose path has at most 107 bytes.
    done = run_playbook(write_playbook(tmp_path, tasks, module_defaults=defaults), "-vvv", env={"TMPDIR": str(scratch)})

    assert "got {{ 6 * 7 }}" in done.stdout
    assert "visible-only-in-the-pod" not in done.stdout
    assert tfjob.anchor
    assert not list(scratch.iterdir()), "the kubeconfig's private key must not be left in a file"


def test_a_missing_library_gives_ansibles_usual_message(tfjob, tmp_path):
    bare = {"ansible_python_interpreter": os.path.realpath(sys.executable)}
    task = {"kubetrain.core.tfjob": tfjob.options(namespace=tfjob.namespace.name), "vars": bare}
    (tmp_path / "kubernetes.py").write_text("raise ImportError")
    task["environment"] = {"PYTHONPATH": str(tmp_path)}

    output = run_playbook(write_playbook(tmp_path, [task])).stdout
    assert "Failed to import the required Python library (kubernetes)" in output
