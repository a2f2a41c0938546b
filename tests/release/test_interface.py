"""Nothing that a playbook written for an earlier release can name is gone, or has another type or default."""

import json
import os
import re
import subprocess

import pytest
import yaml
from support.tasks import COLLECTION

pytestmark = pytest.mark.xdist_group("interface")


def entries(prefix, described):
    for name, entry in (described or {}).items():
        path = f"{prefix} {name}"
        yield f"{path}: {entry.get('type', 'str')} of {entry.get('elements')}, default {entry.get('default')!r}"
        yield from [f"{path} is optional"] * (not entry.get("required"))
        yield from (f"{path} alias {alias}" for alias in entry.get("aliases", []))
        yield from (f"{path} choice {choice}" for choice in entry.get("choices") or ["of any value"])
        yield from entries(path, entry.get("suboptions") or entry.get("options") or entry.get("contains"))


def plugins(folder, environment, kind, subfolder):
    names = [f"kubetrain.core.{path.stem}" for path in folder.glob(f"plugins/{subfolder}/[!_]*.py")]
    command = ["ansible-doc", "--json", f"--type={kind}", *names]
    found = subprocess.check_output(command, env={**os.environ, **environment}, stdin=subprocess.DEVNULL)
    for name, doc in json.loads(found).items():
        yield from entries(f"{name} option", doc["doc"].get("options"))
        yield from entries(f"{name} returns", doc["return"])


def interface(folder, environment):
    """Each promise as a line of text."""

    def read(path):
        return yaml.safe_load(path.read_text())

    promises = {*plugins(folder, environment, "module", "modules"), *plugins(folder, environment, "filter", "filter")}
    for role in folder.glob("roles/*"):
        for entry_point, spec in read(role / "meta/argument_specs.yml")["argument_specs"].items():
            promises |= {*entries(f"role {role.name} {entry_point}", spec.get("options"))}
        promises |= {f"role {role.name} sets {name}" for name in read(role / "defaults/main.yml")}
    for playbook in folder.glob("playbooks/*.yml"):
        variables = [name for play in read(playbook) for name in play.get("vars", {}) if not name.startswith("_")]
        promises |= {f"playbook {playbook.stem}", *(f"playbook {playbook.stem} takes {name}" for name in variables)}
    for group, members in read(folder / "meta/runtime.yml")["action_groups"].items():
        promises |= {f"group {group} holds {member}" for member in members}
    return promises | {
        f"make {name}" for name in re.findall(r"^([\w-]+):(?!=)", (folder / "Makefile").read_text(), re.M)
    }


@pytest.fixture(scope="module")
def promised(release):
    return interface(release.folder, release.environment)


def test_nothing_of_a_release_is_gone(promised):
    assert sorted(promised - interface(COLLECTION, {})) == []


def test_every_sort_of_promise_is_read_from_the_release_itself(release, promised):
    assert {
        "kubetrain.core.tfjob option worker gpus: int of None, default None",
        "kubetrain.core.tfjob option rerun choice failed",
        "kubetrain.core.job_info option names alias name",
        "kubetrain.core.tfjob returns job run_name is optional",
        "kubetrain.core.job_table option _input: list of dict, default None",
        "role dataset main dataset_prepare pod_template is optional",
        "role gpu_node sets gpu_node_smoke_test",
        "playbook train_pets takes pets_steps",
        "group all holds pvc_data",
        "make test-all",
    } <= promised
    assert any("batch_job" in promise for promise in promised) == (release.version != "1.0.0")
