"""What must hold in every history. It is judged by what the programs really did.

An invariant is waived only where Kubernetes gives no means to keep it. `scripts/limits/` shows each such case.
"""

from .objects import condition, has_ended, is_deleted, name_of, owner_of, replica_of, uid_of

#: After so many interruptions in a row of pods that had not begun, a job may give up.
MOST_STALLS = 10


class BrokenInvariantError(AssertionError):
    pass


def require(holds, invariant, why):
    if not holds:
        raise BrokenInvariantError(f"{invariant}: {why}")


class Invariants:
    def __init__(self, world):
        self.world, self.shape = world, world.shape
        #: By a pod's UID: its replica, and when something other than the job first went for it.
        self._disturbed = {}
        #: The programs whose pods showed their finish before that, and those whose pods had succeeded by then.
        self._shown, self._succeeded = set(), set()
        self._jobs_at_the_verdict = None
        self.overfilled, self.has_lost_a_role = 0, False

    def disturb(self, pod):
        self._disturbed.setdefault(uid_of(pod), (replica_of(pod), self.world.clock.now))

    def on_pod(self, pod):
        if condition(pod, "DisruptionTarget"):
            self.disturb(pod)
        if is_deleted(pod) or uid_of(pod) in self._disturbed:
            return
        for trainer in self.world.trainers:
            if trainer.fate == "finished" and trainer.uid == uid_of(pod):
                states = {each["name"]: each["state"] for each in pod["status"].get("containerStatuses", ())}
                if "terminated" in states.get(trainer.container, {}):
                    self._shown.add(trainer)
                if pod["status"]["phase"] == "Succeeded":
                    self._succeeded.add(trainer)

    def on_start(self, new):
        for old in self.world.trainers:
            # Nobody can stop a program on a node that does not answer.
            if old.replica == new.replica and not old.was_cut_off:
                require(not old.is_running, "second training", f"{new.replica} runs twice at once")
        if new.replica in self.shape.deciding:
            jobs = self._jobs_at_the_verdict
            is_in_time = jobs is None or owner_of(new.sandbox.pod)["uid"] in jobs
            require(is_in_time, "second training", f"{new.replica} starts after the verdict")
            needed = self.shape.deciding if self.shape.vital else [new.replica]
            require(not self._have_finished(needed), "second training", f"{new.replica} starts after it had finished")

    def on_ledger(self, ledger):
        spent = ledger.get("crashes", 0) + sum(ledger.get("seat_crashes", {}).values())
        require(spent <= self._crashes(), "spent retry", f"{spent} spent, after {self._crashes()} crashes")

    def on_verdict(self, verdict):
        self._jobs_at_the_verdict = {uid_of(job) for job in self.world.store.all("Job")}
        if verdict["phase"] == "Succeeded":
            done = {each.replica for each in self.world.trainers if each.fate == "finished"}
            for replica in self.shape.deciding[:1] if self.shape.is_elastic else self.shape.deciding:
                require(replica in done, "false success", f"{replica} has not finished")
        elif verdict["reason"] == "RoleDeleted":
            require(self.has_lost_a_role, "false failure", "nobody deleted a role")
        elif len(self._disturbed.keys() - {trainer.uid for trainer in self.world.trainers}) < MOST_STALLS:
            limit = int(self.world.job.backoff_limit)
            require(self._crashes() > limit, "false failure", f"{verdict['reason']}, after {self._crashes()} crashes")

    def when_suspended(self):
        for trainer in self.world.trainers:
            require(not trainer.holds_a_gpu, "leaked pod", f"{trainer.replica} runs in a suspended job")

    def at_the_end(self):
        world = self.world
        require(world.verdict, "stuck job", "there is no verdict")
        wanted = "Complete" if world.verdict["phase"] == "Succeeded" else "Failed"
        require(condition(world.anchor, wanted), "stuck job", f"the anchor is not {wanted}")
        for pod in world.store.all("Pod"):
            require(has_ended(pod) and not is_deleted(pod), "leaked pod", f"{name_of(pod)} is left")
        for trainer in world.trainers:
            require(not trainer.holds_a_gpu, "leaked pod", f"{trainer.replica} still runs")

    def _crashes(self):
        return self.overfilled + sum(
            each.fate == "crashed" or self._looks_crashed(each) for each in self.world.trainers
        )

    def _have_finished(self, replicas):
        """Whether they finished together, and the cluster shows that beyond doubt."""
        known = {
            trainer for trainer in self._shown if self._still_shows(trainer) and not self._may_be_cut_short(trainer)
        }
        return any({each.replica for each in (one, *one.peers) if each in known} >= set(replicas) for one in known)

    def _still_shows(self, trainer):
        """Once its pod has gone, a Job's count tells a finish from a stop only under the runner."""
        is_counted = trainer in self._succeeded and self.world.job.command == "string"
        return is_counted or trainer.uid not in self._disturbed or self.world.was_watched_since(trainer.ended)

    def _may_be_cut_short(self, trainer):
        """A program may exit 0 because a peer was taken away and is not back. Times are in whole seconds."""
        return bool(self.shape.vital) and any(
            replica != "supervisor"
            and uid != trainer.uid
            and trainer.created - 1 <= when
            and (when < int(trainer.ended) + 1 or not self.world.was_watched_since(trainer.ended))
            and not any(peer.replica == replica and peer.began > when for peer in trainer.peers)
            for uid, (replica, when) in self._disturbed.items()
        )

    def _looks_crashed(self, trainer):
        """It gave up on a peer behind a cut, which healed before a supervisor could find it."""
        if self.world.is_strict or trainer.fate != "abandoned" or trainer.missed is None:
            return False
        healed = [each for each in (trainer, trainer.missed) if each.node.returns > each.returns]
        return bool(healed) and (trainer in healed or not self.world.was_watched_since(trainer.ended))
