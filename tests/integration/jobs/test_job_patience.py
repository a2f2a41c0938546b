"""A passing fault ends no wait, and every wait ends."""

import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.cluster import eventually


def is_watching(proxy):
    return sum(request.is_watch for request in proxy.requests) >= 3


def test_a_registry_that_does_not_answer_is_waited_for(tfjob):
    result = tfjob.fails(image="localhost:1/train:1", wait=True, start_timeout=8)

    assert "did not start within start_timeout" in result["msg"]
    assert "Check the image's name" not in result["msg"]


@pytest.mark.slow
def test_an_outage_as_the_job_ends_does_not_fail_the_task(tfjob, proxy):
    job = tfjob.running()
    with ThreadPoolExecutor() as pool:
        wait = pool.submit(tfjob.ok, wait=True, **proxy.connection)
        eventually(lambda: is_watching(proxy), "the watches")
        refusals = [503] * 12  # Twice the tries of a request outside a wait.
        proxy.fault = lambda request: refusals.pop() if refusals and "/log" not in request.path else None
        tfjob.end(job, "worker")

        assert wait.result()["job"]["phase"] == "Succeeded"
    assert not refusals


def test_a_silent_watch_is_not_believed_at_the_timeout(tfjob, proxy, monkeypatch):
    job, hold = tfjob.running(), threading.Event()
    forward = proxy.RequestHandlerClass.forward

    def silent_watches(handler, request, body, answer):
        return hold.wait() if request.is_watch else forward(handler, request, body, answer)

    def end_after_the_first_lists(request):
        if request.is_watch and "events" in request.path:
            tfjob.end(job, "worker")
            tfjob.await_condition("Complete")

    monkeypatch.setattr(proxy.RequestHandlerClass, "forward", silent_watches)
    proxy.fault = end_after_the_first_lists  # Later requests wait for it.
    try:
        assert tfjob.ok(wait=True, wait_timeout=15, **proxy.connection)["job"]["phase"] == "Succeeded"
    finally:
        hold.set()


@pytest.mark.timeout(60)
def test_the_timeout_bounds_a_server_that_never_answers(tfjob):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        connection = {"host": f"http://127.0.0.1:{mute.getsockname()[1]}", "api_key": "never-read"}

        assert "timed out" in tfjob.fails(wait=True, wait_timeout=1, **connection)["msg"]


def test_gpus_are_freed_while_the_chief_cannot_start(tfjob):
    options = {"chief": {"secret_env": {"KEY": {"secret": "late"}}}, "worker": {"gpus": 1}}

    failed = tfjob.fails(**options, wait=True)

    assert "It was suspended to free its 1 GPU, and the next run of this task resumes it" in failed["msg"]
    tfjob.await_no_training()
    tfjob.namespace.kubectl("create", "secret", "generic", "late", "--from-literal=KEY=here")
    assert tfjob.running(**options)["uid"] == failed["job"]["uid"]


@pytest.mark.slow
def test_a_chief_that_runs_is_not_stopped_for_a_pod_that_cannot_start(tfjob):
    options = {"chief": {"gpus": 1}, "evaluator": {"image": os.environ["KUBETRAIN_REGISTRY"] + "/none:1"}}

    assert "Its pods hold 1 GPU meanwhile" in tfjob.fails(**options, wait=True)["msg"]
    assert not tfjob.anchor["spec"]["suspend"]


def test_a_failure_after_the_job_was_made_says_what_it_holds(tfjob, proxy, tmp_path):
    (tmp_path / "a.cfg").write_text("a")
    proxy.fault = lambda request: 400 if request.is_write and "configmaps" in request.path else None

    failed = tfjob.fails(gpus=2, config_files={str(tmp_path / "a.cfg"): "/etc/"}, **proxy.connection)

    assert (failed["changed"], failed["action"]) == (True, "created")
    assert "was created before that, and its pods may hold 2 GPUs" in failed["msg"]
