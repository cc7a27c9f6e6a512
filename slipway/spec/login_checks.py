"""Cross-checks that a leg can pull the private image that it names, and that it gets no more than that."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from . import walk
from .image_names import registry_of, repository_of
from .image_registries import ecr_addresses, ecr_names, pulled_from_ecr
from .problems import Problem
from .repo import Repo
from .stack import Stack

_ECR = re.compile(r"\d{12}\.dkr\.ecr\.[\w-]+\.amazonaws\.com")
_ROOM_FOR_ARNS = 8000
"""Of the 10,240 characters that IAM allows for a role's policies."""


def legs_can_pull_from_ecr(repo: Repo) -> Iterator[Problem]:
    """A runner of the team's own, or a step of `before`, can have a login that Slipway does not know of."""
    for path, leg in walk.legs_of(repo):
        is_in_ecr = leg.outside and _ECR.fullmatch(registry_of(leg.image))
        logs_in = any(re.search(r"(?i)log.?in", step.uses or step.run or "") for step in leg.before)
        if is_in_ecr and not (repo.pulls_from_ecr(leg) or leg.on_own_runner or logs_in):
            name = repository_of(leg.image).partition("/")[2]
            message = "a leg can pull only from ECR in the stack's own account and region. Copy the image there"
            if repo.grants:
                message += f", and ask an admin for `images.private: [ecr:{name}]` in the stack"
            yield Problem((*path, "image"), message, (("images",),))


def logins_are_narrow(stack: Stack) -> Iterator[Problem]:
    staging, arn = f"{stack.staging.name}/", len('"arn:aws:ecr:ap-southeast-1:123456789012:repository/", ')
    for path, repo in walk.repos(stack):
        names, place = pulled_from_ecr(stack, str(path[1])), (*path, "images", "private") if repo.logins else path
        shared = [name for name in names if name.removesuffix("/*") not in ecr_names(stack, str(path[1]))]
        in_staging = [name for name in shared if name.startswith(staging) or fnmatchcase(staging, name)]
        if in_staging and stack.staging.registry == "ecr":
            message = f'"{in_staging[0]}" overlaps with staging, which pull requests write. Name a published image'
            yield Problem(place, message, (("staging",),))
        if sum(arn + len(name) for name in names) > _ROOM_FOR_ARNS:
            message = "names more ECR repositories than an IAM policy has room for. Put them under one name"
            yield Problem(place, message)


def stacks_legs_can_pull_from_ecr(stack: Stack) -> Iterator[Problem]:
    repos = {key: repo.with_ecr(ecr_addresses(stack, key)) for key, repo in stack.repos.items()}
    for problem in walk.in_each_repo(legs_can_pull_from_ecr)(stack.model_copy(update={"repos": repos})):
        yield Problem(problem.path, problem.message, (*problem.relies_on, ("aws",)))


LIBRARY_RULES = (legs_can_pull_from_ecr,)
RULES = (logins_are_narrow, stacks_legs_can_pull_from_ecr)
