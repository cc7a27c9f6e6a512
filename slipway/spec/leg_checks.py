"""Cross-checks of legs and their secrets."""

import re
from collections.abc import Iterator

from . import due_checks, walk
from .problems import Problem
from .stack import Stack

_OUR_SECRETS = re.compile(r"(TEST_)?PYPI_TOKEN|DOCKERHUB_(STAGING_|READ_)?(TOKEN|USERNAME)|LEG_SECRETS")
_PLATFORM_SECRETS = ("RUNNER_APP_", "RUNNER_WEBHOOK_", "PREVIEW_")
_STEERS_DOCKER = ("PATH", "HOME", "DOCKER_HOST", "DOCKER_CONFIG", "DOCKER_CONTEXT")


def is_platform_secret(name: str) -> bool:
    return bool(_OUR_SECRETS.fullmatch(name.upper())) or name.upper().startswith(_PLATFORM_SECRETS)


def names_differ_by_more_than_case(stack: Stack) -> Iterator[Problem]:
    for path, repo in walk.repos(stack):
        yield from walk.case_clashes(walk.keys((*path, "tests"), repo.tests))
        yield from walk.case_clashes(
            ((*path, "tests", leg.key, "secrets", index), secret)
            for leg in repo.tests.values()
            for index, secret in enumerate(leg.secrets)
        )
    for path, _, leg in walk.legs(stack):
        yield from walk.case_clashes(walk.keys((*path, "env"), leg.env))


def legs_fit_a_matrix(stack: Stack) -> Iterator[Problem]:
    for path, repo in walk.repos(stack):
        if len(repo.tests) > 256:
            yield Problem((*path, "tests"), f"has {len(repo.tests)} legs, and GitHub runs at most 256 in a matrix")


def legs_say_where_they_run(stack: Stack) -> Iterator[Problem]:
    for path, _, leg in walk.legs(stack):
        if not leg.image and not leg.python:
            yield Problem((*path, "image"), "is required, or `python` in its place", ((*path, "python"),))
        if leg.pool and leg.runner:
            yield Problem((*path, "runner"), "a leg runs on a `pool` or on a `runner`, not on both. Remove one")
        if not leg.python:
            continue
        if leg.image:
            yield Problem((*path, "python"), "a leg runs in an `image` or on the runner's `python`. Remove one")
        elif leg.pool:
            message = f"a pool runs its legs in containers. Say image: python:{leg.python}, or name another image"
            yield Problem((*path, "python"), message)
        else:
            for key in sorted({"docker_options", "workdir", "keep_entrypoint"} & leg.model_fields_set):
                yield Problem((*path, key), "a leg with `python` runs in no container. Remove this, or use `image`")


def legs_have_an_image(stack: Stack) -> Iterator[Problem]:
    for path, repo, leg in walk.legs(stack):
        if leg.on_own_image and not repo.images:
            message = (
                f'"{leg.image}" would be an IMAGE_NAME, but the repo has no `images`. '
                f'For an outside image, give its tag too: "{leg.image.lower()}:latest"'
            )
            yield Problem((*path, "image"), message, ((*path[:2], "images"),))


def legs_run_somewhere(stack: Stack) -> Iterator[Problem]:
    for path, repo, leg in walk.legs(stack):
        reasons = {"pr-docker": "pr-docker runs only legs on the repo's own images"} if not leg.on_own_image else {}
        if not repo.release:
            reasons["release"] = "the repo has no `release`"
        if all(trigger in reasons for trigger in leg.when):
            message = "this leg would never run: " + ", and ".join(reasons[trigger] for trigger in leg.when)
            yield Problem((*path, "when"), message, ((*path[:2], "release"), (*path, "image"), (*path, "python")))


def hosted_legs_end_in_time(stack: Stack) -> Iterator[Problem]:
    for path, _, leg in walk.legs(stack):
        if not leg.costly and leg.timeout_minutes > 360:
            message = "GitHub ends a job on its own runners after 360 minutes. Lower this, or give the leg a pool"
            yield Problem((*path, "timeout_minutes"), message, ((*path, "pool"), (*path, "runner")))


def legs_name_their_own_secrets(stack: Stack) -> Iterator[Problem]:
    for path, _, leg in walk.legs(stack):
        for index, name in enumerate(leg.secrets):
            if is_platform_secret(name):
                message = f"{name} is one of the platform's credentials, which tests never get. Use another name"
            elif name in _STEERS_DOCKER:
                message = f"a secret named {name} would change how the leg's container is started. Use another name"
            elif name in leg.env:
                message = f"{name} is in this leg's env too. Keep one"
            else:
                continue
            yield Problem((*path, "secrets", index), message)


def jobs_name_their_own_secrets(stack: Stack) -> Iterator[Problem]:
    for path, repo in walk.repos(stack):
        for key, job in repo.jobs.items():
            named = [((*path, "jobs", key, "secrets", index), name) for index, name in enumerate(job.secrets)]
            yield from walk.case_clashes(named)
            for place, name in named:
                if is_platform_secret(name):
                    message = f"{name} is one of the platform's credentials, which jobs never get. Use another name"
                    yield Problem(place, message)


def secrets_fit_the_repo(stack: Stack) -> Iterator[Problem]:
    for path, repo in walk.repos(stack):
        names = {name for user in (repo.tests, repo.jobs) for each in user.values() for name in each.secrets}
        if (count := len(names.union(repo.images.secrets if repo.images else ()))) > 99:
            message = f"the legs, jobs and builds name {count} secrets, and a repo has room for 99 of theirs"
            yield Problem((*path, "tests"), message)


def fork_secrets_can_be_approved(stack: Stack) -> Iterator[Problem]:
    for key, repo in stack.repos.items():
        if not repo.fork_secrets:
            continue
        path = ("repos", key)
        if not any(leg.pool and leg.secrets and {"pr", "merge-queue"} & set(leg.when) for leg in repo.tests.values()):
            message = "no pool leg with secrets runs on pull requests, so there is nothing to give. Remove this"
            yield Problem((*path, "fork_secrets"), message, ((*path, "tests"),))
        if not stack.has_reviewers(key):
            message = "GitHub asks for an approval only in a public repo, or with github.plan: enterprise"
            yield Problem((*path, "fork_secrets"), message, ((*path, "visibility"), ("github", "plan")))
        elif not repo.admins:
            message = "nobody could approve a fork's commit. Give a team `admin` under teams"
            yield Problem((*path, "fork_secrets"), message, ((*path, "teams"),))


def reviewers_fit_an_environment(stack: Stack) -> Iterator[Problem]:
    for key, repo in stack.repos.items():
        asks = repo.release or any(leg.costly for leg in repo.tests.values())
        if asks and stack.has_reviewers(key) and len(repo.admins) > 6:
            message = f"{len(repo.admins)} teams have admin and would review releases and forks. GitHub allows 6"
            yield Problem(("repos", key, "teams"), message)


RULES = (
    names_differ_by_more_than_case,
    legs_fit_a_matrix,
    legs_say_where_they_run,
    legs_have_an_image,
    legs_run_somewhere,
    hosted_legs_end_in_time,
    legs_name_their_own_secrets,
    jobs_name_their_own_secrets,
    secrets_fit_the_repo,
    fork_secrets_can_be_approved,
    reviewers_fit_an_environment,
    *due_checks.RULES,
)
