"""The commands of a script. Each method is one, and takes its words as text. One that finds no target does nothing."""

from .objects import condition, has_ended, is_deleted, name_of, replica_of
from .world import SIDECAR

#: Longer than the longest back-off of a supervisor and of a retry together.
PATIENCE_SECONDS = 1800
TRAINING_SECONDS = 15


class Commands:
    def __init__(self, world):
        self.world, self.store, self.clock = world, world.store, world.clock

    def wait(self, seconds):
        self.clock.run(float(seconds))

    # What programs do.

    def finish(self, replica="all"):
        for trainer in self._trainers(replica):
            trainer.finish()

    def crash(self, replica):
        for trainer in self._trainers(replica):
            trainer.crash(3)

    def exhaust_memory(self, replica):
        """A child is killed, and its parent exits 0."""
        for trainer in self._trainers(replica):
            trainer.crash(0, "OOMKilled")

    def crash_sidecar(self, replica):
        for sandbox in self._sandboxes(replica):
            if SIDECAR in sandbox.processes:
                sandbox.processes[SIDECAR].exit(1)

    # What takes a pod away. Those that have ended can be deleted too.

    def evict(self, replica):
        for pod in self._taking(replica):
            self.store.disrupt(pod, "EvictionByEvictionAPI")

    def preempt(self, replica):
        for pod in self._taking(replica, lambda pod: not has_ended(pod) and "nodeName" in pod["spec"]):
            self.store.disrupt(pod, "PreemptionByScheduler")

    def delete(self, replica):
        for pod in self._taking(replica):
            self.store.delete("Pod", name_of(pod))

    def press(self, replica):
        """Its node is short of disk, and the kubelet picks this pod."""
        message = "The node was low on resource: ephemeral-storage. Container has larger consumption of it."
        for sandbox in self._sandboxes(replica):
            self.world.invariants.disturb(sandbox.pod)
            sandbox.evict("Evicted", message, is_disruption=True)

    def overfill(self, replica):
        """It exceeds a limit of its own, for which the kubelet sets no condition."""
        for sandbox in self._sandboxes(replica):
            self.world.invariants.disturb(sandbox.pod)
            self.world.invariants.overfilled += 1
            message, pod = 'Usage of EmptyDir volume "scratch" exceeds the limit "1Gi".', sandbox.pod["metadata"]
            if sandbox.node.is_reachable and not sandbox.is_stopping:
                event = {"involvedObject": {"uid": pod["uid"]}, "message": message}
                self.world.events.append(event)
                sandbox.evict("Evicted", message, is_disruption=False)

    # What happens to nodes. The last one that answers is spared.

    def cut_off(self, name):
        """Its programs run on."""
        node, world = self.world.nodes[name], self.world
        if node.is_reachable and sum(each.is_reachable for each in world.nodes.values()) > 1:
            node.cut_off()
            world.node_controller.miss(node)
            for trainer in world.trainers:
                trainer.miss_silent_peers()

    def power_off(self, name):
        self.cut_off(name)
        if not self.world.nodes[name].is_reachable:
            self.world.nodes[name].power_off()

    def shut_down(self, name):
        """As a spot node does: the kubelet stops its pods itself."""
        for sandbox in self._sandboxes():
            if sandbox.node.name == name:
                self.world.invariants.disturb(sandbox.pod)
                sandbox.evict("Terminated", "Pod was terminated for a node shutdown.", is_disruption=True, grace=15)
        self.clock.after(16, self.power_off, name)

    def remove(self, name):
        self.power_off(name)
        node = self.world.nodes[name]
        if not node.is_reachable and not node.is_removed:
            node.is_removed = True
            self.world.node_controller.remove(node)

    def bring_back(self, name):
        node = self.world.nodes[name]
        if not node.is_reachable and not node.is_removed:
            node.come_back()
            for trainer in self.world.trainers:
                self.clock.after(1, trainer.join)
            for process in self.world.supervisors:
                if process.node is node:
                    process.break_watches(1)

    # What happens to the control plane and to the supervisor.

    def delay_job_controller(self, seconds):
        self.world.job_controller.behind_until = self.clock.now + float(seconds)

    def break_watches(self, seconds):
        for process in self.world.supervisors:
            process.break_watches(float(seconds))

    def kill_supervisor(self, after=None):
        """At once, or after so many calls."""
        for process in self.world.supervisors:
            if after is None:
                process.kill()
            else:
                process.mishap = int(after), "kill", 0

    def stall_supervisor(self, seconds, after):
        """What it has read by then is stale when it goes on."""
        for process in self.world.supervisors:
            process.mishap = int(after), "stall", float(seconds)

    def lose_reply(self, after):
        for process in self.world.supervisors:
            process.mishap = int(after), "lose-reply", 0

    # What the user does.

    def suspend(self):
        """As the task does, which does not rely on the supervisor to stop the roles."""
        if self.world.verdict:
            return
        for job in self.store.all("Job"):
            if not condition(job, "Complete", "Failed", "FailureTarget"):
                self.store.patch("Job", name_of(job), {"spec": {"suspend": True}})
        for servers in self.store.all("StatefulSet"):
            self.store.patch("StatefulSet", name_of(servers), {"spec": {"replicas": 0}})
        for pod in self.store.all("Pod"):
            if not has_ended(pod):
                self.world.invariants.disturb(pod)

    def delete_role(self, role):
        self.world.invariants.has_lost_a_role = True
        self.store.delete("Job", f"{name_of(self.world.anchor)}-{role}")

    def resume(self):
        self.store.patch("Job", name_of(self.world.anchor), {"spec": {"suspend": False}})

    def settle(self):
        """No further fault comes, and programs finish when they can. Nodes that are lost stay so."""
        world = self.world
        for process in world.supervisors:
            process.mishap = None
        if world.anchor["spec"].get("suspend"):
            self.clock.run(120)
            if not world.is_strict and any(process.has_a_role_to_stop for process in world.supervisors):
                self.suspend()  # See limits/killed-while-suspended.txt.
                self.clock.run(120)
            world.invariants.when_suspended()
            self.resume()
        deadline = self.clock.now + PATIENCE_SECONDS
        while self.clock.now < deadline and not condition(world.anchor, "Complete", "Failed"):
            self.clock.run(TRAINING_SECONDS)
            for trainer in self._trainers("all"):
                if self.clock.now - trainer.began > 10:
                    trainer.finish()
        self.clock.run(500)
        world.invariants.at_the_end()

    def _trainers(self, replica):
        return [each for each in self.world.trainers if each.is_running and replica in ("all", each.replica)]

    def _sandboxes(self, replica=None):
        nodes = (node for node in self.world.nodes.values() if node.is_reachable)
        found = (each for node in nodes for each in node.sandboxes.values() if each.is_running and not each.is_stopping)
        return [sandbox for sandbox in found if replica in (None, replica_of(sandbox.pod))]

    def _taking(self, replica, is_eligible=lambda _pod: True):
        pods = [pod for pod in self.store.all("Pod") if replica_of(pod) == replica and is_eligible(pod)]
        for pod in pods:
            self.world.invariants.disturb(pod)
        return [pod for pod in pods if not is_deleted(pod)]
