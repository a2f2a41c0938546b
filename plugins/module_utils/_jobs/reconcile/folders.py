# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A folder that a job only reads must exist: Kubernetes would make it, and the job would train on nothing."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ..._core.errors import KubetrainError
from ..._core.task import Progress
from ..._kube.client import Client, ignoring
from ..._kube.resources import CLAIM, Object
from ..._pods.claim_contents import noted_records
from ..._pods.folders import look_at_folders
from ..._pods.volumes import claim_mounts_of
from ..._programs.loader.problem import Problem
from ..._programs.loader.tree import is_under
from ..model.intent import Intent
from ..runs.holds import Place


def require_folders(
    client: Client, intent: Intent[Any], present: Collection[Place], timeout: int | None, progress: Progress
) -> None:
    """A pod looks only for those that are neither known to be `present` nor in the claim's receipt."""
    mounts = intent.claim_mounts
    for name in sorted({mount.claim for mount in mounts if mount.read_only and mount.sub_path}):
        claim: Object | None = {}
        with ignoring(403):
            claim = client.get(CLAIM, client.namespace, name)
        own = [mount for mount in mounts if mount.claim == name and mount.sub_path]
        known = [str(mount.sub_path) for mount in own if not mount.read_only]
        known += [*_loaded(claim), *(path for of, path in present if of == name)] if claim else []
        wanted = {str(mount.sub_path) for mount in own}
        paths = sorted(path for path in wanted if not any(is_under(each, path) for each in known))
        missing = paths if claim is None else []
        if claim and paths:
            like = next(pod for pod in intent.pods if any(mount.claim == name for mount in claim_mounts_of(pod)))
            image = intent.helpers.supervisor_image or os.environ.get("KUBETRAIN_SUPERVISOR_IMAGE")
            found = look_at_folders(client, claim, paths, like, progress, contents=False, timeout=timeout, image=image)
            missing = [path for path in paths if not found[path].exists]
        if missing:
            lack = f"has no {', '.join(missing)}" if claim else "does not exist"
            raise KubetrainError(
                f"{intent} was not started: it reads {missing[0]} of claim {name}, which {lack}. Correct sub_path,"
                " which is relative to the claim's root, or load the data first. For a folder that the job fills"
                " itself, leave out read_only."
            )


def _loaded(claim: Object) -> list[str]:
    with suppress(Problem):
        return [record.place for record in noted_records(claim) or () if record.key]
    return []
