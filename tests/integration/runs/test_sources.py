"""One run has one image, one commit and one data, whatever moves meanwhile, and its result names them."""

import hashlib
import json
import re
from urllib.parse import urljoin
from urllib.request import Request, urlopen

import pytest
from support.cluster import eventually
from support.interruptions import causes, evict

REPORT = 'echo "\\"$VERSION $(cat $KUBETRAIN_CODE_DIR/version)\\"" >/dev/termination-log'
#: Its first attempt lasts until it is stopped.
SECOND_TIME = f'[ "$KUBETRAIN_ATTEMPT" != 0 ] || sleep 600; {REPORT}'
COMMIT = "echo {0} > version; git add .; git -c user.name=t -c user.email=t@example.org commit -qm {0}"
RUNNING = {"wait": True, "wait_for": "running"}
TYPES = "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"


class Upstream:
    """A repository of images and one of code. In each version, `$VERSION` and the file `version` hold its name."""

    def __init__(self, namespace, image):
        self.namespace, self.base, self.digests, self.commits = namespace, image, {}, {}
        self.repository = f"{image.partition('/')[0]}/{namespace.name}"
        serve = "git init -q /srv/app; exec git daemon --export-all --base-path=/srv"
        container = {"name": "git", "image": image, "command": ["sh", "-ec", serve]}
        container["readinessProbe"] = {"tcpSocket": {"port": 9418}, "periodSeconds": 1}
        spec = {"containers": [container], "terminationGracePeriodSeconds": 1}
        namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "git"}, "spec": spec})
        namespace.await_ready("git")
        self.sync = {"source": f"git://{namespace.get('pod', 'git')['status']['podIP']}/app"}
        self.release("one")

    def job(self, tag="latest", **options):
        return {"name": "train", "image": f"{self.repository}:{tag}", "sync": self.sync, "wait": True, **options}

    def release(self, version):
        """Moves the branch, and the tags `latest` and `stable`."""
        script = f"set -e; cd /srv/app; {COMMIT.format(version)}; git rev-parse HEAD"
        self.commits[version] = self.namespace.sh("git", script, "git").strip()
        registry, path, tag = re.fullmatch(r"(.*?)/(.*):(.*)", self.base).groups()
        base, own = (f"http://{registry}/v2/{each}" for each in (path, self.namespace.name))
        with urlopen(Request(f"{base}/manifests/{tag}", headers={"Accept": TYPES})) as answer:
            manifest, headers = json.load(answer), {"Content-Type": answer.headers["Content-Type"]}
        with urlopen(f"{base}/blobs/{manifest['config']['digest']}") as answer:
            config = json.load(answer)
        config["config"]["Env"] += [f"VERSION={version}", f"OWNER={self.namespace.name}"]
        blob = json.dumps(config).encode()
        with urlopen(f"{own}/blobs/uploads/", b"") as answer:
            upload = f"{urljoin(own, answer.headers['Location'])}&digest={digest_of(blob)}"
        urlopen(Request(upload, blob, {"Content-Type": "application/octet-stream"}, method="PUT")).close()
        for layer in manifest["layers"]:
            urlopen(f"{own}/blobs/uploads/?mount={layer['digest']}&from={path}", b"").close()
        manifest["config"] |= {"digest": digest_of(blob), "size": len(blob)}
        content = json.dumps(manifest).encode()
        for tag in ("latest", "stable"):
            urlopen(Request(f"{own}/manifests/{tag}", content, headers, method="PUT")).close()
        self.digests[version] = digest_of(content)

    def delete_image(self, version):
        registry, _, path = self.repository.partition("/")
        urlopen(Request(f"http://{registry}/v2/{path}/manifests/{self.digests[version]}", method="DELETE")).close()

    def versions(self, job):
        """Those of the image and of the commit that its sources name."""
        names = {value: version for each in (self.digests, self.commits) for version, value in each.items()}
        return " ".join(names[job["sources"][key]] for key in ("image", "commit"))


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@pytest.fixture
def upstream(namespace, image):
    return Upstream(namespace, image)


def await_record(namespace, text):
    def ledger():
        return namespace.get("job", "train")["metadata"]["annotations"]["kubetrain.io/attempts"]

    eventually(lambda: text in ledger(), "the supervisor to record it")


@pytest.mark.parametrize("options", [{}, {"run_key": "no look-up"}], ids=["looked-up", "learnt"])
def test_an_evicted_pod_comes_back_with_the_same_image_and_commit(tasks, namespace, upstream, options):
    job = upstream.job(command=SECOND_TIME, ttl_seconds_after_finished=0, **options)
    running = tasks.ok("tfjob", **{**job, **RUNNING})["job"]
    await_record(namespace, upstream.commits["one"])
    upstream.release("two")
    assert not tasks.ok("tfjob", **{**job, **RUNNING})["changed"]

    evict(namespace, running["pods"][0]["name"])
    tasks.ok("job_info", name="train", wait=True)
    eventually(lambda: not namespace.list("pods", "kubetrain.io/role=worker"), "its pods to expire")

    (done,) = tasks.ok("job_info", name="train")["jobs"]
    assert (done["outputs"], upstream.versions(running), upstream.versions(done)) == ("one one",) * 3
    assert done["sources"]["images"] == {"worker": f"{job['image']}@{upstream.digests['one']}"}
    assert (done["supervised"], done["sources"]["mixed"]) == (True, [])


