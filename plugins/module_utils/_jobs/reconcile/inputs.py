# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads what stands behind the names in a job's recipe now, and notes it for a run that lacks it."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..._core.errors import KubetrainError
from ..._core.task import Progress
from ..._image.moving import current_digest, is_moving
from ..._kube.client import Client, ignoring
from ..._kube.resources import CLAIM, Object, dig
from ..._pods.claim_contents import CHANGING, as_forecast, noted_records
from ..._pods.helper_pods import all_containers
from ..._pods.volumes import claim_mounts_of, overlap
from ..._programs.common.names import SYNC_CONTAINER
from ..._programs.common.sources import Sources, reference
from ..._programs.loader.problem import Problem
from ..._programs.loader.receipt import SourceRecord
from ..model.inputs import Inputs
from ..model.intent import Intent
from ..model.job import Job
from ..runs.store import annotate
from .past import Past

#: How long a load may take to move its files into place.
CHANGING_SECONDS = 60
_DIGEST_LENGTH = 16


@dataclass
class InputReader:
    """Ask it after the job and its records were read, so that no run has seen later inputs than it does."""

    client: Client
    intent: Intent[Any]
    past: Past
    check_mode: bool
    #: As `Task.forecast`.
    forecast: Mapping[str, str]
    progress: Progress
    warnings: list[str] = field(default_factory=list)

    def __call__(self) -> Inputs:
        return self._inputs

    @cached_property
    def _inputs(self) -> Inputs:
        if self.intent.policy.run_key or self.intent.timing:
            return Inputs()
        return replace(self.loaded_data(), images=dict(self._digests(self.intent.pods)))

    def loaded_data(self) -> Inputs:
        mounts = [mount for pod in self.intent.pods for mount in claim_mounts_of(pod)]
        data: dict[str, dict[str, list[str]]] = {}
        held = set()
        for name in sorted({mount.claim for mount in mounts}):
            records = self._loaded(name)
            data |= {} if records is None else {name: {}}
            # A record without a key has lost files to another source.
            for record in (record for record in records or () if record.key):
                dest, digest = record.dest or record.place, record.digest[-_DIGEST_LENGTH:]
                held.add((name, digest))
                if any(mount.claim == name and overlap(mount.sub_path or "", record.place) for mount in mounts):
                    data[name][dest] = sorted([*data[name].get(dest, ()), digest])
        return Inputs(data, held=held)

    def _digests(self, pods: list[Object]) -> Iterator[tuple[str, str]]:
        for image, pull_secrets in _moving_images(pods).items():
            try:
                yield image, current_digest(self.client, image, pull_secrets)
            except KubetrainError as error:
                self.warnings.append(
                    f"A new image behind {image} would go unnoticed, and not train {self.intent.name} again: {error}"
                    " A digest, a fixed tag or run_key needs no look-up."
                )

    def _loaded(self, name: str) -> list[SourceRecord] | None:
        """None where nothing says what the claim holds."""
        claim = self.past.claim if dig(self.past.claim, "metadata", "name") == name else self._claim(name)
        claim = claim and as_forecast(claim, self.forecast)
        deadline = time.monotonic() + CHANGING_SECONDS
        if _is_changing(claim) and not self.check_mode:
            self.progress(f"{self.intent}: waiting for a load of claim {name} to put its files in place")
        while _is_changing(claim) and not self.check_mode:
            if time.monotonic() > deadline:
                raise KubetrainError(
                    f"{self.intent} was left alone: a load of claim {name} is moving files, or was cut off in that, so"
                    " the data may be half replaced. Run its pvc_data task again first."
                )
            time.sleep(0.5)
            claim = self._claim(name)
        try:
            return noted_records(claim) if claim else None
        except Problem as problem:
            raise KubetrainError(f"{self.intent} cannot tell what claim {name} holds: {problem}") from None

    def _claim(self, name: str) -> Object | None:
        with ignoring(403):
            return self.client.get(CLAIM, self.client.namespace, name)
        self.warnings.append(
            f"You may not read claim {name}, so new data on it does not train {self.intent.name} again. Ask for the"
            " right to get persistentvolumeclaims, or set run_key."
        )
        return None


def _moving_images(pods: list[Object]) -> dict[str, list[str]]:
    """Each with its pull Secrets."""
    return {
        container["image"]: [secret.get("name") for secret in pod["spec"].get("imagePullSecrets") or []]
        for pod in pods
        for container in all_containers(pod)
        if container.get("image") and container.get("name") != SYNC_CONTAINER
        if is_moving(str(container["image"]), container.get("imagePullPolicy"))
    }


def _is_changing(claim: Object | None) -> bool:
    return dig(claim, "metadata", "annotations", CHANGING) is not None


def inputs_to_record(client: Client, intent: Intent[Any], current: Inputs) -> Inputs:
    """For a job that is made. With `run_key` its data decides nothing, so nothing waits or fails for it."""
    if intent.policy.run_key and not intent.timing:
        with suppress(KubetrainError):
            return InputReader(client, intent, Past(), True, {}, lambda _line: None).loaded_data()
    return current


def resumed_sources(client: Client, intent: Intent[Any], sources: Sources, current: Inputs) -> Sources:
    """For the next job of a run. A registry may have deleted the image from which a tag has moved away."""
    for name, digest in current.images.items():
        if sources.pins.get(name, digest) != digest:
            try:
                current_digest(client, reference(name, sources.pins[name]), _moving_images(intent.pods)[name])
            except KubetrainError:
                sources = sources.unpinning(name)
    return replace(sources, expected={**current.images, **sources.expected})


def note_inputs(client: Client, job: Job, past: Past, inputs: Inputs) -> None:
    """For a job that lacks some. It is no change, and an account that may only read still gets its answer."""
    if inputs == job.inputs:
        return
    with ignoring(403, 404, 409, 422):
        if run := past.of_job(job):
            annotate(client, run, inputs.annotation, exact=False)
        patch = {"metadata": {"uid": job.uid, "annotations": inputs.annotation}}
        client.patch(job.backend.resource, job.namespace, job.name, patch)
