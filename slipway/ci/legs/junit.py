"""Reads the JUnit XML files that pytest writes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from ..job import tell

_OUTCOMES = ("passed", "skipped", "failed")
_FRAME = re.compile(r'^(\S.*?\.py):(\d+):|^(?:E)? +File "(.+?\.py)", line (\d+)', re.MULTILINE)
_COLOUR = re.compile(r"#x1B\[[\d;]*m")


@dataclass
class Test:
    name: str
    outcome: str
    message: str = ""
    file: str = ""
    line: int = 0


def read(files: Iterable[Path], workdir: str) -> list[Test]:
    """Return each test once, with its worst outcome: every rank of a leg may have run it."""
    checkout, tests = _Checkout(workdir), dict[tuple[str, str], Test]()
    for case in _cases(files):
        key, test = (case.get("classname", ""), case.get("name", "")), _test(case, checkout)
        if key not in tests or _OUTCOMES.index(test.outcome) > _OUTCOMES.index(tests[key].outcome):
            tests[key] = test
    return list(tests.values())


def _cases(files: Iterable[Path]) -> Iterator[ElementTree.Element]:
    for file in files:
        try:
            # An interrupted pytest ends with a case that has no name.
            yield from (case for case in ElementTree.parse(file).iter("testcase") if case.get("name"))
        except (ElementTree.ParseError, OSError, ValueError, LookupError) as error:
            tell("warning", f"{file} cannot be read, so its tests are not counted: {error}")


def _test(case: ElementTree.Element, checkout: "_Checkout") -> Test:
    group, name = case.get("classname", ""), case.get("name", "")
    problem = next((child for child in case if child.tag in ("failure", "error")), None)
    if problem is None:
        return Test(name, "passed" if case.find("skipped") is None else "skipped")
    traceback, message = (_COLOUR.sub("", text or "") for text in (problem.text, problem.get("message")))
    if message in ("", "collection failure"):
        message = "\n".join(re.findall(r"(?m)^E {3}(.*)", traceback)) or traceback
    # A module that cannot be imported has no class name, and its own as the test's name.
    file, classes = checkout.module(group or name)
    if file:
        name = "::".join([file, *classes, name]) if group else file
    elif group:
        name = f"{group}::{name}"
    frames = [(checkout.find(a or b), int(m or n)) for a, m, b, n in _FRAME.findall(traceback)]
    frames = [frame for frame in frames if frame[0] and frame[0] == file] or [frame for frame in frames if frame[0]]
    return Test(name, "failed", message.strip(), *(frames[-1] if frames else (file, 0)))


class _Checkout:
    def __init__(self, workdir: str) -> None:
        self._workdir, self._found = workdir, dict[str, str]()

    def find(self, path: str) -> str:
        """Return the checkout's file with this path, or "". pytest may have run in a subfolder."""
        if path not in self._found:
            tail = f"/{PurePosixPath(path.removeprefix(f'{self._workdir}/'))}"
            self._found[path] = min((file for file in self._files if f"/{file}".endswith(tail)), key=len, default="")
        return self._found[path] if "site-packages/" not in self._found[path] else ""

    def module(self, dotted: str) -> tuple[str, list[str]]:
        """Split `tests.test_a.TestB` into its file and its classes."""
        parts = dotted.split(".")
        for end in range(len(parts), 0, -1):
            if file := self.find("/".join(parts[:end]) + ".py"):
                return file, parts[end:]
        return "", parts

    @cached_property
    def _files(self) -> list[str]:
        # Not from git, which would obey whatever the leg has written to .git/config.
        return [file.as_posix() for file in Path().rglob("*.py")]
