"""Rulesets. What they forbid is in protection.py."""

import re
from collections.abc import Iterator

from flask import Blueprint, Response, request

from .. import access
from ..errors import Refusal, needs_paid_plan
from ..model import Account, Json, Repo, timestamp
from ..protection import all_rulesets, bypass, rulesets_for
from ..web import NO_CONTENT, Empty, R, actor, body, current_org, current_repo, lookup, paginate, world

blueprint = Blueprint("rulesets", __name__)

_FIELDS = ("name", "target", "enforcement", "bypass_actors", "conditions", "rules")
_ANY_REF = {"creation", "update", "deletion", "non_fast_forward", "required_linear_history", "required_signatures"}
_REQUIRED_PARAMETERS = {
    "pull_request": """dismiss_stale_reviews_on_push require_code_owner_review require_last_push_approval
        required_approving_review_count required_review_thread_resolution""",
    "required_status_checks": "required_status_checks strict_required_status_checks_policy",
    "branch_name_pattern": "operator pattern",
    "commit_message_pattern": "operator pattern",
    "file_path_restriction": "restricted_file_paths",
    "required_deployments": "required_deployment_environments",
    "merge_queue": """check_response_timeout_minutes grouping_strategy max_entries_to_build max_entries_to_merge
        merge_method min_entries_to_merge min_entries_to_merge_wait_minutes""",
}
_DEFAULT_PARAMETERS: dict[str, Json] = {
    "pull_request": {"allowed_merge_methods": ["merge", "squash", "rebase"]},
    "required_status_checks": {"do_not_enforce_on_create": False},
}


def _repo(level: str) -> Repo:
    repo = current_repo("administration", "write") if level == "write" else current_repo()
    if not repo.plan_allows("team"):
        raise needs_paid_plan()
    return repo


def _rule_problems(repo: Repo, ruleset: Json, rule: Json) -> Iterator[str]:
    kind, parameters = rule.get("type"), rule.get("parameters") or {}
    if kind not in _ANY_REF and kind not in _REQUIRED_PARAMETERS:
        yield "this rule is unknown"
    if kind in ("pull_request", "merge_queue") and ruleset["target"] != "branch":
        yield "it applies to branches only"
    yield from (f"{key} is missing" for key in _REQUIRED_PARAMETERS.get(str(kind), "").split() if key not in parameters)
    for key in ("required_status_checks", "allowed_merge_methods"):
        if parameters.get(key) == []:
            yield f"Invalid parameter {key}: Expected at least 1 elements, got 0"
    if kind == "merge_queue":
        if any(
            re.search(r"[*?[]|^~ALL$", name) for name in ruleset["conditions"].get("ref_name", {}).get("include", ())
        ):
            yield "Wildcard ref names are not supported when merge queue is enabled"
        if not repo.plan_allows("enterprise"):
            yield "a private repository needs GitHub Enterprise for a merge queue"


def _actor_problems(repo: Repo, entry: Json) -> Iterator[str]:
    kind, number = entry["actor_type"], entry["actor_id"]
    app = world().apps.get(number)
    if kind == "Integration" and (app is None or app.org is not repo.owner):
        yield f"Actor {number} integration must be part of the ruleset source or owner organization"
    elif kind == "Team" and repo.owner.team_by_id(number) is None:
        yield f"Actor {number} team must be part of the ruleset source or owner organization"
    elif kind not in ("Integration", "Team", "RepositoryRole", "OrganizationAdmin", "DeployKey"):
        yield f"Invalid bypass actor type {kind}"


def _problems(repo: Repo, ruleset: Json) -> Iterator[str]:
    if any(other["name"] == ruleset["name"] and other["id"] != ruleset["id"] for other in repo.rulesets.values()):
        yield "Name must be unique"
    if ruleset["enforcement"] not in ("active", "disabled", "evaluate" if repo.owner.plan == "enterprise" else None):
        yield f"Enforcement {ruleset['enforcement']} option is not supported on this plan."
    prefix = "refs/tags/" if ruleset["target"] == "tag" else "refs/heads/"
    for patterns in ruleset["conditions"].get("ref_name", {}).values():
        wrong = [name for name in patterns if not name.startswith(prefix) and name not in ("~ALL", "~DEFAULT_BRANCH")]
        yield from (f"Invalid target patterns: '{name}'" for name in wrong)
    for rule in ruleset["rules"]:
        yield from (f"Invalid rule '{rule.get('type')}': {text}" for text in _rule_problems(repo, ruleset, rule))
    for entry in ruleset["bypass_actors"]:
        yield from _actor_problems(repo, entry)


