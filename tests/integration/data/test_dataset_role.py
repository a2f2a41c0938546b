import re

from support.archives import write_files
from support.tasks import run_playbook, write_playbook

SCRIPT = b"cat /data/raw >>/data/prepared; echo '{\"records\": 1}' >/dev/termination-log\n"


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
    assert job.sh("cat prepared") == "abb"
