import pytest

pytestmark = pytest.mark.live("jobset")
JOBSET = {"backend": "jobset"}
#: It ends once it has reached every peer by the name that TF_CONFIG gives.
MEETS_ITS_PEERS = """python3 - <<'END'
import json, os, socket, time
config = json.loads(os.environ["TF_CONFIG"])
server = socket.create_server(("", 2222))
for address in sum(config["cluster"].values(), []):
    while os.system(f"python3 -c 'import socket; socket.create_connection((\\"{address[:-5]}\\", 2222))' 2>&-"):
        time.sleep(1)
print("met", sorted(config["cluster"]), flush=True)
time.sleep(0 if config["task"]["type"] == "chief" else 600)
END"""


def test_roles_find_each_other_and_the_chief_decides(tfjob):
    options = {"chief": {}, "ps": {}, "worker": {"replicas": 2}, "command": MEETS_ITS_PEERS, **JOBSET}
    job = tfjob.four_ways("created", wait=True, wait_timeout=200, **options)["job"]

    assert (job["phase"], job["backend"]) == ("Succeeded", "jobset")
    assert "met ['chief', 'ps', 'worker']" in str(job["logs"])
    assert not [pod for pod in tfjob.training_pods() if "deletionTimestamp" not in pod["metadata"]]
    assert [each["name"] for each in tfjob.tasks.ok("job_info")["jobs"]] == ["train"]
    tfjob.four_ways("deleted", state="absent", backend="jobset")
    assert not tfjob.namespace.list("jobsets,jobs,pods")


@pytest.mark.parametrize("limit", [0, 1])
def test_a_crash_fails_the_job_within_its_retries_with_its_log(tfjob, limit):
    worker = {"command": "sleep 2; echo out of luck $KUBETRAIN_ATTEMPT; exit 3"}
    failed = tfjob.fails(chief={}, ps={}, worker=worker, backoff_limit=limit, wait=True, wait_timeout=200, **JOBSET)

    assert "exit code 3" in failed["msg"] and f"out of luck {limit}" in failed["msg"]
    assert len(failed["job"]["attempts"]) == limit + 1
    tfjob.await_no_training()


def test_a_set_is_suspended_and_resumed_at_once(tfjob):
    options = {"chief": {}, "ps": {}, **JOBSET}
    uid = tfjob.running(**options)["uid"]
    assert tfjob.ok(state="suspended", **options)["job"]["phase"] == "Suspended"
    assert tfjob.running(**options)["uid"] == uid


def test_a_deadline_ends_the_set(tfjob):
    failed = tfjob.fails(chief={}, ps={}, active_deadline_seconds=5, backoff_limit=3, wait=True, **JOBSET)
    assert failed["job"]["reason"] == "DeadlineExceeded"
