"""Simulated time. It jumps from one event to the next."""

import functools
import heapq
import itertools
import time

EPOCH = 1_767_225_600


@functools.cache
def timestamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(EPOCH + seconds))


class Clock:
    def __init__(self):
        self.now = 0.0
        self._events, self._order, self._waiting = [], itertools.count(), set()

    def stamp(self, later=0):
        """As Kubernetes writes times: in whole seconds, so that close events tie."""
        return timestamp(int(self.now + later))

    def after(self, seconds, action, *arguments):
        heapq.heappush(self._events, (round(self.now + seconds, 2), next(self._order), action, arguments))

    def once_after(self, seconds, action, *arguments):
        """As a work queue does, it drops a request that is already waiting with the same delay."""
        key = seconds, action, arguments
        if key not in self._waiting:
            self._waiting.add(key)
            self.after(seconds, self._take, key)

    def _take(self, key):
        self._waiting.remove(key)
        key[1](*key[2])

    def run(self, seconds, until=lambda: False):
        end = round(self.now + seconds, 2)
        while self._events and self._events[0][0] <= end:
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
            if until():
                return
        self.now = end
