# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Looks at folders of a claim before a pod mounts them, since Kubernetes would make a missing one, empty."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from .._core.errors import KubetrainError
from .._core.task import Progress
from .._kube.client import Client, chunks
from .._kube.resources import EVENT, JOB, POD, Object, dig
from .._kube.watch import View, Watcher
from .._programs.common.names import CONTROLLER_UID_LABEL, QUEUE_LABEL
from .._programs.common.objects import is_active
from .admission import admit
from .diagnosis import Finding, container_statuses, diagnose, diagnose_creation
from .patience import Patience
from .probe_job import CONTAINER, placed, probe_job, probe_template
from .queues import read_entries
from .single_node import claims_of, serves_one_node

#: Also where the task sets no limit, so that the Job of a task that was killed ends.
_LONGEST_SECONDS = 3600
_QUIET_SECONDS = 3
_IMAGE_ADVICE = "Set KUBETRAIN_LOADER_IMAGE, or for a job supervisor_image, to an image with python3 to pull."


@dataclass(frozen=True)
class FolderLink:
    #: From the folder.
    name: str
    #: As the link spells it.
    target: str
    #: Where it ends, from the claim's root. None where that is nothing on the claim.
    path: str | None

    def __str__(self) -> str:
        return f"{self.name} -> {self.target}"


@dataclass(frozen=True)
class Folder:
    #: The real one, behind any links, from the claim's root.
    path: str
    #: False also for a link that leads off the claim.
    exists: bool = True
    #: It has no file at any depth.
    is_empty: bool = False
    #: If not, nothing is known of it. Another pod may still read it, by its `fsGroup` or its image's user.
    is_readable: bool = True
    #: Of its files' names, sizes and times.
    fingerprint: str = ""
    #: Those that lead out of it.
    links: Sequence[FolderLink] = ()


def look_at_folders(
    client: Client,
    claim: Object,
    paths: Collection[str],
    like: Object,
    progress: Progress,
    *,
    contents: bool = True,
    timeout: int | None = 600,
    image: str | None = None,
) -> dict[str, Folder]:
    """Runs one short pod that resembles `like`, the pod template that is going to mount them. Not for check mode.

    Without `contents` it is quick for any number of files, and gives neither `fingerprint` nor `links`.
    """
    name, seconds = claim["metadata"]["name"], timeout or _LONGEST_SECONDS
    subject = f"the probe that looks at claim {client.namespace}/{name}"
    template = placed(probe_template(name, paths, contents, like, image), like, claim, _holders(client, claim))
    template = admit(client, template, subject, helper=True).template
    job = client.create(JOB, probe_job(f"probe-{os.urandom(6).hex()}", client.namespace, template, seconds))
    try:
        pod = _await_end(client, job, subject, seconds, progress)
        log = client.open("GET", f"{POD.path(client.namespace, pod['metadata']['name'])}/log", {"container": CONTAINER})
        return _read(b"".join(chunks(log)), subject)
    finally:
        with suppress(KubetrainError):  # It also goes by itself.
            client.delete(JOB, job, "Background")


def _holders(client: Client, claim: Object) -> list[Object]:
    if not serves_one_node(claim):
        return []
    name, pods = claim["metadata"]["name"], client.list(POD, client.namespace, fields="spec.nodeName!=").items
    holders = [pod for pod in pods if is_active(pod) and name in claims_of(pod)]
    # A pod that has a node and is not running may itself be waiting for the disk.
    return sorted(holders, key=lambda pod: pod["status"].get("phase") != "Running")


def _read(log: bytes, subject: str) -> dict[str, Folder]:
    for line in reversed(log.splitlines()):
        with suppress(ValueError, TypeError, AttributeError):
            return {
                path: Folder(**{**fields, "links": [FolderLink(**link) for link in fields.get("links", ())]})
                for path, fields in json.loads(line).items()
            }
    raise KubetrainError(f"The log of {subject} holds no answer. Run the task again.")


def _await_end(client: Client, job: Object, subject: str, seconds: int, progress: Progress) -> Object:
    patience, finding = Patience(client, progress), None
    events: View | None = None
    with client.waiting(seconds), Watcher(client) as watcher:
        pods = watcher.view(POD, client.namespace, f"{CONTROLLER_UID_LABEL}={job['metadata']['uid']}")
        for waited in watcher.looks(seconds, every=1):
            pod = next(iter(pods.items), None)
            if pod and _end_of(pod).get("exitCode") == 0:
                return pod
            if events is None and waited > _QUIET_SECONDS:
                events = watcher.view(EVENT, client.namespace, fields="type=Warning", optional=True)
            finding = _finding(client, job, pod, events.items if events else [])
            if pods.deleted and not pod:
                finding = Finding("Deleted", "its pod was deleted", "Run the task again.", hopeless=True)
            if finding and patience.is_final(finding, waited):
                raise KubetrainError(f"Nothing was changed, since {subject} failed: {finding}")
            if events:
                patience.say(f"waiting for {subject}{f': {finding.cause}' if finding else ''}", waited)
    cause = finding or "it has no answer yet. Look at the namespace's events, or raise wait_timeout."
    raise KubetrainError(f"Nothing was changed, since {subject} did not end in {seconds} s: {cause}")


def _end_of(pod: Object) -> Object:
    ends = (dig(status, "state", "terminated") for status in container_statuses(pod) if status["name"] == CONTAINER)
    return next(ends, None) or {}


def _finding(client: Client, job: Object, pod: Object | None, events: list[Object]) -> Finding | None:
    if pod is None:
        uid, queue = job["metadata"]["uid"], dig(job, "metadata", "labels", QUEUE_LABEL)
        entry = read_entries(client, [uid]).get(uid) if queue else None  # The namespace has a default queue.
        is_waiting = entry is not None and not entry.admitted_at
        return diagnose_creation(job, events) or (entry.finding(queue) if entry and is_waiting else None)
    finding = diagnose(pod, events)
    if finding and finding.container:
        said = "".join(f": {line}" for line in _end_of(pod).get("message", "").splitlines()[-1:])
        cause = finding.cause if said in finding.cause else finding.cause + said
        return replace(finding, cause=cause, advice=_IMAGE_ADVICE, hopeless=True)
    if finding and "Image" in finding.reason:
        return replace(finding, advice=_IMAGE_ADVICE)
    return finding and replace(finding, hopeless=finding.hopeless or not is_active(pod))
