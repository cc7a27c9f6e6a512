"""What a pull request's other runs have done already, so that a label or an edit repeats none of it."""

import os
from collections.abc import Iterable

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

    def fetch_results(self, legs: Iterable[Task]) -> None:
        """Get the coverage data of the legs that passed in other runs. One whose data is gone has to run again."""
        passes = {leg.name: self.passed[leg.id] for leg in legs if leg.id in self.passed}
        passes = {name: result for name, result in passes.items() if result.run != self._this.id}
        artifacts = {id: Run(id, 0).artifacts() for id in {result.run for result in passes.values()}}
        for name, result in passes.items():
            if address := artifacts[result.run].get(f"results-{name}"):
                download(address).extractall(temporary("earlier", f"results-{name}"))
                output("has-earlier-results", "true")
            else:
                del self.passed[result.task]
