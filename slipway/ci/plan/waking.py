"""GitHub counts only the gate of a commit's newest run. A run that ends after that one has it plan and judge again."""

from collections.abc import Sequence

from .. import web
from ..job import StepError, setting, tell
from .pulls import Pull
from .runs import Run, patiently, runs_on


def wake(then: Pull, now: Pull, runs: Sequence[Run], *, is_hopeless: bool) -> None:
    """Re-run the newest of this head's `runs` if it was cancelled, or if its gate is red and nothing has failed.

    Runs enter a concurrency group in any order, and only one can wait there, so an older one can cancel the newest.
    If that happened to this pull request's own newest run, it goes first, and its gate sees to the rest.
    """
    # A late run of an earlier head can have cancelled any run of this one.
    is_late, this = now.head != then.head, Run.this().id
    newer = runs_on(now.head, with_this_run=False) if is_late else [run for run in runs if run.id > this]
    if not (newer and now.is_open):
        return
    own = [run for run in newer if run.pull == now.number]
    newest = own[-1] if own and own[-1].conclusion == "cancelled" else newer[-1]
    jobs = [job for job in newest.jobs() if job["run_attempt"] == newest.attempt]
    gates = [job for job in jobs if job["name"].startswith(f"{setting('GITHUB_WORKFLOW')} gate")]
    has_judged = any(gate["status"] != "queued" for gate in gates)
    if any(gate["conclusion"] == "success" for gate in gates) or not (newest.conclusion or has_judged):
        return
    if (is_hopeless or is_late) and newest.conclusion != "cancelled":
        return
    # Only a run that has ended can be run again.
    for _ in () if newest.conclusion else patiently():
        if web.github("GET", f"/actions/runs/{newest.id}")["status"] == "completed":
            break
    # A new plan repeats nothing that has passed or failed, as a re-run of the failed jobs would.
    plan = next((f"/actions/jobs/{job['id']}" for job in jobs if job["name"] == "Plan"), f"/actions/runs/{newest.id}")
    try:
        web.github("POST", f"{plan}/rerun", {})
    except StepError:  # A fork's token only reads.
        advice = "Re-run its job Plan, which repeats nothing that has passed"
        tell("notice", f"GitHub counts the gate of a newer run. {advice}: {newest.url}")
    else:
        print(f"GitHub counts the gate of a newer run, which now runs again: {newest.url}")


def main() -> None:
    """A re-run of only an optional leg can cancel the newest run too, and it has no gate."""
    if then := Pull.of_this_run():
        wake(then, Pull.now(then.number), runs_on(then.head), is_hopeless=True)
