"""A user with the stock `edit` role in one namespace that enforces the `restricted` level."""

import pytest


@pytest.fixture
def user(namespace, tmp_path):
    namespace.kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    return namespace.account("scientist", tmp_path)


def test_one_role_needs_no_administrator(tfjob, user):
    result = tfjob.ok(command=["id", "-u"], wait=True, **user)

    assert list(result["job"]["logs"].values()) == ["65532\n"]
    assert "runAsUser" in " ".join(result["warnings"])
    assert "ask an administrator" in tfjob.refused(name="host", data_dirs={"/mnt": "/mnt"}, **user)
    assert [job["name"] for job in tfjob.tasks.ok("job_info", **user)["jobs"]] == ["train"]
    assert tfjob.ok(state="absent", **user)["changed"]


def test_several_roles_run_once_an_administrator_applies_the_printed_yaml(tfjob, user):
    anyone = {"spec": {"securityContext": {"runAsUser": 1000730000}}}
    options = {"chief": {"command": ["id", "-u"]}, "ps": {}, "pod_template": anyone, "helper_pod": anyone, **user}
    message = tfjob.refused(**options)

    tfjob.namespace.kubectl("apply", "-f", "-", stdin=message[message.index("---") :])
    result = tfjob.ok(wait=True, **options)
    assert "1000730000\n" in result["job"]["logs"].values()
    assert not result.get("warnings")


def test_a_supervisor_account_without_permissions_is_named(tfjob, user):
    tfjob.namespace.kubectl("create", "serviceaccount", "powerless")
    result = tfjob.fails(chief={}, ps={}, supervisor_service_account="powerless", wait=True, wait_timeout=240, **user)

    assert "account powerless lacks permissions" in result["msg"]


def test_another_namespace_is_refused_with_the_remedy(tfjob, user):
    assert "Ask an administrator" in tfjob.fails(namespace="kube-system", check=True, **user)["msg"]
