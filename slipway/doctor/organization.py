"""The organization: its plan and its teams."""

from collections.abc import Iterator

from slipway.observe.github.api import GitHubApi
from slipway.spec import Stack
from slipway.spec.problems import suggest

from .finding import Result, failure, ok, warning

_PLANS = ("free", "team", "enterprise")
_OLDER_NAMES = {"business": "enterprise", "business_plus": "enterprise"}


def check_plan(stack: Stack, api: GitHubApi) -> Iterator[Result]:
    owner, declared = stack.github.owner, stack.github.plan
    org = api.get(f"/orgs/{owner}")
    if org is None:
        yield failure(f'there is no organization "{owner}"', "Correct github.owner. A personal account will not do")
        return
    name = (org.get("plan") or {}).get("name", "")
    actual = _OLDER_NAMES.get(name, name)
    private = [stack.repo_name(key) for key, repo in stack.repos.items() if repo.visibility != "public"]
    text = f"{owner} is on the {actual} plan, but github.plan says {declared}"
    if not private:
        yield ok("every repo is public, so any GitHub plan will do")
    elif actual not in _PLANS:
        fix = "Let the deploy App read the organization's plan, or check it on the billing page"
        yield warning(f"cannot confirm that {owner} is on the {declared} plan", fix)
    elif _PLANS.index(actual) < _PLANS.index(declared):
        fix = f"Upgrade the organization, or say github.plan: {actual} and run `slipway check`"
        yield failure(f"{text}, so GitHub may refuse to protect {', '.join(private)}", fix)
    elif actual != declared:
        yield warning(text, f"Say github.plan: {actual}, so that private repos get required reviewers")
    else:
        yield ok(f"{owner} is on the {actual} plan")


def check_admin_guard(stack: Stack) -> Iterator[Result]:
    fix = "Make the repo public and say visibility: public, or move to the enterprise plan"
    for key, repo in stack.repos.items():
        if stack.has_reviewers(key):
            continue
        start = f"{stack.repo_name(key)}: the plan has no required reviewers for a private repo, so"
        if repo.release:
            guard = "a limit to protected refs and a check of who started the run, not an admin's approval"
            yield warning(f"{start} releases have a weaker guard: {guard}", fix)
        if repo.uses_pools:
            yield warning(f"{start} a fork's pull request can never use a runner pool", fix)


def check_teams(stack: Stack, api: GitHubApi) -> Iterator[Result]:
    owner = stack.github.owner
    slugs = sorted({slug for repo in stack.repos.values() for slug in repo.teams})
    admins = {slug for repo in stack.repos.values() for slug in repo.admins}
    found = []
    for slug in slugs:
        team = api.get(f"/orgs/{owner}/teams/{slug}")
        if team is None:
            hint = suggest(slug, [other["slug"] for other in api.pages(f"/orgs/{owner}/teams")])
            found.append(failure(f'{owner} has no team "{slug}"', f"Create it, or correct its slug.{hint}"))
        elif slug in admins and not team["members_count"]:
            found.append(failure(f"the admin team {slug} is empty, so nobody could approve for it", "Add its members"))
        elif slug in admins and team.get("privacy") == "secret":
            text = f"the admin team {slug} is secret, so it cannot be a code owner"
            found.append(failure(text, "Make it visible in the team's settings"))
    if slugs:
        yield from found or [ok(f"the teams exist: {', '.join(slugs)}")]
