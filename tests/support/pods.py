"""Pods as the API server shows them, for tests of what is concluded from them."""

import re


def container(name="main", restarts=0, earlier=None, **state):
    """`state` is one of `running`, `waiting` and `terminated`."""
    status = {"name": name, "image": "train:1", "restartCount": restarts, "state": state}
    return {**status, "lastState": {"terminated": earlier}} if earlier else status


def pod(
    role="worker", index=0, phase="Running", containers=(), init=(), deleted=False, requests=None, runner=None, **status
):
    """One that does not say whether it has the `runner` is as release 1.1 made it."""
    name = f"train-{role}-{index}"
    labels = {} if runner is None else {"kubetrain.io/container": "main", "kubetrain.io/runner": str(runner).lower()}
    metadata = {
        "name": name,
        "uid": f"uid-{name}",
        "creationTimestamp": "2026-01-01T00:00:00Z",
        "labels": {"kubetrain.io/role": role, **labels},
        "ownerReferences": [{"uid": f"uid-{role}", "kind": "Job"}],
        "annotations": {"batch.kubernetes.io/job-completion-index": str(index)},
        **({"deletionTimestamp": "2026-01-01T01:00:00Z"} if deleted else {}),
    }
    return {
        "metadata": metadata,
        "spec": {
            "nodeName": f"node-{role}",
            "containers": [{"name": "main", "resources": {"requests": requests or {}}}],
        },
        "status": {"phase": phase, "containerStatuses": [*containers], "initContainerStatuses": [*init], **status},
    }


def ended(role="worker", index=0, code=0, at="00:59:50", why="Error", **fields):
    ending = {"exitCode": code, "reason": why, "startedAt": "2026-01-01T00:00:00Z", "finishedAt": f"2026-01-01T{at}Z"}
    return pod(role, index, "Failed" if code else "Succeeded", [container(terminated=ending)], **fields)


def with_sidecar(of, code=None):
    """One that has no exit code runs on, and so does the pod."""
    state = (
        {"running": {}} if code is None else {"terminated": {"exitCode": code, "finishedAt": "2026-01-01T00:59:59Z"}}
    )
    phase = "Running" if code is None else "Failed" if code else of["status"]["phase"]
    statuses = [container("agent", **state), *of["status"]["containerStatuses"]]
    spec = {**of["spec"], "containers": [{"name": "agent"}, *of["spec"]["containers"]]}
    return {**of, "spec": spec, "status": {**of["status"], "phase": phase, "containerStatuses": statuses}}


def running(role="worker", index=0, conditions=(), ready=True, **fields):
    """One that is not `ready` is as the node controller leaves it on a silent node."""
    readiness = [{"type": "ContainersReady", "status": "True"}, {"type": "Ready", "status": str(ready)}]
    started = [container(running={"startedAt": "2026-01-01T00:00:00Z"})]
    fields |= {"conditions": [*readiness, *conditions], "startTime": "2026-01-01T00:00:00Z"}
    return pod(role, index, containers=started, **fields)


def disrupted(reason="EvictionByEvictionAPI", at="00:59:40"):
    return [{"type": "DisruptionTarget", "status": "True", "reason": reason, "lastTransitionTime": f"2026-01-01T{at}Z"}]


def evicted(role="worker", index=0):
    return running(role, index, disrupted(), deleted=True)


def as_started(template, **known):
    """The main container's words and variables, expanded as the kubelet does. `known` are its backend's variables."""
    container, env = template["spec"]["containers"][0], {name: str(value) for name, value in known.items()}

    def expanded(text):
        return re.sub(r"\$\$|\$\(([^)]+)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", text)

    for item in container["env"]:
        env[item["name"]] = expanded(item.get("value", ""))
    return [expanded(word) for key in ("command", "args") for word in container.get(key, [])], env
