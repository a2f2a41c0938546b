import json
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.masking import Mask
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.verdict import (
    Outcome,
    evidence_of,
    verdict_patch,
)
from support.pods import container, pod

SECRETS = ["hunter2", "hunter2-and-more"]
FAILED = Outcome("Failed", "Error", "it printed hunter2-and-more")


def stored(patch):
    return patch["metadata"]["annotations"]["kubetrain.io/verdict"]


def test_what_release_1_0_stored_is_what_is_written():
    anchor = json.loads((Path(__file__).parents[1] / "jobs/stored/tfjob-format-1.json").read_text())["anchor"]
    old = json.loads(stored(anchor))
    witnesses = [evidence_of(each, old["logs"].get(each["metadata"]["name"], ""), 8000, []) for each in old["pods"]]

    patch = verdict_patch("uid", Outcome(old["phase"], old["reason"], old["message"]), old["time"], witnesses, [])

    assert (json.loads(stored(patch)), patch["metadata"]["uid"]) == (old, "uid")


def test_no_secret_is_stored_whole_or_in_part():
    crashed = pod(containers=[container(terminated={"exitCode": 1, "message": "hunter2"})])

    text = stored(verdict_patch("uid", FAILED, None, [evidence_of(crashed, "hunter2-and-more!", 6, SECRETS)], SECRETS))

    assert "hunter2" not in text and "more" not in text
    assert json.loads(text)["logs"] == {"train-worker-0": "*****!"}


def test_it_fits_an_annotation_and_keeps_the_first_witnesses():
    witnesses = [evidence_of(pod(index=index), "é" * 8000, 8000, []) for index in range(40)]

    text = stored(verdict_patch("uid", FAILED, None, witnesses, []))

    assert len(text) <= 150_000
    assert (len(json.loads(text)["pods"]), [*json.loads(text)["logs"]][:2]) == (
        16,
        ["train-worker-0", "train-worker-1"],
    )


TOKEN = "hf_Zq8LmN3vXc7Rt2Yw9Kb4"
KEY = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\n-----END PRIVATE KEY-----\n"


@pytest.mark.parametrize(
    ("log", "kept"),
    [
        (f"{TOKEN[9:]} was refused\n", "******** was refused\n"),
        ("hkiG9w0BAQEFAASC\r\n-----END PRIVATE KEY-----\r\n", "********\r\n********\r\n"),
        ("G9w0BAQEFAASC\n", "********\n"),
        (json.dumps({"key": KEY}), '{"key": "********"}'),
        ("Kb4 is too little to tell\n", "Kb4 is too little to tell\n"),
        ("", ""),
    ],
)
def test_the_supervisor_and_a_task_mask_parts_of_secrets_alike(log, kept):
    assert evidence_of(pod(), log, 8000, [TOKEN, KEY]).log == kept
    assert Mask([TOKEN, KEY]).text(log, "logs") == kept
