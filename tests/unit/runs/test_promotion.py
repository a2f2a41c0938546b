from dataclasses import replace
from pathlib import Path

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import KubetrainError
from ansible_collections.kubetrain.core.plugins.module_utils._pods.folders import Folder, FolderLink
from ansible_collections.kubetrain.core.plugins.module_utils._serving.intent import read_server
from ansible_collections.kubetrain.core.plugins.module_utils._serving.links import linked_mounts
from ansible_collections.kubetrain.core.plugins.module_utils._serving.model_server import OPERATION
from ansible_collections.kubetrain.core.plugins.module_utils._serving.promotion import decide
from ansible_collections.kubetrain.core.plugins.module_utils._serving.record import (
    MOST_REMEMBERED,
    SERVING_ANNOTATION,
    Serving,
)

STORED = (Path(__file__).parent / "stored" / "serving-format-1.json").read_text()


def serving(text=STORED):
    return Serving.of({"metadata": {"name": "pets", "namespace": "ml", "annotations": {SERVING_ANNOTATION: text}}})


def intent(path="new", **options):
    given = {"name": "pets", "image": "serve:1", "model": {"claim": "runs", "path": path}, **options}
    return read_server(ArgumentSpecValidator(OPERATION.argument_spec).validate(given).validated_parameters, "ml")


@pytest.mark.parametrize(
    ("value", "condition", "wins"),
    [
        (0.21, {}, True),
        (0.2, {}, False),
        (0.3, {"by": 0.1}, True),
        (" 0.3 ", {"by": "1e-1", "goal": "MAX"}, True),
        (0.29, {"by": 0.1}, False),
        (0.1, {"goal": "min"}, True),
        (0.3, {"goal": "min"}, False),
        *((diverged, {}, False) for diverged in (None, float("inf"), "NaN", True, [1], "1e999999")),
    ],
)
def test_only_a_better_model_wins(value, condition, wins):
    wanted = intent(metrics={"iou": value}, promote_if={"metric": "iou", "goal": "max", **condition})

    assert decide(wanted, serving()).release.model.path == ("new" if wins else "served")


def test_a_model_that_loses_brings_none_of_its_options_but_the_size():
    wanted = intent(image="serve:2", replicas=3, metrics={"iou": 0}, promote_if={"metric": "iou", "goal": "max"})

    decision = decide(wanted, serving())

    assert (decision.release.revision, decision.release.replicas) == (serving().served.revision, 3)
    assert "keeps its image" in decision.warnings[0]


def test_format_1_opens_whole_and_rolls_nothing_out():
    stored = serving()

    assert decide(intent("/served/"), stored).release == stored.served
    assert stored.served.revision == "28808bb8089922fd"
    assert decide(intent("before"), stored).release.metrics == {"iou": 0.1}
    assert serving(stored.annotation[SERVING_ANNOTATION]) == stored
    assert (stored.served.replicas, stored.previous.metrics) == (2, {"iou": 0.1})
    assert decide(intent("before"), stored).is_rollback


@pytest.mark.parametrize(("text", "complaint"), [('{"version": 3}', "Upgrade"), ("[]", "damaged"), ("{", "damaged")])
def test_a_record_that_cannot_be_read_is_never_guessed_at(text, complaint):
    with pytest.raises(KubetrainError, match=complaint):
        serving(text)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"path": "a/../../b"}, "inside the claim"),
        ({"path": " "}, "needs claim and path"),
        ({"image": None}, "image is required"),
        ({"port": 70000}, "from 1 to 65535"),
        ({"ready_path": "http://pets/health"}, "not the path"),
        ({"restart_policy": "Never"}, "always restarted"),
        ({"metrics": {"a": "b" * 20_000}}, "exceed"),
        ({"metrics": {"a": 1}, "promote_if": {"metric": "a", "goal": "max", "by": -1}}, "at least 0"),
        ({"metrics": {"a": 1}, "promote_if": {"metric": "iou", "goal": "max"}}, "metrics has no iou. It has a"),
        ({"metrics": {"a": 1}, "promote_if": {"metric": "a", "goal": "max"}}, "nothing can be compared"),
    ],
)
def test_bad_input_names_its_cause(options, complaint):
    with pytest.raises(KubetrainError, match=complaint):
        decide(intent(**options), serving())


