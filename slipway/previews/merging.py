"""Merges a pull request into the default branch inside git's object store, so that none of it is checked out."""

import base64
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from slipway.errors import UserError


@dataclass(frozen=True)
class Entry:
    """One path that differs. A rename is a deletion and an addition."""

    path: str
    old_mode: str
    new_mode: str


@dataclass(frozen=True)
class Checkout:
    """A clone with its whole history, at the default branch."""

    folder: Path

    def fetch(self, commit: str, token: str) -> None:
        basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        header = {"AUTHORIZATION": f"Authorization: Basic {basic}"}
        fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "origin", commit)
        self._git("--config-env=http.extraheader=AUTHORIZATION", *fetch, env=header)

    def merge(self, commit: str) -> str | None:
        """Return the tree that merging would give, or None on a conflict."""
        done = self._run("merge-tree", "--write-tree", "--allow-unrelated-histories", "HEAD", commit)
        return None if done.returncode == 1 and done.stdout else _output(done).split()[0]

    def differences(self, tree: str) -> list[Entry]:
        """Return every path that differs. GitHub's API would stop at 3,000 files, and does not give modes."""
        raw = self._git("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", "HEAD", tree)
        fields = raw.split("\0")[:-1]
        return [Entry(path, *facts[1:].split()[:2]) for facts, path in zip(fields[::2], fields[1::2], strict=True)]

    def pack(self, tree: str, archive: Path) -> None:
        self._git("archive", "--format=tar", f"--output={archive}", f"{tree}^{{tree}}")

    def _git(self, *argv: str, env: dict[str, str] | None = None) -> str:
        return _output(self._run(*argv, env=env))

    def _run(self, *argv: str, env: dict[str, str] | None = None) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(["git", *argv], cwd=self.folder, env=os.environ | (env or {}), capture_output=True)


def _output(done: subprocess.CompletedProcess[bytes]) -> str:
    if done.returncode:
        raise UserError(f"`{' '.join(done.args)}` failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")
