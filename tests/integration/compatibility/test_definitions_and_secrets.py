"""A job whose file or secrets an earlier release read differently is kept after the changelog's upgrade step."""

import json
import re

import pytest
from support.releases import from_1_0_alone
from support.tasks import run_playbook, write_playbook

MANIFEST = """
apiVersion: kubeflow.org/v1
kind: TFJob
metadata: {name: resnet-postgres}
spec:
  tfReplicaSpecs:
    Worker:
      template:
        spec:
          topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: kubernetes.io/hostname
              whenUnsatisfiable: ScheduleAnyway
              labelSelector: {matchLabels: {tf-replica-type: worker}}
          containers:
            - name: tensorflow
              command:
                - sh
                - -c
                - echo $0 $1 $DB; echo '{"model":"/data/postgres/1"}' >/dev/termination-log
              args: [010, no]
"""


@pytest.mark.slow
@from_1_0_alone
def test_it_is_kept_and_a_new_run_gets_what_was_typed(release, tasks, namespace, image, tmp_path):
    (tmp_path / "job.yml").write_text(MANIFEST)
    env = {"DB": "postgres://u:p@ss@db", "DB_PASSWORD": "postgres", "IMAGE_PULL_SECRET": "regcred"}
    options = {"src": str(tmp_path / "job.yml"), "image": image, "env": env, "backend": "native", "wait": True}
    # The second task runs as a module, where Ansible does masking of its own.
    first = {"kubetrain.core.tfjob": {**options, "namespace": namespace.name}}
    again = {"kubetrain.core.tfjob": {**first["kubetrain.core.tfjob"], "rerun": "always"}, "async": 300, "poll": 1}
    report = {"ansible.builtin.copy": {"content": "{{ done.job | to_json }}", "dest": str(tmp_path / "job.json")}}

    made = run_playbook(write_playbook(tmp_path, [first]), env=release.environment)
    assert made.returncode == 0, made.stdout
    (tmp_path / "upgraded.yml").write_text(MANIFEST.replace("[010, no]", "[8, false]"))
    upgraded = {"src": str(tmp_path / "upgraded.yml"), "labels": {"tf-replica-type": "worker"}}
    kept = tasks.ok("tfjob", **options | upgraded)
    rerun = run_playbook(write_playbook(tmp_path, [{**again, "register": "done"}, report]), "-vvv")
    assert rerun.returncode == 0, rerun.stdout

    job = json.loads((tmp_path / "job.json").read_text())
    assert (kept["action"], kept["job"]["name"]) == ("patched", "resnet-postgres")
    assert (job["name"], job["outputs"]) == ("resnet-postgres", {"model": "/data/postgres/1"})
    assert [*job["logs"].values()] == ["010 no ********://********db\n"]
    assert not re.search(r'p@ss|"DB_PASSWORD": "postgres"', rerun.stdout)
    assert len(namespace.names("pods", "tf-replica-type=worker")) == 1
