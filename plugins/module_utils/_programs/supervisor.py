# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs in a job's anchor: starts the roles, judges the training, cleans up, and exits with the verdict.

All of its state is in the cluster, so it can be killed at any point and its successor carries on.
KUBETRAIN_PLAN holds the policies; each KUBETRAIN_ROLE_<NAME> holds a role's Job or StatefulSet.
"""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import signal
import ssl
import sys
import threading
import time
import urllib.error
import urllib.request
from typing import Any
from urllib.parse import quote

Object = dict[str, Any]
#: Phase, reason and message.
Verdict = tuple[str, str, str]

#: The one exit code that fails the anchor. After any other, Kubernetes starts a new supervisor.
EXIT_FAILED = 42
EXIT_INTERRUPTED = 143
PREFIX = "kubetrain.io/"
INDEX = "batch.kubernetes.io/job-completion-index"
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
PATHS = {
    "Job": "/apis/batch/v1/{}/jobs",
    "StatefulSet": "/apis/apps/v1/{}/statefulsets",
    "Pod": "/api/v1/{}/pods",
    "ConfigMap": "/api/v1/{}/configmaps",
}
#: How long a pod that sets no grace period of its own gets once the training is over.
STOP_SECONDS = 5
RECORDED_PODS = 16
FIRST_CONTACT_SECONDS = 20
INTERRUPTED = (
    "its deciding pod was evicted or deleted while it ran, and exited 0. Exit with another code on SIGTERM,"
    " so that backoff_limit can restart it."
)
#: The kubelet answers with these, as if they were the log, when a container has gone.
NO_LOG = (b"unable to retrieve container logs", b"failed to try resolving symlinks")
NETWORK_ERRORS = (OSError, http.client.HTTPException, ValueError)


def say(message: str) -> None:
    sys.stdout.write(f"{message}\n")
    sys.stdout.flush()


class Api:
    def __init__(self, namespace: str) -> None:
        host = os.environ["KUBERNETES_SERVICE_HOST"]
        self.base = f"https://{f'[{host}]' if ':' in host else host}:{os.environ['KUBERNETES_SERVICE_PORT']}"
        self.namespace = namespace
        tls = ssl.create_default_context(cafile=f"{ACCOUNT}/ca.crt")
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Many clusters' authorities predate these checks.
        self.opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
        )

    def open(self, method: str, kind: str, suffix: str, body: Object | None = None, timeout: int = 20) -> Any:
        with open(f"{ACCOUNT}/token", encoding="utf-8") as token:  # The kubelet rotates it.
            headers = {"Authorization": f"Bearer {token.read().strip()}"}
        headers["Content-Type"] = "application/merge-patch+json" if method == "PATCH" else "application/json"
        url = self.base + PATHS[kind].format(f"namespaces/{self.namespace}") + suffix
        data = None if body is None else json.dumps(body).encode()
        return self.opener.open(urllib.request.Request(url, data, headers, method=method), timeout=timeout)

    def call(self, method: str, kind: str, suffix: str, body: Object | None = None) -> Object:
        """The server's answer; empty where the object is absent."""
        try:
            with self.open(method, kind, suffix, body) as response:
                return dict(json.load(response))
        except urllib.error.HTTPError as error:
            if error.code == 404:
                return {}
            raise

    def watch(self, kind: str, query: str, changed: threading.Event) -> None:
        while True:
            with contextlib.suppress(*NETWORK_ERRORS):
                for _event in self.open("GET", kind, f"?watch=true&timeoutSeconds=600&{query}", timeout=630):
                    changed.set()
            time.sleep(1)


def holding(obj: Object, *types: str) -> Object:
    conditions = obj.get("status", {}).get("conditions") or []
    return next((item for item in conditions if item["type"] in types and item["status"] == "True"), {})


def includes_first(indexes: str | None) -> bool:
    """Whether a list of intervals such as `0-2,5` includes 0."""
    return (indexes or "").replace("-", ",").split(",")[0] == "0"


def role_of(obj: Object) -> str:
    return str(obj["metadata"]["labels"][f"{PREFIX}role"])


def index_of(pod: Object) -> str:
    return str(pod["metadata"].get("annotations", {}).get(INDEX))


