"""Works out what a leg's tests did, says so, and saves the record from which the run's table is made."""

import os
import signal
from collections import Counter
from pathlib import Path

from ..job import summary, tell
from ..tasks import LegDefinition
from . import artifact, carrier, hooks, junit, masking, record, sessions
from .dumping import Dump
from .log import OUT_OF_MEMORY, Log
from .measurements import Measurements
from .outcomes import Sources, Test
from .stopping import CANCELLED, Stop
from .watchdog import Verdict

ALL_SKIPPED = "all-skipped"

_JUNIT = artifact.RESULTS / "junit.xml"
_ANNOTATIONS = 9  # GitHub shows ten errors of a step, and the last is the leg's own.
_NO_TESTS_COLLECTED = 5
_LONGEST_SUMMARY = 1 << 20
_LONGEST_NAME, _LONGEST_MESSAGE = 300, 1500
_NOT_REACHED = (
    "Slipway's plugin did not reach pytest, so a kill would name no test. If the command sets PYTHONPATH, "
    f'keep what that holds, as in PYTHONPATH="$PYTHONPATH{os.pathsep}src".'
)


class Results:
    def __init__(self, leg: LegDefinition) -> None:
        self._leg, self.outcome, self.cause, self.seconds = leg, "stopped", "", 0.0
        self.log, self._sources = Log(), Sources(leg.workdir)
        self._exported = masking.among_exports(hooks.exported(leg).values())
        self._learn_secrets()
        self._sessions: list[sessions.Session] = []
        self._tests: list[Test] = []
        self._counts = Counter[str]()
        self._measurements, self._workdir = Measurements(), leg.workdir
        self._stop: Stop | None = None
        artifact.clear()
        self._save_record()  # It stands if this step is killed.

    def _learn_secrets(self) -> None:
        self._secrets = [*masking.of_the_job(), *self._exported, *self.log.masks]
        self._masker = masking.Masker(self._secrets)

    def read(self, workdir: str, status: int | None) -> None:
        self._learn_secrets()
        self._sources, self._workdir = Sources(workdir), workdir
        self._sessions = sessions.read(status == 0, self._stop.records if self._stop else {})
        files = [file for file in artifact.result_files() if file.suffix == ".xml" and not self._is_ours(file)]
        others = junit.read(files, self._sources, (pair for each in self._sessions for pair in each.tests.items()))
        self._tests = list({test.name: test for test in (*sessions.tests_of(self._sessions), *others)}.values())
        self._counts.update(test.outcome for test in self._tests)
        if self.log.totals and not self._sessions:
            tell("notice", _NOT_REACHED)
        if self.log.totals and not self._sessions and not self._tests:
            self._tests = list(self.log.failures.values())
            # Of several, nothing tells which ran the same tests.
            self._counts.update(self.log.totals[0] if len(self.log.totals) == 1 else {})
        for text in carrier.summaries():
            _add_to_summary(f"{self._masker.text(text)}\n")

    def note_stop(self, verdict: Verdict, dump: Dump | None, workdir: str) -> None:
        """Say why the watchdog stopped the leg, and where that was."""
        self._learn_secrets()
        self._stop = Stop(self._leg, verdict, dump, workdir, self._masker.text)
        self._stop.announce(self.log.errors)
        self.outcome = "stopped" if verdict == "cancelled" else "failed"
        self.cause = f"The leg {self._leg.name} {self._stop.cause}."
        self._save_record()

    @property
    def any_passed(self) -> bool:
        return any(counts["passed"] or counts["flaky"] for counts in (self._counts, *self.log.totals))

    @property
    def is_untested(self) -> bool:
        """Whether it ran tests, passed none, and may not end so."""
        ran_tests = self._tests or self.log.totals
        return bool(ran_tests) and not self.any_passed and self._leg.required and ALL_SKIPPED not in self._leg.allow

    @property
    def was_cut_short(self) -> bool:
        """Whether a test never ended. A library that calls exit(0) leaves the rest unrun, and the status 0."""
        lacks_an_end = not all(session.is_complete for session in self._sessions)
        return self._leg.required and lacks_an_end and any(test.was_running for test in self._tests)

    def explain(self, status: int | None) -> str:
        """Annotate the failures, and return the sentences that say why the leg ended. None is a stopped one's."""
        cause = self._cause(status)
        failures = self._with("failed")
        for test in (test for test in failures if test.was_running):
            test.message = f"This was running when the leg {cause}.\n{test.message}".strip()
        self._annotate("error", failures[: _ANNOTATIONS - bool(self._stop)], "The test failed.")
        running = [test for test in failures if test.was_running]
        if self.is_untested and not running and (status == 0 or (status == _NO_TESTS_COLLECTED and not failures)):
            return (
                f"The leg {self._leg.name} passed no test: {self._tally()}.{self._why_skipped()} "
                f"If it may end so, give it `allow: [{ALL_SKIPPED}]`."
            )
        if not (named := running or failures):
            return f"The leg {self._leg.name} {cause}."
        where = f"{'while running' if running else 'at'} {self._line(named[0].name)}"
        more = f" and {len(named) - 1} more" if named[1:] else ""
        so_far = f" Until then: {self._tally(len(running))}." if running else ""
        return f"The leg {self._leg.name} {cause}, {where}{more}.{so_far}"

    def save(self) -> None:
        """The most wanted comes first, since a cancelled step has only seconds."""
        self._save_record()
        self._annotate("warning", self._with("flaky"), "The test did not end.", "Flaky: it passed on a retry.\n")
        files = [file for file in artifact.result_files() if file != record.FILE]
        is_whole = [session.is_complete for session in self._sessions] == [True]
        if self._sessions and (_JUNIT not in files or (self._is_ours(_JUNIT) and not is_whole)):
            recorded = {test.name for session in self._sessions for test in session.tests.values()}
            document = junit.document([test for test in self._tests if test.name in recorded])
            artifact.write(_JUNIT, self._masker.content(document))
            files = [file for file in files if file != _JUNIT]
        for file in sorted(files, key=lambda file: file.stat().st_size):
            artifact.copy(file, self._masker, file)
        self._measurements.save(self._workdir, self._secrets)

    def _is_ours(self, file: Path) -> bool:
        """pytest's own junit.xml has only the last run, and is missing after a kill."""
        return file == _JUNIT and any(session.is_asked_for_junit for session in self._sessions)

    def _cause(self, status: int | None) -> str:
        if status is None:
            return self._stop.cause if self._stop else CANCELLED
        if status and self._leg.nodes and self.log.nodes_verdict:
            return f"failed: {self._line(self.log.nodes_verdict).removesuffix('.')}"
        if not status:
            return "ended with status 0"
        # A shell adds 128 to the number of the signal that ended a program, and Python negates it.
        status = 128 - status if status < 0 else status
        killer = next((each for each in signal.Signals if each == status - 128), None)
        details = [f"{killer.name}: {signal.strsignal(killer)}"] if killer else []
        if self.log.ran_out_of_memory:
            details.append(OUT_OF_MEMORY)
        elif killer and killer.name == "SIGKILL":
            details.append("the usual cause is a lack of memory")
        return f"failed with status {status}" + (f" ({'; '.join(details)})" if details else "")

    def _tally(self, running: int = 0) -> str:
        counts = (self._counts or sum(self.log.totals, Counter())) - Counter(failed=running)
        return ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())) or "no test had ended"

    def _why_skipped(self) -> str:
        reasons = Counter(test.reason for test in self._with("skipped") if test.reason).most_common(1)
        return "".join(f' The usual reason is "{self._line(reason)}".' for reason, _ in reasons)

    def _with(self, outcome: str) -> list[Test]:
        return sorted((test for test in self._tests if test.outcome == outcome), key=lambda test: not test.was_running)

    def _line(self, text: str) -> str:
        return " ".join(self._masker.text(text).splitlines())[:_LONGEST_NAME]

    def _message(self, test: Test) -> str:
        return self._masker.text(test.message)[:_LONGEST_MESSAGE]

    def _annotate(self, level: str, tests: list[Test], default: str, opening: str = "") -> None:
        for test in tests[:_ANNOTATIONS]:
            title = f"{self._leg.name}: {self._line(test.name)}"
            tell(level, opening + (self._message(test) or default), **self._sources.place_of(test), title=title)

    def _save_record(self) -> None:
        own_python = [".".join(self._leg.python.split(".")[:2])] if self._leg.python and not self._leg.image else []
        details = {
            "began": True,
            "stalled": bool(self._stop and self._stop.verdict == "stalled"),
            "stuck": self._stop.where if self._stop else "",
            "seconds": round(self.seconds),
            "pythons": sorted({self._masker.text(session.python) for session in self._sessions}) or own_python,
            "counts": self._counts,
            "failures": {self._line(test.name): self._message(test) for test in self._with("failed")},
            "flaky": {self._line(test.name): self._message(test) for test in self._with("flaky")},
        }
        record.write(self._leg, self.outcome, self._masker.text(self.cause), **details)


def _add_to_summary(markdown: str) -> None:
    """GitHub drops the whole of a step's summary that is too long, and with it any stacks."""
    file = Path(os.environ.get("GITHUB_STEP_SUMMARY", os.devnull))
    if (file.stat().st_size if file.exists() else 0) + len(markdown.encode()) < _LONGEST_SUMMARY:
        summary(markdown, logged=False)
    else:
        tell("warning", "What the leg wrote to GITHUB_STEP_SUMMARY is left out, since GitHub takes only 1 MiB.")
