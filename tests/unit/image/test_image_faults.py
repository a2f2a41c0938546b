"""What a real registry cannot be made to do on demand, and the Docker command line, which has no daemon here."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._image import session
from support.tasks import Tasks

DIGEST = "sha256:" + "a" * 64
FOUND, MISSING = (200, {"Docker-Content-Digest": DIGEST}), (404, {})


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """Runs the module against a server that gives these answers in turn. Returns the result and the requests."""
    monkeypatch.setattr(session, "RETRY_PAUSES", (0, 0))
    context = tmp_path / "context"
    context.mkdir()
    (context / "Containerfile").write_text("FROM scratch\n")

    def run(*answers, **options):
        pending, requests = iter(answers), []

        class Handler(BaseHTTPRequestHandler):
            def handle(self):
                if self.rfile.peek(1)[:1].isalpha():  # not the attempt at TLS
                    super().handle()

            def do_HEAD(self):
                requests.append((self.command, self.headers["Authorization"]))
                status, headers = next(pending)
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()

            do_GET = do_POST = do_DELETE = do_HEAD

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            options |= {"repository": f"127.0.0.1:{server.server_port}/pets", "context": str(context)}
            result = Tasks(tmp_path).run("container_image", **options)
            server.shutdown()
        return result, requests

    return run


@pytest.fixture
def docker(tmp_path):
    """An environment whose `docker` only writes down its arguments."""
    program = tmp_path / "docker"
    program.write_text('#!/bin/sh\necho "$@" >>"$0.log"\n')
    program.chmod(0o755)
    return {"PATH": str(tmp_path), "KUBETRAIN_IMAGE_ENGINE": ""}


def test_a_busy_registry_is_asked_again(scripted):
    assert scripted((503, {}), (429, {}), FOUND)[0]["digest"] == DIGEST


def test_a_failing_registry_is_never_taken_for_a_missing_image(scripted, docker):
    assert "HTTP 500" in scripted(*[(500, {})] * 3, environment=docker)[0]["msg"]


def test_a_redirect_does_not_carry_the_login(scripted):
    answers = [(401, {"WWW-Authenticate": "Basic"}), (307, {"Location": "/bucket"}), FOUND]

    _result, requests = scripted(*answers, username="me", password="hunter2")

    assert requests == [("HEAD", None), ("HEAD", "Basic bWU6aHVudGVyMg=="), ("HEAD", None)]


def test_an_image_that_another_playbook_pushed_during_the_build_is_kept(scripted, docker, tmp_path):
    result, _requests = scripted(MISSING, (202, {}), (204, {}), FOUND, environment=docker)

    assert (result["action"], result["digest"]) == ("none", DIGEST)
    assert "\npush " not in (tmp_path / "docker.log").read_text()


def test_docker_gets_only_flags_that_it_knows(scripted, docker, tmp_path):
    result, _requests = scripted(MISSING, (202, {}), (204, {}), MISSING, FOUND, pull=True, environment=docker)

    *_probes, build, push = (line.split() for line in (tmp_path / "docker.log").read_text().splitlines())
    assert [word.partition("=")[0] for word in build[:-1]] == [
        "build",
        "--pull",
        "--file",
        "--tag",
        "--load",
        "--progress",
    ]
    assert push == ["push", f"{result['repository']}:{result['tags'][0]}"]
