"""A node reports that a deleted pod has stopped a moment before it removes the pod."""

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.backends.operators import has_surplus
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.causes import OVERDUE_SECONDS
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.times import later, now
from support.intents import intent_from, job_of, render


def worker(index, phase, deleted_ago=None):
    metadata = {"name": f"et-worker-{index}", "uid": str(index), "labels": {"kubetrain.io/role": "worker"}}
    metadata["ownerReferences"] = [{"kind": "StatefulSet", "uid": "set"}]
    if deleted_ago is not None:
        metadata["deletionTimestamp"] = later(now(), -deleted_ago)
    ready = {"type": "Ready", "status": str(phase == "Running")}
    return {"metadata": metadata, "spec": {}, "status": {"phase": phase, "conditions": [ready]}}


@pytest.mark.parametrize(
    ("phase", "deleted_ago", "goes_on"),
    [("Running", -30, True), ("Succeeded", -30, True), ("Failed", 0, True), ("Failed", OVERDUE_SECONDS + 5, False)],
)
def test_a_resize_lasts_until_the_surplus_worker_has_gone_or_is_kept_by_something_else(phase, deleted_ago, goes_on):
    intent = intent_from({"name": "et", "image": "train:1", "workers": 1}, module="etjob")
    job = job_of(render(intent).anchor, "etjob")
    pods = [worker(0, "Running"), worker(1, phase, deleted_ago)]

    assert job.backend.state(job, pods).resizing is goes_on
    assert has_surplus(job, pods) is goes_on
    assert not job.backend.state(job, pods[:1]).resizing
