"""Records each of unittest's tests as it starts and ends, also under runners that build on it, such as absltest."""

import contextlib
import sys
from typing import Any

_OUTCOMES = {"errors": "failed", "failures": "failed", "skipped": "skipped", "expectedFailures": "skipped"}
"""By the result's list that has such tests."""

Record: Any = sys.modules["_slipway_record"].Record


def start(folder: str) -> None:
    results, runs = sys.modules["unittest.result"].TestResult, {}

    def follow(name: str) -> None:
        method = getattr(results, name)

        def followed(result: Any, *arguments: Any, **options: Any) -> Any:
            with contextlib.suppress(Exception):
                if name == "startTestRun" and Record.is_due():
                    runs[id(result)] = _Run(Record(folder), result)
                elif id(result) in runs:
                    getattr(runs.pop(id(result)) if name == "stopTestRun" else runs[id(result)], name)(*arguments)
            return method(result, *arguments, **options)

        setattr(results, name, followed)

    for name in ("startTestRun", "startTest", "stopTest", "stopTestRun"):
        follow(name)


class _Run:
    def __init__(self, record: Any, result: Any) -> None:
        self._record, self._result, self._seen = record, result, dict.fromkeys(_OUTCOMES, 0)
        self._running = ""
        record.begin(record.checkout)

    def startTest(self, test: Any) -> None:  # noqa: N802
        self.stopTest()  # A project's own result class may keep that call from us.
        self._running = self._id(test)
        self._record.write(event="start", id=self._running)

    def stopTest(self, test: Any = None) -> None:  # noqa: N802
        reported, id, self._running = self._report_the_new(), self._running, ""
        if id and not isinstance(sys.exc_info()[1], KeyboardInterrupt):
            if id not in reported:
                self._record.report(id, "call", "passed")
            self._record.report(id, "teardown", "passed")

    def stopTestRun(self) -> None:  # noqa: N802
        self.stopTest()
        self._record.close()

    def _report_the_new(self) -> "list[str]":
        """Return their ids. A class or module that skips or fails as a whole is in the lists too."""
        ids = []
        for name, outcome in _OUTCOMES.items():
            entries = getattr(self._result, name)
            for test, text in entries[self._seen[name] :]:
                whole = getattr(test, "test_case", test) if type(test).__name__ == "_SubTest" else test
                if whole is test or outcome == "failed":
                    ids.append(self._id(whole))
                    self._record.report(ids[-1], "call", outcome, text, traceback=text)
            self._seen[name] = len(entries)
        return ids

    def _id(self, test: Any) -> str:
        """Return pytest's, if the test has a file of its own."""
        module, group = type(test).__module__, type(test).__qualname__
        file, (_, found, name) = getattr(sys.modules[module], "__file__", ""), test.id().partition(f"{module}.{group}.")
        if not (file and found) or module.startswith("unittest."):
            return str(test.id())
        return f"{self._record.relative(file)}::{group}::{name}"
