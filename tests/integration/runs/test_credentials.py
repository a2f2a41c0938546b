"""A credential never shows and never trains again. A value that only resembles one is a value like any other."""

import hashlib
import json

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret
from support.releases import changes, from_1_1_on
from support.runs import TRAIN
from support.tasks import other_interpreter, run_playbook, write_playbook

REPORT_FOLDER = """printf '{"at": "%s/model"}' "$TO" >/dev/termination-log"""


def token(seed, prefix=""):
    return prefix + hashlib.sha256(seed.encode()).hexdigest()[:16] + "ZqLmNvXcRtYwKbPdSh"


def with_credentials(age):
    env = {
        "HF_TOKEN": token(f"a{age}", "hf_"),
        "DB": f"postgres://me:word-{age}@db/runs",
        "WANDB_KEY": token(f"b{age}"),
    }
    signed = f"https://bucket.example/a.tar?X-Amz-Date=2026010{age}T000000Z&X-Amz-Signature={token(f'c{age}')}"
    return {
        "env": env,
        "command": f'{TRAIN}: --api-key {token(f"d{age}")} "$@"',
        "args": ["--password", f"word-{age}", signed],
        "image_pull_secrets": [f"registry-{age}"],
    }


def stored(lab):
    """All that is kept beside the pods' own specifications."""
    annotations = [item["metadata"].get("annotations") for item in lab.namespace.list("jobs,deployments")]
    return json.dumps([annotations, [item.get("data") for item in lab.namespace.list("configmaps")]])


def test_rotated_credentials_train_nothing_and_a_hyperparameter_named_like_one_does(lab):
    def train(age, placeholder="<cat-toy>"):
        options = with_credentials(age)
        return lab.train(**{**options, "env": {**options["env"], "PLACEHOLDER_TOKEN": placeholder}})

    first = train(1)["job"]
    rotated = train(2)
    lab.tasks.ok("tfjob", name="train", state="absent")
    recalled = train(3)

    assert [(each["changed"], each["job"]["run_name"]) for each in (rotated, recalled)] == [
        (False, first["run_name"])
    ] * 2
    assert hashlib.sha256(b"word-1").hexdigest() not in stored(lab), "a search engine knows a weak password's digest"
    assert train(3, "<dog-toy>")["job"]["run_name"] != first["run_name"]


@from_1_1_on
def test_a_token_that_a_release_recorded_can_be_rotated_or_moved_to_a_secret(release, lab, tmp_path):
    old = {"HF_TOKEN": token("a", "hf_"), "WANDB_KEY": token("b"), "DB": "postgres://me:hunter2@db/runs"}
    assert changes(tmp_path, [("tfjob", lab.job(env=old))], lab.tasks.defaults, release) == 1

    new = {"DB": old["DB"], "WANDB_KEY": token("c")}
    assert not lab.train(env={**new, "HF_TOKEN": token("d", "hf_")}, memory="1Gi")["changed"]
    assert not lab.train(env=new, secret_env={"HF_TOKEN": {"secret": "hub"}})["changed"]
    assert old["WANDB_KEY"] not in json.dumps(lab.history())


@pytest.mark.parametrize("path", ["controller", "module"])
def test_neither_known_names_nor_known_shapes_nor_a_vaults_values_show_or_are_stored(lab, tmp_path, path):
    secrets = {"WANDB_KEY": token("a"), "HF_AUTH": token("b", "hf_"), "HUB": token("c", "hf_")}
    hidden = {"inline": "Tr0ub4dor-3", "in_file": "c0rrect-h0rse", "included": "b4ttery-st4ple"}
    vault = VaultLib([("default", VaultSecret(b"open sesame"))])
    (tmp_path / "password").write_text("open sesame")
    in_file = {"in_file": hidden["in_file"], "folder": "/output", "claim": "runs"}
    (tmp_path / "vault.yml").write_bytes(vault.encrypt(yaml.safe_dump(in_file)))
    (tmp_path / "more.yml").write_bytes(vault.encrypt(yaml.safe_dump({"included": hidden["included"]})))
    strange = VaultLib([("default", VaultSecret(b"another team's"))]).encrypt("not for this playbook")
    inline = {"inline": vault.encrypt(hidden["inline"]), "unused": strange}
    (tmp_path / "vars.yml").write_text("".join(f"{k}: !vault {json.dumps(v.decode())}\n" for k, v in inline.items()))
    job = lab.job(
        env={**secrets, "LOGIN": "me/{{ inline }}", "PIN": "{{ in_file }}", "TO": "{{ folder }}"},
        command=f'echo $WANDB_KEY $HF_AUTH $HUB $LOGIN $PIN "$@"; {REPORT_FOLDER}',
        args=["{{ included }}"],
        output={"claim": "{{ claim }}"},
    )
    play = [
        {"ansible.builtin.include_vars": "more.yml"},
        {"kubetrain.core.tfjob": job, "register": "done"},
        {"kubetrain.core.job_info": {"history": True}},
        {
            "ansible.builtin.assert": {
                "that": ["done.job.outputs.at == '/output/model'", "done.job.output.claim == claim"]
            }
        },
    ]
    variables = {"ansible_python_interpreter": other_interpreter(tmp_path)} if path == "module" else {}
    defaults = {"group/kubetrain.core.all": lab.tasks.defaults}
    playbook = write_playbook(
        tmp_path, play, vars_files=["vault.yml", "vars.yml"], vars=variables, module_defaults=defaults
    )

    done = run_playbook(playbook, "-vvv", "--diff", f"--vault-password-file={tmp_path}/password")

    assert done.returncode == 0, done.stdout
    everything = done.stdout + stored(lab)
    assert [name for name, secret in {**secrets, **hidden}.items() if secret in everything] == []
    assert "******** ******** ******** me/******** ******** ********" in stored(lab)


def test_a_servers_record_and_diff_hold_no_credential(lab):
    secrets = {"WANDB_KEY": token("a"), "HF_AUTH": token("b", "hf_")}
    lab.store("a")

    lab.serve("a", env=secrets, diff=True)

    assert [name for name, secret in secrets.items() if secret in lab.tasks.output + stored(lab)] == []


@pytest.mark.parametrize("tasks", ["direct", "module"], indirect=True)
def test_the_best_point_comes_back_as_it_was_given(lab):
    given = {"PLACEHOLDER_TOKEN": "<cat-toy>", "TOKEN": "sks-dog", "RARE_TOKEN": "0hwx_p3rs0n", "STORE": "postgres"}
    report = (
        'echo "{\\"loss\\": 1, \\"learnt\\": \\"$PLACEHOLDER_TOKEN\\", \\"of\\": \\"$TOKEN\\"}" >/dev/termination-log'
    )
    job = {"image": lab.image, "command": report, "env": {"DB_PASSWORD": "postgres"}, "output": {"claim": "runs"}}
    grid = {name: [value] for name, value in {**given, "HF_TOKEN": token("a", "hf_")}.items()}

    best = lab.tasks.ok("sweep", name="words", kind="tfjob", job=job, grid=grid, metric="loss", goal="min", wait=True)[
        "best"
    ]

    assert best["parameters"] == {**given, "HF_TOKEN": "********"}
    assert best["job"]["outputs"] == {"loss": 1, "learnt": "<cat-toy>", "of": "sks-dog"}
    assert token("a") not in lab.tasks.output
    (run,) = lab.history()
    assert (run["outputs"], run["recipe"]["worker"]["env"]["PLACEHOLDER_TOKEN"]) == (
        best["job"]["outputs"],
        "<cat-toy>",
    )
