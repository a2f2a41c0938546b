"""The users' programs. They know what really happened, which is what the invariants go by."""

from .kubelet import Process
from .objects import replica_of, uid_of

SAVE_SECONDS = 0.2
#: How soon a program notices that a peer has ended, and that one has fallen silent.
RESET_SECONDS, TIMEOUT_SECONDS = 1, 20
#: For how long an elastic worker looks for a first worker that has finished.
RENDEZVOUS_SECONDS = 60


class Trainer(Process):
    def __init__(self, sandbox, container, world):
        super().__init__(sandbox, container)
        self.world, self.job, self.shape = world, world.job, world.shape
        self.replica, self.uid, self.node = replica_of(sandbox.pod), uid_of(sandbox.pod), sandbox.node
        self.created, self.began, self.ended = sandbox.created, self.clock.now, None
        #: `finished`, `crashed` (its own fault), `abandoned` (for want of a peer) or `stopped`.
        self.fate = None
        self.was_told = False
        #: The first peer that it has lost and cannot do without.
        self.missed = None
        self.returns = self.node.returns
        self.peers = []
        world.log(f"{self.replica} starts on {self.node.name}")
        self.join()
        if self.shape.is_elastic:
            self.clock.after(RENDEZVOUS_SECONDS, self._give_up_joining)

    @property
    def was_cut_off(self):
        return not self.node.is_reachable or self.node.returns > self.returns

    @property
    def was_taken_away(self):
        return self.was_told and not self.sandbox.is_over_its_limit

    @property
    def holds_a_gpu(self):
        return self.is_running and self.node.is_reachable

    @property
    def can_be_joined(self):
        return self.is_running and not (self.was_told or self.missed)

    def join(self):
        for other in self.world.trainers if self.can_be_joined else ():
            if (
                other.can_be_joined
                and other.replica != self.replica
                and other not in self.peers
                and self._reaches(other)
            ):
                self.peers.append(other)
                other.peers.append(self)

    @property
    def can_finish(self):
        if not self.is_running or self.missed or self.replica in self.shape.serving:
            return False
        there = {
            peer.replica for peer in self.peers if peer.fate == "finished" or (peer.is_running and self._reaches(peer))
        }
        return there >= set(self.shape.vital) - {self.replica}

    def finish(self):
        if self.can_finish:
            self._end("finished", 0, "finishes")

    def crash(self, code, reason=None):
        self._end("crashed", code, "is out of memory" if reason else "crashes", reason)

    def terminate(self):
        self.was_told = True
        if self.job.sigterm != "ignores":
            code = 0 if self.job.sigterm == "exits-0" else 143
            self.clock.after(SAVE_SECONDS, self._end, "stopped", code, "stops")

    def kill(self, reason="Error"):
        if reason == "Unknown":
            self._end("stopped", 255, "dies with its node", reason)
        else:
            self._end("stopped", 137, "is killed")

    def miss_silent_peers(self):
        self.clock.after(TIMEOUT_SECONDS, self._time_out)

    def _time_out(self):
        for peer in self.peers if self.job.alone != "hangs" else ():
            if peer.is_running and peer.replica in self.shape.vital and not self._reaches(peer):
                self._lose(peer, 0)

    def _give_up_joining(self):
        first = [each for each in self.world.trainers if each.replica in self.shape.vital]
        if self.replica not in self.shape.vital and first and first[-1].fate == "finished" and not self.can_finish:
            self._end("abandoned", 1, "finds nobody to join")

    def _reaches(self, peer):
        return peer.node is self.node or (peer.node.is_reachable and self.node.is_reachable)

    def _lose(self, peer, seconds):
        if not self.missed and self.job.alone != "hangs":
            code = 0 if self.job.alone == "exits-0" and peer.was_taken_away and self._reaches(peer) else 1
            self.clock.after(seconds, self._end, "abandoned", code, "misses a peer")
        self.missed = self.missed or peer

    def _end(self, fate, code, words, reason=None):
        if not self.is_running:
            return
        if self.job.command == "string" and code not in (137, 255):  # The runner has the last word.
            code = 143 if self.was_told else 137 if reason == "OOMKilled" else code
        self.fate, self.ended = fate, self.clock.now
        self.exit(code, reason)
        self.world.log(f"{self.replica} {words}: exit {code}")
        if self.replica in self.shape.vital and fate != "finished":
            for peer in self.peers:
                peer._lose(self, RESET_SECONDS if self._reaches(peer) else TIMEOUT_SECONDS)
        if self.sandbox.restarts_in_place:
            self.clock.after(10, self.sandbox.start)
