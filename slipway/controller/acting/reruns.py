"""Runs the failed jobs of an interrupted run again, unless later runs of its branch have taken over."""

from dataclasses import replace

from ..clients import Clients, log
from ..label import leg_in
from ..model.actions import Rerun
from ..model.runs import Run


def rerun(clients: Clients, action: Rerun) -> None:
    """A re-run could cancel a later run that is under way, or publish over what a later commit has published."""
    run, later = action.run, clients.github.later_runs(action.run)
    if later and later[-1].sha != run.sha:
        log.info("%s run %d is not run again, since its branch has moved on", run.repo, run.id)
    elif not all(other.conclusion for other in later):
        return  # A later pass looks again.
    elif _have_run_its_legs(clients, later, action):
        log.info("%s run %d is not run again, since a later run has run its legs", run.repo, run.id)
    elif later and run.outside and later[-1].conclusion == "failure":
        # GitHub counts the newest run's gate. An older run's gate wakes that one, but not with a fork's token.
        _run_again(clients, later[-1])
    else:
        for launch in action.launches:
            clients.ledger.save(replace(launch, rerun="requested", rerun_requested_at=clients.clock()))
        _run_again(clients, run)
        return
    for launch in action.launches:
        clients.ledger.save(replace(launch, rerun=None))


def _have_run_its_legs(clients: Clients, later: list[Run], action: Rerun) -> bool:
    """A label or an edit starts a run of the same commit, which runs a leg that was cancelled but none that failed."""
    legs = {leg_in(job.label) for other in later for job in clients.github.run(other.repo, other.id).jobs if job.label}
    return all(launch.leg in legs for launch in action.launches)


def _run_again(clients: Clients, run: Run) -> None:
    log.info("running the failed jobs of %s run %d again", run.repo, run.id)
    clients.github.rerun_failed_jobs(run)
