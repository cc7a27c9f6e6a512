"""Reads the library's file for a run."""

import re

from slipway.spec import Leg, Repo
from slipway.spec.library import PATH, in_checkout, locate, read_library
from slipway.spec.problems import Problem, SpecError

from .. import changes
from ..settings import Settings
from .due import Due
from .pipelines import helpers_of, legs_of
from .pulls import Pull

_CHANGED_BY_A_FORK = (
    "a fork cannot add or change a leg that has secrets or shares files with one, since its run takes those from the "
    "base branch. Leave it out of this pull request, or ask a maintainer to push the branch to the repo"
)
_NO_LOGIN = (
    "is in ECR, and a fork or Dependabot gets no login there. Ask a maintainer to push the branch to the repo, "
    "or give the leg a `pool`, whose nodes have their own"
)


def of_the_base(pull: Pull) -> bytes | None:
    """A branch that was cut before it had the file is tested with that of the default branch, which is checked out."""
    data = changes.file_at(f"origin/{pull.base}", PATH)
    return in_checkout() if data is None else data


def place_of(problem: str) -> dict[str, str]:
    """Return the file and line that a message starts with, for an annotation."""
    found = re.match(r"(?P<file>[^\s:]+):(?P<line>\d+): ", problem)
    return found.groupdict() if found else {}


def problems_without_secrets(
    pull: Pull, found: Due, repo: Repo, data: bytes | None, settings: Settings
) -> tuple[list[str], set[str]]:
    """Return what fails the gate of a fork or of Dependabot, and the ids of the legs that cannot run for those."""
    legs = ((task, repo.tests[task.name]) for task in found.tasks if task.kind == "leg")
    no_login = {task.id: leg for task, leg in legs if repo.pulls_from_ecr(leg) and not leg.pool}
    problems = [Problem(("tests", leg.key, "image"), _NO_LOGIN) for id, leg in no_login.items() if id in found.required]
    problems += [Problem(("tests", key), _CHANGED_BY_A_FORK) for key in _moved_and_unknown(pull, repo, data, settings)]
    return sorted({str(each) for each in locate(data, problems)}) if problems else [], {*no_login}


def _moved_and_unknown(pull: Pull, merged: Repo, data: bytes | None, settings: Settings) -> set[str]:
    """Return the legs that the merge leaves to pr-gpu-secrets, though the file which that reads does not have them."""
    if not (legs := _in_the_approved_run(merged)):
        return set()
    files = (changes.file_at(f"origin/{branch}", PATH) for branch in (pull.base, settings.default_branch))
    if (before := next((each for each in files if each is not None), None)) == data:
        return set()
    try:
        known = read_library(before, settings.terms).tests
    except SpecError:
        return set()  # That pipeline's own gate says so.
    return {leg.key for name, leg in legs.items() if leg != known.get(name)}


def _in_the_approved_run(repo: Repo) -> dict[str, Leg]:
    return legs_of("pr-gpu-secrets", repo) | helpers_of("pr-gpu-secrets", repo)


def refuse_a_forks_changes(pull: Pull, base: Repo, settings: Settings) -> None:
    """The gate would pass on the base's definition, and the merge would then bring one that never ran."""
    theirs = changes.file_at(pull.head, PATH)
    before = changes.file_at(changes.fork_point(pull.head, pull.base), PATH)
    if theirs == before:
        return
    try:
        known = [base.tests, read_library(before, settings.terms).tests]
    except SpecError:
        known = [base.tests]
    legs = _in_the_approved_run(read_library(theirs, settings.terms))
    if keys := {leg.key for name, leg in legs.items() if all(leg != each.get(name) for each in known)}:
        raise SpecError(locate(theirs, [Problem(("tests", key), _CHANGED_BY_A_FORK) for key in keys]))
