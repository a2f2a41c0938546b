import json
import os

import pytest
from support.archives import read_files, sha256, tar_of, write_files, zip_of

NOTE = {"content": "v1", "dest": "note"}
LOADERS = "kubetrain.io/loader"


@pytest.mark.ansible
def test_every_kind_of_source_loads_once_and_serves_any_user(tasks, namespace, web, trainer, proxy, tmp_path):
    archive = tar_of({"images/1.jpg": b"1"}, "gz")
    sources = [
        {"url": web.publish("images.tgz", archive), "checksum": sha256(archive), "extract": True},
        {"url": web.publish("labels", zip_of({"1.xml": b"2"})), "extract": True, "dest": "labels"},
        {"src": write_files(tmp_path / "folder", {"a/b": b"3"}), "dest": "folder"},
        {"src": str(tmp_path / "folder/a/b")},
        {"content": "$(X) {{ y }}\r\n", "dest": "config/train.yml"},
    ]
    args = {"name": "data", "size": "1Gi", "sources": sources, "diff": True, **proxy.connection}
    namespace.kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")

    predicted = tasks.ok("pvc_data", check=True, **args)
    assert predicted["changed"] and not proxy.writes
    assert "folder <- folder (new)" in predicted["diff"]["after"]["sources"]

    first = tasks.ok("pvc_data", **args)
    assert first["changed"] and first["claim"]["phase"] == "Bound"
    assert not namespace.names("pods", LOADERS)

    for check in (True, False):
        proxy.requests.clear()
        again = tasks.ok("pvc_data", check=check, **{**args, "size": "1024Mi"})
        assert (again["changed"], again["digest"]) == (False, first["digest"])
        # The claim, its loader, the pods, and a list of each of the five resources that a job can be.
        assert len(proxy.requests) <= 8 and not proxy.writes

    usurper = tasks.ok("pvc_data", name="data", sources=[{**sources[0], "dest": "labels"}], check=True)
    assert f"The files of {sources[1]['url']} in labels give way" in usurper["warnings"][-1]

    other_user = trainer()
    contents = {"images/1.jpg": b"1", "labels/1.xml": b"2", "folder/a/b": b"3", "b": b"3"}
    contents["config/train.yml"] = b"$(X) {{ y }}\r\n"
    assert other_user.files() == {name: sha256(data) for name, data in contents.items()}
    other_user.sh("touch checkpoint images/cache config/more")


def test_a_loader_under_another_user_verifies_mends_and_replaces(tasks, viewer):
    first = tasks.ok("pvc_data", name="data", size="1Gi", sources=[{**NOTE, "dest": "d/note"}])
    pod = viewer()
    pod.sh("rm d/note; printf v9 >d/note; printf mine >d/checkpoint")
    as_other = {"name": "data", "helper_pod": {"securityContext": {"runAsUser": 1000680000}}}

    mended = tasks.ok("pvc_data", sources=[{**NOTE, "dest": "d/note"}], verify=True, **as_other)

    assert (mended["changed"], mended["mended"], mended["digest"]) == (True, ["d/note"], first["digest"])
    assert pod.files() == {"d/note": sha256(b"v1"), "d/checkpoint": sha256(b"mine")}
    assert pod.sh("stat -c %u d/note").strip() == "1000680000"
    assert not tasks.ok("pvc_data", sources=[{**NOTE, "dest": "d/note"}], verify=True, **as_other)["changed"]


def test_data_under_a_running_job_is_not_swapped(tasks, web, trainer):
    remote = {"url": web.publish("remote", b"r1"), "refresh": "changed"}
    first = tasks.ok("pvc_data", name="data", size="1Gi", sources=[NOTE, remote])
    job = trainer(labels={"kubetrain.io/job": "pets"})
    web.publish("remote", b"r2")

    for sources, check in (
        ([{**NOTE, "content": "v2"}], True),
        ([{**NOTE, "content": "v2"}], False),
        ([remote], False),
    ):
        refusal = tasks.fails("pvc_data", name="data", sources=sources, check=check)
        assert f"in use by pod {job.name} (Running, job pets)" in refusal["msg"]
    assert tasks.ok("pvc_data", name="data", sources=[{"content": "more", "dest": "added"}])["changed"]
    assert job.files() == {"note": sha256(b"v1"), "remote": sha256(b"r1"), "added": sha256(b"more")}

    forced = tasks.ok("pvc_data", name="data", sources=[NOTE, remote], force=True)
    assert forced["digest"] != first["digest"]
    assert [source["changed"] for source in forced["sources"]] == [False, True]
    assert job.sh("cat remote") == "r2"


