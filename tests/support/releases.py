"""Earlier releases of the collection, from git history."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.tasks import COLLECTION, run_playbook, untemplated, write_playbook

COMMITS = {"1.0.0": "6903f35", "1.1.0": "74ee394"}

# For a test of something that no later release does.
from_1_0_alone = pytest.mark.parametrize("release", ["1.0.0"], indirect=True)
newest_is_quick = pytest.mark.parametrize(
    "release", [*(pytest.param(old, marks=pytest.mark.slow) for old in [*COMMITS][:-1]), [*COMMITS][-1]], indirect=True
)
from_1_1_on = pytest.mark.parametrize("release", [*COMMITS][1:], indirect=True)


@dataclass(frozen=True)
class Release:
    version: str
    collections: Path

    @property
    def folder(self):
        return self.collections / "ansible_collections/kubetrain/core"

    @property
    def prepare_kind(self):
        """The module that runs the dataset role's prepare step."""
        return "tfjob" if self.version == "1.0.0" else "batch_job"

    @property
    def environment(self):
        """Under these variables, Ansible finds this release and not the checkout."""
        return dict.fromkeys(("ANSIBLE_COLLECTIONS_PATH", "PYTHONPATH"), str(self.collections))


def changes(folder, tasks, defaults, release=None):
    """Plays these modules, each with its options, on a release or on the checkout. Gives the number of changes."""
    play = [{f"kubetrain.core.{module}": untemplated(options)} for module, options in tasks]
    playbook = write_playbook(folder, play, module_defaults={"group/kubetrain.core.all": defaults})
    done = run_playbook(playbook, env=release and release.environment)
    assert done.returncode == 0, done.stdout
    return int(re.findall(r" changed=(\d+)", done.stdout)[-1])


def has_history(version):
    found = subprocess.run(
        ["git", "cat-file", "-e", COMMITS[version]], cwd=COLLECTION, capture_output=True, check=False
    )
    return found.returncode == 0


def unpack(version, folder):
    release = Release(version, Path(folder))
    release.folder.mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", COMMITS[version]], cwd=COLLECTION)
    subprocess.run(["tar", "-x", "-C", release.folder], input=archive, check=True)
    return release
