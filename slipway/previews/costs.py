"""Says in words how the most that one pull request can cost moves.

With `tests` in the stack, that is every pool leg that one push and then the merge queue can start, each up to its
timeout. Under `grants` it is the monthly budget, or the repo's own, since a pull request chooses how many jobs it runs.
"""

from collections import defaultdict
from collections.abc import Iterable

from slipway import names
from slipway.ci.plan.local import node_time
from slipway.controller.model.times import BOOT, GRACE, HOUR
from slipway.workflows.costs import INPUT, Bound, PoolUse

from .live import Live
from .markdown import code
from .result import Cost, CostChange, PoolCost
from .runner_settings import dollars
from .steps import Json, Step


def cost_changes(steps: Iterable[Step], live: Live) -> list[CostChange]:
    """The same change to several repos is listed once."""
    repos: dict[tuple[Cost | None, Cost | None], list[str]] = defaultdict(list)
    for step in steps:
        if step.type == names.Types.LIBRARY and step.raw["op"] in ("create", "update"):
            old, new = (_cost(inputs, live) for inputs in (step.old, step.new))
            old = Cost() if step.raw["op"] == "create" else old
            if (old or Cost()) != new:
                repos[old, new].append(step.name)
    return [CostChange(repos=sorted(keys), old=old, new=new) for (old, new), keys in repos.items()]


def _cost(inputs: Json, live: Live) -> Cost | None:
    if INPUT not in inputs:
        return None
    bound = Bound.model_validate(inputs[INPUT])
    pools = tuple(_priced(name, use, live) for name, use in sorted(bound.pools.items()))
    return Cost(pools=pools, budget_usd=bound.budget_usd)


def _priced(name: str, use: PoolUse, live: Live) -> PoolCost:
    """Work out the worst case as the budget does: at the dearest type's price, until the machines' deadline."""
    listed = (
        () if use.prepaid and use.hourly_usd else (live.hourly_usd(use.region, each) for each in use.instance_types)
    )
    hourly = max(price or 0 for price in (use.hourly_usd, *listed))
    usd = hourly * (use.node_hours + use.launches * (BOOT + GRACE) / HOUR)
    unpriced = () if hourly else sorted(use.instance_types)
    return PoolCost(name=name, node_hours=use.node_hours, usd=round(usd, 2), unpriced=tuple(unpriced))


def cost_in_words(cost: Cost | None) -> str:
    if cost is None:
        return "not recorded"
    if not cost.pools:
        return "no use of a pool"
    each = (" or " if cost.budget_usd else ", ").join(map(_pool_in_words, cost.pools))
    if cost.budget_usd:
        return f"the whole monthly budget of {dollars(cost.budget_usd)}, in any number of jobs of up to {each}"
    if len(cost.pools) == 1:
        return f"{each} for each push"
    total = "" if any(pool.unpriced for pool in cost.pools) else f" ({dollars(sum(pool.usd for pool in cost.pools))})"
    return f"{node_time(sum(pool.node_hours for pool in cost.pools))}{total} for each push: {each}"


def _pool_in_words(pool: PoolCost) -> str:
    price = f"{' or '.join(map(code, pool.unpriced))}, price unknown" if pool.unpriced else dollars(pool.usd)
    return f"{node_time(pool.node_hours)} on {code(pool.name)} ({price})"
