"""How one test ended, and where in the checkout it failed."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath, PurePosixPath
from typing import Literal

Outcome = Literal["passed", "flaky", "skipped", "failed"]

COLOUR = re.compile(r"(?:\x1b|#x1B)\[[\d;]*m")
_FRAME = re.compile(r'^(\S.*?\.py):(\d+):|^(?:E)? +File "(.+?\.py)", line (\d+)', re.MULTILINE)


@dataclass
class Test:
    name: str
    """As pytest would be given it at the top of the checkout."""
    outcome: Outcome
    message: str = ""
    traceback: str = ""
    seconds: float = 0.0
    reason: str = ""
    """Why it was skipped."""
    was_running: bool = False
    """Whether it began and never ended."""


def explanation(message: str, traceback: str) -> tuple[str, str]:
    """Return both without colours. Where pytest gives no message, the traceback's marked lines stand for one."""
    message, traceback = COLOUR.sub("", message), COLOUR.sub("", traceback)
    if message in ("", "collection failure"):
        message = "\n".join(re.findall(r"(?m)^E {3}(.*)", traceback)) or traceback
    return message.strip(), traceback


class Sources:
    """The Python files of the checkout, which the leg had at `workdir`."""

    def __init__(self, workdir: str) -> None:
        self._workdir, self._found = workdir, dict[str, str]()

    def find(self, path: str) -> str:
        """Return the checkout's file with this path, or "". pytest may have run in a subfolder."""
        if path not in self._found:
            tail = f"/{PurePosixPath(PurePath(path).as_posix().removeprefix(f'{self._workdir}/'))}"
            self._found[path] = min((file for file in self._files if f"/{file}".endswith(tail)), key=len, default="")
        return self._found[path] if "site-packages/" not in self._found[path] else ""

    def place_of(self, test: Test) -> dict[str, str]:
        """Return the file and line for an annotation: the deepest in the test's own file, or else in any other."""
        own = self.find(test.name.partition("::")[0])
        frames = [(self.find(a or b), m or n) for a, m, b, n in _FRAME.findall(test.traceback)]
        frames = [frame for frame in frames if own and frame[0] == own] or [frame for frame in frames if frame[0]]
        file, line = frames[-1] if frames else (own, "")
        return {key: value for key, value in (("file", file), ("line", line)) if value}

    @cached_property
    def _files(self) -> list[str]:
        # Not from git, which would obey whatever the leg has written to .git/config.
        return [file.as_posix() for file in Path().rglob("*.py")]
