"""Simulated time, and the faults that can strike any call that the controller makes."""

import heapq
import itertools
import random
from collections import Counter, deque
from dataclasses import dataclass

import greenlet

from slipway.controller.config import CONNECTIONS


class Crash(BaseException):
    """The function dies. Nothing in the controller can catch this."""


class ServiceError(Exception):
    """A fault of the simulation's own making, as opposed to a bug in the controller."""


@dataclass(frozen=True)
class Faults:
    """Each is a probability: for a call, an event, a launch or a machine."""

    crash: float = 0
    cold_start: float = 0
    error: float = 0
    throttle: float = 0
    lag: float = 0
    lost_event: float = 0
    doubled_event: float = 0
    late_event: float = 0
    no_capacity: float = 0
    late_failure: float = 0
    bad_boot: float = 0
    dead_boot: float = 0
    hang: float = 0
    lost_node: float = 0
    wedged_job: float = 0
    interruption: float = 0


class History:
    """A value that can be read as it was a moment ago."""

    def __init__(self, value):
        self.versions = [(0, 0, value)]

    def set(self, now, value):
        self.versions = [*(v for v in self.versions[:-1] if v[0] > now - 3600), self.versions[-1]]
        self.versions.append((now, self.versions[-1][1] + 1, value))

    def at(self, moment):
        for since, number, value in reversed(self.versions):
            if since <= moment:
                return number, value
        return self.versions[0][1:]


class World:
    def __init__(self, seed, faults, start):
        self.random, self.faults, self.now = random.Random(seed), faults, start
        self.seen = Counter()
        """How often each fault struck, and other things that a test wants to know happened."""
        self.violations, self.broken = [], set()
        self.down = {}
        """For a service, when its outage ends."""
        self._threads = {}
        self.calls, self.crash_at = 0, None
        self._events, self._order = [], itertools.count()

    def clock(self):
        return self.now

    def after(self, delay, action, *arguments):
        heapq.heappush(self._events, (self.now + delay, next(self._order), action, arguments))

    def advance(self, seconds):
        end, events = self.now + seconds, self._events
        while events and events[0][0] <= end:
            self.now, _, action, arguments = heapq.heappop(events)
            action(*arguments)
        self.now = end

    def next_event(self):
        self.advance(max(self._events[0][0] - self.now, 0))

    def strikes(self, fault):
        chance = getattr(self.faults, fault)
        if chance and self.random.random() < chance:
            self.seen[fault] += 1
            return True
        return False

    def as_of(self, most_lag):
        return self.now - (self.random.uniform(0, most_lag) if self.strikes("lag") else 0)

    def violated(self, rule, detail):
        self.violations.append((rule, detail))
        self.broken.add(rule)

    def sleep(self, seconds):
        """One of the controller's threads waits, while the world and the other threads go on."""
        thread = greenlet.getcurrent()
        if thread in self._threads:
            self.after(seconds, thread.switch)
            thread.parent.switch()
        else:
            self.advance(seconds)

    def call(self, service, seconds, effect):
        """The world moves on during a call, and the call can fail either before or after it takes effect."""
        self.sleep(seconds)
        if self.now < self.down.get(service, 0):
            raise ServiceError(f"{service} is down")
        self.calls += 1
        if self.calls == self.crash_at or self.strikes("crash"):
            raise Crash
        if self.strikes("error"):
            if self.random.random() < 0.5:
                effect()
            raise ServiceError(f"{service} timed out")
        return effect()

    def each(self, function, items):
        """A thread pool whose threads interleave at every call, in an order that the seed fixes."""
        left = deque(items)

        def work():
            while left:
                function(left.popleft())

        assert not self._threads, "a thread that waits for its own pool can wait for ever"
        self._threads = {greenlet.greenlet(work): None for _ in range(min(len(left), CONNECTIONS))}
        try:
            for thread in self._threads:
                thread.switch()
            for thread in self._threads:
                while not thread.dead:
                    self.next_event()
        finally:
            for thread in self._threads:  # A crash takes every thread with it.
                thread.throw()
            self._threads = {}
        return []


class Lock:
    """In place of a threading.Lock that is held during a call, which would block the simulation's one real thread."""

    def __init__(self, world):
        self.world, self.held = world, False

    def __enter__(self):
        while self.held:
            self.world.sleep(0.05)
        self.held = True

    def __exit__(self, *error):
        self.held = False
