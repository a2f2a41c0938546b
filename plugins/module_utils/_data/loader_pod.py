# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: the pod that mounts a claim for a load or a fetch.

Its name is fixed for each claim, so it is the lock between playbooks, and a later run adopts one that was left behind.
"""

from __future__ import annotations

import hashlib
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from .._core.errors import ApiError, KubetrainError
from .._core.task import Params, Progress
from .._kube.client import Client, is_transient
from .._kube.resources import EVENT, POD, Object, dig, without_empty
from .._kube.watch import View, Watcher, await_removal
from .._pods import helper_pods
from .._pods.admission import admit, still_holds
from .._pods.diagnosis import Finding, diagnose, events_about
from .._pods.programs import program_source
from .._pods.queues import read_entries
from .._pods.templates import as_pod_template, merge_template
from .._programs import loader_boot
from .._programs.common.names import QUEUE_LABEL
from .._programs.loader.tree import digest_of
from .claim import title
from .holders import LOADER_LABEL, Users
from .placement import asked_placement, placed, scheduling_advice

LOADER_OPTIONS: dict[str, dict[str, Any]] = {
    "loader_image": {"type": "str"},
    "helper_pod": {"type": "dict"},
    "node_selector": {"type": "dict"},
    "tolerations": {"type": "list", "elements": "raw"},
    "start_timeout": {"type": "int", "default": 600},
}
RCLONE_IMAGE = "docker.io/rclone/rclone:1.71.1"
CONTAINER, MOUNT, SECRETS = "loader", "/claim", "/secrets"
LOAD, FETCH = "load", "fetch"
_SPEC_HASH = "kubetrain.io/spec-hash"
_QUIET_START_SECONDS = 3
_REMOVAL_SECONDS = 15
_OTHERS_START_SECONDS = 20


class PodRefusedError(KubetrainError):
    """The namespace will not take the loader's pod as it was asked for."""


def pod_name(claim: str, purpose: str) -> str:
    if len(claim) > 50 or "." in claim:
        claim = f"{claim[:40].replace('.', '-')}-{hashlib.sha256(claim.encode()).hexdigest()[:8]}"
    return f"{claim}-{purpose}-pod"


def loader_manifest(
    params: Params,
    claim: Object,
    purpose: str,
    users: Users,
    secrets: Collection[str] = (),
    rclone: bool = False,
) -> Object:
    """It holds no URL and no credential: those travel over the exec stream, or in the mounted Secrets."""
    name, read_only = claim["metadata"]["name"], purpose == FETCH
    volumes = [
        {"name": "claim", "persistentVolumeClaim": {"claimName": name, "readOnly": read_only}},
        {"name": "scratch", "emptyDir": {}},
    ]
    scratch = {"name": "scratch", "mountPath": loader_boot.SCRATCH}
    mounts: list[Object] = [{"name": "claim", "mountPath": MOUNT, "readOnly": read_only}, scratch]
    for index, secret in enumerate(sorted(secrets)):
        # Optional, so that the loader starts and can name a Secret that is missing.
        volumes.append({"name": f"secret-{index}", "secret": {"secretName": secret, "optional": True}})
        mounts.append({"name": f"secret-{index}", "mountPath": f"{SECRETS}/{secret}", "readOnly": True})
    image = helper_pods.helper_image(params["loader_image"], "KUBETRAIN_LOADER_IMAGE", helper_pods.PYTHON_IMAGE)
    user = helper_pods.UNPRIVILEGED_USER
    spec = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 5,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        # No fsGroup: the kubelet would give it every file. OpenShift adds one, and the policy limits that to once.
        "securityContext": {"runAsNonRoot": True, "runAsUser": user}
        | ({} if read_only else {"supplementalGroups": [user], "fsGroupChangePolicy": "OnRootMismatch"}),
        "containers": [_container(CONTAINER, image, boot_command("idle"), mounts)],
        "initContainers": [_rclone_container(params, scratch)] if rclone else [],
        "volumes": volumes,
        **asked_placement(params),
    }
    labels = {LOADER_LABEL: purpose, "app.kubernetes.io/managed-by": "kubetrain", **helper_pods.NO_SIDECAR_LABELS}
    template = {"metadata": {"annotations": helper_pods.NO_SIDECAR_ANNOTATIONS}, "spec": without_empty(spec)}
    pod = merge_template(template, as_pod_template(params["helper_pod"]))
    pod["spec"] = placed(pod["spec"], claim, purpose, users)
    if dig(pod, "spec", "securityContext", "runAsUser") == 0:
        pod["spec"]["securityContext"]["runAsNonRoot"] = False
    identity = {"name": pod_name(name, purpose), "namespace": claim["metadata"]["namespace"], "labels": labels}
    metadata = merge_template(pod["metadata"], {**identity, "annotations": {_SPEC_HASH: digest_of([pod])[:16]}})
    return POD.manifest(metadata, spec=pod["spec"])


