"""Carries out a plan."""

from collections.abc import Sequence
from dataclasses import replace
from typing import assert_never

from ..clients import Clients, Failures, log
from ..deciding.plan import Decision
from ..model.actions import (
    Action,
    Cancel,
    Deregister,
    End,
    Explain,
    ExplainInterruption,
    Forget,
    Record,
    Rerun,
    SendConfig,
    Start,
    Terminate,
)
from ..model.state import Waiting
from . import checks, launching, reruns


def act(clients: Clients, plan: Decision, until: float, failures: Failures) -> list[Waiting]:
    """Return the queue as it now stands."""
    done: list[Action] = []
    stuck: set[str] = set()

    def attempt(action: Action) -> None:
        with failures.noted(type(action).__name__):
            if clients.clock() <= until and _perform(clients, action, until):
                done.append(action)
                return
        if isinstance(action, End | Terminate):
            stuck.add(action.launch.pool if isinstance(action, End) else action.pool)

    for action in plan.actions:
        if not isinstance(action, Start):
            attempt(action)
    # The plan has counted on the room that its endings free.
    starts = [action for action in plan.actions if isinstance(action, Start) and action.launch.pool not in stuck]
    for wave in _in_waves(starts):
        list(clients.each(attempt, wave))
    started = {action.launch.job for action in done if isinstance(action, Start)}
    return [_with_progress(entry, done, clients.clock()) for entry in plan.waiting if entry.job not in started]


def _in_waves(starts: Sequence[Start]) -> tuple[list[Start], list[Start]]:
    """Where a pool was sold out, one job of each size asks before the others.

    If it still is, they skip its zones. Otherwise each would register a runner in vain, and use up GitHub's limit.
    """
    sold_out = {(start.launch.pool, start.launch.nodes) for start in starts if start.was_sold_out}
    first: list[Start] = []
    second: list[Start] = []
    asked: set[tuple[str, int]] = set()
    for start in starts:
        size = start.launch.pool, start.launch.nodes
        (second if size in asked & sold_out else first).append(start)
        asked.add(size)
    return first, second


def _perform(clients: Clients, action: Action, until: float) -> bool:
    match action:
        case Start():
            return launching.start(clients, action, until)
        case SendConfig():
            launching.send_config(clients, action)
        case End():
            return _end(clients, action)
        case Record(launch):
            clients.ledger.save(launch)
        case Forget(launch):
            clients.ledger.forget(launch)
        case Terminate(_, instances):
            log.info("terminating %s, which no launch accounts for", instances)
            clients.machines.terminate(instances)
        case _:
            _tell_github(clients, action)
    return True


def _tell_github(clients: Clients, action: Deregister | Explain | ExplainInterruption | Rerun | Cancel) -> None:
    match action:
        case Deregister(runner):
            clients.github.remove(runner)
        case Explain():
            _explain(clients, action)
        case ExplainInterruption(run, launches):
            clients.github.post_check(run, checks.interruption(run, launches))
            for launch in launches:
                clients.ledger.save(replace(launch, rerun="explained"))
        case Rerun():
            reruns.rerun(clients, action)
        case Cancel(run, force, interrupted):
            for launch in interrupted:
                clients.ledger.save(replace(launch, rerun="cancelled"))
            clients.github.cancel(run, force=force)
        case _:
            assert_never(action)


def _explain(clients: Clients, action: Explain) -> None:
    run, jobs, store = action.run, action.jobs, clients.store
    log.info("refusing jobs of %s run %d: %s", run.repo, run.id, jobs[0].reason)
    instances = [entry.instance for entry in jobs if entry.instance][: checks.MOST_LOGS]
    tails = {store.log_address(instance): store.log_tail(instance) for instance in instances}
    clients.github.post_check(run, checks.no_runner(run, jobs, tails))


def _end(clients: Clients, action: End) -> bool:
    launch = action.launch
    if action.unless_busy and not clients.github.remove(action.unless_busy):
        return False
    if action.live:
        clients.machines.terminate(action.live)
    clients.parameters.delete(launch.instances)
    # Machines that went while the controller was not looking did so by their deadline.
    ended = clients.clock() if action.live else min(clients.clock(), launch.deadline)
    clients.ledger.close(replace(launching.with_spot_prices(clients, launch, ended), ended=ended))
    log.info("%s: ended: %s", launch.id, launch.reason)
    return True


def _with_progress(entry: Waiting, done: Sequence[Action], now: float) -> Waiting:
    if entry.stage != "queued":
        for action in done:
            if isinstance(action, Explain) and action.run.id == entry.run:
                return replace(entry, stage="explained")
            if isinstance(action, Cancel) and action.run.id == entry.run:
                return replace(entry, cancelled_at=now)
    return entry
