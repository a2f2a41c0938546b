"""What a supervisor is told and sees, without a cluster."""

import json

from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.ledger import Ledger
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.model import (
    Assignment,
    Snapshot,
    outline,
)

from support.intents import intent_of, render

NOW = "2026-01-01T01:00:05Z"


def assignment(module="tfjob", **options):
    """As a supervisor reads it from the pod that the backend renders."""
    anchor = render(intent_of(module, **{"name": "train", "command": "train", **options})).anchor
    env = {item["name"]: item.get("value") for item in anchor["spec"]["template"]["spec"]["containers"][0]["env"]}
    return Assignment.from_environment({**env, "KUBETRAIN_JOB_NAME": "train", "KUBETRAIN_JOB_UID": "uid"})


def condition(kind, reason="Why", time=None):
    holding = {"type": kind, "status": "True", "reason": reason, "message": "it says why"}
    return {"conditions": [{**holding, **({"lastTransitionTime": time} if time else {})}]}


def seen(job, pods=(), absent=(), halted=(), ledger=None, notes=None, suspend=False, status=None, **more):
    """Every role runs at its first size, but for those that are `absent`. `more` holds roles' statuses and fields."""
    workloads = [
        {
            "kind": manifest["kind"],
            "metadata": {**manifest["metadata"], "uid": f"uid-{role}"},
            "spec": {**manifest["spec"], **({"suspend": True} if role in halted else {})},
            "status": more.pop(role, {}),
        }
        for role, manifest in job.roles.items()
        if role not in absent
    ]
    ledger = Ledger(**{"staffed": True, "start_time": "2026-01-01T00:00:00Z", **(ledger or {})})
    notes = {f"kubetrain.io/{key}": json.dumps(value) for key, value in (notes or {}).items()}
    anchor = {"metadata": {"annotations": {**notes, **ledger.annotation}}, "spec": {"suspend": suspend}}
    workloads += more.pop("singles", [])
    return Snapshot({**anchor, "status": status or {}}, NOW, workloads, list(map(outline, pods)), **more)
