"""A library's own file: what the stack says about it, and how a job or a developer's machine reads it."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from . import grant_checks, leg_checks, login_checks, package_checks
from .image_registries import ecr_addresses
from .problems import LocatedProblem, Place, Problem, SpecError
from .reader import Node, document
from .repo import LibraryFile, Repo
from .salvage import explain_nulls, salvage
from .stack import Stack, StackFile

__all__ = ["PATH", "LibraryFile", "in_checkout", "locate", "read_library", "terms", "written"]

PATH = ".github/slipway.yaml"

_TERMS = {"default_branch", "protect", "merge_queue", "grants", "images", "jobs", "fork_secrets", "daily", "release"}
_STACK_KEYS = {*Repo.model_fields, *StackFile.model_fields} - {*LibraryFile.model_fields}
_OWN_KEYS = f"This file takes {', '.join(LibraryFile.model_fields)}"
_RULES = (
    *leg_checks.LIBRARY_RULES,
    *package_checks.LIBRARY_RULES,
    *grant_checks.LIBRARY_RULES,
    *login_checks.LIBRARY_RULES,
)
_MISSING = (
    "is missing. Create it, and list the repo's tests there, such as "
    '`tests: {unit: {python: "3.12", run: pip install . pytest && pytest}}`. An empty file means no tests'
)


def written(repo: Repo) -> dict[str, Any]:
    """Return the library's keys that the stack gives, as plain data, with each matrix as it was written."""
    return repo.model_dump(mode="json", include={*LibraryFile.model_fields}, exclude_unset=True, exclude_none=True)


def terms(stack: Stack, key: str) -> dict[str, Any]:
    """Return what the library's file is checked against and planned with: `stages`, and keys of a repo."""
    repo = stack.repos[key]
    daily = repo.daily.model_copy(update={"cron": repo.schedules})
    granting = repo.model_copy(update={"grants": repo.granted, "daily": daily})
    more = {name: value for name, value in (("lost", [*repo.lost]), ("ecr", ecr_addresses(stack, key))) if value}
    return {"stages": repo.stages, **more, **granting.model_dump(mode="json", include=_TERMS, exclude_defaults=True)}


def in_checkout(checkout: Path = Path()) -> bytes | None:
    return (checkout / PATH).read_bytes() if (checkout / PATH).is_file() else None


def read_library(data: bytes | None, terms: Mapping[str, Any]) -> Repo:
    """Return a repo with the terms' keys and the file's, or raise a SpecError with every problem. None is no file."""
    if data is None:
        raise SpecError([Place(PATH, 1).say(_MISSING)])
    located: list[LocatedProblem] = []
    try:
        tree = document(data, PATH, located)
    except SpecError as error:
        raise SpecError([*located, *error.problems]) from None
    if not isinstance(tree.value, dict):
        raise SpecError([tree.place.say(f"expected keys at the top level. {_OWN_KEYS}")])
    # Keys that start with x- only hold anchors.
    own = Node(
        {key: node for key, node in tree.value.items() if key not in _STACK_KEYS and key[:2] != "x-"}, tree.place
    )
    plain = own.plain()
    assert isinstance(plain, dict)
    salvaged = salvage(LibraryFile, plain)
    repo = Repo.model_validate({key: terms[key] for key in _TERMS & {*terms}}).model_copy(update=salvaged.given)
    repo._stages, repo._lost = terms["stages"], tuple(terms.get("lost", ()))
    repo = repo.with_ecr(terms.get("ecr", ()))
    problems = [
        *(
            Problem((key,), f"belongs to the stack, so ask an admin to set it there. {_OWN_KEYS}")
            for key in _STACK_KEYS & {*tree.value}
        ),
        *explain_nulls(LibraryFile, own.idle_nulls()),
        *salvaged.problems_with(_cross_checks(repo)),
    ]
    located += [tree.locate(problem.path).say(problem.message, problem.path) for problem in problems]
    if located:
        raise SpecError(located)
    return repo


def locate(data: bytes | None, problems: Iterable[Problem]) -> list[LocatedProblem]:
    """Trace problems that were found later to their lines in a file that `read_library` has accepted."""
    tree = document(data or b"", PATH, [])
    return [tree.locate(problem.path).say(problem.message, problem.path) for problem in problems]


def _cross_checks(repo: Repo) -> Iterator[Problem]:
    for rule in _RULES:
        for problem in rule(repo):
            if problem.path[0] in LibraryFile.model_fields:
                yield problem
            else:
                message = f"does not fit the stack. Change the legs, or ask an admin to change {problem.with_its_key}"
                yield Problem(("tests",), message)
