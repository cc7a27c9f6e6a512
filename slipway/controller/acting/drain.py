"""Ends a pool's machines as the pool is removed or the stack destroyed."""

from collections.abc import Callable

from ..config import DRAIN_SECONDS
from ..model.state import MINUTE
from ..services.aws import Machines, Parameters
from ..services.ledger import Ledger


def drain(
    pool: str,
    machines: Machines,
    parameters: Parameters,
    ledger: Ledger,
    clock: Callable[[], float],
    sleep: Callable[[float], None],
) -> None:
    """Return once they are terminated: until then their subnet and security group cannot be deleted."""
    give_up = clock() + DRAIN_SECONDS - MINUTE
    while True:
        launches = [launch for launch in ledger.launches() if launch.pool == pool and launch.ended is None]
        nodes = [node for node in machines.nodes() if node.pool == pool]
        if live := [node.id for node in nodes if node.live]:
            machines.terminate(live)
        listed = [node.launch for node in nodes]
        on_their_way = [
            launch.id for launch in launches if listed.count(launch.id) < launch.nodes and clock() < launch.listed_by
        ]
        left = [node.id for node in nodes if node.state != "terminated"] + on_their_way
        if not left:
            recorded = {instance for launch in launches for instance in launch.instances}
            parameters.delete(sorted(recorded | {node.id for node in nodes}))
            return
        if clock() > give_up:
            raise TimeoutError(f"pool {pool} is still shutting down ({', '.join(left)}). Run the command again")
        sleep(1 if live else 5)
