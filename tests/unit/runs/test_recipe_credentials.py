"""What is surely a credential is no part of a recipe, wherever it stands. All that only resembles one is."""

import hashlib
import json

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.masking import Mask
from ansible_collections.kubetrain.core.plugins.module_utils._core.secrets import secrets_in
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.sealing import changes, sealed
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.runs.recipe import has_recipe, recipe_of
from hypothesis import given, settings
from hypothesis import strategies as st
from support.intents import intent_of

RANDOM = ("Zq8LmN3vXc7Rt2Yw9Kb4Pd6Sh1Gf5Jk0Ae", "Tn4Bv7Cx2Za9Sd5Fg8Hj1Kl3Qw6Er0YuIo")
DIGESTS = tuple(hashlib.sha256(seed).hexdigest() for seed in (b"a", b"b"))
WEAK = ("hunter2", "letmein")


def in_template(*env):
    return {"containers": [{"name": "tensorflow", "env": [{"name": "A", "value": "a"}, *env]}]}


def in_definition(*env):
    specs = {"Worker": {"template": {"spec": in_template(*env)}}}
    return {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "spec": {"tfReplicaSpecs": specs}}


def identities(options, values):
    return [intent_of(**json.loads(json.dumps(options).replace("VALUE", value))).identity for value in values]


ROTATED = [
    *(({"env": {name: "VALUE"}}, WEAK) for name in ("HF_TOKEN", "WANDB_KEY", "HF_AUTH", "PGPASSWORD", "acmeApiKey")),
    ({"env": {"DB_PASSWORD": "VALUE"}}, ("abc", "xyz")),
    ({"env": {"AWS_ACCESS_KEY_ID": "idVALUE", "AWS_SECRET_ACCESS_KEY": "VALUE"}}, RANDOM),
    ({"env": {"ACME_TOKEN": "VALUE"}}, RANDOM),
    ({"env": {"HUB": "hf_VALUE"}}, RANDOM),
    ({"env": {"DB": "postgresql+psycopg://me:VALUE@db/runs"}}, WEAK),
    ({"env": {"CONFIG": '{"rate": 1, "password": "VALUE"}'}}, WEAK),
    ({"env": {"KEY": "-----BEGIN PRIVATE KEY-----\nVALUE\n-----END PRIVATE KEY-----"}}, RANDOM),
    ({"env": {"WANDB_KEY": "VALUE"}, "command": "wandb login VALUE && train"}, DIGESTS),
    ({"command": "train --token VALUE --rate 1" + " --more" * 200}, RANDOM),
    ({"command": "huggingface-cli login --token=hf_VALUE; train"}, RANDOM),
    ({"command": "curl -H 'Authorization: Bearer VALUE' https://a.example | train"}, RANDOM),
    ({"command": ["train", "--hf-token", "VALUE"], "args": ["--password=VALUE"]}, WEAK),
    ({"args": ["https://a.example/b?X-Amz-Date=VALUE&X-Amz-Signature=VALUE&versionId=1"]}, DIGESTS),
    ({"args": ["https://a.example/b?se=VALUE&sig=VALUE%3D"]}, RANDOM),
    ({"sync": {"mode": "git", "source": "https://ci:VALUE@git.example/a.git"}}, WEAK),
    ({"pod_template": in_template({"name": "HF_TOKEN", "value": "VALUE"})}, WEAK),
    ({"definition": in_definition({"name": "HF_TOKEN", "value": "VALUE"})}, WEAK),
]
RENAMED = [
    {"secret_env": {"HF_TOKEN": {"secret": "VALUE", "key": "VALUE"}, "ACME_TOKEN": {"secret": "VALUE"}}},
    {"definition": in_definition({"name": "HF_TOKEN", "valueFrom": {"secretKeyRef": {"name": "VALUE", "key": "a"}}})},
    {"sync": {"mode": "git", "source": "https://git.example/a.git", "secret": "VALUE"}},
]


@pytest.mark.parametrize(("options", "values"), [*ROTATED, *((options, WEAK) for options in RENAMED)])
def test_a_new_credential_changes_the_job_and_not_its_recipe(options, values):
    old, new = identities(options, values)

    assert has_recipe(sealed(old), new)
    assert (changes(sealed(old), old), bool(changes(sealed(old), new))) == ([], True)
    assert recipe_of(sealed(old)) == recipe_of(new)
    assert not has_recipe(sealed(old), {**new, "run_key": "other"})


