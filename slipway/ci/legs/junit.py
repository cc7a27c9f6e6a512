"""Reads the JUnit XML that any test runner left, and writes it for the tests that the plugin recorded."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from ..changes import tracked
from ..job import tell
from .outcomes import Sources, Test, explanation

_RANKING = ("skipped", "passed", "failed")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def request(command: str) -> list[str]:
    """Return the shell lines that ask for JUnit XML from a pytest which the plugin does not reach.

    They follow the carrier's. The option would replace one of the project's own, and is refused after `-p no:junitxml`.
    """
    settings = (Path(file) for file in tracked() if file.endswith((".ini", ".toml", ".cfg", ".sh", "Makefile")))
    texts = (command, *(file.read_text("utf-8", "replace") for file in settings if file.is_file()))
    if any(re.search("junit-?xml", text) for text in texts):
        return []
    return [
        "export SLIPWAY_JUNIT_OPTION=\"'--junitxml=$slipway_checkout/test-results/junit.xml'\"",
        'export PYTEST_ADDOPTS="$SLIPWAY_JUNIT_OPTION ${PYTEST_ADDOPTS:-}"',
    ]


def read(files: Iterable[Path], sources: Sources, recorded: Iterable[tuple[str, Test]]) -> list[Test]:
    """Return each test once, since every rank may have run it, and none that is `recorded` by pytest's id."""
    known: dict[str, Test] = {}
    for id, test in sorted(recorded, key=lambda pair: bool(pair[1].message)):
        for alias in (id, f"__main__::{id.partition('::')[2]}"):  # unittest may have run the file as a script.
            known[".".join(filter(None, _group_and_name(alias)))] = test
    tests: dict[str, Test] = {}
    for case in _cases(files):
        parts = [*filter(None, case.get("classname", "").split(".")), case.get("name", "")]
        key, test = ".".join(parts), _test(case, sources)
        # --junit-prefix puts more before the name.
        if same := next(filter(None, (known.get(".".join(parts[start:])) for start in range(len(parts)))), None):
            if test.outcome != "failed" or same.message:
                continue
            test.name = same.name
        if key not in tests or _RANKING.index(test.outcome) > _RANKING.index(tests[key].outcome):
            tests[key] = test
    return list(tests.values())


def _cases(files: Iterable[Path]) -> Iterator[ElementTree.Element]:
    for file in files:
        try:
            # An interrupted pytest ends with a case that has no name.
            yield from (case for case in ElementTree.parse(file).iter("testcase") if case.get("name"))
        except (ElementTree.ParseError, OSError, ValueError, LookupError) as error:
            tell("warning", f"{file} cannot be read, so its tests are not counted: {error}")


def _test(case: ElementTree.Element, sources: Sources) -> Test:
    group, name = case.get("classname", ""), case.get("name", "")
    problem = next((child for child in case if child.tag in ("failure", "error")), None)
    if problem is None:
        return Test(f"{group}::{name}", "passed" if case.find("skipped") is None else "skipped")
    return Test(_id(group, name, sources), "failed", *explanation(problem.get("message", ""), problem.text or ""))


def _id(group: str, name: str, sources: Sources) -> str:
    """A module that cannot be imported has no group, and its own name as the test's."""
    parts = (group or name).split(".")
    for end in range(len(parts), 0, -1):
        if file := sources.find("/".join(parts[:end]) + ".py"):
            return "::".join([file, *parts[end:], name]) if group else file
    return f"{group}::{name}" if group else name


def _group_and_name(id: str) -> tuple[str, str]:
    """Return what pytest calls a test in JUnit XML."""
    address, bracket, parameters = id.partition("[")
    path, *rest = address.split("::")
    *group, name = path.removesuffix(".py").replace("/", "."), *rest
    return ".".join(group), name + bracket + parameters


def document(tests: list[Test]) -> bytes:
    counts = Counter(test.outcome for test in tests)
    totals = {"tests": len(tests), "failures": counts["failed"], "errors": 0, "skipped": counts["skipped"]}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {"name": "pytest"} | {key: str(n) for key, n in totals.items()})
    for test in tests:
        group, name = _group_and_name(test.name)
        case = ElementTree.SubElement(suite, "testcase", classname=group, name=name, time=f"{test.seconds:.3f}")
        if tag := {"failed": "failure", "flaky": "flakyFailure", "skipped": "skipped"}.get(test.outcome):
            ElementTree.SubElement(case, tag, message=test.message or test.reason).text = test.traceback
    return _NOT_IN_XML.sub("?", ElementTree.tostring(root, encoding="unicode")).encode()
