"""Jobs of every shape are interrupted at random moments, also as they start and as they finish."""

import itertools
import os
import random
import time
from collections import Counter
from datetime import datetime

import pytest
from ansible_collections.kubetrain.core.tools.cluster import restart_api_server
from support.cluster import eventually
from support.interruptions import FORMS, ON_SIGTERM, SHAPES, causes, delete, evict, size_of

pytestmark = [pytest.mark.nodes, pytest.mark.disruptive, pytest.mark.in_process, pytest.mark.timeout(3000)]

INTERRUPTIONS, AT_ONCE, STEPS = 200, 12, 15
#: Kubernetes doubles its wait for each supervisor that it replaces.
SUPERVISORS_LOST_BY_A_JOB = 2
#: A Job that Kubernetes has forgotten after an outage cannot be woken sooner.
FORGOTTEN_SECONDS = 300


def test_no_run_is_falsely_finished_stuck_or_trained_twice(fleet, nodes, namespace):
    seed = int(os.environ.get("KUBETRAIN_CHAOS_SEED") or 1)
    dice, shapes = random.Random(seed), itertools.cycle(SHAPES)
    events, supervisors_lost, first_names, first_ends = Counter(), Counter(), {}, {}
    added = {}
    upheavals = {40: "API", 70: "drain", 100: "API", 130: "plug", 160: "API"}

    def add_job():
        shape = next(shapes)
        name = f"j{len(fleet.jobs)}-{shape}"
        options = {"restart_policy": dice.choice(["Never", "OnFailure", "ExitCode"])}
        options |= {"grace_period": 3, "node_loss_timeout": 5}
        fleet.add(name, shape, dice.choice([*ON_SIGTERM]), dice.choice(FORMS), STEPS, **options)
        first_names[name] = fleet.start(name)["job"]["run_name"] or name
        added[name] = time.monotonic()

    def nudge_overdue(names):
        """Plays the next run of the playbook for those of these jobs that Kubernetes may have forgotten."""
        for name in names:
            if time.monotonic() - added[name] > FORGOTTEN_SECONDS:
                module, options = fleet.jobs[name]
                assert not fleet.tasks.ok(module, **options)["changed"]

    def unfinished():
        jobs = fleet.info()
        for name, job in jobs.items():
            assert job["phase"] != "Failed", job
            if job["phase"] == "Succeeded":
                first_ends.setdefault(name, job["completion_time"])
        nudge_overdue(name for name, job in jobs.items() if job["phase"] in ("Pending", "Running"))
        return [name for name, job in jobs.items() if job["phase"] != "Succeeded"]

    def still_running():
        names = {name for name, _role in fleet.live_pods()}
        nudge_overdue(names)
        return names

    def strike():
        pods = [
            (job, role, pod["metadata"]["name"])
            for (job, role), of_role in sorted(fleet.live_pods().items())
            for pod in of_role
            if "deletionTimestamp" not in pod["metadata"] and pod["spec"].get("nodeName")
            if role != "supervisor" or supervisors_lost[job] < SUPERVISORS_LOST_BY_A_JOB
        ]
        for job, role, pod in dice.sample(pods, min(5, len(pods))):
            time.sleep(dice.uniform(0, 0.8))
            verb = dice.choice([evict, delete])
            events[verb.__name__] += bool(verb(namespace, pod, check=False))
            supervisors_lost[job] += role == "supervisor"

    def upheave(what):
        events[what] += 1
        if what == "API":
            restart_api_server()
            eventually(lambda: namespace.kubectl("get", "pods", check=False), "the API server's rights")
        elif what == "drain":
            nodes.drain(nodes.second)
        else:
            nodes.pull_plug(nodes.second)
            nodes.wait_until_lost(nodes.second)
        nodes.bring_back(nodes.second)

    fleet.let_finish()
    while events["evict"] + events["delete"] < INTERRUPTIONS:
        for _ in range(min(2, AT_ONCE - len(unfinished()))):
            add_job()
        strike()
        for count in [count for count in upheavals if count <= events["evict"] + events["delete"]]:
            upheave(upheavals.pop(count))
    eventually(lambda: not unfinished(), "every job to finish", timeout=600, interval=3)
    eventually(lambda: not still_running(), "every pod to stop", timeout=600, interval=3)

    jobs, diaries, faults = fleet.info(), fleet.diaries(), []
    for name, job in jobs.items():
        _module, options, leader, _other = SHAPES[name.partition("-")[2]]
        deciding = {f"{leader}-{index}" for index in range(size_of(options))}
        end = datetime.fromisoformat(first_ends[name].replace("Z", "+00:00")).timestamp()
        found = {
            "false success": not deciding <= {entry.seat for entry in diaries[name] if entry.event == "trained"},
            "second training": any(e.event == "began" and e.seat in deciding and e.time > end for e in diaries[name]),
            "another run name": {entry.run for entry in diaries[name]} != {first_names[name]},
            "a crash": "Crashed" in causes(job),
        }
        faults += [(fault, job, diaries[name]) for fault, happened in found.items() if happened]
    recorded = Counter(cause for job in jobs.values() for cause in causes(job) if cause)
    print(f"seed {seed}: {len(jobs)} jobs, {dict(events)}, {supervisors_lost.total()} on supervisors; {dict(recorded)}")
    print(f"{sum('kubetrain.io/nudged' in str(job['metadata']) for job in namespace.list('jobs'))} Jobs were nudged")
    assert faults == []
