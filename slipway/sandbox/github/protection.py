"""What rulesets and classic branch protection say about a change to a ref."""

from collections.abc import Iterator
from dataclasses import dataclass

from slipway.observe.github.patterns import matches

from .access import has_role
from .metadata_rules import METADATA_RULES, metadata_violations
from .model import Actor, Json, Repo

_REPOSITORY_ROLES = {2: "maintain", 4: "push", 5: "admin"}


@dataclass(frozen=True)
class Change:
    """`old` is None for a new ref and `new` is None for a deletion."""

    ref: str
    old: str | None
    new: str | None
    merged: "Merged | None" = None


@dataclass(frozen=True)
class Merged:
    """The pull request that a change merges."""

    head: str
    approvals: int


def _names(repo: Repo, pattern: str, ref: str) -> bool:
    if pattern == "~DEFAULT_BRANCH":
        return ref == f"refs/heads/{repo.default_branch}"
    return pattern == "~ALL" or matches(pattern, ref)


def targets_repo(ruleset: Json, repo: Repo) -> bool:
    """Return whether an organization's ruleset, or Actions policy, applies to this repo."""
    names = ruleset["conditions"].get("repository_name", {})
    included, excluded = (any(_names(repo, p, repo.name) for p in names.get(key, ())) for key in ("include", "exclude"))
    return included and not excluded


def all_rulesets(repo: Repo) -> dict[int, Json]:
    return repo.rulesets | {number: each for number, each in repo.owner.rulesets.items() if targets_repo(each, repo)}


def rulesets_for(repo: Repo, ref: str) -> Iterator[Json]:
    target = "tag" if ref.startswith("refs/tags/") else "branch"
    for ruleset in all_rulesets(repo).values():
        names = ruleset["conditions"].get("ref_name", {})
        included, excluded = (any(_names(repo, p, ref) for p in names.get(key, ())) for key in ("include", "exclude"))
        if ruleset["enforcement"] == "active" and ruleset["target"] == target and included and not excluded:
            yield ruleset


def is_protected(repo: Repo, branch: str) -> bool:
    return branch in repo.classic or any(ruleset["rules"] for ruleset in rulesets_for(repo, f"refs/heads/{branch}"))


def _is_listed(actor: Actor, repo: Repo, entry: Json) -> bool:
    kind, number = entry["actor_type"], entry.get("actor_id")
    if actor.app:
        return kind == "Integration" and number == actor.app.id
    if kind == "Team":
        team = repo.owner.team_by_id(number or 0)
        return team is not None and actor.login in team.members
    if kind == "RepositoryRole":
        return number in _REPOSITORY_ROLES and has_role(actor.login, repo, _REPOSITORY_ROLES[number])
    return kind == "OrganizationAdmin" and actor.login in repo.owner.owners


def bypass(actor: Actor, repo: Repo, ruleset: Json) -> str:
    """Return the value of a ruleset's `current_user_can_bypass`."""
    modes = {entry["bypass_mode"] for entry in ruleset["bypass_actors"] if _is_listed(actor, repo, entry)}
    if modes & {"always", "exempt"}:
        return "always"
    return "pull_requests_only" if modes else "never"


def violations(actor: Actor, repo: Repo, change: Change) -> list[str]:
    return [*_classic_violations(actor, repo, change), *ruleset_violations(actor, repo, change)]


def ruleset_violations(actor: Actor, repo: Repo, change: Change) -> list[str]:
    found: list[str] = []
    enough = ("always", "pull_requests_only") if change.merged else ("always",)
    for ruleset in rulesets_for(repo, change.ref):
        if bypass(actor, repo, ruleset) not in enough:
            for rule in ruleset["rules"]:
                found += _rule_violations(repo, rule["type"], rule.get("parameters", {}), change)
    return list(dict.fromkeys(found))


