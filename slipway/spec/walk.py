"""What the cross-checks share: the parts of a stack, each with its path."""

from collections.abc import Iterable, Iterator

from .legs import Leg
from .problems import KeyPath, Problem
from .repo import Repo
from .stack import Stack


def repos(stack: Stack) -> Iterator[tuple[KeyPath, Repo]]:
    for key, repo in stack.repos.items():
        yield ("repos", key), repo


def legs(stack: Stack) -> Iterator[tuple[KeyPath, Repo, Leg]]:
    """Yield the test legs, and the builds of wheels, which run as legs."""
    for path, repo in repos(stack):
        for leg in repo.tests.values():
            yield (*path, "tests", leg.key), repo, leg
        for name, package in repo.release.packages.items() if repo.release else ():
            for wheels in package.own_builds:
                yield (*path, "release", "packages", name, "wheels"), repo, package.as_leg(wheels, "")


def secrets(stack: Stack) -> Iterator[tuple[KeyPath, str]]:
    """Yield each secret that a leg, one of a repo's own jobs or an image build names."""
    lists = [(path, leg.secrets) for path, _, leg in legs(stack)]
    for path, repo in repos(stack):
        lists += [((*path, "jobs", name), job.secrets) for name, job in repo.jobs.items()]
        lists.append(((*path, "images"), repo.images.secrets if repo.images else ()))
    for path, names in lists:
        yield from (((*path, "secrets", index), name) for index, name in enumerate(names))


def keys(path: KeyPath, names: Iterable[str]) -> Iterator[tuple[KeyPath, str]]:
    return (((*path, name), name) for name in names)


def case_clashes(names: Iterable[tuple[KeyPath, str]]) -> Iterator[Problem]:
    seen: dict[str, str] = {}
    for path, name in names:
        if (first := seen.setdefault(name.lower(), name)) != name:
            yield Problem(path, f'"{name}" differs from "{first}" only by case, so GitHub takes them for one')
