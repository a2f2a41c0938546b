"""A node and its kubelet: runs containers, stops them, and reports on them a little later."""

from .objects import has_ended, is_deleted, name_of, uid_of, with_condition

START_SECONDS, REPORT_SECONDS = 1, 0.5


class Process:
    """What runs in a container. As it is, a sidecar: it runs until it is told to stop, and then exits 0."""

    def __init__(self, sandbox, container):
        self.sandbox, self.container, self.clock = sandbox, container, sandbox.node.clock
        self.started_at, self.ending = self.clock.stamp(), None

    @property
    def is_running(self):
        return self.ending is None

    def terminate(self):
        self.exit(0)

    def kill(self, reason="Error"):
        self.exit(255 if reason == "Unknown" else 137, reason)

    def exit(self, code, reason=None):
        if self.is_running:
            reason = reason or ("Error" if code else "Completed")
            times = {"startedAt": self.started_at, "finishedAt": self.clock.stamp()}
            self.ending = {"exitCode": code, "reason": reason, **times}
            self.clock.once_after(REPORT_SECONDS, self.sandbox.report)


class Sandbox:
    """One pod on its node. It can outlive the pod's object."""

    def __init__(self, node, pod):
        self.node, self.pod, self.processes = node, pod, {}
        self.created, self.is_stopping = node.clock.now, False
        #: If the kubelet stopped the pod by itself: its reason and message, and when it set DisruptionTarget.
        self.verdict, self.disrupted_at = {}, None

    @property
    def is_running(self):
        return any(process.is_running for process in self.processes.values())

    @property
    def is_over_its_limit(self):
        return bool(self.verdict) and not self.disrupted_at

    @property
    def restarts_in_place(self):
        return self.pod["spec"].get("restartPolicy", "Always") == "Always" and not self.is_stopping

    def start(self):
        if self.node.is_reachable and not self.is_stopping and (not self.processes or self.restarts_in_place):
            for container in self.pod["spec"]["containers"]:
                name = container["name"]
                if name not in self.processes or not self.processes[name].is_running:
                    self.processes[name] = self.node.run(self, name)
            self.node.clock.once_after(REPORT_SECONDS, self.report)

    def stop(self, grace):
        """A grace period that has begun is not shortened."""
        if self.is_stopping:
            return
        self.is_stopping, clock = True, self.node.clock
        for container in self.pod["spec"]["containers"]:
            if process := self.processes.get(container["name"]):
                hook = container.get("lifecycle", {}).get("preStop", {}).get("sleep", {}).get("seconds", 0)
                clock.after(min(hook, grace), process.terminate)
                clock.after(max(grace, min(hook, grace) + 2), process.kill)
        clock.once_after(REPORT_SECONDS, self.report)

    def evict(self, reason, message, is_disruption, grace=2):
        if not self.is_stopping:
            self.verdict = {"reason": reason, "message": message}
            self.disrupted_at = self.node.clock.stamp() if is_disruption else None
            self.stop(grace)

    def report(self):
        store = self.node.store
        pod = store.get("Pod", name_of(self.pod), uid_of(self.pod))
        if pod is None or not self.node.is_reachable:
            return
        if not has_ended(pod):
            pod = store.patch("Pod", name_of(pod), {"status": self._status(pod)})
        if is_deleted(pod) and has_ended(pod):
            store.delete("Pod", name_of(pod), grace=0)

    def _status(self, pod):
        now, phase = self.node.clock.stamp(), self._phase()
        names = sorted(container["name"] for container in pod["spec"]["containers"])
        statuses = [self._container_status(name) for name in names]
        conditions, is_ready = pod["status"].get("conditions", []), all(each["ready"] for each in statuses)
        for kind in ("ContainersReady", "Ready"):
            conditions = with_condition(conditions, kind, is_ready, now, None if is_ready else "ContainersNotReady")
        if self.disrupted_at and phase in ("Succeeded", "Failed"):
            conditions = with_condition(conditions, "DisruptionTarget", True, self.disrupted_at, "TerminationByKubelet")
        # The kubelet's reason belongs to the phase Failed. It is dropped where the containers then exit 0.
        verdict = self.verdict if phase == "Failed" else {}
        status = {"phase": phase, "containerStatuses": statuses, "conditions": conditions, **verdict}
        return {**status, "startTime": pod["status"].get("startTime", now)}

    def _phase(self):
        if not self.processes:
            return "Failed" if self.is_stopping else "Pending"
        if self.is_running or self.restarts_in_place:
            return "Running"
        return "Failed" if any(process.ending["exitCode"] for process in self.processes.values()) else "Succeeded"

    def _container_status(self, name):
        process, status = self.processes.get(name), {"name": name, "restartCount": 0, "ready": False}
        if process is None:
            unknown = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}
            return {**status, "state": unknown if self.is_stopping else {"waiting": {"reason": "ContainerCreating"}}}
        state = {"terminated": process.ending} if process.ending else {"running": {"startedAt": process.started_at}}
        return {**status, "state": state, "ready": process.is_running, "containerID": f"{uid_of(self.pod)}/{name}"}


class Node:
    def __init__(self, name, store, run):
        """`run` makes the process of a sandbox's container."""
        self.name, self.store, self.clock, self.run = name, store, store.clock, run
        self.is_reachable, self.is_tainted, self.is_removed, self.returns = True, False, False, 0
        self.sandboxes = {}
        store.watchers.append(self._notice)

    def cut_off(self):
        self.is_reachable = False

    def power_off(self):
        for sandbox in self.sandboxes.values():
            for process in sandbox.processes.values():
                process.kill("Unknown")

    def come_back(self):
        self.is_reachable, self.is_tainted = True, False
        self.returns += 1
        for pod in self.store.all("Pod"):
            self._notice(None, pod)
        for uid, sandbox in self.sandboxes.items():
            self._sync(uid)
            self.clock.once_after(REPORT_SECONDS, sandbox.report)

    def _notice(self, old, new):
        pod = new or old
        if pod["kind"] == "Pod" and pod["spec"].get("nodeName") == self.name and self.is_reachable:
            if uid_of(pod) not in self.sandboxes:
                self.sandboxes[uid_of(pod)] = Sandbox(self, pod)
            elif self.sandboxes[uid_of(pod)].is_stopping or not is_deleted(pod):
                return
            self.clock.once_after(0.1, self._sync, uid_of(pod))

    def _sync(self, uid):
        sandbox = self.sandboxes[uid]
        pod = self.store.get("Pod", name_of(sandbox.pod), uid)
        if not self.is_reachable:
            return
        if pod is None or is_deleted(pod):
            sandbox.stop(pod["metadata"]["deletionGracePeriodSeconds"] if pod else 0)
        else:
            sandbox.report()
            self.clock.once_after(START_SECONDS, sandbox.start)
