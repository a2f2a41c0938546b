"""An unchanged task asks no more of the API server than the last release did, but once for each claim it mounts."""

import pytest
from support.releases import changes, from_1_1_on
from support.runs import TRAIN


@pytest.mark.slow
@from_1_1_on
def test_an_unchanged_task_makes_no_further_request(release, lab, namespace, image, proxy, tmp_path):
    namespace.claim("data")
    lab.store("first")
    job = {"image": image, "command": TRAIN, "data": {"data": "/data"}, "output": {"claim": "runs"}}
    plain = {"image": image, "command": "true", "wait": True}
    # Each with the number of claims whose data it watches.
    tasks = [
        ("pvc_data", {"name": "data", "sources": [{"content": "a", "dest": "raw"}]}, 0),
        ("tfjob", {"name": "plain", **plain}, 0),
        ("tfjob", {"name": "keyed", **plain, "data": {"data": "/data"}, "run_key": "one"}, 0),
        ("batch_job", {"name": "reader", **plain, "data": {"data": "/data", "runs": "/runs"}}, 2),
        ("torchjob", {"name": "train", **job, "wait": True}, 1),
        ("sweep", {"name": "search", "kind": "tfjob", "job": job, "grid": {"LOSS": [1, 2, 3]}, "wait": True}, 1),
        ("cron_tfjob", {"name": "nightly", **job, "schedule": "0 2 29 2 *"}, 0),
        ("model_server", lab.server("first"), 0),
        ("job_info", {"history": True}, 0),
        ("job_prune", {"names": ["train", "nightly"], "delete_outputs": True}, 0),
    ]
    play, defaults = [(module, options) for module, options, _ in tasks], {"namespace": namespace.name}
    changes(tmp_path, play, defaults, release)
    assert changes(tmp_path, play, defaults) == 0

    def requests(task, *by):
        proxy.requests.clear()
        assert changes(tmp_path, [task], {**defaults, **proxy.connection}, *by) == 0
        assert not proxy.writes
        return sum(not request.is_watch for request in proxy.requests)  # A watch may end before it has begun.

    further = {f"{task[0]} {task[1].get('name')}": requests(task) - requests(task, release) for task in play}
    assert list(further.values()) == [claims for _, _, claims in tasks], further
