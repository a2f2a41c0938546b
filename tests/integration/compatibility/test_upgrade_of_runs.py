"""PyTorch and batch jobs, run records, a sweep and a server of an earlier release go on under today's code."""

from support.interruptions import causes, evict
from support.releases import changes, from_1_1_on
from support.runs import TRAIN

#: Its first attempt lasts, and its second ends by itself.
RESUMES = 'trap "exit 143" TERM; until [ "$KUBETRAIN_ATTEMPT" != 0 ]; do sleep 0.3; done'


@from_1_1_on
def test_nothing_trains_again_and_all_goes_on(release, lab, namespace, image, proxy, tmp_path):
    lab.store("first", "second", "third")
    running = {"image": image, "command": RESUMES, "output": {"claim": "runs"}}
    points = {"kind": "torchjob", "job": {"image": image, "command": TRAIN, "output": {"claim": "runs"}}}
    sweep = {"name": "search", **points, "grid": {"LOSS": [2]}, "metric": "loss", "goal": "min", "wait": True}
    better = {"promote_if": {"metric": "iou", "goal": "max"}}
    earlier = [("torchjob", lab.job("a", procs_per_node=2)), ("model_server", lab.server("first"))]
    play = [
        ("torchjob", {"name": "ddp", **running, "nodes": 2}),
        ("batch_job", {"name": "shards", **running}),
        ("torchjob", lab.job("b", procs_per_node=2)),
        ("cron_torchjob", {"name": "nightly", "image": image, "command": "true", "schedule": "0 2 29 2 *"}),
        ("sweep", sweep),
        ("model_server", lab.server("second", metrics={"iou": 0.5})),
        ("job_info", {"names": ["ddp", "shards"], "wait": True, "wait_for": "running"}),
    ]
    assert changes(tmp_path, earlier + play, {"namespace": namespace.name}, release) == len(earlier + play) - 1
    made = {job["name"]: job for job in lab.tasks.ok("job_info")["jobs"]}

    assert changes(tmp_path, play, {"namespace": namespace.name, **proxy.connection}) == 0
    assert proxy.requests and not proxy.writes

    # The release's own supervisors resume these, and today's code records their ends.
    for _module, options in play[:2]:
        evict(namespace, made[options["name"]]["pods"][0]["name"])
    for module, options in play[:2]:
        job = lab.tasks.ok(module, **options, wait=True)["job"]
        assert (job["uid"], causes(job)) == (made[job["name"]]["uid"], ["Evicted", None])

    recalled = lab.tasks.ok("torchjob", **earlier[0][1])
    assert (recalled["changed"], recalled["job"]["outputs"]) == (False, {"loss": 1, "starts": 1})
    wider = lab.tasks.ok("sweep", **{**sweep, "grid": {"LOSS": [2, 3]}})
    assert ([point["action"] for point in wider["points"]], wider["best"]["parameters"]) == (
        ["none", "created"],
        {"LOSS": 2},
    )
    assert [run["phase"] for run in lab.history()] == ["Succeeded"] * 6

    kept = lab.serve("third", metrics={"iou": 0.4}, **better)
    assert (kept["changed"], kept["model"]["path"], kept["previous"]["path"]) == (
        False,
        "models/second",
        "models/first",
    )
    assert lab.serve("third", metrics={"iou": 0.6}, **better)["previous"] == kept["model"]