def test_a_claim_grows_but_is_never_shrunk_or_made_again(tasks, namespace):
    uid = tasks.ok("pvc_data", name="data", size="1Gi", storage_class="expandable", sources=[NOTE])["claim"]["uid"]
    for check, changed in ((True, True), (False, True), (True, False), (False, False)):
        result = tasks.ok("pvc_data", name="data", size="2Gi", labels={"team": "a"}, sources=[NOTE], check=check)
        assert (result["changed"], result["claim"]["size"]) == (changed, "2Gi")

    assert "cannot shrink" in tasks.fails("pvc_data", name="data", size="1Gi")["msg"]
    assert "never made again" in tasks.fails("pvc_data", name="data", storage_class="standard")["msg"]
    assert "never made again" in tasks.fails("pvc_data", name="data", access_modes=["RWX"])["msg"]
    claim = namespace.get("pvc", "data")
    assert (claim["metadata"]["uid"], claim["spec"]["resources"]["requests"]["storage"]) == (uid, "2Gi")


def test_someone_elses_claim_is_used_by_a_namespace_editor_and_deleted_only_on_purpose(
    tasks, namespace, trainer, tmp_path
):
    args = {"name": "data", **namespace.account("editor", tmp_path)}
    assert "Give size" in tasks.fails("pvc_data", sources=[NOTE], **args)["msg"]
    namespace.claim("data")
    job = trainer()
    job.sh("printf mine >checkpoint")

    assert tasks.ok("pvc_data", sources=[NOTE], **args)["changed"]
    assert set(job.files()) == {"checkpoint", "note"}
    assert "allows volume expansion" in tasks.fails("pvc_data", size="2Gi", **args)["msg"]

    assert "delete_data: true" in tasks.fails("pvc_data", state="absent", **args)["msg"]
    assert job.name in tasks.fails("pvc_data", state="absent", delete_data=True, **args)["msg"]
    namespace.kubectl("delete", "pod", job.name)
    assert tasks.ok("pvc_data", state="absent", delete_data=True, check=True, **args)["changed"]
    assert "deletionTimestamp" not in namespace.get("pvc", "data")["metadata"]
    assert tasks.ok("pvc_data", state="absent", delete_data=True, **args)["changed"]
    assert not namespace.get("pvc", "data")
    assert not tasks.ok("pvc_data", state="absent", delete_data=True, **args)["changed"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"loader_image": f"{os.environ.get('KUBETRAIN_REGISTRY')}/none:1"}, "cannot pull image"),
        ({"storage_class": "no-such-class"}, '"no-such-class" not found'),
        ({"helper_pod": {"nodeSelector": {"no": "node"}}, "start_timeout": 2}, "did not start in 2 s"),
    ],
    ids=["image", "class", "node"],
)
def test_a_loader_that_cannot_start_says_why_and_is_removed(tasks, namespace, options, cause):
    assert cause in tasks.fails("pvc_data", name="data", size="1Gi", sources=[NOTE], **options)["msg"]
    assert not namespace.names("pods")


@pytest.mark.parametrize("tasks", ["controller", "module"], indirect=True)
def test_signed_urls_and_keys_appear_nowhere(tasks, namespace, web, background):
    query = "X-Amz-Credential=hush-id&X-Amz-Signature=hush-signature"
    namespace.kubectl("create", "secret", "generic", "login", "--from-literal=token=hush-token")
    signed = web.publish("signed", b"data", query=query, stall_at=2)
    sources = [
        {"url": f"{signed}?{query}"},
        {"url": web.publish("basic", b"2", authorization="Basic YW5uOmh1c2g=").replace("://", "://ann:hush@")},
        {"url": web.publish("bearer", b"3", authorization="Bearer hush-token"), "secret": "login"},
    ]
    args = {"name": "data", "size": "1Gi", "diff": True}

    loading = background(tasks.ok, "pvc_data", sources=sources, **args)
    web.await_stall()
    seen = json.dumps(namespace.list("pods", LOADERS))
    web.behave("signed", query=query)
    assert loading.result()["changed"] and "/secrets/login" in seen
    seen += tasks.output + json.dumps(namespace.list("pvc,events,configmaps"))

    expired = tasks.fails("pvc_data", sources=[{"url": f"{signed}?{query}-old", "dest": "again"}], **args)
    assert f"Cannot load {signed} " in expired["msg"] and "HTTP 403" in expired["msg"]
    assert "hush" not in seen + tasks.output


@pytest.mark.parametrize("tasks", ["module"], indirect=True)
def test_files_beside_the_playbook_go_in_and_come_back_on_the_module_path(tasks, tmp_path):
    write_files(tmp_path / "files", {"set/a": b"1"})
    tasks.ok("pvc_data", name="data", size="1Gi", sources=[{"src": "set", "dest": "set"}])
    tasks.ok("pvc_fetch", name="data", path="set", dest="back")
    assert read_files(tmp_path / "back") == {"a": b"1"}
