import hashlib
import json
import os
import urllib.request

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._image import session
from registries import PASSWORD, READER, REFRESH_TOKEN, USER, answering_403, basic

LOGIN = {"username": USER, "password": PASSWORD}


@pytest.fixture
def build(tasks, context):
    def run(registry, path="pets", **options):
        return tasks.run("container_image", repository=f"{registry.host}/{path}", context=str(context), **options)

    return run


@pytest.mark.parametrize("kind", ["password", "tokens"])
@pytest.mark.ansible
def test_a_private_registry_needs_the_right_login(tasks, build, start_registry, home, kind):
    registry = start_registry(**{kind: True})

    assert f"docker login {registry.host}" in build(registry)["msg"]
    assert f"refused the login '{USER}'" in build(registry, username=USER, password="wrong-one")["msg"]
    assert build(registry, **LOGIN)["action"] == "built"
    assert PASSWORD not in tasks.output
    assert build(registry, username=USER, password=PASSWORD + "\r\n")["action"] == "none"
    assert [path.read_text() for path in home.rglob("*") if path.is_file()] == ["{}"]


@pytest.mark.ansible
def test_a_login_that_may_only_pull_is_refused_before_the_build(tasks, build, start_registry):
    result = build(start_registry(tokens=True), username=READER, password=PASSWORD)

    assert f"refused the login '{READER}'" in result["msg"]
    assert "Building" not in tasks.output


def test_the_first_push_to_a_repository_that_the_registry_denies_while_it_is_new(tasks, build, start_registry, context):
    registry = start_registry(tokens=True, hides_new=True)
    # containerd takes all ports of a host for one registry, and would ask for the layer that another test pushed.
    (context / "train.py").write_text(registry.host)

    assert f"'{READER}' the right to push" in build(registry, username=READER, password=PASSWORD)["msg"]
    assert "Building" not in tasks.output
    built = build(registry, tags=["v1"], **LOGIN)
    assert (built.get("action"), registry.tags("pets").get("v1")) == ("built", built.get("digest")), built
    copied = tasks.ok("container_image", source=built["reference"], repository=f"{registry.host}/new:v1", **LOGIN)
    assert registry.tags("new") == {"v1": copied["digest"]}


@pytest.mark.in_process
def test_check_mode_says_that_a_denied_repository_may_be_new(build, start_registry):
    predicted = build(start_registry(tokens=True, hides_new=True), check=True, **LOGIN)

    assert predicted.get("action") == "built"
    assert "It is new, or the push will be refused too" in str(predicted["warnings"])


@pytest.mark.in_process
@pytest.mark.parametrize("with_challenge", [True, False])
def test_a_403_to_a_pull_token_brings_one_that_may_push(tasks, build, start_registry, with_challenge):
    registry = start_registry(tokens=True)
    digest = build(registry, **LOGIN)["digest"]

    with answering_403(registry, with_challenge) as front:
        tasks.ok("container_image", source=f"{front}/pets@{digest}", repository=f"{front}/copy:v1", **LOGIN)

    assert registry.tags("copy") == {"v1": digest}


def test_stored_logins_serve_the_lookup_and_the_engine(build, start_registry, home, monkeypatch):
    registry = start_registry(tokens=True)
    docker, helper = home / ".docker/config.json", home / "docker-credential-vault"
    helper.write_text(f"#!/bin/sh\ncat >/dev/null; echo '{json.dumps({'Username': USER, 'Secret': PASSWORD})}'\n")
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}:{os.environ['PATH']}")

    docker.write_text(json.dumps({"auths": {registry.host: {"auth": basic()}}}))
    assert build(registry)["action"] == "built"

    docker.write_text(json.dumps({"auths": {registry.host: {}}, "credsStore": "vault"}))
    assert build(registry)["action"] == "none"

    docker.write_text(json.dumps({"auths": {registry.host: {"identitytoken": REFRESH_TOKEN}}}))
    assert build(registry)["action"] == "none"


def test_a_private_base_image_comes_with_its_own_login(build, start_registry, registry, context):
    private = start_registry(password=True)
    build(private, tags=["base"], **LOGIN)
    # By its digest, an engine may find it in its own store.
    (context / "Containerfile").write_text(f"FROM {private.host}/pets:base\nLABEL child=yes\n")

    assert "could not build" in build(registry, pull=True)["msg"]
    assert build(registry, pull=True, logins=[{"registry": f"http://{private.host}/", **LOGIN}])["action"] == "built"


@pytest.mark.in_process
def test_certificates_are_checked_for_any_other_host(build, start_registry, registry, monkeypatch):
    monkeypatch.setattr(session.Access, "is_strict", lambda access, _registry: access.validate_certs)
    secure = start_registry(tls=True)

    assert "Set ca_cert" in build(secure)["msg"]
    assert "validate_certs" in build(registry)["msg"]
    assert build(secure, ca_cert=str(secure.folder / "tls.crt"))["action"] == "built"
    assert build(secure, validate_certs=False)["action"] == "none"


def test_a_registry_that_is_down_is_named(build, registry):
    registry.stop()

    assert f"Cannot reach the registry {registry.host}" in build(registry)["msg"]


@pytest.mark.parametrize("destination", ["another registry", "the same registry"])
def test_copying_keeps_the_digest_and_needs_no_engine(tasks, build, start_registry, no_engine, destination):
    source = start_registry(tokens=True)
    target = source if destination == "the same registry" else start_registry(password=True)
    built = build(source, tags=["v1"], **LOGIN)
    copy = {
        "source": f"{source.host}/pets:v1",
        "repository": f"{target.host}/production/pets",
        "logins": [{"registry": source.host, **LOGIN}],
        "environment": no_engine,
        **LOGIN,
    }

    assert tasks.ok("container_image", check=True, **copy)["action"] == "copied"
    assert target.tags("production/pets") == {}
    assert tasks.ok("container_image", **copy)["reference"] == f"{target.host}/production/pets@{built['digest']}"
    assert target.tags("production/pets") == {"v1": built["digest"]}
    assert "train.py" in target.files(built["digest"])
    assert not tasks.ok("container_image", **copy)["changed"]
    assert "has no image v2" in tasks.fails("container_image", **{**copy, "source": f"{source.host}/pets:v2"})["msg"]


@pytest.mark.usefixtures("modern_builder")
def test_copying_brings_every_platform(tasks, build, registry, start_registry):
    digests = {name: build(registry, platform=f"linux/{name}")["digest"] for name in ("amd64", "arm64")}
    media_type = "application/vnd.oci.image.index.v1+json"
    images = [
        {
            "mediaType": "application/vnd.oci.image.manifest.v1+json",
            "digest": digest,
            "size": len(registry.blob(digest)),
            "platform": {"os": "linux", "architecture": name},
        }
        for name, digest in digests.items()
    ]
    index = json.dumps({"schemaVersion": 2, "mediaType": media_type, "manifests": images}).encode()
    url = f"http://{registry.host}/v2/pets/manifests/latest"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.open(urllib.request.Request(url, index, {"Content-Type": media_type}, method="PUT")).close()
    target = start_registry()

    tasks.ok("container_image", source=f"{registry.host}/pets", repository=f"{target.host}/pets")

    assert target.tags("pets") == {"latest": f"sha256:{hashlib.sha256(index).hexdigest()}"}
    assert [target.config(digest)["architecture"] for digest in digests.values()] == list(digests)
