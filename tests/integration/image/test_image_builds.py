import json
import os
import shutil

import pytest
from registries import PASSWORD, USER
from support.tasks import run_playbook, write_playbook


@pytest.fixture
def options(registry, context):
    return {"repository": f"{registry.host}/ml/pets", "context": str(context)}


@pytest.mark.ansible
def test_builds_once_and_then_needs_no_engine(tasks, options, registry, no_engine):
    predicted = tasks.ok("container_image", check=True, environment=no_engine, **options)
    assert (predicted["action"], predicted["digest"], registry.tags("ml/pets")) == ("built", None, {})

    built = tasks.ok("container_image", **options)
    assert built["changed"]
    assert registry.tags("ml/pets") == {predicted["reference"].rpartition(":")[2]: built["digest"]}
    assert built["reference"] == f"{registry.host}/ml/pets@{built['digest']}"

    for check in (True, False):
        again = tasks.ok("container_image", check=check, environment=no_engine, **options)
        assert again == {**built, "changed": False, "action": "none"}


def test_editing_only_the_trainer_builds_once_and_undoing_it_builds_nothing(tasks, options, context, registry):
    original = (context / "train.py").read_text()
    first = tasks.ok("container_image", **options)
    (context / "train.py").write_text("print('better')\n")

    edited, again = tasks.ok("container_image", **options), tasks.ok("container_image", **options)
    (context / "train.py").write_text(original)
    undone = tasks.ok("container_image", **options)

    assert [run["changed"] for run in (edited, again, undone)] == [True, False, False]
    assert registry.files(edited["digest"])["train.py"] == b"print('better')\n"
    assert first["digest"] == undone["digest"] != edited["digest"] == again["digest"]


def test_build_arguments_arrive_as_typed_and_count_as_a_change(tasks, options, registry):
    tasks.ok("container_image", build_args={"RATE": 5}, **options)
    assert not tasks.ok("container_image", build_args={"RATE": "5"}, **options)["changed"]

    built = tasks.ok("container_image", build_args={"RATE": "0,1=a;b"}, **options)

    assert registry.config(built["digest"])["config"]["Labels"]["rate"] == "0,1=a;b"


def test_ignored_files_neither_reach_the_image_nor_cause_a_build(tasks, options, context, registry):
    (context / ".dockerignore").write_bytes(b"\xef\xbb\xbfdata\r\n!data/labels.txt\r\nContainerfile\r\n")
    (context / "data").mkdir()
    (context / "data/labels.txt").write_text("cat")
    (context / "data/big.bin").write_text("1")
    built = tasks.ok("container_image", **options)
    (context / "data/big.bin").write_text("2")

    assert sorted(registry.files(built["digest"])) == ["data/labels.txt", "train.py"]
    assert not tasks.ok("container_image", **options)["changed"]


def test_tags_move_without_an_engine(tasks, options, context, registry, no_engine):
    old = tasks.ok("container_image", tags=["stable"], **options)
    (context / "train.py").write_text("new")
    new = tasks.ok("container_image", **options)

    predicted = tasks.ok("container_image", tags=["stable"], check=True, diff=True, environment=no_engine, **options)
    assert predicted["diff"] == {"before": {"stable": old["digest"]}, "after": {"stable": new["digest"]}}
    assert registry.tags("ml/pets")["stable"] == old["digest"]

    assert tasks.ok("container_image", tags=["stable"], environment=no_engine, **options)["action"] == "tagged"
    assert registry.tags("ml/pets")["stable"] == new["digest"]
    assert not tasks.ok("container_image", tags=["stable"], **options)["changed"]


def test_target_platform_and_containerfile(tasks, options, context, registry):
    (context / "Dockerfile.training").write_text("FROM scratch AS small\nCOPY train.py /\nFROM small\nCOPY . /\n")

    built = tasks.ok(
        "container_image", containerfile="Dockerfile.training", target="small", platform="linux/arm64", **options
    )

    assert list(registry.files(built["digest"])) == ["train.py"]
    assert registry.config(built["digest"])["architecture"] == "arm64"


def test_pull_takes_the_base_that_the_registry_has_now(tasks, options, context, registry, tmp_path):
    base, child = f"{registry.host}/base:1", tmp_path / "child"
    child.mkdir()
    (child / "Containerfile").write_text(f"FROM {base}\nLABEL child=yes\n")
    build_child = {**options, "context": str(child)}
    tasks.ok("container_image", repository=base, context=str(context), build_args={"RATE": "old"})
    tasks.ok("container_image", **build_child)
    tasks.ok("container_image", repository=base, context=str(context), build_args={"RATE": "new"})

    assert not tasks.ok("container_image", pull=True, **build_child)["changed"]
    forced = tasks.ok("container_image", pull=True, force=True, **build_child)

    assert registry.config(forced["digest"])["config"]["Labels"]["rate"] == "new"


