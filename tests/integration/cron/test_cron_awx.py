"""The playbooks as AWX runs them: through ansible-runner, with a credential's four variables and the guide's Role."""

import base64
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from support.awx_account import AWX, awx_credential
from support.cluster import eventually
from support.examples import examples
from support.jobs import carried_pod
from support.tasks import untemplated
from support.web_pod import SharedWeb, WebPod

SURVEY = json.loads((AWX / "submit_tfjob.survey.json").read_text())
DEFAULT_ANSWERS = {question["variable"]: question["default"] for question in SURVEY["spec"]}


@dataclass
class Launch:
    ok: bool
    output: str
    artifacts: dict


class Awx:
    def __init__(self, namespace, folder):
        self.namespace, self.folder = namespace, folder
        self.credential = awx_credential(namespace, folder)

    def launch(self, playbook, *flags, **answers):
        private = self.folder / os.urandom(4).hex()
        files = {
            "project/site.yml": playbook,
            "inventory/hosts": "localhost ansible_connection=local",
            # AWX hands over a launch's answers marked as unsafe.
            "project/answers.yml": yaml.safe_dump(untemplated(answers)),
        }
        for name, text in files.items():
            (private / name).parent.mkdir(parents=True, exist_ok=True)
            (private / name).write_text(text)
        # No kubeconfig and no backend. The helper images are what an execution environment would name.
        kept = ("PATH", "ANSIBLE_COLLECTIONS_PATH", "KUBETRAIN_SUPERVISOR_IMAGE", "KUBETRAIN_LOADER_IMAGE")
        kept += ("KUBETRAIN_REGISTRY_PROXY",)
        env = {**{name: os.environ[name] for name in kept}, "HOME": str(private), "LC_ALL": "C.UTF-8"}
        command = ["run", private, "--playbook=site.yml", "--json", f"--cmdline=-v -e @answers.yml {' '.join(flags)}"]
        done = subprocess.run(
            [Path(sys.executable).with_name("ansible-runner"), *command],
            env={**env, **self.credential},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        events = [json.loads(line) for line in done.stdout.splitlines() if line.startswith('{"')]
        output = "\n".join(event.get("stdout", "") for event in events) + done.stderr
        (stats,) = (event["event_data"] for event in events if event["event"] == "playbook_on_stats")
        assert self.credential["K8S_AUTH_API_KEY"] not in done.stdout
        return Launch(done.returncode == 0, output, stats["artifact_data"])

    def template(self, name, **answers):
        return self.launch(f"- ansible.builtin.import_playbook: kubetrain.core.{name}", **answers)

    def submit(self, **answers):
        given = {f"tfjob_{name}": answer for name, answer in {"namespace": self.namespace.name, **answers}.items()}
        return self.template("submit_tfjob", **{**DEFAULT_ANSWERS, **given})


@pytest.fixture
def awx(namespace, tmp_path):
    """The account of the guide, without its rights on the operators: other tests install their CRDs meanwhile."""
    awx = Awx(namespace, tmp_path)
    rules = namespace.get("role", "awx-training")["rules"]
    native = [rule for rule in rules if rule["apiGroups"] not in (["kubeflow.org"], ["apps.kubedl.io"])]
    namespace.patch("role", "awx-training", {"rules": native})
    return awx


@pytest.mark.slow
def test_the_guides_token_has_no_end_that_a_cluster_could_shorten_and_goes_with_its_secret(awx, namespace):
    token = awx.credential["K8S_AUTH_API_KEY"]
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}

    assert "exp" not in json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    assert namespace.create(review)["status"]["user"]["username"].endswith(":awx-training")
    namespace.kubectl("delete", "secret", "awx-training-token")
    eventually(lambda: not namespace.create(review)["status"].get("authenticated"), "the token's end")


def test_a_distributed_job_runs_from_the_form_and_a_relaunch_trains_nothing(awx, namespace, image):
    outputs = {"accuracy": 0.9, "note": "{{ 6 * 7 }}"}
    script = [
        """case "$TF_CONFIG" in *'"type":"ps"'*) trap exit TERM; sleep 3600 & wait;; esac""",
        f"echo '{json.dumps(outputs)}' > /dev/termination-log",
    ]
    answers = {
        "name": " mnist ",
        "image": image,
        "type": "Distributed",
        "instances": "2",
        "parameter_servers": 1,
        "command": "\r\n".join(script),
        "cpu": "0.1",
        "memory": "0.25",
        "labels": "team=vision\r\n\r\nstage: dev\r\n",
        "annotations": "note=a, b=c {{ 6 * 7 }}",
        "node_selector": "kubernetes.io/os=linux",
        "env": "HF_TOKEN=hunter2-hunter2",
        "wait": "yes",
    }

    first, second = awx.submit(**answers), awx.submit(**answers)

    assert first.ok, first.output
    assert (first.artifacts["kubetrain_action"], second.artifacts["kubetrain_action"]) == ("created", "none")
    assert first.artifacts["kubetrain_outputs"] == second.artifacts["kubetrain_outputs"] == outputs
    assert first.artifacts["kubetrain_job"]["phase"] == "Succeeded"
    assert "hunter2" not in first.output
    worker = namespace.get("job", "mnist-worker")["spec"]
    pod = worker["template"]
    assert worker["completions"] == 2
    assert {"team": "vision", "stage": "dev"}.items() <= pod["metadata"]["labels"].items()
    assert pod["metadata"]["annotations"]["note"] == "a, b=c {{ 6 * 7 }}"
    assert pod["spec"]["nodeSelector"] == {"kubernetes.io/os": "linux"}
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {"cpu": "100m", "memory": "256Mi"}


