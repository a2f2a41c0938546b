"""A supervisor holds a run to the image and the commit of its first pod."""

from dataclasses import replace

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.ledger import Attempt, Ledger
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.sources import Sources, images_of
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor.reconcile import decide
from support.intents import intent_of, render
from support.pods import container, ended, pod, running
from support.supervising import assignment, seen

NAME = "registry.example/ml/train:1"
ONE, TWO = (f"sha256:{digit * 64}" for digit in "12")
FIRST, SECOND = "a" * 40, "b" * 40
OPTIONS = {"image": NAME, "sync": {"source": "https://git.example/app.git"}}
PEERS = assignment(chief={}, worker={"replicas": 2}, **OPTIONS)
LOOSE = assignment(chief={}, worker={"replicas": 2}, enable_dynamic_worker=True, **OPTIONS)
KNOWN = Sources(digests={NAME: ONE}, roles={"chief": NAME, "worker": NAME}, commit=FIRST)


def reporting(of, digest=ONE, commit=FIRST, image=NAME, repository="registry.example/ml/train@", **more):
    of["spec"]["containers"] = [{"name": "tensorflow", "image": image, **more}]
    of["status"]["containerStatuses"][0] |= {"name": "tensorflow", "imageID": f"{repository}{digest}"}
    of["status"]["initContainerStatuses"] = [container("sync", terminated={"exitCode": 0, "message": commit})]
    return of


def unable_to_pull(role, index=0, since="00:00:00", image=f"{NAME}@{ONE}"):
    status = {**container("tensorflow", waiting={"reason": "ImagePullBackOff"}), "image": image}
    return pod(role, index, "Pending", [status], startTime=f"2026-01-01T{since}Z")


def decided(job, *pods, sources=None, ledger=None, **state):
    ledger = {"sources": sources or Sources(), **(ledger or {})}
    return decide(job, seen(job, pods, ledger=ledger, **state), lambda _crash: None)


def given(manifest):
    """The image of its pods, and the commit that they are told to check out."""
    spec = manifest["spec"]["template"]["spec"]
    variables = {item["name"]: item.get("value") for item in spec["initContainers"][0]["env"]}
    return spec["containers"][0]["image"], variables.get("KUBETRAIN_SYNC_COMMIT")


@pytest.mark.parametrize(
    ("fields", "digest", "is_pullable"),
    [
        ({}, ONE, True),
        ({"repository": "docker-pullable://registry.example/ml/train@"}, ONE, True),
        ({"repository": "mirror.example:5000/cache/ml/train@"}, ONE, True),
        ({"image": f"{NAME}@{TWO}", "repository": "registry.example/other@"}, TWO, True),
        ({"repository": "docker.io/library/import-2026-01-01@"}, ONE, False),
        ({"repository": ""}, ONE, False),
        ({"repository": "docker://"}, ONE, False),
        ({"repository": "", "digest": "1" * 64}, ONE, False),
        ({"imagePullPolicy": "Never"}, ONE, False),
    ],
)
def test_only_an_image_from_a_registry_is_pinned(fields, digest, is_pullable):
    chief = reporting(running("chief"), **fields)

    sources = decided(PEERS, chief).ledger.sources

    assert (sources.digests, sources.pins) == ({NAME: digest}, {NAME: digest} if is_pullable else {})


def test_a_container_that_has_not_started_reports_nothing():
    assert images_of(reporting(running(), digest="", repository="")) == {}


def test_the_sources_are_recorded_before_the_outcome_and_travel_with_the_run():
    made = decided(PEERS, reporting(ended("chief")), reporting(running()))

    assert (made.outcome, made.ledger.sources) == (None, KNOWN)
    assert Ledger.of({"metadata": {"annotations": made.ledger.carried_on(afresh=True).annotation}}).sources == KNOWN
    assert decided(PEERS, reporting(ended("chief")), sources=KNOWN).outcome.phase == "Succeeded"


@pytest.mark.parametrize(
    ("job", "state", "count"),
    [
        (PEERS, {"ledger": {"number": 1, "floor": 1, "staffed": False}, "absent": PEERS.roles}, 2),
        (LOOSE, {"ledger": {"number": 1, "seat_floors": {"worker-1": 1}}}, 1),
    ],
)
def test_every_later_job_gets_them(job, state, count):
    calls = decided(job, sources=KNOWN, **state).calls

    assert [given(call.body) for call in calls] == [(f"{NAME}@{ONE}", FIRST)] * count