@pytest.mark.usefixtures("modern_builder")
@pytest.mark.ansible
def test_a_build_secret_reaches_the_build_but_no_layer_or_output(tasks, options, context, registry):
    (context / "Containerfile").write_text(
        f"FROM {os.environ['KUBETRAIN_BASE_IMAGE']}\nCOPY . /app\n"
        "RUN --mount=type=secret,id=file --mount=type=secret,id=text "
        "cat /run/secrets/file /run/secrets/text | tee /tmp/both | wc -c >/size && cat /tmp/both && rm /tmp/both\n"
    )
    (context / "token").write_text("hunter2-in-a-file\n")
    secrets = [{"id": "file", "src": str(context / "token")}, {"id": "text", "content": "hunter2-as-text"}]

    built = tasks.ok("container_image", build_secrets=secrets, **options)

    assert registry.files(built["digest"])["size"].strip() == b"33"
    assert "hunter2" not in tasks.output + json.dumps(registry.config(built["digest"]))
    assert not any(b"hunter2" in layer for layer in registry.layers(built["digest"]))
    (context / "token").write_text("rotated")
    assert not tasks.ok("container_image", build_secrets=secrets, **options)["changed"]


def test_shell_and_healthcheck_count_as_they_do_for_docker(tasks, options, context, registry):
    start = f'FROM {os.environ["KUBETRAIN_BASE_IMAGE"]}\nSHELL ["/bin/bash","-o","pipefail","-c"]\n'
    (context / "Containerfile").write_text(f"{start}RUN false | cat\n")
    assert "could not build" in tasks.fails("container_image", **options)["msg"]
    assert registry.tags("ml/pets") == {}

    (context / "Containerfile").write_text('FROM scratch\nCOPY . /\nHEALTHCHECK CMD ["/check"]\nONBUILD RUN make\n')
    config = registry.config(tasks.ok("container_image", **options)["digest"])["config"]
    assert (config["Healthcheck"]["Test"], config["OnBuild"]) == (["CMD", "/check"], ["RUN make"])


def test_the_role_takes_module_defaults_unless_a_variable_says_otherwise(start_registry, context, tmp_path):
    registry = start_registry(password=True)
    defaults = {"username": USER, "password": PASSWORD, "build_args": {"RATE": "2"}, "tags": ["lost"], "force": True}
    variables = {"image_repository": f"{registry.host}/pets", "image_context": context.name, "image_tags": ["v1"]}
    role = {"ansible.builtin.include_role": {"name": "kubetrain.core.image"}, "vars": variables}

    done = run_playbook(
        write_playbook(tmp_path, [role, role], module_defaults={"kubetrain.core.container_image": defaults})
    )

    assert done.returncode == 0, done.stdout
    assert ("changed=2" in done.stdout, "lost" in registry.tags("pets")) == (True, False)
    assert registry.config(registry.tags("pets")["v1"])["config"]["Labels"]["rate"] == "2"


def test_a_failed_build_shows_why_and_pushes_nothing(tasks, options, context, registry):
    (context / "Containerfile").write_text("FROM scratch\nCOPY absent.py /\n")

    message = tasks.fails("container_image", **options)["msg"]

    assert "could not build" in message
    assert "absent.py" in message
    assert registry.tags("ml/pets") == {}


def test_without_an_engine_the_error_lists_what_was_tried(tasks, options, no_engine):
    message = tasks.fails("container_image", environment={**no_engine, "KUBETRAIN_IMAGE_ENGINE": ""}, **options)["msg"]

    assert "docker is not installed; podman is not installed; buildah is not installed" in message


@pytest.mark.parametrize("engine", ["podman", "buildah"])
def test_a_docker_client_with_no_daemon_is_passed_over(tasks, start_registry, context, tmp_path, engine):
    if not shutil.which(engine):
        pytest.skip(f"{engine} is not installed")
    registry, programs = start_registry(password=True), tmp_path / "bin"
    programs.mkdir()
    for broken in {"docker", "podman"} - {engine}:
        (programs / broken).write_text("#!/bin/sh\necho Cannot connect to the daemon >&2; exit 1\n")
        (programs / broken).chmod(0o755)
    environment = {"PATH": f"{programs}:{os.environ['PATH']}", "KUBETRAIN_IMAGE_ENGINE": ""}
    login = {"username": USER, "password": PASSWORD}

    built = tasks.ok(
        "container_image", repository=f"{registry.host}/pets", context=str(context), environment=environment, **login
    )

    assert f"with {engine}" in tasks.output
    assert "train.py" in registry.files(built["digest"])


@pytest.mark.parametrize("tasks", ["module"], indirect=True)
def test_the_module_path_gives_the_same_result(tasks, options):
    built = tasks.ok("container_image", **options)
    tasks.path = "controller"

    assert built["action"] == "built"
    assert tasks.ok("container_image", **options)["reference"] == built["reference"]


def test_the_role_builds_then_copies_and_prints_no_secret(start_registry, registry, context, tmp_path, is_legacy):
    private = start_registry(password=True)
    build = {
        "image_repository": f"{private.host}/pets",
        "image_context": context.name,
        "image_username": USER,
        "image_password": PASSWORD,
        "image_build_secrets": [] if is_legacy else [{"id": "token", "content": "hunter2-as-text"}],
    }
    copy = {
        "image_repository": f"{registry.host}/pets:stable",
        "image_source": "{{ image_result.reference }}",
        "image_logins": [{"registry": private.host, "username": USER, "password": PASSWORD}],
    }
    role = {"ansible.builtin.include_role": {"name": "kubetrain.core.image"}}

    done = run_playbook(write_playbook(tmp_path, [{**role, "vars": build}, {**role, "vars": copy}]), "-vvv", "--diff")

    assert done.returncode == 0, done.stdout
    assert list(private.tags("pets").values()) == [registry.tags("pets")["stable"]]
    assert PASSWORD not in done.stdout
    assert "hunter2" not in done.stdout