def test_a_schedule_from_the_form_has_its_defaults_and_is_listed(awx, namespace, image):
    cron = {"schedule": "0 2 29 2 *", "concurrency_policy": "Forbid", "history_limit": "3"}

    submitted = awx.submit(name="nightly", image=image, gpus="", cpu="", memory="", **cron)
    listed = awx.template("list_jobs", jobs_namespace=namespace.name, jobs_kind="", jobs_selector="")

    assert submitted.ok, submitted.output
    spec = namespace.get("cronjob", "nightly")["spec"]
    container = carried_pod(spec["jobTemplate"]["spec"])["spec"]["containers"][0]
    assert (spec["concurrencyPolicy"], spec["successfulJobsHistoryLimit"]) == ("Forbid", 3)
    assert container["resources"]["limits"] == {"cpu": "4", "memory": "8Gi"}
    assert "nightly  cron_tfjob  Scheduled" in listed.output
    assert [job["name"] for job in listed.artifacts["kubetrain_jobs"]] == ["nightly"]


@pytest.mark.slow
def test_a_pytorch_job_runs_from_the_form_and_is_listed(awx, namespace, image):
    command = 'echo "{\\"world\\": $WORLD_SIZE}" > /dev/termination-log'
    answers = {"name": "bert", "image": image, "framework": "PyTorch", "type": "distributed", "instances": 2}

    launch = awx.submit(**answers, command=command, cpu="0.1", memory="0.25", wait="yes")
    listed = awx.template("list_jobs", jobs_namespace=namespace.name, jobs_kind="torchjob", jobs_selector="")

    assert launch.ok, launch.output
    assert launch.artifacts["kubetrain_outputs"] == {"world": 2}
    assert "bert  torchjob  Succeeded" in listed.output


def test_a_failed_job_fails_the_launch_and_still_reaches_the_workflow(awx, image):
    launch = awx.submit(
        name="broken", image=image, cpu="100m", memory="0.25", command="echo no data\nexit 3", wait="yes"
    )

    assert not launch.ok
    assert "no data" in launch.output
    assert launch.artifacts["kubetrain_job"]["pods"][0]["exit_code"] == 3


@pytest.mark.slow
def test_a_bad_answer_is_named_and_nothing_is_written(awx, namespace, image):
    launch = awx.submit(name="mnist", image=image, gpus="two")

    assert (launch.ok, launch.artifacts, namespace.names("jobs")) == (False, {}, [])
    assert "tfjob_gpus: 'two' is not a whole number" in launch.output


def test_the_role_is_enough_to_switch_tensorboard_edit_and_delete(awx, tasks, namespace, image):
    tasks.defaults |= {"host": awx.credential["K8S_AUTH_HOST"], "api_key": awx.credential["K8S_AUTH_API_KEY"]}
    tasks.defaults |= {"ca_cert": awx.credential["K8S_AUTH_SSL_CA_CERT"]}
    cron = {"name": "nightly", "image": image, "schedule": "0 2 29 2 *"}

    tasks.ok("cron_tfjob", **cron, tensorboard=True, tensorboard_image=image, end_time="2099-01-01")
    assert tasks.ok("cron_tfjob", **cron, chief={}, ps={})["action"] == "patched"
    assert tasks.ok("cron_tfjob", name="nightly", state="absent")["action"] == "deleted"
    assert "HTTP 403" in tasks.fails("cron_tfjob", **cron, namespace="default")["msg"]


@pytest.mark.slow
def test_the_guides_nightly_retrain_trains_only_on_new_data(awx, namespace, image):
    (playbook,) = (text for place, text in examples().items() if "awx.md" in place and "Retrain on new" in text)
    namespace.kubectl("apply", "-f", AWX / "data-role.yml")
    assert "run_key" not in playbook and "digest" not in playbook

    def night(rows, *flags):
        answers = {"reviews_url": shared.publish("reviews.csv", rows.encode()), "reviews_image": image}
        answers |= {"dataset_namespace": namespace.name, "dataset_helper_pod": shared.helper_pod}
        launch = awx.launch(
            playbook, *flags, reviews_command="wc -l </data/reviews.csv >/dev/termination-log", **answers
        )
        assert launch.ok, launch.output
        return launch.artifacts["model_is_new"], None if flags else int(launch.artifacts["model"])

    with SharedWeb(WebPod(namespace, image)) as shared:
        assert [night("a\n"), night("a\n"), night("a\n", "--check")] == [(True, 1), (False, 1), (False, None)]
        assert [night("a\nb\n", "--check"), night("a\nb\n")] == [(True, None), (True, 2)]
