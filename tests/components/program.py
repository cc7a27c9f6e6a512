"""Declares a whole stack against Pulumi's mocks, in an organization and an account that hold nothing yet."""

from slipway.components import observe_pools
from slipway.components.config import StackConfig
from slipway.components.providers import docker_provider
from slipway.components.stack import declare
from slipway.observe.observed import Observed, ObservedRepo, Organization
from slipway.workflows import derive
from slipway.workflows.config_keys import settings_of
from tests.components.account import Session
from tests.components.engine import run


def nothing_yet(stack, **more):
    teams = sorted({team for repo in stack.repos.values() for team in repo.teams})
    pools = None
    if stack.pools:
        pools = observe_pools(stack.name, stack.pools, **stack.aws.model_dump(), session=Session())
    found = {
        "organization": Organization(stack.github.owner, 7, {team: 100 + index for index, team in enumerate(teams)}),
        "repos": {key: ObservedRepo() for key in stack.repos},
        "pools": pools,
    }
    return Observed(**found | more)


def declare_stack(stack, then=lambda platform: None, **observed):
    """`then` is given the platform, and may declare more. Each setting's value is "value of" and its key."""

    def program():
        if stack.outside_images:
            docker_provider()
        return then(declare(derive(stack), nothing_yet(stack, **observed), StackConfig(stack)))

    def values(*, secret):
        return {each.key: f"value of {each.key}" for each in settings_of(stack) if each.secret == secret}

    return run(program, stack=stack.name, config=values(secret=False), secrets=values(secret=True))
