"""Cross-checks of the pools, and of the legs and grants that use them."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from . import walk
from .image_registries import pulled_from_ecr
from .problems import KeyPath, Problem, suggest
from .runners import Pool
from .stack import Aws, Stack

POOLS = ("runners", "pools")
EXTRA_MINUTES = 30
"""What the controller reserves beyond a leg's time-out."""
WITHOUT_FUNCTION_URLS = frozenset(
    "ap-east-2 ap-south-2 ap-southeast-4 ap-southeast-5 ap-southeast-6 ap-southeast-7 ca-west-1 "  # noqa: SIM905
    "eu-central-2 eu-south-2 il-central-1 me-central-1".split()
)
"""In these regions Lambda gives a webhook no address, so the controller finds jobs by polling alone."""
_ROOM_IN_NODE_ROLE = 10_240 - 2_200
_ARN_CHARACTERS = len('"arn:aws:ecr:ap-southeast-1:123456789012:repository//*",')
_ROOM_IN_LEDGER_ITEM = 400_000
_MOST_ZONES = 6


@dataclass(frozen=True)
class _Claim:
    """What a leg, a build of wheels or a grant asks of a pool, and the keys that say so."""

    pool: str
    nodes: int
    minutes: int
    pool_at: KeyPath
    nodes_at: KeyPath
    minutes_at: KeyPath

    @property
    def repo(self) -> str:
        return str(self.pool_at[1])


def _claims(stack: Stack) -> Iterator[_Claim]:
    for path, _, leg in walk.legs(stack):
        if leg.pool:
            places = (*path, "pool"), (*path, "nodes"), (*path, "timeout_minutes")
            yield _Claim(leg.pool, leg.nodes, leg.timeout_minutes, *places)
    for path, repo in walk.repos(stack):
        for name, grant in repo.grants.pools.items() if repo.grants else ():
            at = (*path, "grants", "pools", name)
            yield _Claim(name, grant.nodes, grant.minutes, at, (*at, "nodes"), (*at, "minutes"))


def pools_in_use_exist(stack: Stack) -> Iterator[Problem]:
    for claim in _claims(stack):
        if claim.pool not in stack.pools:
            hint = suggest(claim.pool, stack.pools) or " Add it under runners.pools."
            yield Problem(claim.pool_at, f'no pool "{claim.pool}".{hint}', relies_on=((*POOLS, claim.pool),))


def pools_in_use_have_an_account(stack: Stack) -> Iterator[Problem]:
    if not stack.aws and any(claim.pool in stack.pools for claim in _claims(stack)):
        message = "legs use these pools, so this stack needs an aws section. Without it they would wait for ever."
        yield Problem(POOLS, message, relies_on=(("aws",),))


def jobs_fit_their_pool(stack: Stack) -> Iterator[Problem]:
    for claim in _claims(stack):
        if (pool := stack.pools.get(claim.pool)) and claim.nodes > pool.max_nodes:
            message = (
                f'needs {claim.nodes} nodes, but pool "{claim.pool}" runs at most {pool.max_nodes}. '
                "Raise its max_nodes."
            )
            yield Problem(claim.nodes_at, message, relies_on=((*POOLS, claim.pool, "max_nodes"),))


def jobs_fit_the_budget(stack: Stack) -> Iterator[Problem]:
    """Only a pool's own price is known offline. The controller refuses the rest, with the same reason."""
    for claim in _claims(stack):
        if stack.runners and (pool := stack.pools.get(claim.pool)) and pool.hourly_usd:
            worst = pool.hourly_usd * claim.nodes * (claim.minutes + EXTRA_MINUTES) / 60
            budget, whose = stack.runners.monthly_budget_usd, "the whole monthly budget"
            if (share := stack.repos[claim.repo].monthly_budget_usd) and share < budget:
                budget, whose = share, "the repo's monthly_budget_usd"
            if worst > budget:
                message = (
                    f"could cost ${worst:,.2f} in its {claim.minutes} minutes and {EXTRA_MINUTES} more to start "
                    f"and stop. That is more than {whose}, so it would never launch. "
                    f"Lower its {claim.minutes_at[-1]}, or raise the budget."
                )
                yield Problem(claim.pool_at, message, relies_on=(claim.minutes_at,))


def private_images_fit_the_node_role(stack: Stack) -> Iterator[Problem]:
    """The role knows staging repositories by a tag, but it lists each published one, and what lies under it."""
    names: set[str] = set()
    for key, repo in stack.repos.items():
        if repo.uses_pools:
            names.update(pulled_from_ecr(stack, key))
            if sum(len(name.removesuffix("/*")) + _ARN_CHARACTERS for name in names) > _ROOM_IN_NODE_ROLE:
                count = len({name.removesuffix("/*") for name in names})
                message = (
                    f"{count} private ECR repositories are more than IAM allows a node's role to list. "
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
        size += 350 + sum(10 + len(name) for name in pool.instance_types)
        size += _MOST_ZONES * (placement_groups + sum(100 + len(name) for name in pool.instance_types))
    for key, repo in stack.repos.items():
        if pools := repo.pool_limits:
            full_name = stack.full_name(key)  # It is there twice, for its limits and for its id.
            names = (full_name, full_name, json.dumps(repo.default_branch), stack.staging.name, stack.name, key)
            size += 220 + sum(map(len, names)) + sum(35 + len(name) for name in pools)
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
        if pool.spares and pool.spares.nodes > pool.max_nodes:
            message = f"spares count against max_nodes, which is {pool.max_nodes}. Lower this, or raise that."
            yield Problem((*POOLS, name, "spares", "nodes"), message, relies_on=((*POOLS, name, "max_nodes"),))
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
    pools_in_use_exist,
    pools_in_use_have_an_account,
    jobs_fit_their_pool,
    jobs_fit_the_budget,
    private_images_fit_the_node_role,
    config_fits_the_ledger,
    pools_can_launch,
)
