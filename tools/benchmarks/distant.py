"""Many jobs at once, on loopback and over a link with a delay."""

import os

from support.tasks import run_playbook_cold, write_playbook

from .harness import (
    DISTANT,
    LOOPBACK,
    Row,
    audited,
    both_links,
    distant_cluster,
    fresh_namespace,
    medians,
    peer_environment,
    seconds,
    unchanged_run,
)

POINTS, LOOPED = 200, 50


def sweeps(folder):
    """The jobs are suspended, so that no pods compete for the cores."""
    image, rows = os.environ["KUBETRAIN_TEST_IMAGE"], []
    for title, kubeconfig in both_links(folder):
        with fresh_namespace() as namespace:
            env = peer_environment() | {"KUBECONFIG": kubeconfig}
            sweep = {"name": "ours", "namespace": namespace.name, "kind": "tfjob", "state": "suspended"}
            sweep |= {"job": {"image": image, "command": ["true"]}, "grid": {"N": list(range(POINTS))}}
            manifests = [_suspended_job(f"peer-{n}", namespace.name, image) for n in range(POINTS)]
            tasks = {
                "ours": {"kubetrain.core.sweep": sweep},
                "peer": {"kubernetes.core.k8s": {"definition": manifests}},
            }
            playbooks = {who: write_playbook(folder, [task]) for who, task in tasks.items()}
            made = {who: seconds(_changing_run(playbook, env)) for who, playbook in playbooks.items()}
            took = medians({who: unchanged_run(playbook, env=env) for who, playbook in playbooks.items()})
            with audited(namespace) as requests:
                unchanged_run(playbooks["ours"], env=env)()
        made_target, unchanged_target = (3, 6) if title == DISTANT else (0, 2.5)
        rows.append(_row(f"Creating a `sweep` of {POINTS}, {title}", made, made_target))
        rows.append(_row(f"An unchanged `sweep` of {POINTS}, {title}", took, unchanged_target, len(requests)))
    return rows


def loop(folder):
    with fresh_namespace() as namespace, distant_cluster(folder) as link:
        job = {"namespace": namespace.name, "image": os.environ["KUBETRAIN_TEST_IMAGE"], "state": "suspended"}
        names, env = [f"job-{n}" for n in range(LOOPED)], {"KUBECONFIG": str(link.kubeconfig)}
        looped = write_playbook(folder, [{"kubetrain.core.tfjob": {**job, "name": "{{ item }}"}, "loop": names}])
        apart = write_playbook(folder, [{"kubetrain.core.tfjob": {**job, "name": name}} for name in names])
        _changing_run(looped, {})()
        took = medians({"looped": unchanged_run(looped, env=env), "apart": unchanged_run(apart, env=env)})
        near = medians({"looped": unchanged_run(looped), "apart": unchanged_run(apart)})
        before = link.connections
        unchanged_run(looped, env=env)()
        connections = link.connections - before
    ours, beside = f"{took['looped']:.1f} s on {connections} connection", f"{LOOPED} tasks: {took['apart']:.1f} s"
    work = f"A loop of {LOOPED} unchanged jobs"
    return [
        Row(f"{work}, {LOOPBACK}", f"{near['looped']:.1f} s", f"{LOOPED} tasks: {near['apart']:.1f} s"),
        Row(f"{work}, {DISTANT}", ours, beside, "one connection", connections == 1),
    ]


def _row(work, took, target, requests=None):
    faster = took["peer"] / took["ours"]
    ours = f"{took['ours']:.1f} s ({faster:.1f} times as fast)" + (f", {requests} requests" if requests else "")
    wanted = f"{target} times as fast" + (", at most 5 requests" if requests else "") if target else ""
    return Row(work, ours, f"one `k8s` task: {took['peer']:.1f} s", wanted, faster >= target and (requests or 0) <= 5)


def _suspended_job(name, namespace, image):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": image, "command": ["true"]}]}
    metadata, spec = {"name": name, "namespace": namespace}, {"suspend": True, "template": {"spec": pod}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def _changing_run(playbook, env):
    def run():
        done = run_playbook_cold(playbook, env=env)
        assert done.returncode == 0 and "changed=1" in done.stdout, done.stdout

    return run
