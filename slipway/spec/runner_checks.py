"""Cross-checks of the pools, and of the legs that use them."""

import json
from collections.abc import Iterator, Mapping

from slipway.controller.model.state import BOOT, GRACE, MINUTE

from . import walk
from .image_registries import ecr_names
from .problems import KeyPath, Problem, suggest
from .runners import Pool
from .stack import Aws, Stack

POOLS = ("runners", "pools")
_EXTRA_MINUTES = (BOOT + GRACE) // MINUTE
"""What the controller reserves beyond a leg's time-out."""
_ROOM_IN_NODE_ROLE = 10_240 - 2_200
_ARN_CHARACTERS = len('"arn:aws:ecr:ap-southeast-1:123456789012:repository//*",')
_ROOM_IN_LEDGER_ITEM = 400_000
_MOST_ZONES = 6


def legs_name_a_pool_that_exists(stack: Stack) -> Iterator[Problem]:
    for path, _, leg in walk.legs(stack):
        if leg.pool and leg.pool not in stack.pools:
            hint = suggest(leg.pool, stack.pools) or " Add it under runners.pools."
            yield Problem((*path, "pool"), f'no pool "{leg.pool}".{hint}', relies_on=((*POOLS, leg.pool),))


def pools_in_use_have_an_account(stack: Stack) -> Iterator[Problem]:
    if not stack.aws and any(leg.pool in stack.pools for _, _, leg in walk.legs(stack)):
        message = "legs use these pools, so this stack needs an aws section. Without it they would wait for ever."
        yield Problem(POOLS, message, relies_on=(("aws",),))


def several_nodes_need_a_pool(stack: Stack) -> Iterator[Problem]:
    for path, _, leg in walk.legs(stack):
        if leg.nodes > 1 and not leg.pool:
            message = f"{leg.nodes} nodes need a `pool`: a GitHub-hosted runner is one machine."
            yield Problem((*path, "nodes"), message, relies_on=((*path, "pool"),))


def legs_fit_their_pool(stack: Stack) -> Iterator[Problem]:
    for path, _, leg in walk.legs(stack):
        if leg.pool and (pool := stack.pools.get(leg.pool)) and leg.nodes > pool.max_nodes:
            message = (
                f'needs {leg.nodes} nodes, but pool "{leg.pool}" runs at most {pool.max_nodes}. Raise its max_nodes.'
            )
            yield Problem((*path, "nodes"), message, relies_on=((*POOLS, leg.pool, "max_nodes"),))


def legs_fit_the_budget(stack: Stack) -> Iterator[Problem]:
    """Only a pool's own price is known offline. The controller refuses the rest, with the same reason."""
    for path, _, leg in walk.legs(stack):
        if stack.runners and leg.pool and (pool := stack.pools.get(leg.pool)) and pool.hourly_usd:
            worst = pool.hourly_usd * leg.nodes * (leg.timeout_minutes + _EXTRA_MINUTES) / 60
            if worst > stack.runners.monthly_budget_usd:
                message = (
                    f"could cost ${worst:,.2f} in its {leg.timeout_minutes} minutes and {_EXTRA_MINUTES} more to start "
                    "and stop. That is more than the whole monthly budget, so it would never launch. "
                    "Lower its timeout_minutes, or raise the budget."
                )
                yield Problem((*path, "pool"), message, relies_on=((*path, "timeout_minutes"),))


def private_images_fit_the_node_role(stack: Stack) -> Iterator[Problem]:
    """The role knows staging repositories by a tag, but it lists each published one, and what lies under it."""
    names: set[str] = set()
    for key, repo in stack.repos.items():
        if repo.images and "ecr" in repo.images.private and repo.uses_pools:
            names.update(ecr_names(stack, key))
            if sum(2 * (len(name) + _ARN_CHARACTERS) for name in names) > _ROOM_IN_NODE_ROLE:
                message = (
                    f"{len(names)} private ECR repositories are more than IAM allows a node's role to list. "
                    "Put several repos' images under one name, as in `ecr:team`, or move repos to another stack."
                )
                yield Problem(("repos", key, "images", "private"), message)
                return


def config_fits_the_ledger(stack: Stack) -> Iterator[Problem]:
    if (size := most_config_bytes(stack)) > _ROOM_IN_LEDGER_ITEM:
        message = (
            f"the controller's list of pools and of the repos that use them could take {size // 1000} KB, "
            f"and DynamoDB holds {_ROOM_IN_LEDGER_ITEM // 1000} KB in one item. Move some repos to another stack."
        )
        yield Problem(("runners",), message)


def most_config_bytes(stack: Stack) -> int:
    """Return an upper bound on the controller's config. The numbers allow for JSON, and for ids that AWS will give."""
    size = 0
    for pool in stack.pools.values():
        placement_groups = 700 if pool.efa else 0
        size += 250 + _MOST_ZONES * (placement_groups + sum(100 + len(name) for name in pool.instance_types))
    for key, repo in stack.repos.items():
        if pools := {leg.pool for leg in repo.all_legs.values() if leg.pool}:
            names = (stack.full_name(key), json.dumps(repo.default_branch), stack.staging.name, stack.name, key)
            size += 150 + sum(map(len, names)) + sum(35 + len(name) for name in pools)
    return size


def pools_can_launch(stack: Stack) -> Iterator[Problem]:
    return pool_problems(stack.pools, stack.aws)


def pool_problems(pools: Mapping[str, Pool], aws: Aws | None) -> Iterator[Problem]:
    """These rules need no more of a stack than this, so they also hold for a `Runners` that has no stack file."""
    if pools and aws and aws.region.startswith(("cn-", "us-gov-", "us-iso", "eu-iso")):
        yield Problem(("aws", "region"), f"pools run only in AWS's commercial regions, and {aws.region} is not one.")
    for name, pool in pools.items():
        if pool.zone and aws and pool.zone[:-1] != aws.region:
            message = f'"{pool.zone}" is not in {aws.region}, which is the region of this stack.'
            yield Problem((*POOLS, name, "zone"), message, relies_on=(("aws", "region"),))
        if pool.reservation:
            yield from _reservation_problems((*POOLS, name), pool)


def _reservation_problems(path: KeyPath, pool: Pool) -> Iterator[Problem]:
    if pool.capacity_reservation and pool.capacity_block:
        message = "a pool launches into a Capacity Block or a capacity reservation, not both. Make two pools."
        yield Problem((*path, "capacity_block"), message)
    if pool.spot:
        yield Problem((*path, "spot"), f"{pool.reservation} is paid for already, and is not spot. Remove `spot`.")
    if len(pool.instance_types) > 1:
        yield Problem((*path, "instance_types"), f"{pool.reservation} holds one instance type. List only that one.")
    if not pool.zone:
        key = "capacity_reservation" if pool.capacity_reservation else "capacity_block"
        message = f"{pool.reservation} is in one zone. Name it in this pool's `zone`."
        yield Problem((*path, key), message, relies_on=((*path, "zone"),))


RULES = (
    legs_name_a_pool_that_exists,
    pools_in_use_have_an_account,
    several_nodes_need_a_pool,
    legs_fit_their_pool,
    legs_fit_the_budget,
    private_images_fit_the_node_role,
    config_fits_the_ledger,
    pools_can_launch,
)
