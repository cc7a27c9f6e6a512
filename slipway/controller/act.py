"""Carries out a plan."""

from collections.abc import Sequence
from dataclasses import replace
from typing import assert_never

from .actions import Action, Cancel, Deregister, End, Explain, Forget, Record, SendConfig, Start, Terminate
from .aws import Rejected
from .clients import Clients, Failures, log
from .plan import Plan
from .state import Launch, Waiting


def act(clients: Clients, plan: Plan, until: float, failures: Failures) -> list[Waiting]:
    """Returns the queue as it now stands."""
    done: list[Action] = []
    stuck: set[str] = set()

    def attempt(action: Action) -> None:
        with failures.noted(type(action).__name__):
            if clients.clock() <= until and _perform(clients, action):
                done.append(action)
                return
        if isinstance(action, End | Terminate):
            stuck.add(action.launch.pool if isinstance(action, End) else action.pool)

    for action in plan.actions:
        if not isinstance(action, Start):
            attempt(action)
    # The plan has counted on the room that its endings free.
    starts = [action for action in plan.actions if isinstance(action, Start) and action.launch.pool not in stuck]
    list(clients.each(attempt, starts))
    started = {action.launch.job for action in done if isinstance(action, Start)}
    return [_advance(entry, done, clients.clock()) for entry in plan.waiting if entry.job not in started]


def _perform(clients: Clients, action: Action) -> bool:
    match action:
        case Start():
            return _start(clients, action)
        case SendConfig():
            _brief(clients, action)
        case End():
            return _end(clients, action)
        case Record(launch):
            clients.ledger.save(launch)
        case Forget(launch):
            clients.ledger.forget(launch)
        case Terminate(_, instances):
            log.info("terminating %s, which no launch accounts for", instances)
            clients.machines.terminate(instances)
        case Deregister(runner):
            clients.github.remove(runner)
        case Explain(run, jobs):
            log.info("refusing jobs of %s run %d: %s", run.repo, run.id, jobs[0].reason)
            clients.github.explain(run, jobs)
        case Cancel(run, force):
            clients.github.cancel(run, force=force)
        case _:
            assert_never(action)
    return True


def _start(clients: Clients, action: Start) -> bool:
    rejections: list[Rejected] = []
    for option, price in action.offers:
        launch = replace(action.launch, option=option, hourly_usd=price)
        clients.ledger.save(launch)
        # Removing a pool changes the config and then waits for open launches, so one side always sees the other.
        config = clients.ledger.config()
        if config is None or launch.pool not in config.pools:
            return False
        try:
            instances, addresses = zip(*clients.machines.start(launch), strict=True)
        except Rejected as rejection:
            log.warning("%s: %s (%s)", launch.id, rejection, rejection.__cause__)
            rejections.append(rejection)
            continue
        log.info("%s: started %s, %s in %s", launch.id, instances, option.instance_type, option.zone)
        launch = replace(launch, instances=instances, addresses=addresses)
        if launch.nodes > 1 and not all(addresses):
            return False  # EC2 gives the addresses when the next pass asks again.
        clients.ledger.save(launch)
        _brief(clients, SendConfig(launch))
        return True
    cause = next((rejection for rejection in rejections if rejection.no_capacity), rejections[-1])
    clients.ledger.close(replace(launch, ended=clients.clock(), reason=str(cause), no_capacity=cause.no_capacity))
    return False


def _brief(clients: Clients, action: SendConfig) -> None:
    """Rank 0 is told last, so a runner that is online shows that every rank was told."""
    launch = action.launch
    leader, *workers = launch.instances
    if action.stale and not clients.github.remove(action.stale):
        return
    clients.parameters.delete([leader])  # An earlier try may have left the config of a runner that is gone.
    shared = _shared_config(launch, clients.group_token(launch.id))
    for rank, instance in enumerate(workers, start=1):
        clients.parameters.put(instance, {**shared, "rank": rank})
    url, sha256 = clients.github.download(launch.repo)
    jit_config = clients.github.register(launch.repo, launch.id, launch.label)
    runner = {"jit_config": jit_config, "runner_url": url, "runner_sha256": sha256}
    clients.parameters.put(leader, {**shared, "rank": 0, **runner})
    clients.ledger.save(replace(launch, briefed=True))


def _shared_config(launch: Launch, token: str) -> dict[str, object]:
    return {
        "repository": launch.repo,
        "run": launch.run,
        "start_by": int(launch.start_by),
        "deadline": int(launch.deadline),
        "peers": launch.addresses,
        "token": token,
    }


def _end(clients: Clients, action: End) -> bool:
    launch = action.launch
    if action.unless_busy and not clients.github.remove(action.unless_busy):
        return False
    if action.live:
        clients.machines.terminate(action.live)
    clients.parameters.delete(launch.instances)
    # Machines that went while the controller was not looking did so by their deadline.
    now = clients.clock()
    clients.ledger.close(replace(launch, ended=now if action.live else min(now, launch.deadline)))
    log.info("%s: ended: %s", launch.id, launch.reason)
    return True


def _advance(entry: Waiting, done: Sequence[Action], now: float) -> Waiting:
    if entry.stage != "queued":
        for action in done:
            if isinstance(action, Explain) and action.run.id == entry.run:
                return replace(entry, stage="explained")
            if isinstance(action, Cancel) and action.run.id == entry.run:
                return replace(entry, cancelled_at=now)
    return entry
