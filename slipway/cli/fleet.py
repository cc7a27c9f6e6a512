"""What a stack's runners are doing and costing, read from its ledger and from EC2."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from slipway.controller.config import Config
from slipway.controller.model.costs import Cost, Spend, month_of
from slipway.controller.model.state import DAY, Launch, Node, Waiting
from slipway.controller.services.aws import Machines, connector
from slipway.controller.services.ledger import FormatError, Ledger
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
    nodes: Sequence[Node]
    spend: Sequence[Spend]
    legs: Mapping[tuple[str, str], Cost]
    days: Mapping[str, Cost]
    """The cost of each day of this month and the last. Early in a month, the forecast needs both."""

    @classmethod
    def read(cls, config: Config, ledger: Ledger, machines: Machines, now: float) -> "Fleet":
        month = month_of(now)
        days = {day: cost for each in {month_of(now - 28 * DAY), month} for day, cost in ledger.days(each).items()}
        nodes = [node for node in machines.nodes() if node.live]
        return cls(
            now, config, *ledger.queue(), ledger.launches(), nodes, ledger.spend(month), ledger.legs(month), days
        )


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
        return Fleet.read(config, ledger, Machines(connect, names), now)
    except NoCredentialsError:
        fix = f"Set AWS_PROFILE, or the AWS_* keys, to credentials for {stack.aws.account}"
        raise UserError(f"No AWS credentials were found. {fix}.") from None
    except (BotoCoreError, ClientError, FormatError) as error:
        if isinstance(error, ClientError) and error.response["Error"]["Code"] == "ResourceNotFoundException":
            raise undeployed from None
        raise UserError(f"Could not read the runners of stack {stack.name}: {error}") from None
