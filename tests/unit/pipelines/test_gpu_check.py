from unittest.mock import ANY

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.kubetrain.core.plugins.plugin_utils._gpu_check import gpu_check
from support.tasks import operation_of


def check(**job):
    return gpu_check({"name": "pets", "image": "pets:1", **job}, "the program", "the advice")


@pytest.mark.parametrize(
    ("job", "checked"),
    [
        ({}, False),
        ({"gpus": "0"}, False),
        ({"gpus": "2"}, True),
        ({"gpus": 1, "worker": {"memory": "1Gi"}}, True),
        ({"chief": {"gpus": "1"}, "worker": {"replicas": "0", "gpus": "1"}}, True),
        ({"chief": {"gpus": "0"}, "worker": {"replicas": 0, "gpus": 1}}, False),
    ],
)
def test_only_a_job_with_a_gpu_pod_is_checked(job, checked):
    assert bool(check(**job)) == checked


def test_the_check_runs_as_the_gpu_pods_would_but_touches_no_data():
    containers = [{"name": "tensorflow", "tty": True}, {"name": "sidecar", "image": "other"}]
    worker = {
        "replicas": 4,
        "gpus": 8,
        "env": {"B": 2},
        "tolerations": ["all"],
        "pod_template": {"containers": containers},
    }

    options = check(namespace="ml", env={"A": 1}, data={"pets": "/data"}, chief={"memory": "1Gi"}, worker=worker)

    assert options == {
        "name": "pets-gpu-check",
        "run_key": ANY,
        "namespace": "ml",
        "image": "pets:1",
        "gpus": 1,
        "command": ["python3", "-c", "the program", "the advice"],
        "env": {"A": 1, "B": 2},
        "tolerations": ["all"],
        "pod_template": {"spec": {"containers": [{"tty": True}]}},
        "replace": "always",
        "rerun": "failed",
        "on_interruption": "fail",
        "wait": True,
    }
    assert ArgumentSpecValidator(operation_of("batch_job").argument_spec).validate(options).error_messages == []


def test_other_nodes_are_checked_anew():
    keys = [check(gpus=1, **more)["run_key"] for more in ({}, {"memory": "1Gi"}, {"node_selector": {"pool": "new"}})]

    assert keys[0] == keys[1] != keys[2]


def test_long_names_give_short_ones_that_differ():
    names = {check(name=f"{'a' * 50}{last}", gpus=1)["name"] for last in "bc"}

    assert [len(name) for name in names] == [24, 24]
