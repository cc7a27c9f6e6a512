"""When GitHub will cancel this job. Its timeout began before any of our steps."""

import math
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from ..job import temporary


def of_the_job(timeout_minutes: float) -> float:
    """Return it by the monotonic clock, which neither a correction of the time nor a laptop's sleep moves."""
    return time.monotonic() - _age() + timeout_minutes * 60 if timeout_minutes else math.inf


def in_unix_time(deadline: float) -> float:
    return deadline - time.monotonic() + time.time()


def _age() -> float:
    """The runner starts a worker as it takes a job, before "Set up job", and a step is that worker's child.

    Elsewhere than on Linux, or under another runner, the earliest trace is the launcher that the action `start` wrote.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            name, _, rest = Path(f"/proc/{os.getppid()}/stat").read_bytes().rpartition(b")")
            if name.endswith(b"(Runner.Worker"):
                return time.clock_gettime(time.CLOCK_BOOTTIME) - int(rest.split()[19]) / os.sysconf("SC_CLK_TCK")
    with suppress(OSError):
        return time.time() - temporary("slipway-bin", "slipway-ci").stat().st_mtime
    return 0