def _stored_actor(entry: Json) -> Json:
    kind = entry.get("actor_type")
    number = None if kind in ("OrganizationAdmin", "DeployKey") else entry.get("actor_id")
    return {"actor_id": number, "actor_type": kind, "bypass_mode": entry.get("bypass_mode") or "always"}


def _stored_rule(rule: Json) -> Json:
    parameters = _DEFAULT_PARAMETERS.get(rule.get("type", ""), {}) | (rule.get("parameters") or {})
    return {"type": rule.get("type"), **({"parameters": parameters} if parameters else {})}


def _save(repo: Repo, current: Json) -> Json:
    ruleset = current | {key: value for key, value in body().items() if key in _FIELDS and value is not None}
    # GitHub does not give bypass actors back in the order that they were sent, so neither does this.
    actors = sorted(map(_stored_actor, ruleset["bypass_actors"]), key=lambda entry: entry["actor_id"] or 0)
    ruleset |= {
        "bypass_actors": actors,
        "rules": [_stored_rule(r) for r in ruleset["rules"]],
        "updated_at": timestamp(),
    }
    if problems := list(_problems(repo, ruleset)):
        raise Refusal(422, "Validation Failed", *({"code": "custom", "message": text} for text in problems))
    repo.rulesets[ruleset["id"]] = ruleset
    return _view(repo, ruleset)


def _view(repo: Repo, ruleset: Json) -> Json:
    reply = {"source": repo.full_name, **ruleset, "current_user_can_bypass": bypass(actor(), repo, ruleset)}
    if ruleset["source_type"] != "Repository" or not access.may(actor(), repo, "administration", "write"):
        del reply["bypass_actors"]
    return reply


@blueprint.post(f"{R}/rulesets")
def create() -> tuple[Json, int]:
    repo, number = _repo("write"), world().next_id()
    body("name", "enforcement")
    empty: Json = {"target": "branch", "bypass_actors": [], "conditions": {}, "rules": [], "created_at": timestamp()}
    return _save(repo, {"id": number, "node_id": f"RRS_{number}", "source_type": "Repository", **empty}), 201


@blueprint.get(f"{R}/rulesets")
def list_rulesets() -> Response:
    """List only summaries, as GitHub does. Each one's rules take another request."""
    repo = _repo("read")
    details = ("bypass_actors", "conditions", "rules", "current_user_can_bypass")
    rulesets = repo.rulesets if request.args.get("includes_parents") == "false" else all_rulesets(repo)
    full = (_view(repo, ruleset) for ruleset in rulesets.values())
    return paginate({key: value for key, value in ruleset.items() if key not in details} for ruleset in full)


@blueprint.get(f"{R}/rulesets/<int:number>")
def get(number: int) -> Json:
    repo = _repo("read")
    return _view(repo, lookup(all_rulesets(repo), number))


@blueprint.put(f"{R}/rulesets/<int:number>")
def update(number: int) -> Json:
    repo = _repo("write")
    return _save(repo, lookup(repo.rulesets, number))


@blueprint.delete(f"{R}/rulesets/<int:number>")
def delete(number: int) -> Empty:
    repo = _repo("write")
    del repo.rulesets[lookup(repo.rulesets, number)["id"]]
    return NO_CONTENT


@blueprint.get(f"{R}/rules/branches/<path:branch>")
def rules_for_branch(branch: str) -> Response:
    """The branch need not exist."""
    repo = _repo("read")
    return paginate(
        {
            **rule,
            "ruleset_source_type": ruleset["source_type"],
            "ruleset_source": ruleset.get("source", repo.full_name),
            "ruleset_id": ruleset["id"],
        }
        for ruleset in rulesets_for(repo, f"refs/heads/{branch}")
        for rule in ruleset["rules"]
    )


def _org(login: str) -> Account:
    """Even to read an organization's rulesets takes write access."""
    org = current_org(login)
    access.require_in_org(actor(), org, "organization_administration", "write")
    return org


@blueprint.post("/orgs/<login>/rulesets")
def create_for_org(login: str) -> tuple[Json, int]:
    org, number = _org(login), world().next_id()
    about = {"id": number, "source_type": "Organization", "source": org.login, "target": "branch", "bypass_actors": []}
    given = body("name", "enforcement", "conditions", "rules")
    org.rulesets[number] = about | given | {"rules": [_stored_rule(rule) for rule in given["rules"]]}
    return org.rulesets[number], 201


@blueprint.get("/orgs/<login>/rulesets")
def list_for_org(login: str) -> Response:
    keys = ("id", "name", "target", "source_type", "source", "enforcement")
    return paginate({key: ruleset[key] for key in keys} for ruleset in _org(login).rulesets.values())


@blueprint.get("/orgs/<login>/rulesets/<int:number>")
def get_for_org(login: str, number: int) -> Json:
    return lookup(_org(login).rulesets, number)
