"""Every event, on every pod, whatever that pod does on SIGTERM. No playbook watches, and many jobs share each event."""

import itertools

import pytest
from support.cluster import eventually
from support.interruptions import FORMS, ON_SIGTERM, SHAPES, causes, delete, each, evict
from support.nodes import on

pytestmark = [pytest.mark.in_process, pytest.mark.timeout(1200)]

CAUSES = {
    "drain": "Evicted",
    "eviction": "Evicted",
    "delete": "Deleted",
    "preemption": "Preempted",
    "plug": "NodeLost",
    "cut-off": "NodeLost",
}
VICTIMS = {"decider": ["decider"], "other": ["other"], "supervisor": ["supervisor"], "both": ["supervisor", "decider"]}
CELLS = list(itertools.product(VICTIMS, ON_SIGTERM))
GPUS_ON_A_NODE = 8


def plan(fleet, cells, turn, doomed=None, safe=None):
    """Adds a job for each cell, with shapes and policies in rotation. Returns the roles of each that are to be hit."""
    hit = {}
    for number, (victim, on_sigterm) in enumerate(cells):
        shapes = ["ps", "workers", "dynamic", "elastic", "nightly"] + ["batch", "plain"] * (victim != "other")
        shape = shapes[(number + turn * 3) % len(shapes)]
        _module, _options, decider, other = SHAPES[shape]
        name = f"{victim}-{on_sigterm}-{shape}"
        hit[name] = [{"decider": decider, "other": other}.get(part, part) for part in VICTIMS[victim]]
        roles = {role: {"node_selector": doomed if role in hit[name] else safe} for role in (decider, other) if role}
        policy = ("Never", "OnFailure", "ExitCode", "Always")[(number + turn) % 4]
        for role, options in roles.items():
            options["restart_policy"] = "OnFailure" if (role, policy) == (decider, "Always") else policy
        roles[decider]["gpus"] = int(number < GPUS_ON_A_NODE and bool(doomed))
        helper = {"nodeSelector": doomed if "supervisor" in hit[name] else safe}
        timing = {"grace_period": 4, "node_loss_timeout": 5}
        fleet.add(
            name, shape, on_sigterm, FORMS[(number + turn) % len(FORMS)], roles=roles, helper_pod=helper, **timing
        )
    return hit


def plan_defaults(fleet, doomed=None, safe=None):
    """A tfjob with no option set but where its pods go, whose program exits 0 when it is told to stop."""
    hit = {}
    for form, victim in (("script", "decider"), ("entrypoint", "both"), ("no-python", "decider")):
        name = f"default-{form}-plain"
        hit[name] = [part.replace("decider", "worker") for part in VICTIMS[victim]]
        helper = {"nodeSelector": doomed if victim == "both" else safe}
        fleet.add(name, "plain", "exits-0", form, node_selector=doomed, helper_pod=helper)
    return hit


def survive(fleet, hit, cause, strike, before_the_end=lambda: None):
    first, pods = fleet.start_all(), fleet.live_pods()
    victims = {name: {role: pods[name, role][0] for role in roles} for name, roles in hit.items()}
    trainers = {name: [pod for role, pod in victims[name].items() if role != "supervisor"] for name in hit}

    strike([pod["metadata"]["name"] for of_job in victims.values() for pod in of_job.values()])

    def has_resumed(job):
        return job["phase"] == "Running" and not job["reason"] and len(job["attempts"]) > len(trainers[job["name"]])

    fleet.until(has_resumed, "every job to resume", settled=True)
    fleet.let_finish()
    ended = fleet.until(lambda job: job["completion_time"], "every job to end")
    eventually(lambda: not fleet.live_pods(), "every pod to stop", interval=2)
    before_the_end()

    diaries, later = fleet.diaries(), fleet.info()
    for name, job in ended.items():
        lost = [(cause, pod["metadata"]["name"], pod["spec"]["nodeName"]) for pod in trainers[name]]
        assert [(each["cause"], each["pod"], each["node"]) for each in job["attempts"]] == [*lost, (None,) * 3], name
        assert job["phase"] == "Succeeded", name
        assert {entry.run for entry in diaries[name]} == {first[name]["run_name"]} == {job["run_name"]}
        trained = [entry.attempt for entry in diaries[name] if entry.event == "trained"]
        restarts_all = any(SHAPES[name.rpartition("-")[2]][2] == role for role in hit[name])
        assert job["outputs"]["attempt"] == max(trained) >= restarts_all, name
        assert (job["gpu_hours"] > 0) == bool(job["gpus"]), name
        assert (later[name]["phase"], causes(later[name]), later[name]["outputs"]) == (
            "Succeeded",
            causes(job),
            job["outputs"],
        )


@pytest.mark.nodes(lane=2)
@pytest.mark.parametrize("event", CAUSES)
def test_on_three_nodes(fleet, nodes, namespace, event):
    places = nodes.pool("doomed", nodes.second), on(nodes.first)
    hit = plan(fleet, CELLS, [*CAUSES].index(event), *places) | plan_defaults(fleet, *places)
    on_pods = {"eviction": lambda pod: evict(namespace, pod), "delete": lambda pod: delete(namespace, pod)}
    on_node = {"drain": nodes.drain, "plug": nodes.pull_plug, "cut-off": nodes.cut_off}

    def strike(pods):
        nodes.pool("doomed", nodes.third)
        if event in on_node:
            on_node[event](nodes.second)
        else:
            each(on_pods.get(event, nodes.preempt), pods)

    survive(fleet, hit, CAUSES[event], strike, lambda: nodes.bring_back(nodes.second))


def test_evictions_on_any_cluster(fleet, namespace):
    hit = plan(fleet, [("other", "exits-143"), ("decider", "ignores")], 0) | plan_defaults(fleet)

    survive(fleet, hit, "Evicted", lambda pods: each(lambda pod: evict(namespace, pod), pods))
