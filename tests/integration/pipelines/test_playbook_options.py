"""What the playbooks pass to their tasks, seen with jobs that are not waited for."""

import json

import pytest
from support.tasks import run_playbook

TOLERATION = {"key": "team", "operator": "Exists"}


def play(name, **variables):
    done = run_playbook(f"kubetrain.core.{name}", "--extra-vars", json.dumps(variables))
    assert done.returncode == 0, done.stdout
    assert "is unsafe" not in done.stdout
    return done.stdout


@pytest.fixture
def defaults(namespace, tmp_path, monkeypatch):
    """Module defaults that name the test's namespace, under a context that names one which does not exist."""
    monkeypatch.setenv("KUBECONFIG", namespace.kubeconfig(tmp_path, f"{namespace.name}-elsewhere"))
    return {"kubetrain_module_defaults": {"namespace": namespace.name}}


def test_the_form_and_the_list_follow_the_module_defaults(defaults, namespace, image):
    play("submit_tfjob", **defaults, tfjob_name="nightly", tfjob_image=image, tfjob_schedule="0 2 29 2 *")

    assert namespace.names("cronjobs") == ["nightly"]
    assert "nightly  cron_tfjob" in play("list_jobs", **defaults)


@pytest.mark.parametrize(
    ("playbook", "prefix", "further"),
    [
        ("train_elastic", "elastic", {}),
        pytest.param("train_issue_summarizer", "summarizer", {"input_bucket": "issues"}, marks=pytest.mark.slow),
    ],
)
def test_a_pipeline_follows_the_module_defaults_and_takes_any_option(
    defaults, namespace, image, playbook, prefix, further
):
    namespace.kubectl("create", "secret", "generic", "user-gcp-sa", "--from-literal=user-gcp-sa.json={}")
    job = {"state": "suspended", "wait": False, "memory": "100Mi", "tolerations": [TOLERATION]}
    variables = {"name": "mine", "image": image, "job": job, "helper_pod": {"tolerations": [TOLERATION]}, **further}

    play(playbook, **defaults, **{f"{prefix}_{name}": value for name, value in variables.items()})

    # It is the supervisor, which holds the other pods' templates while it is suspended.
    anchor = namespace.get("job", "mine")
    assert TOLERATION in anchor["spec"]["template"]["spec"]["tolerations"]
    assert "100Mi" in json.dumps(anchor["spec"])


@pytest.mark.parametrize(
    ("name", "prefix"),
    [("train_pets", "pets"), pytest.param("train_issue_summarizer", "summarizer", marks=pytest.mark.slow)],
)
def test_no_training_starts_on_what_another_pipeline_loaded_meanwhile(tasks, namespace, image, name, prefix):
    def load(content):
        return tasks.ok("pvc_data", name="shared", size="1Gi", sources=[{"content": content, "dest": "data"}])["digest"]

    ours, _theirs = load("ours"), load("theirs")
    own = {"namespace": namespace.name, "image": image, "claim": "shared", "backoff_limit": 0}
    variables = {f"{prefix}_{key}": value for key, value in own.items()}
    variables["dataset_result"] = {"digest": ours, "data_digest": ours, "namespace": namespace.name}

    done = run_playbook(f"kubetrain.core.{name}", "--start-at-task=Train", "--extra-vars", json.dumps(variables))

    assert namespace.names("jobs") == []
    assert "other data" in done.stdout.rpartition("FAILED!")[2], done.stdout


@pytest.mark.slow
def test_options_that_are_no_dictionary_stop_a_pipeline_before_it_builds_or_loads(playbook, namespace):
    output = playbook("train_pets", "pets", data="nowhere").failure(job="memory=2Gi")

    assert "pets_job must be one dictionary of options" in output
    assert "kubetrain.core.image" not in output
    assert namespace.names("pvc") == []
