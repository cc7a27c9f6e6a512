"""What one command in a sandbox costs: time, memory and requests to GitHub."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from slipway.sandbox.github import Request
from slipway.sandbox.sandbox import Sandbox


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    requests: list[Request]
    output: str

    @property
    def writes(self) -> list[Request]:
        return [request for request in self.requests if request.write]


def measure(box: Sandbox, *argv: str | Path, env: Mapping[str, str] | None = None) -> Cost:
    """Run a command, which must succeed. Its memory is the most that it and its descendants held at one time."""
    box.github.clear_requests()
    peak, cpu_by_pid = 0, {}
    with tempfile.TemporaryFile("w+") as log, ThreadPoolExecutor(1) as pool:
        started = time.monotonic()
        process = box.spawn(*argv, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        ending = pool.submit(lambda: (process.wait(), time.monotonic()))
        while not ending.done():
            resident = 0
            for member in _family(process.pid):
                with suppress(psutil.Error):
                    resident += member.memory_info().rss
                    cpu_by_pid[member.pid] = sum(member.cpu_times()[:2])
            peak = max(peak, resident)
            time.sleep(min(0.25, 0.01 + (time.monotonic() - started) / 50))
        log.seek(0)
        output = log.read()
    status, ended = ending.result()
    if status:
        sys.exit(f"{' '.join(map(os.fspath, argv))} ended with status {status}:\n{output[-5000:]}")
    return Cost(ended - started, sum(cpu_by_pid.values()), peak / 1e6, box.github.requests(bodies=False), output)


def _family(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    return []
