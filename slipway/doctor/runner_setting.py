"""Whether the organization lets the repos with pool legs register runners of their own."""

from collections.abc import Iterator

import httpx

from slipway.observe.github.api import GitHubApi, GitHubError, web_url
from slipway.spec import Stack

from .finding import Finding, failure, ok, warning


def check_runner_setting(stack: Stack, api: GitHubApi) -> Iterator[Finding]:
    owner = stack.github.owner
    repos = [stack.repo_name(key) for key, repo in stack.repos.items() if repo.uses_pools]
    if not repos:
        return
    path = f"/orgs/{owner}/actions/permissions/self-hosted-runners"
    page = f"Runners, at {web_url()}/organizations/{owner}/settings/actions"
    try:
        setting = (api.get(path) or {}).get("enabled_repositories")
    except GitHubError as error:
        if error.status != httpx.codes.FORBIDDEN:
            raise
        setting = None
    if setting is None:
        fix = f"Let the deploy App read the organization's Administration, or look under {page}"
        yield warning(f"cannot confirm that {owner} lets repos have self-hosted runners", fix)
        return
    selected = api.pages(f"{path}/repositories", "repositories") if setting == "selected" else []
    allowed = {repo["name"].lower() for repo in selected}
    barred = [name for name in repos if setting != "all" and name.lower() not in allowed]
    for name in barred:
        text = f"{owner} does not let {name} have self-hosted runners, so its pool legs would be refused"
        if setting == "selected" and api.get(f"/repos/{owner}/{name}") is None:
            yield warning(text, f"After `pulumi up` has created the repo, allow it under {page}")
        else:
            yield failure(text, f"Allow it under {page}")
    if not barred:
        yield ok(f"{owner} lets the repos with pool legs have self-hosted runners")
