"""The prepare step was a tfjob, and playbooks may still reach it through that module's defaults."""

from support.releases import from_1_0_alone
from support.tasks import run_playbook, write_playbook


@from_1_0_alone
def test_the_defaults_of_tfjob_still_reach_the_prepare_step(release, namespace, image, proxy, tmp_path):
    role = {"role": "kubetrain.core.dataset", "dataset_claim": "data", "dataset_namespace": namespace.name}
    role |= {"dataset_size": "1Gi", "dataset_sources": [], "dataset_prepare": {"image": image, "command": ["true"]}}
    defaults = {
        "group/kubetrain.core.all": {"labels": {"team": "all"}},
        # `gpus` never reached the step, and `worker` is an option that it no longer has.
        "kubetrain.core.tfjob": {**proxy.connection, "labels": {"team": "a"}, "backoff_limit": 1, "gpus": 4},
    }
    made = run_playbook(write_playbook(tmp_path, [], roles=[role], module_defaults=defaults), env=release.environment)
    assert made.returncode == 0, made.stdout

    proxy.requests.clear()
    defaults["kubetrain.core.tfjob"]["worker"] = {"replicas": 2}
    again = run_playbook(write_playbook(tmp_path, [], roles=[role], module_defaults=defaults))

    assert again.returncode == 0 and "changed=0" in again.stdout, again.stdout
    assert proxy.requests and not proxy.writes
    assert namespace.get("job", "data-prepare")["metadata"]["labels"]["team"] == "a"
