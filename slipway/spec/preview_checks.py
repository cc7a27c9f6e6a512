"""The cross-checks of the `previews` section."""

from collections.abc import Iterator

from .problems import Problem
from .stack import Stack


def managed_as(stack: Stack) -> str | None:
    """Return the key of the infrastructure repo, if it is one of this stack's own repos."""
    name = stack.previews and stack.previews.repo.lower()
    return next((key for key in stack.repos if stack.repo_name(key).lower() == name), None)


def state_in_s3_needs_aws(stack: Stack) -> Iterator[Problem]:
    if stack.previews and stack.previews.state == "s3" and not stack.aws:
        message = "previews read S3 through a role, so the stack needs an aws section"
        yield Problem(("previews", "state"), message, (("aws",),))


def the_infrastructure_repo_is_reviewed(stack: Stack) -> Iterator[Problem]:
    if (key := managed_as(stack)) and stack.repos[key].reviews == 0:
        message = "must be at least 1: previews give the stack's secrets to whatever is merged into this repo"
        yield Problem(("repos", key, "reviews"), message, (("github",),))


RULES = (state_in_s3_needs_aws, the_infrastructure_repo_is_reviewed)
