"""Whether a wait suspends a job whose supervisor cannot start."""

from unittest.mock import Mock

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.status import JobProblem, Observation
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile.giving_back import free_gpus
from ansible_collections.kubetrain.core.plugins.module_utils._pods.diagnosis import Finding
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.times import later, now
from support.intents import intent_of, job_of, render
from support.pods import pod, running


@pytest.mark.parametrize(("age", "suspended"), [(20, True), (3600, False)])
def test_a_training_that_has_got_far_without_its_supervisor_runs_on(age, suspended):
    intent, worker, supervisor = intent_of(gpus=1), running(), pod("supervisor", phase="Pending")
    anchor = render(intent).anchor
    anchor["metadata"] |= {"uid": "uid", "creationTimestamp": later(now(), -age)}
    worker["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": "1"}}
    obstacle, converger = JobProblem(Finding("ErrImagePull", "no such image", "", True), supervisor), Mock()

    said, _names = free_gpus(converger, intent, Observation(job_of(anchor), [worker, supervisor]), obstacle)

    assert converger.suspended.called is suspended and "1 GPU" in said
