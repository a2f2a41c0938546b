"""A wait, over watches that lag behind what a list shows."""

from types import SimpleNamespace

from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.wait import WaitOptions, _Wait
from ansible_collections.kubetrain.core.plugins.module_utils._kube.resources import JOB, POD
from support.observing import failed, observe
from support.pods import ended, with_sidecar


class Looks:
    """A watcher that shows one anchor and its pods at each look. A list always has the last pods."""

    def __init__(self, *looks):
        self.script, self.shown = looks, {}
        self.client = SimpleNamespace(namespace="ml", list=lambda *_: SimpleNamespace(items=looks[-1][1]))

    def view(self, resource, *_, **_options):
        view = SimpleNamespace(items=[], deleted={}, by_uid=lambda _uid: view.items[0])
        return self.shown.setdefault(resource, view)

    def looks(self):
        for anchor, pods in self.script:
            self.shown[JOB].items, self.shown[POD].items = [anchor], pods
            yield 0

    def look_in(self, _seconds):
        pass


def crashed(sidecar_code):
    pod = with_sidecar(ended(code=3, runner=True), sidecar_code)
    pod["metadata"]["ownerReferences"] = [{"uid": "uid", "kind": "Job"}]
    pod["status"]["phase"] = "Running" if sidecar_code is None else "Failed"
    return pod


def test_a_crash_fails_the_wait_if_the_sidecar_ends_just_as_the_wait_would():
    running, over = observe({}, {}).job, observe({}, failed(1)).job
    watcher = Looks((running.anchor, [crashed(None)]), (over.anchor, [crashed(0)]))

    (report,) = _Wait(watcher, [running], WaitOptions(log_lines=0), lambda _text: None).run(lambda _report: False)

    assert report.seen.state.phase == "Failed"
    assert "exit code 3" in report.failure
