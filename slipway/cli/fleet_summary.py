"""The figures of `slipway runners`, as plain data. `--json` prints this, and the report is written from it."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

from slipway.controller.deciding.interruptions import spot_paused_until
from slipway.controller.model.costs import Cost, cost_by_day, cost_by_month, day_of, month_of
from slipway.controller.model.state import DAY, HOUR, Launch, Node, Waiting

from .fleet import Fleet

FORECAST_DAYS = 7
"""The forecast looks back a whole week, so that a weekend neither raises nor lowers it."""

Json = dict[str, Any]


def summarize(fleet: Fleet) -> Json:
    launches = {launch.id: launch for launch in fleet.launches}
    pauses = {pool: spot_paused_until(fleet.launches, pool) for pool in fleet.config.pools}
    nodes = sorted(fleet.nodes, key=lambda node: (node.launch, node.id))
    return {
        "now": _time(fleet.now),
        "last_pass": _time(fleet.last_pass),
        "queue": [_job(entry) for entry in fleet.waiting],
        "nodes": [_node(node, launches.get(node.launch)) for node in nodes],
        "spot_paused_until": {pool: _time(until) for pool, until in pauses.items() if until > fleet.now},
        "cost": _cost(fleet),
    }


def _job(entry: Waiting) -> Json:
    return {
        "repo": entry.repo,
        "run": entry.run,
        "job": entry.name,
        "pool": entry.pool,
        "nodes": entry.nodes,
        "queued_at": _time(entry.since),
        "refused": entry.stage != "queued",
        "reason": entry.reason,
    }


def _node(node: Node, launch: Launch | None) -> Json:
    return {
        "instance": node.id,
        "pool": node.pool,
        "type": launch and launch.option.instance_type,
        "market": launch and launch.market,
        "repo": launch and launch.repo,
        "run": launch and launch.run,
        "state": {None: "booting", "ok": node.state}.get(node.boot, f"bad: {node.boot}"),
        "deadline": _time(node.deadline),
    }


def _cost(fleet: Fleet) -> Json:
    """Every total is the ledger's, plus what the running launches have cost so far."""
    month, running = month_of(fleet.now), [launch for launch in fleet.launches if launch.ended is None]
    pools = defaultdict(Cost, {(row.repo, row.pool): Cost(row.usd, row.node_seconds) for row in fleet.spend})
    legs, days = defaultdict(Cost, fleet.legs), defaultdict(Cost, fleet.days)
    for launch in running:
        if cost := cost_by_month(launch, fleet.now).get(month):
            pools[launch.repo, launch.pool] += cost
            legs[launch.repo, launch.leg] += cost
        for day, cost in cost_by_day(launch, fleet.now).items():
            days[day] += cost
    spent_usd = sum(cost.usd for cost in pools.values())
    this_month = {day: days.get(day, Cost()) for day in _days_so_far(fleet.now)}
    dearest_first = sorted(legs.items(), key=lambda item: (-item[1].usd, item[0]))
    return {
        "month": month,
        "budget_usd": fleet.config.budget_usd,
        "spent_usd": _cents(spent_usd),
        "worst_case_usd": _cents(sum(row.usd for row in fleet.spend) + sum(launch.worst_usd for launch in running)),
        "spot_saved_usd": _cents(sum(cost.saved_usd for cost in this_month.values())),
        **_forecast(fleet, spent_usd, days),
        "by_day": {day: _cents(cost.usd) for day, cost in this_month.items()},
        "undated_usd": _cents(spent_usd - sum(cost.usd for cost in this_month.values())),
        "by_pool": [{"repo": repo, "pool": pool, **_use(cost)} for (repo, pool), cost in sorted(pools.items())],
        "by_leg": [{"repo": repo, "leg": leg, **_use(cost)} for (repo, leg), cost in dearest_first],
    }


def _forecast(fleet: Fleet, spent_usd: float, days: dict[str, Cost]) -> Json:
    start = datetime.fromisoformat(f"{month_of(fleet.now)}-01T00:00Z")
    days_left = ((start + timedelta(days=32)).replace(day=1).timestamp() - fleet.now) / DAY
    # A ledger that an earlier release kept has a month's total, and no days.
    first_day = max(min(days), day_of(fleet.now - FORECAST_DAYS * DAY)) if days else start.date().isoformat()
    recent_usd = sum(cost.usd for day, cost in days.items() if day >= first_day) if days else spent_usd
    daily_usd = recent_usd / max((fleet.now - datetime.fromisoformat(f"{first_day}T00:00Z").timestamp()) / DAY, 1)
    unspent_usd = fleet.config.budget_usd - spent_usd
    runs_out = 0 < unspent_usd < daily_usd * days_left
    return {
        "daily_usd": _cents(daily_usd),
        "forecast_usd": _cents(spent_usd + daily_usd * days_left),
        "budget_runs_out": day_of(fleet.now + unspent_usd / daily_usd * DAY) if runs_out else None,
    }


def _days_so_far(now: float) -> list[str]:
    return [f"{month_of(now)}-{day:02}" for day in range(1, datetime.fromtimestamp(now, UTC).day + 1)]


def _use(cost: Cost) -> Json:
    return {"node_hours": round(cost.node_seconds / HOUR, 2), "usd": _cents(cost.usd)}


def _cents(usd: float) -> float:
    return round(usd, 2) + 0.0  # Adding zero turns -0.0 into 0.0.


def _time(moment: float | None) -> str | None:
    return None if moment is None else f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}"
