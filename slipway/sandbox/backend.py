"""The sandbox's Pulumi file backend, and what a killed `pulumi` leaves in it."""

import json
from collections.abc import Iterator
from pathlib import Path

from .state import State


class Backend:
    def __init__(self, state: State) -> None:
        self._root = state.backend / ".pulumi"
        self._processes = state.processes

    def has(self, stack_name: str) -> bool:
        return any(self._checkpoints(stack_name))

    def cut_short(self, stack_name: str) -> bool:
        """Return whether the state holds a request whose outcome Pulumi never learned."""
        return any(
            json.loads(path.read_text())["checkpoint"].get("latest", {}).get("pending_operations")
            for path in self._checkpoints(stack_name)
        )

    def lock_holders(self) -> list[int]:
        """Return the ids of the processes that hold a lock. The locks of dead ones are removed."""
        holders = []
        for lock in self._root.glob("locks/**/*.json"):
            try:
                pid = json.loads(lock.read_text())["pid"]
            except FileNotFoundError:
                continue
            if self._processes.is_ours(pid):
                holders.append(pid)
            else:
                lock.unlink(missing_ok=True)
        return holders

    def _checkpoints(self, stack_name: str) -> Iterator[Path]:
        return self._root.glob(f"stacks/*/{stack_name}.json")
