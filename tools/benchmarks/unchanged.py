"""The cost of tasks that find nothing to do."""

import os
import subprocess

from support.tasks import COLLECTION, run_playbook_cold, write_playbook

from .harness import (
    DISTANT,
    LOOPBACK,
    Row,
    distant_cluster,
    fresh_namespace,
    medians,
    peer_environment,
    peer_version,
    unchanged_run,
)

MANY = 50


def tasks(folder):
    image, env = os.environ["KUBETRAIN_TEST_IMAGE"], peer_environment()
    with fresh_namespace() as namespace:
        ours = [
            {
                "kubetrain.core.tfjob": {
                    "name": f"ours-{n}",
                    "namespace": namespace.name,
                    "image": image,
                    "command": ["true"],
                    "backend": "auto",
                }
            }
            for n in range(MANY)
        ]
        pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": image, "command": ["true"]}]}
        manifests = [
            {
                "apiVersion": "batch/v1",
                "kind": "Job",
                "metadata": {"name": f"peer-{n}", "namespace": namespace.name},
                "spec": {"template": {"spec": pod}},
            }
            for n in range(MANY)
        ]
        peers = [{"kubernetes.core.k8s": {"definition": manifest}} for manifest in manifests]
        lists = {"ours": ours, "peer": peers, "debug": [{"ansible.builtin.debug": {"msg": "x"}}] * MANY}
        playbooks = {
            (who, size): write_playbook(folder, each[:size]) for who, each in lists.items() for size in (1, MANY)
        }
        playbooks["batch", MANY] = write_playbook(folder, [{"kubernetes.core.k8s": {"definition": manifests}}])
        for who in ("ours", "batch"):
            assert run_playbook_cold(playbooks[who, MANY], env=env).returncode == 0
        namespace.kubectl("wait", "jobs", "--all", "--for=condition=Complete", "--timeout=600s")
        took = medians({key: unchanged_run(playbook, env=env) for key, playbook in playbooks.items()})
        with distant_cluster(folder) as link:
            env |= {"KUBECONFIG": str(link.kubeconfig)}
            far = medians({key: unchanged_run(playbook, env=env) for key, playbook in playbooks.items()}, repeats=1)

    faster = took["peer", MANY] / took["ours", MANY]
    return [
        _added_row(LOOPBACK, took, "25 times cheaper"),
        _added_row(DISTANT, far),
        Row(
            f"A playbook of {MANY} unchanged jobs",
            f"{took['ours', MANY]:.1f} s ({faster:.0f} times faster)",
            f"`k8s`: {took['peer', MANY]:.1f} s; its best case, one task for all: {took['batch', MANY]:.1f} s",
            "12 times faster",
            faster >= 12,
        ),
        Row(
            "A playbook of one",
            f"{took['ours', 1]:.2f} s",
            f"`k8s`: {took['peer', 1]:.2f} s",
            "no slower",
            took["ours", 1] <= took["peer", 1],
        ),
    ]


def _added_row(link, took, target=""):
    ours, peer, debug = ((took[who, MANY] - took[who, 1]) / (MANY - 1) * 1000 for who in ("ours", "peer", "debug"))
    return Row(
        f"Each added unchanged `tfjob` task, {link}",
        f"{ours:.0f} ms ({peer / ours:.0f} times cheaper)",
        f"`kubernetes.core.k8s` {peer_version()}: {peer:.0f} ms; `debug`: {debug:.0f} ms",
        target,
        peer / ours >= 25,
    )


def pets(folder):
    # The demo trains if it must, and leaves what the unchanged playbook then finds.
    subprocess.run([COLLECTION / "demo/run"], cwd=COLLECTION, check=True, capture_output=True)
    env = {
        "PETS_BASE_IMAGE": os.environ["KUBETRAIN_TENSORFLOW_IMAGE"],
        "PETS_DATA": str(COLLECTION / ".sandbox/pets-sample"),
    }
    inventory = ("--inventory", str(COLLECTION / "extensions/molecule/inventory.yml"))
    variables = ("-e", f"@{COLLECTION}/demo/vars.yml", "-e", "pets_steps=200")
    works = {
        "pets": unchanged_run("kubetrain.core.train_pets", *inventory, *variables, env=env),
        "empty": unchanged_run(write_playbook(folder, []), *inventory),
    }
    took = medians(works, repeats=7)
    ratio = took["pets"] / took["empty"]
    ours, beside = f"{took['pets']:.2f} s ({ratio:.1f} times)", f"a playbook without tasks: {took['empty']:.2f} s"
    return [Row("Unchanged `train_pets.yml`", ours, beside, "at most 3 times", ratio <= 3)]
