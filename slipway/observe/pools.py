"""Observes runner pools for a program that has no stack file."""

import re
from collections.abc import Mapping
from typing import Any

import pulumi
from botocore.exceptions import BotoCoreError, ClientError

from slipway.errors import UserError
from slipway.spec import Pool
from slipway.spec.fields import SLUG
from slipway.spec.runner_checks import pool_problems
from slipway.spec.runners import Network
from slipway.spec.stack import Aws

from .aws import Account
from .observed import ObservedPools
from .report import Report


def observe_pools(
    deployment: str,
    pools: Mapping[str, Pool],
    *,
    account: str,
    region: str,
    network: Network | None = None,
    session: Any = None,
) -> ObservedPools:
    """Ask AWS where each pool can run, and return what `RunnersArgs.pools` takes. This only reads.

    `deployment` goes into every AWS name, so no other `Runners` or stack in the account may have the same one.
    `session` is a boto3 session, for a program whose provider does not use the credentials of the environment.
    If a pool could never launch, the program stops here with the reason.
    """
    aws, report = Aws(account=account, region=region), Report()
    for name in (deployment, *pools):
        if not re.fullmatch(SLUG, name):
            raise pulumi.RunError(f'"{name}" goes into AWS names. Use at most 24 lower-case letters, digits and -.')
    report.problems.extend(pool_problems(pools, aws))
    try:
        observed = Account(aws, session).pools(deployment, pools, network, report.about("", ("runners",)))
    except (UserError, BotoCoreError, ClientError) as error:
        raise pulumi.RunError(str(error)) from None
    if report.problems:
        raise pulumi.RunError("\n".join(problem.with_its_key for problem in report.problems))
    return observed
