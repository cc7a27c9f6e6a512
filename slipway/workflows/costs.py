"""The most that one pull request can take of the pools. The state keeps it, so that a preview shows it move."""

import math
from collections.abc import Iterator

from pydantic import BaseModel

from slipway.ci.plan.due import due
from slipway.ci.plan.pipelines import PULL_REQUEST_PIPELINES
from slipway.ci.plan.run_tasks import Occasion, Pipeline
from slipway.controller.model.times import BOOT, GRACE, MINUTE
from slipway.spec.legs import Leg, node_hours
from slipway.spec.runners import Spares

from .lock import settings_of
from .renderer import Renderer

INPUT = "mostPerPullRequest"
"""The input of a repo's component that holds its `Bound`."""


class PoolUse(BaseModel):
    node_hours: float
    """These include the time of any spares that the jobs keep."""
    launches: int
    """How many machines start."""
    region: str
    instance_types: list[str]
    hourly_usd: float | None = None
    prepaid: bool = False
    """Whether it launches into a Capacity Block, where `hourly_usd` stands in place of the list's price."""


class Bound(BaseModel):
    pools: dict[str, PoolUse] = {}
    """What the stack's legs take of each pool, or under `grants` what one job can."""
    budget_usd: float | None = None
    """Under `grants` a pull request chooses how many jobs it runs, so only the month's budget stops it."""


def bound(renderer: Renderer) -> Bound:
    stack, repo = renderer.stack, renderer.stack.repos[renderer.key]
    if not (stack.runners and stack.aws and repo.uses_pools):
        return Bound()
    if repo.grants:
        # The controller lets any job of the repo have as much as the release's builds of wheels do.
        jobs = [(pool, most.nodes, most.minutes) for pool, most in repo.pool_limits.items()]
    else:
        jobs = [(leg.pool or "", leg.nodes, leg.timeout_minutes) for leg in _legs_run(renderer)]
    pools = {
        name: PoolUse(
            node_hours=sum(node_hours(nodes, minutes) for nodes, minutes in there)
            + _idle_hours(pool.spares, [(1 if repo.grants else nodes, minutes) for nodes, minutes in there]),
            launches=sum(nodes for nodes, _ in there),
            region=stack.aws.region,
            instance_types=list(pool.instance_types),
            hourly_usd=pool.hourly_usd,
            prepaid=bool(pool.capacity_block),
        )
        for name, pool in stack.pools.items()
        if (there := [(nodes, minutes) for used, nodes, minutes in jobs if used == name])
    }
    budget_usd = min(stack.runners.monthly_budget_usd, repo.monthly_budget_usd or math.inf)
    return Bound(pools=pools, budget_usd=budget_usd if repo.grants else None)


def _idle_hours(spares: Spares | None, jobs: list[tuple[int, int]]) -> float:
    """At worst the jobs run one by one, and each that could use the spares keeps them to its deadline and beyond."""
    if not spares:
        return 0
    beyond = (BOOT + GRACE) // MINUTE + spares.minutes
    return sum(node_hours(spares.nodes, minutes + beyond) for nodes, minutes in jobs if nodes <= spares.nodes)


def _legs_run(renderer: Renderer) -> Iterator[Leg]:
    """Plan a commit that has every label and changes every path, and then its turn in the merge queue."""
    repo, settings = renderer.repo, settings_of(renderer)
    for event in ("pull_request", "merge_group") if repo.merge_queue else ("pull_request",):
        occasion = Occasion(event, changes_images=True, stands_for_the_queue=not repo.merge_queue)
        for name in (name for name in renderer.planned if name in PULL_REQUEST_PIPELINES):
            tasks = Pipeline(name, repo, settings, occasion).tasks()
            found = due(tasks, {task.label.lower() for task in tasks}).tasks
            yield from (repo.tests[task.name] for task in found if task.kind == "leg")