def _rule_violations(repo: Repo, kind: str, parameters: Json, change: Change) -> Iterator[str]:
    if change.new is None:
        if kind == "deletion":
            yield "Cannot delete this protected ref."
    elif kind in METADATA_RULES:
        yield from metadata_violations(repo, kind, parameters, change.ref, change.old, change.new)
    elif kind == "required_status_checks":
        if change.old or not parameters["do_not_enforce_on_create"]:
            checks = [(check["context"], check.get("integration_id")) for check in parameters[kind]]
            yield from _missing_checks(repo, checks, change)
    elif change.old is None:
        if kind == "creation":
            yield "Cannot create ref due to creations being restricted."
    else:
        yield from _update_violations(repo, kind, parameters, change)


def _update_violations(repo: Repo, kind: str, parameters: Json, change: Change) -> Iterator[str]:
    if kind == "update":
        yield "Cannot update this protected ref."
    elif kind == "merge_queue":
        yield "Changes must be made through the merge queue."
    elif kind == "pull_request":
        yield from _missing_reviews(parameters["required_approving_review_count"], change)
    elif kind == "non_fast_forward" and is_forced(repo, change):
        yield "Cannot force-push to this branch."
    elif kind == "required_linear_history" and change.new and len(repo.git.parents(change.new)) > 1:
        yield "This branch must not contain merge commits."


def _classic_violations(actor: Actor, repo: Repo, change: Change) -> Iterator[str]:
    rules = repo.classic.get(change.ref.removeprefix("refs/heads/"))
    if rules is None or change.old is None:
        return
    if change.new is None:
        if not rules["allow_deletions"]:
            yield "Cannot delete this protected branch."
        return
    if is_forced(repo, change) and not rules["allow_force_pushes"]:
        yield "Cannot force-push to this protected branch."
    # An App is never an admin here: only what names it lets it through.
    if not actor.app and has_role(actor.login, repo, "admin") and not rules["enforce_admins"]:
        return
    if rules["lock_branch"]:
        yield "Cannot change this locked branch."
    if rules["restrictions"] is not None and not _is_allowed(actor, repo, rules["restrictions"]):
        yield "You're not authorized to push to this branch."
    reviews = rules["required_pull_request_reviews"]
    if reviews is not None and not _is_allowed(actor, repo, reviews.get("bypass_pull_request_allowances", {})):
        yield from _missing_reviews(reviews.get("required_approving_review_count", 1), change)
    if checks := rules["required_status_checks"]:
        yield from _missing_checks(repo, [(check["context"], check["app_id"]) for check in checks["checks"]], change)


def _is_allowed(actor: Actor, repo: Repo, allowed: Json) -> bool:
    if actor.app:
        return actor.app.slug in allowed.get("apps", ())
    teams = [repo.owner.teams[slug] for slug in allowed.get("teams", ())]
    return actor.login in allowed.get("users", ()) or any(actor.login in team.members for team in teams)


def is_forced(repo: Repo, change: Change) -> bool:
    old, new = (repo.git.resolve(sha) if sha else None for sha in (change.old, change.new))
    return old is not None and new is not None and repo.git.merge_base(old, new) != old


def _missing_reviews(needed: int, change: Change) -> Iterator[str]:
    if change.merged is None:
        yield "Changes must be made through a pull request."
    elif change.merged.approvals < needed:
        yield f"At least {needed} approving review is required by reviewers with write access."


def _missing_checks(repo: Repo, required: list[tuple[str, int | None]], change: Change) -> Iterator[str]:
    sha = change.merged.head if change.merged else change.new
    reports = [(s["context"], s["app_id"], s["state"]) for s in repo.statuses if s["sha"] == sha]
    reports += [(run["name"], run["app_id"], run["conclusion"]) for run in repo.check_runs if run["head_sha"] == sha]
    for context, app in required:
        results = [result for name, source, result in reports if name == context and app in (None, source)]
        if not results or results[-1] not in ("success", "neutral", "skipped"):
            yield f'Required status check "{context}" is {"not successful" if results else "expected"}.'
