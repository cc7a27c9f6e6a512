"""Whether the credentials are the right ones, before they fail halfway with a misleading 404 or 409."""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from slipway.spec import Stack
from slipway.spec.problems import Problem

from ..state import StackState
from .api import APP_VARIABLES, GitHubApi


def owner_problems(stack: Stack, api: GitHubApi, state: StackState) -> Iterator[Problem]:
    owner = stack.github.owner
    others = {f"{name} is set to": os.environ.get(name) for name in ("GITHUB_OWNER", "GITHUB_ORGANIZATION")}
    others["the GitHub App is installed on"] = api.installation["account"]["login"] if api.installation else None
    for source, other in others.items():
        if other and other.lower() != owner.lower():
            yield Problem(("github", "owner"), f'is "{owner}", but {source} "{other}". Fix the environment')
    if state.owner and state.owner.lower() != owner.lower():
        message = f'is "{owner}", but this stack manages repos of "{state.owner}". Use a new stack for a new owner'
        yield Problem(("github", "owner"), message)


def deploy_problems(stack: Stack, api: GitHubApi) -> Iterator[Problem]:
    """Yield what would stop `pulumi up` from writing workflow files. A preview needs none of it."""
    path = ("github", "deploy_app")
    fix = f"Set {', '.join(APP_VARIABLES)} to those of App {stack.github.deploy_app}"
    if api.installation is None:
        if (reply := api.send("GET", "/user")).is_success:
            person = reply.json()["login"]
            message = "who cannot bypass the branch rules, with or without the workflow scope"
            yield Problem(path, f"GITHUB_TOKEN acts as {person}, {message}. {fix}")
    elif api.installation["app_id"] != stack.github.deploy_app:
        yield Problem(path, f"the credentials are App {api.installation['app_id']}'s, which has no bypass. {fix}")
    elif api.installation["permissions"].get("workflows") != "write":
        message = "the App lacks the Workflows permission, so GitHub would answer 404 to each workflow file"
        yield Problem(path, f"{message}. Grant it in the App's settings, and accept the change on the installation")


@lru_cache(maxsize=1)
def deploy_permissions(api: GitHubApi, deploy_app: int) -> dict[str, str] | None:
    """Return what the deploy App may do, or None if the credentials are not its own, as in a preview."""
    if api.installation:
        return api.installation["permissions"] if api.installation["app_id"] == deploy_app else None
    app = app_behind_token(api)
    return app["permissions"] if app and app["id"] == deploy_app else None


def app_behind_token(api: GitHubApi) -> Any:
    """Return the App that the token belongs to, or None. Only GraphQL tells its user, which is `SLUG[bot]`."""
    reply = api.send("POST", "/graphql", json={"query": "{viewer{login}}"})
    viewer = (reply.json().get("data") or {}).get("viewer") if reply.is_success else None
    if not viewer:
        return None
    reply = api.send("GET", f"/apps/{viewer['login'].removesuffix('[bot]')}")
    return reply.json() if reply.is_success else None


def account_problems(stack: Stack, state: StackState) -> Iterator[Problem]:
    """The provider refuses credentials for another account than the spec's. This refuses a spec that has moved."""
    if stack.aws and state.account not in (None, stack.aws.account):
        message = f"is {stack.aws.account}, but this stack has resources in {state.account}"
        yield Problem(("aws", "account"), f"{message}. Use a new stack for a new account")
    if stack.aws and state.region not in (None, stack.aws.region):
        message = f"is {stack.aws.region}, but this stack has resources in {state.region}"
        yield Problem(("aws", "region"), f"{message}. To move, deploy once without pools and ECR, or use a new stack")
