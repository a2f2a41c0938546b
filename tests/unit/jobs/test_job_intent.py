import json
import re
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core import values
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError, KubetrainError
from ansible_collections.kubetrain.core.plugins.module_utils._core.secrets import secrets_in
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.placement import Placement
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.record import anchor_metadata, read_record
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.sealing import changes
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.status import Observation
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile.plan import metadata_patch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.intents import intent_from, intent_of, is_kept, job_of, pod_of, render

STORED = Path(__file__).with_name("stored")
TEXT = st.lists(st.sampled_from(["$", "(", ")", "A", "$(A)", ",", '"', "'", "\n", "\\", "é", " ", "{{"])).map("".join)


def expand(text, variables):
    """What the kubelet does to commands and variables."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)", lambda match: "$" if match[0] == "$$" else variables.get(match[1], match[0]), text
    )


def recorded(intent):
    return read_record({"metadata": anchor_metadata(intent, Placement("run"))}).identity


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "x" * 55}, "Use at most 54"),
        ({"name": "x" * 52, "tensorboard": True}, "Use at most 51"),
        ({"name": "2026-run"}, "Start with a letter"),
        ({"name": "run.v1"}, "cannot name pods and Services"),
        ({"name": " "}, "name is required"),
        ({"image": None}, "image is required"),
        ({"chief": {}, "master": {}}, "chief and master"),
        ({"chief": {"replicas": 2}}, "chief.replicas"),
        ({"worker": {"replicas": -1}}, "worker.replicas"),
        ({"ps": {}}, "could never finish"),
        ({"restart_policy": "Always"}, "could never finish"),
        ({"memory": 8}, "means 8 bytes"),
        ({"worker": {"memory": "512m"}}, "worker.memory"),
        ({"cpu": "two"}, "cpu: 'two' is not a quantity"),
        ({"clean_pod_policy": "Runing"}, "Did you mean Running"),
        ({"command": ["echo", {"a": "b"}]}, "Quote an item"),
        ({"command": "train | tee log", "args": ["-v"]}, "would not pass on args"),
        ({"command": "awk '{print $1}' f\ntrain # fast", "args": ["-v"]}, "would not pass on args"),
        ({"env": {"A=B": "c"}}, "cannot name a variable"),
        ({"env": {"A": "x" * 100_001}}, "Use config_files"),
        ({"env": {"A": "1"}, "secret_env": {"A": {"secret": "s"}}}, "both env and secret_env"),
        ({"secret_env": {"A": {"name": "s"}}}, "name is not one of secret, key"),
        ({"labels": {"team": "machine learning"}}, "not a valid value for team"),
        ({"labels": {"kubetrain.io/job": "x"}}, "keeps for itself"),
        ({"tolerations": ["gpu:Never"]}, "tolerations effect"),
        ({"data": "pets"}, "data: expected"),
        ({"data": {"pets": "data"}}, "not an absolute path"),
        ({"data": {"a": "/x"}, "secrets": {"b": "/x/"}}, "mounted twice"),
        ({"data": [{"claim": "a", "path": "/x", "sub_path": "../b"}]}, "inside the claim"),
        ({"config_files": {"/no/such/file": "/etc/x"}}, "cannot read /no/such/file"),
        ({"gcs_credentials": {"content": "key.json"}}, "not its path"),
        ({"sync": {"source": "--upload-pack=x"}}, "may start with '-'"),
        ({"pod_template": {"spec": {"containers": [{"name": "main"}]}}}, "The main one is named tensorflow"),
        ({"pod_template": {"spec": {"containers": "main"}}}, "expected a list"),
        ({"pod_template": {"spec": {}, "volumes": []}}, "volumes is not one of metadata, spec"),
        ({"scheduling_policy": {"queue": "q"}}, "scheduling_policy.queue. Remove it, or use backend: operator"),
    ],
)
def test_bad_input_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        render(intent_of(**options))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"memory": "8GB"}, {"memory": "8 g"}),
        ({"memory": "1024mi"}, {"worker": {"memory": "1 GiB"}}),
        ({"cpu": 1}, {"cpu": "1000m"}),
        ({}, {"worker": {"replicas": "1"}, "ps": {"replicas": 0}, "gpus": "0", "rdma": "no", "env": {}, "cpu": ""}),
        ({}, {"success_policy": "", "clean_pod_policy": "RUNNING", "restart_policy": "never", "tolerations": [""]}),
        ({}, {"labels": {"a": "b"}, "tensorboard": True, "state": "suspended", "supervisor_image": "python:9"}),
        ({"data": {"a": "/x/"}}, {"data": [None, {"claim": "a", "path": "/x", "read_only": "false"}]}),
        (
            {"tolerations": ["a=b:NoSchedule", "all"]},
            {"tolerations": [{"operator": "exists"}, {"key": "a", "value": "b", "effect": "noschedule"}]},
        ),
        ({"command": "a\nb"}, {"command": "a\r\nb\r\n"}),
        ({"run_key": 7}, {"run_key": "7"}),
    ],
)
def test_equal_spellings(one, other):
    assert intent_of(**one).identity == intent_of(**other).identity


def test_roles_inherit_and_override():
    containers = [{"resources": {"limits": {"cpu": None}}}, {"name": "side", "image": "s"}]
    intent = intent_of(
        gpus=2, env={"A": "job", "B": "job"}, tolerations="all", node_selector={"zone": "a"}, rdma=True, cpu=2,
        ps={"rdma": False}, chief={"gpus": 0},
        worker={"env": {"B": "role"}, "tolerations": ["spot=yes:NoExecute"], "node_selector": {"disk": "ssd"},
                "pod_template": {"containers": containers}},
    )  # fmt: skip
    chief, ps, worker = (pod_of(intent, role)["spec"] for role in ("chief", "ps", "worker"))

    assert worker == {
        "containers": [
            {
                "name": "tensorflow",
                "image": "train:1",
                "env": [{"name": "A", "value": "job"}, {"name": "B", "value": "role"}],
                "resources": {
                    "requests": {"cpu": "2", "nvidia.com/gpu": "2", "rdma/hca": "1"},
                    "limits": {"nvidia.com/gpu": "2", "rdma/hca": "1"},
                },
                "securityContext": {"capabilities": {"add": ["IPC_LOCK"]}},
            },
            {"name": "side", "image": "s"},
        ],
        "nodeSelector": {"zone": "a", "disk": "ssd"},
        "tolerations": [
            {"key": "spot", "operator": "Equal", "value": "yes", "effect": "NoExecute"},
            {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"},
        ],
    }
    assert ps["containers"][0]["resources"]["limits"] == {"cpu": "2"}
    assert chief["tolerations"] == [{"operator": "Exists"}]
    assert {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"} in chief["containers"][0]["env"]


@given(st.integers(1, 10**6), st.sampled_from([("Mi", 2**20), ("Gi", 2**30), ("M", 10**6), ("G", 10**9)]))
def test_a_size_equals_its_bytes_and_keeps_its_value(number, unit):
    canonical = values.byte_size(f"{number}{unit[0]}", "memory")
    assert canonical == values.byte_size(number * unit[1], "memory")
    assert values.parse_quantity(canonical, "memory") == number * unit[1]


@given(TEXT, TEXT)
def test_text_survives_the_supervisors_expansion_and_the_roles(value, argument):
    anchor = render(
        intent_of(command=["run"], args=[argument], env={"A": "a", "B": value}, clean_pod_policy="All")
    ).anchor
    carried = anchor["spec"]["template"]["spec"]["containers"][0]["env"][-1]["value"]
    container = json.loads(expand(carried, {"A": "wrong"}))["spec"]["template"]["spec"]["containers"][0]

    (delivered,) = (item["value"] for item in container["env"] if item["name"] == "B")
    assert (expand(delivered, {"A": "wrong"}), expand(container["args"][0], {"A": "wrong"})) == (value, argument)


@settings(max_examples=40)  # A weak token's digest is slow on purpose.
@given(st.sampled_from(["RATE", "HUB_TOKEN"]), TEXT, TEXT, st.sampled_from([1, 400]))
def test_a_record_matches_its_own_intent_and_no_other(name, one, other, repeats):
    assume(one != other and len(one + other) < 100)
    first, second = (intent_of(env={name: value * repeats}) for value in (one, other))

    assert changes(recorded(first), first.identity) == []
    assert [change.field for change in changes(recorded(first), second.identity)] == [f"worker.env.{name}"]


@pytest.mark.parametrize(
    "holder",
    [
        {"env": {"HF_TOKEN": "s3cr3t-value"}},
        {"env": [{"name": "PGPASSWORD", "value": "s3cr3t-value"}]},
        {"command": ["train", "--token", "s3cr3t-value"]},
        {"command": "train --api-key='s3cr3t-value' --fast"},
        {"command": "A=1 HF_TOKEN=s3cr3t-value train"},
        {"args": ["https://me:s3cr3t-value@host/a"]},
        {"args": ["https://host/a?design=modern-one&sig=s3cr3t-value"]},
    ],
)
def test_secrets_are_found(holder):
    assert set(secrets_in(holder)) == {"s3cr3t-value"}


def test_ordinary_values_are_no_secrets_but_a_key_that_looks_like_a_path_is():
    key = "/" + "aB3+" * 10
    env = {
        "TOKEN_BUDGET": "1000000",
        "EOS_TOKEN": "<|end|>",
        "TOKEN_FILE": "token.txt",
        "SECRET_PROVIDER": "kubernetes",
    }
    env |= {"GOOGLE_APPLICATION_CREDENTIALS": "/secret/key.json", "AWS_SECRET_ACCESS_KEY": key}
    args = ["--tokenizer=bert-base", "--pad_token", "<padding>", "--use-token", "--verbose", "--token=$HF_TOKEN"]
    assert set(secrets_in({"env": env, "args": args})) == {key}


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("cd /app && train --name 'a;b'", "cd /app && train --name 'a;b' \"$$@\""),
        ('train "$@" | tee log', 'train "$$@" | tee log'),
    ],
)
def test_arguments_reach_a_shell_command(command, script):
    assert pod_of(intent_of(command=command, args=["-v"]), "worker")["spec"]["containers"][0]["command"][-2] == script


def test_a_vault_file_is_not_mounted_as_ciphertext(tmp_path):
    (tmp_path / "vaulted").write_text("$ANSIBLE_VAULT;1.1;AES256\n6162")
    with pytest.raises(InputError, match="encrypted with Ansible Vault"):
        intent_of(config_files={str(tmp_path / "vaulted"): "/etc/"})


class TestStoredFormat1:
    """These files are what release 1.0.0 stored. Never edit them: every later release must read them."""

    @pytest.fixture
    def stored(self):
        return json.loads((STORED / "tfjob-format-1.json").read_text())

    def test_the_same_options_change_nothing(self, stored, monkeypatch):
        monkeypatch.chdir(STORED)
        intent, job = intent_from(stored["options"]), job_of(stored["anchor"])

        assert is_kept(intent, job)
        assert metadata_patch(intent, Placement(), job) == {}
        assert not is_kept(intent_from({**stored["options"], "run_key": "new"}), job)

    def test_the_verdict_gives_the_outcome_without_pods(self, stored):
        result = Observation(job_of(stored["anchor"])).as_result()
        assert (result["phase"], result["outputs"], len(result["pods"])) == ("Succeeded", {"loss": 0.5}, 3)

    def test_a_later_format_is_never_guessed_at(self, stored):
        notes = stored["anchor"]["metadata"]["annotations"]
        notes["kubetrain.io/intent"] = json.dumps({"version": 3, "kind": "tfjob", "shape": "unknown"})
        with pytest.raises(KubetrainError, match="Upgrade the collection"):
            is_kept(intent_of(replace="always", rerun="always", force=True), job_of(stored["anchor"]))
