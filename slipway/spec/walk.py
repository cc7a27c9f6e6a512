"""What the cross-checks share: the parts of a stack, each with its path."""

from collections.abc import Callable, Iterable, Iterator

from .legs import Leg
from .problems import KeyPath, Problem
from .repo import Repo
from .stack import Stack

Rule = Callable[[Stack], Iterator[Problem]]
RepoRule = Callable[[Repo], Iterator[Problem]]
"""Its paths start at the repo's own keys, so it can check a library's file as well as a stack."""


def in_each_repo(*rules: RepoRule) -> Rule:
    def check(stack: Stack) -> Iterator[Problem]:
        for path, repo in repos(stack):
            for problem in (problem for rule in rules for problem in rule(repo)):
                yield Problem(path + problem.path, problem.message, tuple(path + each for each in problem.relies_on))

    return check


def repos(stack: Stack) -> Iterator[tuple[KeyPath, Repo]]:
    for key, repo in stack.repos.items():
        yield ("repos", key), repo


def tests_of(repo: Repo) -> Iterator[tuple[KeyPath, Leg]]:
    return ((("tests", leg.key), leg) for leg in repo.tests.values())


def legs_of(repo: Repo) -> Iterator[tuple[KeyPath, Leg]]:
    """Yield the test legs, and the builds of wheels, which run as legs."""
    yield from tests_of(repo)
    yield from builds_of(repo)


def builds_of(repo: Repo) -> Iterator[tuple[KeyPath, Leg]]:
    for name, package in repo.release.packages.items() if repo.release else ():
        for wheels in package.own_builds:
            yield ("release", "packages", name, "wheels"), package.as_leg(wheels, "")


def legs(stack: Stack) -> Iterator[tuple[KeyPath, Repo, Leg]]:
    return ((path + within, repo, leg) for path, repo in repos(stack) for within, leg in legs_of(repo))


def secrets_of(repo: Repo) -> Iterator[tuple[KeyPath, str]]:
    """Yield each secret that is granted, or that a leg, one of the repo's own jobs, a build or `checkout` names."""
    yield from items(("grants", "secrets"), repo.grants.secrets if repo.grants else ())
    for path, leg in tests_of(repo):
        yield from items((*path, "secrets"), leg.secrets)
    for name, job in repo.jobs.items():
        yield from items(("jobs", name, "secrets"), job.secrets.values())
    yield from items(("images", "secrets"), repo.images.secrets if repo.images else ())
    if repo.checkout.token:
        yield ("checkout", "token"), repo.checkout.token


def secrets(stack: Stack) -> Iterator[tuple[KeyPath, str]]:
    return ((path + within, name) for path, repo in repos(stack) for within, name in secrets_of(repo))


def items(path: KeyPath, names: Iterable[str]) -> Iterator[tuple[KeyPath, str]]:
    return (((*path, index), name) for index, name in enumerate(names))


def keys(path: KeyPath, names: Iterable[str]) -> Iterator[tuple[KeyPath, str]]:
    return (((*path, name), name) for name in names)


def case_clashes(names: Iterable[tuple[KeyPath, str]]) -> Iterator[Problem]:
    seen: dict[str, str] = {}
    for path, name in names:
        if (first := seen.setdefault(name.lower(), name)) != name:
            yield Problem(path, f'"{name}" differs from "{first}" only by case, so GitHub takes them for one')