@pytest.mark.parametrize(("options", "values"), ROTATED)
def test_a_credential_is_not_in_the_record(options, values):
    (identity,) = identities(options, values[:1])

    assert f'{values[0]}"' not in json.dumps(sealed(identity))
    assert len(values[0]) < 6 or values[0] not in json.dumps(sealed(identity))
    assert sealed(sealed(identity)) == sealed(identity)


@pytest.mark.parametrize(
    ("options", "values"),
    [
        ({"env": {"PLACEHOLDER_TOKEN": "VALUE"}}, ("<cat-toy>", "<dog-toy>")),
        ({"env": {"API_TOKEN": "VALUE"}}, ("<api-call>", "[api-call]")),
        ({"env": {"SORT_KEY": "VALUE"}}, ("length", "timestamp")),
        ({"env": {"S3_KEY": "VALUE"}}, ("train.csv", "extra.csv")),
        ({"env": {"GOOGLE_APPLICATION_CREDENTIALS": "/VALUE"}}, WEAK),
        ({"env": {"USE_AUTH_TOKEN": "VALUE"}}, ("true", "false")),
        ({"env": {"RENDER_PASS": "VALUE"}}, ("diffuse", "specular")),
        *(
            ({"env": {name: "VALUE"}}, DIGESTS)
            for name in (
                "CACHE_KEY",
                "VOCAB_KEY",
                "SCENE_TOKEN",
                "RESUME_TOKEN",
                "WATERMARK_SECRET_KEY",
                "TRIGGER_TOKEN",
            )
        ),
        ({"args": ["--token", "VALUE"]}, ("0hwx_p3rs0n", "0hwx_d0g_v2")),
        ({"command": "train --no-password VALUE"}, ("first.py", "second.py")),
        ({"command": "train --password hunter2 --rate VALUE"}, ("1", "2")),
        ({"command": "train --password hunter2 " + "--more " * 200 + "VALUE"}, ("1", "2")),
        ({"command": "train --set password=hunter2,rate=VALUE"}, ("1", "2")),
        ({"command": "train --from /cache/hf_VALUE"}, DIGESTS),
        ({"env": {"DB_PASSWORD": "VALUE"}, "command": "train --on VALUE"}, ("postgres", "sqlite")),
        ({"env": {"DB": "postgres://me:hunter2@db/VALUE"}}, ("cats", "dogs")),
        ({"env": {"MODEL": "models://resnet:VALUE@best"}}, ("3", "4")),
        ({"env": {"DATA": "https://a.example:8080?split=VALUE&by=me@b.example"}}, ("a", "b")),
        ({"args": [f"https://a.example/b?X-Amz-Signature={DIGESTS[0]}&versionId=VALUE"]}, ("1", "2")),
        ({"secret_env": {"SORT_KEY": {"secret": "VALUE"}}}, WEAK),
        ({"secret_env": {"CORPUS_KEY": {"secret": "sets", "key": "VALUE"}}}, ("v1", "v2")),
        ({"env": {"ACCOUNT_KEY": "VALUE"}}, ("customer_id", "tenant_id")),
        ({"env": {"MODEL": "hf_Llama3InstructVALUE"}, "command": "train /data/dapiNuclei40xBatchVALUE"}, ("8B", "70B")),
        ({"env": {"MODEL": "/data/hf_MetaLlama31InstructQuantizedAwqVALUE"}}, ("8B", "70B")),
        ({"args": ["https://a.example/download?token=VALUE"]}, DIGESTS),
        ({"command": "grep -q 'HF_TOKEN=' .env && train --rate VALUE --name 'x'"}, ("1", "2")),
        ({"command": "train --hf-token rate=VALUE"}, ("1", "2")),
        ({"command": "train --with-hf-token VALUE"}, ("a.yaml", "b.yaml")),
        ({"secrets": {"VALUE": "/config"}}, WEAK),
    ],
)
def test_what_only_resembles_a_credential_or_stands_beside_one_counts(options, values):
    old, new = identities(options, values)

    assert (has_recipe(sealed(old), old), has_recipe(sealed(old), new)) == (True, False)


