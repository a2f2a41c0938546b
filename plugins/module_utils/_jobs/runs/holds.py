# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Holds runs against pruning while a task writes what will refer to them.

A hold changes the record's version, and a prune marks only the version that it has judged. So either the prune sees the
hold or what came of it, or the task sees the mark.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from ..._core.errors import KubetrainError
from ..._kube.client import Client, ignoring
from ..._kube.resources import CONFIG_MAP, Object
from ..._programs.common.times import now
from ..model.output import run_of_folder
from .run import HOLD_PREFIX, Run, record_name

#: A claim's name, and a path from its root.
Place = tuple[str, str]


class BeingPrunedError(KubetrainError):
    """The run's folder may be half gone."""


@contextmanager
def holding(client: Client, subject: str, places: Iterable[Place], check_mode: bool) -> Iterator[dict[Place, Run]]:
    """Gives the recorded run that each place lies in, if any. Raises for one that is being pruned."""
    key, runs = f"{HOLD_PREFIX}{os.urandom(4).hex()}", {}
    with ExitStack() as held:
        for claim, path in dict.fromkeys(places):
            name = run_of_folder(path)
            if name and (run := _held(client, name, None if check_mode else key, held)) and run.claim == claim:
                if run.is_being_pruned:
                    raise BeingPrunedError(
                        f"{subject} cannot use {claim}:{path}: job_prune is deleting the run {name}, so its files may"
                        " be half gone. Choose another run, or train it again."
                    )
                runs[claim, path] = run
        yield runs


def _held(client: Client, run_name: str, key: str | None, releases: ExitStack) -> Run | None:
    """Without a key, or the right to write, it is only read."""
    name = record_name(run_name)

    def note(value: str | None) -> Object:
        return client.patch(CONFIG_MAP, client.namespace, name, {"metadata": {"annotations": {key: value}}})

    def release() -> None:
        with suppress(KubetrainError):  # It lapses by itself.
            note(None)

    with ignoring(403, 404):
        if key:
            with ignoring(403):
                stored = note(now())
                releases.callback(release)
                return Run.read(stored)
        return Run.read(client.request("GET", CONFIG_MAP.path(client.namespace, name)))
    return None
