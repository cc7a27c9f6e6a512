"""Cross-checks of the secrets that a stack hands out, and of who approves that."""

from collections.abc import Iterator

from . import walk
from .leg_checks import is_platform_secret, why_no_leg_gets
from .problems import Problem
from .repo import Repo
from .stack import Stack


def granted_secrets_can_reach_a_leg(repo: Repo) -> Iterator[Problem]:
    named = list(walk.items(("grants", "secrets"), repo.grants.secrets if repo.grants else ()))
    yield from walk.case_clashes(named)
    for path, name in named:
        if message := why_no_leg_gets(name):
            yield Problem(path, message)


def jobs_name_their_own_secrets(repo: Repo) -> Iterator[Problem]:
    for key, job in repo.jobs.items():
        named = list(walk.items(("jobs", key, "secrets"), job.secrets.values()))
        yield from walk.case_clashes(walk.items(("jobs", key, "secrets"), job.secrets))
        for path, name in named:
            if is_platform_secret(name):
                message = f"{name} is one of the platform's credentials, which jobs never get. Use another name"
                yield Problem(path, message)


def the_checkout_has_its_own_token(repo: Repo) -> Iterator[Problem]:
    if (name := repo.checkout.token) and (is_platform_secret(name) or name.upper() == "BUILD_SECRETS"):
        yield Problem(("checkout", "token"), f"{name} is one of the platform's credentials. Use another name")


def secrets_fit_the_repo(repo: Repo) -> Iterator[Problem]:
    if (count := len({name for _, name in walk.secrets_of(repo)})) > 99:
        message = f"the legs, jobs and builds name {count} secrets, and a repo has room for 99 of theirs"
        yield Problem(("grants", "secrets") if repo.grants else ("tests",), message)


def fork_secrets_have_something_to_give(repo: Repo) -> Iterator[Problem]:
    if not repo.fork_secrets:
        return
    if repo.grants:
        if not repo.grants.secrets:
            message = "is for legs with secrets, and `grants` has none. Grant one, or remove this"
            yield Problem(("fork_secrets",), message, (("grants",),))
    elif not any({"pr", "merge-queue"} & set(repo.tests[name].when) for name in repo.legs_for_approved_forks):
        message = "no leg with secrets runs on pull requests, so there is nothing to give. Remove this"
        yield Problem(("fork_secrets",), message, (("tests",), ("grants",)))


def fork_secrets_can_be_approved(stack: Stack) -> Iterator[Problem]:
    for key, repo in stack.repos.items():
        if not repo.fork_secrets:
            continue
        path = ("repos", key)
        if not stack.has_reviewers(key):
            message = "GitHub asks for an approval only in a public repo, or with github.plan: enterprise"
            yield Problem((*path, "fork_secrets"), message, ((*path, "visibility"), ("github", "plan")))
        elif not repo.admins:
            message = "nobody could approve a fork's commit. Give a team `admin` under teams"
            yield Problem((*path, "fork_secrets"), message, ((*path, "teams"),))


def reviewers_fit_an_environment(stack: Stack) -> Iterator[Problem]:
    for key, repo in stack.repos.items():
        if (
            len(repo.admins) > 6
            and stack.has_reviewers(key)
            and (repo.release or repo.uses_pools or repo.granted.runners or repo.fork_secrets)
        ):
            message = f"{len(repo.admins)} teams have admin and would review releases and forks. GitHub allows 6"
            yield Problem(("repos", key, "teams"), message)


RULES = (
    walk.in_each_repo(
        granted_secrets_can_reach_a_leg,
        jobs_name_their_own_secrets,
        the_checkout_has_its_own_token,
        secrets_fit_the_repo,
        fork_secrets_have_something_to_give,
    ),
    fork_secrets_can_be_approved,
    reviewers_fit_an_environment,
)
