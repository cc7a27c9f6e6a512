"""Starting processes so that any later command can find and end them, with all that they started in turn.

Each runs in a session of its own, which its descendants stay in even after it dies, and the session's id is
recorded. The system may reuse an id, so a session counts as ours only if a member's environment names this sandbox.
"""

import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

MARKER = "SLIPWAY_SANDBOX"
_GRACE_SECONDS = 5


class Processes:
    def __init__(self, sandbox_folder: Path) -> None:
        self._mark = str(sandbox_folder)
        self._records = sandbox_folder / "sessions"

    def spawn(self, argv: Sequence[str | Path], env: Mapping[str, str], **options: Any) -> subprocess.Popen[Any]:
        self._records.mkdir(exist_ok=True)
        process = subprocess.Popen(argv, env={**env, MARKER: self._mark}, start_new_session=True, **options)
        (self._records / str(process.pid)).touch()
        return process

    def is_ours(self, pid: int) -> bool:
        """Return whether `pid` is a live process of this sandbox."""
        try:
            return psutil.Process(pid).environ().get(MARKER) == self._mark
        except psutil.Error:
            return False

    def end(self, *sessions: int) -> None:
        """End every process of these sessions but the caller: politely at first, then by force."""
        deadline = time.monotonic() + _GRACE_SECONDS
        ours = [session for session in sessions if any(self.is_ours(member.pid) for member in _members([session]))]
        asked = set()
        while members := _members(ours):
            for process in members:
                with suppress(psutil.NoSuchProcess):
                    if time.monotonic() > deadline:
                        process.kill()
                    elif process not in asked:
                        process.terminate()
                        asked.add(process)
            time.sleep(0.05)
        for session in set(sessions) - {os.getsid(0)}:
            (self._records / str(session)).unlink(missing_ok=True)

    def end_all(self) -> None:
        self.end(*self._sessions())

    def end_orphans(self) -> None:
        """End what is left of commands that were killed."""
        self.end(*(session for session in self._sessions() if not self.is_ours(session)))

    def _sessions(self) -> list[int]:
        return [int(record.name) for record in self._records.glob("*")]


def _members(sessions: Sequence[int]) -> list[psutil.Process]:
    members = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if pid != os.getpid() and os.getsid(pid) in sessions:
                process = psutil.Process(pid)
                if process.status() != psutil.STATUS_ZOMBIE:
                    members.append(process)
    return members