def is_deleted(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def is_active(pod: Object) -> bool:
    return pod["status"].get("phase") not in ("Succeeded", "Failed")


def has_crashed(pod: Object) -> bool:
    containers = pod["status"].get("containerStatuses", []) + pod["status"].get("initContainerStatuses", [])
    return pod["status"].get("phase") == "Failed" or any(item.get("restartCount") for item in containers)


def synced_commit(pods: list[Object]) -> str:
    """The commit that the first of these pods to have synced its code reports; empty when none has."""
    for pod in pods:
        for status in pod["status"].get("initContainerStatuses", []):
            ended = status.get("state", {}).get("terminated", {})
            if status["name"] == "sync" and ended.get("exitCode") == 0:
                return str(ended.get("message", "")).strip()
    return ""


def judge(plan: Object, workloads: dict[str, Object], pods: list[Object]) -> Verdict | None:
    """The verdict, once the training is decided. Success comes first: peers often crash after it."""

    def succeeded(role: str, needs: str) -> bool:
        job = workloads.get(role, {})
        if needs == "all":
            return bool(holding(job, "Complete", "SuccessCriteriaMet"))
        first = [pod for pod in pods if role_of(pod) == role and index_of(pod) == "0"]
        return includes_first(job.get("status", {}).get("completedIndexes")) or any(
            pod["status"].get("phase") == "Succeeded" and not is_deleted(pod) for pod in first
        )

    if all(succeeded(role, needs) for role, needs in plan["deciders"].items()):
        return "Succeeded", "Succeeded", f"{' and '.join(plan['deciders'])} succeeded"
    for role, workload in workloads.items():
        failure = holding(workload, "FailureTarget", "Failed") if workload["kind"] == "Job" else {}
        if role in plan["deciders"] and includes_first(workload["status"].get("failedIndexes")):
            return "Failed", "FailedIndexes", f"{role} 0 failed"
        # Only a role whose pods may come and go fails by index, and then the others carry on.
        if failure and (failure.get("reason") != "FailedIndexes" or plan["deciders"].get(role) == "all"):
            return "Failed", failure.get("reason", "Failed"), f"{role} failed: {failure.get('message', '')}"
    return None


def was_interrupted(stopped: set[str], pods: list[Object]) -> bool:
    """Whether a success rests on a pod that was told to stop, as when a trainer saves on SIGTERM and exits 0.

    `stopped` holds the indexes of the role's pods that were seen being deleted while they ran.
    """
    finished = [pod for pod in pods if pod["status"].get("phase") == "Succeeded" and not is_deleted(pod)]
    return not stopped <= set(map(index_of, finished))


def evidence(pod: Object) -> Object:
    """What a later reader needs of a pod that may be gone by then."""
    metadata, status = pod["metadata"], pod["status"]
    fields = ("name", "state", "lastState", "restartCount")
    return {
        "metadata": {
            **{key: metadata[key] for key in ("name", "uid", "creationTimestamp")},
            "labels": {key: value for key, value in metadata["labels"].items() if key.endswith(("role", "index"))},
            "annotations": {key: value for key, value in metadata.get("annotations", {}).items() if key == INDEX},
        },
        "spec": {
            "nodeName": pod["spec"].get("nodeName"),
            "containers": [{"name": pod["spec"]["containers"][0]["name"]}],
        },
        "status": {
            **{key: status[key] for key in ("phase", "reason", "message") if key in status},
            **{
                group: [{key: item[key] for key in fields if key in item} for item in status.get(group, [])]
                for group in ("initContainerStatuses", "containerStatuses")
            },
        },
    }


class Supervisor:
    def __init__(self, api: Api, name: str, uid: str, plan: Object, roles: dict[str, Object]) -> None:
        self.api, self.name, self.uid, self.plan, self.roles = api, name, uid, plan, roles
        self.mine = f"labelSelector={quote(f'{PREFIX}owner-uid={uid}')}"
        self.kinds = sorted({manifest["kind"] for manifest in roles.values()})
        #: Kubernetes deletes a pod that reaches its restart limit, so each crash is kept as it is seen.
        self.crashes: dict[str, tuple[Object, str]] = {}
        #: Whether the last step met something that no watch will report the end of.
        self.is_held_up = False
        self.stopped: dict[str, set[str]] = {}

    def step(self, interrupted: bool) -> int | None:
        """Moves the job one step on from what the cluster holds now. Returns an exit code when it is time to go."""
        anchor = self.api.call("GET", "Job", f"/{self.name}")
        if anchor.get("metadata", {}).get("uid") != self.uid or is_deleted(anchor):
            return EXIT_INTERRUPTED
        notes = anchor["metadata"].get("annotations", {})
        workloads = {
            role_of(item): {**item, "kind": kind}
            for kind in self.kinds
            for item in self.api.call("GET", kind, f"?{self.mine}")["items"]
        }
        pods = self.api.call("GET", "Pod", f"?{self.mine}")["items"]
        pods = [pod for pod in pods if role_of(pod) in self.roles]
        self.keep_crashes(pods)
        if f"{PREFIX}verdict" in notes:
            return self.finish(json.loads(notes[f"{PREFIX}verdict"]), workloads, pods)
        verdict = self.unless_interrupted(judge(self.plan, workloads, pods), workloads, pods)
        verdict = verdict or self.outside_verdict(anchor, workloads)
        if verdict is None and anchor["spec"].get("suspend"):
            for workload in workloads.values():
                self.resize(workload, None)
            return EXIT_INTERRUPTED
        if verdict is None and interrupted:
            return EXIT_INTERRUPTED
        verdict = verdict or self.run_roles(notes, workloads, pods)
        return self.finish(self.record(verdict, pods), workloads, pods) if verdict else None

    def unless_interrupted(
        self, verdict: Verdict | None, workloads: dict[str, Object], pods: list[Object]
    ) -> Verdict | None:
        for role, needs in self.plan["deciders"].items():
            size = workloads[role]["spec"]["completions"] if needs == "all" and role in workloads else 1
            own = [pod for pod in pods if role_of(pod) == role]
            stopped = self.stopped.setdefault(role, set())
            stopped.update(index_of(pod) for pod in own if is_deleted(pod) and is_active(pod))
            if verdict and verdict[0] == "Succeeded" and was_interrupted(stopped & set(map(str, range(size))), own):
                return "Failed", "Interrupted", INTERRUPTED
        return verdict

    def outside_verdict(self, anchor: Object, workloads: dict[str, Object]) -> Verdict | None:
        failure = holding(anchor, "FailureTarget", "Failed")
        if failure:
            return "Failed", failure.get("reason", "Failed"), failure.get("message", "")
        # Making a deleted role again would repeat its training.
        lost = sorted(self.roles.keys() - workloads.keys())
        if lost and f"{PREFIX}started" in anchor["metadata"].get("annotations", {}):
            return "Failed", "RoleDeleted", f"{self.name}-{lost[0]} was deleted while the job ran"
        return None

    def share(self, sizes: dict[str, int], pods: list[Object]) -> Object:
        """Keeps what pods that start late must know in the job's ConfigMap, and returns what that holds."""
        name = self.plan.get("config_map")
        found = self.api.call("GET", "ConfigMap", f"/{name}") if name else {}
        if self.uid not in [owner["uid"] for owner in found.get("metadata", {}).get("ownerReferences", [])]:
            return {}
        held, wanted = found.get("data", {}), {role: str(size) for role, size in sizes.items()}
        if "commit_from" in self.plan and "commit" not in held and synced_commit(pods):
            wanted["commit"] = synced_commit(pods)
        if not wanted.items() <= held.items():
            self.api.call("PATCH", "ConfigMap", f"/{name}", {"data": wanted})
        return {**held, **wanted}

    def run_roles(self, notes: Object, workloads: dict[str, Object], pods: list[Object]) -> Verdict | None:
        sizes = json.loads(notes.get(f"{PREFIX}live", "{}")).get("replicas", {})
        shared = self.share(sizes, pods)
        for role, manifest in sorted(self.roles.items(), key=lambda item: item[0] != self.plan.get("commit_from")):
            size = sizes.get(role, manifest["spec"].get("parallelism", manifest["spec"].get("replicas")))
            if role in workloads:
                self.resize(workloads[role], size)
                continue
            if self.plan.get("commit_from", role) != role and "commit" not in shared:
                return None
            try:
                self.api.call("POST", manifest["kind"], "?fieldValidation=Strict", self.stamped(role, size))
                say(f"Started {role}")
            except urllib.error.HTTPError as error:
                message = error.read().decode(errors="replace")
                if error.code in (400, 422):
                    return "Failed", "InvalidRole", f"{role} was refused: {json.loads(message).get('message')}"
                if error.code != 409 and "exceeded quota" not in message:
                    raise
                waiting = f"{role} cannot be created yet: {json.loads(message).get('message')}"
                if notes.get(f"{PREFIX}waiting") != waiting:
                    self.annotate("waiting", waiting)
                self.is_held_up = True
                return None
        if f"{PREFIX}started" not in notes:
            self.annotate("started", "true")
        return None

    def stamped(self, role: str, size: int) -> Object:
        manifest: Object = json.loads(json.dumps(self.roles[role]))
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": self.uid}
        manifest["metadata"].update(name=f"{self.name}-{role}", ownerReferences=[owner])
        for metadata in (manifest["metadata"], manifest["spec"]["template"]["metadata"]):
            metadata["labels"].update({f"{PREFIX}owner-uid": self.uid, f"{PREFIX}anchor": self.name})
        manifest["spec"].update(self.sized(manifest["kind"], size))
        return manifest

    @staticmethod
    def sized(kind: str, size: int | None) -> Object:
        """The fields that run a workload at this size, or stop it for None. A stopped Job keeps its finished pods."""
        if kind == "StatefulSet":
            return {"replicas": size or 0}
        return {"suspend": True} if size is None else {"suspend": False, "parallelism": size, "completions": size}

    def resize(self, workload: Object, size: int | None) -> None:
        wanted = self.sized(workload["kind"], size)
        ended = workload["kind"] == "Job" and holding(workload, "Complete", "Failed", "FailureTarget")
        if not ended and any(workload["spec"].get(key) != value for key, value in wanted.items()):
            self.api.call("PATCH", workload["kind"], f"/{workload['metadata']['name']}", {"spec": wanted})

    def annotate(self, key: str, value: str) -> None:
        patch = {"metadata": {"uid": self.uid, "annotations": {PREFIX + key: value}}}
        self.api.call("PATCH", "Job", f"/{self.name}", patch)

    def keep_crashes(self, pods: list[Object]) -> None:
        for pod in filter(has_crashed, pods):
            name, seen = pod["metadata"]["name"], evidence(pod)
            earlier, log = self.crashes.get(name, ({}, ""))
            if seen != earlier and not (earlier and is_deleted(pod)):
                self.crashes[name] = (seen, self.log_tail(pod, 8000) or log)

    def log_tail(self, pod: Object, limit: int) -> str:
        status, container = pod["status"], pod["spec"]["containers"][0]["name"]
        if not any("containerID" in item for item in status.get("containerStatuses", [])):
            unready = (item["name"] for item in status.get("initContainerStatuses", []) if not item.get("ready"))
            container = next(unready, container)
        suffix, tail = f"/{pod['metadata']['name']}/log?container={container}&tailLines=100", b""
        with contextlib.suppress(*NETWORK_ERRORS), self.api.open("GET", "Pod", suffix, timeout=5) as log:
            for chunk in iter(lambda: log.read(65536), b""):
                tail = (tail + chunk)[-65536:]
        text = "" if tail.startswith(NO_LOG) else tail.decode(errors="replace")
        return self.masked(text)[-limit:]

    def masked(self, text: str) -> str:
        for secret in self.plan["mask"]:
            text = text.replace(secret, "********")
        return text

    def with_message_masked(self, fields: Object) -> Object:
        return {**fields, "message": self.masked(fields["message"])} if "message" in fields else fields

    def record(self, verdict: Verdict, pods: list[Object]) -> Object:
        """Written before any clean-up: without it a restarted supervisor would train again."""
        kept = dict(list(self.crashes.items())[-RECORDED_PODS // 2 :])
        for pod in sorted(pods, key=lambda pod: (role_of(pod) not in self.plan["deciders"], pod["metadata"]["name"])):
            if len(kept) < RECORDED_PODS and pod["metadata"]["name"] not in kept:
                limit = 8000 if role_of(pod) in self.plan["deciders"] else 2000
                kept[pod["metadata"]["name"]] = (evidence(pod), self.log_tail(pod, limit))
        recorded: Object = {
            "version": 1,
            **dict(zip(("phase", "reason", "message"), verdict)),
            "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "pods": [seen for seen, _log in kept.values()],
            "logs": {name: log for name, (_seen, log) in kept.items() if log},
        }
        while len(json.dumps(recorded)) > 150_000 and recorded["logs"]:  # All annotations share 256 KiB.
            recorded["logs"].popitem()
        self.annotate("verdict", json.dumps(json.loads(json.dumps(recorded), object_hook=self.with_message_masked)))
        say(f"{verdict[0]}: {verdict[2]}")
        return recorded

    def finish(self, verdict: Object, workloads: dict[str, Object], pods: list[Object]) -> int | None:
        code = 0 if verdict["phase"] == "Succeeded" else EXIT_FAILED
        if self.plan["clean"] == "None" and verdict["reason"] != "DeadlineExceeded":
            return code
        for role, workload in workloads.items():
            self.clean_up(workload, [pod for pod in pods if role_of(pod) == role])
        return None if any(map(is_active, pods)) else code

    def clean_up(self, workload: Object, pods: list[Object]) -> None:
        """A role with finished pods to keep is stopped; any other is deleted."""
        if self.plan["clean"] != "All" and workload["kind"] == "Job" and not all(map(is_active, pods)):
            self.resize(workload, None)
            return
        # Before its controller does: the kubelet does not shorten a grace period that has begun.
        if "terminationGracePeriodSeconds" not in self.roles[role_of(workload)]["spec"]["template"]["spec"]:
            for pod in filter(is_active, pods):
                self.api.call("DELETE", "Pod", f"/{pod['metadata']['name']}", {"gracePeriodSeconds": STOP_SECONDS})
        name = workload["metadata"]["name"]
        self.api.call("DELETE", workload["kind"], f"/{name}", {"propagationPolicy": "Background"})

    def run(self) -> int:
        changed, interrupted = threading.Event(), []
        # A handler must not touch the event's lock, which the interrupted code may hold.
        signal.signal(signal.SIGTERM, lambda *_: interrupted.append(True))
        watched = [(kind, self.mine) for kind in (*self.kinds, "Pod")]
        for kind, query in (*watched, ("Job", f"fieldSelector=metadata.name%3D{self.name}")):
            threading.Thread(target=self.api.watch, args=(kind, query, changed), daemon=True).start()
        started, in_contact = time.monotonic(), False
        while True:
            changed.clear()
            told, self.is_held_up = bool(interrupted), False
            try:
                code = self.step(told)
                if code is not None:
                    return code
                in_contact = True
            except NETWORK_ERRORS as error:
                say(f"Retrying: {error}")
                self.is_held_up = True
                if not in_contact and time.monotonic() - started > FIRST_CONTACT_SECONDS:
                    return self.give_up(error)
            deadline = time.monotonic() + (2 if self.is_held_up else 30)
            while time.monotonic() < deadline and told == bool(interrupted) and not changed.wait(0.25):
                pass

    @staticmethod
    def give_up(error: Exception) -> int:
        """Not a verdict: roles may be training, and the next supervisor may find the cause mended."""
        with open("/dev/termination-log", "w", encoding="utf-8") as log:
            log.write("Forbidden" if getattr(error, "code", None) == 403 else str(error))
        return 1


def main() -> None:
    prefix = "KUBETRAIN_ROLE_"
    roles = {key[len(prefix) :].lower(): json.loads(os.environ[key]) for key in os.environ if key.startswith(prefix)}
    api = Api(os.environ["KUBETRAIN_NAMESPACE"])
    plan = json.loads(os.environ["KUBETRAIN_PLAN"])
    raise SystemExit(
        Supervisor(api, os.environ["KUBETRAIN_JOB_NAME"], os.environ["KUBETRAIN_JOB_UID"], plan, roles).run()
    )


if __name__ == "__main__":
    main()
