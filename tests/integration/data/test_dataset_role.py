import re

import pytest
from support.archives import write_files
from support.cluster import Namespace
from support.jobs import carried_pod
from support.tasks import run_playbook, write_playbook

SCRIPT = b"cat /data/raw >>/data/prepared; echo '{\"records\": 1}' >/dev/termination-log\n"


@pytest.mark.slow
def test_the_prepare_step_runs_once_for_each_change_of_its_inputs(namespace, image, trainer, proxy, tmp_path):
    write_files(tmp_path, {"files/prepare.sh": SCRIPT})
    prepare = {"image": image, "command": ["sh", "/prepare.sh"], "config_files": {"prepare.sh": "/prepare.sh"}}

    def play(content, *arguments, refused=False):
        variables = {"dataset_claim": "2026.data", "dataset_namespace": namespace.name, "dataset_size": "1Gi"}
        variables |= {"dataset_sources": [{"content": content, "dest": "raw"}], "dataset_prepare": prepare}
        report = {
            "debug": {"msg": "{{ dataset_result.digest }} {{ dataset_result.changed }} {{ dataset_result.outputs }}"}
        }
        roles = [{"role": "kubetrain.core.dataset", **variables}]
        defaults = {"group/kubetrain.core.all": proxy.connection}
        done = run_playbook(write_playbook(tmp_path, [report], roles=roles, module_defaults=defaults), *arguments)
        assert bool(done.returncode) == refused, done.stdout
        if refused:
            return done.stdout
        return re.search(r'"msg": "(sha256:\w+) (True|False) (.*)"', done.stdout).groups()

    assert play("a", "--check")[1] == "True"
    assert not namespace.names("pvc,jobs")
    first = play("a")
    assert first[1:] == ("True", "{'records': 1}")

    proxy.requests.clear()
    assert play("a") == (first[0], "False", first[2])
    assert proxy.requests and not proxy.writes

    new_data = play("b")
    write_files(tmp_path, {"files/prepare.sh": SCRIPT + b"# edited\n"})
    new_script = play("b")

    assert len({first[0], new_data[0], new_script[0]}) == 3
    job = trainer("2026.data")
    assert play("b")[1] == "False"
    write_files(tmp_path, {"files/prepare.sh": SCRIPT + b"# edited again\n"})
    assert f"is not prepared again while {job.name} uses it" in play("b", refused=True)
    namespace.kubectl("delete", "jobs", "--all")
    assert f"is not prepared again while {job.name} uses it" in play("b", refused=True)
    assert job.sh("cat prepared") == "abb"


@pytest.fixture
def role(tmp_path):
    def play(*arguments, defaults=None, refused=False, env=None, **variables):
        roles = [{"role": "kubetrain.core.dataset", "dataset_claim": "data", "dataset_size": "1Gi", **variables}]
        done = run_playbook(
            write_playbook(tmp_path, [], roles=roles, module_defaults=defaults or {}), *arguments, env=env
        )
        assert bool(done.returncode) == refused, done.stdout
        return done.stdout

    return play


@pytest.fixture
def context(namespace, tmp_path):
    """Variables under which the kubeconfig's context names the test's namespace."""
    return {"KUBECONFIG": namespace.kubeconfig(tmp_path)}


def test_module_defaults_hold_where_the_role_is_told_nothing_else(role, namespace, context, image):
    dev = Namespace(f"{namespace.name}-dev")
    defaults = {
        "group/kubetrain.core.all": {"namespace": "{{ '" + dev.name + "' }}", "labels": {"team": "a"}},
        "kubetrain.core.pvc_data": {"storage_class": "expandable", "size": "5Gi", "access_modes": "{{ omit }}"},
        "kubetrain.core.batch_job": {"image": image, "cpu": "30m", "tolerations": ["gpu"]},
        "kubetrain.core.tfjob": {"labels": {"team": "b"}},
    }
    prepare = {"command": ["true"], "cpu": "40m", "priority_class": "system-cluster-critical"}
    given = {"defaults": defaults, "env": context, "dataset_prepare": prepare, "dataset_create_namespace": True}
    try:
        assert "changed=2" in role("--check", **given)
        assert not dev.get("namespace", dev.name)
        role(**given)

        claim, job = dev.get("pvc", "data"), dev.get("job", "data-prepare")
        assert (claim["spec"]["storageClassName"], claim["spec"]["resources"]["requests"]) == (
            "expandable",
            {"storage": "1Gi"},
        )
        pod = carried_pod(job["spec"])["spec"]
        assert (pod["containers"][0]["resources"]["requests"]["cpu"], pod["tolerations"][-1]["key"]) == ("40m", "gpu")
        assert (job["metadata"]["labels"]["team"], pod["priorityClassName"]) == ("a", "system-cluster-critical")
        assert not namespace.names("pvc")
    finally:
        dev.kubectl("delete", "namespace", dev.name, "--wait=false", "--ignore-not-found")


