"""Keeps a leg's test results, annotates its failures, and writes the record from which the run's table is made."""

import contextlib
import json
import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from ..job import tell
from ..tasks import LegDefinition
from . import junit

_FOLDER = Path("test-results")
_POLL_SECONDS = 0.02
_ANNOTATIONS = 9  # GitHub shows ten errors of a step, and the last is the leg's own.
_LONGEST_NAME, _LONGEST_MESSAGE = 300, 1500


class Results:
    def __init__(self, leg: LegDefinition, secrets: Iterable[str]) -> None:
        self._leg, self.outcome, self.cause, self.seconds = leg, "stopped", "", 0.0
        self._tests: list[junit.Test] = []
        parts = {line.strip() for secret in secrets for line in secret.splitlines()} - {""}
        self._secrets = sorted(parts | {repr(part)[1:-1] for part in parts}, key=len, reverse=True)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Every pytest of the command writes junit.xml, so keep each version that a later one replaces."""
        ended, versions = threading.Event(), dict[int, bytes]()

        def watch() -> None:
            while not ended.wait(_POLL_SECONDS):
                with contextlib.suppress(OSError, ElementTree.ParseError):
                    file = _FOLDER / "junit.xml"
                    if file.is_file() and (written := file.stat().st_mtime_ns) not in versions:
                        ElementTree.fromstring(content := file.read_bytes())
                        versions[written] = content

        (watcher := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
            kept = {file.read_bytes() for file in _xml_files()}
            for number, content in enumerate(dict.fromkeys(versions.values()), 1):
                if content not in kept:
                    _write(f"junit.earlier{number}.xml", content)

    def read(self, workdir: str) -> None:
        self._tests = junit.read(_xml_files(), workdir)
        # GitHub masks secrets in logs and summaries, but not in an artifact or an issue.
        for test in self._failures:
            test.name = " ".join(self._masked(test.name).splitlines())[:_LONGEST_NAME]
            test.message = self._masked(test.message)[:_LONGEST_MESSAGE]

    def annotate(self) -> None:
        for test in self._failures[:_ANNOTATIONS]:
            place = {key: str(value) for key, value in (("file", test.file), ("line", test.line)) if value}
            tell("error", test.message or "The test failed.", **place, title=f"{self._leg.name}: {test.name}")

    @property
    def any_passed(self) -> bool:
        return any(test.outcome == "passed" for test in self._tests)

    def headline(self) -> str:
        """Return the end of the sentence that says that the leg failed."""
        if not (failures := self._failures):
            return ""
        return f", at {failures[0].name}" + (f" and {len(failures) - 1} more" if failures[1:] else "")

    def save(self) -> None:
        record = {
            "leg": self._leg.name,
            "wheel": self._leg.wheel,
            "required": self._leg.required,
            "outcome": self.outcome,
            "cause": self._masked(self.cause),
            "seconds": round(self.seconds),
            "counts": Counter(test.outcome for test in self._tests),
            "failures": {test.name: test.message for test in self._failures},
        }
        _write("slipway-leg.json", json.dumps(record, indent=1).encode())

    @property
    def _failures(self) -> list[junit.Test]:
        return [test for test in self._tests if test.outcome == "failed"]

    def _masked(self, text: str) -> str:
        return re.sub("|".join(map(re.escape, self._secrets)), "***", text) if self._secrets else text


def _xml_files() -> list[Path]:
    return sorted(file for file in _FOLDER.rglob("*.xml") if file.is_file())


def _write(name: str, content: bytes) -> None:
    """The leg may have left a link here, which could lead to any file of the runner's."""
    try:
        if _FOLDER.is_symlink():
            _FOLDER.unlink()
        _FOLDER.mkdir(exist_ok=True)
        (_FOLDER / name).unlink(missing_ok=True)
        (_FOLDER / name).write_bytes(content)
    except OSError as error:
        tell("warning", f"The run's summary will lack results of this leg: {error}")