def boot_command(*arguments: str) -> list[str]:
    return ["python3", "-c", program_source(loader_boot), *arguments]


def _container(name: str, image: str, command: list[str], mounts: list[Object]) -> Object:
    # The user is set for the whole pod, where helper_pod can change it in one place.
    context = {key: value for key, value in helper_pods.restricted_context(None).items() if key != "runAsNonRoot"}
    # The limit is for the list of a source's files; the data itself streams.
    return helper_pods.helper_container(name, image, command, "2Gi", volumeMounts=mounts, securityContext=context)


def _rclone_container(params: Params, scratch: Object) -> Object:
    image = helper_pods.helper_image(params["rclone_image"], "KUBETRAIN_RCLONE_IMAGE", RCLONE_IMAGE)
    return _container(
        "rclone", image, ["sh", "-c", f'cp "`command -v rclone`" {loader_boot.SCRATCH}/rclone'], [scratch]
    )


def has_ended(pod: Object) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def is_leaving(pod: Object) -> bool:
    return has_ended(pod) or "deletionTimestamp" in pod["metadata"]


def remove_pod(client: Client, pod: Object) -> None:
    """Waits a little for it to go, so that the next task finds the claim and the name free."""
    client.delete(POD, pod, "Background")
    with suppress(KubetrainError):
        await_removal(client, POD, pod, _REMOVAL_SECONDS)


