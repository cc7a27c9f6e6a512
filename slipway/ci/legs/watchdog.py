"""Stops a leg that has gone silent, or whose job is about to time out, after dumping where it is."""

import math
import subprocess
import time
from contextlib import suppress
from typing import Literal

from ..tasks import LegDefinition
from .cancellation import Cancellation
from .dumping import Dump, Dumper
from .log import Log
from .started import Started

Verdict = Literal["stalled", "late", "cancelled"]

_UPLOAD_SECONDS = 30
"""A leg is stopped this long before the job's timeout, so that the job can upload its results and end as failed."""
_DUMP_SECONDS = 15
"""The dump begins this long before that. The leg runs on meanwhile, and may still pass."""
_FETCH_SECONDS = 90
"""py-spy is fetched this long before a dump may be due."""
_STOP_SECONDS = 60
_CANCELLED_STOP_SECONDS = 7
"""That leaves 3 to save the results before the runner kills the step."""


class Watchdog:
    def __init__(self, leg: LegDefinition, deadline: float, log: Log, cancellation: Cancellation) -> None:
        self._log, self._cancellation, self._dumper = log, cancellation, Dumper()
        self._patience = leg.stall_minutes * 60 or math.inf
        most = leg.timeout_minutes * 60 / 4
        self.stop_at = deadline - min(_UPLOAD_SECONDS, most)
        self._dump_at = self.stop_at - min(_DUMP_SECONDS, most)
        self._has_begun, self._alive_at, self._asked_at = False, 0.0, 0.0
        self._signs: object = None
        self._records_elsewhere: dict[str, int] = {}
        self.verdict: Verdict | None = None
        """Why the leg was stopped, if it was."""
        self.dump: Dump | None = None

    def watch(self, leg: Started) -> int | None:
        """Return the leg's status, or None if it was stopped. From then on, no signal interrupts the step."""
        try:
            self._wait(leg)
            self._cancellation.may_interrupt = False
        except KeyboardInterrupt:
            self.verdict = self.verdict or "cancelled"
        finally:
            if (status := leg.process.poll()) is None:
                self._stop(leg)
        if status == 0 and self.verdict != "cancelled":
            self.verdict = None  # It ended well while it was dumped.
        return None if self.verdict else status

    def _wait(self, leg: Started) -> None:
        while not _ends_within(leg, min(1, self._patience / 10)):
            silence = self._silence(leg)
            may_stall = silence > max(self._patience / 2, self._patience - _FETCH_SECONDS)
            if leg.has_stacks and (may_stall or time.monotonic() > self._dump_at - _FETCH_SECONDS):
                self._dumper.fetch()
            if silence >= self._patience:
                self.verdict, has_time = "stalled", time.monotonic() + _DUMP_SECONDS < self._dump_at
                self.dump = self._dumper.take(leg, _DUMP_SECONDS * (2 if has_time else 1))
                return
            if time.monotonic() > self._dump_at:
                self.dump = self._dumper.take(leg, _DUMP_SECONDS) if leg.has_begun() else None
                self.verdict = None if _ends_within(leg, self.stop_at - time.monotonic()) else "late"
                return

    def _silence(self, leg: Started) -> float:
        """Return for how many seconds no rank has printed, or begun or finished a test."""
        if self._patience == math.inf or not (self._has_begun or leg.has_begun()):
            return 0
        self._has_begun, now = True, time.monotonic()
        if (signs := (self._log.size, leg.pulse(), leg.records_here())) != self._signs:
            self._signs, self._alive_at = signs, now
        # Asking the other ranks costs more, so that is done only now and then during a silence, and at its end.
        if now - max(self._alive_at, self._asked_at) > self._patience / 10 or now - self._alive_at >= self._patience:
            known = self._records_elsewhere
            self._records_elsewhere, self._asked_at = known | leg.records_elsewhere(), time.monotonic()
            if self._records_elsewhere != known:
                self._alive_at = time.monotonic()
        return now - self._alive_at

    def _stop(self, leg: Started) -> None:
        until = min(time.monotonic() + _STOP_SECONDS, max(self.stop_at, time.monotonic()) + _UPLOAD_SECONDS / 2)
        leg.stop()
        while time.monotonic() < min(until, self._cancellation.received_at + _CANCELLED_STOP_SECONDS):
            if _ends_within(leg, 0.1):
                return


def _ends_within(leg: Started, seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        leg.process.wait(seconds)
    return leg.process.returncode is not None
