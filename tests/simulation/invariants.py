"""What must hold in every history. It is judged by what the programs really did."""

from .objects import condition, has_ended, is_deleted, name_of, replica_of, uid_of


class BrokenInvariantError(AssertionError):
    pass


def require(holds, invariant, why):
    if not holds:
        raise BrokenInvariantError(f"{invariant}: {why}")


class Invariants:
    def __init__(self, world):
        self.world, self.shape = world, world.shape
        #: By a pod's UID: when something other than the job first went for it.
        self.disturbed = {}
        #: The pods that showed their program's finish before that, and those that reached the phase Succeeded so.
        self._showed, self._succeeded = set(), set()
        self._before_verdict = None

    def disturb(self, pod):
        self.disturbed.setdefault(uid_of(pod), self.world.clock.now)

    def on_pod(self, pod):
        if is_deleted(pod) or uid_of(pod) in self.disturbed:
            return
        for trainer in self.world.trainers:
            if trainer.fate == "finished" and uid_of(trainer.sandbox.pod) == uid_of(pod):
                states = {each["name"]: each["state"] for each in pod["status"].get("containerStatuses", ())}
                if "terminated" in states.get(trainer.container, {}):
                    self._showed.add(trainer)
                if pod["status"]["phase"] == "Succeeded":
                    self._succeeded.add(trainer)

    def on_start(self, new):
        for old in self.world.trainers:
            if old.replica == new.replica:
                # Nobody can stop a program on a node that does not answer.
                was_cut_off = old.node.outages != old.outages
                require(not old.is_running or was_cut_off, "second training", f"{new.replica} runs twice at once")
        if new.replica in self.shape.deciding:
            owner = new.sandbox.pod["metadata"]["ownerReferences"][0]["uid"]
            is_late = self._before_verdict is not None and owner not in self._before_verdict
            require(not is_late, "second training", f"{new.replica} starts after the verdict")
            needed = self.shape.deciding if self.shape.vital else [new.replica]
            require(not self._is_known_done(needed), "second training", f"{new.replica} starts after it had finished")

    def on_ledger(self, ledger):
        spent = ledger.get("crashes", 0) + sum(ledger.get("seat_crashes", {}).values())
        require(spent <= self._crashes(), "spent retry", f"{spent} spent, after {self._crashes()} crashes")

    def on_verdict(self, verdict):
        self._before_verdict = {uid_of(job) for job in self.world.store.all("Job")}
        if verdict["phase"] == "Succeeded":
            finished = {trainer.replica for trainer in self.world.trainers if trainer.fate == "finished"}
            for replica in self.shape.deciding[:1] if self.shape.is_elastic else self.shape.deciding:
                require(replica in finished, "false success", f"{replica} has not finished")
        elif not self._has_given_up_starting():
            limit = int(self.world.job.backoff_limit)
            require(self._crashes() > limit, "false failure", f"{verdict['reason']}, after {self._crashes()} crashes")

    def when_suspended(self):
        for trainer in self.world.trainers:
            require(not self._holds_a_gpu(trainer), "leaked pod", f"{trainer.replica} runs in a suspended job")

    def at_the_end(self):
        world = self.world
        require(world.verdict, "stuck job", "there is no verdict")
        wanted = "Complete" if world.verdict["phase"] == "Succeeded" else "Failed"
        require(condition(world.anchor, wanted), "stuck job", f"the anchor is not {wanted}")
        for pod in world.store.all("Pod"):
            is_ours = replica_of(pod) != "supervisor" or world.nodes[pod["spec"]["nodeName"]].is_reachable
            require(not is_ours or (has_ended(pod) and not is_deleted(pod)), "leaked pod", f"{name_of(pod)} is left")
        for trainer in world.trainers:
            require(not self._holds_a_gpu(trainer), "leaked pod", f"{trainer.replica} still runs")

    def _holds_a_gpu(self, trainer):
        return trainer.is_running and trainer.node.is_reachable

    def _crashes(self):
        return sum(trainer.fate == "crashed" for trainer in self.world.trainers) + self.world.over_limit

    def _has_given_up_starting(self):
        started = {uid_of(trainer.sandbox.pod) for trainer in self.world.trainers}
        return len(self.disturbed.keys() - started) >= 10

    def _is_known_done(self, replicas):
        """Whether they finished together, and the cluster has shown that beyond doubt."""
        known = {trainer for trainer in self._showed if self._is_beyond_doubt(trainer)}
        return any({each.replica for each in (one, *one.peers) if each in known} >= set(replicas) for one in known)

    def _is_beyond_doubt(self, trainer):
        """Once its pod has gone, only the runner's exit code tells a finish from a stop."""
        is_counted = trainer in self._succeeded and self.world.job.command == "string"
        if uid_of(trainer.sandbox.pod) in self.disturbed and not is_counted:
            return False
        # A program may also save and exit 0 because a peer was taken away, and times are in whole seconds.
        taken = (self.disturbed.get(uid_of(peer.sandbox.pod)) for peer in trainer.peers if self.shape.vital)
        return all(when is None or int(when) > int(trainer.ended) for when in taken)
