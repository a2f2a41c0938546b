"""A job without a supervisor, with a given status, as a task finds it."""

from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.status import Observation

from support.intents import intent_of, job_of, render
from support.supervising import condition

END = "2026-01-01T01:00:00Z"
COMPLETE = {**condition("Complete", time=END), "completedIndexes": "0"}
PAIR = {"worker": {"replicas": 2}}


def failed(pods):
    return {**condition("Failed", "BackoffLimitExceeded", END), "failed": pods}


def observe(options, status, backend="native", by_1_0=False, **seen):
    anchor = render(intent_of(**{"command": "train", **options}), backend, without_account=True).anchor
    if backend == "native" and options.get("restart_policy") == "OnFailure":  # As releases up to 1.1 made it.
        anchor["spec"]["template"]["spec"]["restartPolicy"] = "OnFailure"
    if by_1_0:
        del anchor["metadata"]["annotations"]["kubetrain.io/attempts"]
    anchor = {**anchor, "metadata": {**anchor["metadata"], "uid": "uid"}}
    anchor["status"] = {"startTime": "2026-01-01T00:00:00Z", **status}
    return Observation(job_of(anchor, options.get("module", "tfjob"), backend), **seen)
