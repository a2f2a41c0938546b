"""Today's code reads what each release stored on a real cluster as that release did. Never edit those files."""

import functools
import json

import pytest
from stored_state.names import stored_names
from stored_state.replay import RELEASES, replay


@functools.cache
def scene(path):
    return json.loads(path.read_text())


def as_far_as(expected, actual):
    """`actual` without the keys that a later release has added."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: as_far_as(expected[key], actual[key]) for key in expected if key in actual}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return list(map(as_far_as, expected, actual))
    return actual


@pytest.mark.parametrize(
    ("path", "module", "options", "expected"),
    [
        pytest.param(path, *task, id=f"{path.parent.name}-{path.stem}-{number}-{task[0]}")
        for path in sorted(RELEASES.glob("*/*.json"))
        for number, task in enumerate(scene(path)["tasks"])
    ],
)
def test_a_task_finds_what_the_release_found(path, module, options, expected):
    assert as_far_as(expected, replay(scene(path)["objects"], module, options)) == expected


@pytest.mark.parametrize("folder", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def test_no_label_annotation_or_field_has_been_renamed(folder):
    assert set((folder / "keys.txt").read_text().split()) <= set(stored_names())