@dataclass
class LoaderPod:
    client: Client
    claim: Object
    manifest: Object
    start_timeout: int
    progress: Progress

    def current(self) -> Object | None:
        return self.client.get(POD, self.manifest["metadata"]["namespace"], self.manifest["metadata"]["name"])

    def fits(self, pod: Object) -> bool:
        """Another task's pod may have other Secrets or images."""
        return bool(
            dig(pod, "metadata", "annotations", _SPEC_HASH) == self.manifest["metadata"]["annotations"][_SPEC_HASH]
        )

    def running(self) -> Object | None:
        """The running pod of this name, made if there is none; None if it went away and it is worth another try."""
        pod = self.current() or self._create()
        if pod and LOADER_LABEL not in (pod["metadata"].get("labels") or {}):
            raise KubetrainError(
                f"Pod {pod['metadata']['name']} is not a loader, but has its name. Rename or delete it."
            )
        if pod and has_ended(pod) and "deletionTimestamp" not in pod["metadata"]:
            remove_pod(self.client, pod)
            return None
        try:
            return pod and self._await_start(pod)
        except KubetrainError:
            if pod and self.fits(pod):
                remove_pod(self.client, pod)
            raise

    def _create(self) -> Object | None:
        manifest, started, shown = self._admitted(), time.monotonic(), False
        while True:
            try:
                return self.client.create(POD, manifest)
            except ApiError as error:
                said, waited = error.server_message, time.monotonic() - started
                if error.status == 409:
                    return None
                new_namespace = 'serviceaccount "default" not found' in said
                if not (new_namespace or "exceeded quota" in said) or self._is_overdue(waited):
                    raise
                if not new_namespace and not shown:
                    shown = True
                    self.progress(f"waiting for quota (helper_pod can lower the loader's resources): {said}")
            time.sleep(min(0.2 + waited / 4, 10))

    def _admitted(self) -> Object:
        try:
            fitted = admit(self.client, self.manifest, f"the loader for {title(self.claim)}", helper=True).template
        except KubetrainError as error:
            if isinstance(error, ApiError) or is_transient(error):
                raise
            raise PodRefusedError(f"{error} The loader's settings are in helper_pod.") from None
        return {**self.manifest, "spec": fitted["spec"]}

    def _is_overdue(self, waited: float) -> bool:
        return 0 < self.start_timeout < waited

    def _await_start(self, pod: Object) -> Object | None:
        namespace, name, uid = (pod["metadata"][key] for key in ("namespace", "name", "uid"))
        shown = ""
        events: View | None = None
        with Watcher(self.client) as watcher:
            pods = watcher.view(POD, namespace, fields=f"metadata.name={name}")
            for waited in watcher.looks(every=1):
                latest = pods.by_uid(uid)
                if latest is None:
                    break
                ending = latest["metadata"].get("deletionTimestamp")
                if dig(latest, "status", "phase") == "Running" and not ending:
                    return latest
                if events is None and waited > _QUIET_START_SECONDS:
                    events = watcher.view(EVENT, namespace, optional=True)
                finding = self._finding(latest, events.items if events else [])
                hopeless = not ending and (has_ended(latest) or bool(finding and finding.hopeless))
                stuck = hopeless or (finding and not ending and waited > _OTHERS_START_SECONDS)
                if stuck and not self.fits(latest):
                    remove_pod(self.client, latest)
                    return None
                if hopeless or self._is_overdue(waited):
                    raise self._cannot_start(finding, hopeless)
                if finding and events and finding.cause != shown:
                    shown = finding.cause
                    self.progress(shown)
        return None

    def _finding(self, pod: Object, events: list[Object]) -> Finding | None:
        if "deletionTimestamp" in pod["metadata"]:
            return Finding(
                "Terminating", f"the earlier pod {pod['metadata']['name']} is still ending", "Check its node."
            )
        uid, queue = pod["metadata"]["uid"], dig(pod, "metadata", "labels", QUEUE_LABEL)
        entry = read_entries(self.client, [uid]).get(uid) if queue and pod["spec"].get("schedulingGates") else None
        if entry and (entry.stored or entry.is_hidden):
            waiting = entry.finding(queue)
            advice = waiting.advice and f"{waiting.advice} helper_pod sets what it asks for, and can name a queue."
            return replace(waiting, advice=advice, hopeless=bool(waiting.hopeless_after))
        if not pod["spec"].get("nodeName"):
            for event in events_about(self.claim, events):
                if event.get("reason") in ("ProvisioningFailed", "FailedBinding"):
                    no_class = "storageclass" in event["message"] and "not found" in event["message"]
                    advice = "Check storage_class. To change it, first remove the claim with state: absent."
                    return Finding(event["reason"], f"it has no volume: {event['message']}", advice, no_class)
        finding = diagnose(pod, events)
        return finding if finding and still_holds(self.client, pod["metadata"]["namespace"], finding) else None

    def _cannot_start(self, finding: Finding | None, hopeless: bool) -> KubetrainError:
        when = "cannot start" if hopeless else f"did not start in {self.start_timeout} s (start_timeout)"
        if not finding:
            return KubetrainError(f"The loader for {title(self.claim)} {when}. Look at the namespace's events.")
        advice = finding.advice
        if finding.container or "Image" in finding.reason:
            advice = "Check loader_image, which needs python3, and rclone_image; give pull secrets through helper_pod."
        elif finding.reason == "Unschedulable":
            advice = scheduling_advice(self.claim)
        return KubetrainError(f"The loader for {title(self.claim)} {when}: {finding.cause.rstrip('. ')}. {advice}")