@pytest.mark.slow
@pytest.mark.parametrize("made_by_role", [True, False])
def test_only_a_first_prepare_step_runs_under_a_job(role, tasks, namespace, image, viewer, made_by_role):
    def play(command, **more):
        sources, prepare = [{"content": "a", "dest": "raw"}], {"image": image, "command": command}
        return role(dataset_namespace=namespace.name, dataset_sources=sources, dataset_prepare=prepare, **more)

    tasks.ok("pvc_data", name="data", size="1Gi") if made_by_role else namespace.claim("data")
    tasks.ok("tfjob", name="pets", image=image, data={"data": "/data"}, state="suspended")
    play("printf 1 >>/data/records")
    assert "changed=0" in play("printf 1 >>/data/records")
    refusal = "is not prepared again while job pets uses it"

    assert refusal in play("printf 2 >>/data/records", refused=True)
    namespace.kubectl("delete", "job", "data-prepare")
    if not made_by_role:
        namespace.kubectl("label", "pvc", "data", "prepared.kubetrain.io/data-prepare-")
    assert refusal in play("printf 2 >>/data/records", refused=True)

    play("printf 3 >>/data/records", dataset_force=True)
    assert viewer().sh("cat records") == "13"


@pytest.fixture
def digest(namespace, image, tmp_path):
    """Plays the role with these options of its prepare step. Gives the digest, and the UID of the step's job."""

    def play(*arguments, release=None, fails=False, **options):
        prepare = {"image": image, "command": "until [ ! -e /data/hold ]; do sleep 0.3; done", **options}
        variables = {"dataset_claim": "data", "dataset_namespace": namespace.name, "dataset_size": "1Gi"}
        variables |= {"dataset_sources": [{"content": "a", "dest": "raw"}], "dataset_prepare": prepare}
        report = {"ansible.builtin.debug": {"msg": "DIGEST {{ dataset_result.digest }}"}}
        playbook = write_playbook(tmp_path, [report], roles=[{"role": "kubetrain.core.dataset", **variables}])
        done = run_playbook(playbook, *arguments, env=release and release.environment)
        assert bool(done.returncode) == fails, done.stdout
        found = re.search(r"DIGEST (sha256:[0-9a-f]{64})", done.stdout)
        return found and found[1], namespace.get("job", "data-prepare")["metadata"]["uid"]

    return play


def template(words):
    return {"containers": [{"name": "tensorflow", "env": [{"name": "WORDS", "value": words}]}]}


def token(letter):
    return {"HF_TOKEN": f"hf_{letter * 34}"}


@pytest.mark.slow
def test_the_digest_changes_with_what_runs_the_step_again(digest, namespace):
    first = digest(pod_template=template("few"), env=token("a"))

    foreseen = digest("--check", pod_template=template("many"), env=token("a"))
    second = digest(pod_template=template("many"), env=token("a"))

    assert second[1] != first[1]
    assert first[0] != foreseen[0] == second[0]
    for arguments in ((), ("--check",)):
        assert digest(*arguments, pod_template=template("many"), env=token("b"), memory="100Mi") == second

    namespace.kubectl("delete", "job", "data-prepare")
    assert digest(pod_template=template("many"), env=token("b"))[0] == second[0]


@pytest.mark.slow
def test_the_digest_of_a_release_outlasts_its_job(digest, release, namespace):
    step = {"env": {"WORDS": "déjà"}, "service_account": "default"}
    old = digest(release=release, **step)
    assert digest(**step) == old
    namespace.kubectl("delete", "job", "data-prepare")

    assert digest(**step)[0] == old[0]


@pytest.mark.slow
def test_the_digest_of_a_release_lasts_until_the_step_runs_again(digest, release, viewer):
    old = digest(release=release, env=token("a"))

    assert digest(env=token("a")) == old
    assert digest(env=token("b")) == old

    # The run that starts the step again does not see its end.
    shell = viewer()
    shell.sh("touch hold")
    digest(env=token("a"), pod_template=template("many"), wait_timeout=1, fails=True)
    shell.sh("rm hold")
    assert digest(env=token("a"), pod_template=template("many"))[0] != old[0]
