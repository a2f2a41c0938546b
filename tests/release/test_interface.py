"""What a release's user docs show is still there. A default may change where the changelog gives the upgrade step."""

import functools
import json
import os
import re
import subprocess
from dataclasses import dataclass, field, replace

import pytest
import yaml
from support.tasks import COLLECTION

pytestmark = pytest.mark.xdist_group("interface")

FOR_CONTRIBUTORS = {"architecture.md", "test-clusters.md", "testing.md"}


@dataclass(frozen=True)
class Promise:
    #: A plugin, role, playbook or action group, or `make`.
    owner: str
    #: An option, variable, return value or target, after those that hold it.
    names: tuple
    what: str = "exists"
    default: str = field(default="", compare=False)


def read(path):
    return yaml.safe_load(path.read_text())


def entries(owner, described, side="takes", above=()):
    for name, entry in (described or {}).items():
        names = (*above, name)
        yield Promise(
            owner, names, f"{side} {entry.get('type', 'str')} of {entry.get('elements')}", repr(entry.get("default"))
        )
        yield from [Promise(owner, names, f"{side} as optional")] * (not entry.get("required"))
        yield from (Promise(owner, names, f"alias {alias}") for alias in entry.get("aliases", []))
        yield from (Promise(owner, names, f"{side} {choice}") for choice in entry.get("choices") or ["any value"])
        yield from entries(owner, entry.get("suboptions") or entry.get("options") or entry.get("contains"), side, names)


def plugins(folder, environment, kind, subfolder):
    names = [f"kubetrain.core.{path.stem}" for path in folder.glob(f"plugins/{subfolder}/[!_]*.py")]
    command = ["ansible-doc", "--json", f"--type={kind}", *names]
    found = subprocess.check_output(command, env={**os.environ, **environment}, stdin=subprocess.DEVNULL)
    for name, doc in json.loads(found).items():
        yield from entries(name.rpartition(".")[2], doc["doc"].get("options"))
        yield from entries(name.rpartition(".")[2], doc["return"], "returns")


def interface(folder, environment):
    yield from plugins(folder, environment, "module", "modules")
    yield from plugins(folder, environment, "filter", "filter")
    for role in folder.glob("roles/*"):
        for entry_point, spec in read(role / "meta/argument_specs.yml")["argument_specs"].items():
            yield from entries(role.name, spec.get("options"), f"{entry_point} takes")
        yield from (Promise(role.name, (name,)) for name in read(role / "defaults/main.yml"))
    for playbook in folder.glob("playbooks/*.yml"):
        yield Promise(playbook.stem, ())
        yield from (Promise(playbook.stem, (name,)) for play in read(playbook) for name in play.get("vars", {}))
    for group, members in read(folder / "meta/runtime.yml")["action_groups"].items():
        yield from (Promise(group, (member,)) for member in members)
    targets = re.findall(r"^([\w-]+):(?!=)", (folder / "Makefile").read_text(), re.M)
    yield from (Promise("make", (target,)) for target in targets)


def shown(promises, folder):
    pages = [page for pattern in ("README.md", "docs/**/*.md", "roles/*/README.md") for page in folder.glob(pattern)]
    text = "\n".join(page.read_text() for page in pages if page.name not in FOR_CONTRIBUTORS)
    words, targets = set(re.findall(r"\w+", text)), set(re.findall(r"\bmake ([\w-]+)", text))
    # A playbook's page lists its variables without their prefix.
    listed = set(re.findall(r"`(\w+)`", text))

    def is_shown(name):
        return name in words or name.partition("_")[2] in listed

    return {
        each for each in promises if all(map(targets.__contains__ if each.owner == "make" else is_shown, each.names))
    }


def upgrade_steps(since):
    """The breaking changes of later releases, and of the fragments for the next."""

    def number(version):
        return tuple(map(int, version.split(".")))

    releases = read(COLLECTION / "changelogs/changelog.yaml")["releases"]
    later = [release.get("changes", {}) for version, release in releases.items() if number(version) > number(since)]
    later += map(read, COLLECTION.glob("changelogs/fragments/*.y*ml"))
    return [step for changes in later for step in changes.get("breaking_changes", [])]


def broken(promised, present, steps):
    def has_step(promise):
        """It begins with the plugin or role, and names the option."""
        parts = (step.partition(" - ") for step in steps)
        return any(
            promise.owner in re.findall(r"\w+", head) and f"``{promise.names[-1]}" in text for head, _, text in parts
        )

    defaults = {promise: promise.default for promise in present}
    return [
        each for each in promised if each not in defaults or (defaults[each] != each.default and not has_step(each))
    ]


@functools.cache
def today():
    return set(interface(COLLECTION, {}))


@pytest.fixture(scope="module")
def promised(release):
    return shown(interface(release.folder, release.environment), release.folder)


def test_nothing_of_a_release_is_gone(release, promised):
    assert broken(promised, today(), upgrade_steps(release.version)) == []


def test_every_sort_of_promise_is_read_from_the_release_itself(release, promised):
    assert {
        Promise("tfjob", ("worker", "gpus"), "takes int of None"),
        Promise("tfjob", ("rerun",), "takes failed"),
        Promise("job_info", ("names",), "alias name"),
        Promise("tfjob", ("job", "run_name"), "returns as optional"),
        Promise("job_table", ("_input",), "takes list of dict"),
        Promise("dataset", ("dataset_prepare", "pod_template"), "main takes as optional"),
        Promise("gpu_node", ("gpu_node_smoke_test",)),
        Promise("train_pets", ("pets_steps",)),
        Promise("train_issue_summarizer", ("summarizer_epochs",)),
        Promise("all", ("pvc_data",)),
        Promise("make", ("demo",)),
    } <= promised
    assert any(promise.owner == "batch_job" for promise in promised) == (release.version != "1.0.0")


def test_a_name_that_no_user_doc_shows_is_free():
    unshown = [Promise("make", ("test-images",)), Promise("train_pets", ("pets_undocumented",))]

    assert shown(unshown, COLLECTION) == set()


@pytest.mark.parametrize(
    ("step", "suffices"),
    [
        ("tfjob, torchjob - ``rerun`` is now ``failed``. Write ``rerun=never`` to keep a failed job.", True),
        ("cron_tfjob - ``rerun`` is now ``failed``.", False),
        ("tfjob - ``replace`` is now ``never``.", False),
    ],
)
def test_only_its_own_upgrade_step_lets_a_default_change_and_none_lets_a_name_go(step, suffices):
    rerun = Promise("tfjob", ("rerun",), "takes str of None", "'never'")

    assert broken([rerun], [replace(rerun, default="'failed'")], [step]) == ([] if suffices else [rerun])
    assert broken([rerun], [], [step]) == [rerun]
