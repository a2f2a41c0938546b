"""Secrets are masked wherever they stand, and names and paths stay whole."""

import json

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.secrets import secrets_in
from ansible_collections.kubetrain.core.plugins.module_utils._core.task import Operation
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.placement import Placement
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.record import anchor_metadata
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.sealing import changes
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.operations.job import job_operation
from ansible_collections.kubetrain.core.plugins.plugin_utils._in_process import run_in_process
from support.intents import intent_of

TOKEN = "hf_Zq8LmN3vXc7Rt2Yw9Kb4"
KEY = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\n-----END PRIVATE KEY-----\n"


def shown(options, result, progress=()):
    """The result and the progress that are left of these, in a tfjob task with these options."""

    def run(task):
        for line in progress:
            task.progress(line)
        return result

    tfjob, lines = job_operation("tfjob"), []
    left = run_in_process(
        Operation(tfjob.argument_spec, run, secrets=tfjob.secrets), options, False, False, lines.append
    )
    del left["changed"]
    return left, lines


def record_of(**options):
    return json.loads(anchor_metadata(intent_of(**options), Placement("run"))["annotations"]["kubetrain.io/intent"])[
        "intent"
    ]


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"env": {"IMAGE_PULL_SECRET": "regcred"}}, "regcred"),
        ({"args": ["--first-pass", "warmup"]}, "warmup"),
        ({"command": "train --first-pass warmup"}, "warmup"),
        ({"env": {"DB_PASSWORD": "postgres"}}, "postgres"),
        ({"gcs_credentials": {"content": {"project_id": "vision-42", "private_key": KEY}}}, "vision-42"),
    ],
)
def test_names_and_paths_stay_whole(options, word):
    outputs = {"model": f"/data/{word}/epoch=3.ckpt", "copies": [f"gs://{word}-models/1"]}
    job = {"name": f"resnet-{word}", "namespace": word, "pods": [{"name": f"resnet-{word}-0"}], "outputs": outputs}

    assert shown(options, {"job": job})[0] == {"job": job}


def test_a_flag_or_variable_that_only_sounds_secret_is_masked_nowhere():
    options = {
        "env": {"IMAGE_PULL_SECRET": "regcred", "GCP_CREDENTIALS": "./key.json"},
        "args": ["--first-pass=warmup"],
    }
    result = {"msg": "resnet-warmup cannot use regcred or ./key.json"}

    assert shown(options, result)[0] == result


def test_a_weak_password_is_masked_in_text_and_as_a_value_and_a_strong_one_in_a_path_too():
    options = {"env": {"DB_PASSWORD": "postgres", "HF_TOKEN": TOKEN}}
    outputs = {"name": "postgres", "login": "me:postgres", "path": f"/cache/{TOKEN}/a", TOKEN: 1}

    left, _ = shown(options, {"msg": "tried postgres", "job": {"logs": {"pod": "postgres"}, "outputs": outputs}})

    masked = {"name": "********", "login": "me:********", "path": "/cache/********/a", "********": 1}
    assert left == {"msg": "tried ********", "job": {"logs": {"pod": "********"}, "outputs": masked}}


def test_a_weak_password_does_not_hide_the_claim_of_that_name_in_the_record():
    record = record_of(env={"DB_PASSWORD": "training"}, data={"training": "/data"})

    assert record["data"]["/data"]["claim"] == "training"
    assert record["roles"]["worker"]["env"]["DB_PASSWORD"].startswith("sealed:")


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("postgres://u:p@ss@db", "p@ss"),
        ("postgres://u:long-one@with-more@db/runs", "with-more"),
        ("mysql://me@corp.example:s3cr3t-value@db", "s3cr3t-value"),
        ("s3://AKIA:wJalr/K7MDENG@bucket/a", "K7MDENG"),
        ("redis://:abc@cache", "abc"),
        ('train --password "correct horse battery"', "horse"),
        ('{"apiKey": "s3cr3t-value", "rate": 1}', "s3cr3t-value"),
        ("train --hubToken s3cr3t-value", "s3cr3t-value"),
        ("MYSQL_PWD=s3cr3t-value train", "s3cr3t-value"),
        (KEY, "hkiG9w0BAQEFAASC"),
    ],
)
def test_a_secret_inside_a_value_is_neither_shown_nor_recorded(text, secret):
    options = {"env": {"SETTING": text}}

    left = shown(options, {"msg": f"cannot use {text}"}, text.splitlines())

    assert "********" in left[0]["msg"]
    assert secret not in json.dumps([left, record_of(**options)])