def test_a_stateful_set_is_pinned_once_and_before_it_grows():
    job = assignment("etjob", workers=2, **OPTIONS)
    state = seen(job, ledger={"sources": KNOWN}, notes={"live": {"replicas": {"worker": 3}}})

    pinning, growing = decide(job, state, None).calls

    assert (given(pinning.body), growing.body["spec"]) == ((f"{NAME}@{ONE}", FIRST), {"replicas": 3})
    state.workloads[-1]["metadata"] |= pinning.body["metadata"]
    assert decide(job, state, None).calls == [growing]


@pytest.mark.parametrize("odd", [{"digest": TWO}, {"commit": SECOND}])
@pytest.mark.parametrize(("job", "floor", "seat_floors"), [(PEERS, 1, {}), (LOOSE, 0, {"worker-1": 1})])
def test_a_pod_that_got_something_else_restarts_at_no_cost_even_if_it_has_succeeded(odd, job, floor, seat_floors):
    made = decided(job, reporting(ended("chief")), reporting(ended(index=1), **odd))

    ledger = made.ledger
    assert (made.outcome, ledger.floor, ledger.seat_floors, ledger.crashes) == (None, floor, seat_floors, 0)
    assert (ledger.last_loss[:2], ledger.sources) == (("Mismatched", "train-worker-1"), KNOWN)


@pytest.mark.parametrize(
    "state",
    [
        {"sources": replace(KNOWN, unpinned=[NAME])},
        {"sources": KNOWN, "notes": {"live": {"on_interruption": "fail"}}},
        {"sources": KNOWN, "ledger": {"ended": [Attempt(0, cause="Mismatched")] * 3}},
    ],
)
def test_where_a_restart_is_of_no_use_or_not_allowed_the_other_image_is_recorded(state):
    ledger = decided(PEERS, reporting(running(), TWO), **state).ledger

    assert (ledger.number, ledger.sources.digests, ledger.sources.mixed) == (0, {NAME: ONE}, [f"{NAME}@{TWO}"])


def test_roles_keep_their_own_images():
    job = assignment(chief={}, worker={"image": "registry.example/ml/train:2"}, **OPTIONS)

    ledger = decided(job, reporting(running("chief")), reporting(running(), TWO)).ledger

    assert (ledger.number, ledger.sources.pins) == (0, {NAME: ONE, "registry.example/ml/train:2": TWO})


def test_a_digest_that_cannot_be_pulled_for_a_minute_gives_way_to_the_name():
    assert decided(PEERS, unable_to_pull("chief", since="00:59:30"), sources=KNOWN).ledger is None
    assert decided(LOOSE, unable_to_pull("worker", image=NAME), sources=KNOWN).ledger is None

    ledger = decided(LOOSE, unable_to_pull("worker"), sources=KNOWN).ledger
    next_one = decided(LOOSE, unable_to_pull("worker", 1), sources=ledger.sources).ledger

    assert (ledger.sources.pins, ledger.sources.digests, ledger.crashes) == ({}, {NAME: ONE}, 0)
    assert (ledger.seat_floors, next_one.seat_floors) == ({"worker-0": 1}, {"worker-1": 1})


def test_a_digest_that_only_the_controller_has_seen_is_forgotten_at_once():
    ledger = decided(LOOSE, unable_to_pull("worker", since="01:00:04"), sources=Sources({NAME: ONE})).ledger

    assert (ledger.sources, ledger.floor) == (Sources(), 1)


@pytest.mark.parametrize(("expected", "image"), [({}, NAME), ({NAME: ONE}, f"{NAME}@{ONE}")])
def test_a_plain_job_gets_the_commit_and_only_a_digest_that_a_registry_had(expected, image):
    ledger = Ledger(sources=replace(KNOWN, expected=expected))

    rendered = render(intent_of("tfjob", name="train", command="train", **OPTIONS), ledger=ledger, without_account=True)

    assert given(rendered.anchor) == (image, FIRST)
