"""Cross-checks of repos, their branches, and what they need from the rest of the stack."""

import re
from collections.abc import Iterator

from . import walk
from .problems import KeyPath, Problem
from .stack import Stack


def names_differ_by_more_than_case(stack: Stack) -> Iterator[Problem]:
    yield from walk.case_clashes(walk.keys(("repos",), stack.repos))
    for key, repo in stack.repos.items():
        yield from walk.case_clashes(walk.keys(("repos", key, "outside_checks"), repo.outside_checks))


def repo_names_fit(stack: Stack) -> Iterator[Problem]:
    for key in stack.repos:
        if len(stack.repo_name(key)) > 100:
            yield Problem(("repos", key), "with github.repo_prefix, the name passes GitHub's limit of 100 characters")


def the_tools_repo_is_no_other(stack: Stack) -> Iterator[Problem]:
    others: dict[KeyPath, str] = {("repos", key): stack.repo_name(key) for key in stack.repos}
    others |= {("previews", "repo"): stack.previews.repo} if stack.previews else {}
    for path, name in others.items():
        if name.lower() == stack.tools_repo.lower():
            message = f'"{name}" is also the name of the stack\'s tools repo. Give github.tools_repo another'
            yield Problem(path, message, (("github", "tools_repo"), ("github", "repo_prefix")))


def renames_are_unambiguous(stack: Stack) -> Iterator[Problem]:
    taken = {key: f'"{key}" is still in the stack' for key in stack.repos}
    for key, repo in stack.repos.items():
        if repo.renamed_from in taken:
            yield Problem(("repos", key, "renamed_from"), taken[repo.renamed_from])
        elif repo.renamed_from:
            taken[repo.renamed_from] = f'repos.{key} is renamed from "{repo.renamed_from}" too'


def branches_can_coexist(stack: Stack) -> Iterator[Problem]:
    for key, repo in stack.repos.items():
        for branch in repo.branches:
            for other in repo.protected:
                if other.startswith(f"{branch}/"):
                    message = f'git cannot hold both "{branch}" and "{other}"'
                elif other.lower() == branch.lower() and other < branch:
                    message = f'"{branch}" and "{other}" differ only by case'
                else:
                    continue
                yield Problem(("repos", key, "protect"), message, (("repos", key, "default_branch"),))


def the_plan_allows_the_repo(stack: Stack) -> Iterator[Problem]:
    plan = stack.github.plan
    for key, repo in stack.repos.items():
        visibility: KeyPath = ("repos", key, "visibility")
        relies_on = (("github", "plan"), visibility)
        if repo.visibility == "public" or plan == "enterprise":
            continue
        if repo.visibility == "internal":
            yield Problem(visibility, "internal repos need github.plan: enterprise", relies_on)
        elif plan == "free":
            yield Problem(
                visibility, "GitHub's free plan protects only public repos. Say visibility: public", relies_on
            )
        if repo.merge_queue:
            message = "a private repo's merge queue needs github.plan: enterprise"
            yield Problem(("repos", key, "merge_queue"), message, relies_on)


def only_what_slipway_writes_is_overwritten(stack: Stack) -> Iterator[Problem]:
    for key, repo in stack.repos.items():
        for index, path in enumerate(repo.overwrite):
            if not re.fullmatch(r"\.github/.+|token|(secrets|variables)/\w+|environments/[\w-]+(/secrets/\w+)?", path):
                others = "secrets/NAME, variables/NAME, environments/NAME, environments/NAME/secrets/NAME and token"
                yield Problem(("repos", key, "overwrite", index), f"Slipway writes only files under .github/, {others}")


def staging_can_be_built(stack: Stack) -> Iterator[Problem]:
    users = [key for key, repo in stack.repos.items() if repo.images]
    if not users:
        return
    if stack.staging.registry == "ecr" and not stack.aws:
        message = "images are staged in ECR, so the stack needs an aws section, or staging.registry: dockerhub"
        message += " and a staging.name there"
        yield from (Problem(("repos", key, "images"), message, (("aws",), ("staging",))) for key in users)
    if stack.staging.registry == "dockerhub" and stack.staging.name.count("/") != 1:
        yield Problem(
            ("staging", "name"), f'on Docker Hub, give the namespace too: "{stack.github.owner.lower()}/ci-staging"'
        )


RULES = (
    names_differ_by_more_than_case,
    repo_names_fit,
    the_tools_repo_is_no_other,
    renames_are_unambiguous,
    branches_can_coexist,
    the_plan_allows_the_repo,
    only_what_slipway_writes_is_overwritten,
    staging_can_be_built,
)