def test_pods_of_one_attempt_that_disagree_restart_together_at_no_cost(tasks, namespace, upstream):
    late = {"pod_template": {"spec": {"volumes": [{"name": "gate", "configMap": {"name": "gate"}}]}}}
    late["pod_template"]["spec"]["containers"] = [{"volumeMounts": [{"name": "gate", "mountPath": "/gate"}]}]
    job = upstream.job(command=SECOND_TIME, run_key="no look-up", chief=late, worker={"command": "sleep 600"})
    tasks.ok("tfjob", **{**job, "wait": False})
    await_record(namespace, f'"worker":"{job["image"]}"')
    upstream.release("two")

    namespace.kubectl("create", "configmap", "gate")
    done = tasks.ok("tfjob", **job)["job"]

    assert (done["outputs"], upstream.versions(done), done["sources"]["mixed"]) == ("one one", "one one", [])
    assert [cause for cause in causes(done) if cause] == ["Mismatched"]


@pytest.mark.parametrize("supervised", [True, False], ids=["supervised", "delegated"])
def test_a_run_that_a_task_resumes_keeps_them_and_a_new_run_gets_the_new_ones(
    tasks, namespace, upstream, tmp_path, supervised
):
    job = upstream.job(command=f'{REPORT}; [ "$KUBETRAIN_ATTEMPT" != 0 ]', backoff_limit=0)
    job |= {"run_key": "no look-up", **({} if supervised else namespace.account("editor", tmp_path))}
    failed = tasks.fails("tfjob", **job)["job"]
    upstream.release("two")

    resumed = tasks.ok("tfjob", **job, rerun="resume", memory="200Mi")
    anew = tasks.fails("tfjob", **job, rerun="always")["job"]

    assert (failed["supervised"], resumed["action"]) == (supervised, "resumed")
    assert [upstream.versions(each) for each in (failed, resumed["job"], anew)] == ["one one", "one one", "two two"]
    # Without a supervisor, an image that was never looked up is not pinned.
    mixed = [] if supervised else [f"{job['image']}@{upstream.digests['two']}"]
    assert (resumed["job"]["outputs"], resumed["job"]["sources"]["mixed"]) == ("two one" if mixed else "one one", mixed)
    assert any("unlike its first" in warning for warning in resumed.get("warnings", [])) == (not supervised)


@pytest.mark.parametrize("is_deleted", [False, True], ids=["kept", "deleted"])
def test_a_plain_job_is_resumed_with_the_image_that_was_looked_up_while_its_registry_has_it(
    tasks, namespace, upstream, tmp_path, is_deleted
):
    job = upstream.job(command=SECOND_TIME, **namespace.account("editor", tmp_path))
    evict(namespace, tasks.ok("tfjob", **{**job, **RUNNING})["job"]["pods"][0]["name"])
    eventually(lambda: tasks.ok("job_info")["jobs"][0]["reason"] == "Interrupted", "the interruption")
    upstream.release("two")
    if is_deleted:
        upstream.delete_image("one")

    resumed = tasks.ok("tfjob", **job)

    assert (resumed["action"], resumed["job"]["outputs"].split()[0]) == ("resumed", "two" if is_deleted else "one")


@pytest.mark.slow
def test_a_run_whose_image_has_been_deleted_goes_on_by_its_tag_and_says_so(tasks, namespace, upstream):
    job = upstream.job(command=SECOND_TIME)
    running = tasks.ok("tfjob", **{**job, **RUNNING})["job"]
    await_record(namespace, f'"worker":"{job["image"]}"')
    upstream.release("two")
    upstream.delete_image("one")

    evict(namespace, running["pods"][0]["name"])
    done = tasks.ok("tfjob", **job)

    assert (done["job"]["outputs"], upstream.versions(done["job"])) == ("two one", "one one")
    assert upstream.digests["two"] in str(done["warnings"])


def test_each_run_of_a_schedule_gets_what_is_current(tasks, namespace, upstream):
    tasks.ok("cron_tfjob", **upstream.job(command=REPORT, schedule="0 2 29 2 *", wait=False))

    def tick(name):
        namespace.kubectl("create", "job", name, "--from=cronjob/train")
        (run,) = tasks.ok("job_info", name=name, wait=True)["jobs"]
        return run["outputs"], upstream.versions(run)

    first = tick("first")
    upstream.release("two")

    assert [first, tick("second")] == [("one one",) * 2, ("two two",) * 2]


@pytest.mark.parametrize("options", [{}, {"run_key": "one"}], ids=["plain", "keyed"])
def test_the_record_names_the_sources_after_the_job_has_gone(lab, upstream, options):
    lab.tasks.ok("pvc_data", name="runs", sources=[{"content": "row\n", "dest": "sets/rows"}])
    data = [{"claim": "runs", "path": "/data", "sub_path": "sets", "read_only": True}]
    job = lab.job(**upstream.job("stable", command="true", data=data, **options))
    trained = lab.tasks.ok("tfjob", **job)["job"]

    lab.tasks.ok("tfjob", name="train", state="absent")

    (recorded,) = lab.history()
    assert recorded["sources"] == trained["sources"] == lab.tasks.ok("tfjob", **job)["job"]["sources"]
    assert (upstream.versions(recorded), list(recorded["sources"]["data"]["runs"])) == ("one one", ["sets/rows"])
