"""What a stack's runners are doing and costing, read from its ledger and from EC2."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from rich.table import Table

from slipway.controller.aws import Machines, connector
from slipway.controller.config import Config
from slipway.controller.ledger import FormatError, Ledger
from slipway.controller.state import HOUR, MINUTE, Launch, Node, Spend, Waiting, month_of, spend_of
from slipway.errors import UserError
from slipway.names import AwsNames
from slipway.spec import Stack


@dataclass(frozen=True)
class Fleet:
    now: float
    config: Config
    last_pass: float | None
    waiting: Sequence[Waiting]
    launches: Sequence[Launch]
    """Those that have not ended."""
    nodes: Sequence[Node]
    spend: Sequence[Spend]


def read_fleet(stack: Stack) -> Fleet:
    if not (stack.pools and stack.aws):
        raise UserError(f"Stack {stack.name} has no runner pools.")
    names, connect, now = AwsNames(stack.name).for_controller, connector(stack.aws.region), time.time()
    undeployed = UserError(f"Stack {stack.name} has no controller yet. Run: pulumi up --stack {stack.name}")
    try:
        if (account := connect("sts").get_caller_identity()["Account"]) != stack.aws.account:
            raise UserError(f"Your AWS credentials are for account {account}, and the stack's is {stack.aws.account}.")
        ledger = Ledger(connect, names)
        if (config := ledger.config()) is None:
            raise undeployed
        launches = [launch for launch in ledger.launches() if launch.ended is None]
        nodes = [node for node in Machines(connect, names).nodes() if node.live]
        return Fleet(now, config, *ledger.queue(), launches, nodes, ledger.spend(month_of(now)))
    except NoCredentialsError:
        fix = f"Set AWS_PROFILE, or the AWS_* keys, to credentials for {stack.aws.account}"
        raise UserError(f"No AWS credentials were found. {fix}.") from None
    except (BotoCoreError, ClientError, FormatError) as error:
        if isinstance(error, ClientError) and error.response["Error"]["Code"] == "ResourceNotFoundException":
            raise undeployed from None
        raise UserError(f"Could not read the runners of stack {stack.name}: {error}") from None


def report(fleet: Fleet) -> Iterator[str | Table]:
    if fleet.last_pass is None:
        yield "The controller has not run yet."
    else:
        age = fleet.now - fleet.last_pass
        yield f"The controller last ran {_span(age)} ago." + " It should run every minute." * (age > 5 * MINUTE)
    yield from _section("Queue", "No job is waiting.", "repo run job pool nodes waited why", _queue(fleet))
    yield from _section("Nodes", "No node is running.", "instance pool type repo run state deadline", _nodes(fleet))

    month = month_of(fleet.now)
    running = [row for launch in fleet.launches for row in spend_of(launch, fleet.now) if row.month == month]
    rows = [*fleet.spend, *running]
    yield from _section(f"Cost in {month}", "Nothing yet.", "repo pool node-hours USD", _costs(rows))
    worst = sum(row.usd for row in fleet.spend) + sum(launch.worst_usd for launch in fleet.launches)
    yield (
        f"${sum(row.usd for row in rows):,.2f} of the ${fleet.config.budget_usd:,.2f} budget is spent"
        + (f", and ${worst:,.2f} if every running job reaches its deadline." if fleet.launches else ".")
    )


def _queue(fleet: Fleet) -> Iterator[Sequence[object]]:
    for job in fleet.waiting:
        why = job.reason if job.stage == "queued" else f"refused: {job.reason}"
        yield job.repo, job.run, job.name, job.pool, job.nodes, _span(fleet.now - job.since), why


def _nodes(fleet: Fleet) -> Iterator[Sequence[object]]:
    launches = {launch.id: launch for launch in fleet.launches}
    for node in sorted(fleet.nodes, key=lambda node: (node.launch, node.id)):
        launch = launches.get(node.launch)
        whose = (launch.option.instance_type, launch.repo, launch.run) if launch else ("", "no launch", "")
        state = {None: "booting", "ok": node.state}.get(node.boot, f"bad: {node.boot}")
        left = node.deadline - fleet.now
        yield node.id, node.pool, *whose, state, f"in {_span(left)}" if left > 0 else "passed"


def _costs(rows: Iterable[Spend]) -> Iterator[Sequence[object]]:
    groups: dict[tuple[str, str], list[Spend]] = defaultdict(list)
    for row in rows:
        groups[row.repo, row.pool].append(row)
    for (repo, pool), group in sorted(groups.items()):
        hours, usd = sum(row.node_seconds for row in group) / HOUR, sum(row.usd for row in group)
        yield repo, pool, f"{hours:,.1f}", f"{usd:,.2f}"


def _section(title: str, empty: str, columns: str, rows: Iterable[Sequence[object]]) -> Iterator[str | Table]:
    table = Table(box=None, pad_edge=False)
    for column in columns.split():
        table.add_column(column, overflow="fold", no_wrap=column == "instance")
    for row in rows:
        # A pull request chooses its jobs' names, and must not reach the terminal with them.
        table.add_row(*("".join(char if char.isprintable() else " " for char in str(cell)) for cell in row))
    yield f"\n{title}"
    yield table if table.rows else empty


def _span(seconds: float) -> str:
    minutes = max(int(seconds), 0) // MINUTE
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min" if minutes else f"{max(seconds, 0):.0f} s"