@pytest.mark.parametrize(
    ("secret", "result"),
    [
        (DIGESTS[0], {"parameters": {"SCENE_TOKEN": DIGESTS[0]}}),
        ("acme-mlops-123456789012", {"outputs": {"model": "s3://acme-mlops-123456789012/run"}}),
        ("acme-ml-artifacts-prod-eu-west-1", {"outputs": {"model": "s3://acme-ml-artifacts-prod-eu-west-1/run"}}),
    ],
)
def test_an_id_or_a_bucket_that_a_playbook_goes_on_to_use_stays_whole(secret, result):
    assert Mask([secret]).result({**result, "msg": secret}) == {**result, "msg": "********"}


def test_a_password_under_a_name_from_a_prompt_is_still_found():
    assert set(secrets_in({"env": {"INSTANCE_TOKEN": "Xy7!kq92Lp"}})) == {"Xy7!kq92Lp"}


def as_released(text):
    return f"sealed:sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def role(**settings):
    return {"roles": {"worker": settings}}


@pytest.mark.parametrize(
    ("recorded", "wanted", "is_same"),
    [
        (role(env={"HF_TOKEN": as_released("hunter2")}), role(env={"HF_TOKEN": "letmein"}), True),
        (role(env={"HF_TOKEN": as_released("hunter2")}), role(), True),
        (role(env={"WANDB_KEY": DIGESTS[0]}), role(env={"WANDB_KEY": DIGESTS[1]}), True),
        (role(env={"MY_TOKEN": as_released(RANDOM[0])}), role(env={"MY_TOKEN": RANDOM[1]}), True),
        (role(env={"MY_TOKEN": as_released(RANDOM[0])}), role(secret_env={"MY_TOKEN": {"secret": "a"}}), True),
        (role(args=["--token", as_released(RANDOM[0])]), role(args=["--token", RANDOM[1]]), True),
        (role(command=as_released("a --password b")), role(command="a --password b", memory="1Gi"), True),
        (role(command=as_released("a --password b")), role(command="c --password b"), False),
        (role(env={"MY_TOKEN": as_released("<cat-toy>")}), role(env={"MY_TOKEN": "<cat-toy>"}), True),
        (role(env={"MY_TOKEN": as_released("<cat-toy>")}), role(env={"MY_TOKEN": "<dog-toy>"}), False),
        (role(env={"MY_TOKEN": as_released("<cat-toy>")}), role(), False),
    ],
)
def test_a_record_with_bare_digests_or_a_credential_in_the_clear(recorded, wanted, is_same):
    assert has_recipe(recorded, wanted) is is_same


def test_an_issued_token_and_an_address_outside_the_recipe_are_recorded_as_every_release_reads_them():
    assert sealed({"log_dir": "s3://me:hunter2@logs"}) == {"log_dir": as_released("s3://me:hunter2@logs")}
    assert sealed({"env": {"HF_TOKEN": f"hf_{RANDOM[0]}"}}) == {"env": {"HF_TOKEN": as_released(f"hf_{RANDOM[0]}")}}


@pytest.mark.parametrize(
    "token",
    [
        *(prefix + RANDOM[0] for prefix in ("hf_", "ghp_", "github_pat_", "glpat-", "sk-", "sk-ant-", "xoxb-", "AIza")),
        "AKIA" + "ABCDEFGH" * 2,
        f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{RANDOM[0]}",
    ],
)
def test_a_token_of_a_known_shape_is_found_under_any_name(token):
    assert set(secrets_in({"env": {"A": token}, "command": f"login '{token}'"})) == {token}


@pytest.mark.timeout(60)
def test_a_long_text_of_harmless_settings_is_searched_to_its_end():
    assert set(secrets_in("key=" * 24_000 + ",TOKEN=hunter2")) == {"hunter2"}


PIECES = ["--password", "--token", "pass=", "?sig=", "https://a:", "@", " ", "=", "'", '"', "&", "********", RANDOM[0]]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@settings(max_examples=40)
@given(TEXTS, TEXTS)
def test_a_job_always_has_its_own_recipe(command, value):
    identity = role(command=command, env={"A": value}, args=[command, value])

    assert has_recipe(sealed(identity), identity)
