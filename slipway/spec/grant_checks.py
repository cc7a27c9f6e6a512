"""Cross-checks of who owns a repo's legs, and that a library's own stay within what the stack allows."""

from collections.abc import Iterator
from graphlib import CycleError

from . import walk
from .leg_checks import why_no_leg_gets
from .legs import awaited, stage_numbers
from .problems import Problem, quoted, suggest
from .repo import LibraryFile, Repo


def legs_have_one_owner(repo: Repo) -> Iterator[Problem]:
    for key in LibraryFile.model_fields if repo.grants else ():
        if key in repo.model_fields_set and getattr(repo, key) is not None:
            message = (
                f"the repo has `grants`, so `{key}` belongs in the library's own .github/slipway.yaml. "
                "Remove it here, or remove `grants` to set the tests in the stack"
            )
            yield Problem((key,), message)


def pools_are_granted(repo: Repo) -> Iterator[Problem]:
    pools = repo.granted.pools
    for path, leg in walk.tests_of(repo):
        if not leg.pool:
            continue
        key = f"grants.pools.{leg.pool}"
        if not (grant := pools.get(leg.pool)):
            message = f'pool "{leg.pool}" is not granted to this repo.{suggest(leg.pool, pools)}'
            yield Problem((*path, "pool"), f"{message} Ask an admin for `{key}` in the stack")
            continue
        allows = f'the grant of pool "{leg.pool}" allows'
        if leg.nodes > grant.nodes:
            message = f"needs {leg.nodes} nodes, and {allows} {grant.nodes}. Lower this"
            yield Problem((*path, "nodes"), f"{message}, or ask an admin for `{key}.nodes: {leg.nodes}` in the stack")
        if (minutes := leg.timeout_minutes) > grant.minutes:
            default = "" if "timeout_minutes" in leg.model_fields_set else " by default"
            message = (
                f"is {minutes}{default}, and {allows} {grant.minutes}. Say timeout_minutes: {grant.minutes}, "
                f"or ask an admin for `{key}.minutes: {minutes}` in the stack"
            )
            yield Problem((*path, "timeout_minutes"), message)


def secrets_are_granted(repo: Repo) -> Iterator[Problem]:
    granted = repo.granted.secrets
    for path, leg in walk.tests_of(repo):
        for index, name in enumerate(leg.secrets):
            if name not in granted and not why_no_leg_gets(name):
                message = f"{name} is not granted to this repo.{suggest(name, granted)}"
                yield Problem(
                    (*path, "secrets", index), f"{message} Ask an admin to add it to `grants.secrets` in the stack"
                )


def runners_are_granted(repo: Repo) -> Iterator[Problem]:
    for path, leg in walk.tests_of(repo):
        if leg.on_own_runner and not repo.granted.runners:
            message = (
                "is none of GitHub's standard labels, such as macos-15, and this repo is granted no others. "
                "Use one of those, or ask an admin for `grants.runners: true` in the stack"
            )
            yield Problem((*path, "runner"), message)


def schedules_are_the_stacks(repo: Repo) -> Iterator[Problem]:
    for path, leg in walk.tests_of(repo):
        if leg.cron and leg.cron not in repo.daily.cron:
            message = (
                f'the daily workflow does not start at "{leg.cron}", only at {quoted(repo.daily.cron)}. '
                "Choose from those, or ask an admin to add it to `daily.cron` in the stack"
            )
            yield Problem((*path, "cron"), message)


def chains_fit_the_stages(repo: Repo) -> Iterator[Problem]:
    try:
        numbers = stage_numbers(legs := repo.all_legs)
    except CycleError:
        return  # `due_checks` reports the loop.
    graph, stages = awaited(legs), repo.stages
    for name, leg in legs.items():
        if numbers[name] == stages + 1:
            chain = [name]
            while earlier := graph.get(chain[0]):
                chain.insert(0, max(earlier, key=lambda other: numbers.get(other, 1)))
            message = (
                f"{' -> '.join(chain)} is {len(chain)} in a row, and the workflows have room for {stages}. "
                "Let one of these wait for an earlier one, or join two into one leg"
            )
            last = leg if name in repo.tests else legs[chain[-2]]  # A build of wheels is the stack's.
            yield Problem(("tests", last.key, "after" if last.after else "downloads"), message)


RULES = (walk.in_each_repo(legs_have_one_owner),)
LIBRARY_RULES = (
    pools_are_granted,
    secrets_are_granted,
    runners_are_granted,
    schedules_are_the_stacks,
    chains_fit_the_stages,
)
"""For legs in a stack these hold by themselves, since the grants, schedules and stages are derived from those legs."""
