"""What is left of the pools and of the budget as the queue is served in order. Pure."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field

from ..model.state import State


@dataclass
class Room:
    """Once a job does not fit, none behind it may take its place."""

    nodes: Counter[str]
    usd: float
    full: set[str] = field(default_factory=set)
    out_of_money: bool = False

    def take(self, pool: str, nodes: int, worst_usd: float) -> str | None:
        """Set room aside for a job, or return the reason that it has to wait."""
        if pool in self.full:
            return f"earlier jobs are waiting for pool {pool}"
        if nodes > (free := self.nodes[pool]):
            self.full.add(pool)
            return f"pool {pool} has room for {max(free, 0)} of its {nodes} nodes"
        if self.out_of_money:
            return "an earlier job is waiting for the budget"
        if worst_usd > self.usd:
            self.out_of_money = True
            return f"its worst case, ${worst_usd:,.2f}, fits the budget only if running jobs end early"
        self.nodes[pool] -= nodes
        self.usd -= worst_usd
        return None


def room_left(state: State, ending: Container[str]) -> Room:
    """`ending` holds the launches that this plan ends. They free their nodes now, and their budget once charged."""
    room = Room(Counter({name: pool.max_nodes for name, pool in state.config.pools.items()}), state.unspent_usd)
    for launch in state.launches:
        if launch.ended is None:
            room.usd -= launch.worst_usd
            room.nodes[launch.pool] -= 0 if launch.id in ending else launch.nodes
    return room
