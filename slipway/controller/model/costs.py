"""What launches cost. Pure. Days and months are in UTC."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise

from .state import DAY, HOUR, MINUTE, Launch


@dataclass(frozen=True)
class Cost:
    usd: float = 0
    node_seconds: float = 0
    saved_usd: float = 0
    """What on-demand would have cost more. An interrupted launch did no useful work, so its cost counts as a loss."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.usd + other.usd, self.node_seconds + other.node_seconds, self.saved_usd + other.saved_usd)


@dataclass(frozen=True)
class Spend:
    """What one repo has spent on one pool in a month."""

    month: str
    repo: str
    pool: str
    usd: float
    node_seconds: float


def day_of(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).date().isoformat()


def month_of(moment: float) -> str:
    return day_of(moment)[:7]


def hours_begun(launch: Launch, until: float) -> list[float]:
    """Return the start of each of the launch's hours. A spot instance pays that moment's price for the whole hour."""
    start = launch.billed_from
    return [start + hour * HOUR for hour in range(int(max(until - start, 0) // HOUR) + 1)]


def cost_by_day(launch: Launch, until: float) -> dict[str, Cost]:
    if not launch.instances:
        return {}
    start = launch.billed_from
    until = max(until, start + MINUTE)  # EC2 bills for a minute at least.
    midnights = range((int(start) // DAY + 1) * DAY, int(until) + 1, DAY)
    days: dict[str, Cost] = defaultdict(Cost)
    for begin, end in pairwise(sorted({*hours_begun(launch, until), *midnights, until})):
        hour, hours = int(((begin + end) / 2 - start) // HOUR), (end - begin) / HOUR
        price = launch.spot_usd[hour] if hour < len(launch.spot_usd) else launch.hourly_usd
        usd = (launch.nodes - launch.unbilled_nodes) * price * hours
        is_useful = launch.interrupted_at is None and not launch.no_capacity
        on_demand_usd = launch.nodes * launch.hourly_usd * hours if is_useful else 0
        saved_usd = on_demand_usd - usd if launch.market == "spot" else 0
        days[day_of(begin)] += Cost(usd, launch.nodes * (end - begin), saved_usd)
    return days


def cost_by_month(launch: Launch, until: float) -> dict[str, Cost]:
    months: dict[str, Cost] = defaultdict(Cost)
    for day, cost in cost_by_day(launch, until).items():
        months[day[:7]] += cost
    return months
