# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Holds a run to one image and one commit: those that its first pod reported. Pure."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..common.causes import BLOCKED, MISMATCHED, Loss
from ..common.ledger import Ledger
from ..common.names import PINS_ANNOTATION
from ..common.objects import Object, index_of, is_active, is_deleted, main_name
from ..common.sources import Image, Sources, commit_of, containers_of, pinned
from ..common.times import later
from ..judge.model import Replica
from .model import Assignment, Call, Snapshot, role_of

#: How long a pod tries to pull a digest that the run has trained with. After that its name has to do.
PULL_SECONDS = 60
#: A webhook may undo a pin each time.
MOST_MISMATCHES = 3
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff")


def keeping_sources(job: Assignment, seen: Snapshot, replicas: Sequence[Replica], resumes: bool) -> Ledger | None:
    """The ledger with what the pods report, and with a restart for those that need one. None where nothing is new."""
    ledger, sources, odd = seen.ledger, seen.ledger.sources, []
    may_restart = resumes and sum(attempt.cause == MISMATCHED for attempt in ledger.ended) < MOST_MISMATCHES
    pods = [pod for pod in (*seen.noticed, *seen.pods) if not seen.is_stale(pod)]
    for pod in sorted(pods, key=lambda pod: (pod["metadata"]["creationTimestamp"], pod["metadata"]["name"])):
        names = _image_names(job, pod)
        images: dict[str, Image] = pod.get("images", {})
        images = {key: image._replace(name=names[key]) for key, image in images.items() if key in names}
        sources = sources.learning(role_of(pod), main_name(pod), images, commit_of(pod))
        differences = sources.differences(images, commit_of(pod))
        if may_restart and any(differences.values()):
            odd.append(pod)
        elif differences:
            sources = sources.mixing(list(differences))
    if odd:
        return _restarting(replace(ledger, sources=sources), MISMATCHED, odd, replicas, seen.now)
    if stuck := list(_unable_to_pull(job, seen)):
        # The other pods of a role have that pin too, and one that is forgotten would hold them up for ever.
        alone = replicas if all(name in sources.digests for _, name in stuck) else ()
        for _pod, name in stuck:
            sources = sources.unpinning(name)
        return _restarting(replace(ledger, sources=sources), BLOCKED, [pod for pod, _ in stuck], alone, seen.now)
    return None if sources == ledger.sources else replace(ledger, sources=sources)


def with_sources(role: Object, sources: Sources) -> Object:
    """A role's Job or StatefulSet, for pods that get the run's images and commit."""
    return {
        **role,
        "spec": {**role["spec"], "template": pinned(role["spec"]["template"], sources.pins, sources.commit)},
    }


def repinning(present: Object, wanted: Object, sources: Sources) -> list[Call]:
    """A StatefulSet gives a new template to the pods that it makes from then on. A Job takes none."""
    note = json.dumps([sources.pins, sources.commit], sort_keys=True)
    metadata = present["metadata"]
    is_noted = metadata.get("annotations", {}).get(PINS_ANNOTATION) == note
    if present["kind"] != "StatefulSet" or is_noted or not (sources.pins or sources.commit):
        return []
    noting = {"uid": metadata["uid"], "annotations": {PINS_ANNOTATION: note}}
    patch = {"metadata": noting, "spec": {"template": wanted["spec"]["template"]}}
    return [Call("PATCH", present["kind"], metadata["name"], patch)]


def _image_names(job: Assignment, pod: Object) -> dict[str, str]:
    """By container, as the task wrote them. A webhook may rename images, and add containers."""
    template = job.roles[role_of(pod)]["spec"]["template"]
    return {container["name"]: container["image"] for container in containers_of(template) if "image" in container}


def _unable_to_pull(job: Assignment, seen: Snapshot) -> Iterator[tuple[Object, str]]:
    """The pods that wait in vain for a digest which only a pin asks for, and the name of that image."""
    sources = seen.ledger.sources
    known = sources.known
    for pod in (pod for pod in seen.fresh_pods if is_active(pod) and not is_deleted(pod)):
        status, names = pod["status"], _image_names(job, pod)
        is_overdue = seen.now > later(status.get("startTime") or seen.now, PULL_SECONDS)
        for each in (*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])):
            name, reason = names.get(each["name"], ""), each["state"].get("waiting", {}).get("reason")
            is_pinned = "@" not in name and name in known and each.get("image", "").endswith(known[name])
            if reason in _PULL_FAILURES and is_pinned and (is_overdue or name not in sources.digests):
                yield pod, name


def _restarting(ledger: Ledger, cause: str, pods: list[Object], replicas: Sequence[Replica], now: str) -> Ledger:
    """At no cost in retries. Pods that nobody needs restart alone."""
    ledger = ledger.closing(Loss(cause, pods[0]["metadata"]["name"], pods[0]["spec"].get("nodeName"), now), now)
    names = {f"{role_of(pod)}-{index_of(pod)}" for pod in pods}
    if names <= {replica.name for replica in replicas if replica.is_independent}:
        return replace(ledger, seat_floors={**ledger.seat_floors, **dict.fromkeys(names, ledger.number)})
    return ledger.restarting_all()