BETTER = {"promote_if": {"metric": "iou", "goal": "max"}}


def after(state, path, files="same", **options):
    """The record once the task's rollout has succeeded."""
    decision = decide(intent(path, **options), state, folder=Folder(path, fingerprint=files))
    return replace(state, candidate=decision.release, is_rollback=decision.is_rollback).committed()


def paths(models):
    return [model.path for model in models]


def test_a_rollback_withdraws_every_model_since_and_pruning_spares_the_last():
    state = serving()
    for path in ("third", "before", "later", "latest"):
        state = after(state, path)

    assert paths(state.withdrawn) == ["served", "third"]
    assert paths(state.models) == ["latest", "later", "third"]
    assert serving(state.annotation[SERVING_ANNOTATION]) == state


def test_an_earlier_model_that_wins_withdraws_nothing():
    state = after(serving(), "worse", metrics={"iou": 0.1})

    assert after(state, "served", **BETTER).served.model.path == "served"
    assert after(state, "served", **BETTER).withdrawn == []


def test_a_rollback_holds_although_a_file_was_added_to_the_old_folder():
    state = after(after(after(Serving(), "a"), "b"), "a", files="with an evaluation")

    assert decide(intent("b", metrics={"iou": 0.9}, **BETTER), state).release.model.path == "a"


def test_a_folder_that_cannot_be_listed_takes_no_other_score():
    state = after(Serving(), "a", files="", metrics={"iou": 0.8})

    with pytest.raises(KubetrainError, match="cannot be listed"):
        decide(intent("a", metrics={"iou": 0.9}, **BETTER), state, folder=Folder("a", is_readable=False))


def test_the_record_stays_small_however_often_a_model_is_rolled_back():
    state = serving()
    for number in range(MOST_REMEMBERED + 5):
        state = after(after(state, f"bad-{number}"), "served")

    assert paths(state.withdrawn) == [f"bad-{number + 5}" for number in range(MOST_REMEMBERED)]


def test_format_1_has_no_fingerprint_so_other_scores_need_new_pods_and_must_not_be_worse():
    assert after(serving(), "served", metrics={"iou": 0.3}, **BETTER).served.revision != serving().served.revision
    with pytest.raises(KubetrainError, match="may hold other files"):
        after(serving(), "served", metrics={"iou": 0.1}, **BETTER)


def test_other_files_never_inherit_a_score():
    state = after(after(serving(), "a", metrics={"iou": 0.9}), "b")

    assert (after(state, "a").served.metrics, after(state, "a", files="new").served.metrics) == ({"iou": 0.9}, {})


@pytest.mark.parametrize(
    ("links", "mounts"),
    [
        ({"../../blobs/1": "hub/blobs/1", "../../blobs/2": "hub/blobs/2"}, {"/models/blobs": "hub/blobs"}),
        (
            {"../latest/weights": "runs/base/weights", "/var/log": None},
            {"/models/pets/latest/weights": "runs/base/weights"},
        ),
        ({"../../blobs/1": "hub/blobs/1", "../../blobs/2": "elsewhere/3"}, None),
        *(({target: "x"}, None) for target in ("..", "../..", "../2", "../../../etc/passwd")),
    ],
)
def test_links_are_served_only_by_mounts_that_hide_nothing(links, mounts):
    found = [FolderLink(f"file-{at}", *link) for at, link in enumerate(links.items())]

    if mounts:
        assert linked_mounts(intent(), found) == mounts
    else:
        with pytest.raises(KubetrainError, match="file-0 -> "):
            linked_mounts(intent(), found)
