"""Writes the report of `slipway runners` for a terminal."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from rich.table import Table

from slipway.controller.model.state import MINUTE

from .fleet_summary import Json

DEAREST_LEGS = 5
_CHART_ROWS = 4
_BARS = " ▁▂▃▄▅▆▇█"


def report(summary: Json) -> Iterator[str | Table]:
    now = summary["now"]
    if summary["last_pass"] is None:
        yield "The controller has not run yet."
    else:
        age = _seconds(summary["last_pass"], now)
        warning = " It should run every minute." if age > 5 * MINUTE else ""
        yield f"The controller last ran {_span(age)} ago.{warning}"
    for pool, until in summary["spot_paused_until"].items():
        yield f"Pool {pool} uses no spot for {_span(_seconds(now, until))} more, after repeated interruptions."
    jobs = (_job(job, now) for job in summary["queue"])
    yield from _section("Queue", "No job is waiting.", "repo run job pool nodes waited why", jobs)
    nodes = (_node(node, now) for node in summary["nodes"])
    yield from _section("Nodes", "No node is running.", "instance pool type market repo run state deadline", nodes)
    yield from _cost(summary["cost"], is_running=bool(summary["nodes"]))


def _job(job: Json, now: str) -> Sequence[object]:
    why = f"refused: {job['reason']}" if job["refused"] else job["reason"]
    return job["repo"], job["run"], job["job"], job["pool"], job["nodes"], _span(_seconds(job["queued_at"], now)), why


def _node(node: Json, now: str) -> Sequence[object]:
    whose = [node[key] for key in ("type", "market", "repo", "run")] if node["repo"] else ["", "", "no launch", ""]
    left = _seconds(now, node["deadline"])
    return node["instance"], node["pool"], *whose, node["state"], f"in {_span(left)}" if left > 0 else "passed"


def _cost(cost: Json, *, is_running: bool) -> Iterator[str | Table]:
    def rows(entries: Iterable[Json], key: str) -> Iterator[Sequence[object]]:
        return ((each["repo"], each[key], f"{each['node_hours']:,.1f}", f"{each['usd']:,.2f}") for each in entries)

    if any(cost["by_day"].values()):
        yield "\nCost by day (UTC)"
        yield "\n".join(_chart(list(cost["by_day"].values())))
    if cost["by_leg"]:
        yield from _section("Dearest legs", "", "repo leg node-hours USD", rows(cost["by_leg"][:DEAREST_LEGS], "leg"))
    if cost["undated_usd"] > 0.01:
        yield f"\nAn earlier release of Slipway recorded ${cost['undated_usd']:,.2f} with no day or leg."
    by_pool = rows(cost["by_pool"], "pool")
    yield from _section(f"Cost in {cost['month']}", "Nothing yet.", "repo pool node-hours USD", by_pool)
    yield ""
    if (saved := cost["spot_saved_usd"]) > 0:
        yield f"Spot has saved ${saved:,.2f} against on-demand."
    elif saved < 0:
        yield f"Spot has cost ${-saved:,.2f} more than on-demand, because of interruptions."
    if cost["daily_usd"]:
        pace = f"At the recent ${cost['daily_usd']:,.2f} a day, the month would cost ${cost['forecast_usd']:,.2f}."
        yield f"{pace} The budget runs out around {cost['budget_runs_out']}." if cost["budget_runs_out"] else pace
    spent = f"${cost['spent_usd']:,.2f} of the ${cost['budget_usd']:,.2f} budget is spent"
    worst = f", and ${cost['worst_case_usd']:,.2f} if every running job reaches its deadline"
    yield f"{spent}{worst}." if is_running else f"{spent}."


def _chart(usd_by_day: Sequence[float]) -> Iterator[str]:
    """Draw a bar for each day. A day with any cost at all shows."""
    most, steps = max(usd_by_day), len(_BARS) - 1
    heights = [math.ceil(usd / most * _CHART_ROWS * steps) for usd in usd_by_day]
    top = f"${most:,.2f}"
    for row in reversed(range(_CHART_ROWS)):
        label = {_CHART_ROWS - 1: top, 0: "$0"}.get(row, "")
        bars = " ".join(_BARS[min(max(height - row * steps, 0), steps)] for height in heights)
        yield f"{label:>{len(top)}} {bars}".rstrip()
    yield " " * (len(top) + 1) + "".join(f"{day:<14}" for day in range(1, len(heights) + 1, 7)).rstrip()


def _section(title: str, empty: str, columns: str, rows: Iterable[Sequence[object]]) -> Iterator[str | Table]:
    table = Table(box=None, pad_edge=False)
    for column in columns.split():
        table.add_column(column, overflow="fold", no_wrap=column == "instance")
    for row in rows:
        # A pull request chooses its jobs' names, and must not reach the terminal with them.
        table.add_row(*("".join(char if char.isprintable() else " " for char in str(cell)) for cell in row))
    yield f"\n{title}"
    yield table if table.rows else empty


def _seconds(start: str, end: str) -> float:
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()


def _span(seconds: float) -> str:
    minutes = max(int(seconds), 0) // MINUTE
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min" if minutes else f"{max(seconds, 0):.0f} s"
