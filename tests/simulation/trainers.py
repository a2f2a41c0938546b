"""The users' programs. They know what really happened, which is what the invariants go by."""

from .kubelet import Process
from .objects import replica_of

SAVE_SECONDS = 0.2
#: How soon a program notices that a peer has ended, and that one has fallen silent.
RESET_SECONDS, TIMEOUT_SECONDS = 1, 20


class Trainer(Process):
    def __init__(self, sandbox, container, world):
        super().__init__(sandbox, container)
        self.world, self.job, self.shape = world, world.job, world.shape
        self.replica, self.node = replica_of(sandbox.pod), sandbox.node
        #: `finished`, `crashed` (its own fault), `abandoned` (for want of a peer) or `stopped`.
        self.fate, self.ended = None, None
        self.was_told, self.is_abandoned = False, False
        self.began, self.outages = self.clock.now, self.node.outages
        self.peers = [other for other in world.trainers if other.can_be_joined and other.replica != self.replica]
        for other in self.peers:
            other.peers.append(self)
        world.log(f"{self.replica} starts on {self.node.name}")

    @property
    def can_be_joined(self):
        return self.is_running and not (self.was_told or self.is_abandoned)

    @property
    def can_finish(self):
        if not self.is_running or self.is_abandoned or self.replica in self.shape.serving:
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
        silent = (peer for peer in self.peers if peer.is_running and not self._reaches(peer))
        if self.job.alone == "crashes" and any(peer.replica in self.shape.vital for peer in silent):
            self._abandon(0)

    def _reaches(self, peer):
        return peer.node is self.node or (peer.node.is_reachable and self.node.is_reachable)

    def _abandon(self, seconds):
        self.is_abandoned = True
        if self.job.alone == "crashes":
            self.clock.after(seconds, self._end, "abandoned", 1, "misses a peer")

    def _end(self, fate, code, words, reason=None):
        if not self.is_running:
            return
        if self.was_told and self.job.command == "string" and code not in (137, 255):
            code = 143  # The runner's.
        self.fate, self.ended = fate, self.clock.now
        self.exit(code, reason)
        self.world.log(f"{self.replica} {words}: exit {code}")
        if self.replica in self.shape.vital and fate != "finished":
            for peer in self.peers:
                peer._abandon(RESET_SECONDS if self._reaches(peer) else TIMEOUT_SECONDS)
        if self.sandbox.restarts_in_place:
            self.clock.after(10, self.sandbox.start)