def test_a_password_is_masked_as_its_url_spells_it_and_as_the_program_sees_it():
    left, _ = shown({"env": {"DB": "postgres://u:pa%40ss%21word@db"}}, {"msg": "pa%40ss%21word is pa@ss!word"})

    assert left["msg"] == "******** is ********"


@pytest.mark.parametrize(
    "text",
    [
        "https://registry.example:5000/team/train@sha256:0123456789abcdef",
        "docker://train:latest@sha256:0123456789abcdef",
        "git+ssh://git@host.example:team/repo.git@v1",
        "echo the token expired; pass --key value",
    ],
)
def test_an_address_or_a_sentence_is_no_secret(text):
    assert set(secrets_in(text)) == set()


def test_a_key_of_several_lines_is_masked_line_by_line():
    lines = [f"pets-0 | {line}" for line in KEY.splitlines()]
    tail, flattened = "".join(KEY.splitlines(keepends=True)[2:]), " ".join(KEY.splitlines())

    for options in ({"env": {"PRIVATE_KEY": KEY}}, {"gcs_credentials": {"content": json.dumps({"private_key": KEY})}}):
        left, progress = shown(options, {"logs": {"a": tail, "b": flattened}}, lines)

        assert progress[1:3] == ["pets-0 | ********"] * 2
        assert [line for line in KEY.splitlines()[1:3] if line in json.dumps(left)] == []


@pytest.mark.parametrize("cut", [1, 9, len(TOKEN) - 6])
def test_a_token_that_a_logs_tail_has_cut_is_masked(cut):
    log = f"{TOKEN[cut:]} was refused\n"

    left, _ = shown({"env": {"HF_TOKEN": TOKEN}}, {"msg": f"Last lines of pets-0:\n{log}", "logs": {"pets-0": log}})

    assert left == {
        "msg": "Last lines of pets-0:\n******** was refused\n",
        "logs": {"pets-0": "******** was refused\n"},
    }


def test_a_token_is_masked_in_a_quoted_message_and_through_colours():
    coloured = f"{TOKEN[:9]}\x1b[0m{TOKEN[9:]}"

    left, progress = shown({"env": {"HF_TOKEN": TOKEN}}, {"msg": f"exited 1: {TOKEN[5:]}"}, [coloured])

    assert (left["msg"], progress) == ("exited 1: ********", ["********"])


def test_a_secret_that_an_older_record_holds_in_the_clear_is_not_quoted():
    old = {"roles": {"worker": {"env": {"DB": "postgres://u:p@ss@db"}}}}

    assert list(map(str, changes(old, {"roles": {"worker": {"env": {"DB": "none"}}}}))) == [
        'worker.env.DB (hidden -> "none")'
    ]


@pytest.mark.parametrize(
    "definition",
    [
        "kind: Secret\nstringData: {key.json: s3cr3t-value}",
        [{"kind": "Secret", "data": {"key.json": "s3cr3t-value"}}],
        "env:\n- name: HF_TOKEN\n  value: s3cr3t-value\n broken: [",
    ],
)
def test_the_echo_of_a_definition_shows_none_of_its_secrets(definition):
    left, _ = shown({"definition": definition}, {"invocation": {"definition": definition}})

    assert "s3cr3t-value" not in json.dumps(left)
