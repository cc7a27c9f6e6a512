"""Turns plain data into a Stack, finding every problem in one go."""

from typing import Any

from . import (
    grant_checks,
    image_checks,
    job_checks,
    leg_checks,
    package_checks,
    preview_checks,
    repo_checks,
    runner_checks,
    secret_checks,
)
from .problems import Problem
from .salvage import salvage
from .stack import Stack, StackFile

RULES = (
    *repo_checks.RULES,
    *grant_checks.RULES,
    *leg_checks.RULES,
    *job_checks.RULES,
    *secret_checks.RULES,
    *image_checks.RULES,
    *package_checks.RULES,
    *runner_checks.RULES,
    *preview_checks.RULES,
)

UNKNOWN_OWNER = "OWNER--UNKNOWN"
"""Stands in while the rest is checked. GitHub allows no such name."""


def validate(name: str, data: dict[str, Any]) -> tuple[Stack, list[Problem]]:
    """Return the problems, and the stack that is left once the invalid keys are taken out of `data`.

    The cross-checks run on that remainder, so a typo in one place does not hide a problem in another.
    A repo that fails one is left out too: the remainder is asked what it needs, and workflows assume that all hold.
    """
    salvaged = salvage(StackFile, data, github={"owner": UNKNOWN_OWNER, "deploy_app": 1})
    stack = Stack(name=name, **salvaged.given)
    found = [problem for rule in RULES for problem in rule(stack)]
    unsound = {problem.path[:2] for problem in found}
    sound = {key: repo for key, repo in stack.repos.items() if ("repos", key) not in unsound}
    return stack.model_copy(update={"repos": sound}), salvaged.problems_with(found)
