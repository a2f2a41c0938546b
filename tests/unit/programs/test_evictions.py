"""A pod without the runner that exits 0 may have been evicted for its own use of disk."""

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.causes import has_finished_its_work
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.evictions import (
    evicted_among,
    may_hide_an_eviction,
)
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.model import outline
from support.pods import ended
from support.supervising import NOW

SCRATCH = {"volumes": [{"name": "a", "emptyDir": {"sizeLimit": "1Gi"}}]}
EVENT = {"involvedObject": {"uid": "uid-train-worker-0"}, "message": "too large"}


def finished(spec, runner=False):
    pod = ended(runner=runner)
    return {**pod, "spec": {**pod["spec"], **spec}}


@pytest.mark.parametrize(
    ("pod", "is_doubtful"),
    [
        (finished(SCRATCH), True),
        (finished({"containers": [{"name": "main", "resources": {"limits": {"ephemeral-storage": "1Gi"}}}]}), True),
        (finished({"volumes": [{"name": "a", "emptyDir": {"sizeLimit": "1Gi", "medium": "Memory"}}]}), False),
        (finished({}), False),
        (finished(SCRATCH, runner=True), False),
    ],
)
def test_only_a_pod_with_a_limit_on_its_disk_is_in_doubt(pod, is_doubtful):
    assert may_hide_an_eviction(pod) is may_hide_an_eviction(outline(pod)) is is_doubtful


@pytest.mark.parametrize(
    ("events", "now", "reasons"),
    [
        ([], NOW, []),
        ([EVENT], NOW, ["Evicted"]),
        (None, NOW, ["Unconfirmed"]),
        ([], "2026-01-01T02:00:00Z", ["Unconfirmed"]),
    ],
    ids=["none", "told", "may not be listed", "expired"],
)
def test_its_success_stands_only_where_an_event_would_have_told(events, now, reasons):
    failed = list(evicted_among([finished(SCRATCH)], events, now))

    assert [pod["status"]["reason"] for pod in failed] == reasons
    assert not any(map(has_finished_its_work, failed))
