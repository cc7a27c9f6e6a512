"""GitHub counts only the gate of a commit's newest run. A run that ends after that one has it judge again."""

from .. import web
from ..job import StepError, setting, tell
from .runs import Run, patiently


def wake(newest: Run, *, is_hopeless: bool) -> None:
    """Re-run what did not pass in the newest run, if it was cancelled, or if it is red and nothing has failed.

    Runs enter a concurrency group in any order, and only one can wait there, so an older one can cancel the newest.
    """
    jobs, name = newest.jobs(), f"{setting('GITHUB_WORKFLOW')} gate"
    gates = [job for job in jobs if job["name"].startswith(name) and job["run_attempt"] == newest.attempt]
    has_judged = any(gate["status"] != "queued" for gate in gates)
    if any(gate["conclusion"] == "success" for gate in gates) or not (newest.conclusion or has_judged):
        return
    if is_hopeless and newest.conclusion != "cancelled":
        return
    path = f"/actions/runs/{newest.id}"
    # Only a run that has ended can be run again.
    for _ in () if newest.conclusion else patiently():
        if web.github("GET", path)["status"] == "completed":
            break
    try:
        web.github("POST", f"{path}/rerun-failed-jobs" if jobs else f"{path}/rerun", {})
    except StepError:  # A fork's token only reads.
        tell(
            "notice",
            f"GitHub counts the gate of a newer run. Re-run its failed jobs, which repeats no pass: {newest.url}",
        )
    else:
        print(f"GitHub counts the gate of a newer run, which now runs again: {newest.url}")
