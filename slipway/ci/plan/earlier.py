"""What a pull request's other runs have done already, so that a label or an edit repeats none of it."""

import os
from functools import cache
from pathlib import Path

from ..job import output, temporary
from ..tasks import Task
from .pulls import Pull, payload
from .runs import Result, Run, download, runs_on, standing

_WOKEN_BY = "github-actions[bot]"


class Earlier:
    """The results for the same pull request, head and base."""

    def __init__(self, pull: Pull | None, pipeline: str) -> None:
        self.idle_runs: dict[str, int] = {}
        self._this, results = Run.this(), list[Result]()
        self._artifacts = cache(lambda run: Run(run, 0).artifacts())
        # People close and reopen a pull request to have it tested again.
        is_afresh = self._this.attempt == 1 and payload().get("action") == "reopened"
        for run in runs_on(pull.head) if pull and not is_afresh else ():
            if pull and run.is_for(pull) and run.id != self._this.id:
                results += (own := run.results())
                if run.conclusion and not own:
                    self.idle_runs[str(run.id)] = run.attempt
        is_by_hand = self._this.attempt > 1 and os.environ.get("GITHUB_TRIGGERING_ACTOR") != _WOKEN_BY
        own = self._this.results() if pull and self._this.attempt > 1 else []
        last = standing([*results, *own]).values()
        first = self._first_attempt_kept(pipeline) if own else 1
        self.passed = {
            result.task: result
            for result in last
            if result.outcome == "passed" and not result.has_skips
            if result.run != self._this.id or result.attempt >= first
        }
        self.failed = {result.task: result for result in last if result.outcome == "failed" and not is_by_hand}
        """Whoever re-runs the plan wants these tried again."""

    def _first_attempt_kept(self, pipeline: str) -> int:
        """A re-run of all jobs asks for this run's own work again. It shows, since it deletes the run's artifacts."""
        prefix = f"plan-{pipeline}-"
        names = (name.removeprefix(prefix) for name in self._this.artifacts() if name.startswith(prefix))
        return min((int(name.partition("-")[0]) for name in names), default=self._this.attempt)

    def fetch_results(self, leg: Task) -> None:
        """Get the coverage data of a leg that passed in another run."""
        self._fetch(leg, "results", temporary("earlier", f"results-{leg.name}"))

    def fetch_files(self, leg: Task) -> None:
        """Get what such a leg hands on."""
        self._fetch(leg, "files", temporary("earlier-files"))

    def _fetch(self, leg: Task, kind: str, folder: Path) -> None:
        """A leg whose artifact is gone has to run again."""
        if not (result := self.passed.get(leg.id)):
            return
        if not (address := self._artifacts(result.run).get(f"{kind}-{leg.name}")):
            del self.passed[leg.id]
        elif result.run != self._this.id:
            download(address).extractall(folder)
            output(f"has-earlier-{kind}", "true")
