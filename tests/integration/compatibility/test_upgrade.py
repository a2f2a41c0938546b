"""What an earlier release made, today's code takes over: it trains, prepares and loads nothing again."""

import json
import re

import pytest
from support.cluster import eventually
from support.interruptions import causes, evict
from support.jobs import HOLD, TFJob
from support.releases import newest_is_quick
from support.tasks import run_playbook, write_playbook

PREPARE = 'cat /data/raw >>/data/prepared; echo "{\\"times\\": $(wc -l </data/prepared)}" >/dev/termination-log\n'
STARTED = {"wait": True, "wait_for": "running", "wait_timeout": 400}
ROLES = {"chief": {}, "ps": {}}
JOBS = {
    "finished": {"command": "echo '{\"loss\": 1}' >/dev/termination-log", "env": {"HF_TOKEN": "hunter2-token"}},
    "cleaned": {"command": "echo trained", "clean_pod_policy": "All"},
    "running": {"command": HOLD, "config_files": {"prepare.sh": "/etc/"}, "labels": {"team": "vision"}},
    "supervised": {"command": HOLD, **ROLES},
    "suspended": {"command": "true", "state": "suspended", **ROLES},
}


@pytest.fixture
def play(namespace, image, tmp_path):
    """Runs one playbook, as it was written for 1.0, and gives the number of changes and the prepare step's outputs."""
    (tmp_path / "prepare.sh").write_text(PREPARE)
    prepare = {
        "image": image,
        "command": ["sh", "/prepare.sh"],
        "config_files": {"prepare.sh": "/prepare.sh"},
        "pod_template": {"containers": [{"name": "tensorflow", "workingDir": "/data"}]},
    }
    schedule = {"schedule": "0 2 29 2 *", "end_time": "2099-01-01", "config_files": {"prepare.sh": "/etc/"}, **ROLES}
    fetch = {"name": "data", "path": "prepared", "dest": str(tmp_path / "fetched"), "version_key": "1"}
    tasks = [{"kubetrain.core.tfjob": {"name": name, "image": image, **options}} for name, options in JOBS.items()]
    tasks += [
        {"kubetrain.core.etjob": {"name": "elastic", "image": image, "command": HOLD, **STARTED}},
        {"kubetrain.core.cron_tfjob": {"name": "nightly", "image": image, **schedule}},
        {"kubetrain.core.pvc_fetch": fetch},
        {"kubetrain.core.job_info": {"names": ["finished", "cleaned"], "wait": True, "fail_on": "any"}},
        {"kubetrain.core.job_info": {"names": ["running", "supervised"], "fail_on": "any", **STARTED}},
    ]

    def run(environment=None, connection=None, data="a\n", with_jobs=True):
        dataset = {"dataset_claim": "data", "dataset_namespace": namespace.name, "dataset_size": "1Gi"}
        dataset |= {"dataset_sources": [{"content": data, "dest": "raw"}], "dataset_prepare": prepare}
        report = {"ansible.builtin.debug": {"msg": "prepared {{ dataset_result.outputs.times }} times"}}
        playbook = write_playbook(
            tmp_path,
            [*tasks * with_jobs, report],
            roles=[{"role": "kubetrain.core.dataset", **dataset}],
            module_defaults={"group/kubetrain.core.all": {"namespace": namespace.name, **(connection or {})}},
        )
        done = run_playbook(playbook, env={**(environment or {}), "XDG_CACHE_HOME": str(tmp_path / "cache")})
        assert done.returncode == 0, done.stdout
        return tuple(int(re.findall(pattern, done.stdout)[-1]) for pattern in (r" changed=(\d+)", r"prepared (\d+)"))

    return run


@newest_is_quick
def test_jobs_a_schedule_and_a_dataset_are_taken_over(release, play, tasks, namespace, image, proxy):
    def objects():
        listed = namespace.list("jobs,cronjobs,statefulsets,services,configmaps,secrets,pvc")
        return {item["metadata"]["uid"]: item.get("spec") for item in listed}

    def prepare_job():
        return namespace.get("job", "data-prepare")["metadata"]

    assert play(release.environment) == (len(JOBS) + 5, 1)
    assert prepare_job()["labels"]["kubetrain.io/kind"] == release.prepare_kind
    eventually(lambda: not namespace.get("job", "cleaned-worker"), "the clean-up")
    before = objects()

    assert play(connection=proxy.connection) == (0, 1)
    # The dataset role notes its digest on the claim, and the jobs that had no supervisor get their verdicts.
    written = [request.path.partition("?")[0].rpartition("/")[2] for request in proxy.writes]
    assert sorted(written) == ["data", "data-prepare", "finished"]
    assert objects() == before

    # The release's own supervisors go on, and obey today's modules.
    tfjob = TFJob(tasks, namespace, image)
    listed = {job["name"]: job for job in tasks.ok("job_info", logs=True)["jobs"]}
    assert (listed["finished"]["outputs"], [*listed["cleaned"]["logs"].values()]) == ({"loss": 1}, ["trained\n"])
    assert tasks.ok("etjob_scale", name="elastic", workers=2, wait=True)["job"]["workers"] == 2
    tfjob.end(listed["supervised"], "chief")
    for name, options in (("supervised", JOBS["supervised"]), ("suspended", {**JOBS["suspended"], "state": "present"})):
        ended = tfjob.ok(name=name, wait=True, **options)["job"]
        assert (ended["phase"], ended["uid"]) == ("Succeeded", listed[name]["uid"])

    # A new job resumes with the rights of the release's account, beside jobs that the release's supervisors run.
    role, beside = namespace.get("role", "kubetrain-supervisor"), {"name": "beside", **ROLES}
    evict(namespace, tfjob.running(**beside)["pods"][0]["name"])
    eventually(lambda: len(tfjob.ok(**beside)["job"]["attempts"]) == 2, "the second attempt")
    tfjob.end(tfjob.running(**beside), "chief")
    assert causes(tfjob.ok(wait=True, **beside)["job"]) == ["Evicted", None]
    assert namespace.get("role", "kubetrain-supervisor") == role
    tfjob.end(listed["running"], "worker")
    assert tfjob.tasks.ok("job_info", names=["running"], wait=True)["jobs"][0]["phase"] == "Succeeded"

    # New data is prepared once, by a batch_job that the teardown of an old playbook still removes.
    assert play(data="b\n", with_jobs=False) == (2, 2)
    assert json.loads(prepare_job()["annotations"]["kubetrain.io/intent"])["kind"] == "batch_job"
    assert tasks.ok("tfjob", name="data-prepare", state="absent")["action"] == "deleted"
