"""Failures on request: server errors, rate limits, a read that lags, a request that hangs, and a slow network."""

import math
import re
import threading
import time
from dataclasses import dataclass, field

from .errors import Refusal
from .limits import PrimaryLimit, SecondaryLimit
from .records import FaultKind


@dataclass
class Fault:
    kind: FaultKind
    method: str | None
    path: str
    skip: int
    times: int
    every: int
    seconds: float
    seen: int = 0

    def strikes(self, method: str, path: str, write: bool) -> bool:
        if self.method not in (None, method, "WRITE" if write else None) or not re.search(self.path, path):
            return False
        self.seen += 1
        turn, offset = divmod(self.seen - self.skip - 1, self.every)
        return offset == 0 and 0 <= turn < self.times

    def refusal(self) -> Refusal:
        if self.kind == "rate_limit":
            return PrimaryLimit(math.ceil(time.time() + self.seconds))
        if self.kind == "secondary_rate_limit":
            return SecondaryLimit(math.ceil(self.seconds))
        return Refusal(502, "Server Error")


@dataclass
class Hold:
    request: str
    ended: threading.Event = field(default_factory=threading.Event)
    resume: bool = False


@dataclass
class Faults:
    planned: list[Fault] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)
    latency: float = 0
    """The seconds that every request waits, as if for the network."""

    def match(self, method: str, path: str, write: bool) -> Fault | None:
        striking = [fault for fault in self.planned if fault.strikes(method, path, write)]
        return striking[0] if striking else None

    def hold(self, request: str) -> bool:
        """Block until the faults are cleared. True if the request is then to go on."""
        hold = Hold(request)
        self.holds.append(hold)
        hold.ended.wait()
        return hold.resume

    def clear(self, resume: bool = False) -> None:
        self.planned.clear()
        while self.holds:
            hold = self.holds.pop()
            hold.resume = resume
            hold.ended.set()
