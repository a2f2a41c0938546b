# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a run has trained with: its images, its commit and its data. Pure."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import replace

from ..._kube.resources import Object
from ..._pods.diagnosis import Finding, container_statuses
from ..._programs.common.sources import Sources, commit_of, images_of, reference
from ..._programs.supervisor.pinning import PULL_SECONDS
from ..model.inputs import Inputs
from ..model.job import Job


def with_reports(job: Job, sources: Sources, pods: Iterable[Object]) -> Sources:
    """With what these training pods add, oldest first. What differs is a supervisor's to deal with, if there is one."""
    for pod in pods:
        role, main, commit = str(job.place(pod)[0]), job.main_container(pod), commit_of(pod)
        images = {key: image for key, image in images_of(pod).items() if key == main}
        if images:
            name, bare = images[main].name, images[main].name.partition("@")[0]
            images[main] = images[main]._replace(name=sources.roles.get(role, bare if bare in sources.known else name))
        sources = sources.learning(role, main, images, commit)
        sources = sources if job.is_supervised else sources.mixing(list(sources.differences(images, commit)))
    return sources


def describe_sources(sources: Sources, inputs: Inputs, deciding_role: str = "") -> Object:
    return {
        "image": sources.digests.get(sources.roles.get(deciding_role, "")),
        "images": {role: reference(name, sources.digests[name]) for role, name in sorted(sources.roles.items())},
        "commit": sources.commit,
        "data": {claim: dests for claim, dests in inputs.data.items() if dests},
        "mixed": sources.mixed,
    }


def mixed_warnings(job: Job, sources: Sources) -> list[str]:
    advice = (
        "To be sure of one image and one commit, give image a digest that every node can pull, and sync.ref a commit."
    )
    return [f"Some pods of {job} ran {', '.join(sources.mixed)}, unlike its first. {advice}"] if sources.mixed else []


def awaiting_unpinning(job: Job, pod: Object, finding: Finding) -> Finding:
    """A pod that cannot pull a digest which the task did not write is replaced by one that goes by the image's name."""
    if not (job.is_supervised and finding.hopeless and finding.reason in ("ErrImagePull", "ImagePullBackOff")):
        return finding
    waiting = (status.get("image", "") for status in container_statuses(pod) if "waiting" in status["state"])
    is_pinned = any("@" in image and image not in json.dumps(job.anchor["spec"]) for image in waiting)
    return replace(finding, hopeless=False, hopeless_after=3 * PULL_SECONDS) if is_pinned else finding
