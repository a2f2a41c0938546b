"""The verdict that a task stores for a job without a supervisor."""

from types import SimpleNamespace

from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.verdicts import store_verdict
from support.observing import COMPLETE, observe
from support.pods import ended


def test_it_masks_the_credentials_of_the_job_although_the_task_has_newer_ones():
    logs, patches = {"train-worker-0": "logged in with the-earlier-token"}, []
    seen = observe({"env": {"HF_TOKEN": "the-earlier-token"}}, COMPLETE, present=[ended(runner=True)], logs=logs)

    store_verdict(SimpleNamespace(patch=lambda *call: patches.append(call[-1])), seen, {"the-newer-token"})

    assert "logged in with ********" in patches[0]["metadata"]["annotations"]["kubetrain.io/verdict"]
